package read

import (
	"math"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

// Bounds is the time from Since up to, but without, Until. Nil is an open end.
// The times are in UTC, which is also how columns without a zone are taken.
type Bounds struct {
	Since *time.Time `json:"since,omitempty"`
	Until *time.Time `json:"until,omitempty"`
}

// Overlap gives the time that is in both.
func (b Bounds) Overlap(other Bounds) Bounds {
	if b.Since == nil || (other.Since != nil && other.Since.After(*b.Since)) {
		b.Since = other.Since
	}
	if b.Until == nil || (other.Until != nil && other.Until.Before(*b.Until)) {
		b.Until = other.Until
	}
	return b
}

// Equal reports whether both have the same ends.
func (b Bounds) Equal(other Bounds) bool {
	same := func(x, y *time.Time) bool { return x == y || (x != nil && y != nil && x.Equal(*y)) }
	return same(b.Since, other.Since) && same(b.Until, other.Until)
}

// Contain reports whether a time is within them.
func (b Bounds) Contain(t time.Time) bool {
	return (b.Since == nil || !t.Before(*b.Since)) && (b.Until == nil || t.Before(*b.Until))
}

// Window limits a table to the rows whose Column is within Bounds.
type Window struct {
	Column engine.Column
	Bounds
	// Shift, if set, moves a bound from the source's clock to the column's, as its values were moved.
	// Unshift moves a value back.
	Shift, Unshift func(time.Time) time.Time
}

// Own gives the bounds as the column's values compare with them.
func (w Window) Own() Bounds {
	shift := func(bound *time.Time) *time.Time {
		if bound == nil || w.Shift == nil {
			return bound
		}
		return new(w.Shift(*bound))
	}
	return Bounds{shift(w.Since), shift(w.Until)}
}

// Condition spells the test for the window's rows, or nothing if it has no bounds.
func (w Window) Condition(d engine.Dialect, args *engine.Args) (string, error) {
	var tests []string
	own := w.Own()
	for i, end := range []*time.Time{own.Since, own.Until} {
		if end == nil {
			continue
		}
		bound, field, err := bindBound(d, w.Column, *end)
		if err != nil {
			return "", err
		}
		tests = append(tests, d.Moment(d.Quote(w.Column.Name))+[]string{" >= ", " < "}[i]+d.Moment(args.Field(&bound, field)))
	}
	return engine.And(tests...), nil
}

// bindBound gives an end of a window as a field, with the column that it is a field of. That is the window's own column
// if possible. For any other type the server may convert the column, and so pass over its index and its partitions.
func bindBound(d engine.Dialect, column engine.Column, end time.Time) (engine.Column, []byte, error) {
	if field := firstValueFrom(column, end); field != nil {
		return column, field, nil
	}
	t := value.Type{Kind: value.Timestamp, Scale: 6}
	if column.Type.Kind == value.Instant {
		t.Kind = value.Instant
	}
	if end.Nanosecond() == 0 {
		t.Scale = min(column.Type.Scale, t.Scale)
	}
	var v value.Value
	v.SetTime(t.Kind, end)
	general := engine.Own(d, column.Name, t)
	field, _, err := general.Codec.Append(nil, &v)
	return general, field, err
}

// Some types hold only every few steps of their scale. The coarsest has whole minutes.
const mostStepsBetweenValues = 60

// firstValueFrom gives the earliest value that a column can hold at or after a time, or nil if none is near. No row lies
// between the two, so both select the same rows by >= and by <.
func firstValueFrom(column engine.Column, from time.Time) []byte {
	kind := column.Type.Kind
	if !kind.HasDate() || column.Loose {
		return nil
	}
	step := 24 * time.Hour
	if kind != value.Date {
		step = time.Second / time.Duration(math.Pow10(column.Type.Scale))
	}
	at := from.Add(step - time.Nanosecond).Truncate(step)
	for range mostStepsBetweenValues {
		var wanted, held value.Value
		wanted.SetTime(kind, at)
		field, _, err := column.Codec.Append(nil, &wanted)
		if err == nil && column.Codec.Decode(field, &held) == nil && held.Time().Equal(at) {
			return field
		}
		at = at.Add(step)
	}
	return nil
}
