package sqlserver

import (
	"context"
	"errors"

	"github.com/rowferry/rowferry/internal/engine"
)

// The snapshot ends with the connection. DDL on a table that it reads fails the
// read with a transient error, so no lock is needed.
const beginSnapshot = "SET TRANSACTION ISOLATION LEVEL SNAPSHOT; BEGIN TRANSACTION"

// Readers gives one connection where there are snapshots, since two cannot share one.
func (db *database) Readers(view engine.View) (readers engine.Connector) {
	snapshot := db.facts.snapshots && len(view.Tables)+len(view.Queries) > 0
	if snapshot {
		readers.Most = 1
	}
	var start place
	readers.Open = func(ctx context.Context) (engine.Conn, error) {
		c, err := db.connect(ctx)
		if err != nil {
			return nil, err
		}
		if snapshot {
			err = engine.ExecAll(ctx, c, beginSnapshot)
		}
		if view.Logged && start.position == "" && err == nil {
			start, err = c.findPlace(ctx)
		}
		if c.place, c.inSnapshot = start, snapshot; err != nil {
			return nil, errors.Join(err, c.Close())
		}
		return c, nil
	}
	return readers
}

// Moment implements engine.Joinable.
func (c *conn) Moment() (string, error) {
	if c.inSnapshot {
		return "", errors.New("the source cannot share a snapshot among connections; with snapshot=false in its URL, each segment is read as it is then")
	}
	return "", nil
}
