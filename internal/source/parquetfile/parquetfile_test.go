package parquetfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

func fieldOf(codec value.Codec, text string) ([]byte, error) {
	field, _, err := codec.Append([]byte{}, &value.Value{Kind: value.Text, Bytes: []byte(text)})
	return field, err
}

// checkShortcut reports whether the shortcut took the text's field. If so, it must give what the long way gives.
func checkShortcut(t *testing.T, from, to value.Type, text string) bool {
	t.Helper()
	field, err := fieldOf(from, text)
	codec := Column("c", to, true).Codec
	shortcut := value.ShortcutBetween(from, codec)
	if err != nil || shortcut == nil {
		return false
	}
	got, ok := shortcut(nil, field)
	var v value.Value
	if err := from.Decode(field, &v); err != nil {
		t.Fatal(err)
	}
	if want, change, err := codec.Append(nil, &v); ok && (err != nil || change != value.Exact || !bytes.Equal(got, want)) {
		t.Fatalf("%s from %v to %v: the shortcut gives %x, and the long way %x, %v, %v", text, from, to, got, want, change, err)
	}
	return ok
}

func TestShortcutsGiveWhatTheLongWayGives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(count int) string {
		var text strings.Builder
		for range count {
			text.WriteByte("000159"[random.IntN(6)])
		}
		return text.String()
	}
	taken := 0
	for range 30000 {
		scale := random.IntN(20)
		to := value.Type{Kind: value.Decimal, Precision: scale + 1 + random.IntN(18), Scale: scale}
		text := fmt.Sprintf("%s0%s.%s", "-"[:random.IntN(2)], digits(random.IntN(20)), digits(scale+random.IntN(8)/7))
		if checkShortcut(t, value.AnyNumber, to, text) {
			taken++
		}
	}
	if taken < 1000 {
		t.Errorf("the shortcut took only %d decimals", taken)
	}
	checkShortcut(t, value.Type{Kind: value.Decimal, Special: true}, value.Type{Kind: value.Decimal, Precision: 5}, "NaN")
	for _, kind := range []value.Kind{value.Date, value.Time, value.Timestamp, value.Instant} {
		for _, text := range []string{"infinity", "-infinity", "1969-12-31", "4713-01-01 BC", "294276-12-31", "2024-02-29 01:02:03.456789", "24:00:00", "00:00:00.000001"} {
			for _, scales := range [][2]int{{0, 6}, {6, 6}, {6, 3}, {6, 9}, {9, 6}} {
				checkShortcut(t, value.Type{Kind: kind, Scale: scales[0], Special: true}, value.Type{Kind: kind, Scale: scales[1]}, text)
			}
		}
	}
}

var samples = []struct {
	t     value.Type
	texts []string
}{
	{value.Type{Kind: value.Bool}, []string{"true", "false"}},
	{value.Type{Kind: value.Int, Size: 2}, []string{"-32768", "32767"}},
	{value.Type{Kind: value.Float, Size: 4}, []string{"0.1", "NaN"}},
	{value.Type{Kind: value.Decimal, Precision: 9, Scale: 9}, []string{"-0.999999999", "0.000000001"}},
	{value.Type{Kind: value.Decimal, Precision: 18}, []string{"-999999999999999999", "0"}},
	{value.Type{Kind: value.Decimal, Precision: 38, Scale: 2}, []string{"-999999999999999999999999999999999999.99", "-0.01", "184467440737095516.16"}},
	{value.AnyText, []string{"", "\x00é"}},
	{value.Type{Kind: value.Date}, []string{"0001-01-01", "infinity", "-infinity"}},
	{value.Type{Kind: value.Time, Scale: 9}, []string{"23:59:59.999999999"}},
	{value.Type{Kind: value.Timestamp, Scale: 9}, []string{"1969-12-31 23:59:59.999999999", "1678-01-01 00:00:00.000000001", "2261-12-31 23:59:59"}},
}

// writeSamples gives every third row only NULLs, and returns the rows' texts.
func writeSamples(t *testing.T, rows int) (file []byte, columns []engine.Column, want []string) {
	t.Helper()
	for i, sample := range samples {
		columns = append(columns, Column(fmt.Sprint("c", len(samples)-i), sample.t, true))
	}
	batch := value.Batch{Width: len(columns)}
	for row := range rows {
		var packed value.Packed
		for i, sample := range samples {
			text := sample.texts[row/3%len(sample.texts)]
			field, err := fieldOf(columns[i].Codec, text)
			if err != nil {
				t.Fatal(err)
			}
			if row%3 == 2 {
				text, field = "NULL", nil
			}
			packed, want = packed.Append(field), append(want, text)
		}
		batch.Add(packed)
	}
	var out bytes.Buffer
	w := NewWriter(&out, columns)
	if err := w.Write(&batch); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), columns, want
}

func saved(t *testing.T, path string, file []byte) string {
	t.Helper()
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readTexts(ctx context.Context, path string) (texts []string, err error) {
	var columns []engine.Column
	err = Feed(path)(ctx, func(found []engine.Column) error {
		columns = found
		return nil
	}, func(row value.Row, _ int64) error {
		for i, field := range row {
			v := value.Value{Kind: value.Text, Bytes: []byte("NULL")}
			if field != nil {
				if err := columns[i].Codec.Decode(field, &v); err != nil {
					return err
				}
			}
			texts = append(texts, string(v.AppendText(nil)))
		}
		return nil
	})
	return texts, err
}

func TestJoinedFilesReadBack(t *testing.T) {
	file, columns, want := writeSamples(t, 3*turnedRows+1)
	dir := t.TempDir()
	piece := saved(t, filepath.Join(dir, "piece"), file)
	var joined bytes.Buffer
	joiner := NewWriter(&joined, columns)
	if err := errors.Join(joiner.Append(piece), joiner.Append(piece), joiner.Close()); err != nil {
		t.Fatal(err)
	}
	got, err := readTexts(t.Context(), saved(t, filepath.Join(dir, "joined"), joined.Bytes()))
	if err != nil || len(got) != 2*len(want) {
		t.Fatalf("read %d values of %d: %v", len(got), 2*len(want), err)
	}
	for i, text := range got {
		if text != want[i%len(want)] {
			t.Fatalf("value %d is %q, and was %q", i, text, want[i%len(want)])
		}
	}
}

func TestNanosecondsRefuseWhatTheyDoNotReach(t *testing.T) {
	for _, text := range []string{"1677-01-01", "2263-01-01", "9999-12-31 23:59:59.9999999"} {
		if _, err := fieldOf(Column("c", value.Type{Kind: value.Timestamp, Scale: 9}, true).Codec, text); err == nil || value.RemedyOf(err, "") == "" {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestADamagedFileIsAnErrorAndNoCrash(t *testing.T) {
	file, _, _ := writeSamples(t, 9)
	path := filepath.Join(t.TempDir(), "damaged")
	for at := 0; at < len(file); at += 11 {
		if _, err := readTexts(t.Context(), saved(t, path, file[:at])); err == nil {
			t.Errorf("the first %d bytes of %d were read as a file", at, len(file))
		}
		damaged := bytes.Clone(file)
		damaged[at] ^= 0x15
		_, _ = readTexts(t.Context(), saved(t, path, damaged)) // Not every byte of a footer matters.
	}
}
