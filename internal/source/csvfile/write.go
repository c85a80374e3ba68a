package csvfile

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/transform"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

// Writer writes rows as a CSV file.
type Writer struct {
	*Dialect
	out io.Writer
	// layers are the encoder and the compressor, where there are any, in the order in which they are closed.
	layers []io.Closer
	text   []byte
	// unquoted marks the columns whose values never need quotes.
	unquoted []bool
}

// writeBytes is how much text is gathered for one write.
const writeBytes = 128 << 10

// NewWriter starts a file. The columns are those of Adapt or Column, and have passed CheckNames.
func (d *Dialect) NewWriter(out io.Writer, columns []engine.Column) *Writer {
	w := &Writer{Dialect: d, out: out, unquoted: make([]bool, len(columns))}
	if d.gzipped {
		w.push(gzip.NewWriter(w.out))
	}
	if d.charset != nil {
		w.push(transform.NewWriter(w.out, d.charset.NewEncoder()))
	}
	if d.marked && !d.piece {
		w.text = []byte(byteOrderMark)
	}
	if d.hasHeader() {
		names, _ := d.header(columns)
		w.appendRow(names)
	}
	for i, column := range columns {
		c, ours := column.Codec.(*cell)
		w.unquoted[i] = ours && c.isNeverQuoted()
	}
	return w
}

func (w *Writer) push(layer io.WriteCloser) {
	w.out, w.layers = layer, append([]io.Closer{layer}, w.layers...)
}

// CheckNames refuses a column whose name the header cannot hold.
func (d *Dialect) CheckNames(columns []engine.Column) error {
	if !d.hasHeader() {
		return nil
	}
	_, err := d.header(columns)
	return err
}

// header gives the names as fields, since a name can be a formula too.
func (d *Dialect) header(columns []engine.Column) (names value.Packed, err error) {
	codec := d.Column("", value.AnyText, false).Codec
	for _, column := range columns {
		name, _, err := codec.Append([]byte{}, &value.Value{Kind: value.Text, Bytes: []byte(column.Name)})
		if err != nil {
			return nil, fmt.Errorf("the name of column %s: %w; %s", column.Name, err, value.RemedyOf(err, "give it another with a rename step"))
		}
		names = names.Append(name)
	}
	return names, nil
}

// Write adds some rows.
func (w *Writer) Write(batch *value.Batch) (err error) {
	batch.Walk(func(fields value.Packed) value.Packed {
		if len(w.text) >= writeBytes {
			err = cmp.Or(err, w.flush())
		}
		return w.appendRow(fields)
	})
	return err
}

// appendRow takes a row's worth of fields, and gives the rest.
func (w *Writer) appendRow(fields value.Packed) value.Packed {
	text, settings := w.text, &w.settings
	var field []byte
	for _, unquoted := range w.unquoted {
		switch field, fields = fields.Cut(); {
		case field == nil && settings.Null == quotedEmpty:
		case field == nil:
			text = append(text, settings.Null...)
		case unquoted, !w.needsQuotes(field):
			text = append(text, field...)
		default:
			text = w.appendQuoted(text, field)
		}
		// Appending a single byte is much the faster.
		if len(settings.Separator) == 1 {
			text = append(text, settings.Separator[0])
		} else {
			text = append(text, settings.Separator...)
		}
	}
	w.text = text[:len(text)-len(settings.Separator)]
	if settings.CRLF {
		w.text = append(w.text, '\r')
	}
	w.text = append(w.text, '\n')
	return fields
}

func (w *Writer) flush() error {
	_, err := w.out.Write(w.text)
	w.text = w.text[:0]
	return err
}

// Close writes the last rows.
func (w *Writer) Close() error {
	err := w.flush()
	for i := 0; i < len(w.layers) && err == nil; i++ {
		err = w.layers[i].Close()
	}
	return err
}

// Joiner writes one file with the rows of several that the dialect's Piece has written. Archives of gzip may simply follow each other.
type Joiner struct{ out io.Writer }

// NewJoiner writes what comes before the first row.
func (d *Dialect) NewJoiner(out io.Writer, columns []engine.Column) (*Joiner, error) {
	return &Joiner{out}, d.NewWriter(out, columns).Close()
}

// Append adds the rows of a piece.
func (j *Joiner) Append(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A bare file would copy itself, in smaller pieces.
	_, err = io.CopyBuffer(j.out, struct{ io.Reader }{file}, make([]byte, 2*writeBytes))
	return err
}

// Close has nothing to write, since nothing follows the last row.
func (*Joiner) Close() error { return nil }
