package change

import (
	"context"
	"errors"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// A run leaves the target's rows outside its window alone, and so it does their rejects. Otherwise each night's
// window would erase the only record of the rows that an earlier night, or a backfill, could not load.

// standingRejects reads the stored rejects, and places them in or outside the window. The caller closes them.
func (s *Stream) standingRejects(ctx context.Context) (*reject.Standing, error) {
	standing, err := s.Table.StoredRejects(ctx)
	if err != nil || s.StreamSpec.Window == nil {
		return standing, err
	}
	// A reject has the source's values, those after the steps, or the target's, depending on where it failed.
	source, target := s.Plan.Reader.Window, s.Table.Staging().Reader.Window
	names := s.Plan.WindowNames()
	err = standing.Place(func(row string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return liesOutside(row, name, source) }) ||
			liesOutside(row, target.Column.Name, target)
	})
	if err != nil {
		return standing, errors.Join(err, standing.Close())
	}
	if s.Plan.MasksAny() && !s.Table.Rejects().MayTakeOver(s.header().Rejects) {
		if count := standing.ForgetOutside(); count > 0 {
			s.Env.Notices.Sayf("%s: taking %s outside the window off the list, since their stored values may be masked now; to list them again, sync their window",
				s.Subject.Table, english.Plural(count, "rejected row", ""))
		}
	}
	return standing, nil
}

// liesOutside is false for a row whose time is not known, since every run finds that one again.
func liesOutside(row, name string, window read.Window) bool {
	field, ok := reject.ParseField(row, name, window.Column)
	if !ok {
		return false
	}
	inside, err := window.Holds(field, new(value.Value))
	return !inside && err == nil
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
	if c.StreamSpec.Window == nil || c.Table.Published() == nil {
		return nil
	}
	standing, err := c.standingRejects(ctx)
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
				standing.StrikeSpelled(spellings[at])
			}
			return nil
		})
	})
}
