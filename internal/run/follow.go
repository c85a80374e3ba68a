package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

const (
	// A round costs both servers some statements however little it moves, so rounds are at least this far apart.
	roundEvery = 500 * time.Millisecond
	peekEvery  = 100 * time.Millisecond
	// Even without changes there is a round this often, which tells the source that its log may go.
	heartbeat   = 10 * time.Second
	retryPause  = 5 * time.Second
	reportEvery = time.Minute
	// Notices may be repeated after this long.
	noticeMemory = time.Hour
)

// Follow syncs a job from its sources' change logs until ctx ends, or a failure comes that will
// not pass. Now and then it reports what it has done since a time, and in the end it gives the totals.
func Follow(ctx context.Context, j *job.Job, options Options, report func(since time.Time, results []Result, failure error)) (totals []Result, err error) {
	if slices.ContainsFunc(j.Streams, func(s job.Stream) bool { return s.Detect != job.DetectCDC }) {
		return nil, errors.New("--follow reads the change log, and so needs --detect cdc on every stream; to repeat a comparison, use rowferry serve")
	}
	if err := checkDeleteLimits(ctx, j, options); err != nil {
		return nil, err
	}
	r := newRun(j, options.syncPurpose(), options)
	r.follower = change.NewFollower(cmp.Or(j.Timezone, time.UTC))
	defer r.follower.Close()
	var unreported []Result
	var last health
	reported, forgot := r.Now, r.Now
	for ; ; r.Now = time.Now() {
		known := len(r.losses.all)
		attempts := r.inWaves(ctx, (*round).sync)
		results, failure := gather(ctx, attempts, (*attempt).results)
		if ctx.Err() != nil {
			// To stop is no failure: what was cut short is still in the log.
			results, failure = slices.DeleteFunc(results, func(result Result) bool { return !result.Counted() }), r.losses.failure()
		}
		totals, unreported = addResults(totals, results), addResults(unreported, results)
		ended := slices.ContainsFunc(attempts, (*attempt).endsFollowing) || ctx.Err() != nil
		due := time.Since(reported) > reportEvery
		now := healthOf(results, failure)
		changed := now != last
		last = now
		if ended || due || changed || !r.continued || len(r.losses.all) > known || slices.ContainsFunc(attempts, (*attempt).failedInRound) {
			report(reported, unreported, failure)
			reported, unreported = time.Now(), nil
		}
		if len(r.losses.all) > known {
			r.notices.Sayf("following without the tables that have failed, which are tried again in a minute: %v", failure)
		}
		if due {
			// To try a lost table in every round would have the others wait for it each time.
			r.losses = newLosses()
		}
		if ended {
			return totals, failure
		}
		if time.Since(forgot) > noticeMemory {
			r.notices.Forget()
			forgot = r.Now
		}
		r.awaitRound(ctx, attempts, failure)
		if ctx.Err() != nil {
			report(reported, unreported, nil)
			return slices.DeleteFunc(totals, func(result Result) bool { return result.Error != "" && !r.losses.legs[result.leg] }), r.losses.failure()
		}
	}
}

// health is what people have to hear of at once when it changes.
type health struct {
	failed   bool
	rejected int64
}

func healthOf(results []Result, failure error) health {
	h := health{failed: failure != nil}
	for _, result := range results {
		h.rejected += result.Rejected
	}
	return h
}

// awaitRound returns when another round is due.
func (r *run) awaitRound(ctx context.Context, last []*attempt, failure error) {
	if slices.ContainsFunc(last, (*attempt).failedInRound) {
		r.notices.Announce(fmt.Sprintf("trying again in %s: %v", retryPause, failure))
		pause(ctx, retryPause)
		return
	}
	// A repair that was asked for has been done.
	r.Repair = false
	r.continued = true
	pause(ctx, time.Until(r.Now.Add(roundEvery)))
	for ctx.Err() == nil && !r.follower.HasNews(ctx) && time.Since(r.Now) < heartbeat {
		pause(ctx, peekEvery)
	}
}

// addResults has each table's latest result count the changes of the earlier ones too.
func addResults(sums, results []Result) []Result {
	for _, result := range results {
		at := slices.IndexFunc(sums, func(sum Result) bool {
			return sum.Stream == result.Stream && sum.Target == result.Target && sum.Connection == result.Connection
		})
		if at < 0 {
			sums = append(sums, result)
			continue
		}
		sum := sums[at]
		result.Inserted += sum.Inserted
		result.Updated += sum.Updated
		result.Deleted += sum.Deleted
		result.SourceBytes += sum.SourceBytes
		result.Seconds = math.Round((result.Seconds+sum.Seconds)*1000) / 1000
		result.Schema = slices.Concat(sum.Schema, result.Schema)
		result.Gaps = slices.Concat(sum.Gaps, result.Gaps)
		sums[at] = result
	}
	return sums
}

// failedInRound is false for an attempt that was held back, which has no round. The failure of another decides there.
func (a *attempt) failedInRound() bool { return a.failure != nil && a.round != nil }

// endsFollowing reports whether the attempt failed in a way that only the user can mend.
func (a *attempt) endsFollowing() bool {
	afterFailed := slices.ContainsFunc(a.Streams, func(s *change.Stream) bool { return outcomeOf(s).AfterFailure != nil })
	if !a.failedInRound() && !afterFailed {
		// A run that has nothing to follow from its start is mistaken, and not just unlucky.
		return a.round != nil && len(a.Streams) == 0 && !a.run.continued
	}
	if !a.run.continued {
		return !a.isTransient(a.failure) || !a.reached
	}
	// Another run may take the locks between two rounds.
	return !a.isTransient(a.failure) && engine.ClassOf(a.failure) != engine.Busy
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
