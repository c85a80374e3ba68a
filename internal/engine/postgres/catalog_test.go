package postgres_test

import (
	"testing"

	"github.com/rowferry/rowferry/internal/engine"
)

func TestReferencesAreNotRepeatedForPartitions(t *testing.T) {
	f := newFixture(t, `CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (9); CREATE TABLE high PARTITION OF parent DEFAULT;
		CREATE SCHEMA other;
		CREATE TABLE other.child (up int CONSTRAINT a REFERENCES parent ON DELETE CASCADE) PARTITION BY RANGE (up);
		CREATE TABLE other.part PARTITION OF other.child DEFAULT;
		CREATE TABLE direct (up int CONSTRAINT z REFERENCES low ON UPDATE SET NULL)`)
	up, id := []string{"up"}, []string{"id"}
	child := engine.Reference{Child: engine.TableName{Schema: "other", Name: "child"}, Columns: up, ParentColumns: id, OnDelete: true}
	direct := engine.Reference{Child: engine.TableName{Schema: "public", Name: "direct"}, Columns: up, ParentColumns: id, OnUpdate: true}
	same(t, "parent", f.table("parent").References, []engine.Reference{child, direct})
	same(t, "high", f.table("high").References, []engine.Reference{child})
	same(t, "direct", f.table("direct").Referenced, false)
}

func TestHeirsSnapshotsAndBits(t *testing.T) {
	f := newFixture(t, `CREATE DOMAIN flags AS bit(3); CREATE TABLE t (a bit(4), b varbit(9), c flags, d bit(2)[]);
		CREATE TABLE heir () INHERITS (t); CREATE TABLE later () INHERITS (heir);
		CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
		CREATE TABLE parted (id int) PARTITION BY RANGE (id); CREATE FOREIGN TABLE far PARTITION OF parted DEFAULT SERVER nowhere;
		CREATE VIEW over AS TABLE parted; CREATE VIEW higher AS TABLE over; CREATE VIEW near AS TABLE t`)
	same(t, "heirs", f.table("t").Heirs, []engine.TableName{{Schema: "public", Name: "heir"}, {Schema: "public", Name: "later"}})
	same(t, "a partitioned table's heirs", f.table("parted").Heirs, nil)
	same(t, "bits", engine.Map(f.table("t").Columns, func(c engine.Column) int { return c.Bits }), []int{4, engine.VaryingBits, 3, 0})
	for name, want := range map[string]bool{"t": false, "near": false, "far": true, "parted": true, "higher": true} {
		same(t, name+" has no snapshot", f.table(name).NoSnapshot, want)
	}
}

func TestTargetVersionsOutlastTheCommit(t *testing.T) {
	f := newFixture(t, "SELECT")
	digest := func(name string) [2]string {
		table := f.table(name)
		fingerprint, err := f.conn.Fingerprint(t.Context(), engine.FingerprintRequest{Table: table, Key: table.Columns[:1], ByVersion: true, OfTarget: true})
		f.must(err)
		rows, err := f.conn.(engine.TextQuerier).Texts(t.Context(), "SELECT sum("+fingerprint.Row+") FROM "+name)
		f.must(err)
		return [2]string{fingerprint.Basis, rows[0][0]}
	}
	var within [2]string
	f.must(f.conn.Transact(t.Context(), func() error {
		f.must(f.write("CREATE TABLE shadow AS SELECT generate_series(1, 9) AS id, 0 AS v"))
		digest("shadow")
		f.must(f.conn.Transact(t.Context(), func() error {
			return f.write("ALTER TABLE shadow ALTER v TYPE bigint", "UPDATE shadow SET v = 1 WHERE id = 3")
		}))
		within = digest("shadow")
		return f.write("ALTER TABLE shadow RENAME TO t", "ALTER TABLE t ADD PRIMARY KEY (id)")
	}))
	f.exec("VACUUM FREEZE t")
	same(t, "after the commit", digest("t"), within)
	f.exec("UPDATE t SET v = 2 WHERE id = 4")
	if digest("t")[1] == within[1] {
		t.Error("an update left the fingerprints as they were")
	}
}

func TestPoliciesBeneathViewsAndQueries(t *testing.T) {
	f := newFixture(t, `CREATE ROLE tenant LOGIN PASSWORD 'tenant';
		CREATE TABLE open (id int); CREATE TABLE guarded (id int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
		CREATE VIEW exempt AS TABLE guarded; CREATE VIEW owned AS TABLE guarded; ALTER VIEW owned OWNER TO tenant; CREATE VIEW above AS TABLE owned;
		CREATE FUNCTION ids() RETURNS SETOF int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE guarded; END';
		CREATE FUNCTION all_ids() RETURNS SETOF int STABLE SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE guarded; END';
		CREATE VIEW called AS SELECT ids(); CREATE VIEW trusted AS SELECT all_ids();
		GRANT SELECT ON ALL TABLES IN SCHEMA public TO tenant`).as("tenant")
	for name, want := range map[string]bool{"open": false, "guarded": true, "exempt": false, "owned": true, "above": true, "called": true, "trusted": false} {
		same(t, name+" is filtered", f.table(name).Filtered, want)
	}
	for query, want := range map[string]bool{
		"SELECT lower('A') FROM open, exempt": false, "SELECT FROM open WHERE id IN (TABLE guarded)": true, "TABLE called": true, "SELECT ids()": true,
	} {
		sql, err := engine.ParseSQL(f.db, query, nil)
		f.must(err)
		table := &engine.Table{Name: engine.TableName{Name: "q"}, Query: sql}
		f.must(f.conn.(engine.QueryRunner).DescribeQuery(t.Context(), table))
		same(t, query+" is filtered", table.Filtered, want)
	}
}
