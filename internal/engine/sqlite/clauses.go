package sqlite

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/sqltext"
)

// SQLite keeps a table's definition as the text that made it. This file finds the parts in that text.

// clause is a constraint of a column or of the table.
type clause struct {
	engine.Ref
	unnamed bool
	// tokens are the whole of it, and rule those after its name.
	tokens, rule sqltext.Tokens
	// start and end take in the space and the comma before it, if it is removable with them.
	start, end int
	removable  bool
}

// created is the text of a CREATE TABLE.
type created struct {
	table   engine.TableName
	text    string
	code    sqltext.Tokens
	clauses []clause
}

func parseCreated(table engine.TableName, text string) (created, error) {
	tokens, err := syntax.Scan(text)
	parsed := created{table: table, text: text, code: tokens.Code()}
	previous := sqltext.Token{}
	for _, definition := range parsed.code.Definitions() {
		if len(definition) == 0 {
			continue
		}
		column, clauses := "", cutClauses(definition)
		if isColumn(definition) {
			column, previous, clauses = definition[0].Bare(), clauses[0][len(clauses[0])-1], clauses[1:]
		}
		for _, tokens := range clauses {
			parsed.add(clause{
				Ref: engine.Ref{Table: table, Column: column}, tokens: tokens, rule: tokens,
				start: previous.End(), end: tokens[len(tokens)-1].End(), removable: column != "" || len(clauses) == 1,
			})
			previous = tokens[len(tokens)-1]
		}
	}
	return parsed, err
}

func isColumn(definition sqltext.Tokens) bool {
	return len(definition) > 0 && !definition[0].Is("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN")
}

func cutClauses(definition sqltext.Tokens) []sqltext.Tokens {
	return definition.Clauses(func(at int, current sqltext.Tokens) bool {
		token, before := definition[at], definition[at-1]
		switch {
		case current[0].Is("CONSTRAINT") && len(current) <= 2, before.Is("NOT", "SET", "DEFAULT", "ALWAYS"):
			return false
		case token.Is("NOT"):
			return definition.At(at + 1).Is("NULL")
		case token.Is("REFERENCES"):
			return !current.Has("FOREIGN")
		default:
			return token.Is("CONSTRAINT", "PRIMARY", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "FOREIGN", "GENERATED", "AS")
		}
	})
}

var clauseKinds = map[string]engine.PartKind{
	"PRIMARY": engine.PrimaryKeyPart, "UNIQUE": engine.UniquePart, "CHECK": engine.CheckPart, "DEFAULT": engine.DefaultPart, "COLLATE": engine.CollationPart,
	"FOREIGN": engine.ForeignKeyPart, "REFERENCES": engine.ForeignKeyPart, "GENERATED": engine.GeneratedPart, "AS": engine.GeneratedPart,
}

func (p *created) add(c clause) {
	if c.tokens[0].Is("CONSTRAINT") && len(c.tokens) > 2 {
		c.Name, c.rule = c.tokens[1].Bare(), c.tokens[2:]
	}
	c.Kind = clauseKinds[strings.ToUpper(c.rule[0].Text)]
	taken := func() bool {
		return slices.ContainsFunc(p.clauses, func(other clause) bool { return other.isConstraint() && other.Name == c.Name })
	}
	if !c.isConstraint() {
		c.Name = ""
	}
	// Two constraints may have the same name, or even the same text.
	for words := c.Column + c.tokens.In(p.text); c.isConstraint() && (c.Name == "" || taken()); words += " " {
		c.Name, c.unnamed = fmt.Sprintf("%s%08x", engine.UnnamedPrefix, crc32.ChecksumIEEE([]byte(words))), true
	}
	if c.Kind != "" {
		p.clauses = append(p.clauses, c)
	}
}

// isConstraint reports whether the clause is one of those that wait until the table is loaded.
func (c clause) isConstraint() bool {
	return c.Kind == engine.UniquePart || c.Kind == engine.CheckPart || c.Kind == engine.ForeignKeyPart
}

// placeOf is the comment that keeps a constraint's place in the text while the table goes without it.
func placeOf(part engine.Ref) string {
	return fmt.Sprintf("/*%s%08x*/", engine.OwnPrefix, crc32.ChecksumIEEE([]byte(part.Column+" "+part.Name)))
}

// skeleton gives the text without its constraints, or nothing if they cannot be taken out.
func (p *created) skeleton() string {
	text := p.text
	for _, c := range slices.Backward(p.clauses) {
		switch {
		case !c.isConstraint():
		case !c.removable:
			return ""
		default:
			text = text[:c.start] + placeOf(c.Ref) + text[c.end:]
		}
	}
	return text
}

// without gives the text without one part.
func (p *created) without(part engine.Ref) string {
	for _, c := range p.clauses {
		switch {
		case c.Ref != part || !c.removable:
		case c.isConstraint():
			return p.text[:c.start] + placeOf(part) + p.text[c.end:]
		default:
			return p.text[:c.start] + p.text[c.end:]
		}
	}
	return p.text
}

// with gives the text with one more part, whose clause starts with the space or the comma that it needs.
func (p *created) with(piece engine.Piece) (string, error) {
	tokens, _ := syntax.Scan(p.text) // It has been scanned before.
	definitions := p.code.Definitions()
	for _, place := range tokens {
		// A table's constraints must follow all its columns, and one may have been added after the place.
		isLaterColumn := func(definition sqltext.Tokens) bool {
			return isColumn(definition) && definition[0].Offset > place.Offset
		}
		if place.Text == placeOf(piece.Ref) && (piece.Column != "" || !slices.ContainsFunc(definitions, isLaterColumn)) {
			return p.text[:place.Offset] + piece.Clause + p.text[place.End():], nil
		}
	}
	last := definitions[len(definitions)-1]
	if piece.Column != "" {
		if last = p.code.Column(piece.Column); len(last) == 0 {
			return "", fmt.Errorf("column %s has just been dropped", piece.Column)
		}
	}
	end := last[len(last)-1].End()
	return p.text[:end] + piece.Clause + p.text[end:], nil
}

// bodyOf gives the text from the parenthesis on.
func bodyOf(text string) string {
	tokens, _ := syntax.Scan(text) // Without tokens it gives the whole text, which the server then refuses.
	return text[tokens.At(tokens.Index("(")).Offset:]
}

func foldToken(token sqltext.Token) string { return fold(token.Bare()) }
