package sqltarget

import (
	"context"
	"slices"
	"time"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/plan/blueprint"
	"github.com/rowferry/rowferry/internal/plan/retain"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/state/verify"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/stage"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// Table is one stream's rows in a Database.
type Table struct {
	*plan.Pairing
	database *Database
	own      companions
	ledger   *ledger.Ledger
	rejects  *reject.List

	// What the database holds. existing is the user's table, and shadow its unfinished first load; either may be nil.
	existing, shadow *engine.Table
	// emptyShadow is one that this attempt has made ahead of the first load.
	emptyShadow *engine.Table
	// stageHasBatches describes the staging table that an earlier run has left.
	stageExists, stageHasBatches bool

	// What Prepare and Create have settled. design is set for a table to create.
	plan    *plan.Table
	design  *design
	skipped []int
	swaps   bool

	// member says which parts it is to have, and omitted which it goes without. unsaved is set while their record is ahead of the stored one.
	member  *blueprint.Member
	omitted []omission
	unsaved bool

	// Where rows go: binding is to the table or to its shadow, and marking is for the rows that go straight into that.
	binding plan.Binding
	stage   *stage.Table
	marking stage.Marking
	staged  target.Staged
	// published counts the staged rows that batches have taken ahead of the commit.
	published ledger.Counts
	// earlierAfterCounts are the header's without the staged rows, since a swap may save the header more than once.
	earlierAfterCounts ledger.Counts
	// rowHash is the SQL by which rows are deleted, if the table has no key and the server can hash them.
	rowHash string
	// inspected is set if this attempt has gone through all the table's rows.
	inspected bool
	// tally is the number of the published rows, if that was kept in step with the writes.
	tally *int64
	// finished is set if its swap's shadow could be kept for the next run.
	finished *finishedSwap

	outcome target.Outcome
}

var (
	_ target.Table    = (*Table)(nil)
	_ target.TaskHost = (*Table)(nil)
)

func (d *Database) newTable(pairing *plan.Pairing) *Table {
	return &Table{
		Pairing: pairing, database: d, own: d.companionsOf(pairing.Subject, pairing.TargetSpec),
		rejects: reject.NewList(pairing.StreamSpec, pairing.StepsDigest()),
	}
}

func (t *Table) close() {
	_, _ = t.ledger.Close(), t.rejects.Close() // Both have only temporary files.
}

func (t *Table) name() engine.TableName { return t.Subject.Table }

// isNew reports whether the table does not exist until this run publishes it.
func (t *Table) isNew() bool { return t.existing == nil }

// changes reports whether publishing alters the table.
func (t *Table) changes() bool { return t.isNew() || t.staged.Found.Changed() > 0 }

// Published implements target.Table.
func (t *Table) Published() *engine.Table { return t.existing }

// Loading implements target.Table.
func (t *Table) Loading() *engine.Table { return t.shadow }

// IsSwapped implements target.Table.
func (t *Table) IsSwapped() bool { return t.swaps }

// Ledger implements target.Table.
func (t *Table) Ledger() *ledger.Ledger { return t.ledger }

// Rejects implements target.Table.
func (t *Table) Rejects() *reject.List { return t.rejects }

// SaveLedger implements target.Table.
func (t *Table) SaveLedger(ctx context.Context) error {
	t.outcome.Begun = true
	return t.ledger.Save(ctx, t.TargetDB)
}

func (t *Table) saveLedgerOn(ctx context.Context, conn engine.Conn) error {
	return t.ledger.Save(ctx, engine.Held{Conn: conn})
}

// SaveRebuiltLedger implements target.Table.
func (t *Table) SaveRebuiltLedger(ctx context.Context) error {
	return t.database.executor.write(ctx, func(conn engine.Conn) error {
		if _, pins := engine.As[engine.IdentityPinner](conn); !pins && !t.stage.Exists() {
			return t.saveLedgerOn(ctx, conn)
		}
		return conn.Transact(ctx, func() error {
			// A staging table from before may have other columns.
			if err := t.stage.Drop(ctx, conn); err != nil {
				return err
			}
			if err := t.database.store.PinIdentities(ctx, conn); err != nil {
				return err
			}
			return t.saveLedgerOn(ctx, conn)
		})
	})
}

// bind points the staging at the user's table, as some description has it.
func (t *Table) bind(table *engine.Table) error {
	return t.use(t.plan.Bind(table, t.ledger.Header, t.skipped))
}

func (t *Table) bindShadow() error { return t.use(t.plan.BindShadow(t.shadow, t.ledger.Header)) }

func (t *Table) use(binding plan.Binding, err error) error {
	if err != nil {
		return err
	}
	binding.Marks.Stamp = t.binding.Marks.Stamp
	t.binding = binding
	t.stage = stage.NewTable(t.TargetDB, t.own.stage, t.stageExists, binding.Mapping, t.ledger.Fenced)
	if t.dealsBatches() {
		t.stage.DealBatches(t.TargetSpec.CommitEvery)
	}
	return nil
}

// Staging implements target.Table.
func (t *Table) Staging() target.Staging {
	area, direct := t.database.executor.openStage(t)
	return target.Staging{Binding: t.binding, Lender: t.TargetDB, Area: area, Direct: direct}
}

// BeginComparison implements target.Table.
func (t *Table) BeginComparison(ctx context.Context) error {
	t.outcome.Begun = true
	// An increment may have come first, and have made a journal of the staging table.
	if err := t.bind(t.existing); err != nil {
		return err
	}
	if err := t.dropShadow(ctx); err != nil {
		return err
	}
	if t.plan.HasKey() && (!t.stageExists || t.stageHasBatches == t.dealsBatches()) {
		return nil
	}
	// Nothing that was staged without a key is resumed, and the staging table may have other columns.
	return t.database.executor.write(ctx, func(conn engine.Conn) error {
		t.stageExists = false
		return t.stage.Drop(ctx, conn)
	})
}

// ResumeLoad implements target.Table.
func (t *Table) ResumeLoad() bool {
	t.outcome.Begun = true
	header := t.ledger.Header
	return t.shadow != nil && header.Phase == ledger.Building && header.TableID == t.shadow.ID && t.hasDesignedShadow() && t.bindShadow() == nil
}

// BeginLoad implements target.Table.
func (t *Table) BeginLoad(ctx context.Context, asOf time.Time) error {
	if err := t.createShadow(ctx); err != nil {
		return err
	}
	if err := t.bindShadow(); err != nil {
		return err
	}
	header := &t.ledger.Header
	header.Phase, header.Rows, header.Created = ledger.Building, 0, true
	t.startRecord()
	header.Stamp = t.binding.Marks.After(time.Time{}, asOf)
	return nil
}

// BeginIncrement implements target.Table. It gives up the ledger's entries,
// which would cost more to keep up in every run than a comparison costs without them.
func (t *Table) BeginIncrement(ctx context.Context, increment target.Increment) error {
	if err := t.bind(t.existing); err != nil {
		return err
	}
	return t.database.executor.write(ctx, func(conn engine.Conn) error {
		t.outcome.Begun = true
		interim := increment.Extent == target.Interim
		if interim {
			// The comparison that follows starts from the rows as they then are.
			t.ledger.Checksum = verify.Checksum{}
		}
		// The entries are useless after a Partial increment too. The next comparison deletes them, since that takes time.
		if increment.Extent != target.Partial && t.ledger.HasEntries() && (!increment.Empty || t.stageExists || interim) {
			if err := t.ledger.Clear(ctx, engine.Held{Conn: conn}); err != nil {
				return err
			}
		}
		t.stageExists = false
		if increment.Journal {
			t.stage.KeepJournal(t.binding.Marks.Times())
		}
		return t.stage.Drop(ctx, conn)
	})
}

// ChooseStamp implements target.Table.
func (t *Table) ChooseStamp(ctx context.Context, request target.StampRequest) error {
	if t.Style() == retain.Nothing {
		return nil
	}
	return t.database.executor.write(ctx, func(conn engine.Conn) (err error) {
		header, marks := t.ledger.Header, &t.binding.Marks
		if header.Phase == ledger.Building && !request.Journal {
			// A first load keeps the time that it began with.
			marks.Stamp = header.Stamp
			return t.chooseMarking(ctx, conn)
		}
		last := header.Stamp
		// Under a scope, other streams may have written later stamps, which a row's next version has to follow.
		shared := t.Subject.Scope != "" && t.Style().Repeats()
		if header.Phase != ledger.Building && (!request.LedgerHolds || last.IsZero() || shared) {
			last, err = marks.LastStamp(ctx, conn)
		}
		marks.Stamp = last
		if !request.Journal {
			marks.Stamp = marks.After(last, request.AsOf)
		}
		return err
	})
}

func (t *Table) chooseMarking(ctx context.Context, conn engine.Conn) (err error) {
	seq, err := t.binding.Marks.LastSeq(ctx, conn)
	if err != nil {
		return err
	}
	t.marking.Columns, t.marking.Append, err = t.binding.Marks.Opening(seq)
	return err
}

// Accept implements target.Table.
func (t *Table) Accept(staged target.Staged) {
	t.staged, t.earlierAfterCounts = staged, t.ledger.AfterCounts
	header := &t.ledger.Header
	if staged.Extent == target.Partial && (t.changes() || !header.Window.Equal(t.plan.Reader.Window.Bounds)) {
		header.GiveUpEntries()
		header.Checksum = verify.Checksum{}
	}
	if marks := &t.binding.Marks; staged.Stamp.After(marks.Stamp) {
		marks.Stamp = staged.Stamp
	}
}

// found counts what publishing changes.
func (t *Table) found() ledger.Counts {
	if t.isNew() {
		return ledger.Counts{Inserted: t.staged.Rows}
	}
	return t.staged.Found
}

// Outcome implements target.Table.
func (t *Table) Outcome() target.Outcome {
	outcome := t.outcome
	outcome.Found, outcome.Rejected, outcome.Gaps = t.found(), t.rejects.Count(), t.newGaps()
	t.database.Carryover.addCommits(t.Subject, &outcome)
	return outcome
}

// newGaps gives those that this run has recorded, in whichever attempt.
func (t *Table) newGaps() []ledger.Gap {
	if t.ledger == nil {
		return nil
	}
	return lists.Filter(t.ledger.Gaps, func(gap ledger.Gap) bool { return gap.RecordedAt.Equal(t.Env.Now) })
}

// targetOnlyColumns gives a table's stored columns that the stream does not write.
func (t *Table) targetOnlyColumns(table *engine.Table) []engine.Column {
	written := engine.Names(t.binding.Reader.Columns)
	return lists.Filter(table.Columns, func(c engine.Column) bool {
		return !c.Computed && !t.IsMark(c.Name) && !slices.Contains(written, c.Name)
	})
}
