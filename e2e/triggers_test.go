package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

// trigger makes one that runs a statement after each row of a table is updated.
func trigger(db *enginetest.DB, name, table, statement string) {
	head := "CREATE TRIGGER " + name + " AFTER UPDATE ON " + table + " FOR EACH ROW "
	switch db.Engine {
	case postgres:
		db.Exec("CREATE FUNCTION "+name+"() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN "+statement+"; RETURN NULL; END$$", head+"EXECUTE FUNCTION "+name+"()")
	default:
		db.Exec(head + "BEGIN " + statement + "; END")
	}
}

// stamp makes a trigger that sets qty in each row of Items that is updated.
func stamp(db *enginetest.DB) {
	switch db.Engine {
	case postgres:
		db.Exec("CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.qty := -1; RETURN NEW; END'",
			"CREATE TRIGGER stamp BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION stamp()")
	case sqlite:
		trigger(db, "stamp", "items", "UPDATE items SET qty = -1 WHERE id = NEW.id")
	default:
		db.Exec("CREATE TRIGGER stamp BEFORE UPDATE ON items FOR EACH ROW SET NEW.qty = -1")
	}
}

// eachOpenEngine is eachEngine for those whose real servers the tests start.
func eachOpenEngine(t *testing.T, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []*enginetest.Engine{postgres, mariadb, mysql, sqlite} {
		t.Run(engine.Name, func(t *testing.T) { test(t, engine) })
	}
}

func TestTriggerThatRewritesValues(t *testing.T) {
	eachOpenEngine(t, func(t *testing.T, engine *enginetest.Engine) {
		p := newPair(t, sqlite, engine)
		p.Source.Create(items, itemRows(1, 5)...)
		p.Target.Create(items, itemRows(1, 5)...)
		stamp(p.Target)
		p.Source.Exec("UPDATE items SET name = 'new' WHERE id = 2")
		p.Refused("trigger stamp", "column qty", "--triggers skip", "drop step")
		p.With("--repair").Refused("trigger stamp")

		if engine != mysql {
			p.With("--triggers", "skip").Converge(counts{Updated: 1}, items)
			p.Source.Exec("UPDATE items SET name = 'newer' WHERE id = 2")
		} else {
			p.With("--triggers", "skip").Refused("cannot be skipped", "drop step")
		}
		p.Job("\n  items:\n    from: {connection: src, table: items}\n    steps: [{drop: qty}]\n    to: {connection: dst, schema: ignore}").Sync(counts{Updated: 1})
		p.Target.Yields("SELECT id FROM items WHERE qty = -1", row{"2"})
	})
}

func TestTriggerThatWritesOtherRows(t *testing.T) {
	totals := items.Named("totals")
	eachOpenEngine(t, func(t *testing.T, engine *enginetest.Engine) {
		p := newPair(t, sqlite, engine)
		p.Source.Create(totals, itemRows(1, 3)...)
		p.Source.Create(items, itemRows(1, 3)...)
		p.Sync(counts{Inserted: 6})
		trigger(p.Target, "total", "items", "UPDATE totals SET qty = NEW.qty WHERE id = NEW.id")

		// A trigger that leaves the values as they are does no harm.
		p.Source.Exec("UPDATE items SET name = 'new' WHERE id = 2")
		p.Converge(counts{Updated: 1}, items, totals)
		p.Source.Exec("UPDATE items SET qty = 50 WHERE id = 2")
		p.Refused("totals", "trigger total")
		p.Source.Exec("UPDATE totals SET qty = 50 WHERE id = 2")
		p.Converge(counts{Updated: 2}, items, totals)
	})
}

func TestDeferredTriggersAndRules(t *testing.T) {
	for name, definition := range map[string]string{
		"trigger late": "CREATE CONSTRAINT TRIGGER late AFTER INSERT ON items INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION shout()",
		"rule echo":    "CREATE RULE echo AS ON INSERT TO items DO ALSO UPDATE items SET name = upper(name) WHERE id = NEW.id",
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sqlite, postgres)
			p.Source.Create(items, itemRows(1, 3)...)
			p.Target.Create(items)
			p.Target.Exec("CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE items SET name = upper(name) WHERE id = NEW.id; RETURN NULL; END'", definition)
			p.Refused(name, "column name")
			p.With("--triggers", "skip").Converge(counts{Inserted: 3}, items)
		})
	}
}

func TestBeforeSQLThatChangesTheRows(t *testing.T) {
	p := newPair(t, sqlite, postgres)
	p.Seed(items, itemRows(1, 3)...)
	p.Source.Exec("UPDATE items SET qty = 50 WHERE id = 2")
	p.Job("\n  items:\n    from: {connection: src, table: items}\n    to: {connection: dst, before: ['UPDATE items SET qty = 0']}").Refused("items", "before SQL")
}

func TestBeforeSQLIsUndoneWithThePublish(t *testing.T) {
	each(t, []string{"mariadb", "mysql"}, func(t *testing.T, name string) {
		p := newPair(t, sqlite, map[string]*enginetest.Engine{"mariadb": mariadb, "mysql": mysql}[name])
		p.Source.Create(items, row{"1", "same", "1"}, row{"2", "same", "1"})
		p.Target.Create(items.Constrained("UNIQUE (name)"))
		p.Target.Exec("CREATE TABLE notes (n int)", "CREATE PROCEDURE note() INSERT INTO notes VALUES (1)", "CREATE PROCEDURE committing() COMMIT")
		before := func(statements ...string) *enginetest.Pair {
			return p.Job(fmt.Sprintf("\n  items:\n    from: {connection: src, table: items}\n    to: {connection: dst, before: [%s]}", engine.List(statements, strconv.Quote)))
		}
		before("/* first */ INSERT INTO notes VALUES (1)", "-- second\nINSERT INTO notes VALUES (2)", "CALL note()").Refused("same")
		before("CALL note()", "CREATE TABLE other (n int)").Refused("before SQL 2", "put it first")

		p.Source.Exec("UPDATE items SET name = 'other' WHERE id = 2")
		before("CALL committing()").Refused("before SQL 1", "ended the transaction")
		before("CREATE TABLE other (n int)", "CALL note()").Converge(counts{Inserted: 2}, items)
		p.Target.Yields("SELECT n FROM notes", row{"1"})
	})
}
