package cdc

import (
	"bytes"
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/rowferry/rowferry/internal/base/spill"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/convert"
	"github.com/rowferry/rowferry/internal/transform/flow"
)

// sorter takes changes through the steps, and files their events by the target's key.
type sorter struct {
	*Pipeline
	events    *spill.File
	converter *convert.Converter
	window    placing
	images    []image

	// former is the target's key of the current change's old row; it is empty if there is none.
	former, key, record value.Packed
}

func newSorter(r *Pipeline, events *spill.File) *sorter {
	return &sorter{Pipeline: r, events: events, converter: r.Mapping.Converter(), window: r.placing()}
}

// strike takes the changed rows off the list of earlier rejects.
func (s *sorter) strike(batch []change) {
	for i := 0; i < len(batch) && s.Standing.Any(); i++ {
		old := batch[i].old
		if old == nil && s.rereads {
			old = batch[i].new
		}
		if old != nil && len(s.Key) > 0 {
			s.Standing.Strike(engine.Pick(s.Columns, s.Key), value.Key(nil).AppendColumns(old, s.Key))
		}
	}
}

func (s *sorter) sortRetried(ctx context.Context) error {
	if s.Retried == nil {
		return nil
	}
	return s.Retried.batches(len(s.Columns), func(batch []change) error {
		for i := range batch {
			batch[i].place = place{}
		}
		s.strike(batch)
		return s.sort(ctx, batch)
	})
}

func (s *sorter) sort(ctx context.Context, batch []change) error {
	// The flow keeps the order of rows, so a change is finished by the time a later one comes out.
	current := 0
	reach := func(next int) (err error) {
		for ; current < next && err == nil; current++ {
			err = s.depart(&batch[current])
		}
		return err
	}
	// Every row comes out, dropped or not, so the next to come is the first of these.
	images := s.imagesOf(batch)
	waiting := images
	rows := func(visit read.Visitor) error {
		for _, image := range images {
			if err := visit(image.row, read.Mark{}); err != nil {
				return err
			}
		}
		return nil
	}
	err := s.Judge(ctx, rows, func(row *flow.Row) error {
		image := waiting[0]
		waiting = waiting[1:]
		if err := reach(image.change); err != nil || row.Fate == flow.Dropped {
			return err
		}
		if image.old {
			if row.Fate == flow.Rejected {
				s.Standing.StrikeRow(row.Bad.Key, s.Spell(row))
			}
			s.former = s.former[:0]
			if s.window.holds(row) || row.Fate == flow.Rejected {
				s.former = append(s.former, s.targetKey(row)...)
			}
			return nil
		}
		current++
		return s.arrive(&batch[current-1], row)
	})
	if err != nil {
		return err
	}
	return reach(len(batch))
}

// image is a row as it was before or after a change, which is given by its position in a batch.
type image struct {
	row    value.Row
	change int
	old    bool
}

// imagesOf gives the rows of a batch that have to go through the steps.
func (s *sorter) imagesOf(batch []change) []image {
	s.images = s.images[:0]
	for i, c := range batch {
		if c.old != nil && s.Whole {
			s.images = append(s.images, image{c.old, i, true})
		}
		if c.new != nil {
			s.images = append(s.images, image{c.new, i, false})
		}
	}
	return s.images
}

// targetKey gives nil for a key that the target cannot have.
func (s *sorter) targetKey(row *flow.Row) value.Key {
	s.key = s.key[:0]
	for _, at := range s.Mapping.Key {
		field := s.Output(row, at)
		if field == nil {
			return nil
		}
		s.key = s.key.Append(field)
	}
	key, _ := s.converter.TargetKey(s.key)
	return key
}

// formerKey gives the target's key of a change's old row, once.
func (s *sorter) formerKey(c *change) value.Key {
	if c.old != nil && !s.Whole {
		s.key = s.key[:0].AppendColumns(c.old, s.Source.Key)
		key, _ := s.converter.TargetKey(s.key)
		s.former = append(s.former[:0], key...)
	}
	former := s.former
	s.former = s.former[:0]
	if len(former) > 0 && s.Standing.Any() {
		s.Standing.Strike(s.Target.KeyColumns(), former)
	}
	return former
}

// depart is for a change that leaves no row for the target.
func (s *sorter) depart(c *change) error {
	if former := s.formerKey(c); len(former) > 0 {
		return s.add(event{place: c.place, kind: remove, key: former})
	}
	return nil
}

func (s *sorter) arrive(c *change, row *flow.Row) error {
	former := s.formerKey(c)
	e := event{place: place{c.seq + 1, c.time}, key: s.targetKey(row), content: row.Content, row: row.Target, inside: s.window.holds(row)}
	if e.arrives = !bytes.Equal(former, e.key); e.arrives && len(former) > 0 {
		if err := s.add(event{place: c.place, kind: remove, key: former}); err != nil {
			return err
		}
	}
	if s.rereads {
		s.strikeReread(e.key, row)
	}
	if !e.inside && e.key != nil && s.Standing.Any() {
		s.Standing.StaysOutside(engine.Pick(s.Columns, s.Key), value.Key(nil).AppendColumns(row.Source, s.Key))
		s.Standing.StaysOutside(s.Target.KeyColumns(), e.key)
	}
	if row.Fate == flow.Rejected {
		e.kind, e.row = rejected, rejection{row.Bad, s.Spell(row), row.Fatal()}.pack()
	}
	switch {
	case e.key != nil:
		return s.add(e)
	case !e.inside:
		return nil
	case e.kind == rejected:
		return s.setAside(e.row)
	default:
		return &InapplicableError{fmt.Sprintf("a row's key %s is NULL", engine.Tuple(engine.Names(s.Target.KeyColumns())))}
	}
}

// strikeReread is for a row that comes without its old image. Its key is nil if the target cannot have it.
func (s *sorter) strikeReread(key value.Key, row *flow.Row) {
	if key != nil {
		s.Standing.Strike(s.Target.KeyColumns(), key)
	}
	if row.Fate == flow.Rejected {
		s.Standing.StrikeRow(row.Bad.Key, s.Spell(row))
	}
}

func (s *sorter) add(e event) error {
	s.record = e.append(s.record[:0])
	// Keys that differ only in their last byte stay together, since the target has them on the same few pages.
	return s.events.Add(int(xxh3.Hash(e.key[:len(e.key)-1])%uint64(s.events.Partitions())), s.record)
}
