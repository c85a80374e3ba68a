package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

// skipsTriggers reports whether the stream has any to turn off. A swap fires none in any case.
func (s *stream) skipsTriggers() bool {
	return s.target.Triggers == job.TriggersSkip && s.existing != nil && s.existing.Reacts && !s.swapped
}

// firedTriggers names, for a message, the triggers and rules that publishing sets off.
func (s *stream) firedTriggers() []string {
	if s.existing == nil || !s.existing.Reacts || s.swapped || s.skipsTriggers() || !s.changes() {
		return nil
	}
	if len(s.existing.Triggers) == 0 {
		return []string{fmt.Sprintf("a trigger of %s that this user may not see", s.subject.Table)}
	}
	return engine.Map(s.existing.Triggers, func(name string) string { return fmt.Sprintf("%s of %s", name, s.subject.Table) })
}

// checkSkipping finds out, before any row moves, whether the triggers can be turned off.
func (s *stream) checkSkipping(ctx context.Context) error {
	if !s.skipsTriggers() {
		return nil
	}
	s.planned("publish without the table's triggers and rules")
	table := *s.existing
	table.Name = s.subject.Table
	var obstacle *engine.UnavailableError
	err := s.attempt.target.pool.With(ctx, func(conn engine.Conn) error {
		skipper, ok := conn.(engine.TriggerSkipper)
		if !ok {
			obstacle = &engine.UnavailableError{Reason: "its server cannot turn them off within a transaction"}
			return nil
		}
		if err := skipper.CheckSkipping(ctx, &table); !errors.As(err, &obstacle) {
			return err
		}
		return nil
	})
	if obstacle != nil {
		return fmt.Errorf("the triggers of table %s cannot be skipped: %w; let them fire, and leave the columns that they set to the target with a drop step", table.Name, obstacle)
	}
	return err
}

// mergeLive merges into tables that readers see, without the triggers that are to be skipped.
func (a batch) mergeLive(ctx context.Context, conn engine.Conn, streams []*stream) error {
	write := func() error { return merge(ctx, conn, a.target, streams) }
	var tables []*engine.Table
	for _, sharers := range groupBy(where(streams, (*stream).changes), func(x, y *stream) bool { return x.subject.Table == y.subject.Table }) {
		switch skipping := where(sharers, (*stream).skipsTriggers); len(skipping) {
		case 0:
		case len(sharers):
			tables = append(tables, sharers[0].existing)
		default:
			return fmt.Errorf("only some of the streams that write table %s skip its triggers; give them all the same setting", sharers[0].subject.Table)
		}
	}
	if skipper, ok := conn.(engine.TriggerSkipper); ok && len(tables) > 0 {
		return skipper.SkipTriggers(ctx, tables, write)
	}
	return write()
}
