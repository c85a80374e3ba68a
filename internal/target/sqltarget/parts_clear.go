package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/base/retry"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan/blueprint"
	"github.com/rowferry/rowferry/internal/plan/drift"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/build"
	"github.com/rowferry/rowferry/internal/target/publish"
)

// owned is a part that rowferry has built, with the table whose ledger records it.
type owned struct {
	keeper *Table
	ledger.BuiltPart
	// returns is set for one that is dropped only for a while.
	returns bool
}

func (d *Database) ownedParts() (all []owned) {
	for _, t := range lists.Filter(d.tables, (*Table).follows) {
		if t.isNew() && t.ledger.Phase != ledger.Settled {
			continue
		}
		for _, record := range t.ledger.Built.All() {
			all = append(all, owned{keeper: t, BuiltPart: record})
		}
	}
	return all
}

// constrains reports whether a part can refuse a row.
func constrains(part ledger.BuiltPart) bool {
	return part.Unique || part.Kind == engine.CheckPart || part.Kind == engine.ForeignKeyPart
}

// isStale reports whether a part is no longer wanted as it is.
func isStale(record ledger.BuiltPart, items map[string]blueprint.Item) bool {
	item, known := items[record.ID]
	return !known || (!item.Elsewhere && (item.Digest != record.Digest || item.Reason != ""))
}

func byID(items []blueprint.Item) map[string]blueprint.Item {
	found := map[string]blueprint.Item{}
	for _, item := range items {
		found[item.ID] = item
	}
	return found
}

// clearTheWay drops the parts of ours that would refuse the source's rows, or a change of its columns, or the name of a new table.
func (d *Database) clearTheWay(ctx context.Context) error {
	existing := lists.Filter(d.tables, func(t *Table) bool { return !t.isNew() && t.follows() })
	var doomed []owned
	rehearse := false
	for _, t := range existing {
		t.adoptIndexes(t.existing, false)
		found, alters := t.inTheWay(ctx)
		doomed, rehearse = append(doomed, found...), rehearse || alters
	}
	if !d.Env.Purpose.Writes() {
		for _, part := range lists.Filter(doomed, func(part owned) bool { return !part.returns }) {
			part.keeper.Outline.Addf("drop %s, which the source no longer has as it was, unless you have redefined it", blueprint.Label(part.Ref))
		}
		return nil
	}
	if rehearse && !d.Carryover.Rehearsed {
		return target.ErrRehearse
	}
	if len(doomed) > 0 {
		d.Carryover.cleared = true
		err := d.redefining(ctx, existing, func(found catalog) error { return d.drop(ctx, found, d.withDependents(doomed)) })
		if err != nil {
			return err
		}
	}
	return d.followPartitions(ctx, lists.Filter(existing, func(t *Table) bool { return t.member.Full }))
}

// inTheWay also reports whether any of them is dropped for the sake of a column.
func (t *Table) inTheWay(ctx context.Context) (doomed []owned, alters bool) {
	d, items := t.database, byID(t.member.Draw(t.existing))
	isWritten := func(name string) bool {
		return slices.ContainsFunc(t.plan.Output.Columns, func(c engine.Column) bool { return strings.EqualFold(t.plan.NameInTarget(c.Name), name) })
	}
	for _, record := range t.ledger.Built.All() {
		stale, part := isStale(record, items), owned{keeper: t, BuiltPart: record}
		takesName := slices.Contains(t.member.Rules().SchemaWide, record.Kind) && slices.ContainsFunc(d.tables, func(other *Table) bool {
			return other.isNew() && other.name().Schema == record.Table.Schema && strings.EqualFold(other.name().Name, record.Name)
		})
		switch {
		case stale && record.Kind == engine.GeneratedPart && isWritten(record.Column):
			// It would go on computing other values than the source has. It comes back as a plain column.
			doomed, alters = slices.Concat(doomed, d.usersOf(t.name(), record.Column), []owned{part}), true
		case takesName, stale && (constrains(record) || (record.Kind == engine.DefaultPart && !isWritten(record.Column))):
			doomed = append(doomed, part)
		case d.Carryover.lifted[record.Ref]:
			part.returns = true
			doomed = append(doomed, part)
		}
	}
	if !t.member.Full {
		return doomed, alters
	}
	// A refusal comes again when the columns are followed.
	found, _ := t.plan.Drift(ctx, t.existing, t.ledger.Header)
	for _, change := range lists.Filter(found.Changes, func(c drift.Change) bool { return c.Old != nil && c.Old.Declared != c.Wanted.Declared }) {
		users := d.usersOf(t.name(), change.Old.Name)
		doomed, alters = append(doomed, users...), alters || len(users) > 0
	}
	return doomed, alters
}

// usersOf gives the parts for whose sake some server would refuse to retype a column.
func (d *Database) usersOf(table engine.TableName, column string) (users []owned) {
	for _, part := range d.ownedParts() {
		own := part.Table == table && slices.Contains(part.Columns, column) && part.Column != column
		reads := slices.Contains(part.Reads, table)
		part.returns = true
		switch part.Kind {
		case engine.ViewPart:
			own = reads
		case engine.ForeignKeyPart:
			own = own || (reads && slices.Contains(part.Others, column))
		case engine.GeneratedPart:
			own, part.returns = own && part.keeper.member.Rules().FreezesOperands, false
		case engine.CheckPart:
		default:
			own = false
		}
		if own {
			users = append(users, part)
		}
	}
	return users
}

// withDependents puts before each part those of ours that cannot stand without it.
func (d *Database) withDependents(parts []owned) (ordered []owned) {
	all, seen := d.ownedParts(), map[engine.Ref]bool{}
	var visit func(owned)
	visit = func(part owned) {
		if seen[part.Ref] {
			return
		}
		seen[part.Ref] = true
		for _, other := range all {
			other.returns = true
			if leansOn(other.BuiltPart, part.BuiltPart) {
				if at := slices.IndexFunc(parts, func(p owned) bool { return p.Ref == other.Ref }); at >= 0 {
					other = parts[at]
				}
				visit(other)
			}
		}
		ordered = append(ordered, part)
	}
	// The index of a partitioned table has to go before those of its partitions.
	for _, part := range slices.SortedStableFunc(slices.Values(parts), func(a, b owned) int { return onPartition(a) - onPartition(b) }) {
		visit(part)
	}
	return ordered
}

func onPartition(part owned) int {
	if part.Table == part.keeper.name() {
		return 0
	}
	return 1
}

func leansOn(part, base ledger.BuiltPart) bool {
	switch base.Kind {
	case engine.ViewPart:
		return part.Kind == engine.ViewPart && slices.Contains(part.Reads, base.Table)
	case engine.IndexPart, engine.UniquePart:
		// A foreign key needs its parent's index, and in MySQL one of its own.
		return part.Kind == engine.ForeignKeyPart &&
			((slices.Contains(part.Reads, base.Table) && engine.Subset(part.Others, base.Columns)) || (part.Table == base.Table && engine.Subset(part.Columns, base.Columns)))
	default:
		return false
	}
}

// drop goes through some parts in order. One that the server will not drop stays on record, and is tried again by the next run.
func (d *Database) drop(ctx context.Context, found catalog, parts []owned) error {
	var tasks []build.Task
	for rank, part := range parts {
		t := part.keeper
		if part.returns && part.State == ledger.Standing {
			part.State = ledger.Due
			t.record(part.ID, part.BuiltPart)
		}
		dropped := func(refusal error) {
			switch {
			case refusal != nil && !errors.Is(refusal, engine.ErrStays):
				t.Env.Notices.Sayf("%s: %s could not be dropped: %v", t.name(), blueprint.Label(part.Ref), refusal)
				return
			case !part.returns:
				t.record(part.ID)
			}
			if refusal == nil && found.has(part.Ref) {
				found.remove(part.Ref)
				t.sayAboutPart("dropped " + blueprint.Label(part.Ref))
			}
		}
		if !found.has(part.Ref) || part.State == ledger.Broken {
			if !part.returns {
				t.record(part.ID)
			}
			continue
		}
		ref := part.Ref
		own, _ := found.find(ref)
		if part.isReplacedBy(own) {
			t.Env.Notices.Sayf("%s: %s is not as rowferry built it, so it stays; drop it yourself if it is not wanted", t.name(), blueprint.Label(part.Ref))
			t.record(part.ID)
			continue
		}
		if own.Kind == ref.Kind {
			// A default may have a name that the server has given it.
			ref = own.Ref
		}
		tasks = append(tasks, build.Task{
			Rank: rank, Locks: []engine.TableName{part.Table}, Patience: t.own.patience, Ended: dropped,
			Do: func(ctx context.Context, builder engine.Builder) error { return builder.Drop(ctx, ref) },
		})
	}
	if err := d.saveRecords(ctx); err != nil {
		return err
	}
	return build.Run(ctx, d.db, 1, tasks)
}

// followPartitions gives the rows that are about to come a place.
func (d *Database) followPartitions(ctx context.Context, tables []*Table) error {
	for _, t := range tables {
		items := lists.Filter(t.member.Draw(t.existing), func(item blueprint.Item) bool {
			return item.Source.Kind == engine.PartitionPart || item.Source.Kind == engine.PartitioningPart
		})
		stale := lists.Filter(t.ledger.Built.All(), func(record ledger.BuiltPart) bool {
			return record.Kind == engine.PartitioningPart && isStale(record, byID(items))
		})
		isNews := func(item blueprint.Item) bool {
			_, known := t.recorded(item.ID)
			return item.Reason == "" && !known && item.Source.Kind == engine.PartitionPart
		}
		if len(stale) == 0 && !slices.ContainsFunc(items, isNews) {
			continue
		}
		err := d.redefining(ctx, []*Table{t}, func(found catalog) error {
			if _, err := d.add(ctx, found, map[*Table][]blueprint.Item{t: items}); err != nil {
				return err
			}
			// If the old rows do not fit the new partitions, the table goes without any until it has the new rows.
			for _, record := range stale {
				if now, _ := t.recorded(record.ID); now.State != ledger.Standing || isStale(now, byID(items)) {
					return d.drop(ctx, found, []owned{{keeper: t, BuiltPart: record}})
				}
			}
			return nil
		})
		if err != nil {
			return t.Locate(err)
		}
	}
	return nil
}

// redefining is around DDL on published tables. It describes them again, since a server may have rebuilt one to alter it.
func (d *Database) redefining(ctx context.Context, tables []*Table, work func(catalog) error) error {
	found, err := d.readCatalog(ctx, tables)
	if err != nil {
		return err
	}
	if err := work(found); err != nil {
		return err
	}
	known := engine.Map(tables, func(t *Table) bool {
		return t.ledger.TableID == t.existing.ID && t.ledger.Storage == t.existing.Storage
	})
	columns := engine.Map(tables, func(t *Table) int { return len(t.existing.Columns) })
	if err := d.describe(ctx, d.tables); err != nil {
		return err
	}
	for i, t := range tables {
		if t.isNew() {
			return fmt.Errorf("table %s has just been dropped", t.name())
		}
		t.member.Existing = t.existing
		if known[i] && columns[i] == len(t.existing.Columns) {
			t.ledger.TableID, t.ledger.Storage = t.existing.ID, t.existing.Storage
			t.unsaved = true
		}
	}
	return d.saveRecords(ctx)
}

// liftBlamed has another attempt go without the parts of ours that have refused the source's rows.
// They are built again afterwards if the rows then allow it, as they do after closing a cycle of foreign keys.
func (c *commit) liftBlamed(failure error) (again error) {
	_, cascades := errors.AsType[*publish.CascadeError](failure)
	if (cascades || engine.IsRefusal(failure)) && slices.ContainsFunc(c.tables, func(t *Table) bool { return t.staged.Extent == target.Partial }) {
		// The row in the way may be one whose delete a watermark has missed, so a comparison comes first.
		return nil
	}
	for _, part := range c.ownedParts() {
		t := part.keeper
		isKey := part.Kind == engine.ForeignKeyPart
		suspect := (constrains(part.BuiltPart) || part.Kind == engine.IndexPart) && t.changes()
		if isKey {
			// A key whose parent is in another run is right to refuse.
			suspect = len(c.sharersOf(part.Reads[0])) > 0
		}
		if !suspect || t.isNew() || part.State == ledger.Broken || c.Carryover.lifted[part.Ref] {
			continue
		}
		blamed := t.member.Rules().Blames(failure, part.Ref) && (part.Unique || part.Kind != engine.IndexPart || engine.ClassOf(failure) != engine.NotUnique)
		if blamed || (isKey && cascades && engine.Mentions(failure, part.Table.Name) && engine.Mentions(failure, part.Reads[0].Name)) {
			if c.Carryover.lifted == nil {
				c.Carryover.lifted = map[engine.Ref]bool{}
			}
			c.Carryover.lifted[part.Ref], again = true, retry.Again(failure)
			c.Env.Notices.Sayf("%s: %s has refused the source's rows, so it is dropped while they are published", t.name(), blueprint.Label(part.Ref))
		}
	}
	return again
}

// restoreCleared follows a refusal. The parts are on record as due, so it need not save anything.
func (d *Database) restoreCleared(ctx context.Context) error {
	if !d.Carryover.cleared {
		return nil
	}
	var tasks []build.Task
	for _, t := range lists.Filter(d.tables, func(t *Table) bool { return t.member != nil && !t.isNew() && t.follows() }) {
		for _, item := range t.member.Draw(t.existing) {
			if record, _ := t.recorded(item.ID); record.State == ledger.Due && item.Reason == "" {
				tasks = append(tasks, t.taskFor(t.member.Renamed(item, record.Name), func(error) {}))
			}
		}
	}
	return build.Run(ctx, d.db, 1, tasks)
}
