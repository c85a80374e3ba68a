package reject

import (
	"maps"
	"slices"
	"time"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
)

// Place finds the rejects that lie outside the run's window. One without a time is inside, since every run finds that one again.
func (s *Standing) Place(window read.Bounds) error {
	return s.each(func(n *note, fields value.Row) error {
		if at, dated := timeOf(string(fields[Fields-1])); dated && !window.Contain(at) {
			n.outside, s.outside[string(fields[0])] = true, true
		}
		return nil
	})
}

// AnyInside reports whether there were rejects within the window.
func (s *Standing) AnyInside() bool {
	return slices.ContainsFunc(s.notes, func(n note) bool { return !n.outside })
}

// KeysOutside gives the spelled keys of the rejects outside the window.
func (s *Standing) KeysOutside() []string { return slices.Sorted(maps.Keys(s.outside)) }

// StrikeOutside takes off the reject with one of those keys.
func (s *Standing) StrikeOutside(key string) { s.struck[key] = true }

// StaysOutside undoes Strike for a reject outside the window whose row has changed, and is still outside.
func (s *Standing) StaysOutside(columns []engine.Column, key value.Key) {
	if len(s.outside) == 0 {
		return
	}
	if spelled := s.list.scrub(engine.SpellKey(columns, key)); spelled != "" && s.outside[spelled] {
		s.struck[spelled] = false
	}
}

// strikeRejectedAgain takes off the rejects whose rows have moved into the window, and are on a new list.
func (s *Standing) strikeRejectedAgain(list *List) error {
	if len(s.outside) == 0 {
		return nil
	}
	return list.Each(func(fields value.Row, _ time.Time) error {
		if key := string(fields[0]); key != "" && s.outside[key] {
			s.StrikeOutside(key)
		}
		return nil
	})
}

// ForgetInside is for a run that has judged every row of its window afresh.
func (s *Standing) ForgetInside() {
	for i := range s.notes {
		s.notes[i].forgotten = s.notes[i].forgotten || !s.notes[i].outside
	}
}

// ForgetOutside gives the number of rejects that it takes off.
func (s *Standing) ForgetOutside() (count int) {
	clear(s.outside)
	for i := range s.notes {
		if s.notes[i].outside {
			s.notes[i].forgotten = true
			count++
		}
	}
	return count
}

// BlankOutside leaves the rejects outside the window only their column, their time and some of their keys.
func (s *Standing) BlankOutside(keepsKey func(key string) bool) { s.keepsKey = keepsKey }

// blankedReason replaces the real one, which may quote a value.
const blankedReason = "the steps have changed since it was rejected, so its values are not kept; sync its window to try it again"

func (s *Standing) packOutside(fields value.Row) value.Packed {
	if s.keepsKey == nil {
		return value.Packed(nil).AppendRow(fields)
	}
	key := fields[0]
	if !s.keepsKey(string(key)) {
		key = []byte{}
	}
	at, _ := timeOf(string(fields[Fields-1])) // Only a row with a time can be outside.
	return value.Packed(nil).AppendRow(value.Row{key, fields[1], []byte(blankedReason), []byte(withTime("{}", at))})
}
