package sqltarget

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/state/verify"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/stage"
)

// Commit implements target.Target.
func (d *Database) Commit(ctx context.Context) error {
	if err := d.findSyncedLater(ctx); err != nil {
		return err
	}
	if err := d.publish(ctx, d.tables); err != nil {
		return err
	}
	for _, t := range d.tables {
		target.SayAboutGaps(t.Pairing, t.newGaps())
	}
	return nil
}

// CommitEarly implements target.Target.
func (d *Database) CommitEarly(ctx context.Context, some []target.Table) error {
	tables := d.among(some)
	for _, t := range tables {
		if err := t.guardDeletes(); err != nil {
			return err
		}
	}
	if err := d.publish(ctx, tables); err != nil {
		return err
	}
	for _, t := range tables {
		d.Carryover.commits = append(d.Carryover.commits, pastCommit{subject: t.Subject, found: t.staged.Found, confirmed: true})
		// Unless the table stages more, the last commit has only its checkpoint to save.
		t.staged.Found, t.staged.Rows, t.staged.Lost = ledger.Counts{Unchanged: t.ledger.Rows}, t.ledger.Rows, 0
		t.published = ledger.Counts{}
		if t.staged.Journal != nil {
			t.staged.Journal = &stage.Counts{}
		}
	}
	return nil
}

// Finish implements target.Target. The statistics come first, since the job's SQL may query the new tables.
func (d *Database) Finish(ctx context.Context) {
	d.gatherStatistics(ctx)
	d.finishParts(ctx)
	d.runAfterHooks(ctx)
	d.reclaimStore(ctx)
}

// commit is the tables that are published in one transaction.
type commit struct {
	*Database
	tables []*Table
	// due are those whose rows or state have to be written.
	due []*Table
	// relisted are those whose stored list of rejects is not this run's.
	relisted map[*Table]bool
	// shadowSums are the checksums of those first loads that were summed up before the transaction.
	shadowSums map[*Table]*verify.Checksum
	conn       engine.Conn
}

// publish applies the staged rows of some tables, and saves their ledgers.
func (d *Database) publish(ctx context.Context, tables []*Table) error {
	c := &commit{Database: d, tables: tables, relisted: map[*Table]bool{}, shadowSums: map[*Table]*verify.Checksum{}}
	if err := c.readyRejects(ctx); err != nil {
		return err
	}
	c.due = lists.Filter(tables, func(t *Table) bool { return c.relisted[t] || t.isDue() })
	if len(c.due) > 0 {
		defer d.Env.Notices.Start("publishing to "+d.db.Connection.Name, 0).Done()
	}
	start := time.Now()
	if err := c.sumShadows(ctx); err != nil {
		return err
	}
	err := d.db.With(ctx, func(conn engine.Conn) error {
		c.conn = conn
		if err := c.guardingTriggers(ctx, func() error { return c.keepingIdentities(ctx, c.write) }); err != nil {
			return c.blameTriggers(ctx, err)
		}
		return c.dropStagingTables(ctx)
	})
	for _, t := range c.due {
		t.addElapsed(start)
	}
	if err != nil {
		err = c.accountForBatches(err)
		d.Carryover.noteUnconfirmed(d.attempt, c.due)
		if again := c.liftBlamed(err); again != nil {
			return again
		}
		return c.blame(err)
	}
	return nil
}

// isDue reports whether the table has changes, or its stored state is out of date.
func (t *Table) isDue() bool {
	header, staged := t.ledger.Header, t.staged
	return header.Phase != ledger.Settled || len(staged.Tags) > 0 || staged.HeaderChanged || header.Incomplete != staged.Incomplete || header.Kept != nil ||
		staged.Checkpoint != nil || header.Checkpoint != (ledger.Checkpoint{}) ||
		header.Origin != t.Header().Origin || header.Provenance != t.Provenance() ||
		len(header.Unfilled) > 0 || !slices.Equal(header.Marks, t.Layout().Named()) || !reflect.DeepEqual(header.Shape, t.plan.Shape(header.Shape))
}

// write is the order of all that a commit does.
func (c *commit) write(ctx context.Context) error {
	if len(c.due) == 0 {
		return nil
	}
	if err := eachTable(ctx, c.conn, c.tables, (*Table).readyStage); err != nil {
		return err
	}
	ahead, within := c.beforeHooks()
	if err := runHooks(ctx, c.conn, ahead); err != nil {
		return err
	}
	publishers, merged := c.choosePublishers()
	hasBeforeSQL := len(within) > 0
	if batched := batchedTables(merged); len(batched) > 0 {
		if err := c.publishBatches(ctx, batched, within); err != nil {
			return err
		}
		within = nil
	}
	each := func(phase func(publisher, context.Context) error) error {
		for _, p := range publishers {
			if err := phase(p, ctx); err != nil {
				return err
			}
		}
		return nil
	}
	writeRows := func() error {
		// The user's before SQL may commit, as DDL does in MySQL. It runs first, so that it cannot commit the ledgers without their rows.
		if err := c.runHooksWithin(ctx, within); err != nil {
			return err
		}
		if err := eachLedger(ctx, c.conn, c.due, (*Table).publishLedger); err != nil {
			return err
		}
		return c.keepingTallies(ctx, merged, func() error { return each(publisher.writeRows) })
	}
	if err := eachTable(ctx, c.conn, merged, (*Table).dropKeptShadow); err != nil {
		return err
	}
	if err := each(publisher.beforeTransaction); err != nil {
		return err
	}
	err := c.transact(ctx, func() error {
		err := c.refusingSideEffects(ctx, merged, hasBeforeSQL, func() error { return keepingChecksums(ctx, c.conn, merged, writeRows) })
		if err != nil {
			return err
		}
		if err := ledger.CatchUp(ctx, c.conn); err != nil {
			return err
		}
		return each(publisher.saveState)
	})
	if err != nil {
		return err
	}
	var failure error
	for _, p := range publishers {
		failure = cmp.Or(failure, p.afterTransaction(ctx))
	}
	return failure
}

// transact runs a transaction that writes rows, during which other jobs must be able to read the ledgers' headers.
func (c *commit) transact(ctx context.Context, work func() error) error {
	plain := c.conn
	defer func() { c.conn = plain }()
	return ledger.Publishing(ctx, plain, func(conn engine.Conn) error {
		c.conn = conn
		return work()
	})
}

// readyStage leaves in the staging table only the rows that the ledger names, and readies it for joins.
func (t *Table) readyStage(ctx context.Context, conn engine.Conn) error {
	if !t.stage.Exists() {
		return nil
	}
	if t.stageExists {
		// An interrupted run has left it, with rows that may no longer count.
		if err := t.stage.Prune(ctx, conn, t.staged.Tags); err != nil {
			return err
		}
	}
	if t.plan.HasKey() {
		return engine.Writing(conn).Analyze(ctx, t.stage.Name, engine.Pick(t.stage.Columns, t.stage.Mapping.Key))
	}
	rows, err := verify.Bind(ctx, conn, t.binding.Reader, false)
	if rows.Fingerprint == nil || err != nil {
		return err
	}
	t.rowHash = rows.Fingerprint.Row
	return engine.Writing(conn).Analyze(ctx, t.stage.Name, []engine.Column{*t.stage.Hash})
}

// keepingIdentities puts around a commit the DDL that some servers need in order to take values for identity columns.
func (c *commit) keepingIdentities(ctx context.Context, write func(context.Context) error) error {
	keeper, needed := engine.As[engine.IdentityKeeper](c.conn)
	if !needed {
		return write(ctx)
	}
	existing := lists.Filter(c.tables, func(t *Table) bool { return !t.isNew() })
	defer func() {
		for _, t := range existing {
			if err := keeper.RestoreIdentities(ctx, t.existing); err != nil {
				c.Env.Notices.Sayf("the identity column of table %s is left for the next run to restore: %v", t.existing.Name, err)
			}
		}
	}()
	for _, t := range existing {
		if found := t.staged.Found; found.Inserted > 0 || t.staged.Removed.Rows > found.Deleted {
			if err := keeper.AdmitIdentities(ctx, t.existing, t.binding.Reader.Columns); err != nil {
				return err
			}
		}
	}
	return write(ctx)
}

func (c *commit) dropStagingTables(ctx context.Context) error {
	for _, t := range c.tables {
		err := t.stage.Drop(ctx, c.conn)
		if engine.ClassOf(err) == engine.Transient {
			return fmt.Errorf("the rows are published, but staging table %s is left: %w", t.stage.Name, err)
		}
		if err != nil {
			c.Env.Notices.Sayf("the rows are published, but staging table %s is left for the next run to remove: %v", t.stage.Name, err)
		}
	}
	return nil
}
