package filetarget

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rowferry/rowferry/internal/base/retry"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/state/verify"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/stage"
)

// Commit implements target.Target. All files are built before any is moved, but no system moves several at one instant.
func (f *Files) Commit(ctx context.Context) error {
	if err := f.publish(ctx, f.tables); err != nil {
		return err
	}
	for _, t := range f.tables {
		target.SayAboutGaps(t.Pairing, t.Outcome().Gaps)
	}
	return nil
}

// CommitEarly implements target.Target.
func (f *Files) CommitEarly(ctx context.Context, some []target.Table) error {
	tables := f.among(some)
	if err := f.eachTable(tables, (*Table).guard); err != nil {
		return err
	}
	if err := f.publish(ctx, tables); err != nil {
		return err
	}
	return f.eachTable(tables, (*Table).reopen)
}

// reopen takes the file that has just been published for the one that further changes apply to.
func (t *Table) reopen() (err error) {
	t.earlier.Add(t.staged.Found)
	t.staged.Found, t.staged.Rows, t.staged.Lost = ledger.Counts{Unchanged: t.ledger.Rows}, t.ledger.Rows, 0
	if t.staged.Journal != nil {
		t.staged.Journal = &stage.Counts{}
	}
	t.digest, t.rewrites = t.next.Digest, false
	t.existing.Storage = t.ledger.Storage
	t.bind(t.binding, &rows{format: t.files.format, paths: []string{t.path}, known: t.columns, columns: t.columns, count: t.next.Rows})
	t.seen, err = os.Lstat(t.path)
	return err
}

func (f *Files) publish(ctx context.Context, tables []*Table) error {
	if slices.ContainsFunc(tables, (*Table).changes) {
		defer f.env.Notices.Start("publishing to "+f.connection.Name, 0).Done()
	}
	if err := f.eachTable(tables, func(t *Table) error { return t.build(ctx) }); err != nil {
		return err
	}
	if err := f.eachTable(tables, (*Table).checkUntouched); err != nil {
		return err
	}
	err := f.state.With(ctx, func(conn engine.Conn) error {
		return conn.Transact(ctx, func() error {
			for _, t := range tables {
				if err := t.settle(ctx, conn); err != nil {
					return t.Locate(err)
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	if err := f.eachTable(tables, (*Table).finishMoves); err != nil {
		return err
	}
	return f.eachTable(tables, (*Table).tidy)
}

// checkUntouched notices a program that has written the file during the run. The next attempt judges that file.
func (t *Table) checkUntouched() error {
	now, err := os.Lstat(t.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if t.seen == nil {
			return nil
		}
	case err != nil:
		return err
	case t.seen != nil && os.SameFile(now, t.seen) && now.Size() == t.seen.Size() && now.ModTime().Equal(t.seen.ModTime()):
		return nil
	}
	return retry.Again(fmt.Errorf("another program has written file %s during the run", t.path))
}

// settle saves the table's state, in the transaction from which on its next files count as published.
func (t *Table) settle(ctx context.Context, conn engine.Conn) error {
	if err := t.files.SaveRejects(ctx, conn, t.Pairing, t.ledger, t.rejects); err != nil {
		return err
	}
	header, staged := &t.ledger.Header, t.staged
	header.File, header.TableID, header.Storage = t.next, "file", t.next.Digest+" "+t.layout()
	header.Incomplete, header.LastSeq = staged.Incomplete, max(header.LastSeq, t.nextSeq)
	// The digest vouches for the rows, so the checksum has only to say that something does.
	header.Checksum = verify.Checksum{Leaves: verify.Leaves{{Rows: t.next.Rows}}}
	header.Phase = ledger.Settled
	if t.isNew() {
		header.Definition = t.plan.Definition(t.binding.Mapping, header)
	}
	target.Published{Plan: t.plan, Mapping: t.binding.Mapping, Staged: staged, Rows: t.nextRows, Stamp: t.binding.Marks.Stamp, IsNew: t.isNew()}.Record(header)
	if staged.Extent != target.Whole {
		// An increment has proposed no layers, and those of a killed comparison must not come to count.
		return t.ledger.Save(ctx, engine.Held{Conn: conn})
	}
	return t.ledger.Publish(ctx, conn)
}

// finishMoves puts in place the files that the stored state has published. A dry run only reads them where they wait.
func (t *Table) finishMoves() error {
	var moves []ledger.Move
	if record := t.ledger.File; record != nil {
		moves = record.Moves
	}
	for _, move := range moves {
		from, to := filepath.Join(t.workDir, filepath.Base(move.From)), filepath.Join(t.files.place.Dir, filepath.FromSlash(move.To))
		if _, err := os.Lstat(from); err != nil || !filepath.IsLocal(move.To) {
			continue
		}
		if _, err := os.Lstat(to); err == nil && !move.Replaces {
			return fmt.Errorf("file %s exists, and rowferry has no record of writing it; move it away, so that the file which is ready for that name can take its place", to)
		}
		if !t.Env.Purpose.Writes() {
			if to == t.path {
				t.readPath = from
			}
			continue
		}
		if err := os.Rename(from, to); err != nil {
			return fmt.Errorf("%w; close any program that holds the file, and the next run puts the new one in place", err)
		}
		syncFolder(filepath.Dir(to))
	}
	if !t.Env.Purpose.Writes() {
		return nil
	}
	return t.removeUnmoved(nil)
}

// removeUnmoved removes the files that were built and never published.
func (t *Table) removeUnmoved(published *ledger.File) error {
	names, err := namesEnding(t.workDir, nextSuffix)
	for _, name := range names {
		if published == nil || !slices.ContainsFunc(published.Moves, func(move ledger.Move) bool { return move.From == name }) {
			err = errors.Join(err, os.Remove(filepath.Join(t.workDir, name)))
		}
	}
	return err
}

// tidy follows a commit. Only a changelog keeps anything in the table's folder.
func (t *Table) tidy() error {
	err := t.pieces.removeAll()
	if !t.isChangelog() && err == nil {
		err = os.RemoveAll(t.workDir)
	}
	if err != nil {
		t.Env.Notices.Sayf("the rows are published, but files in %s are left for the next run to remove: %v", t.workDir, err)
	}
	return nil
}
