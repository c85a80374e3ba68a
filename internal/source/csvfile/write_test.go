package csvfile

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

func TestWhichTextIsAFormula(t *testing.T) {
	for want, texts := range map[bool][]string{
		true:  {"=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\u200b=1", "＝1"},
		false: {"", "-", "=", "-1.5e3", "+44 (20) 7946-0000", "-5%", "a=b", "'=1"},
	} {
		for _, text := range texts {
			if isFormula([]byte(text)) != want {
				t.Errorf("%q is a formula: %t", text, !want)
			}
		}
	}
}

func TestNoByteEscapesTheTestForASCII(t *testing.T) {
	for size := 1; size <= 20; size++ {
		for at := range size {
			text := bytes.Repeat([]byte("a"), size)
			before := isShortASCII(text)
			text[at] = 0x80
			if before != (size <= 16) || isShortASCII(text) {
				t.Errorf("%q is misjudged", text)
			}
		}
	}
}

// awkwardRows gives rows of random values that the columns take. Each shortcut must agree with the long way.
func awkwardRows(t *testing.T, columns []engine.Column) *value.Batch {
	t.Helper()
	parts := map[value.Kind][]string{
		value.Text:      {"", "", "a", "é", "😀", " ", ",", ";", "|", "\t", "\n", "\r", `"`, `\`, ".", "N", "NULL", "#", "=", "'", "\ufeff", "\xff", "sep="},
		value.Decimal:   {"", "-", "1", "0", ".", "234"},
		value.Int:       {"", "-", "1", "0", "2147483647"},
		value.Timestamp: {"", "", "2024-02-29", " 01:02:03", ".5", "infinity"},
	}
	random := rand.New(rand.NewPCG(3, 4))
	batch := &value.Batch{Width: len(columns)}
	for range 200 {
		var row value.Packed
		for _, column := range columns {
			some, from := parts[column.Type.Kind], column.Type
			text := some[random.IntN(len(some))] + some[random.IntN(len(some))] + some[random.IntN(len(some))]
			source, _, invalid := from.Append([]byte{}, &value.Value{Kind: value.Text, Bytes: []byte(text)})
			if from.Kind == value.Text {
				source, invalid = []byte(text), nil
			}
			var v value.Value
			if invalid != nil || from.Decode(source, &v) != nil {
				row = row.Append(nil)
				continue
			}
			field, change, err := column.Codec.Append([]byte{}, &v)
			if shortcut := value.ShortcutBetween(from, column.Codec); shortcut != nil {
				if short, ok := shortcut(nil, source); ok && (err != nil || change != value.Exact || !bytes.Equal(short, field)) {
					t.Fatalf("%q: the shortcut gives %q, and the long way %q, %v, %v", text, short, field, change, err)
				}
			}
			if err != nil {
				field = nil
			}
			row = row.Append(field)
		}
		batch.Add(row)
	}
	return batch
}

func TestEveryDialectReadsBackWhatItWrote(t *testing.T) {
	for _, url := range []string{
		"a.csv?formulas=escape", "a.tsv.gz?formulas=keep", "a.csv?header=none&formulas=keep", "a.csv?null=NULL&comment=%23", `a.csv?null=""`,
		"a.csv?separator=||", "a.csv?separator=space", "a.csv?encoding=utf-16le", "a.csv?encoding=windows-1252", "a.csv?quotes=false",
		"a.csv?line_end=crlf&bom=true", "a.csv?line_end=crlf&bom=true&header=none", "a.csv?line_end=crlf&escape=backslash&quotes=false",
		"a.csv?escape=backslash", `a.tsv?escape=backslash&quotes=false&null=\N`, "a.csv?decimal_mark=comma&thousands=.&date_format=DD.MM.YYYY HH:mm:ss",
	} {
		for _, types := range [][]value.Type{{value.AnyText}, {value.AnyText, value.AnyNumber, {Kind: value.Timestamp, Scale: 6}, {Kind: value.Int, Size: 4}, value.AnyText}} {
			t.Run(url, func(t *testing.T) { checkReadsBack(t, url, types) })
		}
	}
}

func checkReadsBack(t *testing.T, url string, types []value.Type) {
	t.Helper()
	name, settings, err := job.Connection{URL: "csv:" + url}.File()
	if err != nil {
		t.Fatal(err)
	}
	d, err := NewDialect(settings, name[1:])
	if err != nil {
		t.Fatal(err)
	}
	var columns []engine.Column
	for i, kind := range types {
		columns = append(columns, d.Column("abcde"[i:], kind, true))
	}
	batch := awkwardRows(t, columns)
	var out bytes.Buffer
	w, path := d.NewWriter(&out, columns), filepath.Join(t.TempDir(), name)
	for _, err := range []error{w.Write(batch), w.Close(), os.WriteFile(path, out.Bytes(), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	var want []value.Packed
	for _, row := range batch.Rows() {
		want = append(want, value.Packed{}.AppendRow(row))
	}
	err = d.Feed(path, columns)(t.Context(), func([]engine.Column) error { return nil }, func(row value.Row, line int64) error {
		if len(want) == 0 || !slices.Equal(want[0], value.Packed{}.AppendRow(row)) {
			t.Fatalf("line %d is %q, and was %q", line, row, want[:min(len(want), 1)])
		}
		want = want[1:]
		return nil
	})
	if err != nil || len(want) > 0 {
		t.Fatalf("%d rows are missing: %v", len(want), err)
	}
}
