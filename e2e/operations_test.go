package e2e

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

const schedulingGuide = "../docs/guides/scheduling.md"

var pagesWithGrants = []string{"../docs/engines/postgres.md", "../docs/cdc-postgres.md", "../docs/engines/mysql.md", "../docs/cdc-mysql.md"}

// excerpt gives the first group of a pattern's first match in a file.
func excerpt(t testing.TB, path, pattern string) string {
	t.Helper()
	return excerptOfAny(t, []string{path}, pattern)
}

func excerptOfAny(t testing.TB, paths []string, pattern string) string {
	t.Helper()
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
	}
	t.Fatalf("there is nothing like %s in %s", pattern, strings.Join(paths, " or "))
	return ""
}

// grantee is a user who has only what the manual grants, and is named after the database.
type grantee struct {
	*enginetest.DB
	t    *testing.T
	name string
}

func newGrantee(t *testing.T, db *enginetest.DB) grantee {
	t.Helper()
	const password = "modest"
	var name string
	g := grantee{t: t, DB: withURL(t, db, func(u *url.URL) {
		name = strings.TrimPrefix(u.Path, "/")
		u.User = url.UserPassword(name, password)
	})}
	g.name = name
	if strings.HasPrefix(db.URL, "postgres") {
		db.Exec("CREATE ROLE "+name+" LOGIN PASSWORD '"+password+"'", "REVOKE ALL ON DATABASE "+name+" FROM PUBLIC", "REVOKE ALL ON SCHEMA public FROM PUBLIC")
	} else {
		db.Exec("CREATE USER " + name + " IDENTIFIED BY '" + password + "'")
	}
	t.Cleanup(func() {
		if strings.HasPrefix(db.URL, "postgres") {
			_, err := db.SQL.Exec("DROP OWNED BY " + name)
			must(t, err)
		}
		_, err := db.SQL.Exec("DROP USER " + name)
		must(t, err)
	})
	return g
}

// granted runs the manual's block of SQL that has this heading.
func (g grantee) granted(heading string) *enginetest.DB {
	g.t.Helper()
	block := excerptOfAny(g.t, pagesWithGrants, "(?s)```sql\r?\n-- "+heading+"\r?\n(.*?);\\s*```")
	g.Exec(strings.Split(regexp.MustCompile(`\b(shop|dw|etl)\b`).ReplaceAllString(block, g.name), ";")...)
	return g.DB
}

func TestTheManualsGrantsSufficeForChangeLogs(t *testing.T) {
	eachLog(t, func(t *testing.T, engine *enginetest.Engine) {
		family, logs := "MySQL", [][]string{{"A MySQL source with CDC"}}
		switch engine.Name {
		case postgres.Name:
			const replicating = "A PostgreSQL source with CDC"
			family, logs = "PostgreSQL", [][]string{{replicating, "A publication by the tables' owner"}, {replicating, "Publications by rowferry"}}
		case mysql.Name:
			logs[0] = append(logs[0], "On MySQL but not MariaDB")
		}
		for _, headings := range logs {
			t.Run(headings[len(headings)-1], func(t *testing.T) {
				owners := enginetest.NewPair(t, engine, engine)
				owners.Source.Create(items, itemRows(1, 30)...)
				owners.Source.Create(items.Named("orders"))
				source := newGrantee(t, owners.Source)
				p := enginetest.Join(source.granted("A "+family+" source"), newGrantee(t, owners.Target).granted("A "+family+" target"))
				p = p.With("--table", "items", "--mode", "changelog")
				for _, heading := range headings {
					p.Refused("have a DBA run")
					source.granted(heading)
				}
				p.Sync(counts{Inserted: 30})
				p.Source.Exec("UPDATE items SET qty = 50 WHERE id = 5", "DELETE FROM items WHERE id = 5")
				p.Follow(counts{Updated: 1, Deleted: 1})
				p.Target.Logged(30, "U 5 50", "D 5 50")
				p.With("--repair").Sync(counts{})
				for _, command := range []string{"check", "diff", "status", "reset"} {
					p.Run(command).Succeeded(t)
				}
				if family == "PostgreSQL" {
					p.Source.Yields("SELECT slot_name::text FROM pg_replication_slots UNION SELECT pubname::text FROM pg_publication WHERE pubname <> 'rowferry'")
				}
			})
		}
	})
}

func TestTheManualsGrantsSuffice(t *testing.T) {
	t.Parallel()
	for engine, family := range map[*enginetest.Engine]string{postgres: "PostgreSQL", mariadb: "MySQL", mysql: "MySQL"} {
		if !engine.TakesPart(t.Name()) {
			continue
		}
		t.Run(engine.Name, func(t *testing.T) {
			need(t, engine)
			owners := newPair(t, engine, engine)
			owners.Source.Create(items, itemRows(1, 30)...)
			owners.Source.Exec("CREATE INDEX by_qty ON items (qty)")
			target := newGrantee(t, owners.Target)
			p := enginetest.Join(newGrantee(t, owners.Source).granted("A "+family+" source"), target.granted("A "+family+" target"))
			p.With("--probe").Run("check").Succeeded(t)
			for _, mode := range []string{"merge", "history", "changelog", "swap"} {
				if mode == "swap" && family == "MySQL" {
					target.granted("A MySQL target that is swapped")
				}
				useEveryCommand(p.With("--mode", mode, "--table", "items="+mode+"_items", "--segment-rows", "10"), mode)
			}
			p.Target.Yields("SELECT id, name, qty FROM swap_items", p.Source.Rows(items)...)
		})
	}
}

func useEveryCommand(p *enginetest.Pair, mode string) {
	p.Helper()
	p.Sync(counts{Inserted: 30})
	p.Source.Exec("ALTER TABLE items ADD COLUMN "+mode+"_note int", "UPDATE items SET qty = qty + 1 WHERE id = 5",
		"INSERT INTO items (id) SELECT max(id) + 1 FROM items", "DELETE FROM items WHERE id = 30")
	p.Sync(counts{Inserted: 1, Updated: 1, Deleted: 1})
	if mode == "swap" {
		p.Run("rollback").Succeeded(p)
	}
	p.Source.Exec("UPDATE items SET id = 30 WHERE id = 31")
	p.With("--repair").Run("sync").Succeeded(p)
	for _, command := range []string{"check", "diff", "status", "reset"} {
		p.Run(command).Succeeded(p)
	}
}

func TestTheManualsScheduledCommandsRun(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"cron":       excerpt(t, schedulingGuide, `\*.*/rowferry (sync .*?) >`),
		"systemd":    excerpt(t, schedulingGuide, `ExecStart=\S*/rowferry (.*)`),
		"Kubernetes": strings.ReplaceAll(excerpt(t, "../examples/deploy/kubernetes.yaml", `command: \[rowferry, (.*)\]`), ",", ""),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sqlite, sqlite)
			p.Source.Create(items, itemRows(1, 3)...)
			p = p.Job("\n  items: {from: {connection: src, table: items}, to: {connection: dst}}\nschedule: '@every 1s'")
			args := strings.Fields(strings.Replace(line, ":9090", ":0", 1))
			args[slices.Index(args, "/etc/rowferry/job.yaml")] = p.Args("sync")[2]
			run := start(t, args)
			if args[0] == "serve" {
				run.await(t, "a run", func() bool { return slices.Contains(p.Target.UserTables(), items.Name) })
				must(t, run.signal(syscall.SIGTERM))
			}
			if outcome := run.wait(); outcome.Code != 0 {
				t.Errorf("want success from %v", outcome)
			}
			p.Equal(items)
		})
	}
}

func TestTheManualsGrantsSufficeForAnotherRolesTable(t *testing.T) {
	owners := newPair(t, postgres, postgres)
	owners.Source.Create(items, itemRows(1, 30)...)
	target := newGrantee(t, owners.Target)
	target.Exec("CREATE TABLE items (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, qty int)", "CREATE SCHEMA state")
	target.granted("A PostgreSQL target")
	target.Exec("REVOKE CREATE ON SCHEMA public FROM "+target.name, "GRANT USAGE, CREATE ON SCHEMA state TO "+target.name)
	p := enginetest.Join(owners.Source, target.granted("Another role's table")).With("--state-schema", "state")
	p.Converge(counts{Inserted: 30}, items)
	p.Source.Exec("UPDATE items SET qty = -1 WHERE id = 5", "DELETE FROM items WHERE id = 6")
	p.Converge(counts{Updated: 1, Deleted: 1}, items)
	p.Target.Yields("SELECT nextval('items_id_seq')", row{"31"})
}
