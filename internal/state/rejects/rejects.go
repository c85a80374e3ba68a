// Package rejects keeps the rows that runs have set aside in a table of the target database, for people to query.
package rejects

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// batchBytes is the size at which a batch of rejects is loaded.
const batchBytes = 1 << 20

// Table is the list of rejected rows in a target database.
type Table struct {
	engine.Table
	dialect engine.Dialect
}

// Owner is the stream and target that some rejects are of.
type Owner struct {
	Ledger         int64
	Stream, Target string
}

// NewTable describes the table in a schema. It need not exist.
func NewTable(d engine.Dialect, schema string) *Table {
	t := &Table{Table: engine.Table{Name: engine.OwnName(d, schema, "rejects")}, dialect: d}
	add := func(name string, kind value.Type) {
		// People query this table, and should not have to quote every column.
		if d.Traits().UpperCase {
			name = strings.ToUpper(name)
		}
		column := engine.Own(d, name, kind)
		column.Nullable = true
		t.Columns = append(t.Columns, column)
	}
	for _, name := range []string{"stream", "target", "key", "column", "reason", "row"} {
		add(name, value.AnyText)
	}
	add("rejected_at", value.Type{Kind: value.Instant})
	add("ledger", value.Int64)
	return t
}

func (t *Table) exists(ctx context.Context, conn engine.Conn) (bool, error) {
	found, err := engine.DescribeOne(ctx, conn, t.Name)
	return found != nil, err
}

// Create makes the table if it is missing.
func (t *Table) Create(ctx context.Context, conn engine.Conn) error {
	if exists, err := t.exists(ctx, conn); exists || err != nil {
		return err
	}
	return engine.ExecAll(ctx, conn, t.dialect.CreateTable(&t.Table, engine.State))
}

func (t *Table) from(ledger int64) string {
	owner := t.Columns[len(t.Columns)-1]
	return fmt.Sprintf(" FROM %s WHERE %s = %d", engine.QuoteTable(t.dialect, t.Name), t.dialect.Quote(owner.Name), ledger)
}

// Count counts a ledger's rejects.
func (t *Table) Count(ctx context.Context, conn engine.Conn, ledger int64) (int64, error) {
	if exists, err := t.exists(ctx, conn); !exists {
		return 0, err
	}
	return engine.QueryInt(ctx, t.dialect, conn, engine.Plain("SELECT "+t.dialect.Count()+t.from(ledger)))
}

// Forget removes a ledger's rejects.
func (t *Table) Forget(ctx context.Context, conn engine.Conn, ledger int64) error {
	if exists, err := t.exists(ctx, conn); !exists {
		return err
	}
	if _, err := engine.IdentifyRows(ctx, conn, t.Name); err != nil {
		return err
	}
	return engine.ExecAll(ctx, conn, "DELETE"+t.from(ledger))
}

// Tidy drops the table if it is empty.
func (t *Table) Tidy(ctx context.Context, conn engine.Conn) error {
	if exists, err := t.exists(ctx, conn); !exists {
		return err
	}
	quoted := engine.QuoteTable(t.dialect, t.Name)
	rows, err := engine.QueryInt(ctx, t.dialect, conn, engine.Plain("SELECT "+t.dialect.Count()+" FROM "+quoted))
	if rows > 0 || err != nil {
		return err
	}
	return engine.ExecAll(ctx, conn, "DROP TABLE "+quoted)
}

// Replace makes a list the owner's rejects.
func (t *Table) Replace(ctx context.Context, conn engine.Conn, owner Owner, list *reject.List, now time.Time) error {
	if err := t.Forget(ctx, conn, owner.Ledger); err != nil {
		return err
	}
	batch := &value.Batch{Width: len(t.Columns)}
	load := func() error {
		defer batch.Reset()
		return engine.Writing(conn).Load(ctx, t.Name, t.Columns, batch)
	}
	err := list.Each(func(texts value.Row, rejectedAt time.Time) error {
		row, err := t.pack(conn, append(value.Row{[]byte(owner.Stream), []byte(owner.Target)}, texts...), cmp.Or(rejectedAt, now), owner.Ledger)
		if err != nil {
			return err
		}
		batch.Add(row)
		if len(batch.Data) < batchBytes {
			return nil
		}
		return load()
	})
	if err == nil && batch.Count > 0 {
		err = load()
	}
	return err
}

func (t *Table) pack(conn engine.Conn, texts value.Row, now time.Time, ledger int64) (row value.Packed, err error) {
	var v value.Value
	for i, text := range texts {
		if len(text) == 0 {
			row = row.Append(nil)
			continue
		}
		// What made the row bad must not make its reject so.
		v.SetBytes(value.Text, []byte(escapeLacking(conn, strings.ToValidUTF8(strings.ReplaceAll(string(text), "\x00", `\x00`), "\uFFFD"))))
		if row, _, err = row.AppendValue(t.Columns[i].Codec, &v); err != nil {
			return nil, fmt.Errorf("column %s of %s: %w", t.Columns[i].Name, t.Name, err)
		}
	}
	v.SetTime(value.Instant, now.UTC().Truncate(time.Second))
	row, _, err = row.AppendValue(t.Columns[len(texts)].Codec, &v)
	return engine.AppendInt(row, t.Columns[len(texts)+1], ledger), err
}
