package mysql

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/value"
)

// labelled is the codec of ENUM and SET. The server would take a label in another
// case, or a number, for one of its own, and would sort a set's members.
type labelled struct {
	set    bool
	labels []string
	// masked is set if a question mark in a label may stand for another character.
	masked bool
	// mostRank is the highest number of a value that the server compares exactly.
	mostRank uint64
}

var labelEscapes = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")

// mayHideLabels reports whether the catalog may have put a question mark for a character
// beyond U+FFFF, or for a byte that is none. SHOW CREATE TABLE does the same.
func (n native) mayHideLabels() bool {
	return strings.Contains(n.spelled, "?") && slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030", "binary"}, n.charset)
}

// newLabelled reads a type such as enum('a','b').
func (d dialect) newLabelled(own native) *labelled {
	// MySQL compares a set with a number as a double, and MariaDB as a signed integer.
	c := &labelled{set: own.name == "set", masked: own.mayHideLabels(), mostRank: 1<<53 - 1}
	if d.maria {
		c.mostRank = 1<<63 - 1
	}
	spelled, start, quotes := own.spelled, 0, 0
	for i := range len(spelled) {
		switch {
		case spelled[i] == '\'':
			quotes++
		case quotes%2 == 1:
		case quotes > 0:
			c.labels = append(c.labels, labelEscapes.Replace(spelled[start+1:i-1]))
			fallthrough
		default:
			start, quotes = i+1, 0
		}
	}
	return c
}

// unmaskLabels has MariaDB spell the labels that its catalog may hide. The rows of a recursive query
// take the types of its first, so there a number becomes a label. MySQL makes text of that type.
func (c *conn) unmaskLabels(ctx context.Context, table engine.TableName, column engine.Column) error {
	codec, ok := column.Codec.(*labelled)
	if !ok || !codec.masked || !c.db.maria {
		return nil
	}
	var numbers []string
	for at, label := range codec.labels {
		n := uint64(at + 1)
		if codec.set {
			n = 1 << at
		}
		if strings.Contains(label, "?") {
			numbers = append(numbers, fmt.Sprintf("SELECT %d AS place, %d AS n", at, n))
		}
	}
	rows, err := c.BoundTexts(ctx, fmt.Sprintf(`WITH RECURSIVE labels (place, label) AS (
		SELECT CAST(-1 AS DECIMAL(9)), t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE
		UNION ALL SELECT wanted.place, wanted.n FROM labels, (%s) wanted WHERE labels.place < 0
	) SELECT place, %s FROM labels WHERE place >= 0`, c.db.Quote(column.Name), quoteTable(table), strings.Join(numbers, " UNION ALL "), c.db.Select(column, "label")))
	if err != nil {
		return fmt.Errorf("reading the labels of column %s: %w", column.Name, err)
	}
	for _, row := range rows {
		codec.labels[number(row[0])] = row[1]
	}
	codec.masked = false
	return nil
}

// hidingLabels names a column whose labels would be lost if its table's definition were run again, if there is one.
func hidingLabels(columns ...engine.Column) string {
	for _, column := range columns {
		codec, ok := column.Codec.(*labelled)
		if ok && (codec.masked || !slices.Equal(codec.labels, dialect{}.newLabelled(nativeOf(column)).labels)) {
			return column.Name
		}
	}
	return ""
}

// ordinal is the number by which a value sorts; zero if it has none.
func (c *labelled) ordinal(field []byte) (n uint64) {
	place := func(text []byte) int {
		at := slices.Index(c.labels, string(text))
		if c.masked && at >= 0 && slices.Contains(c.labels[at+1:], c.labels[at]) {
			return -1
		}
		return at
	}
	if !c.set {
		return uint64(place(field) + 1)
	}
	for member := range bytes.SplitSeq(field, []byte{','}) {
		at := place(member)
		if at < 0 || n>>at != 0 {
			return 0
		}
		n |= 1 << at
	}
	return n
}

// rank is the ordinal of a value that may bound a range, or an error if the server's order cannot be kept to.
func (c *labelled) rank(field []byte) (uint64, error) {
	const remedy = "so the table cannot be cut there; choose a --key without this column, or raise --segment-rows above the table's rows"
	n := c.ordinal(field)
	if c.masked {
		shown := bytes.Map(func(r rune) rune {
			if r > 0xFFFF {
				return '?'
			}
			return r
		}, field)
		if n = c.ordinal(shown); n == 0 && bytes.Contains(shown, []byte{'?'}) {
			return 0, fmt.Errorf("the catalog shows several labels alike, with ? for their characters beyond U+FFFF, %s", remedy)
		}
	}
	if n > c.mostRank {
		return 0, fmt.Errorf("the server does not compare sets of its last members as it sorts them, %s", remedy)
	}
	return n, nil
}

func (*labelled) Decode(field []byte, v *value.Value) error { return value.AnyText.Decode(field, v) }

func (c *labelled) Append(dst []byte, v *value.Value) ([]byte, value.Change, error) {
	out, change, err := value.AnyText.Append(dst, v)
	switch {
	case err != nil || c.ordinal(v.Bytes) != 0 || (c.set && len(v.Bytes) == 0):
		return out, change, err
	case c.masked && beyondBMP(v.Bytes):
		return dst, change, fmt.Errorf("%s cannot be checked against the column's labels, whose characters beyond U+FFFF the catalog hides; make the column a varchar", v)
	case c.set:
		return dst, change, fmt.Errorf("%s is not a list of the column's members, in their order", v)
	default:
		return dst, change, fmt.Errorf("%s is not one of the column's labels", v)
	}
}

func (*labelled) Takes(value.Codec) bool { return false }
