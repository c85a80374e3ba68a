package run

import (
	"context"
	"errors"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/source/database"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/filetarget"
	"github.com/rowferry/rowferry/internal/target/sqltarget"
)

// attempt is one try at everything that a round writes to one database.
type attempt struct {
	*change.CommitGroup
	*goal
	round *round
	db    *database.DB
	// paired has all the tables of its routes, and its Streams those that the run has not lost.
	paired []*plan.Pairing
	// unprepared is set if it failed before any row moved, and interrupted if the user stopped it.
	unprepared, interrupted bool

	// differences and actions are the outcome of a diff, and of a reset or a rollback.
	differences []*change.Difference
	actions     []target.Action
}

// goal is a target database, with what all the attempts at it have in common.
type goal struct {
	run    *run
	routes []plan.Route
	wave   wave

	// What the attempts have learnt: that the database answers, that a ledger is damaged, and more.
	reached, repair bool
	carryover       sqltarget.Carryover
	unusable        change.UnusableIncrements

	// failure is the last attempt's. final is set if there may be no other.
	failure error
	final   bool
	// unchecked says why a dry run could not go on, through no fault of the job.
	unchecked error
}

func (r *round) addAttempt(g *goal) *attempt {
	a := &attempt{CommitGroup: &change.CommitGroup{Unit: r.group.Add(), KeepsGoing: r.keepsGoing(), Repair: g.repair, Unusable: &g.unusable}, goal: g, round: r}
	r.attempts = append(r.attempts, a)
	return a
}

// openTarget is the one place that chooses the implementation of a target.
func (a *attempt) openTarget(ctx context.Context) (opened target.Opened, err error) {
	env := a.round.env
	options := sqltarget.Options{
		Env: env, Routes: a.routes, LockWait: a.run.LockWait, Repair: a.Repair, NewSource: a.run.NewSource,
		Carryover: &a.carryover, Earlier: a.wave.published(), Later: a.wave.later,
	}
	if connection := a.routes[0].TargetSpec.Connection; connection.IsFile() {
		opened, a.db, err = filetarget.Open(ctx, options)
	} else if a.db, err = env.Opener.Open(ctx, connection, env.Purpose.TargetAccess()); err == nil {
		opened, err = sqltarget.New(a.db, options)
	}
	if err != nil {
		return nil, err
	}
	a.Target, a.reached = opened, true
	return opened, nil
}

// openSources gives the source of each route.
func (a *attempt) openSources(ctx context.Context, routes []plan.Route) (sources []*database.DB, err error) {
	for _, route := range routes {
		from := route.StreamSpec.From.Connection
		db, err := a.round.openSource(ctx, from)
		if err != nil {
			return nil, blameReaders(routes, from, err)
		}
		sources = append(sources, db)
	}
	return sources, nil
}

// blameReaders gives a source's failure to the routes that read it, if there are any others.
func blameReaders(routes []plan.Route, from job.Connection, err error) error {
	readers := lists.Filter(routes, func(route plan.Route) bool { return route.StreamSpec.From.Connection == from })
	if len(readers) == len(routes) {
		return err
	}
	return errors.Join(engine.Map(readers, func(route plan.Route) error { return &plan.RouteError{Route: route, Err: err} })...)
}

// pairTables opens the databases, and makes a stream for each source table.
func (a *attempt) pairTables(ctx context.Context) error {
	lost := a.run.losses.legs
	routes := lists.Filter(a.routes, func(route plan.Route) bool { return !lost[leg{route: route}] })
	if len(routes) == 0 {
		return errAllLost
	}
	sources, err := a.openSources(ctx, routes)
	if err != nil {
		return err
	}
	if _, err := a.openTarget(ctx); err != nil {
		return err
	}
	a.paired, err = plan.Pair(ctx, a.round.env, routes, sources, a.db)
	// Even after a failure, the tables that were found have a place in the results.
	a.Streams = engine.Map(lists.Filter(a.paired, func(p *plan.Pairing) bool { return !lost[legOf(p)] }), a.newStream)
	if len(a.Streams) == 0 && err == nil {
		return errAllLost
	}
	return errors.Join(err, errors.Join(engine.Map(a.Streams, func(s *change.Stream) error { return s.Refusal })...))
}

func (a *attempt) newStream(pairing *plan.Pairing) *change.Stream {
	return &change.Stream{Pairing: pairing, Group: a.CommitGroup}
}

func (a *attempt) pairings() []*plan.Pairing {
	return engine.Map(a.Streams, func(s *change.Stream) *plan.Pairing { return s.Pairing })
}

func (a *attempt) claimTarget(ctx context.Context) error {
	tables, err := a.Target.Claim(ctx, a.pairings())
	for i, table := range tables {
		a.Streams[i].Table = table
	}
	return err
}

func (a *attempt) sayAboutOmissions(ctx context.Context) error {
	if a.run.continued {
		return nil
	}
	for _, s := range a.Streams {
		s.SayAboutHiddenRows(s.Table.Published())
	}
	return plan.SayAboutOmissions(ctx, a.paired, a.Target.Headers)
}

func (a *attempt) prepareTarget(ctx context.Context) error {
	return a.Target.Prepare(ctx, engine.Map(a.Streams, func(s *change.Stream) *plan.Table { return s.Plan }))
}
