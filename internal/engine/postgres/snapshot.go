package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rowferry/rowferry/internal/engine"
)

// snapshot is exported by its first connection and imported by the others.
type snapshot struct {
	view engine.View
	id   string
	// entered is set once that is known, and the view's tables are among the holds.
	entered bool
	holds   holds
	// position and began place a logged view.
	position engine.Position
	began    time.Time
	versions versions
}

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"

// mostEntries limits the snapshots that are given up at once because a table was reloaded just then.
const mostEntries = 3

func (s *snapshot) enter(ctx context.Context, c *conn) error {
	if c.snapshot = s; s.entered {
		return s.join(ctx, c)
	}
	tables := append(quoteTables(s.view.Tables), c.tablesOf(ctx, s.view.Queries)...)
	hold, err := c.spellHold(ctx, tables)
	if err != nil {
		return err
	}
	s.holds.add(tables, hold)
	if s.entered = s.view.Moment != ""; s.entered {
		return s.join(ctx, c)
	}
	err = s.begin(ctx, c, hold)
	for entries := 1; errors.Is(err, errRewritten) && entries < mostEntries; entries++ {
		if err = c.run(ctx, "ROLLBACK"); err == nil {
			err = s.begin(ctx, c, hold)
		}
	}
	if err != nil {
		return err
	}
	c.held = s.holds.count()
	err = c.pgx.QueryRow(ctx, "SELECT pg_export_snapshot(), transaction_timestamp()").Scan(&s.id, &s.began)
	s.entered = err == nil
	return classify(err)
}

func (s *snapshot) begin(ctx context.Context, c *conn, hold string) (err error) {
	c.depth = 1
	if s.view.Logged {
		err = s.beginLogged(ctx, c, hold)
	} else {
		err = c.run(ctx, beginReading+hold)
	}
	if err != nil || hold == "" {
		return err
	}
	return c.refuseRewritten(ctx)
}

func (s *snapshot) join(ctx context.Context, c *conn) error {
	c.depth = 1
	if err := c.run(ctx, beginReading+"SET TRANSACTION SNAPSHOT "+engine.Literal(s.id)); err != nil {
		return err
	}
	return c.catchUp(ctx)
}

// Moment implements engine.Joinable.
func (c *conn) Moment() (string, error) { return c.snapshot.id, nil }

// beginLogged takes the snapshot of a temporary slot, the only kind whose place in the WAL is known.
// Making one waits for open transactions, which may be waiting for a lock, so ours have to follow it.
func (s *snapshot) beginLogged(ctx context.Context, c *conn, hold string) error {
	link, err := c.db.replicate(ctx, &c.Meter)
	if err != nil {
		return err
	}
	defer link.Close(ctx)
	name := fmt.Sprintf("rowferry_snapshot_%d", link.PID())
	slot, err := pglogrepl.CreateReplicationSlot(ctx, link, name, "pgoutput", pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return classify(err)
	}
	lsn, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if s.position = positionOf(lsn); err == nil {
		err = c.run(ctx, beginReading+"SET TRANSACTION SNAPSHOT "+engine.Literal(slot.SnapshotName)+";"+hold)
	}
	if err != nil {
		return err
	}
	return classify(pglogrepl.DropReplicationSlot(ctx, link, name, pglogrepl.DropReplicationSlotOptions{}))
}

// Place implements engine.Placed.
func (c *conn) Place(context.Context) (engine.Position, time.Time, error) {
	return c.snapshot.position, c.snapshot.began, nil
}
