package sqltarget

import (
	"context"
	"fmt"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/state/rejects"
	"github.com/rowferry/rowferry/internal/transform/convert"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

func (d *Database) rejectsTable() *rejects.Table { return rejects.NewTable(d.db, d.stateSchema) }

// StoredRejects implements target.Table.
func (t *Table) StoredRejects(ctx context.Context) (*reject.Standing, error) {
	return t.database.storedRejects(ctx, t.ledger, t.rejects)
}

func (d *Database) storedRejects(ctx context.Context, l *ledger.Ledger, list *reject.List) (*reject.Standing, error) {
	standing := &reject.Standing{}
	if l.Rejects == "" {
		return standing, nil
	}
	err := d.db.With(ctx, func(conn engine.Conn) (err error) {
		standing, err = d.rejectsTable().Standing(ctx, conn, l.ID(), list)
		return err
	})
	return standing, err
}

// readyRejects finds the tables whose stored list is not this run's, and makes the table of rejects if any will need it.
func (c *commit) readyRejects(ctx context.Context) error {
	table := c.rejectsTable()
	for _, t := range c.tables {
		// A ledger that is not settled may have lost the digest of an older list.
		c.relisted[t] = t.rejects.Digest() != t.ledger.Rejects || (t.ledger.Phase != ledger.Settled && t.StreamSpec.MaxRejects > 0)
		if t.rejects.Listed() == 0 && !t.mayRejectLate() {
			continue
		}
		err := c.withStore(ctx, func(conn engine.Conn) error {
			stored, err := table.Count(ctx, conn, t.Subject.ID())
			if err != nil {
				return err
			}
			// Anyone may delete from the table.
			c.relisted[t] = c.relisted[t] || stored != t.rejects.Listed()
			return table.Create(ctx, conn)
		})
		if err != nil {
			return fmt.Errorf("readying table %s: %w", table.Name, err)
		}
	}
	return nil
}

// mayRejectLate reports whether publishing may set aside rows that break the table's constraints.
func (t *Table) mayRejectLate() bool {
	found := t.staged.Found
	return t.StreamSpec.MaxRejects > 0 && !t.isNew() && !t.swaps && t.staged.Journal == nil && t.plan.HasKey() && found.Inserted+found.Updated > 0
}

// rejectLate takes such rows. The ledger already has them as written, so it is no longer complete.
func (c *commit) rejectLate(t *Table) func(value.Row, *convert.MisfitError) error {
	return func(row value.Row, bad *convert.MisfitError) error {
		t.ledger.Incomplete = true
		c.relisted[t] = true
		return t.rejects.Add(bad, reject.SpellDated(t.binding.Reader.Columns, row, t.binding.Window))
	}
}

// saveRejects is within the transaction that publishes the table.
func (c *commit) saveRejects(t *Table, ctx context.Context, conn engine.Conn) error { //nolint:revive // It is a step, whose table comes first.
	t.ledger.Rejects = t.rejects.Digest()
	if !c.relisted[t] {
		return nil
	}
	names := t.Names()
	owner := rejects.Owner{Ledger: t.Subject.ID(), Stream: names.Stream, Target: names.Target}
	return c.rejectsTable().Replace(ctx, conn, owner, t.rejects, c.Env.Now)
}
