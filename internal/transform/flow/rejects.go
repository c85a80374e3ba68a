package flow

import (
	"slices"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/transform/convert"
	"github.com/rowferry/rowferry/internal/transform/reject"
	"github.com/rowferry/rowferry/internal/transform/step"
)

// SetAside puts a rejected row on the list. A row may pass through Run several
// times, so the caller says which time counts.
func (f *Flow) SetAside(row *Row) error { return f.Rejects.Add(row.Bad, f.Spell(row)) }

// Spell gives a rejected row as the list is to have it.
func (f *Flow) Spell(row *Row) string {
	at := f.WindowAt()
	if at < 0 {
		return f.spellValues(row)
	}
	return reject.Dated(f.spellValues(row), f.Window, f.Output(row, at))
}

// SpellRefused is Spell for a row of the target's columns, which its server would not have.
func (f *Flow) SpellRefused(row value.Row) string {
	return reject.SpellDated(f.Mapping.Target, row, f.TargetWindow)
}

func (f *Flow) spellValues(row *Row) string {
	columns := f.Columns
	if last := len(columns) - 1; columns[last].Name == noteColumn.Name {
		columns = columns[:last]
	}
	switch {
	case row.spelled != "":
		return row.spelled
	case f.Rejects.KeepValues:
		return reject.Spell(columns, row.Source)
	case !row.trace.IsZero():
		return reject.Spell(row.trace.Given(f.Outputs))
	}
	// The row has no steps, or has them behind it.
	var given []int
	for i := range f.Mapping.Source {
		if !slices.Contains(f.Mapping.Audit, i) {
			given = append(given, f.position(i))
		}
	}
	return spellSome(columns, row.Source, given)
}

func spellSome(columns []engine.Column, row value.Row, positions []int) string {
	return reject.Spell(engine.Pick(columns, positions), engine.Map(positions, func(at int) []byte { return row[at] }))
}

// spellKey names a row in a message. It gives nothing for a row that has no key to show.
func (f *Flow) spellKey(row *Row) string {
	if len(f.Key) == 0 {
		return ""
	}
	if !f.KeyIsMasked {
		return engine.SpellKey(engine.Pick(f.Columns, f.Key), value.Key(nil).AppendColumns(row.Source, f.Key))
	}
	var key value.Key
	for _, at := range f.Mapping.Key {
		field := f.Output(row, at)
		if field == nil {
			return ""
		}
		key = key.Append(field)
	}
	return engine.SpellKey(engine.Pick(f.Mapping.Source, f.Mapping.Key), key)
}

// KeysSpelled gives the keys, as they are read, that a reject's may be spelled from: by the source's columns, or by the target's.
func (f *Flow) KeysSpelled(converter *convert.Converter, spelled string) (keys []value.Key) {
	columns, stored := engine.Pick(f.Columns, f.Key), engine.Pick(f.Mapping.Target, f.Mapping.Key)
	if key, ok := reject.ParseKey(spelled, engine.Names(columns), columns); ok && engine.SpellKey(columns, key) == spelled {
		keys = append(keys, key)
	}
	key, ok := reject.ParseKey(spelled, engine.Names(stored), columns)
	if !ok {
		return keys
	}
	if converted, err := converter.TargetKey(key); err == nil && engine.SpellKey(stored, converted) == spelled {
		keys = append(keys, key)
	}
	return keys
}

// spell is Spell for a row on its way into a spool.
func (s *Spooling) spell(result step.Result) string {
	switch {
	case s.Rejects.KeepValues || (s.Plan == nil && s.Outputs == nil):
		return reject.Spell(s.Columns, result.Input)
	case s.Plan == nil:
		return spellSome(s.Columns, result.Input, s.Outputs)
	default:
		return reject.Spell(result.Trace.Given(s.Outputs))
	}
}
