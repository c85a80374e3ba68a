package run

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/change/diff"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/target"
)

// Diff compares the job's targets with their sources, and writes to neither.
func Diff(ctx context.Context, j *job.Job, options Options) ([]diff.Result, error) {
	if sink := options.Differences; sink != nil {
		var mutex sync.Mutex
		options.Differences = func(table *diff.Table, difference diff.Difference) error {
			mutex.Lock()
			defer mutex.Unlock()
			return sink(table, difference)
		}
	}
	r := newRun(j, plan.Diff, options)
	return gather(ctx, r.eachDatabase(ctx, r.routes(), wave{}, (*round).diff), (*attempt).diffResults)
}

func (r *round) diff(ctx context.Context) {
	r.eachAttempt(ctx, (*attempt).pairTables, (*attempt).snapshotTarget)
	r.beginSnapshots(ctx)
	existing := map[*change.Stream]*engine.Table{}
	for _, a := range r.live() {
		for _, d := range a.differences {
			existing[d.Stream] = d.Existing
		}
	}
	r.buildPlans(ctx, func(s *change.Stream) *engine.Table { return existing[s] })
	r.eachAttempt(ctx, (*attempt).openCompared)
	var all []*change.Difference
	for _, a := range r.live() {
		// Differences that have been handed on cannot be taken back for another attempt.
		a.final = r.Differences != nil
		all = append(all, a.differences...)
	}
	change.Diff(ctx, r.changes, all, change.DiffOptions{Sink: r.Differences, NeedsDigests: r.NeedsDigests})
}

// snapshotTarget is a diff's claim: it takes no lock, and reads the target as it would a source.
func (a *attempt) snapshotTarget(ctx context.Context) error {
	if _, local := a.Target.(target.Comparable); local {
		a.differences = engine.Map(a.Streams, func(s *change.Stream) *change.Difference { return &change.Difference{Stream: s} })
		return plan.SayAboutOmissions(ctx, a.paired, nil)
	}
	var view engine.View
	for _, s := range a.Streams {
		name := s.Subject.Table
		if _, found, _ := a.db.Catalog.Find(name); found {
			view.Tables = append(view.Tables, name)
		} else if !s.IsGlob() {
			return s.Blame(fmt.Errorf("table %s does not exist in %s%s", name, a.db.Connection.Name, a.db.Catalog.Hint(name)))
		}
	}
	a.db.BeginSnapshot(view)
	tables, err := a.db.Describe(ctx, engine.Map(a.Streams, func(s *change.Stream) engine.TableName { return s.Subject.Table }))
	if err != nil {
		return err
	}
	for i, s := range a.Streams {
		s.SayAboutHiddenRows(tables[i])
		a.differences = append(a.differences, &change.Difference{Stream: s, Existing: tables[i]})
	}
	return plan.SayAboutOmissions(ctx, a.paired, nil)
}

// openCompared is for a target that can be described only once there are plans.
func (a *attempt) openCompared(ctx context.Context) error {
	files, local := a.Target.(target.Comparable)
	if !local {
		return nil
	}
	return errors.Join(engine.Map(a.differences, func(d *change.Difference) (err error) {
		d.Existing, d.Local, err = files.Compared(d.Blaming(ctx), d.Plan)
		return d.Blame(err)
	})...)
}

func (a *attempt) diffResults() []diff.Result {
	named := a.results()
	results := make([]diff.Result, len(named))
	found := map[leg]diff.Result{}
	for _, d := range a.differences {
		found[legOf(d.Pairing)] = d.Result
	}
	for i, of := range named {
		results[i] = found[of.leg]
		results[i].Stream, results[i].Target, results[i].Connection = of.Stream, of.Target, of.Connection
		results[i].SourceBytes, results[i].Seconds, results[i].Error = of.SourceBytes, of.Seconds, of.Error
	}
	return results
}
