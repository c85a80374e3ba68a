// Package blueprint decides which parts of their sources' definitions the tables of one target database are to have,
// and why they go without the others. It asks no server anything.
//
//	blueprint.go  gives each part of a source to one table, which looks after it
//	draw.go       makes an order of a part, word for word or translated
//	rules.go      says when the job itself rules a part out
//	masks.go      keeps masked values and passwords out of the definitions that are shown
//	names.go      names the parts, and rewrites the names within them
package blueprint

import (
	"cmp"
	"slices"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/plan"
	"github.com/rowferry/rowferry/internal/source/database"
)

// Member is a table of the run.
type Member struct {
	*plan.Table
	// Full is set if it is to have all that it can, and not only plain indexes.
	Full bool
	// Ours is set if rowferry has made it, or is about to.
	Ours bool
	// Existing is nil for a new table.
	Existing *engine.Table
	// Shadow is the name under which a new table is loaded.
	Shadow engine.TableName

	source *source
	parts  []engine.Part
	masked []string
}

// source is the members that come from one database.
type source struct {
	members []*Member
	byName  map[engine.TableName]*Member
	views   map[engine.TableName]engine.Part
	// names has the target's name for each table, partition, view and sequence, and schemas that for each schema with a member.
	names   map[engine.TableName]engine.TableName
	schemas map[string]string
	// masked has the masked columns of all the members.
	masked []string
}

// Assign shares out the parts of one source database among the members that come from it. It comes before they are drawn.
func Assign(members []*Member, parts []engine.Part) {
	s := &source{
		members: members, byName: map[engine.TableName]*Member{}, views: map[engine.TableName]engine.Part{},
		names: map[engine.TableName]engine.TableName{}, schemas: map[string]string{},
	}
	for _, m := range slices.Backward(members) {
		m.source, m.masked = s, m.findMasked()
		s.masked = append(s.masked, m.masked...)
		if m.StreamSpec.From.IsTables() {
			s.byName[m.SourceName], s.names[m.SourceName], s.schemas[m.SourceName.Schema] = m, m.Subject.Table, m.Subject.Table.Schema
		}
	}
	for _, part := range parts {
		if part.Kind == engine.ViewPart && s.byName[part.Table] == nil {
			s.views[part.Table] = part
		}
	}
	keepers := s.findKeepers(parts)
	for i, part := range parts {
		if keeper := keepers[i]; keeper != nil {
			s.name(part, keeper)
			keeper.parts = append(keeper.parts, part)
		}
	}
	// A table that is copied more than once has its own parts in each copy.
	for _, m := range members {
		if first := s.byName[m.SourceName]; first != nil && first != m && m.StreamSpec.From.IsTables() {
			Assign([]*Member{m}, slices.DeleteFunc(slices.Clone(first.parts), func(part engine.Part) bool {
				return part.Of != m.SourceName && part.Kind != engine.SequencePart && part.Kind != engine.ExtensionPart
			}))
		}
	}
}

// findKeepers gives each part's member, or nil if it has nothing to do with any.
func (s *source) findKeepers(parts []engine.Part) []*Member {
	keepers, byRef := make([]*Member, len(parts)), map[engine.Ref]*Member{}
	for i, part := range parts {
		_, onView := s.views[part.Table]
		switch {
		case part.Of.Name != "":
			keepers[i] = s.byName[part.Of]
		case onView && part.Kind != engine.RoutinePart:
			keepers[i] = s.keeperOfView(part.Table, map[engine.TableName]bool{})
		}
		if keepers[i] == nil && part.Of.Name == "" && part.Of.Schema != "" {
			keepers[i] = s.keeperOfSchema(part.Of.Schema)
		}
		for _, need := range part.Needs {
			byRef[need] = cmp.Or(byRef[need], keepers[i])
		}
	}
	for i, part := range parts {
		keepers[i] = cmp.Or(keepers[i], byRef[part.Ref])
		byRef[part.Ref] = keepers[i]
	}
	for i, part := range parts {
		if keepers[i] == nil && part.Of == (engine.TableName{}) && len(part.Needs) > 0 && part.Needs[0].Table == part.Table {
			keepers[i] = byRef[part.Needs[0]]
		}
	}
	return keepers
}

// keeperOfSchema is for what stands alone in a schema. That goes with a stream which means many of its tables.
func (s *source) keeperOfSchema(schema string) *Member {
	return best(s.members, func(m *Member) bool { return m.IsGlob() && m.SourceName.Schema == schema })
}

func (s *source) keeperOfView(name engine.TableName, seen map[engine.TableName]bool) *Member {
	if m := s.byName[name]; m != nil || seen[name] {
		return m
	}
	seen[name] = true
	if view, isView := s.views[name]; isView && len(view.Reads) == 0 {
		return s.keeperOfSchema(name.Schema)
	}
	candidates := engine.Map(s.views[name].Reads, func(read engine.TableName) *Member { return s.keeperOfView(read, seen) })
	return best(candidates, func(m *Member) bool { return m != nil })
}

// best chooses the same member in every run, and one that can have parts if there is any.
func best(members []*Member, eligible func(*Member) bool) (chosen *Member) {
	order := func(m *Member) string {
		if m.Full && m.Ours {
			return "0" + m.Subject.Table.String()
		}
		return "1" + m.Subject.Table.String()
	}
	for _, m := range members {
		if eligible(m) && (chosen == nil || order(m) < order(chosen)) {
			chosen = m
		}
	}
	return chosen
}

// rulesOf gives no rules for a file, or for an engine that knows no parts.
func rulesOf(db *database.DB) engine.PartRules {
	if speller, ok := engine.As[engine.Speller](db); ok {
		return speller.PartRules()
	}
	return engine.PartRules{}
}

// Rules are those of the member's target.
func (m *Member) Rules() engine.PartRules { return rulesOf(m.TargetDB) }

func (m *Member) isWithinFamily() bool { return rulesOf(m.SourceDB).Family == m.Rules().Family }

// Uncopied gives the parts that a basic table goes without.
func (m *Member) Uncopied() []engine.Part {
	return slices.DeleteFunc(slices.Clone(m.parts), func(part engine.Part) bool {
		isPlain := part.Index != nil && part.Expression == "" && part.Table == m.SourceName
		return part.Tacit || isPlain || (part.Typed && m.isWithinFamily())
	})
}

// Counter is a column whose values the source generates.
type Counter struct {
	Source engine.Part
	// Column is the target's name for it.
	Column string
}

// Counters gives those of a table, whoever has made its copy.
func (m *Member) Counters(into *engine.Table) (counters []Counter) {
	for _, part := range m.parts {
		if _, column, ok := m.columnIn(into, part.Column); ok && part.Generator != nil && part.Table == m.SourceName {
			counters = append(counters, Counter{part, column.Name})
		}
	}
	return counters
}
