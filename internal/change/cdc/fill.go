package cdc

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/base/spill"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// filler finds the values that a log lacks. An unchanged one is that of the row's
// last change or, before any, the target's. The source has only today's, so it is asked last, if at all.
type filler struct {
	*Pipeline
	needed    []bool
	converter *convert.Converter
	// latest has each source key's last row, followed by the marks of its missing values.
	latest *spill.Map
}

// borrowed marks a value from the target that an earlier run may itself have filled in from the source, at a time when
// another row had already taken the key. Such a value is good only for as long as the row keeps its key.
const borrowed = engine.Unlogged + 1

func newFiller(r *Pipeline, changes *Changes) *filler {
	return &filler{Pipeline: r, needed: r.Needed(), converter: r.Mapping.Converter(), latest: spill.NewMap(changes.Count)}
}

func (f *filler) close() { _ = f.latest.Close() }

func (f *filler) keyOf(row value.Row) value.Key {
	return value.Key(nil).AppendColumns(row, f.Source.Key)
}

func (f *filler) fill(ctx context.Context, batch []change) error {
	for _, c := range batch {
		for at := range c.missing {
			if !f.needed[at] {
				c.missing[at] = engine.NotMissing
			}
		}
	}
	if len(f.Source.Key) > 0 {
		if err := f.fromTarget(ctx, batch); err != nil {
			return err
		}
		if err := f.fromChanges(batch); err != nil {
			return err
		}
	}
	if !f.ReadsCurrent {
		return nil
	}
	return f.fromSource(ctx, batch)
}

// MissingError is a value that a row has had, and that nothing tells.
type MissingError struct {
	Column  string
	Missing engine.Missing
}

func (e *MissingError) Error() string { return "the change log lacks a value of column " + e.Column }

// refuseMissing fails if a value that matters could not be filled in.
func (f *filler) refuseMissing(batch []change, matters func(column int) bool) error {
	if f.ReadsCurrent {
		return nil
	}
	for _, c := range batch {
		for at, why := range c.missing {
			if c.new != nil && isMissing(why) && matters(at) {
				return &MissingError{f.Columns[at].Name, why}
			}
		}
	}
	return nil
}

func (c change) lacks(why engine.Missing) bool { return slices.Contains(c.missing, why) }

func isMissing(why engine.Missing) bool { return why != engine.NotMissing && why != borrowed }

func (f *filler) moves(c change) bool { return !bytes.Equal(f.keyOf(c.old), f.keyOf(c.new)) }

// fromTarget fills the first change of each row.
func (f *filler) fromTarget(ctx context.Context, batch []change) error {
	// A row that was left out, and kept all the same, may be out of date.
	if f.Whole || (f.KeepDeleted && f.LeavesOut) {
		return nil
	}
	// Only a row that the target once lacked has had values from the source.
	filled := engine.NotMissing
	if f.ReadsCurrent && (f.Shape != nil || !f.Source.Filter.IsZero() || f.WindowAt() >= 0 || f.Rejects.Max > 0) {
		filled = borrowed
	}
	var changed, keys value.Keys
	var waiting []change
	for _, c := range batch {
		if c.lacks(engine.Unchanged) && c.old != nil && (filled != borrowed || !f.moves(c)) {
			key := f.keyOf(c.old)
			earlier, err := f.latest.Get(key)
			if err != nil {
				return err
			}
			stored, err := f.converter.TargetKey(key)
			if err == nil && earlier == nil && changed.Find(key) < 0 && keys.Find(stored) < 0 && !f.wasRejected(key, stored) {
				keys.Add(stored)
				waiting = append(waiting, c)
			}
		}
		if c.new != nil {
			changed.Add(f.keyOf(c.new))
		}
	}
	return fetch(ctx, f.Targets, f.Target, &keys, func(at int, stored value.Row) error {
		c := waiting[at]
		for i, origin := range f.Origins {
			if origin < 0 || c.missing[origin] != engine.Unchanged {
				continue
			}
			if field, ok := f.converter.SourceField(i, stored[i]); ok {
				c.new[origin], c.missing[origin] = field, filled
			}
		}
		return nil
	})
}

// wasRejected reports whether the target may have missed a change of a row.
func (f *filler) wasRejected(source, target value.Key) bool {
	return f.Standing.Had(f.Source.KeyColumns(), source) || f.Standing.Had(f.Target.KeyColumns(), target)
}

func (f *filler) fromChanges(batch []change) error {
	earlier := make(value.Row, len(f.Source.Columns))
	var record value.Packed
	for _, c := range batch {
		if c.lacks(engine.Unchanged) && c.old != nil {
			stored, err := f.latest.Get(f.keyOf(c.old))
			if err != nil {
				return err
			}
			if stored != nil {
				c.inherit(earlier, value.Packed(stored).Unpack(earlier), f.moves(c))
			}
		}
		if c.new == nil {
			continue
		}
		record = appendMissing(record[:0].AppendRow(c.new), c.missing)
		if err := f.latest.Put(f.keyOf(c.new), record); err != nil {
			return err
		}
	}
	return nil
}

func (c change) inherit(earlier value.Row, missing []byte, moves bool) {
	for at, why := range c.missing {
		had := engine.NotMissing
		if len(missing) > 0 {
			had = engine.Missing(missing[at])
		}
		if why == engine.Unchanged && (had == engine.NotMissing || (had == borrowed && !moves)) {
			c.new[at], c.missing[at] = earlier[at], had
		}
	}
}

func (f *filler) fromSource(ctx context.Context, batch []change) error {
	var keys value.Keys
	var waiting [][]*change
	for i := range batch {
		c := &batch[i]
		first := slices.IndexFunc(c.missing, isMissing)
		if first < 0 {
			continue
		}
		name := f.Source.Columns[first].Name
		if len(f.Source.Key) == 0 || slices.ContainsFunc(f.Source.Key, func(at int) bool { return isMissing(c.missing[at]) }) {
			return &InapplicableError{"its log lacks column " + name + ", and no key finds the row"}
		}
		f.Say(fmt.Sprintf("%s: the log lacks values of column %s, so they are read from the table as it is now", f.Source.Table.Name, name))
		key := f.keyOf(c.new)
		if keys.Find(key) < 0 {
			keys.Add(key)
			waiting = append(waiting, nil)
		}
		waiting[keys.Find(key)] = append(waiting[keys.Find(key)], c)
	}
	source := f.Source
	source.Filter = engine.SQL{}
	err := fetch(ctx, f.Sources, source, &keys, func(at int, row value.Row) error {
		for _, c := range waiting[at] {
			for column, why := range c.missing {
				if isMissing(why) {
					c.new[column] = slices.Clone(row[column])
				}
			}
		}
		waiting[at] = nil
		return nil
	})
	// The other rows have since been deleted. A journal has them with NULLs, and a merge need not wait for the delete.
	for _, c := range slices.Concat(waiting...) {
		if !f.Journal {
			c.new = nil
		}
	}
	return err
}

// fetch visits the rows that have some keys, each with the position of its key.
func fetch(ctx context.Context, lender engine.Lender, reader read.Reader, keys *value.Keys, visit func(at int, row value.Row) error) error {
	if keys.Len() == 0 {
		return nil
	}
	var key value.Key
	return lender.With(ctx, func(conn engine.Conn) error {
		return reader.Fetch(ctx, conn, keys, func(row value.Row, _ read.Mark) error {
			key = key[:0].AppendColumns(row, reader.Key)
			return visit(keys.Find(key), row)
		})
	})
}
