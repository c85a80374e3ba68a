// Package convert turns source rows into the rows that a target will hold, and
// hashes them. That hash decides what is written.
package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

// Mapping pairs source columns with target columns. It is safe for concurrent use.
type Mapping struct {
	Tables
	Source, Target []engine.Column
	// Key is positions in both Source and Target.
	Key []int
	// Audit is the positions of columns that are written with a row, but never
	// make it look changed.
	Audit []int

	clock Clock
	// These have an entry for each column. A copied field is not decoded, a shifted one is moved by the
	// clock's zone, and a trimmed one loses the padding of a CHAR(n).
	copied, shifted, trimmed []bool
	// shortcuts is nil for a column that has none.
	shortcuts []value.Shortcut
	// floats are the target's columns whose fields are the bits of a float.
	floats []bool
	// equality has the rule by which each column's stored values are equal to the source's.
	equality []equality
	// warned has a set of bits for each column, with one for each value.Change that has been reported.
	warned []atomic.Uint32
	warn   func(string)
}

// Tables names the two tables of a mapping.
type Tables struct{ SourceTable, TargetTable engine.TableName }

func (t Tables) String() string {
	if t.SourceTable.Name == t.TargetTable.Name {
		return t.TargetTable.String()
	}
	return t.SourceTable.String() + " to " + t.TargetTable.String()
}

// NewMapping makes a mapping that warns once for each column whose values change.
func NewMapping(tables Tables, source, target []engine.Column, key []int, clock Clock, warn func(string)) *Mapping {
	source = slices.Clone(source)
	m := &Mapping{Tables: tables, Source: source, Target: target, Key: key, clock: clock, warn: warn, warned: make([]atomic.Uint32, len(source))}
	for i := range source {
		_, untyped := source[i].Codec.(value.Untyped)
		source[i] = source[i].ReadAs(target[i].Type.Kind)
		// A file's times are given their zone as they are parsed.
		shifted := !untyped && clock.Shifts(source[i], target[i])
		trimmed := source[i].Type.Padded && !takesPadding(target[i], source[i].Type.Size)
		m.shifted = append(m.shifted, shifted)
		m.trimmed = append(m.trimmed, trimmed)
		m.copied = append(m.copied, !shifted && !trimmed && target[i].Codec.Takes(source[i].Codec))
		m.shortcuts = append(m.shortcuts, nil)
		if !shifted && !trimmed && source[i].Bits == 0 {
			m.shortcuts[i] = value.ShortcutBetween(source[i].Codec, target[i].Codec)
		}
		stored, plain := target[i].Codec.(value.Type)
		m.floats = append(m.floats, plain && stored.Kind == value.Float)
		m.equality = append(m.equality, m.equalityOf(i))
	}
	return m
}

// takesPadding reports whether a column can hold any text of the given width unchanged. If it cannot,
// a CHAR(n) value is written to it without its padding, which would not fit a number, an enum or a
// shorter text.
func takesPadding(column engine.Column, width int) bool {
	kind := column.Type.Kind
	if column.Parsed || (kind != value.Text && kind != value.Bytes) {
		return false
	}
	_, _, err := column.Codec.Append(nil, &value.Value{Kind: value.Text, Bytes: bytes.Repeat([]byte{' '}, width)})
	return err == nil
}

// Zone names the zone by which times are moved. It is empty if none are.
func (m *Mapping) Zone() string {
	if !slices.Contains(m.shifted, true) {
		return ""
	}
	return m.clock.Zone.String()
}

// Ignoring gives a mapping whose hashes leave out more columns.
func (m *Mapping) Ignoring(positions []int) *Mapping {
	other := *m
	other.Audit = slices.Concat(m.Audit, positions)
	return &other
}

// KeyIsReversible reports whether each target key can come from only one source key, which SourceKey
// then gives. It is false if several source values convert to the same one, as the texts 1 and 1.0 do
// to a number.
func (m *Mapping) KeyIsReversible() bool {
	return !slices.ContainsFunc(m.Key, func(i int) bool {
		from, to := m.Source[i].Type, m.Target[i].Type
		switch {
		case m.shifted[i], m.Source[i].Bits != 0 && !m.copied[i]:
			return true
		case m.copied[i], from.Kind == value.Int:
			return false
		case value.KeepsOffsets(m.Source[i].Codec) && !value.KeepsOffsets(m.Target[i].Codec):
			return true
		case from.Kind == value.Text:
			return to.Kind != value.Text || (to.Padded && !from.Padded)
		default:
			return m.Source[i].Loose || (from.Kind == value.Decimal && from.Precision == 0) || (from.Kind.HasClock() && from.Scale > to.Scale)
		}
	})
}

// Converter does a mapping's work for one goroutine. What it returns is valid
// until the same method is called again.
type Converter struct {
	*Mapping
	value                     value.Value
	row, stored, key, keyBack value.Packed
	unaudited                 value.Packed
	scratch                   []byte
	fields, keyFields         value.Row
}

// Converter makes a converter.
func (m *Mapping) Converter() *Converter {
	return &Converter{Mapping: m, fields: make(value.Row, len(m.Target)), keyFields: make(value.Row, len(m.Key))}
}

var errNull = errors.New("the value is NULL and the column is NOT NULL")

// maxValueBytes is as much as PostgreSQL, MySQL or SQLite accept. Twice that, as in hexadecimal, still
// fits the 32-bit length of a packed field.
const maxValueBytes = 1 << 30

// Row converts a source row, and gives the hash of the result.
func (c *Converter) Row(source value.Row) (value.Packed, uint64, error) {
	row, copied, shortcuts := c.row[:0], c.copied[:len(source)], c.shortcuts[:len(source)]
	for i, field := range source {
		if len(field) > maxValueBytes {
			return nil, 0, c.Misfit(c.Source, source, i, fmt.Errorf("the value has %d bytes, over the limit of 1 GiB", len(field)))
		}
		if field != nil && copied[i] {
			row = row.Append(c.plain(i, field))
			continue
		}
		if shortcut := shortcuts[i]; field != nil && shortcut != nil {
			if longer, ok := row.AppendBy(shortcut, field); ok {
				row = longer
				continue
			}
		}
		var err error
		if row, err = c.appendField(row, i, field); err != nil {
			return nil, 0, c.Misfit(c.Source, source, i, err)
		}
	}
	c.row = row
	return row, c.hash(row), nil
}

// plain gives a target's field with the same bits for every NaN, so that equal values have equal hashes.
func (m *Mapping) plain(column int, field []byte) []byte {
	if !m.floats[column] {
		return field
	}
	return value.PlainFloat(field)
}

func (c *Converter) hash(row value.Packed) uint64 {
	if len(c.Audit) == 0 {
		return xxh3.Hash(row)
	}
	row.Unpack(c.fields)
	for _, at := range c.Audit {
		c.fields[at] = nil
	}
	c.unaudited = c.unaudited[:0].AppendRow(c.fields)
	return xxh3.Hash(c.unaudited)
}

func (c *Converter) appendField(dst value.Packed, i int, field []byte) (value.Packed, error) {
	switch {
	case field == nil && !c.Target[i].Nullable:
		return dst, errNull
	case field == nil || c.copied[i]:
		return dst.Append(c.plain(i, field)), nil
	}
	if err := c.Source[i].Codec.Decode(field, &c.value); err != nil {
		if errors.Is(err, value.ErrBlank) {
			return c.appendField(dst, i, nil)
		}
		return dst, err
	}
	if c.trimmed[i] {
		c.value.SetBytes(value.Text, bytes.TrimRight(c.value.Bytes, " "))
	}
	if c.Source[i].Bits != 0 || c.Target[i].Bits != 0 {
		if err := recastBits(&c.value, c.Source[i], c.Target[i]); err != nil {
			return dst, err
		}
	}
	if c.shifted[i] {
		if c.value.Kind == value.Instant && c.value.Offset != 0 {
			c.warnOnce(i, value.Unzoned)
		}
		c.warnOnce(i, c.clock.shift(&c.value, c.Source[i].Type.Kind, c.Target[i].Type.Kind))
	}
	if c.value.LosesZeros(c.Target[i].Type.Kind) {
		return dst, fmt.Errorf("%s would lose its leading zeros", &c.value)
	}
	dst, change, err := dst.AppendValue(c.Target[i].Codec, &c.value)
	if change == value.Nulled && !c.Target[i].Nullable {
		return dst, errors.New("the target stores an empty value as NULL, and the column is NOT NULL")
	}
	if err == nil {
		c.warnOnce(i, change)
	}
	return dst, err
}

func (c *Converter) warnOnce(i int, change value.Change) {
	// The padding of a CHAR(n) is no part of its value.
	if change == value.Exact || (change == value.Unpadded && c.Source[i].Type.Padded) {
		return
	}
	if change == value.RoundedAndUnzoned {
		c.warnOnce(i, value.Rounded)
		change = value.Unzoned
	}
	bit := uint32(1) << change
	if c.warned[i].Load()&bit == 0 && c.warned[i].Or(bit)&bit == 0 {
		c.warn(fmt.Sprintf("table %s, column %s (%s): %s", c.Tables, c.Target[i].Name, c.Target[i].Declared, change))
	}
}

// TargetKey converts a source key.
func (c *Converter) TargetKey(source value.Key) (_ value.Key, err error) {
	source.Unpack(c.keyFields)
	c.key = c.key[:0]
	for part, i := range c.Key {
		if c.key, err = c.appendField(c.key, i, c.keyFields[part]); err != nil {
			return nil, &MisfitError{Tables: c.Tables, Key: engine.SpellKey(engine.Pick(c.Source, c.Key), source), Column: c.Target[i].Name, Err: err}
		}
	}
	return c.key, nil
}

// SourceKey converts a target key back. It fails if no source row can have it.
func (c *Converter) SourceKey(target value.Key) (_ value.Key, ok bool) {
	target.Unpack(c.keyFields)
	c.keyBack = c.keyBack[:0]
	for part, i := range c.Key {
		err := c.Target[i].Codec.Decode(c.keyFields[part], &c.value)
		if err != nil {
			return nil, false
		}
		c.keyBack, _, err = c.keyBack.AppendValue(c.Source[i].Codec, &c.value)
		if err != nil {
			return nil, false
		}
	}
	return c.keyBack, true
}

// SourceField converts a field of the target back, into a buffer of its own.
func (c *Converter) SourceField(column int, field []byte) (_ []byte, ok bool) {
	if field == nil || c.copied[column] {
		return slices.Clone(field), true
	}
	if c.Target[column].Codec.Decode(field, &c.value) != nil {
		return nil, false
	}
	field, change, err := c.Source[column].Codec.Append([]byte{}, &c.value)
	return field, err == nil && change == value.Exact
}
