package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rowferry/rowferry/internal/base/digest"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/plan/retain"
	"github.com/rowferry/rowferry/internal/source/read"
	"github.com/rowferry/rowferry/internal/state/ledger"
	"github.com/rowferry/rowferry/internal/transform/convert"
	"github.com/rowferry/rowferry/internal/transform/step"
)

// This file has every digest of a plan that is stored, in format 1. If the text behind one changes, the
// tables of all users who have it stored are compared again. So a new setting adds a line only when it is in use.

// ID stands for the route in the log of runs. It leaves out the source's URL, so that a run which mistyped that counts as the same job's.
func (r Route) ID() int64 {
	from := r.StreamSpec.From
	return digest.ID(fmt.Sprintf("%q %q %q %q %q %q", r.StreamSpec.Name, from.Table, from.Tables, from.Exclude, r.TargetSpec.Table, r.TargetSpec.Scope))
}

// MaskedID is the ID that the route's errors are stored under. It also covers the columns that the steps may mask,
// so an error under any other ID was worded without regard to those. It is the plain ID if there are none.
func (r Route) MaskedID() int64 {
	var masks strings.Builder
	for _, s := range r.allSteps() {
		if overwritten := s.Overwrites(); len(s.Select)+len(s.Drop)+len(overwritten) > 0 {
			fmt.Fprintf(&masks, "%q %q %q\n", s.Select, s.Drop, overwritten)
		}
	}
	if masks.Len() == 0 {
		return r.ID()
	}
	return digest.ID(digest.Line(strconv.FormatInt(r.ID(), 10), masks.String()))
}

// StepsDigest stands for the steps that the route's stored rejects have been through.
func (r Route) StepsDigest() string { return step.Digest(r.allSteps()) }

// Header names the pairing's ledger, and the source's database, table and condition.
func (p *Pairing) Header() ledger.Header {
	origin := digest.Line(p.SourceDB.Address(), p.SourceName.String(), p.StreamSpec.Where) + p.StreamSpec.From.Query
	return ledger.Header{Subject: p.Subject, Source: p.SourceName, Origin: digest.Of(origin)}
}

// Provenance describes the source, so that a later run can tell whether it has been given another.
func (p *Pairing) Provenance() ledger.Provenance {
	provenance := ledger.Provenance{Address: digest.Of(p.SourceDB.Address())}
	if p.SourceDB.IsFile() {
		return provenance
	}
	origin := p.SourceDB.Origin()
	provenance.Server, provenance.Database = digest.Of(origin.Server), digest.Of(origin.Database)
	provenance.Home = digest.Of(p.TargetDB.Origin().Database)
	provenance.Table = p.SourceName
	if !p.StreamSpec.From.IsTables() {
		provenance.Table = engine.TableName{Schema: p.SourceDB.Catalog.DefaultSchema}
	}
	return provenance
}

// LogReader names a new reader of the source's change log. One URL may mean another database on another
// machine or in another folder. A target that is made anew gets the same name again, and so its old reader.
func (p *Pairing) LogReader(host, folder, stateSchema string) string {
	subject := digest.Record(p.Subject.Table.String(), p.Subject.Scope)
	return "rowferry_" + digest.Of(digest.Line(host, folder, p.TargetDB.Address(), stateSchema, p.SourceDB.Address(), subject))[:16]
}

func (t *Table) shapeOrigin() string {
	return digest.Of(digest.Line(t.SourceName.String(), t.StreamSpec.From.Query))
}

// Basis covers all that could give a row with the same fingerprint another result. It is empty for a scan, which has no fingerprints.
func (t *Table) Basis(method job.Method, fingerprint *engine.Fingerprint, stepsBasis string) string {
	if fingerprint == nil {
		return ""
	}
	basis := digest.Of(digest.Line(string(method), t.SourceName.String(), fingerprint.Row, fingerprint.Leaf(read.MostLeaves), fingerprint.Basis) + stepsBasis)
	if t.StreamSpec.Fingerprint == "" {
		return basis
	}
	// The user's expression says nothing of the rows of another database or query.
	return digest.Of(basis + t.SourceDB.Address() + t.Input.Table.Query.String())
}

// Rules covers all that decides what becomes of a logged change.
func (t *Table) Rules(definition, stepsBasis string) string {
	return digest.Of(digest.Line(definition, t.SourceName.String(), t.Input.Where.String(), stepsBasis))
}

// WatermarkBasis covers all that a stored level means something for.
func (t *Table) WatermarkBasis() string {
	table, column := t.Input.Table, t.Watermark.Column
	return digest.Of(digest.Line("watermark", column.Name, column.Declared, table.ID, table.Storage, table.Query.String()))
}

// Definition covers all that a ledger's keys, ranges and content hashes depend on.
func (t *Table) Definition(mapping *convert.Mapping, header *ledger.Header) string {
	text := digest.Line(listPositions(mapping.Key), strconv.FormatBool(t.KeepsDeleted()), t.Reader.Window.Column.Name) + defineColumns(mapping)
	if by := t.Reader.By; by != nil {
		text += digest.Line(by.Name, by.Declared, strconv.FormatBool(by.Nullable), t.StreamSpec.SegmentBy.Every, listRanges(t.StreamSpec.SegmentBy.Ranges))
	}
	if t.Spooled {
		// A file's settings decide which row an old key stands for.
		text += digest.Line("spooled", recordCSV(t.StreamSpec.From.Connection.CSV), t.Env.Zone().String())
	}
	for i, source := range mapping.Source {
		if target := mapping.Target[i]; (source.Bits != 0 || target.Bits != 0) && source.Type.Kind != target.Type.Kind {
			text += digest.Line("bits", strconv.Itoa(i))
		}
	}
	if zone := mapping.Zone(); zone != "" {
		text += digest.Line("zone", zone)
	}
	if t.Input.Table.Only {
		text += digest.Line("only")
	}
	if t.Style() != retain.Nothing {
		text += digest.Line("style", styleCodes[t.Style()])
	}
	if marks := t.Layout().Basis(); marks != "" {
		text += digest.Line("marks", marks)
	}
	if len(mapping.Audit) > 0 {
		text += digest.Line("audit", listPositions(mapping.Audit))
	}
	if header.Swept {
		text += digest.Line("swept")
	}
	if header.Phase == ledger.Building {
		// A first load into columns of other types is not worth resuming.
		text += listTypes(t.TargetSpec.Types)
	}
	return digest.Of(text)
}

var styleCodes = map[retain.Style]string{retain.Soft: "1", retain.History: "2", retain.Changelog: "3"}

func defineColumns(mapping *convert.Mapping) string {
	var text strings.Builder
	for i, source := range mapping.Source {
		target := mapping.Target[i]
		fmt.Fprintf(&text, "%q %q %q %q\n", source.Name, source.Declared, target.Name, target.Declared)
		if !slices.Contains(mapping.Key, i) {
			continue
		}
		fmt.Fprintf(&text, "%t %q\n", source.Loose, source.Collation)
		if value.KeepsOffsets(source.Codec) {
			text.WriteString("with offsets\n")
		}
		if source.Unbounded {
			text.WriteString("in no bound\n")
		}
	}
	return text.String()
}

func listPositions(positions []int) string { return digest.List(engine.Map(positions, strconv.Itoa)) }

func listRanges(ranges []job.NamedRange) string {
	return digest.List(engine.Map(ranges, func(r job.NamedRange) string {
		return digest.Record(r.Name, r.Since, r.Until, strconv.FormatBool(r.Inclusive))
	}))
}

func listTypes(types map[string]string) string {
	return "map" + digest.List(engine.Map(slices.Sorted(maps.Keys(types)), func(name string) string { return name + ":" + types[name] }))
}

func recordCSV(c job.CSV) string {
	return digest.Record(c.Separator, c.Encoding, strconv.Itoa(c.Header), c.DecimalMark, c.Thousands, c.DateFormat, c.Null,
		strconv.FormatBool(c.NoQuotes), strconv.FormatBool(c.DropZeros))
}
