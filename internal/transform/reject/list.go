// Package reject sets bad rows aside on a list, so that a run can go on without them.
package reject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/rowferry/rowferry/internal/base/secret"
	"github.com/rowferry/rowferry/internal/base/spill"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// List is the rows that one run has set aside for one target. It is safe for concurrent use.
type List struct {
	// Max is the most rows that it takes.
	Max int64
	// KeepValues is set if rows are to be listed as the source has them, and not as the target would be given them.
	KeepValues bool
	// Secrets, if set, are kept off the list.
	Secrets *secret.Scrubber
	// Steps is the digest of those that the rows have been through. It is kept only with a window, outside which rejects outlast their steps.
	Steps string

	mutex sync.Mutex
	tape  spill.Tape
	count int64
	sum   uint64
	// outside has, by their positions, the times at which earlier runs rejected the rows outside this one's window.
	outside map[int64]time.Time
}

// NewList gives an empty list with a stream's settings.
func NewList(stream *job.Stream, steps string) *List {
	list := &List{Max: stream.MaxRejects, KeepValues: stream.KeepRejectedValues, Secrets: secret.NewScrubber().And(stream.Secrets()...)}
	if stream.Window != nil {
		list.Steps = ":" + steps
	}
	return list
}

// Fresh gives an empty list with the same settings.
func (l *List) Fresh() *List {
	return &List{Max: l.Max, KeepValues: l.KeepValues, Secrets: l.Secrets, Steps: l.Steps}
}

func (l *List) scrub(text string) string {
	if l.Secrets == nil {
		return text
	}
	return l.Secrets.ScrubValues(text)
}

// Add sets a row aside, or fails if that would be too many.
func (l *List) Add(bad *convert.MisfitError, row string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case l.Max == 0:
		return bad
	case l.countInside() >= l.Max:
		return fmt.Errorf("more rows are bad than the %d that rejects.max allows; one of them: %w", l.Max, bad)
	}
	reason := l.scrub(bad.Err.Error())
	if bad.Line > 0 {
		reason = fmt.Sprintf("line %d: %s", bad.Line, reason)
	}
	return l.add(value.Packed(nil).AppendRow(value.Row{[]byte(l.scrub(bad.Key)), []byte(bad.Column), []byte(reason), []byte(l.scrub(row))}))
}

// Fields is the number of texts that describe a reject: its key, the column at fault, the reason and the row.
const Fields = 4

func (l *List) add(record []byte) error {
	l.count, l.sum = l.count+1, l.sum+xxh3.Hash(record)
	return l.tape.Add(record)
}

// addOutside takes over a reject that this run has not tried.
func (l *List) addOutside(record []byte, rejectedAt time.Time) error {
	if l.outside == nil {
		l.outside = map[int64]time.Time{}
	}
	l.outside[l.count] = rejectedAt
	return l.add(record)
}

// Each visits the Fields of each reject. One outside the window comes with the time at which it was rejected.
func (l *List) Each(visit func(texts value.Row, rejectedAt time.Time) error) error {
	texts, next := make(value.Row, Fields), int64(0)
	return l.tape.Read(func(record []byte) error {
		value.Packed(record).Unpack(texts)
		next++
		return visit(texts, l.outside[next-1])
	})
}

// Export gives the rows for another process's list to Import.
func (l *List) Export() (records [][]byte, err error) {
	err = l.tape.Read(func(record []byte) error {
		records = append(records, bytes.Clone(record))
		return nil
	})
	return records, err
}

// Import adds exported rows, or fails as Add does.
func (l *List) Import(tables convert.Tables, records [][]byte) error {
	fields := make(value.Row, Fields)
	for _, record := range records {
		value.Packed(record).Unpack(fields)
		bad := &convert.MisfitError{Tables: tables, Key: string(fields[0]), Column: string(fields[1]), Err: errors.New(string(fields[2]))}
		if err := l.Add(bad, string(fields[3])); err != nil {
			return err
		}
	}
	return nil
}

// Count is the number of rows that the run answers for, which leaves out those outside its window.
func (l *List) Count() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.countInside()
}

func (l *List) countInside() int64 { return l.count - int64(len(l.outside)) }

// Listed is the number of all the rows.
func (l *List) Listed() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.count
}

// Digest is the same for lists with the same rows and reasons, and empty for an empty one.
func (l *List) Digest() string {
	if l.count == 0 {
		return ""
	}
	digest := fmt.Sprintf("%d:%x", l.count, l.sum)
	if l.KeepValues {
		return digest
	}
	return digest + l.Steps + givenMark
}

// givenMark ends the digest of a list that has only the values which the target would be given.
const givenMark = ":given"

// Resembles reports whether the list with some digest has the same kind of values as this one. An empty one has.
func (l *List) Resembles(digest string) bool {
	return digest == "" || strings.HasSuffix(digest, givenMark) != l.KeepValues
}

// MayTakeOver reports whether the list with some digest is known to have no value that this one would hide.
func (l *List) MayTakeOver(digest string) bool {
	return l.KeepValues || strings.HasSuffix(digest, l.Steps+givenMark)
}

// Close frees the list's file, and leaves its count.
func (l *List) Close() error { return l.tape.Close() }

// Clear empties the list.
func (l *List) Clear() error {
	err := l.Close()
	l.tape, l.count, l.sum, l.outside = spill.Tape{}, 0, 0, nil
	return err
}

// Spell gives a row as a JSON object. Every value is text, so that none is rounded.
func Spell(columns []engine.Column, row value.Row) string {
	object := []byte{'{'}
	text := func(text string) {
		quoted, _ := json.Marshal(text) // Text always marshals.
		object = append(object, quoted...)
	}
	var v value.Value
	for i, column := range columns {
		if i > 0 {
			object = append(object, ',')
		}
		text(column.Name)
		object = append(object, ':')
		switch {
		case row[i] == nil:
			object = append(object, "null"...)
		case column.Codec.Decode(row[i], &v) != nil:
			text(string(row[i]))
		default:
			text(string(v.AppendText(nil)))
		}
	}
	return string(append(object, '}'))
}
