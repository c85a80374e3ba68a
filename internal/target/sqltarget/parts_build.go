package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan/blueprint"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/build"
)

// finishParts comes after the commit. A failure that may pass is the outcome of every table that it may have left unfinished.
func (d *Database) finishParts(ctx context.Context) {
	tables := lists.Filter(d.tables, func(t *Table) bool { return t.follows() || t.member.Full })
	err := d.completeParts(ctx, tables)
	if err == nil {
		return
	}
	d.db.Recover()
	for _, t := range tables {
		if t.member.Full || slices.ContainsFunc(t.ledger.Built.All(), func(record ledger.BuiltPart) bool { return record.State == ledger.Due }) {
			t.outcome.AfterFailure = fmt.Errorf("the rows are published, but the indexes, constraints and generators are not finished: %w; run again to finish them", err)
		}
	}
	if ctx.Err() == nil && !slices.ContainsFunc(tables, func(t *Table) bool { return t.outcome.AfterFailure != nil }) {
		d.Env.Notices.Sayf("the rows are published, but following the source's indexes failed: %v", err)
	}
}

func (d *Database) completeParts(ctx context.Context, tables []*Table) error {
	found, err := d.readCatalog(ctx, tables)
	if err != nil {
		return err
	}
	drawn := map[*Table][]blueprint.Item{}
	var stale []owned
	for _, t := range lists.Filter(tables, func(t *Table) bool { return t.follows() || t.Shared }) {
		drawn[t] = t.member.Draw(t.current())
		items := byID(drawn[t])
		for _, record := range lists.Filter(t.ledger.Built.All(), func(record ledger.BuiltPart) bool { return t.follows() && isStale(record, items) }) {
			if item, known := items[record.ID]; record.Kind == engine.GeneratedPart || (!known && slices.Contains(replaceable, record.Kind) && record.Kind != engine.CommentPart) {
				// The target keeps a column that the source has dropped, and a sequence or a partition may be in use.
				t.record(record.ID)
			} else if !known || item.Reason != "" || !slices.Contains(replaceable, record.Kind) {
				stale = append(stale, owned{keeper: t, BuiltPart: record})
			}
		}
	}
	if err := d.drop(ctx, found, d.withDependents(stale)); err != nil {
		return err
	}
	altered, err := d.add(ctx, found, drawn)
	if err == nil && altered {
		found, err = d.readCatalog(ctx, tables)
	}
	if err != nil {
		return err
	}
	for _, t := range tables {
		t.noteWordings(found)
	}
	advanced, err := d.advanceGenerators(ctx, found, tables, drawn)
	if err != nil {
		return err
	}
	if altered || advanced || len(stale) > 0 {
		if err := d.noteRebuilds(ctx, tables); err != nil {
			return err
		}
	}
	d.reportParts(found, tables)
	return d.saveRecords(ctx)
}

// replaceable are the kinds that take a new definition without being dropped first.
var replaceable = []engine.PartKind{
	engine.ExtensionPart, engine.SequencePart, engine.LayoutPart, engine.PartitioningPart, engine.PartitionPart, engine.CollationPart,
	engine.PrimaryKeyPart, engine.SettingPart, engine.CommentPart, engine.InheritancePart,
}

// noteRebuilds keeps the next run from taking a table that our own DDL has rebuilt for one that somebody has replaced.
func (d *Database) noteRebuilds(ctx context.Context, tables []*Table) error {
	described, err := d.db.Describe(ctx, engine.Map(tables, (*Table).name))
	for i, table := range described {
		if header := &tables[i].ledger.Header; table != nil && (header.TableID != table.ID || header.Storage != table.Storage) {
			header.TableID, header.Storage, tables[i].unsaved = table.ID, table.Storage, true
		}
	}
	return err
}

// saveRecords stores the headers whose records have changed since they were last stored.
func (d *Database) saveRecords(ctx context.Context) error {
	changed := lists.Filter(d.tables, func(t *Table) bool { return t.unsaved })
	if len(changed) == 0 {
		return nil
	}
	for _, t := range changed {
		t.unsaved = false
	}
	return d.db.With(ctx, func(conn engine.Conn) error {
		return conn.Transact(ctx, func() error { return eachLedger(ctx, conn, changed, (*Table).saveLedgerOn) })
	})
}

// adder builds the items that the target lacks.
type adder struct {
	*Database
	found catalog
	// taken has the names in each schema, in lower case, once they have been asked for.
	taken map[string]map[string]bool
	// standing has what has become of the source's parts: each is there under its own name, or is not.
	standing map[engine.Ref]standing
}

type standing struct{ there, ours bool }

// add reports whether it has tried anything. What is left out is in each table's omitted.
func (d *Database) add(ctx context.Context, found catalog, drawn map[*Table][]blueprint.Item) (tried bool, err error) {
	a := adder{Database: d, found: found, taken: map[string]map[string]bool{}, standing: map[engine.Ref]standing{}}
	type pending struct {
		*Table
		item blueprint.Item
	}
	var missing []pending
	// The largest tables start first, since they end last.
	for _, t := range slices.SortedStableFunc(slices.Values(d.tables), func(a, b *Table) int { return int(b.ledger.Rows - a.ledger.Rows) }) {
		if _, asked := drawn[t]; asked {
			t.omitted = nil
		}
		for _, item := range drawn[t] {
			item, wanted, err := a.review(ctx, t, item)
			if err != nil {
				return false, err
			}
			if wanted {
				missing = append(missing, pending{t, item})
			}
		}
	}
	if len(missing) == 0 {
		return false, nil
	}
	progress := d.Env.Notices.Start("building indexes and constraints in "+d.db.Connection.Name, 0)
	defer progress.Done()
	ranks := lists.GroupBy(slices.SortedStableFunc(slices.Values(missing), func(a, b pending) int { return a.item.Rank - b.item.Rank }), func(p pending) int { return p.item.Rank })
	for _, ofRank := range ranks {
		var tasks []build.Task
		for _, p := range ofRank {
			if reason := a.lacks(p.item); reason != "" {
				p.omit(p.item, reason)
				continue
			}
			before, _ := p.recorded(p.item.ID)
			p.record(p.item.ID, recordOf(p.item, ledger.Due))
			tasks = append(tasks, p.taskFor(p.item, func(refusal error) { a.conclude(p.Table, p.item, before, refusal) }))
		}
		if err := d.saveRecords(ctx); err != nil {
			return true, err
		}
		if err := build.Run(ctx, d.db, d.Env.Opener.Workers, tasks); err != nil {
			return true, err
		}
	}
	return true, nil
}

const whyBroken = "the table's rows do not allow it"

// review reports whether an item has to be built, and gives it under the name that it is to have.
func (a adder) review(ctx context.Context, t *Table, item blueprint.Item) (_ blueprint.Item, wanted bool, err error) {
	record, known := t.recorded(item.ID)
	if item.Reason != "" {
		if !item.Elsewhere || (!known && !a.found.has(t.member.Placed(item.Source.Ref))) {
			t.omit(item, item.Reason)
		}
		return item, false, nil
	}
	if known {
		item = t.member.Renamed(item, record.Name)
	}
	switch current := known && record.Digest == item.Digest; {
	case item.Piece.Kind == engine.LayoutPart || item.Piece.Kind == engine.PrimaryKeyPart:
		// A table has these from its creation, or never.
		a.standing[item.Source.Ref] = standing{there: a.found.has(item.Piece.Ref), ours: known}
		return item, false, nil
	case current && a.found.has(record.Ref):
		a.settle(t, item)
		return item, false, nil
	case current && record.State == ledger.Broken && !t.mayHaveMended(item):
		t.omit(item, whyBroken)
		return item, false, nil
	case current && record.State == ledger.Standing && !t.member.Full:
		// Somebody has dropped the index, and a basic table need not have it.
		return item, false, nil
	case known && (slices.Contains(replaceable, record.Kind) || !a.found.has(record.Ref)) && !slices.Contains(t.member.Rules().SchemaWide, record.Kind):
		return item, true, nil
	case known && a.found.has(record.Ref):
		t.omit(item, "its earlier form could not be dropped")
		return item, false, nil
	case a.hasEqual(t, item):
		a.standing[item.Source.Ref] = standing{there: a.found.has(item.Piece.Ref)}
		return item, false, nil
	}
	taken, err := a.takenNames(ctx, t, item.Piece.Ref)
	if err != nil {
		return item, false, err
	}
	item = t.member.Named(item, func(name string) bool { return taken[strings.ToLower(name)] })
	taken[strings.ToLower(item.Piece.Name)] = true
	return item, true, nil
}

// mayHaveMended reports whether it is worth going through the rows again for a part that they have broken.
func (t *Table) mayHaveMended(item blueprint.Item) bool {
	compared := func(t *Table) ledger.Counts {
		if t.staged.Extent != target.Whole {
			// A run that reads only the changes must not take the time of the whole table.
			return ledger.Counts{}
		}
		return t.staged.Found
	}
	if key := item.Order.Key; key != nil && slices.ContainsFunc(t.database.sharersOf(key.Parent), func(parent *Table) bool { return compared(parent).Changed() > 0 }) {
		return true
	}
	return t.database.Repair || compared(t).Updated+compared(t).Deleted > 0
}

// hasEqual reports whether somebody else has given the table a part that serves in an item's place.
func (a adder) hasEqual(t *Table, item blueprint.Item) bool {
	ref, order := item.Piece.Ref, item.Order
	switch ref.Kind {
	case engine.IndexPart, engine.UniquePart, engine.CheckPart, engine.ForeignKeyPart:
	default:
		return a.found.has(ref)
	}
	return slices.ContainsFunc(a.found[slotOf(ref)], func(part engine.Part) bool {
		isOurs := slices.ContainsFunc(t.ledger.Built.All(), func(record ledger.BuiltPart) bool { return record.Ref == part.Ref })
		switch {
		case isOurs && t.member.Full:
			// The source may have two that are alike.
			return false
		case order.Verbatim && order.Key == nil:
			return part.Body == order.Body && part.Unique == order.Unique
		case order.Index != nil:
			serves := part.Unique || !order.Unique || item.Piece.Loses != ""
			return part.Index != nil && slices.Equal(part.Index.Columns, order.Index.Columns) && serves && (part.Index.Plain || isOurs) && (part.Expression == "") == (order.Expression == "")
		case order.Key != nil:
			return part.Key != nil && part.Key.Parent == order.Key.Parent && slices.Equal(part.Key.Columns, order.Key.Columns)
		default:
			return part.Name == ref.Name
		}
	})
}

// takenNames gives those that a part cannot have. The caller adds the one that it chooses.
func (a adder) takenNames(ctx context.Context, t *Table, part engine.Ref) (map[string]bool, error) {
	schemaWide := slices.Contains(t.member.Rules().SchemaWide, part.Kind)
	scope := fmt.Sprintf("%q", part.Table.Schema)
	if !schemaWide {
		scope = fmt.Sprintf("%q %t", part.Table, part.Kind == engine.IndexPart)
	}
	if a.taken[scope] != nil {
		return a.taken[scope], nil
	}
	var names []string
	if schemaWide {
		err := a.db.With(ctx, func(conn engine.Conn) (err error) {
			if builder, ok := engine.As[engine.Builder](conn); ok {
				names, err = builder.TakenNames(ctx, part.Table.Schema)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for slot := range a.found {
		if !schemaWide && slot.Table == part.Table && slot.Kind == part.Kind {
			names = append(names, engine.Map(a.found[slot], func(part engine.Part) string { return part.Name })...)
		}
	}
	taken := map[string]bool{}
	for _, name := range names {
		taken[strings.ToLower(name)] = true
	}
	a.taken[scope] = taken
	return taken, nil
}

// lacks says which of the parts that an item needs is not there. A setting or a comment is given only to a part of ours.
func (a adder) lacks(item blueprint.Item) string {
	alters := item.Piece.Kind == engine.SettingPart || item.Piece.Kind == engine.CommentPart
	if !item.Order.Verbatim {
		return ""
	}
	for _, need := range blueprint.NeedsOf(item.Source) {
		switch needed := a.standing[need]; {
		case !needed.there:
			return "it needs " + blueprint.Label(need) + ", which is left out or has another name"
		case !needed.ours && (alters || need.Kind == engine.ViewPart || need.Kind == engine.PartitionPart) && need.Kind != engine.IndexPart:
			return "it needs " + blueprint.Label(need) + ", which rowferry did not make"
		}
	}
	return ""
}

func (t *Table) taskFor(item blueprint.Item, ended func(refusal error)) build.Task {
	piece := item.Piece
	task := build.Task{
		Rank: item.Rank, Locks: []engine.TableName{piece.Table}, Concurrent: piece.Concurrent, Patience: t.own.patience, Ended: ended,
		Do: func(ctx context.Context, builder engine.Builder) error { return builder.Add(ctx, piece) },
	}
	switch piece.Kind {
	case engine.ExtensionPart, engine.SequencePart, engine.ViewPart, engine.PartitionPart:
		// Any of these may have to create its schema.
		task.Locks = append(task.Locks, engine.TableName{Schema: piece.Table.Schema})
	case engine.InheritancePart:
		task.Locks = append(task.Locks, item.Order.Reads...)
	case engine.ForeignKeyPart:
		task.Locks = append(task.Locks, item.Order.Key.Parent)
	default:
	}
	if !piece.Concurrent {
		// DDL on a partition and on its table would wait for each other.
		task.Locks = append(task.Locks, t.name())
	}
	return task
}

// settle notes that an item is there.
func (a adder) settle(t *Table, item blueprint.Item) {
	if record, _ := t.recorded(item.ID); record.State != ledger.Standing {
		t.record(item.ID, recordOf(item, ledger.Standing))
	}
	a.standing[item.Source.Ref] = standing{there: item.Piece.Name == item.Source.Name, ours: true}
	if loses := item.Loses(); loses != "" {
		t.omit(item, partly+loses)
	}
}

// conclude is given the record that the item had before, if any.
func (a adder) conclude(t *Table, item blueprint.Item, before ledger.BuiltPart, refusal error) {
	if refusal == nil {
		a.settle(t, item)
		if !t.isNew() && before.State != ledger.Due {
			t.sayAboutPart("added " + blueprint.Label(item.Piece.Ref))
		}
		return
	}
	reason := "the target refuses it: " + refusal.Error()
	switch unavailable, declined := errors.AsType[*engine.UnavailableError](refusal); {
	case engine.IsRefusal(refusal) || (item.Piece.Risky && t.member.Rules().Blames(fmt.Errorf("%s: %w", t.name(), refusal), item.Piece.Ref)):
		// The server's message may quote a row, which the list of what is left out must not.
		t.record(item.ID, recordOf(item, ledger.Broken))
		reason = whyBroken
		if before.State != ledger.Broken {
			t.Env.Notices.Sayf("%s: %s is left out, because %s: %v", t.name(), blueprint.Label(item.Piece.Ref), reason, refusal)
		}
	case before.ID != "":
		// The statement of a killed run may have built it meanwhile, so it stays on record. An earlier form of it is still there.
		if before.Digest != item.Digest {
			t.record(item.ID, before)
		}
	case declined:
		reason = unavailable.Reason
		fallthrough
	default:
		t.record(item.ID)
	}
	if !t.member.Full && reason != whyBroken {
		t.Env.Notices.Sayf("%s: %s is left out, because %s", t.name(), blueprint.Label(item.Piece.Ref), reason)
	}
	t.omit(item, reason)
	t.omitted[len(t.omitted)-1].tried = item.Piece.Ref
}
