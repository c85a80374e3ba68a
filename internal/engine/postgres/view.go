package postgres

import "context"

// beneath pairs each of the relations $1 with itself and all that reading it reads: a view's tables, partitions and heirs.
const beneath = `
WITH RECURSIVE beneath (top, oid) AS (SELECT oid, oid FROM unnest($1::oid[]) AS oid UNION
	SELECT top, below.oid FROM beneath JOIN pg_class c USING (oid), LATERAL (
		SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid UNION ALL
		SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
		WHERE ev_class = c.oid AND ev_type = '1' AND c.relkind = 'v') below (oid))`

// overForeignTables gives those of some relations that read a foreign table, whose server knows nothing of our snapshot.
func (c *conn) overForeignTables(ctx context.Context, oids []uint32) (over []uint32, err error) {
	err = c.pgx.QueryRow(ctx, beneath+" SELECT ARRAY(SELECT top FROM beneath JOIN pg_class USING (oid) WHERE relkind = 'f')", oids).Scan(&over)
	return over, classify(err)
}

func (c *conn) describeViews(ctx context.Context, found relations) error {
	if len(found.views) == 0 {
		return nil
	}
	over, err := c.overForeignTables(ctx, found.views)
	for _, oid := range over {
		found.tables[oid].NoSnapshot = true
	}
	return err
}
