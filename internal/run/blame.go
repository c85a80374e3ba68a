package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/base/retry"
	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/state/runlog"
)

// This file tells the tables that have failed from those which are only held back by them.

// leg is a source table of a route, and is the same in every round. Without a table it is the whole route.
type leg struct {
	route  plan.Route
	source engine.TableName
}

func legOf(p *plan.Pairing) leg { return leg{p.Route, p.SourceName} }

// heldBackError is the reason why a table that has no fault of its own was left as it was.
type heldBackError struct {
	reason string
	byKeys bool
}

func (e heldBackError) Error() string { return runlog.HeldBackPrefix + e.reason }

func heldBackf(format string, args ...any) error {
	return heldBackError{reason: fmt.Sprintf(format, args...)}
}

func isHeldBack(err error) bool {
	_, held := errors.AsType[heldBackError](err)
	return held
}

// culprits gives each leg of the job the failures that are its own. One that befalls the whole database is nobody's.
func (a *attempt) culprits(failure error) map[leg]error {
	own := map[leg]error{}
	for _, err := range plan.Failures(failure) {
		table, ofTable := errors.AsType[*plan.TableError](err)
		route, ofRoute := errors.AsType[*plan.RouteError](err)
		switch {
		case a.interrupted || a.isForgivable(err):
		case ofRoute:
			own[leg{route: route.Route}] = err
		case ofTable && !isGeneral(err) && slices.Contains(a.paired, table.Pairing):
			at := legOf(table.Pairing)
			own[at] = lists.JoinErrors(own[at], err)
		}
	}
	return own
}

// isGeneral reports whether a failure would have befallen any table, or may pass.
func isGeneral(err error) bool {
	return engine.ClassOf(err) == engine.Transient || ranOutOfRoom(err) || retry.IsAgain(err) || errors.Is(err, ledger.ErrDamaged)
}

// failureOf gives the function that says why a leg of a failed attempt was left as it was.
func (a *attempt) failureOf() func(leg) error {
	own := a.culprits(a.failure)
	var names []string
	for at := range own {
		names = append(names, a.nameOf(at))
	}
	others := a.failure
	if len(own) > 0 {
		const mostNamed = 3
		others = heldBackf("%s failed, and the tables of one database are published together", lists.Abridge(names, mostNamed))
	}
	return func(at leg) error {
		if err := own[at]; err != nil {
			return err
		}
		return others
	}
}

func (a *attempt) nameOf(at leg) string {
	if i := slices.IndexFunc(a.paired, func(p *plan.Pairing) bool { return legOf(p) == at }); i >= 0 {
		return a.paired[i].Names().Target
	}
	return routeResult(at.route).Stream
}

// tiedTo gives the streams that cannot be published without some losses, directly or through each other, and the reason of each.
func tiedTo(lost []*loss, streams []*change.Stream) map[leg]error {
	tied := map[leg]error{}
	for queue := slices.Clone(lost); len(queue) > 0; queue = queue[1:] {
		other := queue[0]
		for _, s := range streams {
			at := legOf(s.Pairing)
			if tied[at] != nil {
				continue
			}
			if reason := tie(s, other); reason != nil {
				tied[at] = reason
				queue = append(queue, &loss{leg: at, pairing: s.Pairing, failure: reason})
			}
		}
	}
	return tied
}

// tie is nil if a stream can be published without another. A foreign key binds both ways, since a parent's deletes
// would leave its children without it. One of the source counts too, since readers join the copies by it all the same.
func tie(s *change.Stream, other *loss) error {
	if slices.Contains(s.StreamSpec.Needs, other.route.StreamSpec.Name) {
		return heldBackf("it needs %s, which %s", other.route.StreamSpec.Name, other.fate())
	}
	p := other.pairing
	if p == nil || !s.SameDatabase(p.Route) {
		return nil
	}
	oneSource := p.StreamSpec.From.IsTables() && s.StreamSpec.From.Connection.URL == p.StreamSpec.From.Connection.URL
	inSource := oneSource && s.Input != nil && isRelated(s.Input.Table, p.SourceName)
	if !inSource && (s.Table == nil || !isRelated(s.Table.Published(), p.Subject.Table)) {
		return nil
	}
	// The table to mend is the one at the end of the chain.
	if held, ok := errors.AsType[heldBackError](other.failure); ok && held.byKeys {
		return held
	}
	return heldBackError{fmt.Sprintf("tied by foreign keys to %s, which %s", p.Names().Target, other.fate()), true}
}

// isRelated reports whether a table, which may be nil, refers to another or is referred to by it.
func isRelated(table *engine.Table, other engine.TableName) bool {
	return table != nil && (slices.ContainsFunc(table.ForeignKeys, func(key engine.ForeignKey) bool { return key.Parent == other }) ||
		slices.ContainsFunc(table.References, func(reference engine.Reference) bool { return reference.Child == other }))
}
