package filetarget

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/plan/retain"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/stage"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// Table is one stream's rows in a file.
type Table struct {
	*plan.Pairing
	files   *Files
	ledger  *ledger.Ledger
	rejects *reject.List
	// path is the file of the current rows, which for a changelog is a copy in workDir. That folder has the table's pieces.
	path, workDir string

	// What Claim has found. readPath is path, unless a dry run finds the file still waiting to be moved there. seen is nil if there is none.
	readPath string
	seen     fs.FileInfo
	digest   string

	// What Prepare has settled. marks follow the columns in a changelog's files, and skipped are the planned columns that the file goes without.
	plan           *plan.Table
	columns, marks []engine.Column
	skipped        []int
	// existing is nil if the file is written anew. rewrites is set if it is to be written again even if no row has changed,
	// and foreign if it may not be written at all.
	existing          *engine.Table
	rewrites, foreign bool

	// rows are those that the changes apply to: the file's, or those of an interrupted first load.
	rows    *rows
	loading *engine.Table
	binding plan.Binding
	pieces  *pieces

	staged target.Staged
	// next is what the commit will store of the file, and nextRows how many of its rows are within the window.
	next     *ledger.File
	nextRows int64
	// nextSeq is the last number in a changelog's next file.
	nextSeq int64
	// earlier counts what CommitEarly has published.
	earlier ledger.Counts
	outcome target.Outcome
}

var _ target.Table = (*Table)(nil)

// currentRows names a changelog's copy of its current rows, which tells what a deleted row had.
const currentRows = "current"

func (f *Files) newTable(pairing *plan.Pairing) *Table {
	t := &Table{
		Pairing: pairing, files: f, rejects: reject.NewList(pairing.StreamSpec, pairing.StepsDigest()),
		path: f.place.Path(pairing.Subject.Table.Name), workDir: f.workDir(pairing.Subject.ID()),
	}
	if t.isChangelog() {
		t.path = filepath.Join(t.workDir, currentRows)
	}
	t.pieces = &pieces{dir: t.workDir, ready: t.readyPieces}
	return t
}

func (f *Files) workDir(ledgerID int64) string {
	return filepath.Join(f.stateDir, fmt.Sprintf("%x", ledgerID))
}

func (t *Table) close() {
	t.pieces.abandon()
	t.rows.close()
	_, _ = t.ledger.Close(), t.rejects.Close() // Both have only temporary files.
}

func (t *Table) isChangelog() bool { return t.Style() == retain.Changelog }

// isNew reports whether the file is written from the source alone.
func (t *Table) isNew() bool { return t.existing == nil }

// record gives what is stored of the file at the table's path, or nil.
func (t *Table) record() *ledger.File {
	if stored := t.ledger.File; stored != nil && stored.Changelog == t.isChangelog() {
		return stored
	}
	return nil
}

// Published implements target.Table.
func (t *Table) Published() *engine.Table { return t.existing }

// Loading implements target.Table.
func (t *Table) Loading() *engine.Table { return t.loading }

// IsSwapped implements target.Table. Unlike a swapped table, a file can be published several times in a run.
func (*Table) IsSwapped() bool { return false }

// Ledger implements target.Table.
func (t *Table) Ledger() *ledger.Ledger { return t.ledger }

// Rejects implements target.Table.
func (t *Table) Rejects() *reject.List { return t.rejects }

// StoredRejects implements target.Table.
func (t *Table) StoredRejects(ctx context.Context) (*reject.Standing, error) {
	return t.files.StoredRejects(ctx, t.ledger, t.rejects)
}

// SaveLedger implements target.Table.
func (t *Table) SaveLedger(ctx context.Context) error {
	t.outcome.Begun = true
	return t.ledger.Save(ctx, t.files.state)
}

// SaveRebuiltLedger implements target.Table. The pieces of the old ledger have tags that the new one does not name.
func (t *Table) SaveRebuiltLedger(ctx context.Context) error { return t.SaveLedger(ctx) }

// write does what a dry run leaves out.
func (t *Table) write(work func() error) error {
	if !t.Env.Purpose.Writes() {
		return nil
	}
	t.outcome.Begun = true
	return work()
}

// bind points the staging at some rows.
func (t *Table) bind(binding plan.Binding, rows *rows) {
	if t.rows != rows {
		t.rows.close()
	}
	binding.Reader.Local, binding.Marks.Stamp = rows, t.binding.Marks.Stamp
	rows.key = binding.Reader.Key
	t.binding, t.rows = binding, rows
	t.pieces.mapping = binding.Mapping
}

// Staging implements target.Table.
func (t *Table) Staging() target.Staging {
	staging := target.Staging{Binding: t.binding, Lender: t.files.state, Area: t.pieces}
	if !t.Env.Purpose.Writes() {
		staging.Area = stage.Discard{Mapping: t.binding.Mapping}
	}
	return staging
}

// Inspect implements target.Table. The file's digest, which is its Storage, has already told whether another
// program has written to it. So there are no leaves to compare, and only a window has rows counted.
func (t *Table) Inspect(ctx context.Context, ledgerHolds bool) (found target.Inspection, err error) {
	header, reader := t.ledger.Header, t.binding.Reader
	found = target.Inspection{Rows: header.Rows, FormerRows: header.Rows, Checksum: header.Checksum, Former: header.Checksum}
	if ledgerHolds && header.Window.Equal(reader.Window.Bounds) {
		return found, nil
	}
	found.Rows, err = reader.Count(ctx, nil)
	if !ledgerHolds || err != nil {
		found.FormerRows = found.Rows
		return found, err
	}
	if both := reader.Window.Overlap(header.Window); !both.Equal(reader.Window.Bounds) {
		known, err := reader.During(both).Count(ctx, nil)
		found.Grown = known != found.Rows
		return found, err
	}
	return found, nil
}

// BeginComparison implements target.Table.
func (t *Table) BeginComparison(context.Context) error {
	t.pieces.journal = nil
	return t.write(func() error { return t.pieces.resume(ofChanges) })
}

// bindLoad points the staging at a first load that has the rows of some pieces already.
func (t *Table) bindLoad(loaded []piece) error {
	// The ID keeps a load from being resumed with other columns or settings.
	t.loading = t.describe("load "+t.layout(), "")
	binding, err := t.plan.BindShadow(t.loading, t.ledger.Header)
	if err != nil {
		return err
	}
	rows := &rows{format: t.files.format.pieces(), known: t.columns, columns: t.columns}
	for _, piece := range loaded {
		rows.paths, rows.count = append(rows.paths, piece.path), rows.count+piece.rows
	}
	t.bind(binding, rows)
	t.pieces.join = nil
	if len(loaded) == 0 {
		t.pieces.join = newJoin(t.workDir, t.seen, t.files.format, t.columns)
	}
	return nil
}

// ResumeLoad implements target.Table.
func (t *Table) ResumeLoad() bool {
	header := t.ledger.Header
	if !t.Env.Purpose.Writes() || header.Phase != ledger.Building || header.TableID != "load "+t.layout() {
		return false
	}
	t.outcome.Begun = true
	if t.pieces.resume(ofRows, ofChanges) != nil {
		return false
	}
	// A sweep names no piece in its ledger. Its rows count as loaded, and what has changed since is merged into them.
	var loaded []piece
	if header.Swept {
		loaded = t.pieces.take(ofRows)
	}
	return t.bindLoad(loaded) == nil
}

// BeginLoad implements target.Table.
func (t *Table) BeginLoad(context.Context, time.Time) error {
	if err := t.write(t.pieces.removeAll); err != nil {
		return err
	}
	header := &t.ledger.Header
	header.Phase, header.Rows, header.Created = ledger.Building, 0, true
	return t.bindLoad(nil)
}

// BeginIncrement implements target.Table.
func (t *Table) BeginIncrement(ctx context.Context, increment target.Increment) error {
	t.pieces.journal = nil
	if increment.Journal {
		t.pieces.journal = &journalColumns
	}
	return t.write(func() error {
		// The entries are of no use after an increment. Those of a Partial one are given up only if it changes anything.
		if increment.Extent != target.Partial && t.ledger.HasEntries() && (!increment.Empty || increment.Extent == target.Interim) {
			if err := t.ledger.Clear(ctx, t.files.state); err != nil {
				return err
			}
		}
		return t.pieces.removeAll()
	})
}

// ChooseStamp implements target.Table.
func (t *Table) ChooseStamp(_ context.Context, request target.StampRequest) error {
	if !t.isChangelog() {
		return nil
	}
	marks := &t.binding.Marks
	marks.Stamp = t.ledger.Stamp
	if !request.Journal {
		marks.Stamp = marks.After(marks.Stamp, request.AsOf)
	}
	return nil
}

// Accept implements target.Table.
func (t *Table) Accept(staged target.Staged) {
	t.staged = staged
	if header := &t.ledger.Header; staged.Extent == target.Partial && (t.changes() || !header.Window.Equal(t.plan.Reader.Window.Bounds)) {
		header.GiveUpEntries()
	}
	if marks := &t.binding.Marks; staged.Stamp.After(marks.Stamp) {
		marks.Stamp = staged.Stamp
	}
}

// changes reports whether publishing alters any row.
func (t *Table) changes() bool { return t.isNew() || t.staged.Found.Changed() > 0 }

// guard refuses staged changes that look like a mistake.
func (t *Table) guard() error {
	if t.foreign && t.changes() {
		return t.foreignError()
	}
	return target.GuardDeletes(t.plan, t.ledger.Header, t.staged, t.isNew())
}

// Outcome implements target.Table.
func (t *Table) Outcome() target.Outcome {
	outcome := t.outcome
	outcome.Found, outcome.Rejected = t.found(), t.rejects.Count()
	outcome.Found.Add(ledger.Counts{Inserted: t.earlier.Inserted, Updated: t.earlier.Updated, Deleted: t.earlier.Deleted})
	outcome.Found.Unchanged = max(0, outcome.Found.Unchanged-t.earlier.Inserted-t.earlier.Updated)
	if t.ledger != nil {
		outcome.Gaps = lists.Filter(t.ledger.Gaps, func(gap ledger.Gap) bool { return gap.RecordedAt.Equal(t.Env.Now) })
	}
	return outcome
}

func (t *Table) found() ledger.Counts {
	if t.isNew() {
		return ledger.Counts{Inserted: t.staged.Rows}
	}
	return t.staged.Found
}

// windowAt gives the position of the window's column, or -1.
func (t *Table) windowAt() int {
	reader := t.binding.Reader
	if reader.Window.Bounds == (read.Bounds{}) {
		return -1
	}
	return reader.Table.Position(reader.Window.Column.Name)
}
