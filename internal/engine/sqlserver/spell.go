package sqlserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

var functions = map[string]engine.Function{
	"getdate": engine.LocalNow, "sysdatetime": engine.LocalNow, "getutcdate": engine.UTCNow, "sysutcdatetime": engine.UTCNow,
	"sysdatetimeoffset": engine.Now, "newid": engine.RandomUUID,
}

var calls = map[engine.Function]string{
	engine.Now: "SYSDATETIMEOFFSET()", engine.LocalNow: "SYSDATETIME()", engine.UTCNow: "SYSUTCDATETIME()",
	engine.LocalToday: "SYSDATETIME()", engine.UTCToday: "SYSUTCDATETIME()", engine.RandomUUID: "NEWID()",
}

// PartRules implements engine.Speller. LEN is no counterpart of a length, and = none of equal texts, since both pass over trailing spaces.
func (dialect) PartRules() engine.PartRules {
	return engine.PartRules{
		Family: "sqlserver", SchemaWide: []engine.PartKind{engine.UniquePart, engine.CheckPart, engine.ForeignKeyPart},
		RefusesName:  func(name string) bool { return strings.HasPrefix(name, "#") },
		SameKeyTypes: true, FreezesOperands: true, Blames: engine.BlamesByName,
		Vocabulary: engine.Vocabulary{
			Functions: functions, Literal: constant,
			Call:            func(function engine.Function, _ engine.Column) string { return calls[function] },
			ComparesExactly: func(column engine.Column) bool { return column.Type.Kind != value.Text },
		},
	}
}

func constant(text string, column engine.Column) string {
	switch kind := column.Type.Kind; {
	case kind.HasDate():
		// Without its hyphens, a date is read in the same way under every language.
		return engine.Literal(strings.ReplaceAll(text, "-", ""))
	case strings.Contains(text, "\\\n") || strings.Contains(text, "\\\r"):
		// The server would join the lines.
		return ""
	case kind == value.Text:
		return literal(text)
	default:
		return engine.PlainLiteral(text, column)
	}
}

// longestDescription is the characters that an extended property holds.
const longestDescription = 3750

// SpellPart implements engine.Speller.
func (d dialect) SpellPart(order engine.Order) (engine.Piece, error) {
	if !order.Verbatim {
		return d.counterparts().Spell(d, order, d.SpellPart)
	}
	piece, table := engine.Piece{Ref: order.Ref}, quoteTable(order.Table)
	// The names of these must differ throughout a schema, so a table under another name leaves them to the server.
	named := when(!order.Unnamed && order.Table.Name == order.From.Name.Name && order.Name != "", "CONSTRAINT "+d.Quote(order.Name)+" ")
	var statement string
	switch order.Kind {
	case engine.IdentityPart:
		piece.Clause, piece.Inline = order.Body, true
		return piece, nil
	case engine.GeneratedPart:
		if strings.Contains(order.Body, "].[") {
			return piece, engine.Unavailable("it calls a function that is not built in, and so would have to be there before the table")
		}
		piece.Clause, piece.Inline = order.Body, true
		return piece, nil
	case engine.PrimaryKeyPart:
		piece.Clause, piece.Inline = named+order.Body, true
		return piece, nil
	case engine.CollationPart:
		// The columns have it with their types.
		piece.Inline = true
		return piece, nil
	case engine.DefaultPart:
		statement = "ALTER TABLE " + table + " ADD " + named + "DEFAULT " + order.Body + " FOR " + d.Quote(order.Column)
	case engine.AttributePart:
		statement = "ALTER TABLE " + table + " ALTER COLUMN " + d.Quote(order.Column) + " ADD " + order.Body
	case engine.UniquePart, engine.CheckPart, engine.ForeignKeyPart:
		rule, unchecked := strings.CutPrefix(order.Body, withNoCheck)
		statement = "ALTER TABLE " + table + " " + when(unchecked, withNoCheck) + "ADD CONSTRAINT " + d.Quote(order.Name) + " " + rule
	case engine.IndexPart:
		statement = "CREATE " + strings.Replace(order.Body, " INDEX", " INDEX "+d.Quote(order.Name)+" ON "+table, 1)
	case engine.CommentPart:
		statement = "IF " + hasDescription(order.Ref) + " " + callForDescription("sp_updateextendedproperty", order.Ref, order.Body) + " ELSE " + callForDescription("sp_addextendedproperty", order.Ref, order.Body)
	case engine.SequencePart:
		// Its type and its start cannot be altered.
		_, options, _ := strings.Cut(order.Body, " INCREMENT ")
		statement = "IF OBJECT_ID(" + literal(table) + ", 'SO') IS NULL CREATE SEQUENCE " + table + " " + order.Body + " ELSE ALTER SEQUENCE " + table + " INCREMENT " + options
	case engine.ViewPart:
		// A batch that creates a view can have no other statement.
		statement = "CREATE VIEW " + table + " " + order.Body
	default:
		return piece, engine.ErrNoCounterpart
	}
	piece.Statements = []string{statement}
	return piece, nil
}

func (d dialect) counterparts() engine.Counterparts {
	actions := []string{"CASCADE", "SET NULL", "SET DEFAULT"}
	return engine.Counterparts{
		Identity: identityBody, Comment: commentBody, Index: d.spellIndexCounterpart,
		Default: func(order engine.Order) (string, error) { return order.Expression, nil },
		Keys:    engine.KeyAbilities{OnDelete: actions, OnUpdate: actions},
	}
}

func identityBody(order engine.Order) (string, error) {
	// A table can have only one.
	column, key := order.Into.Columns[order.Into.Position(order.Column)], order.Into.Key()
	isWhole := column.Type.Kind == value.Int || (column.Type.Kind == value.Decimal && column.Type.Precision > 0 && column.Type.Scale == 0)
	if !isWhole || order.Generator.Cycles || len(key) == 0 || key[0] != column.Name {
		return "", engine.Unavailable("only a whole number that leads the key is made an identity")
	}
	return fmt.Sprintf("IDENTITY(%d, %d)", min(max(order.Generator.Increment, -1), 1), order.Generator.Increment), nil
}

func commentBody(order engine.Order) (string, error) {
	body := constant(order.Comment, engine.Column{Type: value.AnyText})
	if body == "" || len([]rune(order.Comment)) > longestDescription {
		return "", engine.ErrNoCounterpart
	}
	return body, nil
}

func (d dialect) spellIndexCounterpart(order engine.Order) (engine.Piece, error) {
	piece := engine.Piece{Ref: order.Ref}
	if !keyFits(order.Into, *order.Index, secondaryKeyBytes) || len(order.Index.Columns) > mostColumnsOfAnIndex {
		return piece, engine.Unavailable("its values may be too long for an index")
	}
	piece.Statements = []string{d.createPlainIndex(order.Into, order.Name, *order.Index, order.Expression)}
	return piece, nil
}

// createPlainIndex allows for other engines' unique indexes taking any number of NULLs. Here one takes only one, so the index leaves those rows out.
func (d dialect) createPlainIndex(table *engine.Table, name string, index engine.Index, condition string) string {
	conditions := []string{condition}
	for _, column := range table.Named(index.Columns) {
		if index.Unique && column.Nullable {
			conditions = append(conditions, d.Quote(column.Name)+" IS NOT NULL")
		}
	}
	if strings.Contains(condition, " OR ") {
		conditions[0] = "(" + condition + ")"
	}
	return engine.CreateIndex(d, d.Quote(name), quoteTable(table.Name), index) + engine.Where(conditions...)
}

func hasDescription(part engine.Ref) string {
	table, column := "OBJECT_ID("+literal(quoteTable(part.Table))+")", "0"
	if part.Column != "" {
		column = "COLUMNPROPERTY(" + table + ", " + literal(part.Column) + ", 'ColumnId')"
	}
	return "EXISTS (SELECT 1 FROM sys.extended_properties WHERE class = 1 AND name = N'MS_Description' AND major_id = " + table + " AND minor_id = " + column + ")"
}

// callForDescription calls one of the procedures for extended properties. The text is a literal, or empty for the one that drops.
func callForDescription(procedure string, part engine.Ref, text string) string {
	return "EXEC sys." + procedure + " @name = N'MS_Description', " + when(text != "", "@value = "+text+", ") +
		"@level0type = N'SCHEMA', @level0name = " + literal(part.Table.Schema) + ", @level1type = N'TABLE', @level1name = " + literal(part.Table.Name) +
		when(part.Column != "", ", @level2type = N'COLUMN', @level2name = "+literal(part.Column))
}

// definitions spells a design's columns. A computed one has no type, and can be NOT NULL only if it is stored.
func (d dialect) definitions(table *engine.Table, withKey bool) string {
	design := *table
	design.Columns = slices.Clone(table.Columns)
	for i, column := range design.Columns {
		if piece, computed := table.InlineOf(engine.GeneratedPart, column.Name); computed {
			design.Columns[i].Declared, design.Columns[i].Nullable = "", column.Nullable || !strings.HasSuffix(piece.Clause, " PERSISTED")
		}
	}
	return engine.Definitions(d, &design, withKey, collated)
}
