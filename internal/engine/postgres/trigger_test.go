package postgres_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/engine"
)

const audited = `CREATE TABLE log (name text);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (TG_NAME); RETURN NULL; END';`

func trigger(name, table string) string {
	return "CREATE TRIGGER " + name + " AFTER INSERT ON " + table + " FOR EACH ROW EXECUTE FUNCTION note();"
}

// skipping runs statements without the triggers of table t.
func (f fixture) skipping(statements ...string) error {
	tables := []*engine.Table{f.table("t")}
	return f.conn.Transact(f.Context(), func() error {
		return f.conn.(engine.TriggerSkipper).SkipTriggers(f.Context(), tables, func() error { return f.write(statements...) })
	})
}

func (f fixture) logged() string {
	return f.text("SELECT coalesce(string_agg(name, ' '), '') FROM log")
}

func TestOwnerSkipsTriggers(t *testing.T) {
	f := newFixture(t, `CREATE ROLE keeper LOGIN PASSWORD 'keeper'; GRANT CREATE ON SCHEMA public TO keeper; SET LOCAL ROLE keeper;`+audited+`
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE t (id int REFERENCES parent DEFERRABLE) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (9); CREATE TABLE high PARTITION OF t DEFAULT;`+
		trigger("plain", "t")+trigger("ever", "low")+trigger("replica", "low")+trigger("off", "low")+trigger("kept", "parent")+`
		CREATE CONSTRAINT TRIGGER late AFTER INSERT ON low DEFERRABLE FOR EACH ROW EXECUTE FUNCTION note();
		CREATE RULE also AS ON INSERT TO t DO ALSO INSERT INTO log VALUES ('also');
		ALTER TABLE low ENABLE ALWAYS TRIGGER ever, ENABLE REPLICA TRIGGER replica, DISABLE TRIGGER off; ALTER TABLE high DISABLE TRIGGER plain`).as("keeper")
	same(t, "triggers", f.table("t").Triggers, []string{"trigger ever", "trigger late", "trigger plain", "rule also"})
	const states = "SELECT string_agg(tgenabled::text, '' ORDER BY oid) || (SELECT ev_enabled::text FROM pg_rewrite WHERE rulename = 'also') FROM pg_trigger"
	before := f.text(states)
	f.must(f.skipping("INSERT INTO t VALUES (1)", "INSERT INTO parent VALUES (1)"))
	same(t, "what ran", f.logged(), "kept")
	same(t, "an orphan's class", engine.ClassOf(f.skipping("INSERT INTO t VALUES (2)")), engine.Refused)
	same(t, "states", f.text(states), before)

	f.must(f.conn.Transact(t.Context(), func() error {
		f.must(f.write("INSERT INTO low VALUES (1)", "DELETE FROM log"))
		f.must(f.conn.(engine.TriggerDeferrer).FireDeferred(t.Context()))
		return f.write("UPDATE log SET name = name || ' was seen'")
	}))
	same(t, "what ran", f.logged(), "late was seen")
}

func TestOthersSkipTriggersAsReplicas(t *testing.T) {
	f := newFixture(t, audited+`CREATE TABLE t (id int); CREATE TABLE ever (id int); CREATE TABLE parent (id int PRIMARY KEY);
		CREATE TABLE child (id int REFERENCES parent); CREATE TABLE late (id int UNIQUE DEFERRABLE);`+
		trigger("a", "t")+trigger("b", "ever")+trigger("c", "child")+trigger("d", "late")+`ALTER TABLE ever ENABLE ALWAYS TRIGGER b;
		CREATE ROLE poser LOGIN PASSWORD 'poser'; CREATE ROLE guest LOGIN PASSWORD 'guest';
		GRANT ALL ON ALL TABLES IN SCHEMA public TO poser, guest; GRANT SET ON PARAMETER session_replication_role TO poser`)
	refused := func(err error, fact string) {
		t.Helper()
		if _, ok := errors.AsType[*engine.UnavailableError](err); !ok || !strings.Contains(err.Error(), fact) {
			t.Errorf("got %v, want a refusal that names %s", err, fact)
		}
	}
	refused(f.as("guest").conn.(engine.TriggerSkipper).CheckSkipping(t.Context(), f.table("t")), "owner")
	f = f.as("poser")
	for table, fact := range map[string]string{"ever": "trigger b", "child": "child_id_fkey", "late": "late_id_key"} {
		refused(f.conn.(engine.TriggerSkipper).CheckSkipping(t.Context(), f.table(table)), fact)
	}
	refused(f.skipping("INSERT INTO child VALUES (1)"), "child")
	f.must(f.skipping("INSERT INTO t VALUES (1)"))
	same(t, "what ran", f.logged(), "")
	f.must(f.write("INSERT INTO t VALUES (2)"))
	same(t, "what ran", f.logged(), "a")
}
