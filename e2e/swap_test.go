package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

// furnished is a target with all that a swap must keep.
type furnished struct {
	*enginetest.Pair
	// catalog describes all that the database knows of the user's objects.
	catalog func() string
}

func furnish(t *testing.T, target *enginetest.Engine) furnished {
	t.Helper()
	t.Parallel()
	var f furnished
	source := enginetest.NewDB(t, sqlite)
	fillItems(source, 2000)
	switch target {
	case postgres:
		f = furnishPostgres(t, source)
	case sqlite:
		f = furnishSQLite(t, source)
	default:
		f = furnishMySQL(t, source, target)
	}
	f.Sync(counts{Inserted: 2000})
	f.Pair = f.With("--mode", "swap")
	return f
}

func furnishPostgres(t *testing.T, source *enginetest.DB) furnished {
	t.Helper()
	server, private := privatePostgres(t, nil)
	db := enginetest.NewDB(t, private)
	db.Exec(`CREATE ROLE keeper; CREATE ROLE deputy; CREATE ROLE "a reader"; GRANT ALL ON SCHEMA public TO keeper;
		CREATE TABLE kinds (id int PRIMARY KEY); INSERT INTO kinds VALUES (1);
		CREATE TABLE items (
			id int GENERATED ALWAYS AS IDENTITY (START 5000 INCREMENT 2) CONSTRAINT "items' key" PRIMARY KEY WITH (fillfactor = 80), dropped int,
			name text COLLATE "C" NOT NULL CONSTRAINT one_name UNIQUE DEFERRABLE, qty int DEFAULT 1 CONSTRAINT positive CHECK (qty > 0),
			kind int DEFAULT 1 REFERENCES kinds, ticket serial, twice int GENERATED ALWAYS AS (2 * qty) STORED, EXCLUDE (ticket WITH =)
		) WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.01, toast.autovacuum_enabled = true);
		ALTER TABLE items DROP dropped, ADD CONSTRAINT unproved CHECK (qty < 0 OR id > 0) NOT VALID, ALTER name SET STORAGE EXTERNAL,
			ALTER qty SET STATISTICS 50, ALTER qty SET (n_distinct = 5), ENABLE ROW LEVEL SECURITY, OWNER TO keeper;
		CREATE INDEX partial ON items (qty DESC NULLS LAST) INCLUDE (name) WHERE qty > 5;
		CREATE UNIQUE INDEX "On Expression" ON items (lower(name) text_pattern_ops, id); ALTER INDEX "On Expression" ALTER 1 SET STATISTICS 7;
		CREATE UNIQUE INDEX by_ticket ON items (ticket); CREATE INDEX hashed ON items USING hash (name);
		ALTER TABLE items CLUSTER ON by_ticket, REPLICA IDENTITY USING INDEX by_ticket;
		CREATE STATISTICS related ON id, qty FROM items;
		CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
		CREATE TRIGGER awake BEFORE UPDATE OF qty ON items FOR EACH ROW WHEN (NEW.qty > 100) EXECUTE FUNCTION pass();
		CREATE CONSTRAINT TRIGGER asleep AFTER INSERT ON items DEFERRABLE FOR EACH ROW EXECUTE FUNCTION pass(); ALTER TABLE items DISABLE TRIGGER asleep;
		CREATE RULE heard AS ON DELETE TO items DO ALSO NOTIFY deleted;
		CREATE POLICY few ON items AS RESTRICTIVE FOR UPDATE TO "a reader", deputy USING (qty < 9) WITH CHECK (kind IN (SELECT id FROM kinds));
		CREATE VIEW seen WITH (security_barrier) AS SELECT i.id, name, qty FROM items i JOIN kinds k ON k.id = kind GROUP BY i.id;
		CREATE VIEW further AS TABLE seen; GRANT SELECT ON seen TO "a reader";
		GRANT SELECT, DELETE ON items TO deputy WITH GRANT OPTION; GRANT UPDATE (qty) ON items TO PUBLIC; REVOKE TRUNCATE ON items FROM keeper;
		SET ROLE deputy; GRANT SELECT ON items TO "a reader"; RESET ROLE; GRANT USAGE ON SEQUENCE items_id_seq TO deputy;
		COMMENT ON TABLE items IS 'it''s'; COMMENT ON COLUMN items.qty IS 'b'; COMMENT ON INDEX partial IS 'c'; COMMENT ON CONSTRAINT positive ON items IS 'd';
		COMMENT ON CONSTRAINT one_name ON items IS 'e'; COMMENT ON TRIGGER awake ON items IS 'f'; COMMENT ON POLICY few ON items IS 'g';
		COMMENT ON SEQUENCE items_id_seq IS 'h'; COMMENT ON STATISTICS related IS 'i'; COMMENT ON RULE heard ON items IS 'j'; COMMENT ON VIEW seen IS 'k';
		SELECT nextval('items_id_seq');
		ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO "a reader"`)
	return furnished{enginetest.Join(source, db), func() string {
		dump, err := exec.CommandContext(t.Context(), filepath.Join(server.BinDir(), "pg_dump"), "--schema-only", "--exclude-table=_rowferry_*", db.URL).CombinedOutput()
		if err != nil {
			t.Fatalf("pg_dump: %v\n%s", err, dump)
		}
		return regexp.MustCompile(`(?m)^\\.*`).ReplaceAllString(string(dump), "") + fmt.Sprint(db.Query("SELECT last_value, is_called FROM items_id_seq"))
	}}
}

func furnishMySQL(t *testing.T, source *enginetest.DB, engine *enginetest.Engine) furnished {
	t.Helper()
	// A swap waits for the transactions of every database.
	db := enginetest.NewDB(t, privateMySQL(t, engine))
	db.Exec("CREATE TABLE kinds (id int PRIMARY KEY)", "INSERT INTO kinds VALUES (1)", `CREATE TABLE items (
			id int AUTO_INCREMENT PRIMARY KEY, name varchar(100) NOT NULL COMMENT 'it''s', qty int DEFAULT 1, kind int DEFAULT 1, other int, twice int AS (2 * qty) STORED,
			UNIQUE KEY one_name (name), KEY falling (qty DESC, name(5)), CHECK (qty > 0),
			CONSTRAINT of_kind FOREIGN KEY (kind) REFERENCES kinds (id), FOREIGN KEY (other) REFERENCES kinds (id) ON DELETE SET NULL
		) AUTO_INCREMENT = 5000 COMMENT 'a table'`,
		`CREATE TRIGGER later BEFORE UPDATE ON items FOR EACH ROW BEGIN SET @seen = 'a\'b'; SET @more = 2; END`,
		"CREATE TRIGGER sooner BEFORE UPDATE ON items FOR EACH ROW PRECEDES later SET @seen = 1",
		"CREATE VIEW seen AS SELECT i.id, name, qty FROM items i JOIN kinds k ON k.id = kind")
	return furnished{enginetest.Join(source, db), func() string {
		return fmt.Sprint(db.Query("SHOW CREATE TABLE items"), db.Query("SHOW CREATE VIEW seen"), db.Query(`SELECT trigger_name, event_object_table, action_order,
			action_statement, sql_mode, definer, collation_connection FROM information_schema.triggers WHERE trigger_schema = DATABASE() ORDER BY 1`))
	}}
}

func furnishSQLite(t *testing.T, source *enginetest.DB) furnished {
	t.Helper()
	db := enginetest.NewDB(t, sqlite)
	db.Exec(`CREATE TABLE kinds (id integer PRIMARY KEY); INSERT INTO kinds VALUES (1);
		CREATE TABLE "items" (id integer PRIMARY KEY AUTOINCREMENT, name text NOT NULL UNIQUE, qty int DEFAULT 1 CHECK (qty > 0), kind int DEFAULT 1 REFERENCES kinds, twice AS (2 * qty));
		INSERT INTO sqlite_sequence VALUES ('items', 5000);
		CREATE INDEX partial ON items (lower(name), qty DESC) WHERE qty > 5;
		CREATE TRIGGER awake AFTER UPDATE ON items BEGIN UPDATE kinds SET id = id; END;
		CREATE VIEW seen AS SELECT i.id, name, qty FROM items i JOIN kinds k ON k.id = kind`)
	return furnished{enginetest.Join(source, db), func() string {
		return fmt.Sprint(db.Query(`SELECT name, tbl_name, sql FROM sqlite_schema WHERE tbl_name NOT LIKE '\_rowferry%' ESCAPE '\' ORDER BY 1`), db.Query("SELECT * FROM sqlite_sequence"))
	}}
}

func (f furnished) hasCatalog(want string) {
	f.Helper()
	lines := func(text string) (rows []row) {
		for line := range strings.Lines(strings.ReplaceAll(text, `\n`, "\n")) {
			rows = append(rows, row{line})
		}
		return rows
	}
	enginetest.SameRows(f, "the catalog", lines(f.catalog()), lines(want))
}

// poll reads the table and its view, all of whose rows must have the same qty.
func (f furnished) poll() (stop func()) {
	var stops []func()
	for _, name := range []string{"items", "seen"} {
		stops = append(stops, enginetest.Repeat(f, func(ctx context.Context) error {
			var rows, versions int
			if err := f.Target.SQL.QueryRowContext(ctx, "SELECT COUNT(*), COUNT(DISTINCT qty) FROM "+name).Scan(&rows, &versions); err != nil {
				return err
			}
			if rows != 2000 || versions != 1 {
				return fmt.Errorf("a reader saw %d rows of %d versions in %s", rows, versions, name)
			}
			time.Sleep(2 * time.Millisecond)
			return nil
		}))
	}
	return func() { stops[0](); stops[1]() }
}

// eachRenamingEngine runs a subtest for the engines that swap by renaming.
func eachRenamingEngine(t *testing.T, test func(t *testing.T, engine *enginetest.Engine)) {
	t.Helper()
	t.Parallel()
	for _, engine := range engines {
		if slices.Contains([]*enginetest.Engine{postgres, mariadb, mysql, sqlite}, engine) && engine.TakesPart(t.Name()) {
			t.Run(engine.Name, func(t *testing.T) { test(t, engine) })
		}
	}
}

func TestReadersNeverNoticeSwaps(t *testing.T) {
	eachRenamingEngine(t, func(t *testing.T, target *enginetest.Engine) {
		f := furnish(t, target)
		before, stop := f.catalog(), f.poll()
		swaps := 4
		if enginetest.Exhaustive {
			swaps = 8
		}
		for range swaps {
			f.Source.Exec("UPDATE items SET qty = qty + 1")
			if !f.Sync(counts{Updated: 2000})[0].Swapped {
				t.Fatal("the table was not swapped")
			}
		}
		f.Run("rollback").Succeeded(t)
		stop()
		f.Target.Yields("SELECT DISTINCT qty FROM seen", row{fmt.Sprint(swaps)})
		f.hasCatalog(before)
		// The swapped-out table must keep no foreign key that would block a delete in its parent.
		f.Target.Exec("UPDATE items SET kind = NULL", "DELETE FROM kinds")
	})
}

func TestKillDuringSwap(t *testing.T) {
	eachRenamingEngine(t, func(t *testing.T, target *enginetest.Engine) {
		f := furnish(t, target)
		before, stop := f.catalog(), f.poll()
		random := enginetest.Random(t)
		stride := 0.45
		if enginetest.Exhaustive {
			stride = 0.15
		}
		// Each run has work to do, so the kills sweep through all phases of a swap, one after another.
		for delay, finished := 10*time.Millisecond, 0; finished < 3; delay += time.Duration(random.Float64() * stride * float64(delay)) {
			f.Source.Exec("UPDATE items SET qty = qty + 1")
			run := start(t, f.Args("sync"))
			time.Sleep(delay)
			if !run.stop() {
				run.wait().Succeeded(t)
				finished++
				f.Equal(items)
			}
		}
		f.Run("sync").Succeeded(t)
		stop()
		f.Converge(counts{}, items)
		f.hasCatalog(before)
	})
}

func begin(t *testing.T, db *enginetest.DB, statement string) *sql.Tx {
	t.Helper()
	tx, err := db.SQL.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	must(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.ExecContext(t.Context(), statement)
	must(t, err)
	return tx
}

func TestSwapWaitsForOthers(t *testing.T) {
	for _, target := range []*enginetest.Engine{postgres, mariadb} {
		t.Run(target.Name, func(t *testing.T) {
			f := furnish(t, target)
			f.Source.Exec("UPDATE items SET qty = 2")
			// This one has not touched the table, and would find the new one empty.
			f.Target.Exec("CREATE TABLE other (id int)")
			older := begin(t, f.Target, "SELECT * FROM other")
			time.Sleep(150 * time.Millisecond) // InnoDB lists its transactions anew only after a pause.
			f.With("--swap-deadline", "300ms").Refused("deadline", "older transactions", "session")
			must(t, older.Rollback())

			reader, err := f.Target.SQL.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
			must(t, err)
			_, err = reader.ExecContext(t.Context(), "SELECT * FROM items WHERE id = 1")
			must(t, err)
			stop := f.poll()
			f.With("--swap-deadline", "300ms").Refused("deadline", "lock", "items")
			if target == postgres {
				f.With("--swap-deadline", "300ms", "--end-blockers").Sync(counts{Updated: 2000})
				if reader.Commit() == nil {
					t.Error("the blocker was not ended")
				}
			} else {
				time.AfterFunc(500*time.Millisecond, func() { _ = reader.Commit() })
				f.Sync(counts{Updated: 2000})
			}
			stop()
		})
	}
}

func TestSwapRefusesWhatItWouldLose(t *testing.T) {
	for fact, sql := range map[string]string{
		"foreign key":              "CREATE TABLE child (id int REFERENCES items)",
		"publication feed":         "CREATE PUBLICATION feed FOR TABLE items",
		"materialized view public": "CREATE MATERIALIZED VIEW frozen AS SELECT id FROM items",
		"function public.lines":    "CREATE FUNCTION lines() RETURNS SETOF items LANGUAGE sql AS 'TABLE items'",
	} {
		t.Run(fact, func(t *testing.T) {
			p := newPair(t, sqlite, postgres)
			p.Seed(items, itemRows(1, 5)...)
			p.Target.Exec(sql)
			p.Source.Exec("UPDATE items SET qty = 9 WHERE id = 1")
			p = p.With("--mode", "swap")
			p.Run("check").Failed(t, fact)
			p.Refused("cannot be swapped", fact, "--fallback merge")
			if p.With("--fallback", "merge").Sync(counts{Updated: 1})[0].Swapped {
				t.Error("the table was swapped")
			}
		})
	}
}

func TestSwapKeepsWhatOthersWriteMeanwhile(t *testing.T) {
	t.Parallel()
	_, private := privatePostgres(t, nil)
	p := enginetest.NewPair(t, sqlite, private).With("--mode", "swap", "--scope", "id < 100")
	p.Seed(items, itemRows(1, 5)...)
	p.Source.Exec("UPDATE items SET qty = 9 WHERE id = 1")
	older := begin(t, p.Target, "SELECT 1")
	run := start(t, p.Args("sync"))
	run.await(t, "the shadow to be built", func() bool {
		return len(p.Target.List("SELECT 1 FROM pg_indexes WHERE indexname LIKE '_rowferry_new%'")) > 0
	})
	p.Target.Insert(items, itemRows(100, 100)...)
	must(t, older.Rollback())
	run.wait().Wrote(t, counts{Updated: 1})
	p.Target.Holds(items, append(p.Source.Rows(items), itemRows(100, 100)...)...)
}

func TestSwapLosesNothingSilently(t *testing.T) {
	p := newPair(t, sqlite, postgres)
	swapping := p.With("--mode", "swap")
	swapping.Seed(items, itemRows(1, 3)...)
	p.Source.Exec("UPDATE items SET qty = 9")
	streamOfItems(p, "    to: {connection: dst, mode: swap, before: [DELETE FROM items WHERE id = 3]}").Run("sync").Failed(t, "before SQL")
	p.Target.Holds(items, itemRows(1, 3)...)

	swapping.Sync(counts{Updated: 3})
	p.Target.Exec("ALTER TABLE items RENAME qty TO amount")
	p.Run("rollback").Failed(t, "amount", "qty", "rename")
	p.Target.Yields("SELECT DISTINCT amount FROM items", row{"9"})
}
