package postgres

import (
	"context"
	"fmt"

	"github.com/rowferry/rowferry/internal/engine"
)

func (c *conn) Fingerprint(ctx context.Context, request engine.FingerprintRequest) (_ *engine.Fingerprint, err error) {
	key := c.db.keyHash(request.Key)
	fingerprint := &engine.Fingerprint{Leaf: func(n int) string { return fmt.Sprintf("(%s & %d)", key, n-1) }}
	if request.ByVersion {
		if fingerprint.Basis, err = c.versionBasis(ctx, request); err != nil {
			return nil, err
		}
		seed := key
		if len(request.Key) == 0 {
			// The rows of one transaction share a version, and differ only in their place.
			seed = "hashtidextended(ctid, tableoid::int8)"
		}
		fingerprint.Row = fmt.Sprintf("hashint8extended(%s, %s)", rowVersion, seed)
		return fingerprint, nil
	}
	fingerprint.Row = c.db.rowHash(request.Table.Columns)
	if request.Expression != "" {
		fingerprint.Row = recordHash(engine.UserSQL(request.Expression)+"::text", key)
	}
	// The hash functions differ between processors, and may between releases. Text is hashed as it is stored.
	err = c.pgx.QueryRow(ctx, "SELECT hashtextextended('rowferry', 1) || getdatabaseencoding()::text").Scan(&fingerprint.Basis)
	return fingerprint, classify(err)
}
