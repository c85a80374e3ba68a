package reject

import (
	"fmt"
	"strings"
	"time"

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
	// notes has one for each record.
	notes []note
	// outside has the spelled keys of those outside the window.
	outside map[string]bool
	// keepsKey is set once those are to lose their values.
	keepsKey func(key string) bool
	// list is the one that they will be carried to, and whose spelling they have.
	list *List
}

// note is what is known of a reject besides its Fields.
type note struct {
	rejectedAt         time.Time
	outside, forgotten bool
}

// NewStanding starts an empty set of the rejects that a list may have to take over.
func NewStanding(list *List) *Standing {
	return &Standing{struck: map[string]bool{}, unnamed: map[string]int{}, outside: map[string]bool{}, list: list}
}

// Add takes the Fields of a stored reject.
func (s *Standing) Add(texts value.Row, rejectedAt time.Time) error {
	s.struck[string(texts[0])] = false
	s.notes = append(s.notes, note{rejectedAt: rejectedAt})
	return s.records.Add(value.Packed(nil).AppendRow(texts))
}

// Any reports whether there were rejects.
func (s *Standing) Any() bool { return len(s.struck) > 0 }

// IsWhole reports whether they are as many as the list with some digest had. Anyone may delete from their table.
func (s *Standing) IsWhole(digest string) bool {
	return strings.HasPrefix(digest, fmt.Sprintf("%d:", len(s.notes)))
}

// each visits the Fields of each reject that is not forgotten.
func (s *Standing) each(visit func(n *note, fields value.Row) error) error {
	fields, next := make(value.Row, Fields), 0
	return s.records.Read(func(record []byte) error {
		n := &s.notes[next]
		next++
		if n.forgotten {
			return nil
		}
		value.Packed(record).Unpack(fields)
		return visit(n, fields)
	})
}

// Each visits the spelled key and row of each reject that still stands within the window.
func (s *Standing) Each(visit func(key, row string) error) error {
	return s.each(func(n *note, fields value.Row) error {
		if n.outside || s.struck[string(fields[0])] {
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
	if err := s.strikeRejectedAgain(list); err != nil {
		return err
	}
	return s.each(func(n *note, fields value.Row) error {
		key, row := string(fields[0]), string(fields[Fields-1])
		switch {
		case s.struck[key]:
			return nil
		case key == "" && s.unnamed[row] > 0:
			s.unnamed[row]--
			return nil
		case n.outside:
			return list.addOutside(s.packOutside(fields), n.rejectedAt)
		default:
			return list.add(value.Packed(nil).AppendRow(fields))
		}
	})
}

// Close frees the records.
func (s *Standing) Close() error { return s.records.Close() }
