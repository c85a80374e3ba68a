package parquetfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

func TestLongValuesStayOutOfTheFooter(t *testing.T) {
	columns := []engine.Column{Column("id", value.Int64, false), Column("document", value.AnyText, true)}
	var out bytes.Buffer
	var want []string
	w := NewWriter(&out, columns)
	// Two rows fill a row group, so the file ends just where one does.
	const rows = 4
	for id := range rows {
		batch, document := value.Batch{Width: len(columns)}, strings.Repeat(fmt.Sprint(id), groupBytes/2)
		batch.Add(engine.AppendInt(nil, columns[0], int64(id)).Append([]byte(document)))
		if err := w.Write(&batch); err != nil {
			t.Fatal(err)
		}
		want = append(want, fmt.Sprint(id), document)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	file := out.Bytes()
	if size := binary.LittleEndian.Uint32(file[len(file)-8:]); size > 1000 {
		t.Errorf("the footer has %d bytes", size)
	}
	got, err := readTexts(t.Context(), saved(t, filepath.Join(t.TempDir(), "file"), file))
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("read %d values, which are not the %d that were written: %v", len(got), len(want), err)
	}
	opened, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil || len(opened.RowGroups()) != rows/2 {
		t.Fatalf("want %d row groups: %v", rows/2, err)
	}
	if least := opened.Metadata().RowGroups[1].Columns[0].MetaData.Statistics.MinValue; !bytes.Equal(least, binary.LittleEndian.AppendUint64(nil, 2)) {
		t.Errorf("the least id of the second row group is %x", least)
	}
}

func TestHalfFloatsAndSparkTimestampsAreRead(t *testing.T) {
	for half, want := range map[uint16]float64{0x3C00: 1, 0xC100: -2.5, 0x7BFF: 65504, 0x0001: 0x1p-24, 0xFC00: math.Inf(-1), 0: 0} {
		field, err := halfFloatField(nil, new(parquet.FixedLenByteArrayValue(binary.LittleEndian.AppendUint16(nil, half))))
		if err != nil || float64(math.Float32frombits(binary.BigEndian.Uint32(field))) != want {
			t.Errorf("%04x is read as %x, and is %v: %v", half, field, want, err)
		}
	}
	const lastNano = 86_400_000_000_000 - 1
	for day, want := range map[uint32]string{2440587: "1969-12-31", 5373484: "9999-12-31", 1721426: "0001-01-01"} {
		field, err := sparkTimestampField(nil, new(parquet.Int96Value([3]uint32{lastNano % (1 << 32), lastNano >> 32, day})))
		var v value.Value
		if err != nil || sparkTimestamp.Decode(field, &v) != nil || string(v.AppendText(nil)) != want+" 23:59:59.999999999" {
			t.Errorf("the end of %s is read as %s: %v", want, &v, err)
		}
	}
}
