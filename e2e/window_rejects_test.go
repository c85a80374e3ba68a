package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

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

func (m monthly) month(month int) *enginetest.Pair {
	return m.With("--window-since", fmt.Sprintf("2024-%02d-01", month), "--window-until", fmt.Sprintf("2024-%02d-01", month+1))
}

type listedReject struct {
	Row        map[string]string
	RejectedAt string `json:"rejected_at"`
}

func (m monthly) listed() []listedReject {
	m.Helper()
	var list struct{ Results []listedReject }
	must(m, json.Unmarshal([]byte(enginetest.Command(m.Context(), "rejects", "--json", m.path).Stdout), &list))
	return list.Results
}

// sync checks the rows that a month's run rejects, and the ids of all the rows that are listed after it.
func (m monthly) sync(month int, want counts, rejected int, listed ...string) enginetest.Outcome {
	m.Helper()
	outcome := m.month(month).Run("sync")
	if got := outcome.Wrote(m, want)[0].Rejected; got != rejected {
		m.Errorf("%d rows were rejected, want %d: %v", got, rejected, outcome)
	}
	var ids []string
	for _, reject := range m.listed() {
		ids = append(ids, reject.Row["id"]+reject.Row["code"])
	}
	slices.Sort(ids)
	if !slices.Equal(ids, listed) {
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

// Without a key, only its time can keep a reject from being lost or listed twice. Its stored values do not give that time.
func TestRejectsWithoutAKeyArePlacedAsTheWindowPlacedTheirRows(t *testing.T) {
	const keepsValues = "\n    rejects: {max: 2, keep_values: true}"
	t.Parallel()
	for name, c := range map[string]struct{ selected, steps, stored string }{
		"as it is":         {"seen", "", "timestamp"},
		"zoned target":     {"seen", "", "timestamptz"},
		"zoned source":     {"seen AT TIME ZONE 'America/Chicago'", "", "timestamp"},
		"date with format": {"to_char(seen, 'DD.MM.YYYY')", ", {cast: {seen: {type: date, format: DD.MM.YYYY}}}", "date"},
		"shifted":          {"seen - interval '2 hours'", `, {derive: {seen: "date_add('hour', 2, seen)"}}`, "timestamp"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, postgres, postgres)
			p.Source.Create(visits, visitRows...)
			p.Source.Exec("CREATE TABLE heap AS SELECT id, " + c.selected + " AS seen, qty FROM visits")
			p.Target.Exec("CREATE TABLE visits (id int, seen " + c.stored + ", qty int)")
			m := newMonthly(p, "\n    from: {connection: src, table: heap}\n    steps: [{cast: {qty: int}}"+c.steps+"]"+keepsValues)
			m.sync(1, counts{Inserted: 1}, 2, "2", "3")
			m.sync(2, counts{Inserted: 1}, 1, "2", "3", "5")
			m.sync(2, counts{}, 1, "2", "3", "5")
			p.Source.Exec("UPDATE heap SET qty = '2' WHERE id = 2")
			m.sync(1, counts{Inserted: 1}, 1, "3", "5")
		})
	}
}

// A server refuses a row as the target's columns have it, which is in another time zone here.
func TestARefusedRowIsPlacedByTheSourcesClock(t *testing.T) {
	p := newPair(t, sqlite, postgres)
	p.Source.Create(visits, visitRows...)
	p.Target.Exec("CREATE TABLE visits (id int PRIMARY KEY, seen timestamptz, qty text CHECK (length(qty) = 1))")
	m := newMonthly(p, fromVisits+allowsTwo)
	m.sync(1, counts{Inserted: 1}, 2, "2", "3")
	m.sync(2, counts{Inserted: 1}, 1, "2", "3", "5")
	p.Source.Exec("DELETE FROM visits WHERE id IN (3, 5)")
	m.sync(1, counts{}, 1, "2", "5")
}

func TestRejectsOutsideTheWindowLoseTheValuesThatNewStepsMayMask(t *testing.T) {
	const stored = `SELECT COALESCE("key", ''), "row" LIKE '%oncology%' FROM _rowferry_rejects WHERE "row" LIKE '%"2024-01-%'`
	t.Parallel()
	for name, c := range map[string]struct {
		steps  string
		listed []row
	}{
		"same steps":     {"{derive: {ward: trim(ward)}}", []row{{"id=2", "1"}, {"id=3", "1"}}},
		"another mask":   {`{derive: {ward: "'hidden'"}}`, []row{{"id=2", "0"}, {"id=3", "0"}}},
		"mask of a key":  {"{derive: {id: id + 100}}", []row{{"", "0"}, {"", "0"}}},
		"mask of a time": {`{derive: {seen: "date_add('hour', 1, seen)"}}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, postgres, sqlite)
			p.Source.Create(visits, visitRows[:4]...)
			p.Source.Exec("ALTER TABLE visits ADD ward text DEFAULT 'oncology'")
			through := func(step string) monthly {
				return newMonthly(p, fromVisits+"\n    steps: [{cast: {qty: int}}, "+step+"]"+allowsTwo)
			}
			through("{derive: {ward: trim(ward)}}").sync(1, counts{Inserted: 1}, 2, "2", "3")
			p.Target.Exec("DELETE FROM visits")
			outcome := through(c.steps).month(2).With("--schema", "ignore").Run("sync")
			outcome.Wrote(t, counts{Inserted: 1})
			p.Target.Yields(stored, c.listed...)
			if said := outcome.Notices("taking 2 rejected rows outside the window off the list") > 0; said != (c.listed == nil) {
				t.Errorf("the notices do not fit the list: %v", outcome)
			}
		})
	}
}

func TestARejectOutsideTheWindowIsListedAsItWas(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine *enginetest.Engine) {
		p := enginetest.NewPair(t, sqlite, engine)
		p.Source.Create(visits, visitRows[0], visitRows[1], visitRows[4])
		m := newMonthly(p, fromVisits+castsQty+allowsTwo)
		m.sync(1, counts{Inserted: 1}, 1, "2")
		january := m.listed()[0]
		if len(january.Row) != len(visits.Columns) {
			t.Errorf("the row has the values %q", january.Row)
		}
		// The times are in whole seconds.
		time.Sleep(time.Second)
		m.sync(2, counts{}, 1, "2", "5")
		for _, reject := range m.listed() {
			if same := reflect.DeepEqual(reject, january); same != (reject.Row["id"] == "2") || same != (reject.RejectedAt == january.RejectedAt) {
				t.Errorf("%+v is listed, and January's reject was %+v", reject, january)
			}
		}
	})
}
