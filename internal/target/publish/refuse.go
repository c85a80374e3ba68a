package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/target/stage"
)

// refuseCollisions fails if two source keys are one key to the target.
func (m *merger) refuseCollisions(ctx context.Context) error {
	if m.Inserts == 0 || len(m.Target.Key) == 0 {
		return nil
	}
	inserted := m.Stage.Is(staged, stage.Insert)
	key, err := m.firstKey(ctx, engine.Where(inserted, m.matching("")))
	if key == "" && err == nil {
		key, err = m.firstKey(ctx, engine.Where(inserted)+" GROUP BY "+strings.Join(m.stagedColumns(staged, m.Target.Key), ", ")+" HAVING "+m.dialect.Count()+" > 1")
	}
	if key != "" {
		return unexpectedRowsf("key %s collides with another key in the target, which may ignore case, trailing spaces or fractions; "+
			"if both mean one row, trim the key or change its case in a step, and otherwise give it a type and collation that tell them apart; "+
			"if another program has just added this very key, run again with --repair", key)
	}
	return err
}

// refuseFrozenChanges fails if a column that cannot be updated would have to be.
func (m *merger) refuseFrozenChanges(ctx context.Context) error {
	for at, column := range m.Target.Columns {
		if !column.InsertOnly || slices.Contains(m.Target.Key, at) || m.Updates == 0 || m.style().Repeats() {
			continue
		}
		key, err := m.firstKey(ctx, engine.Where(m.Stage.Is(staged, stage.Update), m.matching(m.differing([]int{at}))))
		if key != "" {
			return fmt.Errorf("key %s, column %s: the value changed, and the target generates this column and lets nobody update it; "+
				"make it the key, or a column that accepts updates", key, column.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// explainUnfilled adds the remedy to a server's complaint about a column that the stream does not write.
func (m *merger) explainUnfilled(err error) error {
	if err == nil || m.Inserts == 0 {
		return err
	}
	// Only the wording depends on this test.
	for _, column := range m.TargetOnly {
		if column.NeedsValue() && engine.Mentions(err, column.Name) {
			return fmt.Errorf("%w; the source has no value of %s for a new row, so give the column a default, derive it in a step, or filter new rows out", err, column.Name)
		}
	}
	return err
}
