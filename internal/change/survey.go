package change

import (
	"context"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/base/notice"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/change/compare"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/source/segment"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
	"github.com/rowferry/rowferry/internal/transform/flow"
)

// Survey is the Source that compares all of a table with its ledger. It needs nothing of the source but SELECT.
type Survey struct{ *Round }

// Open implements Source.
func (Survey) Open(context.Context, []*Stream) {}

// CheckSource implements Source.
func (v Survey) CheckSource(ctx context.Context, streams []*Stream) {
	Each(ctx, v.Parallel, lists.Filter(streams, func(s *Stream) bool { return !s.isIncremental() }), (*Stream).chooseMethod)
}

// CheckTarget implements Source. It only says what will make the tables slow.
func (Survey) CheckTarget(_ context.Context, streams []*Stream) {
	sayAboutEach(streams, (*Stream).remarkOnMethod)
	sayAboutEach(streams, func(s *Stream) string { return s.Plan.RemarkOnKey() })
}

// Stage implements Source.
func (v Survey) Stage(ctx context.Context, streams []*Stream) []*Stream {
	comparisons := engine.Map(streams, func(s *Stream) *comparison { return &comparison{Stream: s, round: v.Round, source: s.reader()} })
	for _, siblings := range byInput(comparisons) {
		for _, c := range siblings {
			c.siblings = siblings
		}
	}
	Each(ctx, v.Parallel, comparisons,
		cancellable((*comparison).spoolRows), cancellable((*comparison).judgeLedger), cancellable((*comparison).compareLookups),
		cancellable((*comparison).traceRows), cancellable((*comparison).replaceLedger), cancellable((*comparison).stage))
	return nil
}

// Conclude implements Source.
func (Survey) Conclude(_ context.Context, _ *CommitGroup, failure error) error { return failure }

// comparison is the Survey of one stream.
type comparison struct {
	*Stream
	round *Round
	// siblings are the comparisons of the same input with each of its targets, this one included.
	siblings []*comparison
	// source reads the rows, from a spool if there is one. lastRow is that of a file's last line, if that has no line end.
	source  read.Reader
	lastRow value.Row
	pair    *compare.Pair
	// ranges are those of the stored ledger's segments. They are nil if it cannot be trusted to describe the target.
	ranges []segment.Range
	// keepsShadow is set if the rows of an interrupted first load are kept, whatever becomes of its ledger.
	keepsShadow bool
	// headerChanged is set if the window or the checksum is not the one that the ledger was saved with.
	headerChanged bool
}

func (c *comparison) trusted() bool { return c.ranges != nil }

// asOf is the time of the source's rows. With a checkpoint it is by the source's clock, like that of the later commits in its log.
func (c *comparison) asOf() time.Time {
	if c.checkpoint != nil {
		return c.checkpoint.Through
	}
	return c.round.Began
}

// pairUp joins the source to the table that the target is staging for.
func (c *comparison) pairUp() {
	staging := c.Table.Staging()
	c.pair = &compare.Pair{Setup: compare.Setup{
		Source: c.source, Sources: c.rowLender(), Basis: c.basis(),
		Target: staging.Reader, Targets: staging.Lender, Stage: staging.Area, Direct: staging.Direct, Ledger: c.Table.Ledger(),
		Flow: &flow.Flow{
			Columns: c.source.Columns, Key: c.source.Key, Shape: c.Plan.Shaper(),
			Outputs: staging.Outputs, Mapping: staging.Mapping, Rejects: c.Table.Rejects(),
			Window: c.source.Window, TargetWindow: staging.Window,
		},
		SegmentRows: c.SegmentRows(), Scheme: c.Plan.Scheme, KeepDeleted: c.KeepsDeleted(), Untracked: staging.Untracked, Workers: c.round.Workers,
	}}
}

// stage stages what differs.
func (c *comparison) stage(ctx context.Context) error {
	if err := c.Table.ChooseStamp(ctx, target.StampRequest{AsOf: c.asOf(), LedgerHolds: c.trusted()}); err != nil {
		return err
	}
	if err := c.sayAboutUndated(ctx, c.source); err != nil {
		return err
	}
	if coordinator := c.round.Coordinator; coordinator != nil {
		if err := coordinator.enlistWorkers(ctx, c); err != nil {
			return err
		}
	}
	if err := c.compareSegments(ctx); err != nil {
		return err
	}
	if err := c.keepRejectsOutside(ctx); err != nil {
		return err
	}
	outcome := c.pair.Outcome()
	if err := c.recordLookups(ctx, outcome.Rows); err != nil {
		return err
	}
	c.Table.Accept(target.Staged{
		Extent: target.Whole, Found: outcome.Found, Rows: outcome.Rows, Lost: outcome.Found.Deleted, AsOf: c.asOf(),
		Removed: outcome.Removed, Tags: outcome.Tags, Incomplete: outcome.Incomplete, HeaderChanged: c.headerChanged,
		Checkpoint: c.checkpoint, StepsBasis: c.StepsBasis,
	})
	return c.checkFileEnd(ctx, outcome.Found)
}

func (c *comparison) compareSegments(ctx context.Context) error {
	progress := c.showProgress("", c.estimateRows())
	defer progress.Done()
	c.pair.Advance = func(rows int64) {
		progress.Add(rows)
		c.Group.Advanced.Add(rows)
	}
	if !c.round.Detailed {
		return c.pair.Run(ctx)
	}
	witness := c.witnessSegments()
	if err := c.pair.Run(ctx); err != nil {
		return err
	}
	c.detail = witness.Detail(c.describeSegments())
	return nil
}

func (c *comparison) showProgress(phase string, total int64) notice.Progress {
	label := c.SourceDB.Catalog.Shown(c.SourceName)
	names := c.Names()
	if len(c.StreamSpec.To) > 1 {
		label += " to " + names.Connection + " " + names.Target
	}
	progress := c.Env.Notices.Start(label+phase, total)
	c.pair.Advance = progress.Add
	return progress
}

func (c *comparison) estimateRows() int64 {
	if header := c.header(); header.Phase == ledger.Settled && header.Rows > 0 {
		return header.Rows
	}
	if rows, counted := c.pair.SourceRows(); counted {
		return rows
	}
	if segments := len(c.Table.Ledger().Segments()); segments > 1 {
		// They have just been cut to size, and the last is half full on average.
		return int64(c.SegmentRows()) * int64(2*segments-1) / 2
	}
	return c.source.Table.Rows
}

// sayAboutUndated counts the rows that no window takes in.
func (s *Stream) sayAboutUndated(ctx context.Context, source read.Reader) error {
	column := source.Window.Column
	if s.StreamSpec.Window == nil || !column.Nullable {
		return nil
	}
	return s.rowLender().With(ctx, func(conn engine.Conn) error {
		rows, err := source.CountUndated(ctx, conn)
		if rows > 0 && err == nil {
			s.Env.Notices.Sayf("left out of %s: %s whose %s is NULL, and so in no window", s.SourceName, english.Plural(int(rows), "row", ""), column.Name)
		}
		return err
	})
}
