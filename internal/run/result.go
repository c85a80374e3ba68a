package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/change"
	"github.com/rowferry/rowferry/internal/change/diff"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/source/naming"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/target"
)

// Result is the outcome for one source table and one target table.
type Result struct {
	Stream      string  `json:"stream"`
	Target      string  `json:"target"`
	Detect      string  `json:"detect"`
	Inserted    int64   `json:"inserted"`
	Updated     int64   `json:"updated"`
	Deleted     int64   `json:"deleted"`
	Unchanged   int64   `json:"unchanged"`
	Rejected    int64   `json:"rejected"`
	SourceBytes int64   `json:"source_bytes"`
	Seconds     float64 `json:"seconds"`
	// Connection is the name of the target's connection.
	Connection string `json:"connection"`
	// Swapped is set if the table was switched, for which readers waited at most LockSeconds.
	Swapped     bool    `json:"swapped,omitempty"`
	LockSeconds float64 `json:"lock_seconds,omitempty"`
	// Position is the place in the source's change log that the table has reached, Through the
	// source's time at that place, and LagSeconds its age. Only a table that follows a log has them.
	Position   string    `json:"position,omitempty"`
	Through    time.Time `json:"through,omitzero"`
	LagSeconds *float64  `json:"lag_seconds,omitempty"`
	// Watermark is the value that the next run reads from, and ComparedAt the time of the last full comparison.
	Watermark  string    `json:"watermark,omitempty"`
	ComparedAt time.Time `json:"compared_at,omitzero"`
	// Gaps are the spans that the run has had to give a history or a changelog by a comparison.
	Gaps []ledger.Gap `json:"gaps,omitempty"`
	// Schema says how the target followed a change of the source's definition.
	Schema []string `json:"schema,omitempty"`
	// LeftOut is what a table with create: full lacks of its source's definition.
	LeftOut []target.LeftOut `json:"left_out,omitempty"`
	// Plan says what a dry run or a check would do, or what a reset did.
	Plan []string `json:"plan,omitempty"`
	// Detail is for a report.
	Detail diff.Detail `json:"-"`
	// Error is set if this target was left as it was, or if its after SQL failed.
	Error string `json:"error,omitempty"`
	// HeldBack is set if the table was left as it was only because another has failed.
	HeldBack bool `json:"held_back,omitempty"`
	// AfterFailed is set if it was the after SQL that failed, so the counts stand.
	AfterFailed bool `json:"after_failed,omitempty"`

	leg   leg
	trace target.RunTrace
}

// Counted reports whether the counts say what the target took, or in a dry run would take.
func (r Result) Counted() bool { return r.Error == "" || r.AfterFailed }

func namedResult(names plan.Names) Result {
	return Result{Stream: names.Stream, Target: names.Target, Connection: names.Connection}
}

// routeResult stands for the tables of a route while they are not known.
func routeResult(r plan.Route) Result {
	from := r.StreamSpec.From
	tables := cmp.Or(from.Table, strings.Join(from.Tables, ", "), naming.StandIn(r.StreamSpec).Name)
	return Result{
		Stream: cmp.Or(r.StreamSpec.Name, tables), Target: cmp.Or(r.TargetSpec.Table, tables), Connection: r.TargetSpec.Connection.Name,
		leg: leg{route: r}, trace: target.RunTrace{Route: r.ID(), Ledger: r.ID()},
	}
}

func (r Result) failedWith(failure error) Result {
	r.Error = failure.Error()
	if held, ok := errors.AsType[heldBackError](failure); ok {
		r.Error, r.HeldBack = held.Error(), true
	}
	return r
}

// gather gives the attempts' results, and their failures without repeats.
func gather[R Result | diff.Result](ctx context.Context, attempts []*attempt, results func(*attempt) []R) (all []R, err error) {
	var failures []error
	for _, a := range attempts {
		all = append(all, results(a)...)
		failures = append(failures, a.failures()...)
	}
	if ctx.Err() != nil {
		return all, ctx.Err()
	}
	return all, lists.JoinErrors(failures...)
}

// failures gives those of the tables that the attempt went without, its own, and those of the SQL that followed its commit.
func (a *attempt) failures() []error {
	all := append(ownFailures(a.run.losses.of(a.routes)), a.failure)
	for _, s := range a.Streams {
		all = append(all, outcomeOf(s).AfterFailure)
	}
	return slices.DeleteFunc(all, func(err error) bool { return err == nil })
}

func outcomeOf(s *change.Stream) target.Outcome {
	if s.Table == nil {
		return target.Outcome{}
	}
	return s.Table.Outcome()
}

// results are in the order of the job's routes and of their tables.
func (a *attempt) results() []Result {
	failureOf := a.failureOf()
	results := engine.Map(a.run.losses.of(a.routes), func(lost *loss) Result { return lost.result })
	for _, s := range a.Streams {
		if at := legOf(s.Pairing); !a.run.losses.legs[at] {
			results = append(results, a.resultOf(s, failureOf(at)))
		}
	}
	if len(results) == 0 && len(a.run.routes()) == len(a.routes) {
		return nil
	}
	// Among other outcomes, that of a route whose tables were never found needs a place too.
	for _, route := range a.routes {
		result := routeResult(route)
		switch {
		case slices.ContainsFunc(results, func(other Result) bool { return other.leg.route == route }):
		case a.failure != nil:
			results = append(results, result.failedWith(failureOf(result.leg)))
		case a.unchecked != nil:
			result.Plan = []string{a.unchecked.Error()}
			results = append(results, result)
		}
	}
	places := map[leg]int{}
	for i, p := range a.paired {
		places[legOf(p)] = i
	}
	slices.SortStableFunc(results, func(x, y Result) int {
		return cmp.Or(slices.Index(a.routes, x.leg.route)-slices.Index(a.routes, y.leg.route), places[x.leg]-places[y.leg])
	})
	return results
}

func (a *attempt) resultOf(s *change.Stream, failure error) Result {
	result, report, outcome := namedResult(s.Names()), s.Report(), outcomeOf(s)
	result.leg, result.trace = legOf(s.Pairing), traceOf(s, outcome.Begun)
	result.Detect = string(report.Method)
	result.SourceBytes = report.SourceBytes
	result.Seconds = seconds(report.Elapsed + outcome.Elapsed)
	result.Detail = report.Detail
	if failure != nil {
		return result.failedWith(failure)
	}
	found := outcome.Found
	result.Inserted, result.Updated, result.Deleted, result.Unchanged = found.Inserted, found.Updated, found.Deleted, found.Unchanged
	result.Rejected = outcome.Rejected
	result.Swapped, result.LockSeconds = outcome.Swapped, seconds(outcome.Locked)
	result.Schema, result.LeftOut = slices.Concat(outcome.Schema, outcome.Parts), outcome.LeftOut
	result.Gaps = outcome.Gaps
	if checkpoint := report.Checkpoint; checkpoint.Position != "" {
		result.Position, result.Through, result.LagSeconds = string(checkpoint.Position), checkpoint.Through.UTC(), new(seconds(report.Lag))
	}
	if watermark := report.Checkpoint.Watermark; watermark != nil {
		result.Watermark, result.ComparedAt = watermark.Level.String(), watermark.Compared
	}
	if outcome.AfterFailure != nil {
		result.Error, result.AfterFailed = outcome.AfterFailure.Error(), true
	}
	if !a.run.purpose.Writes() {
		result.Plan = s.Outline.Lines
	}
	return result
}

// seconds gives whole milliseconds.
func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}
