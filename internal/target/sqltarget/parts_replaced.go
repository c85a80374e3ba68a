package sqltarget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/digest"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/state/ledger"
)

// A user may put a part of their own in the place of ours, under the same name. That one is not ours to drop.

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

// wordingOf leaves out whether the server has validated a constraint, which is no part of its meaning.
func (t *Table) wordingOf(part engine.Part) string {
	if key := part.Key; key != nil {
		return digest.Of(fmt.Sprintf("%q %q %q %q %q", key.Columns, key.Parent.Name, key.ParentColumns, key.OnDelete, key.OnUpdate))
	}
	// A definition that cannot be scanned has no words at any time, so it goes on counting as ours.
	tokens, _ := t.TargetDB.Traits().Syntax.Scan(part.Body)
	code := tokens.Code()
	if part.Kind == engine.CheckPart {
		code = code.Inside()
	}
	return digest.Of(strings.Join(code.Gist(), " "))
}
