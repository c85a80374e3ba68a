package reject

import (
	"slices"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
)

// TimeMember ends the spelled row of a stream with a window, and has the time by which the window placed it. The row's
// own values cannot tell a later run that, since they may be from before the steps or in the target's time zone.
const TimeMember = "_rowferry_window"

const timePrefix = `"` + TimeMember + `":"`

// Dated adds to a spelled row the time in a field of a window's column, if it has one.
func Dated(row string, window read.Window, field []byte) string {
	at, ok := window.Time(field)
	if !ok {
		return row
	}
	return withTime(row, at)
}

// SpellDated is Spell for a row that has the window's column, if there is a window.
func SpellDated(columns []engine.Column, row value.Row, window read.Window) string {
	at := slices.Index(engine.Names(columns), window.Column.Name)
	if at < 0 {
		return Spell(columns, row)
	}
	return Dated(Spell(columns, row), window, row[at])
}

func withTime(row string, at time.Time) string {
	members := strings.TrimSuffix(row, "}")
	if members != "{" {
		members += ","
	}
	return members + timePrefix + at.UTC().Format(time.RFC3339Nano) + `"}`
}

// timeOf reads what Dated has added. No value can pass for that, since its quotes would be escaped.
func timeOf(row string) (time.Time, bool) {
	_, text, _ := strings.Cut(row, timePrefix)
	at, err := time.Parse(time.RFC3339Nano, strings.TrimSuffix(text, `"}`))
	return at, err == nil
}
