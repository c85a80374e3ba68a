package blueprint

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/engine/sqltext"
)

// hidden stands for a constant that is not shown.
const hidden = "..."

// findMasked gives the source's columns whose values the steps change or drop.
func (m *Member) findMasked() (names []string) {
	if m.Steps == nil {
		return nil
	}
	for in, column := range m.Input.Table.Columns {
		if out, altered := m.OutputOf(in); out < 0 || altered {
			names = append(names, column.Name)
		}
	}
	return names
}

// Shown gives a part's definition as a report may have it. If that is about a masked column, it goes without
// its constants and remarks, since a default, a bound or a condition may have one of the column's values.
func (m *Member) Shown(part engine.Part) string {
	if suggestsSecret.MatchString(part.Column + " " + part.Definition) {
		return m.withoutValues(part)
	}
	masked := m.masked
	if part.Of.Name == "" || part.Kind == engine.TriggerPart {
		// A view or code may be about any table.
		masked = m.source.masked
	}
	if len(masked) == 0 {
		return part.Definition
	}
	tokens, err := m.SourceDB.Traits().Syntax.Scan(part.Definition)
	isAbout := func(column string) bool {
		// A routine's body may be one string.
		quotes := func(token sqltext.Token) bool {
			return token.Kind == sqltext.String && slices.Contains(wordsOf(token.Text), strings.ToLower(column))
		}
		return strings.EqualFold(column, part.Column) || tokens.Names(column) || slices.ContainsFunc(tokens, quotes)
	}
	// A partition's bounds and a domain's default do not name their column.
	nameless := part.Kind == engine.PartitionPart || part.Kind == engine.SettingPart
	switch {
	case err != nil:
		return hidden
	case !nameless && !slices.ContainsFunc(masked, isAbout):
		return part.Definition
	default:
		return m.withoutValues(part)
	}
}

func (m *Member) withoutValues(part engine.Part) string {
	if part.Kind == engine.DefaultPart {
		// SQLite takes even a bare word for a text there.
		return "DEFAULT " + hidden
	}
	return respell(m.SourceDB.Traits().Syntax, part.Definition, withoutValue)
}

// suggestsSecret finds the words that come with a password or a key in SQL: the names that people give one, and the functions that take one.
var suggestsSecret = regexp.MustCompile(`(?i)passw|passphrase|pwd|secret|token|credential|api_?key|bearer|identified\s+by|crypt|hmac|dblink|openrowset|opendatasource`)

// WithoutSecrets gives a statement as a plan may show it. If it may hold a password, it goes without its texts, defaults and remarks.
func WithoutSecrets(syntax sqltext.Syntax, statement string) string {
	if !suggestsSecret.MatchString(statement) {
		return statement
	}
	var isDefault bool
	return respell(syntax, statement, func(token sqltext.Token) string {
		if token.Kind == sqltext.Space {
			return token.Text
		}
		// A default may be a number, and SQLite takes even a bare word or a quoted name for a text there.
		isValue := isDefault && token.IsName() && !token.Is("AS")
		isDefault = token.Is("DEFAULT")
		if isValue {
			return hidden
		}
		return withoutText(token)
	})
}

func respell(syntax sqltext.Syntax, sql string, spell func(sqltext.Token) string) string {
	tokens, err := syntax.Scan(sql)
	if err != nil {
		return hidden
	}
	return strings.Join(engine.Map(tokens, spell), "")
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func withoutValue(token sqltext.Token) string {
	if token.Kind == sqltext.Word && strings.ContainsAny(token.Text[:1], "0123456789") {
		return hidden
	}
	return withoutText(token)
}

func withoutText(token sqltext.Token) string {
	switch token.Kind {
	case sqltext.String:
		return "'" + hidden + "'"
	case sqltext.Comment:
		return " "
	default:
		return token.Text
	}
}
