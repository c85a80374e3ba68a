package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

const (
	bulkRows = 20_000
	// bulkBytes is a little less than the values of that many rows.
	bulkBytes   = 50 * bulkRows
	totalsQuery = "SELECT count(*) || ' rows, sum ' || coalesce(sum(qty), 0) FROM items"
)

func newBulkPair(source, target *enginetest.DB) *enginetest.Pair {
	fillItems(source, bulkRows)
	return enginetest.Join(source, target).With("--segment-rows", "1000")
}

var churned = counts{Inserted: bulkRows / 10, Updated: bulkRows * 8 / 10, Deleted: bulkRows / 10}

func churn(db *enginetest.DB) {
	db.Exec("UPDATE items SET qty = qty + 1 WHERE id % 10 > 1", "UPDATE items SET id = -id WHERE id % 10 = 0")
}

func TestKillAtRandomMoments(t *testing.T) {
	t.Parallel()
	enginetest.SomePairs(t, engines, func(t *testing.T, source, target *enginetest.Engine) {
		p := newBulkPair(enginetest.NewDB(t, source), enginetest.NewDB(t, target))
		killUntilDone(p, func() {
			// A table that is being created may be absent, or empty.
			if len(p.Target.UserTables()) > 0 && len(p.Target.List("SELECT id FROM items WHERE id = 1")) > 0 {
				p.Equal(items)
			}
		})

		before := p.Source.List(totalsQuery)[0]
		churn(p.Source)
		after := p.Source.List(totalsQuery)[0]
		stop := enginetest.Repeat(t, func(ctx context.Context) error {
			var seen string
			if err := p.Target.SQL.QueryRowContext(ctx, totalsQuery).Scan(&seen); err != nil {
				return err
			}
			if seen != before && seen != after {
				return fmt.Errorf("a reader saw %s, which is neither %s nor %s", seen, before, after)
			}
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		killUntilDone(p, func() {})
		stop()
	})
}

// killUntilDone runs the same command again and again, and kills it later each time. The kills thus reach every phase on
// a machine of any speed.
func killUntilDone(p *enginetest.Pair, afterKill func()) {
	p.Helper()
	random := enginetest.Random(p)
	for delay := 5 * time.Millisecond; ; delay += time.Duration(random.Float64() * 0.6 * float64(delay)) {
		run := start(p, p.Args("sync"))
		time.Sleep(delay)
		if !run.stop() {
			run.wait().Succeeded(p)
			break
		}
		afterKill()
	}
	p.Target.HasNoStaging()
	p.Converge(counts{}, items)
}

// pauseWhileReading starts a sync and holds it when most rows have been read.
func pauseWhileReading(p *enginetest.Pair, v *valve) *process {
	p.Helper()
	v.shutAfter(bulkBytes)
	run := start(p, p.Args("sync"))
	run.await(p, "most rows to be read", v.holding)
	run.await(p, "a staging table", func() bool { return len(p.Target.StagingTables()) > 0 })
	return run
}

// killWhileReading leaves a run's finished segments in staging.
func killWhileReading(p *enginetest.Pair, v *valve) {
	p.Helper()
	run := pauseWhileReading(p, v)
	run.await(p, "a fifth of the rows to be staged", func() bool {
		return len(p.Target.List(fmt.Sprintf("SELECT COUNT(*) FROM %s HAVING COUNT(*) > %d", p.Target.StagingTables()[0], bulkRows/5))) > 0
	})
	run.stop()
	v.open()
}

func newValvedPair(t *testing.T, target *enginetest.Engine) (*enginetest.Pair, *valve) {
	t.Helper()
	t.Parallel()
	source, v := throughValve(t, enginetest.NewDB(t, postgres))
	return newBulkPair(source, enginetest.NewDB(t, target)), v
}

func TestResumeKeepsFinishedSegments(t *testing.T) {
	enginesInTurn(t, func(t *testing.T, target *enginetest.Engine) {
		p, v := newValvedPair(t, target)
		control := enginetest.Join(p.Source, enginetest.NewDB(t, target)).With("--segment-rows", "1000")
		resume := func(want counts) {
			t.Helper()
			resumed, whole := p.Sync(want)[0].SourceBytes, control.Sync(want)[0].SourceBytes
			if resumed > whole*9/10 {
				t.Errorf("the resumed run read %d bytes, and one from scratch %d", resumed, whole)
			}
			p.Converge(counts{}, items)
		}
		killWhileReading(p, v)
		resume(counts{Inserted: bulkRows})
		churn(p.Source)
		killWhileReading(p, v)
		resume(churned)
	})
}

func TestResumeNoticesChangesToStagedRows(t *testing.T) {
	enginesInTurn(t, func(t *testing.T, target *enginetest.Engine) {
		p, v := newValvedPair(t, target)
		killWhileReading(p, v)
		p.Source.Exec("DELETE FROM items WHERE id = 1", "UPDATE items SET qty = 5 WHERE id = 1500")
		p.Converge(counts{Inserted: bulkRows - 1}, items)

		p.Source.Exec("UPDATE items SET qty = qty + 1")
		killWhileReading(p, v)
		p.Source.Exec("UPDATE items SET qty = qty - 1 WHERE id <> 2500")
		p.Converge(counts{Updated: 1}, items)
	})
}

func TestResetRemovesStaging(t *testing.T) {
	eachEngine(t, func(t *testing.T, target *enginetest.Engine) {
		p, v := newValvedPair(t, target)
		killWhileReading(p, v)
		enginetest.Join(p.Source, p.Target).Run("reset").Succeeded(t)
		p.Target.HasNoStaging()
	})
}

func TestSecondRunGivesUpWaiting(t *testing.T) {
	eachEngine(t, func(t *testing.T, target *enginetest.Engine) {
		p, v := newValvedPair(t, target)
		first := pauseWhileReading(p, v)
		other := enginetest.Join(enginetest.NewDB(t, sqlite), p.Target)
		other.Source.Create(items, itemRows(1, 3)...)
		other.With("--lock-wait", "50ms").Run("sync").Failed(t, "lock")
		v.open()
		first.wait().Wrote(t, counts{Inserted: bulkRows})
		p.Equal(items)
	})
}

func TestTargetServerCrash(t *testing.T) {
	t.Parallel()
	server, private := privatePostgres(t, nil)
	source, v := throughValve(t, enginetest.NewDB(t, postgres))
	p := newBulkPair(source, enginetest.NewDB(t, private))

	killWhileReading(p, v)
	must(t, server.Crash(t.Context()))
	p.Converge(counts{Inserted: bulkRows}, items)

	// A row lock lets everything be staged, and nothing be published.
	churn(p.Source)
	blocker, err := p.Target.SQL.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = blocker.ExecContext(t.Context(), "SELECT FROM items WHERE id = 2 FOR UPDATE")
	must(t, err)
	run := start(t, p.Args("sync"))
	run.await(t, "publishing to be blocked", func() bool { return waitsForLock(p.Target) })
	run.stop()
	must(t, server.Crash(t.Context()))
	_ = blocker.Rollback() // the crash has ended it
	p.Converge(churned, items)
}

func TestStagingEmptiedBetweenRuns(t *testing.T) {
	eachEngine(t, func(t *testing.T, target *enginetest.Engine) {
		p, v := newValvedPair(t, target)
		killWhileReading(p, v)
		p.Target.AwaitIdle()
		for _, table := range p.Target.StagingTables() {
			p.Target.Exec("DELETE FROM " + table)
		}
		p.Converge(counts{Inserted: bulkRows}, items)
	})
}

func waitsForLock(db *enginetest.DB) bool {
	return len(db.List("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")) > 0
}
