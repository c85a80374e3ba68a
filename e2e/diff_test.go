package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

type tally = enginetest.Tally

var instants = enginetest.NewTable("events", 1, enginetest.Col("id", enginetest.Int), enginetest.Col("seen_at", enginetest.Instant))

func TestDiffShipsFewBytes(t *testing.T) {
	t.Parallel()
	digesting := slices.DeleteFunc([]*enginetest.Engine{postgres, mariadb, mysql}, func(engine *enginetest.Engine) bool { return absent[engine] != nil })
	enginetest.EachPair(t, digesting, func(t *testing.T, source, target *enginetest.Engine) {
		p := enginetest.NewPair(t, source, target).With("--segment-rows", "5000", "--workers", "2")
		fillItems(p.Source, bulkRows)
		fillItems(p.Target, bulkRows)
		ships := func(want tally) {
			t.Helper()
			result := p.With("--detect", "hash").Diff(want)[0]
			if shipped := result.SourceBytes + result.TargetBytes; shipped > bulkBytes/10 || result.SourceBytes == 0 || result.TargetBytes == 0 {
				t.Errorf("read %d and %d bytes of tables of over %d", result.SourceBytes, result.TargetBytes, bulkBytes)
			}
		}
		ships(tally{Same: bulkRows})
		p.Target.Exec("UPDATE items SET qty = 2 WHERE id % 2000 = 7", "DELETE FROM items WHERE id = 9")
		ships(tally{OnlySource: 1, Different: 10, Same: bulkRows - 11})
	})
}

func TestDiffOfAJobThatSyncsByHash(t *testing.T) {
	p := newPair(t, postgres, sqlite).Job(`
  items:
    from: {connection: src, table: items}
    detect: hash
    to: {connection: dst}`)
	p.Seed(items, itemRows(1, 5)...)
	p.Source.Exec("UPDATE items SET qty = 50 WHERE id = 1")
	p.Diff(tally{Different: 1, Same: 4})
	p.With("--detect", "hash").Run("diff").Failed(t, "no hash in common")
}

func TestDiffNeedsOnlySelect(t *testing.T) {
	t.Parallel()
	_, private := privatePostgres(t, nil)
	owners := enginetest.NewPair(t, private, private)
	const password = "Hunter22secret"
	owners.Source.Exec("CREATE ROLE reader LOGIN PASSWORD '" + password + "'; ALTER ROLE reader SET default_transaction_read_only = on")
	asReader := func(db *enginetest.DB) *enginetest.DB {
		db.Create(items, itemRows(1, 100)...)
		db.Exec(fmt.Sprintf("REVOKE ALL ON DATABASE %[1]s FROM PUBLIC; GRANT CONNECT ON DATABASE %[1]s TO reader; GRANT SELECT ON items TO reader",
			db.List("SELECT current_database()::text")[0]))
		return withURL(t, db, func(u *url.URL) { u.User = url.UserPassword("reader", password) })
	}
	p := enginetest.Join(asReader(owners.Source), asReader(owners.Target)).With("--segment-rows", "25")
	enginetest.EditItems(p.Source)
	p.Source.Update(items, row{"2", p.Source.URL, "0"})

	dir := t.TempDir()
	rows, page := filepath.Join(dir, "rows.csv"), filepath.Join(dir, "page.html")
	for _, flags := range [][]string{{"--detect", "hash"}, {"--detect", "scan"}, {"--segment-by", "qty:3", "--rows", rows, "--report", page}} {
		p.With(flags...).Diff(tally{OnlySource: 3, OnlyTarget: 4, Different: 5, Same: 91})
	}
	p.Target.HasUserTables("items")
	if own := append(p.Source.OwnTables(), p.Target.OwnTables()...); len(own) > 0 {
		t.Errorf("diff made the tables %q", own)
	}
	for _, path := range []string{rows, page} {
		content, err := os.ReadFile(path)
		must(t, err)
		if text := string(content); strings.Contains(text, password) || !strings.Contains(text, "reader:xxxxx@") {
			t.Errorf("%s should show the URL without its password:\n%s", path, text)
		}
	}
}

func TestDiffCreatesNoDatabaseFile(t *testing.T) {
	p := newPair(t, sqlite, sqlite)
	p.Source.Create(items, itemRows(1, 3)...)
	path := filepath.Join(t.TempDir(), "mistyped.db")
	if outcome := enginetest.Command(t.Context(), "diff", "--from", p.Source.URL, "--to", "sqlite:"+path); outcome.Code == 0 {
		t.Errorf("want no verdict of equal from %v", outcome)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("diff created the target's file")
	}
}

func TestDiffOfOneInstantInTwoZones(t *testing.T) {
	eachEngine(t, func(t *testing.T, target *enginetest.Engine) {
		p := newPair(t, sqlite, target)
		p.Source.Create(instants, row{"1", "2024-07-01 08:30:00+02:00"}, row{"2", "2024-07-01T06:30:00Z"}, row{"3", "2024-07-01 06:30:00+02:00"})
		p.Target.Create(instants, enginetest.Series(1, 3, func(i int) row { return row{fmt.Sprint(i), "2024-07-01 06:30:00+00:00"} })...)
		want := tally{Different: 1, Same: 2}
		if target == sqlite {
			// Between two SQLite files a time is copied as the text that it is.
			want = tally{Different: 3}
		}
		p.Diff(want)
		p.Sync(counts{Updated: want.Different})
	})
}

func TestSegmentsOfInstantsFollowTheJobsZone(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine *enginetest.Engine) {
		p := newPair(t, engine, postgres)
		p = p.With("--segment-by", "seen_at:year", "--timezone", "Asia/Tokyo")
		p.Seed(instants, row{"1", "2023-12-31 14:59:59+00:00"}, row{"2", "2023-12-31 15:00:00+00:00"}, row{"3", "2024-01-01 00:00:00+00:00"})
		got := ""
		for _, segment := range p.Diff(tally{Same: 3})[0].Segments {
			got += fmt.Sprintf("%s: %d; ", segment.Name, segment.Same)
		}
		if want := "2023: 1; 2024: 2; "; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestResumeWithRowsMovingBetweenNamedRanges(t *testing.T) {
	enginesInTurn(t, func(t *testing.T, target *enginetest.Engine) {
		p, v := newValvedPair(t, target)
		var ranges []string
		for i := range 18 {
			ranges = append(ranges, fmt.Sprintf("{name: R%d, since: %d, through: %d}", i%6, i*1000, i*1000+899))
		}
		p = p.Job(`
  items:
    from: {connection: src, table: items}
    segment: {column: qty, ranges: [` + strings.Join(ranges, ", ") + `]}
    to: {connection: dst}`)
		stopPartWay := func() {
			t.Helper()
			run := pauseWhileReading(p, v)
			run.await(t, "rows to be staged", func() bool { return len(p.Target.List("SELECT 1 FROM "+p.Target.StagingTables()[0])) > 100 })
			run.stop()
			v.open()
		}
		p.Source.Exec("UPDATE items SET qty = nullif(id, 5000)", "CREATE INDEX ON items (qty)")
		stopPartWay()
		// Rows leave a staged segment for an unread one, and the reverse.
		p.Source.Exec("UPDATE items SET qty = 19999 WHERE id = 1", "UPDATE items SET qty = 1 WHERE id IN (5000, 19999)")
		p.Converge(counts{Inserted: bulkRows}, items)

		p.Source.Exec("UPDATE items SET qty = -qty + 20001")
		stopPartWay()
		p.Source.Exec("UPDATE items SET qty = id WHERE id IN (2, 19998)")
		p.Converge(counts{Updated: bulkRows - 2}, items)
	})
}

func TestDiffReportsOnlyTypesThatASyncWouldNotCreate(t *testing.T) {
	p := newPair(t, postgres, sqlite)
	p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, small smallint, code char(3))", "INSERT INTO t VALUES (1, 2, 'abc')")
	p.Sync(counts{Inserted: 1})
	if schema := p.Diff(enginetest.Tally{Same: 1})[0].Schema; len(schema) > 0 {
		t.Errorf("a fresh copy differs in %v", schema)
	}
	p.Source.Exec("ALTER TABLE t ALTER small TYPE numeric(9,2)")
	if schema := p.Diff(enginetest.Tally{Same: 1})[0].Schema; len(schema) != 1 || schema[0].Column != "small" {
		t.Errorf("got the differences %v, want one in small", schema)
	}
}
