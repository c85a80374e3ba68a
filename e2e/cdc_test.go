package e2e

import (
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
	"github.com/rowferry/rowferry/internal/testing/testdb"
)

// logicalSettings let many tests have a slot at once.
var logicalSettings = map[string]string{"wal_level": "logical", "max_replication_slots": "400", "max_wal_senders": "50"}

// following starts a server of an engine that keeps a change log.
func following(t *testing.T, engine *enginetest.Engine) *enginetest.Engine {
	t.Helper()
	need(t, engine)
	if engine == postgres {
		server, _ := privatePostgres(t, logicalSettings)
		return engine.Following(server)
	}
	start := testdb.StartMariaDB
	if engine == mysql {
		start = testdb.StartMySQL
	}
	server, err := start(t.Context(), testdb.RowBinlog()...)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return engine.Following(server)
}

// eachLog runs a parallel subtest for every engine whose log a real server has here.
func eachLog(t *testing.T, test func(t *testing.T, source *enginetest.Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []*enginetest.Engine{postgres, mariadb, mysql} {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			test(t, following(t, engine))
		})
	}
}

// alsoByLog names the ordinary scenarios that also run with a change log. They are those about values and keys, which
// depend on both engines. The rest is code that all engines share.
func alsoByLog(source, target *enginetest.Engine) []string {
	names := []string{"edge values into existing tables", "key shapes"}
	if source.Name == postgres.Name && (target == postgres || enginetest.Exhaustive) {
		names = append(names, "dimension is adopted", "marks of new tables")
		if enginetest.Exhaustive {
			names = append(names, "dimension by days", "dimension by last days", "dimension with included ends", "dimension by flag")
		}
	}
	if source.Name == postgres.Name && target == postgres {
		names = append(names, "child moves off a deleted cascading parent", "soft deletes", "kept deletes", "swap and rollback",
			"sliding window", "steps follow their lookups", "another source takes over", "bad job")
		if enginetest.Exhaustive {
			names = append(names, "trading unique text", "columns evolve", "scopes share a table", "delete guard", "tables publish together", "awkward names")
		}
	}
	return names
}

// intoPostgresByLog are tests of what all logs share, for which one kind of target is enough.
var intoPostgresByLog = map[string]func(*enginetest.Pair){
	"where beyond the row":                 whereBeyondTheRow,
	"steps that read the clock":            stepsThatReadTheClock,
	"gap of a replaced table":              gapOfReplacedTable,
	"mended constraint":                    func(p *enginetest.Pair) { mendedConstraint(p, "false") },
	"mended constraint, values kept":       func(p *enginetest.Pair) { mendedConstraint(p, "true") },
	"rejects in a journal":                 rejectsInJournal,
	"rejects ahead of the window":          rejectsAheadOfWindow,
	"rejects of other windows":             func(p *enginetest.Pair) { rejectsOfOtherWindows(p, fromVisits+castsQty+allowsTwo) },
	"rejects under a derived key":          rejectsUnderDerivedKey,
	"rejects that were stored cut":         rejectsStoredCut,
	"trigger that rewrites values":         triggerByLog,
	"respelled columns":                    respelledByLog,
	"following inspects from time to time": followingInspects,
}

func TestLogConformance(t *testing.T) {
	eachLog(t, func(t *testing.T, source *enginetest.Engine) {
		if source.TakesPart("kills by log") {
			t.Run("kills", func(t *testing.T) { killsUnderLiveWrites(t, source) })
		}
		t.Run("follow", func(t *testing.T) { followingUntilStopped(t, source) })
		if source.Name != postgres.Name {
			t.Run("default that is not logged", func(t *testing.T) { unloggedDefault(newPair(t, source, postgres)) })
		}
		for name, test := range intoPostgresByLog {
			if source.HasTurn(name) && source.TakesPart(name) {
				t.Run(name, func(t *testing.T) { test(newPair(t, source, postgres)) })
			}
		}
		for _, target := range engines {
			t.Run("to_"+target.Name, func(t *testing.T) {
				t.Parallel()
				enginetest.RunFollowing(t, source, target, alsoByLog(source, target)...)
			})
		}
	})
}
