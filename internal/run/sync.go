package run

import (
	"context"

	"github.com/rowferry/rowferry/internal/base/scope"
	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/target"
)

// Sync makes the job's targets equal to their sources.
func Sync(ctx context.Context, j *job.Job, options Options) ([]Result, error) {
	if err := checkDeleteLimits(ctx, j, options); err != nil {
		return nil, err
	}
	return gather(ctx, newRun(j, options.syncPurpose(), options).inWaves(ctx, (*round).sync), (*attempt).results)
}

// Check validates a job against its databases, and reads no rows.
func Check(ctx context.Context, j *job.Job, options Options) ([]Result, error) {
	if err := checkDeleteLimits(ctx, j, options); err != nil {
		return nil, err
	}
	return gather(ctx, newRun(j, plan.Check, options).inWaves(ctx, (*round).prepare), (*attempt).results)
}

// prepare does all that can find a mistake in the job, before any row moves.
func (r *round) prepare(ctx context.Context) {
	r.eachAttempt(ctx, (*attempt).pairTables, (*attempt).claimTarget)
	r.eachChangeSource(ctx, change.Source.Open)
	r.eachAttempt(ctx, (*attempt).sayAboutOmissions)
	r.beginSnapshots(ctx)
	r.eachAttempt(ctx, (*attempt).holdBackTied)
	r.buildPlans(ctx, func(s *change.Stream) *engine.Table { return s.Table.Published() })
	r.eachChangeSource(ctx, change.Source.CheckSource)
	r.eachAttempt(ctx, (*attempt).prepareTarget)
	r.eachChangeSource(ctx, change.Source.CheckTarget)
	r.eachAttempt(ctx, func(a *attempt, ctx context.Context) error { return a.Target.Create(ctx) })
	for _, a := range r.attempts {
		a.unprepared = a.Failed()
	}
}

// sync is the whole of a round. An attempt that fails in one phase is left out of the others.
func (r *round) sync(ctx context.Context) {
	r.prepare(ctx)
	change.Each(ctx, r.Workers, r.streams(), (*change.Stream).LoadLookups)
	unstaged := r.streams()
	for _, source := range r.changeSources {
		unstaged = source.Stage(ctx, unstaged)
	}
	// A snapshot holds the source back from cleaning up, so it ends before the commit.
	r.endSnapshots()
	r.eachAttempt(ctx, func(a *attempt, ctx context.Context) error { return a.Target.Guard(ctx) })
	if r.purpose.Writes() {
		scope.AtOnce(r.attempts, func(a *attempt) { a.conclude(ctx) })
	}
}

// conclude commits the attempt, or tidies up after its failure.
func (a *attempt) conclude(ctx context.Context) {
	failure := a.Err()
	if failure == nil {
		failure = a.Target.Commit(ctx)
	}
	for _, source := range a.round.changeSources {
		failure = source.Conclude(ctx, a.CommitGroup, failure)
	}
	a.Fail(failure)
	switch {
	case failure == nil:
		a.Target.Finish(ctx)
	case ranOutOfRoom(failure):
		a.round.notices.Sayf("what has been staged in %s is kept, so make room and run again, with --commit-every if one transaction was too large; "+
			"rowferry reset frees that space", a.routes[0].TargetSpec.Connection.Name)
	case a.Target != nil && a.wasRefused():
		// The round's context has ended if no other attempt is left.
		if err := a.Target.Abort(a.round.command, a.givenUp()); err != nil { //nolint:contextcheck // As above.
			a.round.notices.Sayf("staging tables may be left, which the next run or rowferry reset removes: %v", err)
		}
	}
}

// givenUp gives the tables of a refused attempt whose staged rows no later round will resume.
func (a *attempt) givenUp() (tables []target.Table) {
	lost := a.toLose(a.Err())
	for _, s := range a.Streams {
		if s.Table != nil && (len(lost) == 0 || lost[legOf(s.Pairing)] != nil) {
			tables = append(tables, s.Table)
		}
	}
	return tables
}
