package run

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
)

// A run that keeps going notes the tables that have failed as losses, and holds another round without them. That round
// resumes what the others had staged, so they are still published together and from one snapshot.

// loss is a leg of the job that the run goes on without.
type loss struct {
	leg
	// pairing is nil for a whole route.
	pairing *plan.Pairing
	failure error
	result  Result
}

func (l *loss) fate() string {
	if isHeldBack(l.failure) {
		return "is held back"
	}
	return "failed"
}

// losses is written only between rounds.
type losses struct {
	all  []*loss
	legs map[leg]bool
}

func newLosses() *losses { return &losses{legs: map[leg]bool{}} }

// of gives the losses of some routes.
func (l *losses) of(routes []plan.Route) []*loss {
	return lists.Filter(l.all, func(lost *loss) bool { return slices.Contains(routes, lost.route) })
}

// failure joins those of the tables that have one of their own.
func (l *losses) failure() error { return lists.JoinErrors(ownFailures(l.all)...) }

func ownFailures(lost []*loss) []error {
	return slices.DeleteFunc(engine.Map(lost, func(l *loss) error { return l.failure }), isHeldBack)
}

// errAllLost ends an attempt that has no table left. It is no failure of its own.
var errAllLost = errors.New("every table has been left out")

// keepsGoing is always set for a check, which is how that finds the problems of all tables.
func (r *run) keepsGoing() bool { return r.job.KeepGoing || r.purpose == plan.Check }

// holdsBack reports whether a loss takes others with it. That matters only where rows are, or would be, published.
func (r *run) holdsBack() bool { return r.purpose != plan.Check && r.purpose != plan.Diff }

// toLose gives the legs that the next round has to go without after a failure. There are none if the attempt fails as a whole.
func (a *attempt) toLose(failure error) map[leg]error {
	if !a.run.keepsGoing() || a.final {
		return nil
	}
	lost := a.culprits(failure)
	if a.run.holdsBack() {
		rest := lists.Filter(a.Streams, func(s *change.Stream) bool { return lost[legOf(s.Pairing)] == nil })
		maps.Copy(lost, tiedTo(a.describeLosses(lost), rest))
	}
	return lost
}

func (a *attempt) describeLosses(failures map[leg]error) (lost []*loss) {
	for _, route := range a.routes {
		if at := (leg{route: route}); failures[at] != nil {
			lost = append(lost, &loss{leg: at, failure: failures[at], result: routeResult(route).failedWith(failures[at])})
		}
	}
	for _, s := range a.Streams {
		if at := legOf(s.Pairing); failures[at] != nil {
			lost = append(lost, &loss{at, s.Pairing, failures[at], a.resultOf(s, failures[at])})
		}
	}
	return lost
}

// goOnWithout follows an attempt that has failed for good, and reports whether it is worth repeating without some tables.
func (a *attempt) goOnWithout(ctx context.Context) bool {
	failures := a.toLose(a.failure)
	if len(failures) == 0 && a.mayHideCulprits() {
		failures = a.isolate(ctx, a.Streams, a.failure)
	}
	lost := a.describeLosses(failures)
	for _, l := range lost {
		a.run.losses.all, a.run.losses.legs[l.leg] = append(a.run.losses.all, l), true
	}
	return len(lost) > 0 && ctx.Err() == nil
}

// holdBackTied finds the ties that did not show when the losses were noted, since the tables had not been described or are in a later wave.
func (a *attempt) holdBackTied(context.Context) error {
	if !a.run.holdsBack() {
		return nil
	}
	tied := tiedTo(a.run.losses.all, a.Streams)
	return errors.Join(engine.Map(a.Streams, func(s *change.Stream) error { return s.Blame(tied[legOf(s.Pairing)]) })...)
}

// mayHideCulprits reports whether the failure may be that of one table in a statement for all, as when a snapshot locks them.
// A check gives a DBA's to-do list whole.
func (a *attempt) mayHideCulprits() bool {
	_, setup := errors.AsType[*engine.SetupError](a.failure)
	return a.run.keepsGoing() && a.unprepared && !a.interrupted && !isGeneral(a.failure) && !a.isForgivable(a.failure) && len(a.Streams) > 1 &&
		engine.ClassOf(a.failure) != engine.Busy && (!setup || a.run.purpose != plan.Check)
}

// isolate finds the tables behind a failure by checking half of them at a time. If both halves fail alike, it is no table's fault.
func (a *attempt) isolate(ctx context.Context, streams []*change.Stream, failure error) map[leg]error {
	if len(streams) == 1 {
		return map[leg]error{legOf(streams[0].Pairing): streams[0].Locate(failure)}
	}
	halves := [][]*change.Stream{streams[:len(streams)/2], streams[len(streams)/2:]}
	trials := engine.Map(halves, func(half []*change.Stream) *attempt { return a.checkOnly(ctx, half) })
	if first, second := trials[0].Err(), trials[1].Err(); first != nil && second != nil && first.Error() == second.Error() {
		return nil
	}
	found := map[leg]error{}
	for i, trial := range trials {
		err := trial.Err()
		own := trial.culprits(err)
		if len(own) == 0 && err != nil && !isGeneral(err) && ctx.Err() == nil {
			own = a.isolate(ctx, halves[i], err)
		}
		maps.Copy(found, own)
	}
	return found
}

// checkOnly holds a silent round of a check, with only some of the attempt's tables.
func (a *attempt) checkOnly(ctx context.Context, streams []*change.Stream) *attempt {
	r := newRun(a.run.job, plan.Check, Options{Workers: a.run.Workers, NewSource: a.run.NewSource, Now: a.run.Now})
	maps.Copy(r.losses.legs, a.run.losses.legs)
	for _, s := range a.Streams {
		r.losses.legs[legOf(s.Pairing)] = !slices.Contains(streams, s)
	}
	next := newRound(ctx, r, false)
	defer next.close()
	trial := next.addAttempt(&goal{run: r, routes: a.routes, wave: a.wave})
	next.prepare(next.group.Context())
	return trial
}
