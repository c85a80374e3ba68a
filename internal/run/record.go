package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/base/secret"
	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/state/runlog"
	"github.com/rowferry/rowferry/internal/target"
)

// Recording a run outlives an interruption, so it has a time limit of its own. That is short after a failure, whose cause may be the target.
const (
	recordWait        = time.Minute
	recordFailureWait = 5 * time.Second
)

func traceOf(s *change.Stream, begun bool) target.RunTrace {
	t := target.RunTrace{Route: s.ID(), Ledger: s.Subject.ID(), Begun: begun}
	if s.Plan != nil && s.Plan.Steps != nil {
		t.StepsChecked, t.Masks = true, s.Plan.MasksAny()
	}
	return t
}

// Record adds what Sync returned to the past runs in the job's targets, as a run that began at options.Now
// and has just ended. It gives the entries even if they could not be stored, which is only a notice.
func Record(ctx context.Context, j *job.Job, options Options, results []Result, failure error) (all []runlog.Entry) {
	if options.DryRun {
		return nil
	}
	options.Workers = 1
	r, finished := newRun(j, plan.Sync, options), time.Now()
	scrubber := secret.NewScrubber(j.URLs()...).And(j.Secrets()...)
	if failure != nil && ctx.Err() != nil {
		failure = errors.New("interrupted")
	}
	for _, routes := range plan.ByDatabase(r.routes()) {
		entries, traces := entriesOf(routes, results, failure)
		for i, entry := range entries {
			// Drivers pass a cancellation on in words of their own, and often without wrapping it.
			if entry.Error != "" && ctx.Err() != nil && strings.Contains(entry.Error, ctx.Err().Error()) {
				entry.Error = "interrupted"
			}
			entry.Started, entry.Finished = r.Now, finished
			entry.Error = scrubber.Scrub(entry.Error)
			entries[i] = entry.Stored()
		}
		if len(entries) > 0 {
			r.record(context.WithoutCancel(ctx), routes, entries, traces)
		}
		all = append(all, entries...)
	}
	return all
}

// entriesOf gives an entry for each table of some routes, and one for each route that failed before its tables were known.
func entriesOf(routes []plan.Route, results []Result, failure error) (entries []runlog.Entry, traces []target.RunTrace) {
	for _, r := range routes {
		own := lists.Filter(results, func(result Result) bool { return result.leg.route == r })
		if len(results) == 0 && failure != nil {
			own = []Result{routeResult(r).failedWith(failure)}
		}
		for _, result := range own {
			entries = append(entries, result.entry())
			traces = append(traces, result.trace)
		}
	}
	// A job that was refused for writing a table twice has two results for it.
	seen := map[int64]bool{}
	return slices.DeleteFunc(entries, func(entry runlog.Entry) bool {
		twice := seen[entry.Ledger]
		seen[entry.Ledger] = true
		return twice
	}), traces
}

func (r Result) entry() runlog.Entry {
	return runlog.Entry{
		Name: runlog.Name{Stream: r.Stream, Target: r.Target, Connection: r.Connection},
		Counts: runlog.Counts{
			Inserted: r.Inserted, Updated: r.Updated, Deleted: r.Deleted, Unchanged: r.Unchanged, Rejected: r.Rejected, SourceBytes: r.SourceBytes,
		},
		Log:    runlog.Log{Position: r.Position, Through: r.Through, LagSeconds: r.LagSeconds},
		Detect: r.Detect, Seconds: r.Seconds, Error: r.Error, HeldBack: r.HeldBack, Ledger: r.trace.Ledger, Route: r.trace.Route,
	}
}

func (r *run) record(ctx context.Context, routes []plan.Route, entries []runlog.Entry, traces []target.RunTrace) {
	succeeded, wait := slices.ContainsFunc(entries, runlog.Entry.Succeeded), recordFailureWait
	if succeeded {
		wait = recordWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := r.visit(ctx, routes, func(recorder target.Recorder) error { return recorder.RecordRun(ctx, entries, traces) })
	// After a failure, this would mostly say again that the target is out of reach.
	if err != nil && succeeded {
		r.notices.Sayf("the run is missing from the history in %s, which does not affect its rows: %v", routes[0].TargetSpec.Connection.Name, err)
	}
}

// visit opens the database that some routes lead to, once and without a lock, so that it waits for no run.
func (r *run) visit(ctx context.Context, routes []plan.Route, work func(target.Recorder) error) error {
	visit := newRound(ctx, r, false)
	defer visit.close()
	recorder, err := visit.addAttempt(&goal{run: r, routes: routes}).openTarget(ctx)
	if err != nil {
		return err
	}
	return work(recorder)
}

// readEach gathers what each of the job's targets knows. With an error, it still has what the others gave.
func readEach[T runlog.Entry | target.Gap](ctx context.Context, j *job.Job, read func(target.Recorder, context.Context) ([]T, error)) (all []T, err error) {
	r := newRun(j, plan.Check, Options{Workers: 1})
	for _, routes := range plan.ByDatabase(r.routes()) {
		err = errors.Join(err, r.visit(ctx, routes, func(recorder target.Recorder) error {
			found, err := read(recorder, ctx)
			all = append(all, found...)
			return err
		}))
	}
	return all, err
}

// Status reads the job's past runs from its targets. It needs no source, and writes nothing.
func Status(ctx context.Context, j *job.Job) (runlog.Status, error) {
	entries, err := readEach(ctx, j, target.Recorder.PastRuns)
	return runlog.StatusOf(entries), err
}

// Gaps reads the gaps of the job's tables in the same way.
func Gaps(ctx context.Context, j *job.Job) ([]target.Gap, error) {
	gaps, err := readEach(ctx, j, target.Recorder.Gaps)
	slices.SortFunc(gaps, func(x, y target.Gap) int { return cmp.Or(x.Compare(y.Name), x.From.Compare(y.From)) })
	return gaps, err
}

// Rejects visits the rejected rows of the job's tables in the same way.
func Rejects(ctx context.Context, j *job.Job, visit func(target.Reject) error) (err error) {
	r := newRun(j, plan.Check, Options{Workers: 1})
	for _, routes := range plan.ByDatabase(r.routes()) {
		err = errors.Join(err, r.visit(ctx, routes, func(recorder target.Recorder) error { return recorder.EachReject(ctx, visit) }))
	}
	return err
}
