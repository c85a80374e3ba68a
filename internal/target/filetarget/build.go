package filetarget

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/target/stage"
)

// build writes the table's next files out of readers' sight, and sets what the commit will store of them.
func (t *Table) build(ctx context.Context) error {
	t.next = &ledger.File{Columns: recordOf(t.columns), Settings: t.files.settings, Types: t.TargetSpec.Types, Changelog: t.isChangelog()}
	if record := t.record(); record != nil {
		t.next.Serial = record.Serial
	}
	if !t.changes() && !t.rewrites {
		t.next.Digest, t.next.Size, t.next.Modified, t.next.Rows = t.digest, t.seen.Size(), t.seen.ModTime(), t.rows.count
		t.nextRows = t.ledger.Rows
		return nil
	}
	loaded := t.stagedPieces(ofRows)
	staged, err := newChanges(t.stagedPieces(ofChanges), t.pieces.journal != nil, len(t.columns))
	defer staged.close()
	if err != nil {
		return err
	}
	if !t.isChangelog() || !t.changes() {
		return t.buildRows(ctx, loaded, staged, func(stage.Op, value.Row) error { return nil })
	}
	return t.buildChangelog(ctx, loaded, staged)
}

// stagedPieces gives those of a kind that count, in the order of their segments.
func (t *Table) stagedPieces(kind pieceKind) []piece {
	all := t.pieces.take(kind)
	// An increment and the first load of a sweep start from an empty folder, and their ledger names no piece.
	if t.staged.Extent != target.Whole || (kind == ofRows && t.ledger.Swept) {
		return all
	}
	places := map[int64]int{}
	for i, segment := range t.ledger.InOrder() {
		if segment.Pending != nil {
			places[segment.Pending.Tag] = i
		}
	}
	all = lists.Filter(all, func(p piece) bool { return t.staged.Tags[p.tag] })
	slices.SortFunc(all, func(a, b piece) int { return places[a.tag] - places[b.tag] })
	return all
}

// writeNext has fill write a file, which takes the place of another unless that is nil.
func (t *Table) writeNext(replaced fs.FileInfo, fill func(*output) error) (*output, error) {
	out, err := createNext(t.workDir, replaced)
	if err != nil {
		return nil, err
	}
	if err := fill(out); err != nil {
		out.discard()
		return nil, err
	}
	return out, nil
}

// queue has the commit move a file to a path.
func (t *Table) queue(out *output, path string, replaces bool) error {
	if err := out.keep(); err != nil {
		out.discard()
		return err
	}
	to, err := filepath.Rel(t.files.place.Dir, path)
	t.next.Moves = append(t.next.Moves, ledger.Move{From: filepath.Base(out.file.Name()), To: filepath.ToSlash(to), Replaces: replaces})
	return err
}

// buildRows writes the file of the current rows, and shows note each net change.
func (t *Table) buildRows(ctx context.Context, loaded []piece, staged *changes, note func(stage.Op, value.Row) error) (err error) {
	var out *output
	if t.pieces.join != nil {
		for _, piece := range loaded {
			t.next.Rows += piece.rows
		}
		t.nextRows = t.next.Rows
		out, err = t.pieces.join.finish(ctx, loaded)
	} else {
		out, err = t.writeNext(t.seen, func(out *output) error { return t.mergeInto(ctx, out, staged, note) })
	}
	if err != nil {
		return err
	}
	expected := t.rows.count + t.staged.Found.Inserted - t.staged.Found.Deleted
	if t.isNew() {
		expected = t.staged.Rows
	}
	if t.next.Rows != expected {
		out.discard()
		// The next attempt compares the rows themselves, and names any key that repeats.
		return fmt.Errorf("file %s would have %d rows instead of %d: %w", t.path, t.next.Rows, expected, ledger.ErrDamaged)
	}
	if err := t.queue(out, t.path, t.seen != nil); err != nil {
		return err
	}
	built, err := os.Stat(out.file.Name())
	if err != nil {
		return err
	}
	t.next.Digest, t.next.Size, t.next.Modified = out.digest(), built.Size(), built.ModTime()
	return nil
}

func (t *Table) mergeInto(ctx context.Context, out *output, staged *changes, note func(stage.Op, value.Row) error) error {
	file, window, windowAt := newRowFile(t.files.format, out, t.columns), t.binding.Reader.Window, t.windowAt()
	defer file.Wait() //nolint:errcheck // It has something to wait for only after another failure.
	var packed value.Packed
	var moment value.Value
	var outside int64
	m := &merge{old: t.rows, changes: staged, note: note, put: func(row value.Row) error {
		if windowAt >= 0 {
			if inside, err := window.Holds(row[windowAt], &moment); !inside && err == nil {
				outside++
			}
		}
		packed = packed[:0].AppendRow(row)
		return file.Put(stage.Insert, packed)
	}}
	if err := m.run(ctx, t.staged.Removed.Rows > 0); err != nil {
		return err
	}
	t.next.Rows, t.nextRows = file.Rows, file.Rows-outside
	return file.Flush()
}

// buildChangelog writes the run's own file, and the copy of the current rows on the way.
func (t *Table) buildChangelog(ctx context.Context, loaded []piece, staged *changes) error {
	serial, seq, err := t.lastNumbers(ctx)
	if err != nil {
		return err
	}
	t.next.Serial = serial + 1
	out, err := t.writeNext(nil, func(out *output) error {
		file := t.newChangelogFile(out, seq)
		defer file.Wait() //nolint:errcheck // It has something to wait for only after another failure.
		note := file.note
		if t.isNew() || staged.journal {
			note = func(stage.Op, value.Row) error { return nil }
		}
		err := t.buildRows(ctx, loaded, staged, note)
		switch {
		case err != nil:
		case t.isNew():
			current := &rows{format: t.files.format, paths: []string{filepath.Join(t.workDir, t.next.Moves[0].From)}, known: t.columns, columns: t.columns}
			err = current.scan(ctx, func(row value.Row) error { return file.note(stage.Insert, row) })
		case staged.journal:
			err = staged.each(func(c change) error { return file.noteAt(c.op, c.row, c.at) })
		}
		if err != nil {
			return err
		}
		t.nextSeq = file.seq
		return file.Flush()
	})
	if err == nil {
		err = t.queue(out, t.changelogPath(t.next.Serial), false)
	}
	// Readers' file goes first, so that the copy is never ahead of it.
	slices.Reverse(t.next.Moves)
	return err
}
