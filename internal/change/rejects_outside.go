package change

import (
	"context"
	"errors"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/flow"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// A run leaves the target's rows outside its window alone, and so it does their rejects. Otherwise each night's
// window would erase the only record of the rows that an earlier night, or a backfill, could not load.

// standingRejects reads the stored rejects, and places them in or outside the window. The caller closes them.
func (s *Stream) standingRejects(ctx context.Context, rows *flow.Flow) (*reject.Standing, error) {
	standing, err := s.Table.StoredRejects(ctx)
	if err != nil || s.StreamSpec.Window == nil {
		return standing, err
	}
	if err := standing.Place(s.Plan.Reader.Window.Bounds); err != nil {
		return standing, errors.Join(err, standing.Close())
	}
	if s.Plan.MasksAny() && !s.Table.Rejects().MayTakeOver(s.header().Rejects) {
		s.maskOutside(standing, rows)
	}
	return standing, nil
}

// maskOutside takes from the rejects outside the window whatever the steps may now mask. The run does not read
// their rows, so it cannot put them through the new steps.
func (s *Stream) maskOutside(standing *reject.Standing, rows *flow.Flow) {
	if s.Plan.MasksWindow() {
		if count := standing.ForgetOutside(); count > 0 {
			s.Env.Notices.Sayf("%s: taking %s outside the window off the list, since the steps have changed and may mask the window's column; to list them again, sync their window",
				s.Subject.Table, english.Plural(count, "rejected row", ""))
		}
		return
	}
	computed := slices.ContainsFunc(s.Plan.Key, func(name string) bool { return s.Plan.CopiedFrom(s.Plan.Output.Position(name)) < 0 })
	converter := rows.Mapping.Converter()
	// A key of other columns is from before the stream had its present one.
	standing.BlankOutside(func(key string) bool { return !computed && len(rows.KeysSpelled(converter, key)) > 0 })
}

// carryRejects adds the rejects that still stand to this run's.
func (s *Stream) carryRejects(standing *reject.Standing) error {
	list := s.Table.Rejects()
	if err := standing.CarryTo(list); err != nil {
		return err
	}
	if outside := int(list.Listed() - list.Count()); outside > 0 {
		s.Env.Notices.Sayf("%s: the list of rejects keeps %s from outside the window; to try again, sync their window",
			s.Subject.Table, english.Plural(outside, "row", ""))
	}
	return nil
}

// keepRejectsOutside follows a comparison, which has found the rejects within the window afresh.
func (c *comparison) keepRejectsOutside(ctx context.Context) error {
	if c.StreamSpec.Window == nil {
		return nil
	}
	standing, err := c.standingRejects(ctx, c.pair.Flow)
	if err != nil {
		return err
	}
	defer standing.Close()
	standing.ForgetInside()
	if err := c.strikeMovedIn(ctx, standing); err != nil {
		return err
	}
	return c.carryRejects(standing)
}

// strikeMovedIn takes off the rejects whose rows the source now has within the window. Where the window is
// on a time of last change, that is what becomes of every row that is corrected.
func (c *comparison) strikeMovedIn(ctx context.Context, standing *reject.Standing) error {
	var keys value.Keys
	var spellings []string
	converter := c.pair.Mapping.Converter()
	for _, spelled := range standing.KeysOutside() {
		for _, key := range c.pair.KeysSpelled(converter, spelled) {
			if keys.Find(key) < 0 {
				keys.Add(key)
				spellings = append(spellings, spelled)
			}
		}
	}
	if keys.Len() == 0 {
		return nil
	}
	return c.rowLender().With(ctx, func(conn engine.Conn) error {
		return c.source.Fetch(ctx, conn, &keys, func(row value.Row, _ read.Mark) error {
			if at := keys.Find(value.Key(nil).AppendColumns(row, c.source.Key)); at >= 0 {
				standing.StrikeOutside(spellings[at])
			}
			return nil
		})
	})
}
