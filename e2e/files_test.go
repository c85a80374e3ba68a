package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

func TestFilesFollowTheirSource(t *testing.T) {
	eachFormat(t, postgres, func(e export) {
		e.with("--dry-run").Run("sync").Wrote(e, counts{Inserted: 100})
		e.command("check").Succeeded(e)
		if _, err := os.Stat(e.dir); err == nil {
			e.Error("a dry run or a check has made the folder")
		}
		e.converge(counts{Inserted: 100}, items)
		e.Source.Exec("UPDATE items SET qty = -1 WHERE id = 7", "UPDATE items SET id = 0 WHERE id = 50")
		changed := counts{Inserted: 1, Updated: 1, Deleted: 1}
		e.untouched("items", func() {
			e.with("--dry-run").Run("sync").Wrote(e, changed)
			e.diffs(1)
		})
		must(e, os.Chmod(e.path("items"), 0o640))
		e.converge(changed, items)
		if got, want := e.rows(items)[6:8], e.Source.Query("SELECT * FROM items WHERE id IN (7, 8) ORDER BY id"); !slices.EqualFunc(got, want, slices.Equal) {
			e.Errorf("an updated row has lost its place: %v", got)
		}
		if info, err := os.Stat(e.path("items")); err != nil || info.Mode().Perm() != 0o640 {
			e.Errorf("the file has lost its permissions: %v, %v", info, err)
		}
		e.diffs(0)

		e.Source.Exec("DELETE FROM items WHERE id > 20")
		e.refused("items", "refusing to delete 79")
		e.with("--max-delete", "79").converge(counts{Deleted: 79}, items)
		if status := e.command("status"); status.Code != 0 || !strings.Contains(status.Stdout, "items") {
			e.Errorf("want the table's runs from %v", status)
		}

		// The state goes with the folder.
		moved := exportTo(e, e.Source, e.format, "")
		must(e, os.CopyFS(moved.dir, os.DirFS(e.dir)))
		moved.untouched("items", func() { moved.sync(counts{}) })

		e.untouched("items", func() {
			e.command("reset").Succeeded(e)
		})
		if left, _ := os.ReadDir(e.dir); len(left) != 1 {
			e.Errorf("a reset has left %v", left)
		}
		e.untouched("items", func() { e.sync(counts{}) })
	})
}

func TestOtherWritersOfFilesAreNoticed(t *testing.T) {
	eachFormat(t, sqlite, func(e export) {
		e.rewrite("SELECT 'theirs' AS other")
		e.with("--repair").refused("items", "no record", "--new-source")
		if left, _ := os.ReadDir(e.dir); len(left) != 1 {
			e.Errorf("a refused run has left %v", left)
		}
		e.rewrite("SELECT 1 AS id, 'theirs' AS name, 0 AS qty")
		e.refused("items", "no record", "--new-source")
		e.with("--new-source").converge(counts{Inserted: 100}, items)

		e.rewrite("SELECT id, CASE WHEN id::INT = 3 THEN 'edited' ELSE name END AS name, qty FROM FILE WHERE id::INT <> 4")
		e.diffs(1)
		if outcome := e.converge(counts{Inserted: 1, Updated: 1}, items); outcome.Notices("another program has changed") != 1 {
			e.Errorf("want a notice in %v", outcome)
		}
		e.rewrite("SELECT id, name FROM FILE")
		e.refused("items", "another program", "--repair")
		e.with("--repair").converge(counts{Inserted: 100}, items)
		must(e, os.Remove(e.path("items")))
		e.converge(counts{Inserted: 100}, items)

		other := enginetest.NewDB(e, sqlite)
		other.Create(items, itemRows(1, 99)...)
		export{enginetest.Join(other, e.Target), e.dir, e.format}.refused("items", "another database", "--new-source")
	})
}

func TestFilesFollowTheSourcesColumns(t *testing.T) {
	eachFormat(t, postgres, func(e export) {
		e.converge(counts{Inserted: 100}, items)
		e.Source.Exec("ALTER TABLE items ADD note text, ALTER qty TYPE numeric(12,1)", "UPDATE items SET note = 'new', qty = 0.5 WHERE id = 1")
		e.with("--schema", "fail").refused("items", "--schema evolve")
		wider := items.With(enginetest.Col("qty", enginetest.Decimal), enginetest.Col("note", enginetest.Text))
		e.converge(counts{Updated: 1}, wider)
		e.Source.Exec("ALTER TABLE items DROP name")
		e.with("--deletes", "keep").refused("items", "name", "--schema ignore")
		e.sync(counts{})
		enginetest.SameRows(e, "the columns", enginetest.Duck(e, "SELECT list(column_name) FROM (DESCRIBE FROM '"+e.path("items")+"')"), []row{{"id", "qty", "note"}})
	})
}

func TestFilesKeepNoMaskedValue(t *testing.T) {
	eachFormat(t, sqlite, func(e export) {
		stream := func(steps, settings string) export {
			return e.job(fmt.Sprintf("\n  items: {from: {connection: src, table: items}, %sto: {connection: dst%s}}", steps, settings))
		}
		const mask = `steps: [{derive: {name: "'hidden'"}}], `
		e.Source.Exec("UPDATE items SET name = 'Q7Z9X3W1' WHERE id = 1")
		stream("", "").sync(counts{Inserted: 100})
		stream(mask, ", deletes: keep").refused("items", "mask", "name")
		stream(mask, "").sync(counts{Updated: 100})
		e.hasNowhere("Q7Z9X3W1")
	})
}

func (e export) hasNowhere(masked string) {
	e.Helper()
	must(e, fs.WalkDir(os.DirFS(e.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(e.text(name), masked) {
			e.Errorf("%s has the masked value", name)
		}
		return err
	}))
}

func TestAFilesStateForgetsARejectThatIsMasked(t *testing.T) {
	t.Parallel()
	source := enginetest.NewDB(t, sqlite)
	source.Create(items, itemRows(1, 100)...)
	source.Exec("UPDATE items SET name = '=Q7Z9X3W1' WHERE id <= 40")
	e := exportTo(t, source, "csv", "")
	const stream = "\n  items: {from: {connection: src, table: items}, rejects: {max: 40}, %sto: {connection: dst}}"
	e.job(fmt.Sprintf(stream, "")).Run("sync").Succeeded(t)
	if !strings.Contains(e.text(".rowferry/csv/state.db"), "Q7Z9X3W1") {
		t.Fatal("the rejects were not stored")
	}
	e.job(fmt.Sprintf(stream, "steps: [{drop: [name]}], ")).Run("sync").Succeeded(t)
	e.hasNowhere("Q7Z9X3W1")
}

func TestAFilesStateForgetsAnErrorThatIsMasked(t *testing.T) {
	t.Parallel()
	source := enginetest.NewDB(t, sqlite)
	source.Create(items, row{"1", "=Q7Z9X3W1", "1"})
	e := exportTo(t, source, "csv", "")
	const stream = "\n  items: {from: {connection: src, table: items}, %sto: {connection: dst}}"
	e.job(fmt.Sprintf(stream, "")).Run("sync").Failed(t, "Q7Z9X3W1")
	if !strings.Contains(e.text(".rowferry/csv/state.db"), "Q7Z9X3W1") {
		t.Fatal("the error was not stored")
	}
	masking := e.job(fmt.Sprintf(stream, "steps: [{drop: [name]}], "))
	lacks(t, "the status", masking.Run("status").Stdout, "Q7Z9X3W1")
	masking.sync(counts{Inserted: 1})
	e.hasNowhere("Q7Z9X3W1")
}

func TestOneFileAndItsRefusals(t *testing.T) {
	t.Parallel()
	source := enginetest.NewDB(t, sqlite)
	source.Create(items, itemRows(1, 3)...)
	source.Exec(`CREATE TABLE "../up" (id int)`)
	e := exportTo(t, source, "csv", "stock.2024.csv")
	e.Run("sync").Failed(t, "both write", "name a folder")
	exportTo(t, source, "csv", "-").with("--table", "items").Run("sync").Failed(t, "standard output")
	exportTo(t, source, "parquet", "{table}.parquet.gz").Run("sync").Failed(t, ".gz")
	e = e.with("--table", "items")
	for fact, flags := range map[string][]string{
		"history": {"--mode", "history"}, "swap": {"--mode", "swap"}, "soft": {"--deletes", "soft"}, "scope": {"--scope", "id > 0"},
		"commit_every": {"--commit-every", "5"}, "state schema": {"--state-schema", "x"}, "create": {"--create", "full"},
	} {
		e.with(flags...).Run("sync").Failed(t, fact)
	}
	if _, err := os.Stat(e.dir); err == nil {
		t.Error("a refused run has made the folder")
	}
	e.sync(counts{Inserted: 3})
	if got := e.text("stock.2024.csv"); got != "id,name,qty\n1,item 1,1\n2,item 2,2\n3,item 3,3\n" {
		t.Errorf("got %q", got)
	}
	enginetest.Command(t.Context(), "sync", "--json", "--from", e.Target.URL, "--to", e.Target.URL, "--new-source").Failed(t, "its own target")

	all := exportTo(t, source, "csv", "")
	all.sync(counts{Inserted: 3})
	if got := all.text("%2E.%2Fup.csv"); got != "id\n" {
		t.Errorf("got %q", got)
	}
}

// changelog gives the changes in the order of their numbers, which must have no gap.
func (e export) changelog(table enginetest.Table) []row {
	e.Helper()
	rows := e.rows(table.Named(table.Name+"-*").With(enginetest.Col("_op", enginetest.Text), enginetest.Col("_seq", enginetest.Int)))
	for i, r := range rows {
		if last := len(r) - 1; r[last] != fmt.Sprint(i+1) {
			e.Fatalf("change %d has the number %s", i+1, r[last])
		}
		rows[i] = r[:len(r)-1]
	}
	return rows
}

func TestChangelogIsAFileForEachRun(t *testing.T) {
	eachFormat(t, sqlite, func(e export) {
		e = e.with("--mode", "changelog")
		e.sync(counts{Inserted: 100})
		e.sync(counts{})
		e.Source.Exec("UPDATE items SET qty = -1 WHERE id = 7", "DELETE FROM items WHERE id = 8")
		e.diffs(1)
		e.untouched("items-00000001", func() { e.sync(counts{Updated: 1, Deleted: 1}) })
		e.diffs(0)
		e.command("reset").Succeeded(e)
		e.Source.Exec("DELETE FROM items WHERE id = 9")
		e.sync(counts{Deleted: 1})
		enginetest.SameRows(e, "the changes", e.changelog(items)[100:], []row{{"7", "item 7", "-1", "U"}, {"8", "item 8", "8", "D"}, {"9", "item 9", "9", "D"}})

		// A reader may take the files away.
		files, _ := filepath.Glob(e.path("items-*"))
		for _, file := range files {
			must(e, os.Remove(file))
		}
		e.Source.Insert(items, row{"8", "back", "0"})
		e.sync(counts{Inserted: 1})
		e.holds(items.Named("items-00000004").With(enginetest.Col("_seq", enginetest.Int)), row{"8", "back", "0", "104"})

		must(e, os.RemoveAll(filepath.Join(e.dir, ".rowferry")))
		e.Run("sync").Failed(e, "current rows", "--repair")
	})
}

func TestFilesFollowAChangeLog(t *testing.T) {
	eachFormat(t, following(t, postgres), func(e export) {
		changelog := exportTo(e, e.Source, e.format, "").with("--mode", "changelog")
		e.converge(counts{Inserted: 100}, items)
		changelog.sync(counts{Inserted: 100})
		e.Source.Exec("UPDATE items SET qty = -1 WHERE id = 7", "DELETE FROM items WHERE id IN (7, 8)", "INSERT INTO items VALUES (8, 'again', 0)")
		if outcome := e.converge(counts{Updated: 1, Deleted: 1}, items); outcome.Notices("comparing") > 0 {
			e.Errorf("want only the log to be read in %v", outcome)
		}
		changelog.sync(counts{Inserted: 1, Updated: 1, Deleted: 2})

		// Both are compared now, and the changelog first takes what the log has.
		e.Source.Exec("UPDATE items SET qty = -1 WHERE id = 1", "UPDATE items SET qty = -2 WHERE id = 1")
		e.rewrite("FROM FILE WHERE id::INT <> 2")
		e.converge(counts{Inserted: 1, Updated: 1}, items)
		changelog.with("--repair").sync(counts{Updated: 2})
		want := []row{
			{"7", "item 7", "-1", "U"}, {"7", "item 7", "-1", "D"}, {"8", "item 8", "8", "D"}, {"8", "again", "0", "I"}, {"1", "item 1", "-1", "U"}, {"1", "item 1", "-2", "U"},
		}
		if got := changelog.changelog(items)[100:]; !slices.EqualFunc(got, want, slices.Equal) {
			e.Errorf("got %v, want %v", got, want)
		}
		for _, files := range []export{e, changelog} {
			files.command("reset").Succeeded(e)
		}
		e.Source.Yields("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
	})
}

// A table in SQLite is the judge of what each setting should leave in a file.
func TestFilesAgreeWithTables(t *testing.T) {
	const from = "from: {connection: src, table: events}"
	streams := map[string]string{
		"swept":      from + ", segment: {rows: 7, order: storage}, to: {connection: dst}",
		"periods":    from + ", segment: {column: day, every: month}, to: {connection: dst}",
		"where":      from + ", where: qty > 2, segment: {rows: 7}, to: {connection: dst, deletes: keep}",
		"window":     from + ", window: {column: day, since: SINCE}, segment: {rows: 7}, to: {connection: dst, max_delete: 100%}",
		"watermark":  from + ", watermark: {column: version}, to: {connection: dst}",
		"no key":     "from: {connection: src, query: 'SELECT qty, day FROM events'}, to: {connection: dst, max_delete: 100%}",
		"made key":   from + ", steps: [{derive: {id: id + 1000}}], segment: {rows: 7}, to: {connection: dst}",
		"rejects":    from + ", steps: [{derive: {qty: 100 / qty}}, {cast: {qty: 'decimal(9,2)'}}], rejects: {max: 1000}, to: {connection: dst}",
		"unverified": from + ", detect: hash, to: {connection: dst, verify: none}",
	}
	col := enginetest.Col
	events := enginetest.NewTable("events", 1, col("id", enginetest.Int), col("qty", enginetest.Int), col("day", enginetest.Date), col("version", enginetest.Int))
	rounds := 2
	if enginetest.Exhaustive {
		rounds = 4
	}
	t.Parallel()
	for name, stream := range streams {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, postgres, sqlite)
			random := enginetest.Random(p)
			e := exportTo(t, p.Source, fileFormats[random.IntN(2)], "")
			p.Source.Create(events)
			compared := events.With(col("qty", enginetest.Decimal))
			if name == "no key" {
				compared.Columns = compared.Columns[1:3]
			}
			for round := range rounds {
				for range 40 - 9*round {
					id := random.IntN(60)
					p.Source.Exec(fmt.Sprintf("DELETE FROM events WHERE id = %d", id))
					if random.IntN(5) > 0 {
						p.Source.Exec(fmt.Sprintf("INSERT INTO events VALUES (%d, %d, DATE '2024-01-01' + %d, %d)", id, []int{0, 1, 2, 4, 5}[random.IntN(5)], random.IntN(150), round))
					}
				}
				job := "\n  events: {" + strings.ReplaceAll(stream, "SINCE", fmt.Sprintf("2024-0%d-01", 1+random.IntN(3))) + "}"
				want := p.Job(job).With("--workers", "2").Run("sync").Succeeded(t)[0]
				got := e.job(job).with("--workers", "2").sync(want.Counts).Results(t)[0]
				if got.Rejected != want.Rejected || got.Detect != want.Detect {
					t.Errorf("got %+v, and for a table %+v", got, want)
				}
				e.holds(compared, p.Target.Rows(compared)...)
				if round == rounds-1 {
					e.job(job).diffs(p.Job(job).Run("diff").Code)
				}
			}
		})
	}
}

func TestParquetExample(t *testing.T) {
	t.Parallel()
	dir, source := t.TempDir(), enginetest.NewDB(t, postgres)
	script, err := os.ReadFile("../examples/parquet/shop.sql")
	must(t, err)
	source.Exec(string(script))
	text, err := os.ReadFile("../examples/parquet/job.yaml")
	must(t, err)
	p := enginetest.Join(source, &enginetest.DB{}).JobFile(strings.NewReplacer("${SHOP_URL}", source.URL, "parquet:", "parquet:"+dir+"/").Replace(string(text)))
	p.Run("check").Succeeded(t)
	p.Run("sync").Wrote(t, counts{Inserted: 2 + 3 + 3})
	source.Exec("UPDATE orders SET status = 'shipped' WHERE id = 1")
	p.Run("sync").Wrote(t, counts{Updated: 2})
	if outcome := p.Run("diff"); outcome.Code != 0 {
		t.Errorf("want no difference in %v", outcome)
	}
	enginetest.SameRows(t, "the export", enginetest.Duck(t, fmt.Sprintf("SELECT [name, sum(amount)::VARCHAR] FROM '%s/lake/orders.parquet' o "+
		"JOIN '%[1]s/lake/customers.parquet' c ON c.id = o.customer_id GROUP BY name", dir)), []row{{"Ada", "19.90"}, {"Grace", "255.25"}})
	enginetest.SameRows(t, "the second run", enginetest.Duck(t, "SELECT [_op, status] FROM '"+dir+"/changes/orders-00000002.parquet'"), []row{{"U", "shipped"}})
}
