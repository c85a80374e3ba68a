// Package flow takes rows as they were read through the steps and into a
// target's types, and says what becomes of each.
package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/convert"
	"github.com/rowferry/rowferry/internal/transform/reject"
	"github.com/rowferry/rowferry/internal/transform/step"
)

// Fate is what becomes of a row.
type Fate uint8

// The fates.
const (
	// Kept rows belong in the target.
	Kept Fate = iota
	// Dropped rows do not.
	Dropped
	// Rejected rows leave the target as it is.
	Rejected
)

// Row is a row on its way. It is valid until the function that was given it returns.
type Row struct {
	// Source is the row as it was read.
	Source value.Row
	read.Mark
	// Line is the row's in a file, or zero.
	Line int64
	Fate Fate
	// Target and its hash are those of a kept row.
	Target  value.Packed
	Content uint64
	// Unchanged is set for a kept row that was not read, since the target is known to have it. It has its key and its Content, and no Target.
	Unchanged bool
	Asked     step.Asked
	// Bad says why a row is rejected.
	Bad *convert.MisfitError

	shaped value.Row
	fault  *step.Fault
	trace  step.Trace
	// spelled is the row for the list of rejects, if that had to be made before it was spooled.
	spelled string
}

// Reading gives some rows to a visitor.
type Reading func(read.Visitor) error

// Shaper applies steps. It sets a row's Source, Mark and shaped, and whatever else it knows.
type Shaper func(ctx context.Context, reading Reading, emit func(*Row) error) error

// Flow is the way from one reader's rows to one target's. It is safe for concurrent use.
type Flow struct {
	// Columns are those that are read, and Key positions among them.
	Columns []engine.Column
	Key     []int
	// KeyIsMasked is set if the target is not given that key, so that its own has to name a row.
	KeyIsMasked bool
	// Shape is nil if there are no steps.
	Shape Shaper
	// Outputs gives the mapping's source columns among those after the steps.
	// It is nil if they are the same.
	Outputs []int
	Mapping *convert.Mapping
	Rejects *reject.List
	// Window is the stream's, over its column as it is after the steps, and TargetWindow is over the target's. They date the rejects.
	Window, TargetWindow read.Window
}

// Plain reports whether each row reaches the target with the columns that were read.
func (f *Flow) Plain() bool { return f.Shape == nil && f.Outputs == nil }

// Run visits each row of a reading. A bad row is an error unless it may be rejected.
func (f *Flow) Run(ctx context.Context, reading Reading, visit func(*Row) error) error {
	return f.Judge(ctx, reading, func(row *Row) error {
		if row.Bad != nil && (f.Rejects.Max == 0 || row.Fatal()) {
			return row.Bad
		}
		return visit(row)
	})
}

// Fatal reports whether a step has failed on the row in a way that no limit on rejects excuses.
func (r *Row) Fatal() bool { return r.fault != nil && r.fault.Fatal }

// Output gives a row's field for one of the mapping's columns, before it is converted.
func (f *Flow) Output(row *Row, column int) []byte { return row.shaped[f.position(column)] }

// WindowAt gives the position of the window's column among the mapping's, or -1 if there is no window.
func (f *Flow) WindowAt() int {
	if f.TargetWindow.Bounds == (read.Bounds{}) {
		return -1
	}
	return slices.Index(engine.Names(f.Mapping.Target), f.TargetWindow.Column.Name)
}

// position gives the place of one of the mapping's columns among those after the steps.
func (f *Flow) position(column int) int {
	if f.Outputs == nil {
		return column
	}
	return f.Outputs[column]
}

// Judge is Run, except that every bad row is visited.
func (f *Flow) Judge(ctx context.Context, reading Reading, visit func(*Row) error) error {
	converter, picked := f.Mapping.Converter(), make(value.Row, len(f.Outputs))
	finish := func(row *Row) (err error) {
		switch {
		case row.Fate == Dropped, row.Unchanged:
		case row.fault != nil:
			row.Bad = &convert.MisfitError{Tables: f.Mapping.Tables, Column: row.fault.Column, Err: row.fault.Err, InStep: true}
		case f.Outputs == nil:
			row.Target, row.Content, err = converter.Row(row.shaped)
		default:
			for i, at := range f.Outputs {
				picked[i] = row.shaped[at]
			}
			row.Target, row.Content, err = converter.Row(picked)
		}
		if err != nil && !errors.As(err, &row.Bad) {
			return err
		}
		if row.Bad != nil {
			row.Fate, row.Bad.Line, row.Bad.Key = Rejected, row.Line, f.spellKey(row)
		}
		return visit(row)
	}
	if f.Shape != nil {
		return f.Shape(ctx, reading, finish)
	}
	var row Row
	return reading(func(source value.Row, mark read.Mark) error {
		row = Row{Source: source, Mark: mark, shaped: source}
		return finish(&row)
	})
}

// Stepping applies a plan to rows that have only some of its input's columns.
func Stepping(plan *step.Plan, width int, positions []int) Shaper {
	return func(ctx context.Context, reading Reading, emit func(*Row) error) error {
		input, source := make(value.Row, width), make(value.Row, len(positions))
		var row Row
		return step.Run(ctx, plan, func(visit func(value.Row, read.Mark) error) error {
			if len(positions) == width {
				return reading(visit)
			}
			return reading(func(some value.Row, mark read.Mark) error {
				for i, at := range positions {
					input[at] = some[i]
				}
				return visit(input, mark)
			})
		}, func(result step.Result, mark read.Mark) error {
			row = Row{Source: result.Input, Mark: mark, Asked: result.Asked, shaped: result.Row, fault: result.Fault, trace: result.Trace}
			if result.Dropped {
				row.Fate = Dropped
			}
			if len(positions) != width {
				for i, at := range positions {
					source[i] = result.Input[at]
				}
				row.Source = source
			}
			return emit(&row)
		})
	}
}
