package filetarget

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan/retain"
	"github.com/rowferry/rowferry/internal/target/stage"
)

// A changelog gets a new file for each run that changes anything. Those files are never written again, so a reader may take them away.

// serialDigits makes the names sort in the order of the runs.
const serialDigits = 8

// changelogStem is how the paths of a changelog's files start.
func (t *Table) changelogStem() string {
	place := t.files.place
	return strings.TrimSuffix(place.Path(t.Subject.Table.Name), place.Extension) + "-"
}

func (t *Table) changelogPath(serial int64) string {
	return fmt.Sprintf("%s%0*d%s", t.changelogStem(), serialDigits, serial, t.files.place.Extension)
}

func (t *Table) changelogPattern() string { return t.changelogStem() + "*" + t.files.place.Extension }

// lastSerial gives the highest number among the changelog's files that are there, or zero.
func (t *Table) lastSerial() (last int64, err error) {
	extension := t.files.place.Extension
	names, err := namesEnding(t.files.place.Dir, extension)
	for _, name := range names {
		digits, ours := strings.CutPrefix(strings.TrimSuffix(name, extension), filepath.Base(t.changelogStem()))
		if serial, err := strconv.ParseInt(digits, 10, 64); ours && len(digits) == serialDigits && err == nil {
			last = max(last, serial)
		}
	}
	return last, err
}

// checkChangelogStart is for a table without current rows. To start a changelog again would hide the deletes since its last file.
func (t *Table) checkChangelogStart() error {
	if !t.isChangelog() || t.files.repair || t.files.newSource {
		return nil
	}
	last, err := t.lastSerial()
	if err != nil || (last == 0 && t.record() == nil) {
		return err
	}
	return fmt.Errorf("the changelog %s has begun, and the copy of its current rows in %s is missing; to start again with an insert for every row, "+
		"run once with --repair, and otherwise name another file", t.changelogPattern(), t.workDir)
}

// lastNumbers gives the last serial and the last seq that the changelog has used. After a reset, its last file tells them.
func (t *Table) lastNumbers(ctx context.Context) (serial, seq int64, err error) {
	serial, err = t.lastSerial()
	if record := t.record(); record != nil || serial == 0 || err != nil {
		if record != nil {
			serial = max(serial, record.Serial)
		}
		return serial, t.ledger.LastSeq, err
	}
	column := *t.binding.Marks.Column(retain.Seq)
	last := &rows{format: t.files.format, paths: []string{t.changelogPath(serial)}, known: slices.Concat(t.columns, t.marks), columns: []engine.Column{column}}
	var v value.Value
	err = last.scan(ctx, func(row value.Row) error {
		number, err := engine.Integer(column, row[0], &v)
		seq = max(seq, number)
		return err
	})
	return serial, max(seq, t.ledger.LastSeq), err
}

// changelogFile writes one run's file.
type changelogFile struct {
	*stage.Writer
	marks retain.Marks
	seq   int64
	row   value.Packed
}

func (t *Table) newChangelogFile(out io.Writer, lastSeq int64) *changelogFile {
	return &changelogFile{Writer: newRowFile(t.files.format, out, slices.Concat(t.columns, t.marks)), marks: t.binding.Marks, seq: lastSeq}
}

var opLetters = map[stage.Op][]byte{stage.Insert: []byte(retain.Inserted), stage.Update: []byte(retain.Updated), stage.Delete: []byte(retain.Deleted)}

// note adds a change with the run's own time.
func (c *changelogFile) note(op stage.Op, row value.Row) error {
	return c.noteAt(op, row, c.marks.Stamp)
}

func (c *changelogFile) noteAt(op stage.Op, row value.Row, at time.Time) (err error) {
	c.row, _, err = c.row[:0].AppendRow(row).AppendValue(c.marks.Column(retain.Op).Codec, &value.Value{Kind: value.Text, Bytes: opLetters[op]})
	if err != nil {
		return err
	}
	c.row, err = c.marks.AppendTime(c.row, *c.marks.Column(retain.ChangedAt), at)
	if err != nil {
		return err
	}
	c.seq++
	c.row = engine.AppendInt(c.row, *c.marks.Column(retain.Seq), c.seq)
	return c.Put(op, c.row)
}
