package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/engine"
)

func (r *round) settleHeirs(ctx context.Context) {
	for _, s := range r.liveStreams() {
		s.input.settleHeirs(ctx)
	}
}

// settleHeirs reads a table without its heirs' rows if the job copies any heir by itself to the
// same database. Otherwise the table stands for them all, as it does in a query.
func (in *input) settleHeirs(ctx context.Context) {
	if in.table == nil || len(in.table.Heirs) == 0 {
		return
	}
	s := in.streams[0]
	copied := s.from.listing.Copied(ctx, in.round.job, s.From.Connection)
	missing := slices.DeleteFunc(slices.Clone(in.table.Heirs), func(heir engine.TableName) bool {
		return slices.ContainsFunc(routesOf(copied[heir]...), func(r route) bool { return slices.ContainsFunc(routesOf(s.Stream), r.sameDatabase) })
	})
	in.table.SettleHeirs(len(missing) < len(in.table.Heirs))
	if in.table.Only && len(missing) > 0 {
		in.round.notices.say(fmt.Sprintf("left out of %s: the rows of %s; name them too, since other tables that inherit from it are copied by themselves",
			s.sourceName, listSome(engine.Map(missing, s.from.listing.Shown), mostOmitted)))
	}
}

// checkHeirs refuses a target whose heirs' rows would show in it, unless the source's own stay apart too.
func (s *stream) checkHeirs() error {
	if len(s.existing.Heirs) == 0 || s.input.table.Only {
		return nil
	}
	return fmt.Errorf("table %s cannot be a target, since %s inherits from it; sync both from tables that inherit in the same way, or name another", s.existing.Name, s.existing.Heirs[0])
}
