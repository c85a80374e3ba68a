package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowferry/rowferry/internal/engine"
)

// printing are the settings that fix how values are printed.
const printing = `('client_encoding', 'UTF8'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'), ('bytea_output', 'hex')`

// restorePrinting follows a user's script, which may have set them otherwise.
const restorePrinting = "SELECT set_config(name, wanted, true) FROM (VALUES " + printing + ") AS setting (name, wanted)"

// The next settings fix how text is read, and keep an index from giving only a sample of the rows. The
// others let a long run keep its snapshot and its locks, and let the server notice a client that has vanished.
const sessionSetup = `
SELECT set_config(name, wanted, false) FROM (VALUES ` + printing + `,
	('TimeZone', 'UTC'), ('xmloption', 'content'), ('array_nulls', 'on'), ('standard_conforming_strings', 'on'),
	('quote_all_identifiers', 'off'), ('gin_fuzzy_search_limit', '0'), ('jit', 'off'),
	('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'), ('transaction_timeout', '0'),
	('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3'),
	('client_connection_check_interval', CASE WHEN version() ~* 'linux' THEN '500' ELSE '0' END)
) AS setting (name, wanted) WHERE current_setting(name, true) IS NOT NULL`

var errPooled = errors.New("the address is that of a connection pooler in transaction or statement mode, where settings, locks and " +
	"snapshots do not last; connect to the server itself, or through a pool in session mode")

const (
	// In a busy pool, chance could hide the sharing in any one round.
	poolingRounds = 5
	// A pool that shares sessions has one to spare at once, since ours is idle.
	secondSessionPatience = 2 * time.Second
)

// refusePooling fails if a connection has no session of its own. It comes before
// sessionSetup, so that no other client of a pool is left with our settings.
func (c *conn) refusePooling(ctx context.Context) error {
	// A pooler makes up the process number that it greets a client with.
	process, err := simpleQuerier{c.pgx.PgConn()}.Texts(ctx, "SELECT pg_backend_pid()")
	if err != nil || process[0][0] == strconv.FormatUint(uint64(c.pgx.PgConn().PID()), 10) {
		return err
	}
	mark := rand.Text()
	if err := c.run(ctx, "SET rowferry.session = "+engine.Literal(mark)); err != nil {
		return err
	}
	isMarked := func(ctx context.Context, asker engine.TextQuerier) (bool, error) {
		rows, err := asker.Texts(ctx, "SELECT current_setting('rowferry.session', true)")
		return err == nil && rows[0][0] == mark, err
	}
	// Without a second connection, what the first one sees has to do.
	brief, cancel := context.WithTimeout(ctx, secondSessionPatience)
	defer cancel()
	other, otherErr := pgconn.ConnectConfig(brief, &c.db.config.Config)
	if otherErr == nil {
		defer other.Close(brief)
	}
	for range poolingRounds {
		shared := false
		if otherErr == nil {
			shared, otherErr = isMarked(brief, simpleQuerier{other})
		}
		// Twice, or two clients that take turns could each keep one of two sessions that are handed out in turn.
		for range 2 {
			kept, err := isMarked(ctx, simpleQuerier{c.pgx.PgConn()})
			if err != nil {
				return err
			}
			if shared || !kept {
				return errPooled
			}
		}
	}
	return nil
}
