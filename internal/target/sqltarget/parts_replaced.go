package sqltarget

import (
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/digest"
	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/sqltext"
	"github.com/rowferry/rowferry/internal/state/ledger"
)

// A user may put a part of their own in the place of ours, under the same name. That one is never dropped.

// isReplacedBy reports whether a part has the name of ours, but is one that somebody else has made in its place.
func (o owned) isReplacedBy(found engine.Part) bool {
	if found.Index == nil {
		return o.Wording != "" && o.Wording != o.keeper.wordingOf(found)
	}
	// A full table's record also has the columns of a condition, and is in the order of their names.
	fits := slices.Equal(found.Index.Columns, o.Columns) || (o.keeper.member.Full && engine.Subset(found.Index.Columns, o.Columns))
	return !fits || (found.Unique && !o.Unique)
}

// noteWordings records how the target words the checks, foreign keys and views that have just been built.
func (t *Table) noteWordings(found catalog) {
	for _, record := range slices.Clone(t.ledger.Built.All()) {
		worded := record.Kind == engine.CheckPart || record.Kind == engine.ForeignKeyPart || record.Kind == engine.ViewPart
		if own, there := found.find(record.Ref); there && worded && record.State == ledger.Standing && record.Wording == "" {
			record.Wording = t.wordingOf(own)
			t.record(record.ID, record)
		}
	}
}

// wordingOf goes by which words, constants and operators a definition has. After a restore or an upgrade, a server may
// spell the same definition with its casts in other places, or with fewer names qualified.
func (t *Table) wordingOf(part engine.Part) string {
	// A definition that cannot be scanned has no words at any time, so it goes on counting as ours.
	tokens, _ := t.TargetDB.Traits().Syntax.Scan(part.Body)
	telling := lists.Filter(tokens.Code(), func(token sqltext.Token) bool { return strings.Trim(token.Text, "()[],.:;") != "" })
	words := slices.Sorted(slices.Values(engine.Map(telling, func(token sqltext.Token) string { return token.Text })))
	return digest.Of(strings.Join(slices.Compact(words), " "))
}
