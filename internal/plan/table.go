package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/suggest"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/source/input"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/source/segment"
	"github.com/rowferry/rowferry/internal/transform/flow"
	"github.com/rowferry/rowferry/internal/transform/step"
)

// Table is the plan for one source table on its way to one target table. Nothing changes it once Build has returned.
type Table struct {
	*Pairing
	Input *input.Input
	// Meter lends connections to the source, and counts what is read for this target.
	Meter *input.Meter

	// Reader reads the input or, if its rows are Spooled, what the steps have made of them.
	Reader read.Reader
	// Spooled is set if the rows are read whole and sorted here, and not segment by segment at
	// the source. SpoolReason says why; it is empty if that is no news, as for a file.
	Spooled     bool
	SpoolReason string
	// Origin is nil unless a spooled table's changes can be found at the source.
	Origin *Origin

	// Steps is nil if there are none.
	Steps *step.Plan
	// Output describes the rows that come out of the steps, and Key names columns of those. A table may have no key.
	Output *engine.Table
	Key    []string

	// SegmentBy is the stream's, with the ranges of its query, and Scheme is what those mean. It is nil for ranges of the key.
	SegmentBy job.SegmentBy
	Scheme    *segment.Scheme
	// Watermark is nil if the table has none. If its stream has one, WatermarkObstacle then says why.
	Watermark         *Watermark
	WatermarkObstacle string
	// Before and After are the target's own SQL.
	Before, After []Hook

	// read has the positions of the input's columns that the Reader gives to the steps.
	read []int
	// windowColumn names the window's column in the Output.
	windowColumn string
}

// builder has the methods that fill in a Table.
type builder struct {
	*Table
	// existing gives the target's table, or nil if there is none yet.
	existing func() *engine.Table
}

// Build settles which rows are read, what the steps make of them, and how they are told apart and cut up.
// The input's snapshot has begun. The function gives the target's table as it is when called, or nil.
func Build(ctx context.Context, pairing *Pairing, in *input.Input, meter *input.Meter, existing func() *engine.Table) (*Table, error) {
	if err := in.Describe(); err != nil {
		return nil, err
	}
	b := builder{&Table{Pairing: pairing, Input: in, Meter: meter, Reader: in.Reader(), Output: in.Table}, existing}
	phases := []func(context.Context) error{b.planInput, b.planSteps, b.planRespelling, b.planKey, b.planWindow, b.planReading}
	if pairing.Env.Purpose != Diff {
		phases = append(phases, b.planKeyless, b.planWatermark, b.planHooks)
	}
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return b.Table, err
		}
	}
	in.Need(b.Needed())
	return b.Table, nil
}

func (b builder) planInput(context.Context) error {
	table := b.Input.Table
	if len(table.Columns) == 0 {
		return fmt.Errorf("table %s has no columns; leave it out with --exclude", table.Name)
	}
	if table.Filtered {
		b.Env.Notices.Sayf("%s: row security applies to this user, so any rows that it hides are left out", b.SourceName)
	}
	b.sayRemarks(table)
	if existing := b.existing(); existing != nil && b.Env.Purpose != Diff {
		b.sayRemarks(existing)
	}
	b.Reader.Pace = b.SourceDB.Pace
	if b.Input.IsSequential() {
		b.spool(b.Input.Obstacle)
	}
	return nil
}

func (b builder) sayRemarks(table *engine.Table) {
	for _, remark := range table.Remarks {
		b.Env.Notices.Sayf("%s: %s", table.Name, remark)
	}
}

// spool keeps the first reason that it is given.
func (b builder) spool(reason string) {
	if !b.Spooled {
		b.Spooled, b.SpoolReason = true, reason
	}
}

// planReading comes once it is known whether the rows are spooled.
func (b builder) planReading(ctx context.Context) error {
	if b.Spooled {
		if err := b.planOrigin(ctx); err != nil {
			return err
		}
		return b.planSpool()
	}
	if err := b.Meter.With(ctx, func(conn engine.Conn) error { return b.Reader.RefuseBadMoments(ctx, conn) }); err != nil {
		return err
	}
	if err := b.planSegments(ctx); err != nil {
		return err
	}
	return b.narrow(ctx)
}

// planSpool points the reader at the rows after their steps.
func (b builder) planSpool() error {
	asksOtherwise := b.Method() != job.DetectAuto && b.Method() != job.DetectScan && b.Env.Purpose != Diff
	if b.StreamSpec.Fingerprint != "" || (asksOtherwise && b.Origin == nil) {
		return fmt.Errorf("table %s: changes can only be found by a scan, because %s; use --detect auto and no fingerprint", b.SourceName, b.WhySpooled())
	}
	table := &engine.Table{Name: b.SourceName, View: true, Columns: flow.Noted(b.Outgoing()), Rows: b.Output.Rows}
	b.Reader = read.Reader{Dialect: b.TargetDB.Database, Table: table, Columns: table.Columns, Window: b.Reader.Window}
	for _, name := range b.Key {
		b.Reader.Key = append(b.Reader.Key, table.Position(name))
	}
	if by := b.StreamSpec.SegmentBy; by != nil {
		b.Env.Notices.Sayf("%s: its rows are cut by a hash of the key and not by %s, because %s", b.SourceName, by.Column, b.WhySpooled())
	}
	if b.Origin == nil {
		b.Outline.Addf("read all rows once, and find changes by %s", job.DetectScan)
	}
	return nil
}

// WhySpooled is the SpoolReason for a message that needs one.
func (t *Table) WhySpooled() string {
	if t.SpoolReason == "" {
		return "it is read from first row to last"
	}
	return t.SpoolReason
}

// FindColumn gives the position of a column that a user named.
func FindColumn(table *engine.Table, name string) (int, error) {
	const mostListed = 20
	names := engine.Names(table.Columns)
	at, err := engine.Match(name, names)
	switch {
	case err != nil:
		return -1, fmt.Errorf("in table %s, column %w", table.Name, err)
	case at >= 0:
		return at, nil
	case suggest.Hint(name, names) == "" && len(names) <= mostListed:
		return -1, fmt.Errorf("table %s has no column %q, only %s", table.Name, name, strings.Join(names, ", "))
	default:
		return -1, fmt.Errorf("table %s has no column %q%s", table.Name, name, suggest.Hint(name, names))
	}
}

// FindColumns is FindColumn for several names. A column that is named twice counts once.
func FindColumns(table *engine.Table, names []string) (positions []int, err error) {
	for _, name := range names {
		at, err := FindColumn(table, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(positions, at) {
			positions = append(positions, at)
		}
	}
	return positions, nil
}
