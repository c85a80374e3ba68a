package e2e

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

// eachRealServer runs a parallel subtest for the engines whose wire protocol a test can read.
func eachRealServer(t *testing.T, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []*enginetest.Engine{postgres, mariadb} {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// sleepy gives a query of one row that keeps its server silent for some seconds.
func sleepy(engine *enginetest.Engine, seconds float64) string {
	if engine == postgres {
		return fmt.Sprintf("SELECT 1 AS id FROM pg_sleep(%g)", seconds)
	}
	return fmt.Sprintf("SELECT 1 + SLEEP(%g) AS id", seconds)
}

// closeSeenWithin is how late a busy machine may show the wire a close. It must be less than the 15 seconds that a login
// may take, or the client would give up the connection that is one too many.
const closeSeenWithin = 10 * time.Second

// allowAtOnce fails the test if a client has more connections open than the limit. The wire may hear of a new connection
// before it hears that the old one was closed. So it holds back every reply, which leaves the client stuck with whatever
// it really has open, and gives the close time to arrive.
func allowAtOnce(t *testing.T, w *wire, limit int) {
	var seen atomic.Bool
	var most atomic.Int64
	w.listen(func(sent packet) {
		seen.Store(true)
		for deadline := time.Now().Add(closeSeenWithin); !sent.request && most.Load() == 0; time.Sleep(time.Millisecond) {
			open := len(w.open())
			if open <= limit {
				return
			}
			if time.Now().After(deadline) {
				most.Store(int64(open))
			}
		}
	})
	t.Cleanup(func() {
		if !seen.Load() {
			t.Error("nothing passed through the wire")
		}
		if most.Load() > 0 {
			t.Errorf("%d connections were open at once, with a limit of %d", most.Load(), limit)
		}
	})
}

func TestMaxConnectionsToASource(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		source, w := throughWire(t, enginetest.NewDB(t, engine))
		fillItems(source, 500)
		for _, limit := range []int{1, 3} {
			p := enginetest.Join(source, enginetest.NewDB(t, sqlite)).With("--workers", "8", "--segment-rows", "50", "--max-connections", fmt.Sprint(limit))
			allowAtOnce(t, w, limit)
			p.Converge(counts{Inserted: 500}, items)
			p.Run("diff").Succeeded(t)
		}
	})
}

// Each of these streams asks something of the source that a plain copy does not.
func TestOneConnectionToASourceServesEveryKindOfRead(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		source, w := throughWire(t, enginetest.NewDB(t, engine))
		fillItems(source, 200)
		near, far := enginetest.NewDB(t, sqlite), enginetest.NewDB(t, sqlite)
		p := enginetest.Join(source, near).JobFile(fmt.Sprintf(`
connections: {db: {url: %q, max_connections: 1}, near: %q, far: %q}
streams:
  twice:
    from: {connection: db, table: items}
    segment: {rows: 50}
    to: [{connection: near, table: twice}, {connection: far, table: twice}]
  once:
    from: {connection: db, query: SELECT * FROM items}
    key: id
    detect: scan
    to: {connection: near, table: once}
  later:
    needs: once
    from: {connection: db, query: SELECT * FROM items}
    key: id
    to: {connection: near, table: later}`, source.URL, near.URL, far.URL)).With("--workers", "8")
		allowAtOnce(t, w, 1)
		p.With("--dry-run").Run("sync").Succeeded(t)
		p.Run("sync").Succeeded(t)
		source.Update(items, row{"3", "changed", "0"})
		p.Run("sync").Succeeded(t)
		p.Run("diff").Succeeded(t)
		for _, table := range []string{"twice", "once", "later"} {
			near.Holds(items.Named(table), source.Rows(items)...)
		}
		far.Holds(items.Named("twice"), source.Rows(items)...)
	})
}

// A lookup and a write each need a connection while the read holds one.
func TestMaxConnectionsAreSharedOutOrRefused(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		db, w := throughWire(t, enginetest.NewDB(t, engine))
		fillItems(db, 500)
		limited := func(limit int) *enginetest.Pair {
			return enginetest.Join(db, db).JobFile(fmt.Sprintf(`
connections: {db: {url: %q, max_connections: %d}}
streams:
  copied:
    from: {connection: db, table: items}
    segment: {rows: 50}
    steps: [{lookup: {connection: db, table: items, match: {qty: id}, take: {first: name}}}]
    to: {connection: db, table: copied}`, db.URL, limit)).With("--workers", "8")
		}
		limited(3).Refused("max_connections is 3", "needs 4")
		allowAtOnce(t, w, 4)
		limited(4).Sync(counts{Inserted: 500})
		db.Holds(items.Named("copied"), db.Rows(items)...)
	})
}

// Only the least time is judged, which no slow machine can fail.
func TestMaxRowsPerSecond(t *testing.T) {
	p := newPair(t, postgres, sqlite).With("--max-rows-per-second", "1000", "--segment-rows", "100")
	fillItems(p.Source, 500)
	for what, sync := range map[string]func(){
		"reading and then hashing": func() { p.Converge(counts{Inserted: 500}, items) },
		"two runs of a query": func() {
			once := p.With("--query", "SELECT * FROM items", "--table", "once", "--key", "id", "--detect", "scan")
			once.Reach(counts{Inserted: 500}, items.Named("once"), p.Source.Rows(items)...)
		},
	} {
		began := time.Now()
		sync()
		if time.Since(began) < 900*time.Millisecond {
			t.Errorf("%s: 1000 rows took %s", what, time.Since(began))
		}
	}
}

func TestStatementTimeoutEndsTheStatementOnTheServer(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		p := enginetest.NewPair(t, engine, sqlite).With("--query", sleepy(engine, 3600), "--table", "slow", "--detect", "scan", "--statement-timeout", "2s")
		outcome := p.Run("sync")
		outcome.Failed(t, "statement_timeout of 2s")
		if outcome.Notices("trying again") > 0 {
			t.Errorf("the statement was sent again: %v", outcome)
		}
		p.Source.AwaitIdle()
	})
}

func TestALongStatementIsNoStall(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		p := enginetest.NewPair(t, engine, sqlite).With("--query", sleepy(engine, 7), "--table", "slow", "--detect", "scan", "--stall-timeout", "5s")
		outcome := p.Run("sync")
		outcome.Wrote(t, counts{Inserted: 1})
		if outcome.Notices("trying again") > 0 {
			t.Errorf("the statement was given up: %v", outcome)
		}
	})
}

// The server never hears that the stalled connection is closed, and keeps its transaction and row locks.
func TestAStalledCommitHeals(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		target, w := throughWire(t, enginetest.NewDB(t, engine))
		p := enginetest.Join(enginetest.NewDB(t, sqlite), target).With("--stall-timeout", "2s")
		p.Seed(items, itemRows(1, 20)...)
		p.Source.Update(items, row{"3", "changed", "0"})
		var once sync.Once
		w.listen(func(sent packet) {
			if sent.request && (bytes.Contains(sent.data, []byte("COMMIT\x00")) || bytes.HasSuffix(sent.data, []byte("COMMIT"))) {
				once.Do(func() { sent.stalled.Store(true) })
			}
		})
		outcome := p.Run("sync")
		outcome.Wrote(t, counts{Updated: 1})
		if outcome.Notices("has stalled") == 0 {
			t.Errorf("no stall was reported: %v", outcome)
		}
		p.Equal(items)
	})
}

func TestTheServerIsToldOurName(t *testing.T) {
	eachRealServer(t, func(t *testing.T, engine *enginetest.Engine) {
		source, w := throughWire(t, enginetest.NewDB(t, engine))
		var named atomic.Bool
		w.listen(func(sent packet) {
			if bytes.Contains(sent.data, []byte("application_name\x00rowferry\x00")) || bytes.Contains(sent.data, []byte("program_name\x08rowferry")) {
				named.Store(true)
			}
		})
		enginetest.Join(source, enginetest.NewDB(t, sqlite)).Seed(items)
		if !named.Load() {
			t.Error("no login had the name")
		}
	})
}
