package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
)

// bindKey settles the key after the steps. It is the source's own if they leave
// that as it is; otherwise the rows are spooled.
func (s *stream) bindKey(ctx context.Context) error {
	natural, err := s.sourceKey()
	if err != nil {
		return err
	}
	outputs, err := s.shapedKey(natural)
	if err != nil {
		return err
	}
	for _, out := range outputs {
		name := s.shaped.Columns[out].Name
		if s.steps != nil && s.steps.Audit(out) {
			return fmt.Errorf("table %s, column %s depends on the time of the run, so it cannot be part of the key; choose another", s.sourceName, name)
		}
		in, altered := s.originOf(out)
		s.key, s.source.Key = append(s.key, name), append(s.source.Key, in)
		if in < 0 || altered {
			s.spool("a step makes its key column " + name)
		} else if s.fieldOf(out) < 0 {
			s.spool("the target respells its key column " + name)
		}
	}
	if len(s.key) == 0 {
		s.planned("without a key, replace all rows if any has changed")
		return nil
	}
	s.planned("match rows by %s", strings.Join(s.key, ", "))
	if s.spooled {
		return nil
	}
	if len(s.target.Key) > 0 && !slices.Equal(s.source.Key, natural) && !s.source.Indexed() {
		s.spool("no index of the source starts with the target's key")
	}
	if s.steps == nil || !s.steps.Drops() || s.spooled {
		return nil
	}
	// The rows that spoil the key may be ones that the steps drop.
	return s.sources.With(ctx, func(conn engine.Conn) error {
		bad, err := s.source.NullKey(ctx, conn)
		if bad == nil && err == nil {
			bad, err = s.source.RepeatedKey(ctx, conn)
		}
		if bad != nil {
			s.spool("its key is NULL or repeats before the steps")
		}
		return err
	})
}

func findColumns(table *engine.Table, names []string) (positions []int, err error) {
	for _, name := range names {
		at, err := findColumn(table, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(positions, at) {
			positions = append(positions, at)
		}
	}
	return positions, nil
}

// sourceKey gives the stream's key among the source's columns, if it has one.
func (s *stream) sourceKey() ([]int, error) {
	if len(s.Key) == 0 {
		return findColumns(s.input.table, s.input.table.Key())
	}
	key, err := findColumns(s.input.table, s.Key)
	if _, notShaped := findColumns(s.shaped, s.Key); err != nil && notShaped == nil {
		return nil, fmt.Errorf("%w; a stream's key has the source's names, and a target's key those after the steps", err)
	}
	return key, err
}

// shapedKey gives the key among the columns after the steps.
func (s *stream) shapedKey(natural []int) (key []int, err error) {
	if len(s.target.Key) > 0 {
		return findColumns(s.shaped, s.target.Key)
	}
	if len(natural) == 0 && s.existing != nil && (s.from.isFile() || s.From.Query != "") {
		// These have no key of their own, so the target's serves if they have its columns.
		key, _ = findColumns(s.shaped, s.existing.Key())
		return key, nil
	}
	for _, in := range natural {
		out, _ := s.outputOf(in)
		if out < 0 {
			return nil, fmt.Errorf("table %s: the steps leave out key column %s; keep it, or give the target a key of its own", s.sourceName, s.input.table.Columns[in].Name)
		}
		key = append(key, out)
	}
	return key, nil
}

// Without an index each segment reads the whole table, which is felt from about here.
const manySegments = 10

func (s *stream) remarkOnKey() string {
	switch table := s.source.Table; {
	case len(s.key) == 0 && len(s.From.Tables) > 0:
		// A key on this stream would be that of all its tables.
		return "there is no key, so any change replaces every row; to name one, sync such a table by itself with --table and --key, or give it a stream in a job file"
	case len(s.key) == 0:
		return "there is no key, so any change replaces every row; name the columns that identify a row with --key"
	case !table.View && table.Rows > manySegments*int64(s.segmentRows()) && s.scheme == nil && !s.source.Indexed():
		return "no index starts with the key, so each segment reads the whole table; add one, or raise --segment-rows"
	default:
		return ""
	}
}
