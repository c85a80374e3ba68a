package cdc

import (
	"context"
	"errors"
	"slices"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/flow"
)

// A rejected row is tried again by reading it from the source, since the list of rejects may not have all its
// values. The source is ahead of the window, though. So a row counts only if it agrees with its reject, which
// shows that it is the one that the log last brought. Any other has a change in the log, which will try it.

var errNoKey = errors.New("a rejected row lacks the source's key")

// FindsRejects reports whether the source can be asked for each of the Standing rejects by its key.
func (p *Pipeline) FindsRejects() (bool, error) {
	if p.KeyIsDerived {
		return false, nil
	}
	converter := p.Mapping.Converter()
	err := p.Standing.Each(func(key, _ string) error {
		if len(p.KeysSpelled(converter, key)) == 0 {
			return errNoKey
		}
		return nil
	})
	if errors.Is(err, errNoKey) {
		return false, nil
	}
	return err == nil, err
}

// rereading reads rejected rows again, a batch at a time.
type rereading struct {
	*Pipeline
	window placing
	// aside are the columns in which a row may differ from its reject without having changed.
	aside []string
	// keys are the batch's, and rejected has the spelled rows of each.
	keys     value.Keys
	rejected [][]string
	fields   value.Row
	retried  *Changes
}

// Reread adds to retried the rows of the Standing rejects that may now leave the list. It follows FindsRejects.
func (p *Pipeline) Reread(ctx context.Context, retried *Changes) error {
	g := &rereading{Pipeline: p, window: p.placing(), fields: make(value.Row, len(p.Mapping.Target)), retried: retried}
	g.aside = engine.Names(engine.Pick(p.Mapping.Target, p.Mapping.Audit))
	for at, needed := range p.Needed() {
		if !needed && p.Rejects.KeepValues {
			g.aside = append(g.aside, p.Columns[at].Name)
		}
	}
	converter := p.Mapping.Converter()
	err := p.Standing.Each(func(spelled, row string) error {
		for _, key := range p.KeysSpelled(converter, spelled) {
			g.add(key, row)
		}
		if g.keys.Len() < batchChanges {
			return nil
		}
		return g.flush(ctx)
	})
	if err != nil {
		return err
	}
	return g.flush(ctx)
}

func (g *rereading) add(key value.Key, row string) {
	at := g.keys.Find(key)
	if at < 0 {
		at = g.keys.Len()
		g.keys.Add(key)
		g.rejected = append(g.rejected, nil)
	}
	g.rejected[at] = append(g.rejected[at], row)
}

func (g *rereading) flush(ctx context.Context) error {
	// The rows wait on disk, since a step may need the connection that reads them.
	var found Changes
	defer found.Close()
	source := g.Source
	source.Key = g.Key
	err := fetch(ctx, g.Sources, source, &g.keys, func(_ int, row value.Row) error { return found.addRow(row) })
	if err != nil {
		return err
	}
	err = found.batches(len(g.Columns), func(batch []change) error {
		rows := func(visit read.Visitor) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				err = visit(batch[i].new, read.Mark{})
			}
			return err
		}
		return g.Judge(ctx, rows, g.consider)
	})
	g.keys.Reset()
	g.rejected = g.rejected[:0]
	return err
}

func (g *rereading) consider(row *flow.Row) error {
	if row.Fate == flow.Dropped || (row.Fate == flow.Rejected && g.window.holds(row)) {
		return nil
	}
	// A row that the target's server refused is listed as the target's columns had it.
	spellings := []string{g.Spell(row)}
	if row.Fate == flow.Kept {
		row.Target.Unpack(g.fields)
		spellings = append(spellings, g.SpellRefused(g.fields))
	}
	for _, stored := range g.rejected[g.keys.Find(value.Key(nil).AppendColumns(row.Source, g.Key))] {
		if slices.ContainsFunc(spellings, func(spelled string) bool { return g.Rejects.Agrees(stored, spelled, g.aside) }) {
			return g.retried.addRow(row.Source)
		}
	}
	return nil
}
