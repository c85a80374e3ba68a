package plan

import (
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/base/suggest"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan/retain"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// Binding joins a plan's rows to the columns of one real table.
type Binding struct {
	// Reader reads the current rows that the stream owns, by the columns that it writes.
	Reader read.Reader
	// Window is the stream's, over the table's column. The Reader of a first load is not limited to it.
	Window read.Window
	// Mapping converts the Output's fields into those columns.
	Mapping *convert.Mapping
	// Outputs has the position in the Output of each of them. It is nil if all of the Output is written.
	Outputs []int
	// Untracked are the written columns whose change opens no version in a history.
	Untracked []int
	Marks     retain.Marks
}

// Bind joins the rows to the target's table. Skipped are the columns of the Output that it goes without.
func (t *Table) Bind(table *engine.Table, header ledger.Header, skipped []int) (Binding, error) {
	b, outputs, err := t.bind(table, header, skipped)
	if err != nil {
		return b, err
	}
	b.Reader.Window = b.Window
	b.Untracked = t.untracked(outputs, b.Reader.Columns, header.Unfilled)
	return b, t.mapValues(&b, outputs)
}

// BindShadow joins the rows to the table of a first load. All its rows are the stream's, so it has no scope and no window.
func (t *Table) BindShadow(shadow *engine.Table, header ledger.Header) (Binding, error) {
	b, outputs, err := t.bind(shadow, header, nil)
	if err != nil {
		return b, err
	}
	b.Reader.Where = ""
	return b, t.mapValues(&b, outputs)
}

func (t *Table) bind(table *engine.Table, header ledger.Header, skipped []int) (b Binding, outputs []int, err error) {
	table.SettleHeirs(true)
	b.Reader = read.Reader{Dialect: t.TargetDB.Database, Table: table, IsTarget: true}
	b.Reader.Columns, outputs, err = t.matchColumns(table, skipped)
	if err != nil {
		return b, nil, err
	}
	for _, name := range t.Key {
		b.Reader.Key = append(b.Reader.Key, slices.Index(outputs, t.Output.Position(name)))
	}
	b.Marks, err = t.FindMarks(table)
	if err != nil {
		return b, nil, err
	}
	b.Window, err = t.WindowOn(table)
	if err != nil {
		return b, nil, err
	}
	b.Marks.UsedSeq = header.LastSeq
	b.Reader.Where = b.Marks.Current(b.Reader.KeyColumns())
	return b, outputs, nil
}

// FindMarks finds the columns of the target's style in a table.
func (t *Table) FindMarks(table *engine.Table) (retain.Marks, error) {
	layout := t.Layout()
	layout.Zone = t.Env.Zone()
	marks, err := layout.Find(t.TargetDB, table)
	marks.Scope = t.Subject.Scope
	return marks, err
}

// matchColumns gives the table's columns that are to be written, and the position of each in the Output.
func (t *Table) matchColumns(table *engine.Table, skipped []int) (written []engine.Column, outputs []int, err error) {
	names, target := engine.Names(table.Columns), t.Subject.Table
	for out, column := range t.Output.Columns {
		at, err := engine.Match(t.NameInTarget(column.Name), names)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("in target table %s, column %w", target, err)
		case at < 0 && slices.Contains(skipped, out):
		case at < 0:
			return nil, nil, fmt.Errorf("target table %s has no column %q, which the source has%s; add it, have it added with --schema evolve, or leave it out with --schema ignore or a drop step",
				target, column.Name, suggest.Hint(column.Name, names))
		case slices.Contains(engine.Names(written), names[at]):
			return nil, nil, fmt.Errorf("two columns of table %s match the target's column %s; rename one", t.SourceName, names[at])
		case !table.Columns[at].Computed:
			written = append(written, table.Columns[at])
			outputs = append(outputs, out)
		case slices.Contains(t.Key, column.Name):
			return nil, nil, fmt.Errorf("target table %s computes column %s, so it cannot be part of the key; choose another --key", target, names[at])
		case !column.Computed:
			t.Env.Notices.Sayf("%s: the target computes column %s, so the source's values are left out", target, names[at])
		}
	}
	return written, outputs, nil
}

// mapValues sets a binding's Mapping and Outputs.
func (t *Table) mapValues(b *Binding, outputs []int) error {
	written := b.Reader.Columns
	b.Mapping = convert.NewMapping(t.Tables(), engine.Pick(t.Outgoing(), outputs), written, b.Reader.Key, t.Clock(), t.Env.Notices.Say)
	for i, out := range outputs {
		if err := convert.Misreads(t.Output.Columns[out], written[i]); err != nil {
			return fmt.Errorf("table %s, column %s: %w", t.Subject.Table, written[i].Name, err)
		}
		if t.IsAudit(out) {
			b.Mapping.Audit = append(b.Mapping.Audit, i)
		}
	}
	if len(outputs) < len(t.Output.Columns) {
		b.Outputs = outputs
	}
	return nil
}

// untracked includes the columns that have just been added, since filling one is no change of the row.
func (t *Table) untracked(outputs []int, written []engine.Column, unfilled []string) (positions []int) {
	if t.Style() != retain.History {
		return nil
	}
	for i, out := range outputs {
		tracked, _ := engine.Match(t.Output.Columns[out].Name, t.TargetSpec.Track)
		if (len(t.TargetSpec.Track) > 0 && tracked < 0) || slices.Contains(unfilled, written[i].Name) {
			positions = append(positions, i)
		}
	}
	return positions
}
