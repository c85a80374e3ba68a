package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

func TestFilesHoldEdgeValues(t *testing.T) { eachEngine(t, exportEdgeValues) }

func TestFilesHoldOraclesEdgeValues(t *testing.T) { exportEdgeValues(t, oracle(t)) }

func exportEdgeValues(t *testing.T, engine *enginetest.Engine) {
	t.Parallel()
	source := enginetest.NewDB(t, engine)
	table, rows := source.EdgeTable(0)
	source.Create(table, rows...)
	var exports []export
	for _, format := range fileFormats {
		e := exportTo(t, source, format, "").with("--segment-rows", "5", "--workers", "2")
		e.sync(counts{Inserted: len(rows)})
		e.holds(table, rows...)
		exports = append(exports, e)
	}
	// Half the rows are copied from the old file.
	_, shifted := source.EdgeTable(1)
	source.Update(table, shifted[:len(rows)/2]...)
	for _, e := range exports {
		e.converge(counts{Updated: len(rows) / 2}, table)
		e.untouched(table.Name, func() { e.with("--repair").sync(counts{}) })
		e.diffs(0)
	}
	back := enginetest.Join(source, enginetest.NewDB(t, postgres))
	back.Target.Create(table)
	enginetest.Command(t.Context(), "sync", "--json", "--from", "parquet:"+exports[1].path(table.Name), "--to", back.Target.URL).Wrote(t, counts{Inserted: len(rows)})
	back.Equal(table)
}

func TestParquetHasExactTypes(t *testing.T) {
	t.Parallel()
	e := exportTo(t, enginetest.NewDB(t, postgres), "parquet", "")
	columns := []struct{ declared, literal, duckType, spelled string }{
		{"smallint", "-32768", "SMALLINT", "-32768"},
		{"real", "0.1", "FLOAT", "0.1"},
		{"float8", "NaN", "DOUBLE", "nan"},
		{"numeric(4,4)", "-0.0001", "DECIMAL(4,4)", "-.0001"},
		{"numeric(18,2)", "-9999999999999999.99", "DECIMAL(18,2)", "-9999999999999999.99"},
		{"numeric(3,-2)", "12300", "DECIMAL(5,0)", "12300"},
		{"numeric", "1.5", "DECIMAL(38,10)", "1.5000000000"},
		{"numeric", "0.000000000000001", "DECIMAL(38,15)", "0.000000000000001"},
		{"numeric", "100000000000000000000000000000000000000000.5", "VARCHAR", "100000000000000000000000000000000000000000.5"},
		{"uuid", "00112233-4455-6677-8899-aabbccddeeff", "UUID", "00112233-4455-6677-8899-aabbccddeeff"},
		{"bytea", `\x00ff`, "BLOB", `\x00\xFF`},
		{"date", "0044-03-15 BC", "DATE", "0044-03-15 (BC)"},
		{"date", "-infinity", "DATE", "-infinity"},
		{"time", "24:00:00", "TIME", "24:00:00"},
		{"timestamp", "infinity", "TIMESTAMP", "infinity"},
		{"timestamptz", "2024-07-01 08:30:00.5+02", "TIMESTAMP WITH TIME ZONE", "2024-07-01 06:30:00.5+00"},
		{"jsonb", `{"a": 1}`, "VARCHAR", `{"a": 1}`},
	}
	var selected, asked string
	var want row
	for i, c := range columns {
		selected += fmt.Sprintf(", '%s'::%s AS c%d", c.literal, c.declared, i)
		asked += fmt.Sprintf("typeof(c%d), c%[1]d::VARCHAR, ", i)
		want = append(want, c.duckType, c.spelled)
	}
	e.Source.Exec("CREATE TABLE typed AS SELECT 1 AS id"+selected, "ALTER TABLE typed ADD PRIMARY KEY (id)")
	e.sync(counts{Inserted: 1})
	enginetest.SameRows(t, "the types and values", enginetest.Duck(t, "SELECT ["+asked+"] FROM '"+e.path("typed")+"'"), []row{want})
	e.diffs(0)

	e.Source.Exec("UPDATE typed SET c6 = 0.00000000001")
	e.refused("typed", "id=1", "c6", "does not fit")
	e.job("\n  typed: {from: {connection: src, table: typed}, to: {connection: dst, types: {c6: 'decimal(20,12)'}}}").sync(counts{Updated: 1})
	e.Source.Exec("UPDATE typed SET c14 = '294276-01-01'")
	e.refused("typed", "id=1", "c14", "beyond")
}

func TestParquetKeepsNaNAndMoreDigitsWithinReach(t *testing.T) {
	t.Parallel()
	source := enginetest.NewDB(t, postgres)
	source.Exec("CREATE TABLE t (id int PRIMARY KEY, f float8, n numeric)", "INSERT INTO t VALUES (1, 'NaN', 1), (2, 1, 2), (3, 2, 3)")
	e := exportTo(t, source, "parquet", "")
	found := func(condition string) {
		t.Helper()
		enginetest.SameRows(t, condition, enginetest.Duck(t, "SELECT [id::TEXT] FROM "+enginetest.DuckFile(e.path("t"))+" WHERE "+condition), []row{{"1"}})
	}
	e.sync(counts{Inserted: 3})
	found("f = 'NaN'")
	source.Exec("UPDATE t SET n = 0.123456789012345 WHERE id = 1")
	e.refused("t", "--repair")
	e.with("--repair").sync(counts{Updated: 1})
	found("f = 'NaN' AND n::TEXT = '0.123456789012345'")
}

func TestParquetOfDuckDBIsRead(t *testing.T) {
	t.Parallel()
	columns := []struct{ duck, postgres string }{
		{"true", "true"}, {"(-128)::TINYINT", "-128"}, {"255::UTINYINT", "255"}, {"65535::USMALLINT", "65535"}, {"4294967295::UINTEGER", "4294967295"},
		{"18446744073709551615::UBIGINT", "18446744073709551615"}, {"(-9223372036854775808)::BIGINT", "-9223372036854775808"},
		{"0.1::FLOAT", "0.1"}, {"'-inf'::DOUBLE", "-Infinity"}, {"-0.05::DECIMAL(4,2)", "-0.05"}, {"-1234567890.12345678::DECIMAL(18,8)", "-1234567890.12345678"},
		{"'-9999999999999999999999999999.9999999999'::DECIMAL(38,10)", "-9999999999999999999999999999.9999999999"},
		{"''", ""}, {"'Zürich 😀'", "Zürich 😀"}, {`'\x00\xFF'::BLOB`, `\x00ff`}, {"'b'::ENUM('a', 'b')", "b"}, {`'{"a":1}'::JSON`, `{"a":1}`},
		{"'00112233-4455-6677-8899-aabbccddeeff'::UUID", "00112233-4455-6677-8899-aabbccddeeff"},
		{"DATE '0001-01-01'", "0001-01-01"}, {"'infinity'::DATE", "infinity"}, {"TIME '23:59:59.999999'", "23:59:59.999999"},
		{"'1969-12-31 23:59:59.5'::TIMESTAMP_MS", "1969-12-31 23:59:59.5"}, {"'1969-12-31 23:59:59.000001'::TIMESTAMP_NS", "1969-12-31 23:59:59.000001"},
		{"TIMESTAMP '9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"}, {"'-infinity'::TIMESTAMP", "-infinity"},
		{"TIMESTAMPTZ '2024-07-01 08:30:00+02'", "2024-07-01 06:30:00+00"}, {"INTERVAL '14 months 2 days 3.5 seconds'", "P14M2DT3.5S"},
	}
	const rows = 3000
	var selected, tests string
	for i, c := range columns {
		selected += fmt.Sprintf(", CASE WHEN id %% 3 > 0 THEN %s END AS c%d", c.duck, i)
		tests += fmt.Sprintf(" AND CASE WHEN id %% 3 > 0 THEN c%d = '%s' ELSE c%[1]d IS NULL END", i, c.postgres)
	}
	dir, target := t.TempDir(), enginetest.NewDB(t, postgres)
	options := map[string]string{"plain": "COMPRESSION snappy", "second": "COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE 2048"}
	for name, written := range options {
		enginetest.Duck(t, fmt.Sprintf("COPY (SELECT id, 'n' || id AS name%s FROM range(%d) numbers(id)) TO '%s/%s.parquet' (%s)", selected, rows, dir, name, written))
	}
	args := []string{"sync", "--json", "--from", "parquet:" + dir + "/", "--to", target.URL, "--key", "id"}
	enginetest.Command(t.Context(), args...).Wrote(t, counts{Inserted: rows * len(options)})
	enginetest.Command(t.Context(), args...).Wrote(t, counts{})
	for name := range options {
		target.Yields("SELECT count(*) FROM "+name+" WHERE name = 'n' || id"+tests, row{fmt.Sprint(rows)})
	}
}

func TestParquetIsALookup(t *testing.T) {
	t.Parallel()
	dir, target := t.TempDir(), enginetest.NewDB(t, sqlite)
	enginetest.Duck(t, fmt.Sprintf("COPY (SELECT 1 AS id, 1.50 AS rate, [1, 2] AS tags, {'a': 1} AS detail) TO '%s/orders.parquet';"+
		"COPY (SELECT 1.5::DECIMAL(20,4) AS rate, 'low' AS band) TO '%[1]s/bands.parquet'", dir))
	p := enginetest.Join(target, target)
	job := func(drop string) *enginetest.Pair {
		return p.JobFile(fmt.Sprintf(`
connections: {orders: "parquet:%s/orders.parquet", all: "parquet:%[1]s/", dst: %q}
streams:
  orders:
    from: {connection: orders}
    key: id
    steps: [{lookup: {connection: all, table: bands, match: {rate: rate}, take: {band: band}}}, {drop: [%s]}]
    to: {connection: dst}`, dir, target.URL, drop))
	}
	job("tags").Run("sync").Failed(t, "detail", "drop step")
	job("tags, detail").Sync(counts{Inserted: 1})
	target.Yields("SELECT id, band FROM orders", row{"1", "low"})

	whole, err := os.ReadFile(filepath.Join(dir, "orders.parquet"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "orders.parquet"), whole[:len(whole)-9], 0o600))
	job("tags, detail").Refused("orders.parquet", "cut short")
}

func TestFormulasNeedAChoice(t *testing.T) {
	t.Parallel()
	source := enginetest.NewDB(t, sqlite)
	source.Create(items, row{"1", "+49 (30) 1234-56", "-1"}, row{"2", "-1.5e3", "0"})
	e := exportTo(t, source, "csv", "")
	e.converge(counts{Inserted: 2}, items)
	source.Insert(items, row{"3", "=1+1", "0"})
	e.refused("items", "id=3", "name", "formulas=escape", "formulas=keep")
	url := e.Target.URL
	e.Target.URL = url + "?formulas=escape"
	if outcome := e.sync(counts{Inserted: 1}); outcome.Notices("apostrophe") != 1 {
		t.Errorf("want one warning in %v", outcome)
	}
	e.holds(items, row{"1", "+49 (30) 1234-56", "-1"}, row{"2", "-1.5e3", "0"}, row{"3", "'=1+1", "0"})
	e.diffs(0)
	e.Target.URL = url + "?formulas=keep"
	e.converge(counts{}, items)
}

func TestCSVTakesADialect(t *testing.T) {
	t.Parallel()
	source := enginetest.NewDB(t, postgres)
	source.Exec("CREATE TABLE sales (id int PRIMARY KEY, town text, amount numeric(9,2), day date, seen timestamp)",
		"INSERT INTO sales VALUES (1, 'Köln; Süd', 1234.5, '2024-02-29', '2024-02-29 10:00'), (2, 'NA', NULL, NULL, NULL)")
	const dialect = "?separator=semicolon&decimal_mark=comma&date_format=DD.MM.YYYY&null=NA&encoding=windows-1252"
	e := exportTo(t, source, "csv", dialect)
	e.sync(counts{Inserted: 2})
	if got, want := e.text("sales.csv"), "id;town;amount;day;seen\n1;\"K\xf6ln; S\xfcd\";1234,50;29.02.2024;2024-02-29 10:00:00\n2;\"NA\";NA;NA;NA\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	back := enginetest.NewDB(t, postgres)
	back.Exec("CREATE TABLE sales (id int PRIMARY KEY, town text, amount numeric(9,2), day date, seen timestamp)")
	enginetest.Command(t.Context(), "sync", "--json", "--from", e.Target.URL, "--to", back.URL).Wrote(t, counts{Inserted: 2})
	back.Yields("SELECT s::text FROM sales s", source.Query("SELECT s::text FROM sales s")...)
	source.Exec("UPDATE sales SET town = '東京' WHERE id = 2")
	e.refused("sales", "id=2", "town", "windows-1252")

	excel := exportTo(t, source, "csv", "?bom=true&line_end=crlf").with("--segment-rows", "1")
	excel.sync(counts{Inserted: 2})
	source.Exec("UPDATE sales SET town = e'two\\nlines' WHERE id = 1")
	excel.sync(counts{Updated: 1})
	if got, want := excel.text("sales.csv"), "\ufeffid,town,amount,day,seen\r\n1,\"two\nlines\",1234.50,2024-02-29,2024-02-29 10:00:00\r\n2,東京,,,\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	exportTo(t, source, "csv", "?bom=true&encoding=windows-1252").Run("sync").Failed(t, "no byte order mark")

	zipped := exportTo(t, source, "csv", "{table}.csv.gz").with("--segment-rows", "1")
	zipped.format = "csv.gz"
	sales := enginetest.NewTable("sales", 1, enginetest.Col("id", enginetest.Int), enginetest.Col("town", enginetest.Text))
	zipped.converge(counts{Inserted: 2}, sales)
	source.Exec("DELETE FROM sales WHERE id = 1")
	zipped.converge(counts{Deleted: 1}, sales)
}
