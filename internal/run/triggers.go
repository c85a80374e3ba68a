package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/ledger"
	"github.com/rowferry/rowferry/internal/verify"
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

// refuseSideEffects fails if triggers or before SQL have changed rows that the run did not write.
func (a batch) refuseSideEffects(ctx context.Context, conn engine.Conn, streams []*stream, hooked bool) error {
	var causes []string
	for _, s := range streams {
		causes = append(causes, s.firedTriggers()...)
	}
	if hooked {
		causes = append(causes, "the before SQL")
	}
	if len(causes) == 0 {
		return nil
	}
	var failure error
	disturbed := map[ledger.Subject]bool{}
	maps.Copy(disturbed, a.disturbed)
	for _, s := range where(streams, func(s *stream) bool { return s.inspected && !s.ledger.Checksum.IsZero() }) {
		expected := s.ledger.Checksum
		table, err := verify.Bind(ctx, conn, s.pair.Target, expected.ByVersion)
		if err != nil {
			return s.locate(err)
		}
		found, err := table.Sum(ctx, conn, len(expected.Leaves))
		if err != nil {
			return s.locate(err)
		}
		if found.Equal(expected) {
			continue
		}
		failure = s.sideEffect(found.Rows(), expected.Rows(), causes)
		if a.disturbed[s.subject] {
			return failure
		}
		disturbed[s.subject] = true
	}
	if failure == nil {
		return nil
	}
	// It may have been another program, or an update that changed no value. The next attempt tells.
	a.disturbed = disturbed
	return againError{failure}
}

func (s *stream) sideEffect(rows, expected int64, causes []string) error {
	what := "have other values in rows that this run did not write"
	if rows != expected {
		what = fmt.Sprintf("have %d rows instead of %d", rows, expected)
	}
	return fmt.Errorf("table %s would %s, through %s or another program that keeps writing to it, so nothing was published; "+
		"publish without triggers with --triggers skip, or leave what they set to the target with a drop step or --exclude",
		s.subject.Table, what, strings.Join(slices.Compact(causes), ", "))
}
