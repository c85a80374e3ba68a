package filetarget

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/source/folder"
	"github.com/rowferry/rowferry/internal/target"
)

// This file finds out whose file lies at a table's path, and what may be done with it.

// claim finishes the moves of a killed run, and takes the digest of the file.
func (t *Table) claim() (err error) {
	t.readPath = t.path
	if err := t.finishMoves(); err != nil {
		return err
	}
	t.seen, err = os.Lstat(t.readPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case t.seen.IsDir():
		return fmt.Errorf("%s is a folder; to write a file for each table there, end the path in /", t.path)
	case !t.seen.Mode().IsRegular():
		return fmt.Errorf("%s is a link, a pipe or a device, which a new file would replace; name a plain file", t.path)
	case t.isOwnSource():
		return fmt.Errorf("file %s would be its own target; name another", t.path)
	}
	if err := target.RefuseOtherSource(t.Pairing, t.ledger.Stored, t.files.newSource); err != nil {
		return err
	}
	// Where rows are not verified, a file that has kept its size and its time is not read.
	record := t.record()
	if record != nil && (!t.Verifies() || t.Env.Purpose == plan.Check) && !t.files.repair && record.Size == t.seen.Size() && record.Modified.Equal(t.seen.ModTime()) {
		t.digest = record.Digest
		return nil
	}
	t.digest, err = digestOf(t.readPath)
	return err
}

func (t *Table) isOwnSource() bool {
	if !t.SourceDB.IsFile() {
		return false
	}
	path, _, _ := folder.FileOf(t.SourceDB.Connection, t.SourceName.Name).File()
	source, err := os.Stat(path)
	return err == nil && os.SameFile(source, t.seen)
}

// prepare settles the file's columns, and whether it is changed or written anew.
func (t *Table) prepare(ctx context.Context) error {
	if err := t.plan.CheckStyle(nil); err != nil {
		return err
	}
	keeps, err := t.mayKeepFile()
	if err != nil {
		return err
	}
	if keeps {
		unfit, err := t.keepFile(ctx)
		if unfit == nil || err != nil {
			return err
		}
		if err := t.refuseUnfit(unfit); err != nil {
			return err
		}
	}
	t.rewrites, t.foreign, t.skipped = false, false, nil
	if err := t.design(ctx); err != nil {
		return err
	}
	t.plan.SayAboutLosses(t.describe("", ""), nil)
	t.Outline.Addf("write %s with %s", t.shownPath(), engine.List(t.describe("", "").Columns, func(c engine.Column) string { return c.Name + " " + c.Declared }))
	return t.checkNames()
}

// mayKeepFile reports whether there is a file whose rows count.
func (t *Table) mayKeepFile() (bool, error) {
	record := t.record()
	switch {
	case t.seen == nil || t.seen.Size() == 0 && t.digestDiffers():
		// There is nothing to lose.
		if record != nil && !t.isChangelog() {
			t.Env.Notices.Announce(fmt.Sprintf("%s: another program has removed or emptied the file since the last run, so it is written anew", t.path))
		}
		return false, t.checkChangelogStart()
	case t.LeavesRows() || t.isChangelog():
		// It may have rows that the source cannot give again.
		return true, nil
	case record == nil:
		return !t.files.newSource, nil
	default:
		return !t.files.repair || !t.digestDiffers(), nil
	}
}

func (t *Table) digestDiffers() bool { return t.record() == nil || t.record().Digest != t.digest }

// keepFile readies the file for changes. It gives the reason if the file's rows cannot be read as the table's.
func (t *Table) keepFile(ctx context.Context) (unfit, err error) {
	record, f := t.record(), t.files
	stored := &rows{format: f.format, paths: []string{t.readPath}}
	if record == nil {
		t.foreign = !t.isChangelog() && !f.newSource && !f.format.isOurs(t.readPath)
		err = t.design(ctx)
		stored.known = t.columns
	} else {
		stored.count = record.Rows
		stored.format, stored.known, err = f.recordedLayout(record)
		if err == nil {
			err = t.followSource(ctx, stored.known)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := t.checkNames(); err != nil {
		return nil, err
	}
	stored.columns = t.columns
	if t.Mirrors() && !t.isChangelog() {
		// A value that its new column cannot hold is one that the source no longer has.
		stored.misfit = func([]byte) []byte { return nil }
	}
	existing := t.describe("file", t.digest+" "+t.layout())
	binding, err := t.plan.Bind(existing, t.ledger.Header, t.skipped)
	if err != nil {
		return nil, err
	}
	t.bind(binding, stored)
	relaid := record != nil && layoutOf(record.Columns, record.Settings) != t.layout()
	if relaid || t.digestDiffers() {
		if unfit := t.readThrough(ctx); unfit != nil {
			return unfit, ctx.Err()
		}
	}
	if record != nil && t.digestDiffers() {
		t.Env.Notices.Announce(fmt.Sprintf("%s: another program has changed the file since the last run; this run puts that right", t.path))
	}
	switch {
	case record == nil || record.Settings == f.settings:
	case t.isChangelog():
		t.sayAboutSchema("the settings have changed, and apply from the next file on")
	default:
		t.sayAboutSchema("the file's settings have changed, so all its rows are written again")
	}
	t.existing, t.rewrites = existing, relaid || (record != nil && t.digestDiffers())
	t.Outline.Addf("build the next %s from the present rows and their changes", t.shownPath())
	return nil, nil
}

// readThrough counts the rows of a file that is not as it was left, and makes sure that they can be taken for the table's.
func (t *Table) readThrough(ctx context.Context) error {
	stored := t.rows
	found, err := stored.describe(ctx)
	if err != nil {
		return err
	}
	has, wanted := slices.Sorted(slices.Values(engine.Names(found))), slices.Sorted(slices.Values(engine.Names(stored.known)))
	if !slices.Equal(has, wanted) {
		return fmt.Errorf("file %s does not have the columns %s", t.path, engine.Tuple(engine.Names(stored.known)))
	}
	stored.count = 0
	return stored.scan(ctx, func(row value.Row) error {
		stored.count++
		if at := slices.IndexFunc(stored.key, func(at int) bool { return row[at] == nil }); at >= 0 {
			return fmt.Errorf("file %s has a row without a value for key column %s", t.path, t.columns[stored.key[at]].Name)
		}
		return nil
	})
}

// refuseUnfit gives nil if the user has asked for the file to be replaced.
func (t *Table) refuseUnfit(reason error) error {
	switch {
	case t.files.newSource, t.files.repair && !t.foreign:
		t.Env.Notices.Sayf("%s is written anew, because %v", t.shownPath(), reason)
		return nil
	case t.foreign:
		return t.foreignError()
	case t.isChangelog():
		return fmt.Errorf("the changelog's copy of its current rows is of no use: %w; to start again with an insert for every row, run once with --repair", reason)
	case t.digestDiffers():
		return fmt.Errorf("another program has changed the file since the last run: %w; to have it written anew from the source, run once with --repair", reason)
	default:
		return fmt.Errorf("the rows that it has do not fit its new columns: %w; to have it written anew from the source, run once with --repair", reason)
	}
}

func (t *Table) foreignError() error {
	return fmt.Errorf("file %s exists, and rowferry has no record of writing it; to have it replaced, run once with --new-source, and otherwise name another file", t.path)
}

// shownPath names the file, or a changelog's files, for a person.
func (t *Table) shownPath() string {
	if t.isChangelog() {
		return t.changelogPattern()
	}
	return t.path
}
