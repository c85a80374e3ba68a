package reject

import (
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

// scrubbed is what stands in a key in place of a secret.
const scrubbed = "xxxxx"

// ParseKey reads what engine.SpellKey wrote under some names, as a key of some columns. The caller
// spells the key again to be sure of it, since a column may take a text for another value.
func ParseKey(spelled string, names []string, columns []engine.Column) (key value.Key, ok bool) {
	if len(names) == 0 || strings.Contains(spelled, scrubbed) {
		return nil, false
	}
	rest := spelled
	if len(names) > 1 {
		rest = strings.TrimSuffix(strings.TrimPrefix(spelled, "("), ")")
	}
	for i, name := range names {
		rest, ok = strings.CutPrefix(rest, name+"=")
		if !ok {
			return nil, false
		}
		var text string
		text, rest = cutValue(rest)
		key, ok = appendText(key, columns[i], text)
		if !ok {
			return nil, false
		}
	}
	return key, rest == ""
}

// cutValue gives the first of a key's values, and what follows its separator.
func cutValue(spelled string) (text, rest string) {
	quoted, err := strconv.QuotedPrefix(spelled)
	if err != nil {
		text, rest, _ = strings.Cut(spelled, ", ")
		return text, rest
	}
	text, _ = strconv.Unquote(quoted) // The prefix is a valid one.
	return text, strings.TrimPrefix(spelled[len(quoted):], ", ")
}

func appendText(key value.Key, column engine.Column, text string) (_ value.Key, ok bool) {
	var v value.Value
	v.SetBytes(value.Text, []byte(text))
	if column.Type.Kind == value.Bytes {
		raw, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		if err != nil {
			return nil, false
		}
		v.SetBytes(value.Bytes, raw)
	}
	key, _, err := key.AppendValue(column.Codec, &v)
	return key, err == nil
}

// Agrees reports whether a row, as Spell gives it, has the values of a stored one, some columns aside.
func (l *List) Agrees(stored, row string, aside []string) bool {
	row = l.scrub(row)
	if row == stored {
		return true
	}
	var was, is map[string]json.RawMessage
	if json.Unmarshal([]byte(stored), &was) != nil || json.Unmarshal([]byte(row), &is) != nil {
		return false
	}
	for name := range is {
		// Of the source's columns, a run stores only those that it has read.
		if _, stored := was[name]; !stored && l.KeepValues {
			delete(is, name)
		}
	}
	for _, name := range append([]string{TimeMember}, aside...) {
		delete(was, name)
		delete(is, name)
	}
	return maps.EqualFunc(was, is, slices.Equal)
}
