package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
	"github.com/rowferry/rowferry/internal/testing/testdb"
)

// secretsNamespace has only the workflows whose histories are searched.
const secretsNamespace = "secrets"

func TestTemporal(t *testing.T) {
	t.Parallel()
	server, err := testdb.StartTemporal(t.Context(), secretsNamespace)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	tests := map[string]func(*testing.T, meeting){
		"the results of a local run":       resultsOfALocalRun,
		"one snapshot":                     workersJoinTheSnapshot,
		"nothing secret in the history":    nothingSecretInTheHistory,
		"no worker, or one of another job": noFitWorker,
		"a second run, and a killed one":   secondAndKilledRun,
		"reset after a killed run":         resetAfterAKilledRun,
		"the last worker dies":             lastWorkerDies,
		"streams that cannot be shared":    unsharedStreams,
	}
	for _, engine := range []*enginetest.Engine{postgres, mariadb} {
		if engine.HasTurn(t.Name()) {
			tests["a killed and a frozen worker on "+engine.Name] = func(t *testing.T, m meeting) { killAndFreeze(t, m, engine) }
		}
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, meeting{"--temporal", server.Address, "--task-queue", rand.Text()})
		})
	}
}

// meeting is the flags by which a test's runs and workers find each other.
type meeting []string

func (m meeting) workerArgs(p *enginetest.Pair) []string {
	return slices.DeleteFunc(p.With(m...).With("--workers", "2").Args("worker"), func(arg string) bool { return arg == "--json" })
}

// worker runs one in this process, until stop is called or the test ends.
func (m meeting) worker(p *enginetest.Pair) (stop func() enginetest.Outcome) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan enginetest.Outcome)
	go func() { ended <- enginetest.Command(ctx, m.workerArgs(p)...) }()
	stop = sync.OnceValue(func() enginetest.Outcome {
		cancel()
		return <-ended
	})
	p.Cleanup(func() { stop() })
	return stop
}

const boardQuery = "SELECT stream FROM _rowferry_ledger WHERE stream < 0"

// delegated checks that a run wrote these counts, and left all its segments to the workers.
func delegated(p *enginetest.Pair, outcome enginetest.Outcome, want counts) []enginetest.Result {
	p.Helper()
	results := outcome.Wrote(p, want)
	if outcome.Notices("staged here") > 0 {
		p.Errorf("the workers did not stage everything: %v", outcome)
	}
	p.Target.HasNoStaging()
	p.Target.Yields(boardQuery)
	return results
}

// victim is a worker that gets a signal at the worst time: when a segment's rows, its mark and its fence are all written
// and locked, and nothing is committed.
type victim struct {
	*process
	armed, struck atomic.Bool
}

var fenceStatement = regexp.MustCompile(`DELETE FROM \S*_rowferry_ledger\S* WHERE \(?.stream. = -`)

func (m meeting) victim(p *enginetest.Pair, signal syscall.Signal) *victim {
	target, w := throughWire(p, p.Target)
	v := &victim{process: start(p, m.workerArgs(enginetest.Join(p.Source, target)))}
	v.armed.Store(true)
	w.listen(func(sent packet) {
		if sent.request && fenceStatement.Match(sent.data) && v.armed.Swap(false) {
			v.struck.Store(v.signal(signal) == nil)
		}
	})
	return v
}

func killAndFreeze(t *testing.T, m meeting, target *enginetest.Engine) {
	p := newBulkPair(enginetest.NewDB(t, postgres), enginetest.NewDB(t, target))
	slowed, v := throughValve(t, p.Source)
	start(t, m.workerArgs(enginetest.Join(slowed, p.Target)))
	frozen := m.victim(p, syscall.SIGSTOP)
	strike := func() *process {
		// The sound worker waits, so that the others are sure to get segments.
		v.shutAfter(0)
		killed, run := m.victim(p, syscall.SIGKILL), start(t, p.With(m...).With("--heartbeat-timeout", "3s").Args("sync"))
		run.await(t, "two workers to be struck", func() bool { return killed.struck.Load() && frozen.struck.Swap(false) })
		v.open()
		return run
	}

	// The load must end without the frozen worker, which has the new table locked.
	delegated(p, strike().wait(), counts{Inserted: bulkRows})
	p.Equal(items)
	p.Target.Untouched(func() {
		must(t, frozen.signal(syscall.SIGCONT))
		m.awaitWorker(p)
	})

	// This time it thaws after its segment was taken from it, and before the run publishes.
	churn(p.Source)
	frozen.armed.Store(true)
	blocker, err := p.Target.SQL.BeginTx(t.Context(), nil)
	must(t, err)
	var id int
	must(t, blocker.QueryRow("SELECT id FROM items WHERE id = 2 FOR UPDATE").Scan(&id))
	run := strike()
	run.await(t, "every task to be done", func() bool { return len(p.Target.List(boardQuery)) == 0 })
	must(t, frozen.signal(syscall.SIGCONT))
	must(t, blocker.Rollback())
	delegated(p, run.wait(), churned)

	if frozen.signal(syscall.SIGTERM) != nil {
		t.Fatalf("the thawed worker has ended by itself: %v", frozen.wait())
	}
	if thawed := frozen.wait(); thawed.Code != 0 || thawed.Notices("handed segments back") == 0 {
		t.Errorf("the thawed worker should have lost its segments and carried on: %v", thawed)
	}
	p.Target.HasNoStaging()
	p.Converge(counts{}, items)
}

// awaitWorker waits until a worker answers, by starting a run that writes nothing.
func (m meeting) awaitWorker(p *enginetest.Pair) {
	p.Helper()
	p.With(m...).With("--dry-run").Run("sync").Succeeded(p)
}

func resultsOfALocalRun(t *testing.T, m meeting) {
	const streams = `
  items:
    from: {connection: src, table: items}
    segment: {rows: 40}
    rejects: {max: 5}
    steps:
      - lookup: {connection: src, table: names, match: {qty: id}, take: {word: name}, missing: reject}
      - filter: id % 7 <> 0
    to:
      - {connection: dst, table: merged, deletes: soft}
      - {connection: dst, table: swapped, mode: swap}
      - {connection: dst, table: versions, mode: history}`
	source := enginetest.NewDB(t, postgres)
	fillItems(source, 100)
	source.Exec("CREATE TABLE names (id int PRIMARY KEY, name text)", "INSERT INTO names VALUES (1, 'one'), (2, 'two')", "UPDATE items SET qty = 3 WHERE id IN (5, 95)")
	local, shared := enginetest.Join(source, enginetest.NewDB(t, postgres)).Job(streams), enginetest.Join(source, enginetest.NewDB(t, postgres)).Job(streams)
	m.worker(shared)
	same := func() {
		t.Helper()
		want := local.Run("sync").Succeeded(t)
		got := delegated(shared, shared.With(m...).Run("sync"), enginetest.Total(want))
		for i := range want {
			got[i].SourceBytes = want[i].SourceBytes
			if got[i] != want[i] || got[i].Rejected == 0 {
				t.Errorf("got %+v, want %+v with rejects", got[i], want[i])
			}
		}
		for _, query := range []string{
			"SELECT id, word, _deleted_at IS NULL FROM merged", "SELECT * FROM swapped", "SELECT id, word, _valid_to IS NULL FROM versions",
		} {
			shared.Target.Yields(query, local.Target.Query(query)...)
		}
		// A reason names the job's file.
		rejects := func(p *enginetest.Pair) (rows []row) {
			for _, rejected := range p.Target.RejectedRows() {
				rows = append(rows, slices.Delete(rejected, 3, 4))
			}
			return rows
		}
		enginetest.SameRows(t, "the rejects", rejects(shared), rejects(local))
	}
	same()
	// The last segment outgrows its bounds, and a row that the targets have turns bad.
	source.Exec("INSERT INTO items SELECT n, 'new', 2 FROM generate_series(101, 250) n", "DELETE FROM items WHERE id IN (2, 99)",
		"UPDATE items SET qty = 2 WHERE id < 20", "UPDATE items SET qty = 3 WHERE id = 50")
	same()
	// No segment has too many bad rows, but the table has.
	source.Exec("UPDATE items SET qty = 3 WHERE id % 30 = 0")
	shared.With(m...).Refused("more rows are bad than the 5")
}

func workersJoinTheSnapshot(t *testing.T, m meeting) {
	p := enginetest.NewPair(t, postgres, postgres).With("--segment-rows", "50")
	p.Source.Create(items, itemRows(1, 100)...)
	before := p.Source.Rows(items)
	slowed, v := throughValve(t, p.Source)
	v.shutAfter(0)
	m.worker(enginetest.Join(slowed, p.Target))
	run := start(t, p.With(m...).Args("sync"))
	run.await(t, "the worker to connect", v.holding)
	p.Source.Exec("UPDATE items SET qty = -1", "DELETE FROM items WHERE id = 7")
	v.open()
	delegated(p, run.wait(), counts{Inserted: 100})
	p.Target.Holds(items, before...)
}

func nothingSecretInTheHistory(t *testing.T, m meeting) {
	const key, value = "KEY-OF-A-CUSTOMER", "VALUE-THAT-IS-NO-NUMBER"
	m = append(m, "--namespace", secretsNamespace)
	p := enginetest.NewPair(t, postgres, postgres).Job(`
  accounts:
    from: {connection: src, table: accounts}
    segment: {rows: 10}
    steps: [{cast: {balance: int}}]
    to: [{connection: dst}]`)
	p.Source.Exec("CREATE TABLE accounts (name text PRIMARY KEY, balance text)",
		"INSERT INTO accounts SELECT '"+key+"' || n, '424242424' FROM generate_series(1, 30) n")
	stop := m.worker(p)
	delegated(p, p.With(m...).Run("sync"), counts{Inserted: 30})
	p.Source.Exec("UPDATE accounts SET balance = '" + value + "' WHERE name LIKE '%17'")
	p.With(m...).Refused("accounts", key+"17", "balance", value)
	if worker := stop(); worker.Notices(value) == 0 {
		t.Errorf("the worker's own log should say what failed: %v", worker)
	}

	source, err := url.Parse(p.Source.URL)
	must(t, err)
	password, _ := source.User.Password()
	var histories []byte
	enginetest.Await(t, "both runs' workflows to be listed", func() bool {
		histories = readHistories(t, m[1])
		return bytes.Count(histories, []byte(`"Heartbeat"`)) == 2
	})
	if !bytes.Contains(histories, []byte("the worker's log says why")) {
		t.Error("the histories lack the failed activity")
	}
	// JSON has bytes in base64, whose spelling of a text depends on where that starts.
	for _, secret := range []string{key, value, "424242424", password, source.Path[1:], "accounts"} {
		for _, spelling := range []string{secret, inBase64(secret), inBase64(secret[1:]), inBase64(secret[2:])} {
			if bytes.Contains(histories, []byte(spelling)) {
				t.Errorf("Temporal was told %q, as %q", secret, spelling)
			}
		}
	}
}

func inBase64(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text[:len(text)/3*3]))
}

// readHistories gives every event of every workflow, as Temporal stores it.
func readHistories(t *testing.T, address string) (all []byte) {
	t.Helper()
	temporal, err := client.DialContext(t.Context(), client.Options{HostPort: address, Namespace: secretsNamespace, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer temporal.Close()
	listed, err := temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{})
	must(t, err)
	for _, found := range listed.GetExecutions() {
		for events := temporal.GetWorkflowHistory(t.Context(), found.GetExecution().GetWorkflowId(), found.GetExecution().GetRunId(), false, 0); events.HasNext(); {
			event, err := events.Next()
			must(t, err)
			all, err = proto.MarshalOptions{}.MarshalAppend(all, event)
			must(t, err)
		}
	}
	return all
}

func noFitWorker(t *testing.T, m meeting) {
	p := enginetest.NewPair(t, postgres, postgres)
	p.Source.Create(items, itemRows(1, 3)...)
	p.With(m...).With("--worker-wait", "1s").Refused("no worker answered", "rowferry worker")
	p.With(m...).With("--namespace", "absent").Refused("namespace", "absent")

	stop := m.worker(p.With("--where", "id > 1"))
	var refused enginetest.Outcome
	enginetest.Await(t, "the worker to answer in time", func() bool {
		refused = p.With(m...).With("--worker-wait", "2s").Run("sync")
		return refused.Notices("no worker answered") == 0
	})
	refused.Failed(t, "refused", "different job definition")
	p.Target.HasUserTables()
	// Beside one of the right job it does no harm.
	m.worker(p)
	delegated(p, p.With(m...).Run("sync"), counts{Inserted: 3})
	if worker := stop(); worker.Notices("refused a run with a different job definition") == 0 || worker.Notices("staging") > 0 {
		t.Errorf("want a refusal from %v", worker)
	}
}

// heldRun gives a first load of which a worker process has staged a part, and waits for the valve.
func heldRun(t *testing.T, m meeting, flags ...string) (p *enginetest.Pair, run, worker *process, v *valve) {
	t.Helper()
	p = newBulkPair(enginetest.NewDB(t, postgres), enginetest.NewDB(t, postgres))
	slowed, v := throughValve(t, p.Source)
	v.shutAfter(bulkBytes / 2)
	worker = start(t, m.workerArgs(enginetest.Join(slowed, p.Target)))
	args := p.With(m...).With(flags...).Args("sync")
	run = start(t, args)
	enginetest.Await(t, "half of the rows to be read", func() bool {
		select {
		case <-run.done:
			// On a busy machine the worker may take longer to answer than the run waits.
			run.outcome.Failed(t, "no worker answered")
			run = start(t, args)
		default:
		}
		return v.holding()
	})
	return p, run, worker, v
}

func keepsStagedRows(p *enginetest.Pair, results []enginetest.Result) {
	p.Helper()
	whole := enginetest.Join(p.Source, enginetest.NewDB(p, sqlite)).Sync(counts{Inserted: bulkRows})[0].SourceBytes
	if resumed := results[0].SourceBytes; resumed > whole*9/10 {
		p.Errorf("the resumed run read %d bytes, and one from scratch %d", resumed, whole)
	}
	p.Converge(counts{}, items)
}

func secondAndKilledRun(t *testing.T, m meeting) {
	p, run, _, v := heldRun(t, m)
	p.With(m...).With("--lock-wait", "50ms").Run("sync").Failed(t, "another run has the lock")
	run.stop()
	// The first worker is still in the middle of the killed run's segments, and of its snapshot.
	p.Source.Exec("UPDATE items SET qty = 9 WHERE id % 1000 = 0")
	m.worker(p)
	results := delegated(p, p.With(m...).Run("sync"), counts{Inserted: bulkRows})
	v.open()
	keepsStagedRows(p, results)
}

func resetAfterAKilledRun(t *testing.T, m meeting) {
	p, run, worker, v := heldRun(t, m)
	run.stop()
	enginetest.Join(p.Source, p.Target).Run("reset").Succeeded(t)
	v.open()
	must(t, worker.signal(syscall.SIGTERM))
	if left := p.Target.OwnTables(); worker.wait().Code != 0 || len(left) > 0 {
		t.Errorf("the reset left %q, with %v", left, worker.wait())
	}
	p.Target.HasUserTables()
}

func lastWorkerDies(t *testing.T, m meeting) {
	p, run, worker, _ := heldRun(t, m, "--worker-wait", "2s", "--heartbeat-timeout", "3s")
	worker.stop()
	run.wait().Failed(t, "no worker answered", "keeps what is staged")
	p.Target.HasUserTables()
	keepsStagedRows(p, p.Sync(counts{Inserted: bulkRows}))
}

func unsharedStreams(t *testing.T, m meeting) {
	for _, c := range []struct {
		source, target *enginetest.Engine
		flags          []string
		reason         string
	}{
		{sqlite, postgres, nil, "no other process can read source"},
		{postgres, sqlite, nil, "target takes one writer at a time"},
		{mariadb, postgres, nil, "snapshot=each"},
		{postgres, postgres, []string{"--query", "SELECT * FROM items", "--table", "items", "--key", "id", "--detect", "scan"}, "from first row to last"},
	} {
		p := enginetest.NewPair(t, c.source, c.target).With(c.flags...)
		p.Source.Create(items, itemRows(1, 3)...)
		stop := m.worker(p)
		outcome := p.With(m...).Run("sync")
		outcome.Wrote(t, counts{Inserted: 3})
		if outcome.Notices("staged here and not by the workers") != 1 || outcome.Notices(c.reason) != 1 {
			t.Errorf("want the reason %q from %v", c.reason, outcome)
		}
		p.Equal(items)
		stop()
	}

	each := withURL(t, enginetest.NewDB(t, mariadb), func(u *url.URL) { u.RawQuery = strings.TrimPrefix(u.RawQuery+"&snapshot=each", "&") })
	p := enginetest.Join(each, enginetest.NewDB(t, postgres))
	p.Source.Create(items, itemRows(1, 3)...)
	m.worker(p)
	delegated(p, p.With(m...).Run("sync"), counts{Inserted: 3})
	p.Equal(items)
}
