package sqltarget

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/plan/blueprint"
	"github.com/rowferry/rowferry/internal/source/database"
	"github.com/rowferry/rowferry/internal/state/ledger"
)

// A table that rowferry has made follows the parts of its source's definition: its plain indexes or, if it is full, all that it can.
// Every run holds three lists against each other: the blueprint, the ledger's record of what was built, and the target's catalog.
// So a run that is killed leaves nothing that the next one does not find.
//
//	parts.go           reads the source's parts, and gives a design those that it has from the start
//	parts_clear.go     drops, before any row moves, what would be in the way
//	parts_replaced.go  tells a part that a user has put in the place of ours
//	parts_build.go     builds the rest once the rows are published
//	parts_report.go    says what is left out
//	generators.go    moves identities and sequences on

// readParts asks a source only if some table is full, or is new and so has to be told what it goes without.
func (d *Database) readParts(ctx context.Context) error {
	for _, t := range d.tables {
		t.enrol()
	}
	for _, tables := range lists.GroupBy(d.tables, func(t *Table) *database.DB { return t.SourceDB }) {
		var parts []engine.Part
		isFull := func(t *Table) bool { return t.member.Full }
		needed := slices.ContainsFunc(tables, isFull)
		asked := lists.Filter(tables, func(t *Table) bool { return t.StreamSpec.From.IsTables() && (needed || t.isNew()) })
		if len(asked) > 0 && rulesKnown(tables[0].SourceDB) && d.Env.Purpose != plan.Task {
			var err error
			parts, err = partsOf(ctx, tables[0].SourceDB, engine.Map(asked, func(t *Table) *engine.Table { return t.plan.Input.Table }))
			if err != nil && (needed || engine.ClassOf(err) == engine.Transient) {
				return err
			}
			if err != nil {
				d.Env.Notices.Sayf("a new table gets its columns, its key and its plain indexes; what else the source has is not known: %v", err)
			}
		}
		blueprint.Assign(engine.Map(tables, func(t *Table) *blueprint.Member { return t.member }), parts)
	}
	d.sayAboutBasicTables()
	return nil
}

func rulesKnown(db *database.DB) bool {
	_, ok := engine.As[engine.Speller](db)
	return ok
}

// enrol settles how much of its source's definition the table follows. One that has been full stays so.
func (t *Table) enrol() {
	header := &t.ledger.Header
	if !t.isNew() && header.Phase == ledger.Building {
		// Where DDL commits, a run may be killed between a table's appearing and its ledger's saying so. If the shadow is still there, the table is another's.
		header.Created = header.Created && t.shadow == nil
		if header.Created {
			header.TableID = t.existing.ID
		}
	}
	wasFull := header.Built.IsFull() && header.Created && (!t.isNew() || t.shadow != nil)
	t.member = &blueprint.Member{
		Table: t.plan, Existing: t.existing, Shadow: t.own.shadow, Ours: t.isNew() || header.Created,
		Full: (t.TargetSpec.Create == job.CreateFull || wasFull) && t.StreamSpec.From.IsTables() && rulesKnown(t.SourceDB) && !t.plan.Input.Table.View,
	}
}

// follows reports whether the table's parts are ours to add and to drop.
func (t *Table) follows() bool {
	evolves := t.TargetSpec.Schema == "" || t.TargetSpec.Schema == job.SchemaEvolve
	return (t.isNew() || t.ledger.Created) && !t.Shared && t.Env.Purpose != plan.Task && (t.member.Full || evolves || t.isNew())
}

// partsOf does not spoil the pool with a failure that leaves the connection usable.
func partsOf(ctx context.Context, db *database.DB, tables []*engine.Table) (parts []engine.Part, err error) {
	tables = slices.CompactFunc(slices.SortedFunc(slices.Values(tables), func(a, b *engine.Table) int { return strings.Compare(a.Name.String(), b.Name.String()) }),
		func(a, b *engine.Table) bool { return a.Name == b.Name })
	lost := db.With(ctx, func(conn engine.Conn) error {
		if definer, ok := engine.As[engine.Definer](conn); ok {
			parts, err = definer.Parts(ctx, tables)
		}
		if engine.ClassOf(err) == engine.Transient || ctx.Err() != nil {
			return err
		}
		return nil
	})
	if lost != nil {
		err = lost
	}
	if err != nil {
		return nil, fmt.Errorf("reading the definitions of the tables in %s: %w", db.Connection.Name, err)
	}
	return parts, nil
}

// drawDesign gives a design the parts that it has from the start, and takes from it the indexes that had better come later.
// It gives the items that the design does not show.
func (t *Table) drawDesign() []blueprint.Item {
	table := t.design.table
	t.member.TrimIndexes(table)
	items := t.member.Draw(table)
	if !t.member.Full {
		return t.fitPlainIndexes(items)
	}
	// The partitions have to come after those that they are in.
	for _, item := range slices.SortedStableFunc(slices.Values(items), func(a, b blueprint.Item) int { return inlineRank(a) - inlineRank(b) }) {
		if item.Reason != "" || !item.Piece.Inline {
			continue
		}
		table.Inline, t.design.inline = append(table.Inline, item.Piece), append(t.design.inline, recordOf(item, ledger.Standing))
		if item.Piece.Kind == engine.GeneratedPart {
			table.Columns[table.Position(item.Piece.Column)].Computed = true
		}
	}
	return items
}

// shadowDDL creates the table that a first load fills.
func (t *Table) shadowDDL() []string {
	statements := []string{t.TargetDB.CreateTable(t.designShadow(), engine.Shadow)}
	for _, piece := range t.design.table.Inline {
		statements = append(statements, piece.Loading...)
	}
	return statements
}

func inlineRank(item blueprint.Item) int {
	if item.Piece.Kind == engine.PartitionPart {
		return item.Rank
	}
	return 0
}

// fitPlainIndexes keeps the indexes of a basic table from failing its first load, or that of another table.
func (t *Table) fitPlainIndexes(items []blueprint.Item) (later []blueprint.Item) {
	table, rules := t.design.table, t.member.Rules()
	later = lists.Filter(items, func(item blueprint.Item) bool { return item.Piece.Risky && !t.Shared })
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index engine.Index) bool {
		return !index.Primary && slices.ContainsFunc(later, func(item blueprint.Item) bool { return slices.Equal(item.Columns, index.Columns) })
	})
	for i, index := range table.Indexes {
		clashes := slices.Contains(rules.SchemaWide, engine.IndexPart) && t.database.isTableName(index.Name)
		if clashes || engine.IsOwn(engine.TableName{Name: index.Name}) || (rules.RefusesName != nil && rules.RefusesName(index.Name)) {
			table.Indexes[i].Name = ""
		}
	}
	return later
}

// isTableName reports whether a table of the run has a name, in any schema and letter case.
func (d *Database) isTableName(name string) bool {
	return slices.ContainsFunc(d.tables, func(t *Table) bool { return strings.EqualFold(t.name().Name, name) })
}

// hasDesignedShadow reports whether an interrupted load's table has the parts that a new one would start with.
func (t *Table) hasDesignedShadow() bool {
	same := func(a, b ledger.BuiltPart) bool { return a.ID == b.ID && a.Digest == b.Digest }
	return t.design == nil || (t.ledger.Built.IsFull() == t.member.Full && slices.EqualFunc(t.ledger.Built.All(), t.design.inline, same))
}

// startRecord is for a table that is about to be loaded. A basic one gets its record when its indexes have their names.
func (t *Table) startRecord() {
	t.ledger.Built = nil
	if t.member.Full {
		t.ledger.Built = &ledger.Built{Full: true, Parts: t.design.inline}
	}
}

// adoptIndexes records the plain indexes that a table was created with. For one whose record
// is missing, it takes only those that have the source's name, or one that rowferry would make up.
func (t *Table) adoptIndexes(table *engine.Table, justCreated bool) {
	if t.ledger.Built != nil || !t.follows() {
		return
	}
	basic := *t.member
	basic.Full = false
	built, left := &ledger.Built{}, slices.Clone(table.Indexes)
	for _, item := range basic.Draw(table) {
		named := func(index engine.Index) bool { return strings.EqualFold(index.Name, item.Order.Name) }
		madeUp := func(index engine.Index) bool {
			return justCreated || strings.HasPrefix(strings.ToLower(index.Name), strings.ToLower(table.Name.Name+"_"+strings.Join(index.Columns, "_")+"_idx"))
		}
		for _, passes := range []func(engine.Index) bool{named, madeUp} {
			at := slices.IndexFunc(left, func(index engine.Index) bool {
				return item.Reason == "" && !index.Primary && slices.Equal(index.Columns, item.Columns) && (item.Order.Unique || !index.Unique) && passes(index)
			})
			if at >= 0 {
				record := recordOf(item, ledger.Standing)
				record.Name = left[at].Name
				built.Parts, left = append(built.Parts, record), slices.Delete(left, at, at+1)
				break
			}
		}
	}
	if justCreated || len(built.Parts) > 0 {
		t.ledger.Built, t.unsaved = built, !justCreated
	}
}

func recordOf(item blueprint.Item, state ledger.PartState) ledger.BuiltPart {
	order := item.Order
	record := ledger.BuiltPart{Ref: item.Piece.Ref, ID: item.ID, Digest: item.Digest, State: state, Unique: order.Unique, Columns: item.Columns, Reads: order.Reads}
	if order.Key != nil {
		record.Reads, record.Others = []engine.TableName{order.Key.Parent}, order.Key.ParentColumns
	}
	return record
}

// recorded gives the record with an ID, if there is one.
func (t *Table) recorded(id string) (ledger.BuiltPart, bool) {
	parts := t.ledger.Built.All()
	if at := slices.IndexFunc(parts, func(record ledger.BuiltPart) bool { return record.ID == id }); at >= 0 {
		return parts[at], true
	}
	return ledger.BuiltPart{}, false
}

// record replaces the record with an ID, or removes it if there is no other.
func (t *Table) record(id string, replacement ...ledger.BuiltPart) {
	built := t.copyOfBuilt()
	built.Parts = append(slices.DeleteFunc(slices.Clone(built.Parts), func(record ledger.BuiltPart) bool { return record.ID == id }), replacement...)
	t.ledger.Built, t.unsaved = built, true
}

func (t *Table) copyOfBuilt() *ledger.Built {
	var built ledger.Built
	if t.ledger.Built != nil {
		built = *t.ledger.Built
	}
	built.Full = t.member.Full
	return &built
}

// current describes the table as readers see it, once it has been published.
func (t *Table) current() *engine.Table {
	if t.isNew() {
		return t.binding.Reader.Table
	}
	return t.describeStored()
}

// catalog is the parts that some of the target's tables have now, by kind, table and column.
type catalog map[engine.Ref][]engine.Part

// slotOf gives what all the parts have in common that could be taken for each other.
func slotOf(part engine.Ref) engine.Ref {
	part.Name = ""
	if part.Kind == engine.IdentityPart {
		// A default may stand in for an identity.
		part.Kind = engine.DefaultPart
	}
	return part
}

// readCatalog asks the server only about full tables. For the others it goes by their descriptions.
func (d *Database) readCatalog(ctx context.Context, tables []*Table) (catalog, error) {
	var parts []engine.Part
	var full []*engine.Table
	for _, t := range tables {
		if t.member.Full {
			full = append(full, t.current())
			continue
		}
		for _, index := range t.current().Indexes {
			parts = append(parts, engine.Part{Ref: engine.Ref{Kind: engine.IndexPart, Table: t.name(), Name: index.Name}, Unique: index.Unique, Index: &index})
		}
	}
	if len(full) > 0 {
		more, err := partsOf(ctx, d.db, full)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	found := catalog{}
	for _, part := range parts {
		found[slotOf(part.Ref)] = append(found[slotOf(part.Ref)], part)
	}
	return found, nil
}

// find gives the part that has a name. A column has only one default or identity, whatever that is named.
func (c catalog) find(ref engine.Ref) (engine.Part, bool) {
	for _, part := range c[slotOf(ref)] {
		if part.Name == ref.Name || slotOf(ref).Kind == engine.DefaultPart || ref.Kind == engine.ViewPart {
			return part, true
		}
	}
	return engine.Part{}, false
}

func (c catalog) has(ref engine.Ref) bool {
	_, found := c.find(ref)
	return found
}

func (c catalog) remove(ref engine.Ref) {
	if gone, found := c.find(ref); found {
		c[slotOf(ref)] = lists.Filter(c[slotOf(ref)], func(part engine.Part) bool { return part.Ref != gone.Ref })
	}
}
