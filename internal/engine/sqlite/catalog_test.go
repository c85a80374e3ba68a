package sqlite_test

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/sqlite"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestTriggersOfOtherTablesAreNotSkipped(t *testing.T) {
	ctx := t.Context()
	db, err := sqlite.Open(ctx, "sqlite:"+filepath.Join(t.TempDir(), "test.db"), engine.Write)
	must(t, err)
	conn, err := db.Writers().Open(ctx)
	must(t, err)
	defer conn.Close()
	must(t, engine.ExecAll(ctx, conn, "CREATE TABLE log (name)", "CREATE TABLE t (id INTEGER PRIMARY KEY)", "CREATE TABLE child (up REFERENCES T ON UPDATE CASCADE)",
		"CREATE TRIGGER skipped AFTER INSERT ON T BEGIN INSERT INTO log VALUES ('t' || new.id); END",
		"CREATE TRIGGER kept AFTER INSERT ON child BEGIN INSERT INTO log VALUES ('child'); END"))
	table, err := engine.DescribeOne(ctx, conn, engine.TableName{Name: "t"})
	must(t, err)
	same(t, "triggers", table.Triggers, []string{"trigger skipped"})
	same(t, "references", table.References, []engine.Reference{
		{Child: engine.TableName{Name: "child"}, Columns: []string{"up"}, ParentColumns: []string{"id"}, OnUpdate: true},
	})

	must(t, conn.Transact(ctx, func() error {
		// A target's fingerprint can be had in the transaction that writes it.
		fingerprint, err := conn.Fingerprint(ctx, engine.FingerprintRequest{Table: table, Key: table.Columns, Named: true, OfTarget: true})
		must(t, err)
		return conn.(engine.TriggerSkipper).SkipTriggers(ctx, []*engine.Table{table}, func() error {
			return engine.ExecAll(ctx, conn, "INSERT INTO t VALUES (1)", "INSERT INTO child VALUES (1)", "SELECT "+db.Sum(fingerprint.Row)+" FROM t")
		})
	}))
	must(t, engine.ExecAll(ctx, conn, "INSERT INTO t VALUES (2)"))
	logged, err := conn.(engine.TextQuerier).Texts(ctx, "SELECT name FROM log")
	must(t, err)
	same(t, "what ran", logged, [][]string{{"child"}, {"t2"}})
}
