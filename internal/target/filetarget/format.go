package filetarget

import (
	"io"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
	"github.com/rowferry/rowferry/internal/source/csvfile"
	"github.com/rowferry/rowferry/internal/source/parquetfile"
	"github.com/rowferry/rowferry/internal/target/stage"
)

// format is all that differs between CSV and Parquet.
type format interface {
	// Adapt gives the column that holds every value of another, and Column the one of exactly some type.
	Adapt(column engine.Column) engine.Column
	Column(name string, t value.Type, nullable bool) engine.Column
	// CheckNames refuses columns whose names a file cannot hold.
	CheckNames(columns []engine.Column) error
	// Feed reads a file. One that does not say its columns' types has those of the known columns.
	Feed(path string, known []engine.Column) engine.Feed

	pieces() format
	newWriter(out io.Writer, columns []engine.Column) rowWriter
	newJoiner(out io.Writer, columns []engine.Column) (joiner, error)
	// isOurs reports whether a file itself shows that rowferry wrote it.
	isOurs(path string) bool
}

// rowWriter writes one file. Close completes it, and leaves the underlying writer open.
type rowWriter interface {
	Write(batch *value.Batch) error
	Close() error
}

// joiner writes one file with the rows of some that are in the format of pieces. Its Close is that of a rowWriter.
type joiner interface {
	Append(path string) error
	Close() error
}

// newRowFile takes single rows, and encodes each batch of them while the next is being gathered.
func newRowFile(f format, out io.Writer, columns []engine.Column) *stage.Writer {
	return stage.Plain(rowSink{f.newWriter(out, columns)}, columns)
}

type rowSink struct{ rowWriter }

func (s rowSink) Load(batch *value.Batch) error { return s.Write(batch) }

func (s rowSink) Finish() error { return s.Close() }

func newFormat(name job.FileFormat, settings job.CSV, extension string) (format, error) {
	if name == job.FormatParquet {
		return parquetFormat{}, nil
	}
	dialect, err := csvfile.NewDialect(settings, extension)
	return csvFormat{dialect}, err
}

type csvFormat struct{ *csvfile.Dialect }

func (f csvFormat) pieces() format { return csvFormat{f.Piece()} }

func (f csvFormat) newWriter(out io.Writer, columns []engine.Column) rowWriter {
	return f.NewWriter(out, columns)
}

func (f csvFormat) newJoiner(out io.Writer, columns []engine.Column) (joiner, error) {
	return f.NewJoiner(out, columns)
}

func (csvFormat) isOurs(string) bool { return false }

type parquetFormat struct{}

func (parquetFormat) Adapt(column engine.Column) engine.Column { return parquetfile.Adapt(column) }

func (parquetFormat) Column(name string, t value.Type, nullable bool) engine.Column {
	return parquetfile.Column(name, t, nullable)
}

func (parquetFormat) CheckNames([]engine.Column) error { return nil }

func (parquetFormat) Feed(path string, _ []engine.Column) engine.Feed { return parquetfile.Feed(path) }

func (f parquetFormat) pieces() format { return f }

func (parquetFormat) newWriter(out io.Writer, columns []engine.Column) rowWriter {
	return parquetfile.NewWriter(out, columns)
}

func (parquetFormat) newJoiner(out io.Writer, columns []engine.Column) (joiner, error) {
	return parquetfile.NewWriter(out, columns), nil
}

func (parquetFormat) isOurs(path string) bool { return parquetfile.IsOurs(path) }
