package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/testing/enginetest"
)

func TestWhatIsLeftOutShowsNoMaskedValue(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, postgres, postgres)
	p.Source.Exec("CREATE TABLE t (id int CHECK (id <> 99), ssn text DEFAULT 'SECRET' CHECK (ssn <> 'SECRET'), pin int DEFAULT 47114711 CHECK (pin <> 47114711)) PARTITION BY LIST (ssn)",
		"CREATE TABLE t1 PARTITION OF t FOR VALUES IN ('SECRET')", "CREATE INDEX ON t (id) WHERE ssn = 'SECRET'", "COMMENT ON COLUMN t.ssn IS 'As in SECRET'",
		"CREATE VIEW v AS SELECT id FROM t WHERE pin = 47114711", "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$SELECT id FROM t WHERE ssn = 'SECRET'$$",
		"CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'SELECT 42'")
	p = p.Job(`
  all: {from: {connection: src, tables: ["*"]}, steps: [{derive: {ssn: "'x'"}}, {drop: [pin]}], to: {connection: dst, create: full}}`)
	for _, command := range []string{"check", "sync"} {
		outcome := p.Run(command)
		listed := leftOutOf(t, outcome)
		isListed(t, listed, "CHECK ((ssn <> '...'::text))", "ssn is not copied")
		isListed(t, listed, "CHECK ((pin <> ...))", "pin is not copied")
		isListed(t, listed, "SELECT 42", "no code")
		if all := outcome.Stdout + outcome.Stderr + strings.Join(dumpOf(t, p.Target), "\n"); strings.Contains(all, "SECRET") || strings.Contains(all, "47114711") {
			t.Errorf("a masked value is shown: %s", all)
		}
	}
}

func TestAPasswordInADefinitionIsNotShown(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, postgres, postgres).With("--create", "full")
	p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, pwd varchar(30) DEFAULT 'Q7Z9X3W1', pwd_pin int DEFAULT 47114711)", "CREATE VIEW v AS SELECT id, 'user=u password=Q7Z9X3W1' AS link FROM t",
		"CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$BEGIN PERFORM dblink_connect('user=u password=Q7Z9X3W1'); END$$",
		"CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
		"CREATE TRIGGER sealed BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION g('encrypt', 'Q7Z9X3W1')")
	for _, command := range []string{"check", "sync"} {
		outcome := p.Run(command)
		listed := leftOutOf(t, outcome)
		isListed(t, listed, "g('...', '...')", "no code")
		isListed(t, listed, "RETURN NEW", "no code")
		lacks(t, "the output", outcome.Stdout+outcome.Stderr, "Q7Z9X3W1")
		lacks(t, "the output", outcome.Stdout+outcome.Stderr, "47114711")
	}
	p.Target.Yields("INSERT INTO t VALUES (1) RETURNING pwd", row{"Q7Z9X3W1"})
}

func TestSequencesOfTheUsersOwnSchemaFollowTheSource(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, postgres, postgres).With("--create", "full")
	schema := []string{"CREATE SEQUENCE ids", "CREATE SEQUENCE numbers", "CREATE TABLE t (id int PRIMARY KEY, code text DEFAULT 'N' || nextval('numbers'))"}
	p.Source.Exec(append(schema, "INSERT INTO t VALUES (nextval('ids')), (nextval('ids'))")...)
	p.Target.Exec(schema...)
	p.Sync(counts{Inserted: 2})
	p.Target.Yields("INSERT INTO t VALUES (nextval('ids')) RETURNING *", row{"3", "N3"})
}

func TestAnIndexThatTheUserHasReplacedStays(t *testing.T) {
	t.Parallel()
	for _, create := range []string{"basic", "full"} {
		p := enginetest.NewPair(t, sqlite, sqlite).With("--create", create)
		p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, a int, b int)", "CREATE INDEX wider ON t (a)", "CREATE INDEX stricter ON t (b)", "CREATE INDEX same ON t (b, a)")
		p.Sync(counts{})
		drops := []string{"DROP INDEX wider", "DROP INDEX stricter"}
		p.Target.Exec(append(drops, "CREATE INDEX wider ON t (a, id)", "CREATE UNIQUE INDEX stricter ON t (b)")...)
		p.Source.Exec(append(drops, "DROP INDEX same")...)
		p.Sync(counts{})
		p.Target.Yields("SELECT name FROM pragma_index_list('t') WHERE name IN ('wider', 'stricter', 'same')", row{"wider"}, row{"stricter"})
	}
}

func TestAViewOrACheckThatTheUserHasReplacedStays(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, postgres, postgres).With("--create", "full")
	p.Source.Exec("CREATE TABLE t (id int PRIMARY KEY, a int CONSTRAINT stricter CHECK (a > 0), b varchar(5) CONSTRAINT restored CHECK (b IN ('x', 'y')))",
		"ALTER TABLE t ADD CONSTRAINT validated CHECK (a < 50) NOT VALID", "CREATE VIEW theirs AS SELECT id FROM t", "CREATE VIEW ours AS SELECT id FROM t")
	p.Sync(counts{})
	// The server words this check otherwise once it has been through a dump.
	dumped := p.Target.Query("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'restored'")[0][0]
	p.Target.Exec("CREATE OR REPLACE VIEW theirs AS SELECT id, a FROM t", "ALTER TABLE t DROP CONSTRAINT stricter, DROP CONSTRAINT restored",
		"ALTER TABLE t ADD CONSTRAINT stricter CHECK (a > 5), ADD CONSTRAINT restored "+dumped, "ALTER TABLE t VALIDATE CONSTRAINT validated")
	p.Source.Exec("DROP VIEW theirs, ours", "ALTER TABLE t DROP CONSTRAINT stricter, DROP CONSTRAINT restored, DROP CONSTRAINT validated")
	if outcome := p.Run("sync"); outcome.Notices("so it stays") != 2 {
		t.Errorf("want two notices in %v", outcome)
	}
	p.Target.Yields("SELECT conname FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'c' UNION ALL SELECT viewname FROM pg_views WHERE schemaname = 'public'",
		row{"stricter"}, row{"theirs"})
}

func TestASQLiteKeyIsBuiltAfterAColumnHasBeenAdded(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, sqlite, sqlite).With("--create", "full")
	p.Source.Exec("PRAGMA foreign_keys = OFF; CREATE TABLE t (id integer PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id)); INSERT INTO t VALUES (1, 7)")
	p.Sync(counts{Inserted: 1})
	const keys = "SELECT count(*) FROM pragma_foreign_key_list('t')"
	p.Target.Yields(keys, row{"0"})
	p.Source.Exec("ALTER TABLE t ADD COLUMN note text", "UPDATE t SET boss = 1")
	p.Sync(counts{Updated: 1})
	p.Target.Yields(keys, row{"1"})
}

func TestADomainGoesWithoutACheckThatHasEffects(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, postgres, postgres).With("--create", "full")
	p.Source.Exec("CREATE DOMAIN d AS int CONSTRAINT acts CHECK (lo_create(0) > 0) CONSTRAINT positive CHECK (VALUE > 0)",
		"CREATE TABLE t (id int PRIMARY KEY, n d)", "INSERT INTO t VALUES (1, 1)")
	isListed(t, leftOutOf(t, p.Run("sync")), "lo_create", "VOLATILE")
	p.Target.Yields("SELECT count(*) FROM pg_largeobject_metadata", row{"0"})
	p.Target.Yields("SELECT conname FROM pg_constraint WHERE contypid = 'd'::regtype", row{"positive"})
}

func TestRightsAndRareSettingsAreListedUnlessTheTargetHasThem(t *testing.T) {
	t.Parallel()
	p := enginetest.NewPair(t, postgres, postgres).With("--create", "full", "--table", "s.*")
	p.Source.Exec("CREATE SCHEMA s", `CREATE DOMAIN s.d AS text COLLATE "C"`, `CREATE TYPE s.r AS (a text COLLATE "C")`, "CREATE SEQUENCE s.q",
		"CREATE TABLE s.t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY WITH (fillfactor = 70), d s.d, r s.r)",
		"CREATE INDEX i ON s.t ((id + 1))", "CREATE STATISTICS s.pair ON id, d FROM s.t")
	rights := []string{"GRANT USAGE ON SCHEMA s TO pg_monitor", "ALTER TABLE s.t OWNER TO pg_monitor", "ALTER SEQUENCE s.q OWNER TO pg_monitor", "GRANT USAGE ON SEQUENCE s.t_id_seq TO PUBLIC"}
	settings := []string{"ALTER INDEX s.i ALTER COLUMN 1 SET STATISTICS 50", "COMMENT ON SEQUENCE s.t_id_seq IS 'a'", "COMMENT ON STATISTICS s.pair IS 'b'"}
	p.Source.Exec(slices.Concat(rights, settings, []string{"ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO PUBLIC"})...)
	rest := append(slices.Clone(settings), "IN SCHEMA s GRANT SELECT ON TABLES TO PUBLIC", "fillfactor", `s.d COLLATE "C"`, `s.r.a COLLATE "C"`)
	listsOnly := func(definitions []string) {
		listed := leftOutOf(t, p.Run("sync"))
		for _, definition := range definitions {
			isListed(t, listed, definition, "")
		}
		if len(listed) != len(definitions) {
			t.Errorf("want %d parts listed: %+v", len(definitions), listed)
		}
	}
	listsOnly(slices.Concat(rights, rest))
	p.Target.Exec(rights...)
	listsOnly(rest)
}
