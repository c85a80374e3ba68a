package read

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/segment"
)

// Local is a table whose rows are kept on this machine, as in a spool or a file. Its ranges are of a hash of
// the key. Its reader needs no session, and no key of it is NULL.
type Local interface {
	// Rows visits the rows of a range, with a field for each of the table's columns.
	Rows(ctx context.Context, keys segment.Range, visit func(value.Row) error) error
	// Near visits the rows with some keys, and may visit others too.
	Near(ctx context.Context, keys *value.Keys, visit func(value.Row) error) error
	Count(ctx context.Context, keys segment.Range) (int64, error)
	Cut(keys segment.Range, rows int) []segment.Range
}

// HashColumn is what the ranges of a Local are over.
var HashColumn = engine.Column{Name: "key hash", Type: value.Int64, Codec: value.Int64}

// locally turns a Local's rows into the reader's.
func (r Reader) locally(visit Visitor) func(value.Row) error {
	positions, picked := make([]int, len(r.Columns)), make(value.Row, len(r.Columns))
	for i, column := range r.Columns {
		positions[i] = r.Table.Position(column.Name)
	}
	moment := r.Table.Position(r.Window.Column.Name)
	var v value.Value
	return func(row value.Row) error {
		if r.Window.Bounds != (Bounds{}) {
			// A time that cannot be read is refused or rejected further on.
			if inside, err := r.Window.Holds(row[moment], &v); !inside && err == nil {
				return nil
			}
		}
		for i, at := range positions {
			picked[i] = row[at]
		}
		return visit(picked, Mark{})
	}
}

func (r Reader) fetchLocally(ctx context.Context, keys *value.Keys, visit Visitor) error {
	var key value.Key
	return r.Local.Near(ctx, keys, r.locally(func(row value.Row, mark Mark) error {
		if key = key[:0].AppendColumns(row, r.Key); keys.Find(key) < 0 {
			return nil
		}
		return visit(row, mark)
	}))
}

func (r Reader) countLocally(ctx context.Context) (rows int64, err error) {
	if r.Window.Bounds == (Bounds{}) {
		return r.Local.Count(ctx, r.Range)
	}
	err = r.KeysOnly().Rows(ctx, nil, func(value.Row, Mark) error {
		rows++
		return nil
	})
	return rows, err
}

// Unplaced is the field of a window's column whose time is not known, because a
// step failed on it. Holds fails for it.
var Unplaced = []byte("\x00unplaced")

// Holds reports whether a field of the window's column is within its bounds.
func (w Window) Holds(field []byte, v *value.Value) (bool, error) {
	if field == nil {
		return false, nil
	}
	if slices.Equal(field, Unplaced) {
		return false, errors.New("its time is not known")
	}
	if err := w.Column.Codec.Decode(field, v); errors.Is(err, value.ErrBlank) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if v.Kind != value.Instant {
		if _, err := (value.Type{Kind: value.Timestamp, Scale: 9, Special: true}).Fit(v); err != nil {
			return false, err
		}
	}
	if v.IsSpecial() {
		return (v.Int > 0 && w.Until == nil) || (v.Int < 0 && w.Since == nil), nil
	}
	return w.Own().Contain(v.Time()), nil
}

// Time gives a field of the window's column by the clock of its Bounds. It reports false for one that has no finite time.
func (w Window) Time(field []byte) (time.Time, bool) {
	var v value.Value
	if dated, err := (Window{Column: w.Column}).Holds(field, &v); !dated || err != nil || v.IsSpecial() {
		return time.Time{}, false
	}
	if w.Unshift != nil {
		return w.Unshift(v.Time()), true
	}
	return v.Time(), true
}
