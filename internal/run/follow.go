package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

const (
	// A round costs both servers some statements however little it moves.
	roundEvery = 500 * time.Millisecond
	peekEvery  = 100 * time.Millisecond
	// An idle source is told this often that its log may go.
	heartbeat   = 10 * time.Second
	retryPause  = 5 * time.Second
	reportEvery = time.Minute
	// A target's rows are verified, and its rejects tried again, this often, or less if that would take more than one part in inspectShare of the time.
	inspectEvery = time.Minute
	inspectShare = 100
	// Notices may be repeated after this long.
	noticeMemory = time.Hour
)

// following is what lasts from one round of Follow to the next.
type following struct {
	// rounds counts those that have ended.
	rounds int
	// forgot is when the notices were last forgotten.
	forgot time.Time

	mutex       sync.Mutex
	tails       map[tailKey]*keptTail
	inspections map[inspectionKey]time.Time
}

type inspectionKey struct {
	route  route
	ledger int64
}

// Follow syncs a job from its sources' change logs until ctx ends, or a failure comes that will
// not pass. Now and then it reports what it has done since a time, and in the end it gives the totals.
func Follow(ctx context.Context, j *job.Job, options Options, report func(since time.Time, results []Result, failure error)) (totals []Result, err error) {
	if slices.ContainsFunc(j.Streams, func(s job.Stream) bool { return s.Detect != job.DetectCDC }) {
		return nil, errors.New("--follow reads the change log, and so needs --detect cdc on every stream; to repeat a comparison, use rowferry serve")
	}
	r := newRun(j, options)
	r.following = &following{tails: map[tailKey]*keptTail{}, inspections: map[inspectionKey]time.Time{}, forgot: r.Now}
	defer r.following.close()
	var unreported []Result
	for since := r.Now; ; r.Now = time.Now() {
		attempts := r.attemptAll(ctx, (*round).sync)
		results, failure := outcome(ctx, attempts, (*attempt).results)
		if ctx.Err() != nil {
			// To stop is no failure: what was cut short is still in the log.
			results, failure = slices.DeleteFunc(results, func(result Result) bool { return !result.Counted() }), nil
		}
		totals, unreported = addResults(totals, results), addResults(unreported, results)
		ended := slices.ContainsFunc(attempts, (*attempt).endsFollowing) || ctx.Err() != nil
		if ended || failure != nil || r.following.rounds == 0 || time.Since(since) > reportEvery {
			report(since, unreported, failure)
			since, unreported = time.Now(), nil
		}
		if ended {
			return totals, failure
		}
		if r.awaitRound(ctx, attempts, failure); ctx.Err() != nil {
			report(since, unreported, nil)
			return slices.DeleteFunc(totals, func(result Result) bool { return result.Error != "" }), nil
		}
	}
}

// awaitRound returns when another round is due.
func (r *run) awaitRound(ctx context.Context, last []*attempt, failure error) {
	if slices.ContainsFunc(last, (*attempt).failed) {
		r.notices.tell(fmt.Sprintf("trying again in %s: %v", retryPause, failure))
		pause(ctx, retryPause)
		return
	}
	f := r.following
	if r.Repair, f.rounds = false, f.rounds+1; time.Since(f.forgot) > noticeMemory {
		r.notices.said.Clear()
		f.forgot = r.Now
	}
	// After a comparison, the log is not yet being read for all tables.
	compared := slices.ContainsFunc(last, func(a *attempt) bool { return slices.ContainsFunc(a.streams, (*stream).compares) })
	pause(ctx, time.Until(r.Now.Add(roundEvery)))
	for !compared && ctx.Err() == nil && time.Since(r.Now) < heartbeat && !r.hasNews(ctx) {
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
		result.Inserted, result.Updated, result.Deleted = result.Inserted+sum.Inserted, result.Updated+sum.Updated, result.Deleted+sum.Deleted
		result.SourceBytes, result.Seconds = result.SourceBytes+sum.SourceBytes, math.Round((result.Seconds+sum.Seconds)*1000)/1000
		result.Schema, result.Gaps = slices.Concat(sum.Schema, result.Schema), slices.Concat(sum.Gaps, result.Gaps)
		sums[at] = result
	}
	return sums
}

// endsFollowing reports whether the attempt failed in a way that only the user can mend.
func (a *attempt) endsFollowing() bool {
	passing := engine.ClassOf(a.failure) == engine.Transient || a.bystander() || asksAgain(a.failure)
	// Another run may take the locks between two rounds.
	passing = passing || (engine.ClassOf(a.failure) == engine.Busy && a.following.rounds > 0)
	// One that was held back has no round of its own, and the failure of another decides.
	return len(a.failures()) > 0 && a.alive != nil && (!passing || (!a.reached && a.following.rounds == 0))
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// inspectionIsDue is always true for a run that does not follow.
func (f *following) inspectionIsDue(s *stream) bool {
	if f == nil {
		return true
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return time.Now().After(f.inspections[inspectionKey{s.route, s.subject.ID()}])
}

func (f *following) inspected(s *stream, took time.Duration) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.inspections[inspectionKey{s.route, s.subject.ID()}] = time.Now().Add(max(inspectEvery, inspectShare*took))
}

// sayOfTime is for a notice that would be new in each round of Follow.
func (r *run) sayOfTime(message string) {
	if r.following == nil || r.following.rounds == 0 {
		r.notices.say(message)
	}
}
