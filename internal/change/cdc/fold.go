package cdc

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/rowferry/rowferry/internal/base/spill"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/change/decide"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan/retain"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target/stage"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// state is a key's way through its events.
type state struct {
	// stored is the target's row, and Row what the events have made of it.
	stored decide.Row
	decide.Row
	// live is set while the source is known to have a row with the key.
	live bool
	// unsure is set while a kept row may or may not be one that the source still has.
	unsure bool
	// row has the fields of Row, unless it is empty and the target has them. bad is a later rejection.
	row, bad value.Packed
	// truncated counts the truncations that the key has been through.
	truncated int
	// copied numbers the last event that the target's row already reflects.
	copied int64
	// For a history: since is when the key last changed, and opened is set if that began the present version.
	since  int64
	opened bool
}

// recorder stages what becomes of keys, in one of the styles.
type recorder interface {
	// put and remove come before the state takes on the change.
	put(s *state, e event, action decide.Action) error
	remove(s *state, key value.Key, at place) error
	// finish follows the last events of all keys.
	finish(ctx context.Context) error
}

// folding takes the keys of one partition through their events.
type folding struct {
	*Pipeline
	*buffers
	Outcome
	writer      *stage.Writer
	recorder    recorder
	truncations []place
	tracking    *convert.Converter
	fields      value.Row
	// refused belongs to the writer's goroutine until that has been waited for.
	refused stage.Counts
}

// buffers are the large ones of a folding, which the next one reuses.
type buffers struct {
	keys, unsorted value.Keys
	order          []int
	states         []state
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (p *Pipeline) fold(ctx context.Context, events *spill.File, partition int, truncations []place) (Outcome, error) {
	b, _ := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	f := &folding{Pipeline: p, buffers: b, truncations: truncations, fields: make(value.Row, len(p.Mapping.Target))}
	f.writer = p.Stage.Writer(ctx, p.Targets, ledger.NewID())
	if len(p.Untracked) > 0 {
		f.tracking = p.Mapping.Ignoring(p.Untracked).Converter()
	}
	done := func() error { return nil }
	switch {
	case !p.Journal:
		f.recorder = merge{f}
		if p.Witness != nil {
			f.writer.Show, done = p.Witness(ctx)
		}
		if p.Rejects.Max > 0 {
			f.writer.Refuse = f.refuse
		}
	case p.Marks.Style == retain.History:
		f.recorder = &history{journal: newJournal(f)}
	default:
		f.recorder = &changelog{journal: newJournal(f)}
	}
	err := f.run(ctx, events, partition)
	if err == nil {
		err = done()
	}
	if err == nil {
		err = f.writer.Flush()
	}
	_ = f.writer.Wait() // The first failure is the one to report.
	f.Staged = f.writer.Counts
	f.Found.Inserted -= f.refused[stage.Insert]
	f.Found.Updated -= f.refused[stage.Update] + f.refused[stage.Amend]
	if engine.IsRefusal(err) && p.Journal && p.Rejects.Max > 0 {
		bad, _ := errors.AsType[*convert.MisfitError](err)
		return f.Outcome, &InapplicableError{"the target refuses a changed row" + describePlace(bad)}
	}
	return f.Outcome, err
}

// refuse sets aside a row that the target's server would not stage.
func (f *folding) refuse(op stage.Op, row value.Row, bad *convert.MisfitError) error {
	if op == stage.Delete {
		return bad
	}
	f.refused[op]++
	return f.Rejects.Add(bad, f.SpellRefused(row))
}

func describePlace(bad *convert.MisfitError) string {
	if bad == nil {
		return ""
	}
	return " (" + bad.Place() + ")"
}

func (f *folding) run(ctx context.Context, events *spill.File, partition int) error {
	err := f.gatherKeys(events, partition)
	if err == nil {
		err = f.lookUp(ctx)
	}
	if err == nil && !f.Copied.IsZero() && f.Journal && len(f.truncations) == 0 {
		err = events.Read(partition, func(record []byte) error {
			f.noteCopied(eventOf(record))
			return nil
		})
	}
	if err == nil {
		err = events.Replay(partition, func(record []byte) error { return f.apply(eventOf(record)) })
	}
	for at := 0; at < len(f.states) && err == nil; at++ {
		s := &f.states[at]
		if err = f.truncate(s, f.keys.At(at), math.MaxInt64); len(s.bad) > 0 && err == nil {
			err = f.setAside(s.bad)
		}
		if s.stored.Present && !s.Present {
			f.Lost++
		}
	}
	if err != nil {
		return err
	}
	return f.recorder.finish(ctx)
}

// gatherKeys lists the partition's keys in order of their bytes. That is near enough to an index's order to
// make looking them up, and publishing them, quicker.
func (f *folding) gatherKeys(events *spill.File, partition int) error {
	f.keys.Reset()
	f.unsorted.Reset()
	f.order = f.order[:0]
	err := events.Read(partition, func(record []byte) error {
		if key := eventOf(record).key; f.unsorted.Find(key) < 0 {
			f.order = append(f.order, f.unsorted.Len())
			f.unsorted.Add(key)
		}
		return nil
	})
	slices.SortFunc(f.order, func(a, b int) int { return bytes.Compare(f.unsorted.At(a), f.unsorted.At(b)) })
	for _, at := range f.order {
		f.keys.Add(f.unsorted.At(at))
	}
	return err
}

// lookUp starts each key's state from the target's row.
func (f *folding) lookUp(ctx context.Context) error {
	f.states = append(f.states[:cap(f.states)], make([]state, max(f.keys.Len()-cap(f.states), 0))...)[:f.keys.Len()]
	for i := range f.states {
		f.states[i] = state{row: f.states[i].row[:0]}
	}
	converter, windowed := f.Mapping.Converter(), f.WindowAt()
	var v value.Value
	return fetch(ctx, f.Targets, f.Target.During(read.Bounds{}), &f.keys, func(at int, row value.Row) error {
		s := &f.states[at]
		s.stored = f.describe(row, converter.StoredHash(row), true)
		if windowed >= 0 {
			s.stored.InWindow, _ = f.Target.Window.Holds(row[windowed], &v) // What is no time is in no window.
		}
		s.Row = s.stored
		s.live = s.stored.InWindow && !f.KeepDeleted
		s.unsure = s.stored.InWindow && f.KeepDeleted && f.KeyMayRepeat
		return nil
	})
}

// describe takes a row's fields, which are read only if some columns are untracked.
func (f *folding) describe(row value.Row, content uint64, inWindow bool) decide.Row {
	described := decide.Row{Present: true, InWindow: inWindow, Content: content, Tracked: content}
	if f.tracking != nil {
		described.Tracked = f.tracking.StoredHash(row)
	}
	return described
}

func (f *folding) rules() decide.Rules { return decide.Rules{KeepDeleted: f.KeepDeleted} }

// noteCopied looks for the event that left a row as the snapshot found it, so that a journal repeats none up to there.
func (f *folding) noteCopied(e event) {
	s := &f.states[f.keys.Find(e.key)]
	found := (e.kind == remove && !s.Present) || (e.kind == put && s.Present && s.Content == e.content)
	if found && e.time <= f.Copied.UnixMicro() {
		s.copied = max(s.copied, e.seq)
	}
}

func (f *folding) apply(e event) error {
	s := &f.states[f.keys.Find(e.key)]
	if e.kind == present || e.seq <= s.copied {
		return nil
	}
	if err := f.truncate(s, e.key, e.seq); err != nil {
		return err
	}
	if e.kind == remove {
		return f.remove(s, e.key, e.place)
	}
	if e.arrives && e.inside && s.live && !f.mayRepeat(s, e) {
		return &InapplicableError{"its changes bring a second row with key " + engine.SpellKey(f.Target.KeyColumns(), e.key)}
	}
	if e.arrives && e.inside && s.unsure && !f.mayRepeat(s, e) {
		return &InapplicableError{"its log brings a row with key " + engine.SpellKey(f.Target.KeyColumns(), e.key) + ", which may be a second one or may replace one that was kept"}
	}
	s.live, s.unsure, s.bad = e.inside, false, nil
	source := f.sourceOf(e)
	action := f.rules().Decide(s.Row, source)
	switch {
	case action == decide.Leave:
		return nil
	case action == decide.SetAside && f.Journal:
		return f.setAside(e.row)
	case action == decide.SetAside:
		// It counts only if no good row takes its place.
		s.bad = append(s.bad, e.row...)
		return nil
	}
	err := f.recorder.put(s, e, action)
	s.Row = source.Row
	s.row = append(s.row[:0], e.row...)
	return err
}

func (f *folding) sourceOf(e event) decide.Source {
	if e.kind == rejected {
		return decide.Source{Row: decide.Row{InWindow: e.inside}, Rejected: true}
	}
	if f.tracking != nil {
		e.row.Unpack(f.fields)
	}
	return decide.Source{Row: f.describe(f.fields, e.content, e.inside)}
}

// mayRepeat reports whether a key's second row can be its first again. Where the source
// does not keep the key unique, that is believed only of what a snapshot may have seen.
func (f *folding) mayRepeat(s *state, e event) bool {
	seen := !f.Copied.IsZero() && (e.time <= f.Copied.UnixMicro() || e.content == s.Content)
	return f.Replays && (!f.Whole || seen)
}

// truncate takes a key through the truncations that come before a change.
func (f *folding) truncate(s *state, key value.Key, before int64) (err error) {
	for ; s.truncated < len(f.truncations) && f.truncations[s.truncated].seq < before && err == nil; s.truncated++ {
		err = f.remove(s, key, f.truncations[s.truncated])
	}
	return err
}

func (f *folding) remove(s *state, key value.Key, at place) error {
	s.live, s.unsure, s.bad = false, false, nil
	if f.rules().Decide(s.Row, decide.Source{}) != decide.Delete {
		return nil
	}
	err := f.recorder.remove(s, key, at)
	s.Row, s.row = decide.Row{}, s.row[:0]
	return err
}

// merge stages each key's net change.
type merge struct{ *folding }

func (merge) put(*state, event, decide.Action) error { return nil }
func (merge) remove(*state, value.Key, place) error  { return nil }

func (m merge) finish(context.Context) (err error) {
	for at := 0; at < len(m.states) && err == nil; at++ {
		s := &m.states[at]
		// The window has had its say in each event, so what is left is the difference between two rows.
		net := decide.Source{Row: s.Row}
		net.InWindow = true
		switch m.rules().Decide(s.stored, net) {
		case decide.Insert:
			m.Found.Inserted++
			err = m.writer.Put(stage.Insert, s.row)
		case decide.Update:
			m.Found.Updated++
			err = m.writer.Put(stage.Update, s.row)
		case decide.Amend:
			m.Found.Updated++
			err = m.writer.Put(stage.Amend, s.row)
		case decide.Delete:
			m.Found.Deleted++
			err = m.writer.PutKey(stage.Delete, m.keys.At(at))
		case decide.Leave, decide.SetAside:
		}
	}
	return err
}
