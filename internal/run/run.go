package run

import (
	"cmp"
	"context"
	"time"

	"github.com/rowferry/rowferry/internal/job"
)

// run is what all the rounds of a command have in common.
type run struct {
	Options
	job        *job.Job
	notices    *notices
	allowances allowances
	// following is nil unless the run goes on round after round.
	following *following
	// checking is set if no row is to be read, and comparing for a diff, which only reads its targets.
	checking, comparing bool
	// rehearsing is set for a dry run that stands in for a real one, and so is refused where that would be.
	rehearsing bool
	// helping is set if this is a Hand's part in another process's run, whose snapshots are joined.
	helping bool
	joined  moments
	// earlier are the attempts of the waves that have ended, and pending the routes of those after this one.
	earlier []*attempt
	pending []route
}

func newRun(j *job.Job, options Options) *run {
	options.Workers = cmp.Or(options.Workers, DefaultWorkers)
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	return &run{Options: options, job: j, notices: &notices{observer: options.Observer}}
}

func (r *run) zone() *time.Location { return cmp.Or(r.job.Timezone, time.UTC) }

// action is what a round does. It leaves any failure in the attempt that it befell.
type action func(*round, context.Context)

// eachTarget acts on the databases that some routes lead to, and gives the last
// attempt at each. One that fails is left as it was, and does not stop the others.
func (r *run) eachTarget(ctx context.Context, routes []route, act action) (attempts []*attempt) {
	for _, databases := range bySharedReads(byDatabase(routes)) {
		if ctx.Err() == nil {
			attempts = append(attempts, r.persist(ctx, databases, act)...)
		}
	}
	return attempts
}
