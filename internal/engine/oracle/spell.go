package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

var functions = map[string]engine.Function{
	"sysdate": engine.LocalNow, "localtimestamp": engine.LocalNow, "current_date": engine.LocalNow, "systimestamp": engine.Now, "current_timestamp": engine.Now,
}

var calls = map[engine.Function]string{
	engine.Now: "SYSTIMESTAMP", engine.LocalNow: "LOCALTIMESTAMP", engine.UTCNow: "SYS_EXTRACT_UTC(SYSTIMESTAMP)",
}

// The errors of a constraint that the rows break, and of a parent that still has children.
const uniqueBroken, checkBroken, keyBroken, parentHasChildren = 2299, 2293, 2298, 2292

const constraintNameTaken = 2264

// PartRules implements engine.Speller. No text is compared, since an empty one is NULL here.
func (dialect) PartRules() engine.PartRules {
	return engine.PartRules{
		Family: "oracle", SchemaWide: []engine.PartKind{engine.IndexPart, engine.UniquePart, engine.CheckPart, engine.ForeignKeyPart},
		RefusesName: func(name string) bool { return strings.Contains(name, `"`) }, FreezesOperands: true,
		Blames: func(err error, part engine.Ref) bool {
			return engine.BlamesByName(err, part) || (hasCode(err, parentHasChildren) && engine.Mentions(err, part.Name))
		},
		Vocabulary: engine.Vocabulary{
			Functions: functions, Literal: constant,
			Call: func(function engine.Function, _ engine.Column) string { return calls[function] },
			ComparesExactly: func(column engine.Column) bool {
				return column.Type.Kind != value.Text && column.Type.Kind != value.UUID
			},
		},
	}
}

// longestLiteral is the bytes of a string in SQL, and so of a comment.
const longestLiteral = 4000

func constant(text string, column engine.Column) string {
	switch kind := column.Type.Kind; {
	case kind.IsNumber() || kind == value.Bool:
		return text
	case kind == value.Date:
		return "DATE " + engine.Literal(text)
	case kind == value.Timestamp:
		return "TIMESTAMP " + engine.Literal(text)
	case kind == value.Text && text != "" && len(text) <= longestLiteral:
		return engine.Literal(text)
	default:
		return ""
	}
}

// SpellPart implements engine.Speller.
func (d dialect) SpellPart(order engine.Order) (engine.Piece, error) {
	if !order.Verbatim {
		return d.counterparts().Spell(d, order, d.SpellPart)
	}
	piece, table := engine.Piece{Ref: order.Ref}, quoteTable(order.Table)
	var statement string
	switch order.Kind {
	case engine.GeneratedPart:
		if strings.Contains(order.Body, `"."`) {
			return piece, engine.Unavailable("it calls a function that is not built in, and so would have to be there before the table")
		}
		fallthrough
	case engine.IdentityPart, engine.PrimaryKeyPart:
		piece.Clause, piece.Inline = order.Body, true
		return piece, nil
	case engine.SettingPart:
		statement = order.Body
	case engine.DefaultPart:
		statement = "ALTER TABLE " + table + " MODIFY (" + quote(order.Column) + " " + order.Body + ")"
	case engine.UniquePart, engine.CheckPart, engine.ForeignKeyPart:
		statement = "ALTER TABLE " + table + " ADD CONSTRAINT " + quote(order.Name) + " " + order.Body
	case engine.IndexPart:
		statement = "CREATE " + strings.Replace(order.Body, "INDEX ", "INDEX "+indexName(order.Ref)+" ON "+table+" ", 1)
	case engine.CommentPart:
		statement = commentOn(order.Ref) + order.Body
	case engine.SequencePart:
		statement, piece.Clause = "CREATE SEQUENCE "+table+" "+order.Body, order.Body
	case engine.ViewPart:
		statement = "CREATE VIEW " + table + " " + order.Body
	default:
		return piece, engine.ErrNoCounterpart
	}
	piece.Statements = []string{statement}
	return piece, nil
}

func (d dialect) counterparts() engine.Counterparts {
	return engine.Counterparts{
		Identity: identityBody, Comment: commentBody, Index: d.spellIndexCounterpart,
		Default: func(order engine.Order) (string, error) { return "DEFAULT " + order.Expression, nil },
		Keys:    engine.KeyAbilities{OnDelete: []string{"CASCADE", "SET NULL"}, Defers: true},
	}
}

func identityBody(order engine.Order) (string, error) {
	// A table can have only one.
	if key := order.Into.Key(); order.Generator.Cycles || len(key) == 0 || key[0] != order.Column {
		return "", engine.Unavailable("only a number that leads the key is made an identity")
	}
	return fmt.Sprintf("GENERATED %s AS IDENTITY (INCREMENT BY %d)", byDefault, order.Generator.Increment), nil
}

func commentBody(order engine.Order) (string, error) {
	if len(order.Comment) > longestLiteral {
		return "", engine.Unavailable("the target holds only %d bytes there", longestLiteral)
	}
	return engine.Literal(order.Comment), nil
}

func (d dialect) spellIndexCounterpart(order engine.Order) (engine.Piece, error) {
	piece, fitted := engine.Piece{Ref: order.Ref}, engine.Table{Columns: order.Into.Columns, Indexes: []engine.Index{*order.Index}}
	d.keepBuildableIndexes(&fitted)
	if len(fitted.Indexes) == 0 || order.Expression != "" || slices.Equal(order.Index.Columns, order.Into.Key()) && !order.Unique {
		return piece, engine.ErrNoCounterpart
	}
	if order.Unique && !fitted.Indexes[0].Unique {
		piece.Loses = "its uniqueness, since Oracle's would not let NULL repeat"
	}
	piece.Statements = []string{engine.CreateIndex(d, indexName(order.Ref), quoteTable(order.Table), fitted.Indexes[0])}
	return piece, nil
}

func indexName(part engine.Ref) string {
	return quoteTable(engine.TableName{Schema: part.Table.Schema, Name: part.Name})
}

// commentOn spells a COMMENT up to its text.
func commentOn(part engine.Ref) string {
	if part.Column == "" {
		return "COMMENT ON TABLE " + quoteTable(part.Table) + " IS "
	}
	return "COMMENT ON COLUMN " + quoteTable(part.Table) + "." + quote(part.Column) + " IS "
}
