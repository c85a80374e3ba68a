package sqlserver

import (
	"context"
	"fmt"
	"time"

	"github.com/golang-sql/civil"

	"github.com/rowferry/rowferry/internal/engine/sqlconn"
)

// clock reads the times of commits, which the server keeps as its own clock showed them.
type clock struct {
	now  time.Time
	zone *time.Location
	// repeat is the stretch that the clock last showed twice, if it has been set back since it was last set forward.
	repeat repeat
}

// repeat is the hour, or so, that a clock shows twice when summer time ends.
type repeat struct {
	// at is the instant at which the clock was set back, by so much.
	at time.Time
	by time.Duration
	// turn is the first commit after that, or zero if the job has not come to one.
	turn lsn
}

// passes gives the two instants of a wall time that lies within the repeat.
func (r repeat) passes(wall time.Time) (first, second time.Time, within bool) {
	into := wall.Sub(wallTime(r.at))
	return r.at.Add(into - r.by).UTC(), r.at.Add(into).UTC(), 0 <= into && into < r.by
}

// wallTime labels what a clock shows as UTC, as the driver does.
func wallTime(at time.Time) time.Time { return civil.DateTimeOf(at).In(time.UTC) }

func (c *conn) now(ctx context.Context) (now time.Time, err error) {
	err = c.Conn.QueryRowContext(ctx, "SELECT SYSDATETIMEOFFSET()").Scan(&now)
	return now, c.Classify(err)
}

// zoneQuery works from SQL Server 2019 on. It gives a name of Windows, which Go cannot look up.
const zoneQuery = "SELECT CURRENT_TIMEZONE()"

// findZone learns the zone of a server that runs in UTC. That of any other has to be in the URL.
func (l *changeLog) findZone(ctx context.Context) error {
	if l.zone != nil {
		return nil
	}
	names, err := sqlconn.Values[string](ctx, l.Session, zoneQuery)
	if len(names) > 0 && names[0] == "(UTC) Coordinated Universal Time" {
		l.zone = time.UTC
	}
	if isDenial(err) {
		return nil
	}
	return err
}

// The turn is the first commit of the repeated hour that is dated well before the one that it follows.
const turnQuery = `
SELECT TOP (1) start_lsn FROM (SELECT start_lsn, tran_end_time, LAG(tran_end_time) OVER (ORDER BY start_lsn) AS earlier
	FROM cdc.lsn_time_mapping WHERE tran_end_time >= @p1 AND tran_end_time < @p2) m
WHERE tran_end_time < DATEADD(minute, -1, earlier) ORDER BY start_lsn`

// clock takes the server's present offset for its zone, until Inspect has settled that.
func (l *changeLog) clock(ctx context.Context) (clock, error) {
	now, err := l.now(ctx)
	if err != nil {
		return clock{}, err
	}
	_, offset := now.Zone()
	zone := l.zone
	if zone == nil {
		zone = time.FixedZone("", offset)
	}
	if _, expected := now.In(zone).Zone(); expected != offset {
		return clock{}, fmt.Errorf("the server's clock is at UTC%s, and %s is not; correct the URL's option timezone", now.Format("-07:00"), zone)
	}
	changed, _ := now.In(zone).ZoneBounds()
	_, before := changed.Add(-time.Second).Zone()
	if changed.IsZero() || before <= offset {
		return clock{now: now.UTC(), zone: zone}, nil
	}
	if !l.repeat.at.Equal(changed) || l.repeat.turn.isZero() {
		l.repeat = repeat{at: changed, by: time.Duration(before-offset) * time.Second}
		turns, err := sqlconn.Values[lsn](ctx, l.Session, turnQuery, civil.DateTimeOf(changed), civil.DateTimeOf(changed.Add(l.repeat.by)))
		if err != nil {
			return clock{}, err
		}
		if len(turns) > 0 {
			l.repeat.turn = turns[0]
		}
	}
	return clock{now: now.UTC(), zone: zone, repeat: l.repeat}, nil
}

// committed gives the time of a commit. In an hour that the clock showed twice, its place in the log tells which.
func (c clock) committed(k commit) time.Time {
	first, second, within := c.repeat.passes(k.wall)
	switch {
	case !within:
		return c.instant(k.wall)
	case c.repeat.turn.isZero() || k.lsn.before(c.repeat.turn):
		return first
	default:
		return second
	}
}

// A datetime is rounded, and a clock may be nudged back.
const clockSlack = time.Minute

// instant gives the latest past moment at which the clock showed a time.
func (c clock) instant(wall time.Time) time.Time {
	at := civil.DateTimeOf(wall).In(c.zone)
	if again := at.Add(time.Hour); again.Hour() == at.Hour() {
		at = again
	}
	if at.After(c.now.Add(clockSlack)) {
		at = at.Add(-time.Hour)
	}
	return at.UTC()
}

// commitsBefore spells a condition for the entries of cdc.lsn_time_mapping of which the last is the last before a time.
func (c clock) commitsBefore(until time.Time) (condition string, args []any) {
	wall := until.In(c.zone)
	condition, args = "tran_end_time < @p1", []any{civil.DateTimeOf(wall)}
	_, _, within := c.repeat.passes(wallTime(wall))
	switch {
	case !within || c.repeat.turn.isZero():
		return condition, args
	case until.Before(c.repeat.at):
		return condition + " AND start_lsn < CONVERT(binary(10), @p2)", append(args, c.repeat.turn[:])
	default:
		return "(" + condition + " OR start_lsn < CONVERT(binary(10), @p2))", append(args, c.repeat.turn[:])
	}
}
