package sqltarget

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rowferry/rowferry/internal/base/digest"
	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan/blueprint"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
)

// omission is a part of the source's that the copy goes without, wholly or in some respect.
type omission struct {
	part   engine.Part
	reason string
	// tried is the copy, if the server has refused to build one.
	tried engine.Ref
}

// partly starts the reason for a part that is copied, but not in every respect.
const partly = "the copy lacks "

func (t *Table) omit(item blueprint.Item, reason string) {
	part := item.Source
	part.Definition = ""
	if item.IsReported(t.member) {
		part.Definition = t.member.Shown(item.Source)
	}
	t.omitted = append(t.omitted, omission{part: part, reason: reason})
}

func (o omission) label() string {
	ref := o.part.Ref
	if o.part.Unnamed {
		ref.Name = ""
	}
	return blueprint.Label(ref)
}

func (o omission) leftOut() target.LeftOut {
	left := target.LeftOut{Kind: string(o.part.Kind), Object: o.part.Table.String(), Column: o.part.Column, Reason: o.reason, Definition: o.part.Definition}
	if !o.part.Unnamed {
		left.Name = o.part.Name
	}
	return left
}

// describe puts the definition last, since it may be long.
func (o omission) describe(table engine.TableName) string {
	label := o.label()
	if on := o.part.Table; on != table && on.Name != "" && !strings.Contains(label, on.String()) {
		label += " on " + on.String()
	}
	if strings.HasPrefix(o.reason, partly) {
		label = "part of " + label
	}
	return fmt.Sprintf("%s (%s): %s", label, o.reason, strings.TrimSpace(o.part.Definition))
}

// listOmitted puts a full table's omissions in its outcome, and gives a line for each.
func (t *Table) listOmitted(found catalog) (lines []string) {
	slices.SortStableFunc(t.omitted, func(a, b omission) int { return strings.Compare(a.describe(t.SourceName), b.describe(t.SourceName)) })
	t.outcome.LeftOut = nil
	for _, o := range t.omitted {
		// The statement of a killed run may have built what this one could not.
		raced := o.tried.Kind != "" && o.reason != whyBroken && !slices.Contains(replaceable, o.tried.Kind) && found.has(o.tried)
		if line := o.describe(t.SourceName); t.member.Full && o.part.Definition != "" && !raced && !t.hasRight(found, o.part) && !slices.Contains(lines, line) {
			t.outcome.LeftOut, lines = append(t.outcome.LeftOut, o.leftOut()), append(lines, line)
		}
	}
	return lines
}

// hasRight reports whether a part is an owner or a grant that the target has already.
func (t *Table) hasRight(found catalog, source engine.Part) bool {
	return slices.ContainsFunc(found[slotOf(t.member.Placed(source.Ref))], func(part engine.Part) bool {
		return (part.Kind == engine.OwnerPart && part.Name == source.Name) || (part.Kind == engine.GrantPart && part.Definition == source.Definition)
	})
}

// reportParts prints a table's list whenever it has changed. Otherwise one line counts all that is left out.
func (d *Database) reportParts(found catalog, tables []*Table) {
	repeated := map[engine.PartKind]int{}
	for _, t := range tables {
		lines := t.listOmitted(found)
		if !t.member.Full {
			continue
		}
		built := t.copyOfBuilt()
		if built.Listed = digest.Of(strings.Join(lines, "\n")); t.ledger.Built != nil && built.Listed == t.ledger.Built.Listed {
			for _, left := range t.outcome.LeftOut {
				repeated[engine.PartKind(left.Kind)]++
			}
			continue
		}
		for _, line := range lines {
			d.Env.Notices.Sayf("%s: left out %s", t.name(), line)
		}
		if t.ledger.Created {
			t.ledger.Built, t.unsaved = built, true
		}
	}
	if len(repeated) > 0 && !d.Env.Continued {
		d.Env.Notices.Sayf("still left out of %s: %s; rowferry check lists them", d.db.Connection.Name, countKinds(repeated))
	}
}

var plurals = map[engine.PartKind]string{engine.IndexPart: "indexes", engine.LayoutPart: "sets of table options", engine.PartitioningPart: "partitionings"}

func countKinds(counts map[engine.PartKind]int) string {
	return engine.List(slices.Sorted(maps.Keys(counts)), func(kind engine.PartKind) string { return english.Plural(counts[kind], string(kind), plurals[kind]) })
}

// sayAboutBasicTables gives one notice for all that the new tables go without.
func (d *Database) sayAboutBasicTables() {
	counts := map[engine.PartKind]int{}
	remedy := ""
	for _, t := range d.tables {
		if !t.isNew() || t.member.Full {
			continue
		}
		for _, part := range t.member.Uncopied() {
			counts[part.Kind]++
			if part.Never == "" {
				remedy = "; --create full copies all that the target can have, and lists the rest"
			}
		}
	}
	if len(counts) > 0 {
		d.Env.Notices.Sayf("not copied to %s: %s%s", d.db.Connection.Name, countKinds(counts), remedy)
	}
}

func (t *Table) outlineExisting() {
	getsParts := t.follows() || (t.Shared && t.member.Full)
	if t.Env.Purpose.Writes() || !getsParts {
		return
	}
	table := t.describeStored()
	t.outlineParts(lists.Filter(t.member.Draw(table), func(item blueprint.Item) bool {
		return t.member.Full || !slices.ContainsFunc(table.Indexes, func(index engine.Index) bool {
			return slices.Equal(index.Columns, item.Columns) && index.Unique == item.Order.Unique
		})
	}))
}

// outlineParts is for a run that builds nothing. It goes by the record, and so does not know what the target will refuse.
func (t *Table) outlineParts(items []blueprint.Item) {
	if t.Env.Purpose.Writes() {
		return
	}
	for _, item := range slices.SortedStableFunc(slices.Values(items), func(a, b blueprint.Item) int { return a.Rank - b.Rank }) {
		record, known := t.recorded(item.ID)
		known = known && !t.isNew()
		current := known && record.Digest == item.Digest
		switch {
		case item.Reason != "" && (!item.Elsewhere || !known):
			t.omit(item, item.Reason)
			continue
		case item.Reason != "":
			continue
		case current && record.State == ledger.Broken:
			t.omit(item, whyBroken)
			continue
		case current && record.State == ledger.Standing:
		case item.Piece.Inline && t.isNew():
			if len(item.Piece.Loading) > 0 {
				t.Outline.Addf("%s", t.shown(item.Piece.Text()))
			}
		case item.Piece.Kind == engine.GeneratedPart:
			t.omit(item, engine.ErrOnlyWhenNew.Error())
		case item.Piece.Kind != engine.LayoutPart && item.Piece.Kind != engine.PrimaryKeyPart && item.Piece.Text() != "":
			t.Outline.Addf("after the rows, unless it is there, add %s: %s", blueprint.Label(item.Piece.Ref), t.shown(strings.TrimLeft(item.Piece.Text(), ", \n\t")))
		}
		if loses := item.Loses(); loses != "" {
			t.omit(item, partly+loses)
		}
	}
	for _, line := range t.listOmitted(nil) {
		t.Outline.Addf("leave out %s", line)
	}
}

// shown is for a statement that has text from the source's definitions.
func (t *Table) shown(statement string) string {
	return blueprint.WithoutSecrets(t.TargetDB.Traits().Syntax, statement)
}

// sayAboutPart reports DDL that leaves the table's rows as they are.
func (t *Table) sayAboutPart(text string) {
	t.outcome.Parts = append(t.outcome.Parts, text)
	t.Env.Notices.Sayf("%s: %s", t.name(), text)
}
