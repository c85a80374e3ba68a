package sqltarget

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/state/ledger"
)

// A new table is loaded under another name, as a shadow. It gets its key, its indexes and its real name when it is published.

// design is a table to create, with what has to be made before it.
type design struct {
	table *engine.Table
	needs []engine.Prerequisite
	// indexed is set once its shadow has the indexes.
	indexed bool
	// inline records the parts that it has from the start.
	inline []ledger.BuiltPart
}

func (t *Table) designTable(ctx context.Context) error {
	table, err := t.plan.Design(ctx)
	if err != nil {
		return err
	}
	if err := t.checkWidth(table); err != nil {
		return err
	}
	t.design = &design{table: table}
	t.member.MatchKeyTypes(table)
	wanted := slices.Clone(table.Indexes)
	err = t.TargetDB.With(ctx, func(conn engine.Conn) (err error) {
		t.design.needs, err = engine.Writing(conn).Prerequisites(ctx, table)
		return err
	})
	if err != nil {
		return err
	}
	if t.member.Full && !t.Shared {
		// Its indexes are listed with its other parts.
		wanted = nil
	}
	t.plan.SayAboutLosses(table, wanted)
	later := t.drawDesign()
	for _, need := range t.design.needs {
		t.Outline.Addf("%s", t.shown(need.Create))
	}
	t.Outline.Addf("%s", t.shown(t.TargetDB.CreateTable(table, engine.State)))
	for _, index := range table.Indexes {
		if !index.Primary {
			t.Outline.Addf("after the load, index %s", strings.Join(index.Columns, ", "))
		}
	}
	t.outlineParts(later)
	return nil
}

// createPrerequisites makes the schemas and types of all new tables. It also makes
// the tables that several streams share, since only one of them could bring a shadow.
func (r realRun) createPrerequisites(ctx context.Context) error {
	var made []engine.Prerequisite
	for _, t := range r.tables {
		if !t.isNew() {
			continue
		}
		for _, need := range t.design.needs {
			if slices.Contains(made, need) {
				continue
			}
			if err := r.exec(ctx, need.Create); err != nil {
				return fmt.Errorf("table %s needs %s: %w; have that run in %s", t.name(), need.Create, err, r.db.Connection.Name)
			}
			made = append(made, need)
			r.undo = append(r.undo, need.Drop)
		}
	}
	for _, t := range r.tables {
		if t.Shared && t.isNew() {
			if err := t.createEmpty(ctx); err != nil {
				return t.Locate(err)
			}
		}
	}
	return r.createShadowsAhead(ctx)
}

// A transaction holds some locks for each table that it creates, and a server has room for only so many.
const mostShadowsTogether = 100

// createShadowsAhead makes those of the new tables in a few round trips, where the engine can. Otherwise each first load makes its own.
func (r realRun) createShadowsAhead(ctx context.Context) error {
	tables := lists.Filter(r.tables, func(t *Table) bool { return t.isNew() && t.shadow == nil })
	if len(tables) < 2 {
		return nil
	}
	return r.db.With(ctx, func(conn engine.Conn) error {
		if _, ok := engine.As[engine.Pipeliner](conn); !ok {
			return nil
		}
		for some := range slices.Chunk(tables, mostShadowsTogether) {
			if err := conn.Transact(ctx, func() error { return r.createShadows(ctx, conn, some) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r realRun) createShadows(ctx context.Context, conn engine.Conn, tables []*Table) error {
	err := eachLedger(ctx, conn, tables, func(t *Table, ctx context.Context, conn engine.Conn) error {
		t.outcome.Begun = true
		return t.ledger.Fence(ctx, conn)
	})
	if err != nil {
		return err
	}
	var statements []engine.Statement
	var owners []*Table
	for _, t := range tables {
		for _, statement := range t.shadowDDL() {
			statements, owners = append(statements, engine.Plain(statement)), append(owners, t)
		}
	}
	created := 0
	err = engine.ExecEach(ctx, conn, statements, func(int, int64) error {
		created++
		return nil
	})
	if err != nil {
		failed := owners[min(created, len(owners)-1)]
		return failed.Locate(fmt.Errorf("creating table %s: %w", failed.name(), err))
	}
	described, err := conn.Describe(ctx, engine.Map(tables, func(t *Table) engine.TableName { return t.own.shadow }))
	for i, shadow := range described {
		tables[i].emptyShadow = shadow
	}
	return err
}

// createEmpty makes the table for all the streams that share it, which then treat it as one that exists.
func (t *Table) createEmpty(ctx context.Context) error {
	if err := t.createShadow(ctx); err != nil {
		return err
	}
	err := t.TargetDB.With(ctx, func(conn engine.Conn) error {
		return t.ledger.Fenced(ctx, conn, func() error { return engine.Writing(conn).Promote(ctx, t.shadow.Name, t.design.table) })
	})
	if err != nil {
		return err
	}
	sharers := t.database.sharersOf(t.name())
	if err := t.database.describe(ctx, sharers); err != nil {
		return err
	}
	for _, sharer := range sharers {
		sharer.ledger.Created = true
		if err := sharer.check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// createShadow makes an empty table to load, in place of any earlier one.
func (t *Table) createShadow(ctx context.Context) (err error) {
	t.outcome.Begun = true
	if t.emptyShadow == nil {
		if err := t.dropShadow(ctx); err != nil {
			return err
		}
		t.emptyShadow, err = t.database.executor.createShadow(ctx, t)
	}
	t.shadow, t.emptyShadow = t.emptyShadow, nil
	return err
}

func (t *Table) designShadow() *engine.Table {
	shadow := *t.design.table
	shadow.Name = t.own.shadow
	return &shadow
}

func (r realRun) createShadow(ctx context.Context, t *Table) (*engine.Table, error) {
	err := r.db.With(ctx, func(conn engine.Conn) error {
		return conn.Transact(ctx, func() error { return r.createShadows(ctx, conn, []*Table{t}) })
	})
	if err == nil && t.emptyShadow == nil {
		return nil, fmt.Errorf("table %s cannot be found under that name after creating it", t.own.shadow)
	}
	return t.emptyShadow, err
}

func (t *Table) dropShadow(ctx context.Context) error {
	if t.shadow == nil {
		return nil
	}
	t.shadow = nil
	return t.database.executor.write(ctx, func(conn engine.Conn) error {
		_, err := t.own.drop(ctx, conn, t.own.shadow)
		return err
	})
}
