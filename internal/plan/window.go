package plan

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/source/read"
)

func (b builder) planWindow(context.Context) error {
	window := b.StreamSpec.Window
	if window == nil {
		return nil
	}
	column, err := b.findWindowColumn()
	if err := cmp.Or(window.CheckBounded(), err); err != nil {
		return err
	}
	var ends []string
	var failure error
	resolve := func(word string, bound *job.Moment) *time.Time {
		if bound == nil {
			return nil
		}
		end, err := b.StreamSpec.Bound(*bound)
		failure = cmp.Or(failure, err)
		ends = append(ends, word+end.Resolve(b.Env.Now, b.Env.Zone()).Format(time.RFC3339))
		return b.Env.Bound(column, end)
	}
	bounds := read.Bounds{Since: resolve("from ", window.Since), Until: resolve("before ", window.Until)}
	if failure != nil {
		return failure
	}
	text := "the window on " + column.Name + " is " + strings.Join(ends, " and ")
	if bounds.Since != nil && bounds.Until != nil && !bounds.Since.Before(*bounds.Until) {
		return fmt.Errorf("table %s: %s, which is empty; correct its ends", b.SourceName, text)
	}
	b.Reader.Window = read.Window{Column: column, Bounds: bounds}
	b.Env.sayAboutTime(text)
	return nil
}

// findWindowColumn gives the window's column as the Reader will have it.
func (b builder) findWindowColumn() (column engine.Column, err error) {
	table := b.Input.Table
	in, err := FindColumn(table, b.StreamSpec.Window.Column)
	if err != nil {
		return column, err
	}
	column = table.Columns[in]
	out, altered := b.OutputOf(in)
	if out < 0 {
		return column, fmt.Errorf("table %s: the steps leave out column %s, by which the target's rows are placed in the window; keep it", b.SourceName, column.Name)
	}
	b.windowColumn = b.Output.Columns[out].Name
	if altered {
		b.spool("a step makes its window's column " + b.windowColumn)
	}
	if b.Spooled {
		column = b.Output.Columns[out]
	}
	if _, untyped := column.Codec.(value.Untyped); untyped && b.existing() != nil {
		// A file's text is read as whatever the target's column is.
		stored, err := b.WindowOn(b.existing())
		column.Type = stored.Column.Type
		return column.ReadAs(column.Type.Kind), err
	}
	return column, requireDates(table, column)
}

func requireDates(table *engine.Table, column engine.Column) error {
	if column.Type.Kind.HasDate() || column.Loose {
		return nil
	}
	return fmt.Errorf("table %s, column %s: a window needs a date or timestamp, and this is %s; cast it, or use where or a filter for other conditions", table.Name, column.Name, column.Declared)
}

// MasksWindow reports whether the steps mask the column by which rows are placed in the window.
func (t *Table) MasksWindow() bool {
	in, err := FindColumn(t.Input.Table, t.StreamSpec.Window.Column)
	return err != nil || t.Masks(in)
}

// WindowOn gives the stream's window over a table of the target.
func (t *Table) WindowOn(table *engine.Table) (window read.Window, err error) {
	if t.StreamSpec.Window == nil {
		return window, nil
	}
	at, err := FindColumn(table, t.NameInTarget(t.windowColumn))
	if err != nil {
		return window, err
	}
	source, clock := t.Reader.Window, t.Clock()
	window = read.Window{Column: table.Columns[at], Bounds: source.Bounds}
	from, to := source.Column.Type.Kind, window.Column.Type.Kind
	if from.HasDate() && clock.Shifts(source.Column, window.Column) {
		window.Shift = func(bound time.Time) time.Time {
			moved, _ := clock.Move(bound, from, to)
			return moved
		}
		window.Unshift = func(stored time.Time) time.Time {
			moved, _ := clock.Move(stored, to, from)
			return moved
		}
	}
	return window, requireDates(table, window.Column)
}
