package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowferry/rowferry/internal/engine"
)

func where[T any](items []T, passes func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !passes(item) })
}

// groupBy gathers the items that are alike, in the order of their first.
func groupBy[T any](items []T, alike func(a, b T) bool) (groups [][]T) {
	for _, item := range items {
		at := slices.IndexFunc(groups, func(group []T) bool { return alike(group[0], item) })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

func atOnce[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { do(item) })
	}
	all.Wait()
}

// eachAttempt takes the attempts through some phases, and waits for them all.
func (r *round) eachAttempt(ctx context.Context, phases ...func(*attempt, context.Context) error) {
	atOnce(r.live(), func(a *attempt) {
		for _, phase := range phases {
			if !a.failed() {
				a.fail(phase(a, ctx))
			}
		}
	})
}

// eachStream takes a few inputs at a time through some phases. The streams of
// one input start each phase together, so that they can share what it reads.
func (r *round) eachStream(ctx context.Context, phases ...func(*stream, context.Context) error) {
	r.eachOfSome(ctx, func(*stream) bool { return true }, phases...)
}

func (r *round) eachOfSome(ctx context.Context, passes func(*stream) bool, phases ...func(*stream, context.Context) error) {
	var group errgroup.Group
	group.SetLimit(r.Workers)
	for _, siblings := range groupBy(where(r.liveStreams(), passes), func(a, b *stream) bool { return a.input == b.input }) {
		group.Go(func() error {
			for _, phase := range phases {
				atOnce(siblings, func(s *stream) { s.timed(ctx, phase) })
			}
			return nil
		})
	}
	_ = group.Wait() // Failures are in the attempts.
}

func (s *stream) timed(ctx context.Context, phase func(*stream, context.Context) error) {
	if s.attempt.fail(context.Cause(ctx)); s.attempt.failed() {
		return
	}
	start := time.Now()
	s.attempt.fail(s.locate(phase(s, ctx)))
	s.elapsed += time.Since(start)
}

// cancellable has a long phase end as soon as its own attempt fails. It must read
// through sharing lenders, whose connections that does not spoil.
func cancellable(phase func(*stream, context.Context) error) func(*stream, context.Context) error {
	return func(s *stream, _ context.Context) error { return phase(s, s.attempt.alive) } //nolint:contextcheck // It descends from the round's.
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// eachOf takes one stream after another through some steps.
func eachOf(ctx context.Context, conn engine.Conn, streams []*stream, steps ...func(*stream, context.Context, engine.Conn) error) error {
	for _, s := range streams {
		for _, step := range steps {
			if err := step(s, ctx, conn); err != nil {
				return s.locate(err)
			}
		}
	}
	return nil
}
