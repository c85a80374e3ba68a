package reject

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/spill"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

// Standing is the rejects of earlier runs, for a run that sees only some of the rows: those which
// have changed since, or those within a window. The zero value has none.
type Standing struct {
	// struck has the spelled keys, and is set for those whose rows have changed.
	struck map[string]bool
	// unnamed counts the changed rows that had no key, by their spelling.
	unnamed map[string]int
	records spill.Tape
	// places has that of each record. outside has the spelled keys of those outside the window.
	places  []place
	outside map[string]bool
	// list is the one that they will be carried to, and whose spelling they have.
	list *List
}

// place is where a reject lies for this run.
type place uint8

const (
	inside place = iota
	outside
	forgotten
)

// NewStanding starts an empty set of the rejects that a list may have to take over.
func NewStanding(list *List) *Standing {
	return &Standing{struck: map[string]bool{}, unnamed: map[string]int{}, outside: map[string]bool{}, list: list}
}

// Add takes the Fields of a stored reject.
func (s *Standing) Add(texts value.Row) error {
	s.struck[string(texts[0])] = false
	s.places = append(s.places, inside)
	return s.records.Add(value.Packed(nil).AppendRow(texts))
}

// Any reports whether there were rejects.
func (s *Standing) Any() bool { return len(s.struck) > 0 }

// IsWhole reports whether they are as many as the list with some digest had. Anyone may delete from their table.
func (s *Standing) IsWhole(digest string) bool {
	return strings.HasPrefix(digest, fmt.Sprintf("%d:", len(s.places)))
}

// each visits the Fields of each reject, with its place.
func (s *Standing) each(visit func(at *place, fields value.Row) error) error {
	fields, next := make(value.Row, Fields), 0
	return s.records.Read(func(record []byte) error {
		value.Packed(record).Unpack(fields)
		next++
		return visit(&s.places[next-1], fields)
	})
}

// Place tells by their spelled rows which rejects lie outside the run's window.
func (s *Standing) Place(isOutside func(row string) bool) error {
	return s.each(func(at *place, fields value.Row) error {
		if isOutside(string(fields[Fields-1])) {
			*at, s.outside[string(fields[0])] = outside, true
		}
		return nil
	})
}

// AnyInside reports whether there were rejects within the window.
func (s *Standing) AnyInside() bool { return slices.Contains(s.places, inside) }

// KeysOutside gives the spelled keys of the rejects outside the window.
func (s *Standing) KeysOutside() []string { return slices.Sorted(maps.Keys(s.outside)) }

// ForgetInside is for a run that has judged every row of its window afresh.
func (s *Standing) ForgetInside() { s.forget(inside) }

// ForgetOutside gives the number of rejects that it takes off.
func (s *Standing) ForgetOutside() int {
	clear(s.outside)
	return s.forget(outside)
}

func (s *Standing) forget(where place) (count int) {
	for i, at := range s.places {
		if at == where {
			s.places[i] = forgotten
			count++
		}
	}
	return count
}

// Each visits the spelled key and row of each reject that still stands within the window.
func (s *Standing) Each(visit func(key, row string) error) error {
	return s.each(func(at *place, fields value.Row) error {
		if *at != inside || s.struck[string(fields[0])] {
			return nil
		}
		return visit(string(fields[0]), string(fields[Fields-1]))
	})
}

// Had reports whether there was one with a key.
func (s *Standing) Had(columns []engine.Column, key value.Key) bool {
	if !s.Any() {
		return false
	}
	_, found := s.struck[s.list.scrub(engine.SpellKey(columns, key))]
	return found
}

// Strike takes off the reject with a key, if there is one.
func (s *Standing) Strike(columns []engine.Column, key value.Key) {
	if s.Had(columns, key) {
		s.struck[s.list.scrub(engine.SpellKey(columns, key))] = true
	}
}

// StrikeSpelled takes off the reject with one of the KeysOutside.
func (s *Standing) StrikeSpelled(key string) { s.struck[key] = true }

// StaysOutside undoes Strike for a reject outside the window whose row has changed, and is still outside.
func (s *Standing) StaysOutside(columns []engine.Column, key value.Key) {
	if len(s.outside) == 0 {
		return
	}
	if spelled := s.list.scrub(engine.SpellKey(columns, key)); s.outside[spelled] {
		s.struck[spelled] = false
	}
}

// StrikeRow takes off the reject of a bad row that has since changed. Without a key, its values have to find it.
func (s *Standing) StrikeRow(key, row string) {
	if !s.Any() {
		return
	}
	key = s.list.scrub(key)
	if _, found := s.struck[key]; found && key == "" {
		s.unnamed[s.list.scrub(row)]++
	} else if found {
		s.struck[key] = true
	}
}

// StrikeAll takes them all off.
func (s *Standing) StrikeAll() {
	for key := range s.struck {
		s.struck[key] = true
	}
}

// CarryTo adds those that still stand to a list, whatever its limit.
func (s *Standing) CarryTo(list *List) error {
	// A row that has moved into the window may have been rejected there again.
	err := list.Each(func(fields value.Row) error {
		if key := string(fields[0]); key != "" && s.outside[key] {
			s.struck[key] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.each(func(at *place, fields value.Row) error {
		key, row := string(fields[0]), string(fields[Fields-1])
		switch {
		case *at == forgotten || s.struck[key]:
			return nil
		case key == "" && s.unnamed[row] > 0:
			s.unnamed[row]--
			return nil
		case *at == outside:
			list.outside++
		}
		return list.add(value.Packed(nil).AppendRow(fields))
	})
}

// Close frees the records.
func (s *Standing) Close() error { return s.records.Close() }
