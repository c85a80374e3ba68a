package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

// visits has a good row and two bad ones in January, and one of each in February. Rows 3 and 5 lie next to the months' border.
var (
	visits = enginetest.NewTable("visits", 1,
		enginetest.Col("id", enginetest.Int), enginetest.Col("seen", enginetest.Timestamp), enginetest.Col("qty", enginetest.ShortText))
	visitRows = []row{
		{"1", "2024-01-10 08:00:00", "1"}, {"2", "2024-01-11 08:00:00", "two"}, {"3", "2024-01-31 23:30:00", "three"},
		{"4", "2024-02-10 08:00:00", "4"}, {"5", "2024-02-01 00:30:00", "five"},
	}
)

const (
	fromVisits = "\n    from: {connection: src, table: visits}"
	castsQty   = "\n    steps: [{cast: {qty: int}}]"
	allowsTwo  = "\n    rejects: {max: 2}"
)

// monthly runs a job with a window for one month at a time.
type monthly struct {
	*enginetest.Pair
	// path is that of the job file.
	path string
}

func newMonthly(p *enginetest.Pair, stream string) monthly {
	path := filepath.Join(p.TempDir(), "job.yaml")
	return monthly{p.JobFileAt(path, fmt.Sprintf("timezone: America/Chicago\nconnections: {src: %q, dst: %q}\nstreams:\n  visits:%s\n    window: {column: seen}\n    to: {connection: dst, table: visits}",
		p.Source.URL, p.Target.URL, stream)), path}
}

// sync checks the rows that a month's run rejects, and the ids of all the rows that are listed after it.
func (m monthly) sync(month int, want counts, rejected int, listed ...string) enginetest.Outcome {
	m.Helper()
	outcome := m.With("--window-since", fmt.Sprintf("2024-%02d-01", month), "--window-until", fmt.Sprintf("2024-%02d-01", month+1)).Run("sync")
	if got := outcome.Wrote(m, want)[0].Rejected; got != rejected {
		m.Errorf("%d rows were rejected, want %d: %v", got, rejected, outcome)
	}
	var list struct {
		Results []struct{ Row map[string]string }
	}
	must(m, json.Unmarshal([]byte(enginetest.Command(m.Context(), "rejects", "--json", m.path).Stdout), &list))
	var ids []string
	for _, reject := range list.Results {
		ids = append(ids, reject.Row["id"]+reject.Row["code"])
	}
	if slices.Sort(ids); !slices.Equal(ids, listed) {
		m.Errorf("rows %q are listed, want %q, after %v", ids, listed, outcome)
	}
	return outcome
}

// rejectsOutliveTheirWindow takes the way to change a row of the source.
func (m monthly) rejectsOutliveTheirWindow(update func(row)) {
	m.sync(1, counts{Inserted: 1}, 2, "2", "3")
	if outcome := m.sync(2, counts{Inserted: 1}, 1, "2", "3", "5"); outcome.Notices("2 rows from outside the window") != 1 {
		m.Errorf("the rejects of January are not mentioned: %v", outcome)
	}
	// A corrected row is still missing from the target, unless the correction has brought it into the window.
	update(row{"2", "2024-01-11 08:00:00", "2"})
	update(row{"3", "2024-02-12 08:00:00", "3"})
	m.sync(2, counts{Inserted: 1}, 1, "2", "5")
	m.sync(1, counts{Inserted: 1}, 0, "5")
	update(row{"5", "2024-01-13 08:00:00", "five"})
	m.sync(1, counts{}, 1, "5")
	update(row{"5", "2024-01-13 08:00:00", "5"})
	m.sync(1, counts{Inserted: 1}, 0)
}

func rejectsOfOtherWindows(p *enginetest.Pair, stream string) {
	p.Source.Create(visits, visitRows...)
	newMonthly(p, stream).rejectsOutliveTheirWindow(func(changed row) { p.Source.Update(visits, changed) })
}

func TestRejectsOfOtherWindowsStayListed(t *testing.T) {
	t.Parallel()
	for name, stream := range map[string]string{
		"values kept":  fromVisits + castsQty + "\n    rejects: {max: 2, keep_values: true}",
		"renamed":      fromVisits + "\n    steps: [{cast: {qty: int}}, {rename: {id: code, seen: at}}]" + allowsTwo,
		"computed key": fromVisits + "\n    steps: [{cast: {qty: int}}, {derive: {id: id + 0}}]" + allowsTwo,
		"query":        "\n    from: {connection: src, query: SELECT * FROM visits}\n    key: id\n    detect: scan" + castsQty + allowsTwo,
	} {
		t.Run(name, func(t *testing.T) { rejectsOfOtherWindows(newPair(t, postgres, sqlite), stream) })
	}
	for _, engine := range engines {
		t.Run(engine.Name, func(t *testing.T) {
			need(t, engine)
			rejectsOfOtherWindows(newPair(t, engine, engine), fromVisits+castsQty+allowsTwo)
		})
	}
	t.Run("watermark", func(t *testing.T) {
		p := newPair(t, postgres, sqlite)
		p.Source.Create(visits, visitRows...)
		p.Source.Exec("ALTER TABLE visits ADD version serial")
		newMonthly(p, fromVisits+castsQty+allowsTwo+"\n    watermark: {column: version}").rejectsOutliveTheirWindow(func(changed row) {
			p.Source.Update(visits, changed)
			p.Source.Exec("UPDATE visits SET version = DEFAULT WHERE id = " + changed[0])
		})
	})
	t.Run("to a file", func(t *testing.T) {
		t.Parallel()
		rejectsOfOtherWindows(exportTo(t, enginetest.NewDB(t, sqlite), "parquet", "").Pair, fromVisits+castsQty+allowsTwo)
	})
	t.Run("refused by the server", func(t *testing.T) {
		p := newPair(t, mariadb, postgres)
		p.Target.Exec("CREATE TABLE visits (id int PRIMARY KEY, seen timestamptz, qty text CHECK (length(qty) = 1))")
		rejectsOfOtherWindows(p, fromVisits+allowsTwo)
	})
	t.Run("from a file", func(t *testing.T) {
		t.Parallel()
		path, rows := filepath.Join(t.TempDir(), "visits.csv"), slices.Clone(visitRows)
		update := func(changed row) {
			text := "id,seen,qty\n"
			for i := range rows {
				if rows[i][0] == changed[0] {
					rows[i] = changed
				}
				text += strings.Join(rows[i], ",") + "\n"
			}
			must(t, os.WriteFile(path, []byte(text), 0o600))
		}
		update(rows[0])
		p := enginetest.Join(enginetest.NewDB(t, sqlite), enginetest.NewDB(t, postgres))
		p.Source.URL = "csv:" + path
		p.Target.Exec("CREATE TABLE visits (id int PRIMARY KEY, seen timestamp, qty int)")
		newMonthly(p, "\n    from: {connection: src}\n    key: id"+allowsTwo).rejectsOutliveTheirWindow(update)
	})
}

func TestRejectsWithoutAKeyStayListedOutsideTheWindow(t *testing.T) {
	p := newPair(t, postgres, sqlite)
	p.Source.Create(visits, visitRows...)
	p.Source.Exec("ALTER TABLE visits DROP CONSTRAINT visits_pkey")
	m := newMonthly(p, fromVisits+castsQty+allowsTwo)
	m.sync(1, counts{Inserted: 1}, 2, "2", "3")
	m.sync(2, counts{Inserted: 1}, 1, "2", "3", "5")
	p.Source.Exec("UPDATE visits SET qty = '2' WHERE id = 2")
	m.sync(1, counts{Inserted: 1}, 1, "3", "5")
}

func TestAMaskTakesTheRejectsOutsideTheWindowOffTheList(t *testing.T) {
	p := newPair(t, postgres, sqlite)
	p.Source.Create(visits, visitRows...)
	p.Source.Exec("ALTER TABLE visits ADD ward text DEFAULT 'oncology'")
	newMonthly(p, fromVisits+castsQty+allowsTwo).sync(1, counts{Inserted: 1}, 2, "2", "3")
	p.Target.Exec("ALTER TABLE visits DROP ward")
	masked := newMonthly(p, fromVisits+"\n    steps: [{cast: {qty: int}}, {drop: ward}]"+allowsTwo)
	if outcome := masked.sync(2, counts{Inserted: 1}, 1, "5"); outcome.Notices("taking 2 rejected rows outside the window off the list") != 1 {
		t.Errorf("the loss is not mentioned: %v", outcome)
	}
	masked.sync(1, counts{}, 2, "2", "3", "5")
	p.Target.Yields(`SELECT COUNT(*) FROM _rowferry_rejects WHERE "row" LIKE '%oncology%'`, row{"0"})
}
