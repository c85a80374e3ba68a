package flow

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/source/spool"
	"github.com/rowferry/rowferry/internal/transform/convert"
	"github.com/rowferry/rowferry/internal/transform/reject"
	"github.com/rowferry/rowferry/internal/transform/step"
)

// Spooling takes rows through steps into a spool. Several goroutines may add to it.
type Spooling struct {
	Tables convert.Tables
	// Columns are the input's.
	Columns []engine.Column
	// Plan is nil if there are no steps.
	Plan *step.Plan
	// Reader is the one that will read the spool. Its table has the Noted columns.
	Reader      read.Reader
	SegmentRows int
	Rejects     *reject.List
	// Outputs are those of the flow that will take the rows.
	Outputs []int
	// Faults counts the rows in the window that a step failed on. Unkeyed counts those of them that are left without a key, and so are not spooled.
	Faults, Unkeyed int64
	// Last is set to the spooled row of a file's LastLine, if the steps let that through.
	LastLine int64
	Last     value.Row

	mutex  sync.Mutex
	spool  *spool.Spool
	key    []int
	window int
	row    value.Row
	note   value.Packed
	moment value.Value
}

// Begin makes an empty spool for about so many rows, in place of any earlier one. The caller closes it.
func (s *Spooling) Begin(rows int64) *spool.Spool {
	table := s.Reader.Table
	s.key = engine.Map(s.Reader.KeyColumns(), func(column engine.Column) int { return table.Position(column.Name) })
	s.window = table.Position(s.Reader.Window.Column.Name)
	s.spool = spool.New(len(table.Columns), s.key, rows, s.SegmentRows)
	return s.spool
}

// provenance is what is known of a row besides its fields.
type provenance struct {
	line int64
	mark read.Mark
}

// AddRecording adds all the rows of a recording.
func (s *Spooling) AddRecording(ctx context.Context, recording *spool.Recording) error {
	return s.addAll(ctx, func(visit func(value.Row, provenance) error) error {
		return recording.Play(ctx, func(row value.Row, line int64) error { return visit(row, provenance{line: line}) })
	})
}

// AddMarked adds rows that have fingerprints, and only those of the input's columns that are at some positions.
func (s *Spooling) AddMarked(ctx context.Context, positions []int, reading Reading) error {
	input := make(value.Row, len(s.Columns))
	return s.addAll(ctx, func(visit func(value.Row, provenance) error) error {
		return reading(func(row value.Row, mark read.Mark) error {
			for i, at := range positions {
				input[at] = row[i]
			}
			return visit(input, provenance{mark: mark})
		})
	})
}

// AddUnchanged adds just the key and the numbers of a row that need not be read.
func (s *Spooling) AddUnchanged(key value.Key, row *Row) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	width := len(s.Reader.Table.Columns)
	s.row = slices.Grow(s.row[:0], width)[:width]
	clear(s.row)
	for _, at := range s.key {
		s.row[at], key = key.Cut()
	}
	s.note = appendNumbers(s.note[:0], row)
	s.row[width-1] = s.note
	return s.spool.Add(s.row)
}

func (s *Spooling) addAll(ctx context.Context, rows func(visit func(value.Row, provenance) error) error) error {
	if s.Plan == nil {
		return rows(func(row value.Row, from provenance) error { return s.add(step.Result{Input: row, Row: row}, from) })
	}
	return step.Run(ctx, s.Plan, rows, s.add)
}

func (s *Spooling) add(result step.Result, from provenance) error {
	if result.Dropped {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	to, key, line := s.spool, s.key, from.line
	s.row = append(s.row[:0], result.Row...)
	s.note = appendNumbers(s.note[:0], &Row{Line: line, Mark: from.mark, Asked: result.Asked})
	keyless := slices.ContainsFunc(key, func(at int) bool { return s.row[at] == nil })
	inside := s.place(&result)
	if result.Fault == nil && !keyless {
		if s.Rejects.KeepValues && s.Rejects.Max > 0 && s.Plan != nil {
			s.note = s.note.AppendRow(value.Row{nil, nil, []byte(s.spell(result))})
		}
		s.row = append(s.row, s.note)
		if line > 0 && line == s.LastLine {
			s.Last = engine.Map(s.row, bytes.Clone)
		}
		return to.Add(s.row)
	}
	bad := &convert.MisfitError{Tables: s.Tables, Line: line, InStep: true}
	if len(key) > 0 {
		bad.Key = engine.SpellKey(s.Reader.KeyColumns(), value.Key(nil).AppendColumns(s.row, key))
	}
	switch {
	case keyless && !inside:
		return nil
	case result.Fault == nil:
		return fmt.Errorf("%s: a key cannot be NULL: fix the row, leave it out with a filter, or choose another --key", bad.Place())
	}
	bad.Column, bad.Err = result.Fault.Column, result.Fault.Err
	if inside {
		s.Faults++
		if result.Fault.Fatal || s.Rejects.Max == 0 {
			return bad
		}
	}
	if keyless {
		// There is no telling which of the target's rows it is.
		bad.Key = ""
		s.Unkeyed++
		spelled := s.spell(result)
		if s.window >= 0 {
			spelled = reject.Dated(spelled, s.Reader.Window, s.row[s.window])
		}
		return s.Rejects.Add(bad, spelled)
	}
	s.note = s.note.AppendRow(value.Row{[]byte(bad.Column), []byte(bad.Err.Error()), []byte(s.spell(result))})
	s.row = append(s.row, s.note)
	return to.Add(s.row)
}

// place reports whether the current row may be within the window. A value that
// is no time is a fault.
func (s *Spooling) place(result *step.Result) (inside bool) {
	if s.window < 0 {
		return true
	}
	if result.Fault != nil && s.row[s.window] == nil {
		s.row[s.window] = read.Unplaced
	}
	inside, err := s.Reader.Window.Holds(s.row[s.window], &s.moment)
	if err != nil && result.Fault == nil {
		result.Fault = &step.Fault{Column: s.Reader.Window.Column.Name, Err: fmt.Errorf("the window cannot place it in time: %w", err)}
	}
	return inside || err != nil
}
