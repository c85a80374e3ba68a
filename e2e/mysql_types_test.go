package e2e

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

// eachMySQL runs a subtest for MariaDB and for MySQL. The subtest makes itself parallel.
func eachMySQL(t *testing.T, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []*enginetest.Engine{mariadb, mysql} {
		t.Run(engine.Name, func(t *testing.T) {
			need(t, engine)
			test(t, engine)
		})
	}
}

func withOption(t testing.TB, db *enginetest.DB, option string) *enginetest.DB {
	t.Helper()
	return withURL(t, db, func(u *url.URL) { u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+option, "&") })
}

// eachLoader runs a subtest for both servers and both ways of loading them.
func eachLoader(t *testing.T, test func(t *testing.T, target *enginetest.DB)) {
	t.Helper()
	eachMySQL(t, func(t *testing.T, engine *enginetest.Engine) {
		options := []string{"local_infile=true"}
		if engine.TakesPart(t.Name()) {
			options = append(options, "local_infile=false")
		}
		each(t, options, func(t *testing.T, option string) {
			t.Parallel()
			test(t, withOption(t, enginetest.NewDB(t, engine), option))
		})
	})
}

// mysqlType has literals of a type, and the text that each has in PostgreSQL.
type mysqlType struct {
	declared         string
	literals, copied []string
	only             string
}

// create gives a table with the type in two columns, of which one is in the key if it can be.
func (c mysqlType) create(name string) string {
	key := "v, id"
	if c.declared == "json" || c.declared == "point" || strings.HasPrefix(c.declared, "text") {
		key = "id"
	}
	return fmt.Sprintf("CREATE TABLE %s (id int, v %s, w %[2]s, PRIMARY KEY (%s))", name, c.declared, key)
}

func (c mysqlType) text(at int) string {
	if c.copied != nil {
		return c.copied[at]
	}
	return strings.Trim(c.literals[at], "'")
}

var mysqlTypes = []mysqlType{
	{declared: "tinyint(1)", literals: []string{"-128", "127"}},
	{declared: "smallint unsigned", literals: []string{"0", "65535"}},
	{declared: "mediumint", literals: []string{"-8388608", "8388607"}},
	{declared: "int unsigned", literals: []string{"0", "4294967295"}},
	{declared: "int(5) zerofill", literals: []string{"7", "123456"}},
	{declared: "bigint unsigned", literals: []string{"0", "9223372036854775808", "18446744073709551614", "18446744073709551615"}},
	{declared: "decimal(6,2) zerofill", literals: []string{"0.50", "12.00"}},
	{declared: "decimal(65,30)", literals: []string{strings.Repeat("9", 35) + "." + strings.Repeat("9", 30), "-0." + strings.Repeat("0", 29) + "1"}},
	{declared: "bit(1)", literals: []string{"0", "1"}, copied: []string{"false", "true"}},
	{declared: "bit(9)", literals: []string{"0", "49", "511"}},
	{declared: "bit(64)", literals: []string{"0", "1", "18446744073709551615"}},
	{declared: "year", literals: []string{"0", "1901", "2155"}},
	{declared: "float", literals: []string{"0.1", "1.0000001", "1.0000002", "3.4028234e38"}, copied: []string{"0.1", "1.0000001", "1.0000002", "3.4028235e+38"}},
	{declared: "float(7,2)", literals: []string{"-0.1", "12345.67"}},
	{declared: "double(9,3)", literals: []string{"-0.1", "123456.789"}},
	{declared: "double", literals: []string{"0.3", "0.30000000000000004", "1e+300"}},
	{declared: "time(1)", literals: []string{"'-838:59:59.0'", "'-00:00:00.5'", "'09:30:00.0'", "'100:00:00.1'"}},
	{declared: "enum('z','it''s','2','1','a\\\\,b')", literals: []string{"'z'", "'it''s'", "'2'", "'1'", `'a\\,b'`}, copied: []string{"z", "it's", "2", "1", `a\,b`}},
	{declared: "set('z','é','a')", literals: []string{"''", "'z'", "'a'", "'z,é,a'"}},
	{declared: "char(3)", literals: []string{"''", "'é'", "' a'"}},
	{declared: "varchar(9) CHARACTER SET latin1", literals: []string{"'Zürich ÿþ'", "'€'"}},
	{declared: "text CHARACTER SET latin1", literals: []string{"'Zürich ÿþ'", "''"}},
	{declared: "varchar(9) CHARACTER SET sjis", literals: []string{"'東京?'", "'表ソ'"}},
	{declared: "varchar(9) CHARACTER SET utf16", literals: []string{"'a😀'", "'b'"}},
	{declared: "binary(2)", literals: []string{"X'0000'", "X'FEFF'", "X'5C0A'"}, copied: []string{`\x0000`, `\xfeff`, `\x5c0a`}},
	{declared: "varbinary(2)", literals: []string{"X''", "X'00'", "X'27'"}, copied: []string{`\x`, `\x00`, `\x27`}},
	{declared: "json", literals: []string{`'{"b": [1, 2.5, null], "aa": "é\\n"}'`, "'null'"}, copied: []string{`{"b": [1, 2.5, null], "aa": "é\n"}`, "null"}},
	{declared: "point", literals: []string{"POINT(1, -2)"}, copied: []string{`\x000000000101000000000000000000f03f00000000000000c0`}},
	{declared: "uuid", only: "mariadb", literals: []string{"'00112233-4455-4677-8899-aabbccddeeff'", "'ff112233-4455-1677-8899-aabbccddee00'", "'0f112233-4455-1677-8899-aabbccddee01'"}},
	{declared: "inet6", only: "mariadb", literals: []string{"'::1'", "'2001:db8::ff00:42:8329'", "'10::'"}},
}

// Each type goes to PostgreSQL and to its own engine, comes back from PostgreSQL,
// and serves as a key where it can.
func TestMySQLTypes(t *testing.T) {
	eachLoader(t, func(t *testing.T, copied *enginetest.DB) {
		engine := copied.Engine
		source, abroad, home := enginetest.NewDB(t, engine), enginetest.NewDB(t, postgres), enginetest.NewDB(t, engine)
		home.URL += "?" + strings.SplitN(copied.URL, "?", 2)[1]
		var (
			tables []string
			total  int
			texts  = map[string][]row{}
		)
		for i, c := range mysqlTypes {
			if c.only != "" && c.only != engine.Name {
				continue
			}
			name := "t" + strconv.Itoa(i)
			source.Exec(c.create(name))
			home.Exec(c.create(name))
			for id, literal := range c.literals {
				source.Exec(fmt.Sprintf("INSERT INTO %s VALUES (%d, %s, NULL)", name, id, literal))
				texts[name] = append(texts[name], row{c.text(id), c.text(id)})
			}
			tables, total = append(tables, name), total+len(c.literals)
		}
		pairs := []*enginetest.Pair{enginetest.Join(source, copied), enginetest.Join(source, abroad), enginetest.Join(abroad, home)}
		for _, p := range pairs {
			p.With("--segment-rows", "1").Sync(counts{Inserted: total})
		}
		for _, name := range tables {
			source.Exec("UPDATE " + name + " SET w = v")
		}
		for _, p := range pairs {
			p.With("--segment-rows", "1").Sync(counts{Updated: total})
			p.With("--repair").Sync(counts{})
			if diff := p.Run("diff"); diff.Code != 0 {
				t.Errorf("diff found differences: %v", diff)
			}
		}
		for _, name := range tables {
			abroad.Yields("SELECT v::text, w::text FROM "+name, texts[name]...)
			// The binary protocol gives every bit.
			query := "SELECT * FROM " + name + " WHERE ? = 1"
			want := source.List("SELECT CONCAT_WS(' ', id, HEX(CONCAT(v)), HEX(CONCAT(w))) FROM ("+query+") t ORDER BY id", 1)
			for _, db := range []*enginetest.DB{copied, home} {
				got := db.List("SELECT CONCAT_WS(' ', id, HEX(CONCAT(v)), HEX(CONCAT(w))) FROM ("+query+") t ORDER BY id", 1)
				enginetest.SameRows(t, name, []row{got}, []row{want})
			}
			enginetest.SameRows(t, name, []row{copied.List(engine.Catalog.ColumnTypes, name)}, []row{source.List(engine.Catalog.ColumnTypes, name)})
		}
	})
}

func TestMySQLAltersNoValue(t *testing.T) {
	eachLoader(t, func(t *testing.T, target *enginetest.DB) {
		p := enginetest.Join(enginetest.NewDB(t, postgres), target)
		cases := []struct{ declared, good, bad string }{
			{"varchar(9) CHARACTER SET latin1", "Zürich", "東京"},
			{"varchar(9) CHARACTER SET utf8mb3", "東京", "😀"},
			{"tinytext", "a", strings.Repeat("é", 128)},
			{"tinytext", "a", strings.Repeat("a", 255) + " "},
			{"tinyint unsigned", "255", "-1"},
			{"bigint unsigned", "1", "18446744073709551616"},
			{"decimal(4,2) unsigned", "1.5", "-1.5"},
			{"float", "0.1", "0.123456789"},
			{"double(5,2)", "1.25", "1.255"},
			{"bit(3)", "7", "8"},
			{"year", "1999", "99"},
			{"binary(2)", "ab", "a"},
			{"enum('a','b')", "a", "A"},
			{"enum('a','b')", "a", "2"},
			{"set('a','b')", "a,b", "b,a"},
			{"time", "838:00:00", "839:00:00"},
			{"timestamp NULL", "2000-01-01 00:00:00", "1969-01-01 00:00:00"},
			{"datetime", "9999-12-31 23:59:59.4", "9999-12-31 23:59:59.5"},
			{"date", "0001-01-01", "0044-03-15 BC"},
		}
		if target.Engine == mysql {
			cases = append(cases, []struct{ declared, good, bad string }{
				{"json", "{}", "{"}, {"json", "[1.50]", "[0.12345678901234567890]"}, {"json", `{"a":1}`, `{"a":1,"a":2}`},
			}...)
		}
		for i, c := range cases {
			table := enginetest.NewTable("t"+strconv.Itoa(i), 1, enginetest.Col("id", enginetest.Int), enginetest.Col("odd_one", enginetest.Text))
			p.Source.Create(table, enginetest.Series(1, 40, func(id int) row { return row{strconv.Itoa(id), c.good} })...)
			p.Source.Update(table, row{"27", c.bad})
			target.Exec("CREATE TABLE " + table.Name + " (id int PRIMARY KEY, odd_one " + c.declared + ")")
			p.With("--table", table.Name).Run("sync").Failed(t, "id=27", "odd_one")
			target.Yields("SELECT * FROM " + table.Name)
			p.Source.Delete(table, row{"27"})
			p.With("--table", table.Name).Sync(counts{Inserted: 39})
		}
	})
}

func TestMySQLZeroDates(t *testing.T) {
	eachMySQL(t, func(t *testing.T, engine *enginetest.Engine) {
		p := newPair(t, engine, postgres)
		p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, born datetime NOT NULL)",
			"INSERT INTO t VALUES (1, '2021-05-01 10:00:00'), (2, '0000-00-00 00:00:00'), (3, '2021-05-00 10:00:00')")
		p.Refused("id=2", "born", "zero_dates=null")
		p.With("--where", "id <> 2").Refused("id=3", "born", "zero_dates=null")

		nulling := enginetest.Join(withOption(t, p.Source, "zero_dates=null"), p.Target)
		nulling.Sync(counts{Inserted: 3})
		nulling.Sync(counts{})
		p.Target.Yields("SELECT id FROM t WHERE born IS NULL", row{"2"}, row{"3"})

		kept := enginetest.Join(p.Source, enginetest.NewDB(t, engine))
		if strings.Contains(kept.Target.List("SELECT @@GLOBAL.sql_mode")[0], "NO_ZERO_DATE") {
			kept.Refused("id=2", "born", "zero_dates=keep")
			kept = enginetest.Join(p.Source, withOption(t, kept.Target, "zero_dates=keep"))
		}
		kept.Sync(counts{Inserted: 3})
		p.Source.Exec("UPDATE t SET born = '2020-00-00 00:00:00' WHERE id = 1")
		kept.Sync(counts{Updated: 1})
		kept.With("--repair").Sync(counts{})
		kept.Target.Yields("SELECT CONCAT(born) FROM t", row{"2020-00-00 00:00:00"}, row{"0000-00-00 00:00:00"}, row{"2021-05-00 10:00:00"})
	})
}

func TestMySQLTextWithoutAMeaning(t *testing.T) {
	eachMySQL(t, func(t *testing.T, engine *enginetest.Engine) {
		p := newPair(t, engine, sqlite)
		p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, word varchar(5) CHARACTER SET cp1251)", "INSERT INTO t VALUES (1, 'да?'), (2, X'6198')")
		p.Refused("id=2", "word", "character set")
	})
}

func TestMySQLJSONKeepsItsMeaning(t *testing.T) {
	need(t, mysql)
	p := newPair(t, postgres, mysql)
	p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, doc json)",
		`INSERT INTO t VALUES (1, '{"bb":1.50,"c":[1e2,18446744073709551615,{}],"a":"\u00e9\/\u0001"}')`)
	p.Target.Exec("CREATE TABLE t (id int PRIMARY KEY, doc json)")
	p.Sync(counts{Inserted: 1})
	p.With("--repair").Sync(counts{})
	p.Target.Yields("SELECT doc FROM t", row{`{"a": "é/\u0001", "c": [100.0, 18446744073709551615, {}], "bb": 1.5}`})

	const hard = "[0.9999999999999999]"
	p.Source.Exec("INSERT INTO t VALUES (2, '" + hard + "')")
	if p.Target.List("SELECT CAST('" + hard + "' AS JSON)")[0] == hard {
		p.Sync(counts{Inserted: 1})
	} else {
		p.Refused("id=2", "doc", "number")
	}
}
