package change

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rowferry/rowferry/internal/base/suggest"
	"github.com/rowferry/rowferry/internal/change/diff"
	"github.com/rowferry/rowferry/internal/change/match"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/source/input"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/source/segment"
	"github.com/rowferry/rowferry/internal/transform/flow"
	"github.com/rowferry/rowferry/internal/transform/reject"
)

// DiffOptions tune a diff.
type DiffOptions struct {
	// Sink, if set, takes every difference. It is called from many goroutines.
	Sink diff.Sink
	// NeedsDigests makes the diff fail where the servers cannot hash alike, instead of reading the rows.
	NeedsDigests bool
}

// Difference is the diff of one stream. It reads the target's table itself, and no stored state.
type Difference struct {
	*Stream
	// Existing is the target's table, or nil if that is missing.
	Existing *engine.Table
	// Local has the rows of a target that is a file.
	Local  read.Local
	Result diff.Result

	source read.Reader
	// unkeyed counts the source's rows whose key a step has failed on, and which therefore cannot be compared.
	unkeyed int64
}

// Diff compares the planned rows of some streams with their targets, and sets their results.
func Diff(ctx context.Context, round *Round, all []*Difference, options DiffOptions) {
	eachGroup(ctx, all, checkIgnored)
	compare := func(d *Difference, ctx context.Context) error {
		err := d.compare(ctx, round, options)
		d.Result.OnlySource += d.unkeyed
		return err
	}
	Each(ctx, round.Parallel, all, (*Difference).LoadLookups, cancellable((*Difference).spoolRows), cancellable(compare))
}

// LoadLookups readies the steps' lookups, which other targets may be waiting for too.
func (s *Stream) LoadLookups(ctx context.Context) (err error) {
	s.StepsBasis, err = s.Plan.LoadLookups(ctx)
	return err
}

// checkIgnored catches a mistyped column to ignore, which would otherwise show as differences.
func checkIgnored(_ context.Context, all []*Difference) error {
	var columns []string
	for _, d := range all {
		columns = append(columns, engine.Names(d.Plan.Output.Columns)...)
		if d.Existing != nil {
			columns = append(columns, engine.Names(d.Existing.Columns)...)
		}
	}
	for _, d := range all {
		for _, name := range d.settings().Ignore {
			named := func(column string) bool { return strings.EqualFold(column, name) }
			if !slices.ContainsFunc(columns, named) {
				return fmt.Errorf("no table has a column %q to ignore%s", name, suggest.Hint(name, columns))
			}
			if slices.ContainsFunc(d.Plan.Key, named) {
				return fmt.Errorf("table %s, column %s is part of the key and cannot be ignored; choose another --key", d.SourceName, name)
			}
		}
	}
	return nil
}

func (d *Difference) settings() job.Compare { return d.StreamSpec.Compare }

// ignores reports whether a column of either side is left out. An audit value differs from run to run.
func (d *Difference) ignores(column string) bool {
	if out, _ := engine.Match(column, engine.Names(d.Plan.Output.Columns)); out >= 0 && d.Plan.IsAudit(out) {
		return true
	}
	return d.IsMark(column) || slices.ContainsFunc(d.settings().Ignore, func(name string) bool { return strings.EqualFold(column, name) })
}

func (d *Difference) spoolRows(ctx context.Context) error {
	d.source = d.Plan.Reader
	if !d.Plan.Spooled {
		return nil
	}
	rejects := reject.NewList(d.StreamSpec, d.StepsDigest())
	defer rejects.Close()
	spooling := &flow.Spooling{Rejects: rejects}
	err := d.spool(ctx, &d.source, spooling)
	if spooling.Faults > 0 && err == nil {
		d.Env.Notices.Sayf("%s: a step fails on %s, which a sync would reject. Each is compared with NULL for the failed value or, "+
			"if that is part of its key, counted as only in the source", d.SourceName, english.Plural(int(spooling.Faults), "row", ""))
	}
	d.unkeyed = spooling.Unkeyed
	return err
}

func (d *Difference) compare(ctx context.Context, round *Round, options DiffOptions) error {
	if d.Existing == nil {
		d.Result.Schema = []diff.SchemaDifference{{Text: "the table is missing from the target", Missing: true}}
		return d.rowLender().With(ctx, func(conn engine.Conn) (err error) {
			d.Result.OnlySource, err = d.source.Everywhere().Count(ctx, conn)
			return err
		})
	}
	if err := d.sayAboutUndated(ctx, d.source); err != nil {
		return err
	}
	source, target, schema, err := d.readers()
	if err != nil {
		return err
	}
	if err := d.checkMarks(ctx, target.KeyColumns()); err != nil {
		return err
	}
	names, targetMeter := d.Names(), input.NewMeter(d.TargetDB)
	comparison := diff.Comparison{
		Table:   diff.Table{Stream: names.Stream, Target: names.Target, Connection: names.Connection},
		Sides:   match.Tables{{Reader: source, Lender: d.rowLender()}, {Reader: target, Lender: targetMeter}},
		Mapping: diff.NewMapping(source.Columns, target.Columns, source.Key, d.Clock()),
		Scheme:  d.Plan.Scheme, SegmentRows: d.SegmentRows(), Method: d.Method(), KeepsDeleted: d.KeepsDeleted() && d.Plan.HasKey(),
		Tolerance: d.tolerance(), Workers: round.Workers, NeedsDigests: options.NeedsDigests,
		MaySweep: d.Plan.MaySweep(), MustSweep: d.StreamSpec.SegmentOrder == job.OrderStorage,
	}
	if d.Plan.Spooled {
		comparison.Method = job.DetectScan
	}
	if d.Local != nil {
		// A file cannot be asked for a period.
		comparison.Scheme, comparison.Sides[match.Source].By = nil, nil
	}
	if options.Sink != nil {
		comparison.Sink = func(table *diff.Table, difference diff.Difference) error {
			return options.Sink(table, d.withholdStored(table.Columns, difference))
		}
	}
	progress := d.Env.Notices.Start(d.SourceDB.Catalog.Shown(d.SourceName), source.Table.Rows)
	defer progress.Done()
	comparison.Advance = progress.Add
	d.Result, err = diff.Run(ctx, comparison)
	d.Result.Detail = d.withholdSamples(d.Result.Detail)
	d.Result.Schema, d.Result.TargetBytes = schema, targetMeter.Bytes()
	return err
}

func (d *Difference) tolerance() diff.Tolerance {
	tolerance := diff.Tolerance{Time: d.settings().TimeTolerance}
	tolerance.Number, _ = new(big.Rat).SetString(d.settings().Tolerance)
	if !d.Plan.HasKey() && tolerance != (diff.Tolerance{}) {
		d.Env.Notices.Sayf("%s: without a key rows cannot be paired, so no tolerance applies; name a --key", d.SourceName)
	}
	return tolerance
}

// readers read the columns that both tables have.
func (d *Difference) readers() (source, target read.Reader, schema []diff.SchemaDifference, err error) {
	planned, existing := d.Plan, d.Existing
	existing.SettleHeirs(d.Input.Table.Only)
	source = d.source
	target = read.Reader{Dialect: d.TargetDB.Database, Table: existing, Pace: d.TargetDB.Pace, Local: d.Local}
	source.Columns, target.Columns, schema, err = diff.Columns(planned.Output, existing, planned.UsualColumn, d.ignores)
	if err != nil {
		return source, target, nil, err
	}
	source.Columns = engine.Map(source.Columns, func(c engine.Column) engine.Column { return planned.Outgoing()[planned.Output.Position(c.Name)] })
	source.Key = nil
	for _, name := range planned.Key {
		if _, err := plan.FindColumn(existing, planned.NameInTarget(name)); err != nil {
			return source, target, nil, fmt.Errorf("the key is missing from the target: %w", err)
		}
		source.Key = append(source.Key, slices.Index(engine.Names(source.Columns), name))
	}
	if len(source.Columns) == 0 {
		return source, target, nil, fmt.Errorf("table %s has no column to compare with the target's; check the table's name", d.SourceName)
	}
	target.Key = source.Key
	return source, target, schema, d.confine(&target)
}

// confine has a reader of the target see only the stream's current rows, in the source's window and segments.
func (d *Difference) confine(target *read.Reader) error {
	marks, err := d.Plan.FindMarks(d.Existing)
	if err != nil {
		return err
	}
	target.Where = marks.Current(target.KeyColumns())
	if by := d.source.By; by != nil && d.Local == nil {
		at, err := plan.FindColumn(d.Existing, d.Plan.NameInTarget(by.Name))
		if err != nil {
			return err
		}
		target.By = &d.Existing.Columns[at]
		if _, err := segment.NewScheme(d.Plan.SegmentBy, *target.By, time.UTC); err != nil {
			return fmt.Errorf("target table %s, column %s: %w", d.Existing.Name, target.By.Name, err)
		}
	}
	target.Window, err = d.Plan.WindowOn(d.Existing)
	return err
}

// checkMarks refuses a target whose readers would take other rows for current than the diff does.
func (d *Difference) checkMarks(ctx context.Context, key []engine.Column) error {
	marks, err := d.Plan.FindMarks(d.Existing)
	if err != nil || d.Local != nil || marks.Spec == (job.Marks{}) {
		return err
	}
	return d.TargetDB.With(ctx, func(conn engine.Conn) error { return marks.Check(ctx, conn, key, d.Env.Now) })
}
