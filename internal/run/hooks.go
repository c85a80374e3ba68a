package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/engine"
)

// hook is a statement of a target's before or after SQL.
type hook struct {
	engine.Statement
	// place names it for a message.
	place string
	// commits is set if the server would end the open transaction for it.
	commits bool
}

func (s *stream) bindHooks(context.Context) (err error) {
	bind := func(when string, texts []string) (hooks []hook) {
		for i, text := range texts {
			place := fmt.Sprintf("%s SQL %d of table %s", when, i+1, s.subject.Table)
			sql, failure := engine.ParseSQL(s.attempt.target, text, s.params())
			if failure != nil && err == nil {
				err = fmt.Errorf("%s: %w", place, failure)
			}
			s.planned("%s any change, run %s", when, text)
			hooks = append(hooks, hook{sql.Statement(s.attempt.target), place, commits(s.attempt.target.Traits(), sql)})
		}
		return hooks
	}
	s.before, s.after = bind("before", s.target.Before), bind("after", s.target.After)
	for i := 1; i < len(s.before) && err == nil; i++ {
		if s.before[i].commits && !s.before[i-1].commits {
			err = fmt.Errorf("%s would commit the statements ahead of it, which a failed run could then not undo; put it first", s.before[i].place)
		}
	}
	return err
}

// changes reports whether publishing alters the stream's table.
func (s *stream) changes() bool { return s.existing == nil || s.outcome.Found.Changed() > 0 }

// byTarget gathers the streams that pass a test by the job's target, whose SQL runs once for all its tables.
func byTarget(streams []*stream, passes func(*stream) bool) [][]*stream {
	return groupBy(where(streams, passes), func(x, y *stream) bool { return x.target == y.target })
}

// commits reports whether a statement is DDL or the like, on a server that commits for those.
func commits(traits engine.Traits, sql engine.SQL) bool {
	code := sql.Tokens().Code()
	return !traits.TransactionalDDL && !code.At(1).Is("TEMPORARY") &&
		code.At(0).Is("ALTER", "ANALYZE", "AUDIT", "CHECK", "COMMENT", "CREATE", "DROP", "FLUSH", "GRANT", "OPTIMIZE", "PURGE", "RENAME", "REPAIR", "REVOKE", "TRUNCATE")
}

// beforeHooks gives the before SQL that is due. A statement that commits goes ahead of the publishing transaction.
func (a batch) beforeHooks() (ahead, within []hook) {
	for _, streams := range byTarget(a.streams, (*stream).changes) {
		for _, h := range streams[0].before {
			if h.commits {
				ahead = append(ahead, h)
			} else {
				within = append(within, h)
			}
		}
	}
	return ahead, within
}

// runHooksWithin makes sure that the transaction is still open afterwards. A savepoint does not outlive a commit.
func (a batch) runHooksWithin(ctx context.Context, conn engine.Conn, hooks []hook) error {
	if !a.target.Traits().ReleasesSavepoints {
		return runHooks(ctx, conn, hooks)
	}
	for _, h := range hooks {
		if err := engine.ExecAll(ctx, conn, "SAVEPOINT rowferry_before"); err != nil {
			return err
		}
		if err := runHooks(ctx, conn, []hook{h}); err != nil {
			return err
		}
		if err := engine.ExecAll(ctx, conn, "RELEASE SAVEPOINT rowferry_before"); err != nil {
			return fmt.Errorf("%s ended the transaction that publishes, so no row was published (%w); take the commit or the DDL out of it, or run it as after SQL", h.place, err)
		}
	}
	return nil
}

func runHooks(ctx context.Context, conn engine.Conn, hooks []hook) error {
	for _, h := range hooks {
		if _, err := conn.Exec(ctx, h.Statement); err != nil {
			return fmt.Errorf("%s failed: %w", h.place, err)
		}
	}
	return nil
}

// runAfter runs the after SQL that is due, from this run or an earlier one. Its
// failure leaves the published rows, and is therefore not the attempt's.
func (a *attempt) runAfter(ctx context.Context) error {
	for _, streams := range byTarget(a.streams, func(s *stream) bool { return s.ledger.AfterDue }) {
		err := a.target.pool.With(ctx, func(conn engine.Conn) error {
			baselines, err := takeBaselines(ctx, conn, slices.Concat(a.streams, a.earlierStreams()))
			if err == nil {
				err = runHooks(ctx, conn, streams[0].after)
			}
			for _, s := range streams {
				if s.ledger.AfterDue = false; err == nil {
					err = s.ledger.Save(ctx, engine.Held{Conn: conn})
				}
			}
			if err != nil {
				return fmt.Errorf("%w; the next run tries it again", err)
			}
			return reportDepartures(ctx, conn, baselines)
		})
		if err == nil {
			continue
		}
		a.target.reconnect(a.target.Writers(), 1)
		for _, s := range streams {
			s.afterFailure = fmt.Errorf("the rows are published, but %w", err)
		}
	}
	return nil
}
