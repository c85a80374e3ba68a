package sqltarget

import (
	"context"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/source/database"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/state/rejects"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// Store is a database that keeps only the state of a target whose rows lie elsewhere. Its DDL must be transactional.
type Store struct {
	target.Recorder
	database *Database
}

// NewStore takes a database as New does. Its catalog also lists the target's own tables.
func NewStore(db *database.DB, options Options) (*Store, error) {
	d, err := New(db, options)
	return &Store{d, d}, err
}

// OpenLedgers locks some tables and opens their ledgers. Those of a dry run take no lock, and keep their changes to themselves.
func (s *Store) OpenLedgers(ctx context.Context, wanted []ledger.Header) ([]*ledger.Ledger, error) {
	return s.database.executor.openLedgers(ctx, wanted)
}

// Headers is that of target.Target.
func (s *Store) Headers(ctx context.Context) (map[int64]ledger.Header, error) {
	return s.database.Headers(ctx)
}

// ReleaseLog is that of target.Target.
func (s *Store) ReleaseLog(ctx context.Context, source job.Connection, reader string) error {
	return s.database.ReleaseLog(ctx, source, reader)
}

// Reset is that of target.Maintainer.
func (s *Store) Reset(ctx context.Context) ([]target.Action, error) { return s.database.Reset(ctx) }

// StoredRejects reads the last run's rejects, on behalf of this run's list.
func (s *Store) StoredRejects(ctx context.Context, l *ledger.Ledger, list *reject.List) (*reject.Standing, error) {
	return s.database.storedRejects(ctx, l, list)
}

// SaveRejects stores a table's list, within the transaction that saves its ledger.
func (s *Store) SaveRejects(ctx context.Context, conn engine.Conn, p *plan.Pairing, l *ledger.Ledger, list *reject.List) error {
	table, names := s.database.rejectsTable(), p.Names()
	l.Rejects = list.Digest()
	if list.Listed() == 0 {
		return table.Forget(ctx, conn, l.ID())
	}
	if err := table.Create(ctx, conn); err != nil {
		return err
	}
	return table.Replace(ctx, conn, rejects.Owner{Ledger: l.ID(), Stream: names.Stream, Target: names.Target}, list, p.Env.Now)
}

// Discard takes back what a refused run has stored for some tables, and gives their headers as it found them.
func (s *Store) Discard(ctx context.Context, pairings []*plan.Pairing) (headers []ledger.Header, err error) {
	d := s.database
	d.db.Recover()
	d.store = ledger.NewStore(d.db, d.stateSchema)
	err = d.withStore(ctx, func(conn engine.Conn) (err error) {
		headers, err = d.discardAll(ctx, conn, pairings)
		return err
	})
	return headers, err
}
