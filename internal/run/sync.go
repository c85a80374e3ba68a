package run

import (
	"context"
	"fmt"
	"time"

	"github.com/rowferry/rowferry/internal/job"
)

// Sync makes the job's targets equal to their sources.
func Sync(ctx context.Context, j *job.Job, options Options) ([]Result, error) {
	return newRun(j, options).inOrder(ctx, (*round).sync)
}

// Check validates a job against its databases, and reads no rows.
func Check(ctx context.Context, j *job.Job, options Options) ([]Result, error) {
	options.DryRun = true
	r := newRun(j, options)
	r.checking = true
	return r.inOrder(ctx, (*round).prepare)
}

func (r *round) sync(ctx context.Context) {
	r.prepare(ctx)
	r.eachStream(ctx, (*stream).loadSteps)
	r.followLogs(ctx)
	r.eachOfSome(ctx, (*stream).compares, cancellable((*stream).gather), cancellable((*stream).trust), cancellable((*stream).restart), cancellable((*stream).stage), (*stream).checkFileEnd)
	// A snapshot holds the source back from cleaning up, so it ends early.
	r.releaseSources()
	r.eachAttempt(ctx, (*attempt).guard)
	if r.DryRun {
		return
	}
	r.eachAttempt(ctx, (*attempt).findSyncedLater, (*attempt).publishAll, (*attempt).sayOfGaps, (*attempt).acknowledge, (*attempt).runAfter)
	atOnce(r.attempts, func(a *attempt) {
		if !a.mustAbandon() {
			return
		}
		if failure := a.abandon(r.command); failure != nil {
			a.notices.say(fmt.Sprintf("staging tables may be left, which the next run or rowferry reset removes: %v", failure))
		}
	})
}

// prepare does all that can find a mistake in the job, before any row moves.
func (r *round) prepare(ctx context.Context) {
	r.eachAttempt(ctx, (*attempt).openSources, (*attempt).openTarget, (*attempt).plan, (*attempt).claim, (*attempt).describeAllTargets,
		(*attempt).refuseOtherDatabases, (*attempt).refuseOtherSources, (*attempt).confirmCredits, (*attempt).openTaps, (*attempt).sayOfOmissions)
	r.describeSources(ctx)
	r.settleHeirs(ctx)
	r.snapped = time.Now()
	r.eachStream(ctx, (*stream).bindSource, (*stream).bindHooks)
	r.eachAttempt(ctx, (*attempt).inspectTaps, (*attempt).evolve)
	r.eachStream(ctx, (*stream).checkTarget)
	r.eachAttempt(ctx, (*attempt).checkLogs)
	r.notices.sayOfTables(r.liveStreams(), (*stream).remarkOnMethod)
	r.notices.sayOfTables(r.liveStreams(), (*stream).remarkOnKey)
	r.eachAttempt(ctx, (*attempt).createPrerequisites, (*attempt).checkSwaps)
}
