package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/change/cdc"
	"github.com/rowferry/rowferry/internal/change/diff"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/stage"
	"github.com/rowferry/rowferry/internal/transform/flow"
)

// increment takes the changes of one stream since its checkpoint to the target. It has what is the
// same for every Source that reads only changes, which embeds it and gives it the changed rows.
type increment struct {
	*Stream
	round *Round
	// pipeline has the source's side of a changed row's way to the target.
	pipeline cdc.Pipeline
}

// newPipeline settles the source's side, once the stream has its plan.
func (s *increment) newPipeline() (err error) {
	planned, table := s.Plan, s.Input.Table
	width := len(table.Columns)
	p := cdc.Pipeline{Source: s.Input.Reader(), Sources: s.Meter, Flow: flow.Flow{Columns: table.Columns}, Used: make([]bool, width)}
	if planned.Steps != nil {
		every := make([]int, width)
		for in := range every {
			every[in] = in
		}
		p.Shape = flow.Stepping(planned.Steps, width, every)
	}
	for _, name := range planned.Key {
		in := planned.CopiedFrom(planned.Output.Position(name))
		p.Key = append(p.Key, in)
		p.KeyIsDerived = p.KeyIsDerived || in < 0
	}
	if p.KeyIsDerived {
		p.Key, err = plan.FindColumns(table, table.Key())
		if err != nil {
			return err
		}
	}
	p.Source.Key = p.Key
	p.KeyMayRepeat = p.KeyIsDerived || !neverRepeats(table, engine.Names(p.Source.KeyColumns()))
	p.KeyIsMasked = slices.ContainsFunc(p.Key, planned.Masks)
	p.LeavesOut = !s.Input.Where.IsZero() || planned.DropsRows()
	for _, in := range slices.Concat(planned.Needed(), p.Key) {
		p.Used[in] = true
	}
	s.pipeline = p
	return nil
}

// joinPipeline completes the pipeline with the target's side, and reads the stored rejects, which the caller closes.
func (s *increment) joinPipeline(ctx context.Context) (_ *cdc.Pipeline, err error) {
	p, staging := s.pipeline, s.Table.Staging()
	p.Target, p.Targets, p.Stage, p.Marks = staging.Reader, staging.Lender, staging.Area, staging.Marks
	p.Outputs, p.Mapping, p.Untracked = staging.Outputs, staging.Mapping, staging.Untracked
	p.Used = s.usedColumns()
	p.KeepDeleted = s.KeepsDeleted()
	p.Rows = s.header().Rows
	p.Workers = s.round.Workers
	p.Say = s.Env.Notices.Say
	p.Rejects = s.Table.Rejects()
	p.Window, p.TargetWindow = s.Plan.Reader.Window, staging.Window
	p.Standing, err = s.standingRejects(ctx, &p.Flow)
	return &p, err
}

// neverRepeats reports whether some columns are unique even within a transaction.
func neverRepeats(table *engine.Table, key []string) bool {
	return slices.ContainsFunc(table.Indexes, func(index engine.Index) bool {
		return index.Unique && index.Plain && !index.Deferrable && engine.Subset(index.Columns, key)
	})
}

// usedColumns marks the source's columns that the target's rows depend on. It may compute some itself, or go without them.
func (s *increment) usedColumns() []bool {
	outputs := s.Table.Staging().Outputs
	if s.Plan.Steps != nil || outputs == nil {
		return s.pipeline.Used
	}
	used := make([]bool, len(s.pipeline.Used))
	for _, in := range slices.Concat(outputs, s.pipeline.Key, s.pipeline.Source.Key) {
		used[in] = true
	}
	return used
}

func (s *increment) rules() string {
	return s.Plan.Rules(s.Plan.Definition(s.Table.Staging().Mapping, s.header()), s.StepsBasis)
}

// doubtRules asks whether a change would become the same in the target as it did when the checkpoint was stored.
func (s *increment) doubtRules() string {
	header, window := s.header(), s.Plan.Reader.Window.Bounds
	switch {
	case header.Checkpoint.AwaitsComparison():
		return "an earlier comparison did not finish"
	case header.Checkpoint.Rules != s.rules():
		return "the columns, the where, the steps or their lookups have changed"
	case !window.Overlap(header.Window).Equal(window):
		return doubtWindowGrew
	default:
		return ""
	}
}

// doubtRejects asks whether the stored rejects can be carried over to this run. They may hold values that the steps mask.
func (s *increment) doubtRejects() string {
	if !s.Plan.MasksAny() || s.Table.Rejects().Resembles(s.header().Rejects) {
		return ""
	}
	return "its rejected rows are stored with other values than rejects.keep_values asks for"
}

// accept adds the rejects that still stand to the new ones, and tells the target what is staged.
func (s *increment) accept(p *cdc.Pipeline, extent target.Extent, outcome cdc.Outcome, rejectsMayShrink bool) (found ledger.Counts, err error) {
	if err := s.carryRejects(p.Standing); err != nil {
		return found, err
	}
	if count := p.Rejects.Count(); count > p.Rejects.Max && !rejectsMayShrink {
		return found, fmt.Errorf("table %s would have %d rejected rows, and rejects.max allows %d; raise it, or correct them and run again with --repair", s.SourceName, count, p.Rejects.Max)
	}
	rows := s.header().Rows
	found = outcome.Found
	found.Unchanged = max(0, rows-found.Updated-found.Deleted)
	staged := target.Staged{
		Extent: extent, Found: found, Rows: rows + found.Inserted - found.Deleted, Lost: outcome.Lost, AsOf: s.checkpoint.Through,
		Stamp: outcome.Stamp, Checkpoint: s.checkpoint, StepsBasis: s.StepsBasis,
	}
	if p.Journal {
		staged.Journal = &outcome.Staged
	}
	s.Table.Accept(staged)
	return found, nil
}

// witnessChanges has the staged rows described for a report, if one is wanted. An increment has no segments, so all its rows go under one name.
func (s *increment) witnessChanges(p *cdc.Pipeline, name string) (describe func(found ledger.Counts)) {
	if !s.round.Detailed {
		return func(ledger.Counts) {}
	}
	witness := s.newWitness()
	p.Witness = func(ctx context.Context) (func(stage.Op, value.Packed) error, func() error) {
		return witness.Watch(ctx, name)
	}
	return func(found ledger.Counts) {
		s.detail = witness.Detail([]diff.Segment{{Name: name, Counts: asDifferences(found)}})
	}
}
