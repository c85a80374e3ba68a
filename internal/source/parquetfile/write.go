package parquetfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

const (
	// writerName starts the footer's note of what wrote the file.
	writerName = "rowferry"
	// A row group is held in memory until it is complete. It ends at either of these, and its bytes are counted before compression.
	groupRows  = 1 << 17
	groupBytes = 12 << 20
	// So many rows at a time are turned into columns, which keeps them in the processor's cache.
	turnedRows = 128
	// The pages that are being filled share this much memory, as far as the limits of one page allow.
	pageBudget              = 1 << 20
	smallestPage, usualPage = 8 << 10, 128 << 10
)

// Writer writes rows as a Parquet file, compressed with Snappy.
type Writer struct {
	out    io.Writer
	footer footer
	// group writes the current row group as a file of its own, whose pages go on to out.
	group   *parquet.Writer //nolint:staticcheck // Its successor needs a Go type for the rows, and ours are known only at run time.
	pages   pageFilter
	columns []engine.Column
	valuers []valuer
	// The current row group has so many rows and bytes, and a NaN in these columns.
	rows, bytes int
	hasNaN      []bool
	fields      [][]byte
	values      []parquet.Value
}

// valuer sets Parquet's value for a field, which the value may refer to. To return the value instead would take several times as long.
type valuer func(v *parquet.Value, field []byte)

// NewWriter starts a file. The columns are those of Adapt or Column.
func NewWriter(out io.Writer, columns []engine.Column) *Writer {
	w := &Writer{out: out, pages: pageFilter{out: out}, columns: columns, hasNaN: make([]bool, len(columns))}
	root := orderedGroup{Group: parquet.Group{}}
	for _, column := range columns {
		node, valuer := nodeOf(column.Type)
		if column.Nullable {
			node = parquet.Optional(node)
		}
		root.Group[column.Name] = node
		root.fields = append(root.fields, parquet.Group{column.Name: node}.Fields()[0])
		w.valuers = append(w.valuers, valuer)
	}
	// Plain values in pages of the first version are what every reader knows.
	w.group = parquet.NewWriter(&w.pages, parquet.NewSchema("schema", root), parquet.CreatedBy(writerName, "1", "parquet-go"), parquet.WriteBufferSize(0),
		parquet.Compression(&quickSnappy{}), parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.ColumnPageBuffers(pageBuffers), parquet.PageBufferSize(min(max(pageBudget/len(columns), smallestPage), usualPage)))
	return w
}

// pageBuffers grow in small steps, since each column of each writer has one.
var pageBuffers = parquet.NewChunkBufferPool(32 << 10)

// quickSnappy takes half the time of the library's own, for files that are a little larger.
type quickSnappy struct{ snappy.Codec }

func (*quickSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// orderedGroup keeps its columns in order, where a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func nodeOf(t value.Type) (parquet.Node, valuer) {
	unit := parquet.Microsecond
	if t.Scale > micros {
		unit = parquet.Nanosecond
	}
	switch t.Kind {
	case value.Bool:
		return parquet.Leaf(parquet.BooleanType), boolValue
	case value.Int:
		return parquet.Int(8 * t.Size), map[int]valuer{2: int16Value, 4: int32Value, 8: int64Value}[t.Size]
	case value.Float:
		if t.Size == 4 {
			return parquet.Leaf(parquet.FloatType), floatValue
		}
		return parquet.Leaf(parquet.DoubleType), doubleValue
	case value.Decimal:
		switch {
		case t.Precision <= int32Digits:
			return parquet.Decimal(t.Scale, t.Precision, parquet.Int32Type), int32Value
		case t.Precision <= int64Digits:
			return parquet.Decimal(t.Scale, t.Precision, parquet.Int64Type), int64Value
		default:
			return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(16)), fixedValue
		}
	case value.Text:
		return parquet.String(), bytesValue
	case value.UUID:
		return parquet.UUID(), fixedValue
	case value.Date:
		return parquet.Date(), int32Value
	case value.Time:
		return parquet.TimeAdjusted(unit, false), int64Value
	case value.Timestamp, value.Instant:
		return parquet.TimestampAdjusted(unit, t.Kind == value.Instant), int64Value
	default:
		return parquet.Leaf(parquet.ByteArrayType), bytesValue
	}
}

func boolValue(v *parquet.Value, field []byte) { *v = parquet.BooleanValue(field[0] != 0) }

func int16Value(v *parquet.Value, field []byte) {
	*v = parquet.Int32Value(int32(int16(binary.BigEndian.Uint16(field))))
}

// int32Value also takes a field of 8 bytes whose number is small enough.
func int32Value(v *parquet.Value, field []byte) {
	*v = parquet.Int32Value(int32(binary.BigEndian.Uint32(field[len(field)-4:])))
}

func int64Value(v *parquet.Value, field []byte) {
	*v = parquet.Int64Value(int64(binary.BigEndian.Uint64(field)))
}

func floatValue(v *parquet.Value, field []byte) {
	*v = parquet.FloatValue(math.Float32frombits(binary.BigEndian.Uint32(field)))
}

func doubleValue(v *parquet.Value, field []byte) {
	*v = parquet.DoubleValue(math.Float64frombits(binary.BigEndian.Uint64(field)))
}

func fixedValue(v *parquet.Value, field []byte) { *v = parquet.FixedLenByteArrayValue(field) }

func bytesValue(v *parquet.Value, field []byte) { *v = parquet.ByteArrayValue(field) }

func isNaN(v parquet.Value) bool {
	if v.Kind() == parquet.Float {
		return math.IsNaN(float64(v.Float()))
	}
	return math.IsNaN(v.Double())
}

// Write adds some rows.
func (w *Writer) Write(batch *value.Batch) error {
	w.fields = w.fields[:0]
	for at, row := range batch.Rows() {
		w.fields = append(w.fields, row...)
		if at%turnedRows == turnedRows-1 || at == batch.Count-1 {
			if err := w.writeFields(); err != nil {
				return err
			}
		}
	}
	w.rows += batch.Count
	w.bytes += len(batch.Data)
	if w.rows < groupRows && w.bytes < groupBytes {
		return nil
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	w.rows, w.bytes, w.pages = 0, 0, pageFilter{out: w.out}
	clear(w.hasNaN)
	w.group.Reset(&w.pages)
	return nil
}

// start writes what comes before the first row group, unless that is done.
func (w *Writer) start() error {
	if w.footer.end > 0 {
		return nil
	}
	w.footer.end = int64(len(magic))
	_, err := io.WriteString(w.out, magic)
	return err
}

// endGroup writes the current row group, if it has any rows.
func (w *Writer) endGroup() error {
	if err := w.start(); err != nil {
		return err
	}
	if err := w.group.Flush(); err != nil {
		return err
	}
	w.pages.ended = true
	if err := w.group.Close(); err != nil || w.rows == 0 {
		return err
	}
	group := &w.group.File().Metadata().RowGroups[0]
	for i, hasNaN := range w.hasNaN {
		// Bounds leave out NaN, so a reader that trusts them, as DuckDB does, would not find it.
		if hasNaN {
			dropBounds(&group.Columns[i].MetaData)
		}
	}
	return w.footer.add(group)
}

// writeFields takes the gathered rows column by column.
func (w *Writer) writeFields() error {
	width := len(w.columns)
	rows := len(w.fields) / width
	w.values = slices.Grow(w.values[:0], rows)[:rows]
	for i, writer := range w.group.ColumnWriters() {
		valuer, nullable, values := w.valuers[i], w.columns[i].Nullable, w.values
		for row := range values {
			switch field := w.fields[row*width+i]; {
			case field != nil && nullable:
				valuer(&values[row], field)
				values[row].SetDefinitionLevel(1)
			case field != nil:
				valuer(&values[row], field)
			case nullable:
				values[row] = parquet.Value{}
			default:
				return fmt.Errorf("column %s is NOT NULL, and a row has no value for it", w.columns[i].Name)
			}
		}
		if w.columns[i].Type.Kind == value.Float && slices.ContainsFunc(values, isNaN) {
			w.hasNaN[i] = true
		}
		if _, err := writer.WriteRowValues(w.values); err != nil {
			return err
		}
	}
	w.fields = w.fields[:0]
	return nil
}

// Close writes the last rows and the footer.
func (w *Writer) Close() error {
	if err := w.endGroup(); err != nil {
		return err
	}
	return w.footer.write(w.out, w.group.File().Metadata())
}

// Append adds the rows of a file that a Writer of the same columns has made. Its pages are copied as they are.
func (w *Writer) Append(path string) error {
	if err := w.start(); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	part, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	buffer := make([]byte, 2*usualPage)
	for _, group := range part.Metadata().RowGroups {
		if _, err := io.CopyBuffer(w.out, io.NewSectionReader(file, group.FileOffset, group.TotalCompressedSize), buffer); err != nil {
			return err
		}
		if err := w.footer.add(&group); err != nil {
			return err
		}
	}
	return nil
}
