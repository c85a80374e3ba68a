package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
	"github.com/rowferry/rowferry/internal/testing/testdb"
)

type (
	counts = enginetest.Counts
	row    = enginetest.Row
)

var (
	items    = enginetest.Items
	itemRows = enginetest.ItemRows
)

// newPair starts a parallel test.
func newPair(t *testing.T, source, target *enginetest.Engine) *enginetest.Pair {
	t.Helper()
	t.Parallel()
	return enginetest.NewPair(t, source, target)
}

// each runs a subtest for every case. The subtest makes itself parallel.
func each[Case ~string](t *testing.T, cases []Case, test func(t *testing.T, c Case)) {
	t.Helper()
	t.Parallel()
	for _, c := range cases {
		t.Run(string(c), func(t *testing.T) { test(t, c) })
	}
}

// eachEngine runs a subtest for every engine. The subtest makes itself parallel.
func eachEngine(t *testing.T, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	eachEngineOf(t, engines, test)
}

// enginesInTurn is eachEngine for a slow test of code that all engines share.
func enginesInTurn(t *testing.T, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	eachEngineOf(t, slices.DeleteFunc(slices.Clone(engines), func(engine *enginetest.Engine) bool { return !engine.HasTurn(t.Name()) }), test)
}

func eachEngineOf(t *testing.T, some []*enginetest.Engine, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range some {
		if engine.TakesPart(t.Name()) {
			t.Run(engine.Name, func(t *testing.T) { test(t, engine) })
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withURL returns the database as rowferry would reach it by an edited URL.
func withURL(t testing.TB, db *enginetest.DB, edit func(*url.URL)) *enginetest.DB {
	t.Helper()
	parsed, err := url.Parse(db.URL)
	must(t, err)
	edit(parsed)
	edited := *db
	edited.URL = parsed.String()
	return &edited
}

// privatePostgres starts a server that the test may crash or give roles.
func privatePostgres(t testing.TB, settings map[string]string) (*testdb.Postgres, *enginetest.Engine) {
	t.Helper()
	server, err := testdb.StartPostgres(t.Context(), testdb.PostgresOptions{Settings: settings})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	engine := *postgres
	engine.Server = server
	return server, &engine
}

// fillItems makes Items with more rows than are quick to insert one by one.
func fillItems(db *enginetest.DB, rows int) {
	db.Create(items)
	// Doubling needs no recursion, which each engine spells and limits in its own way.
	const name = "a name that gives some bulk to item number "
	db.Insert(items, row{"1", name + "1", "1"})
	for filled := 1; filled < rows; filled *= 2 {
		db.Exec(fmt.Sprintf("INSERT INTO items SELECT id + %[1]d, CONCAT('%[2]s', id + %[1]d), 1 FROM items WHERE id <= %[3]d", filled, name, rows-filled))
	}
}
