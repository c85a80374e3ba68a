// Package stage bulk-loads rows into the target database, out of readers' sight.
package stage

import (
	"context"
	"slices"
	"sync"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// BatchBytes is the size at which a batch is sent. A writer has two.
const BatchBytes = 1 << 20

// Op says what a staged row is for.
type Op int64

// The operations. Publishing may use further ones within its transaction.
const (
	Insert Op = iota + 1
	Update
	Delete
	// Amend is an update that opens no new version.
	Amend
	// LastOp is the highest of those.
	LastOp Op = 8
)

// Counts has a number of rows for each operation.
type Counts [LastOp + 1]int64

// Writer collects rows and loads each full batch while the next one fills.
type Writer struct {
	// Rows is the number written so far.
	Rows int64
	// Counts are of the rows that were put, refused or not.
	Counts Counts
	// Show, if set, sees each row.
	Show func(Op, value.Packed) error
	// Refuse, if set, takes each row that the server will not have, and the others are loaded.
	Refuse func(op Op, row value.Row, bad *convert.MisfitError) error

	mapping *convert.Mapping
	// columns are the loaded table's: those of a prefix, then the mapping's.
	columns  []engine.Column
	prefixes [LastOp + 1]value.Packed
	// mark, if set, adds to the prefix some fields that differ from row to row.
	mark func(value.Packed, Op) value.Packed
	// hash is the column for PutHash. A writer that discards its rows has none.
	hash *engine.Column
	load func(*value.Batch) error
	// finish, if set, follows the last load.
	finish func() error

	filling, loading *value.Batch
	loaded           chan error
	scratch, marked  value.Packed
	refused          int64
}

func newWriter(mapping *convert.Mapping, columns []engine.Column) *Writer {
	return &Writer{
		mapping: mapping, columns: columns, load: func(*value.Batch) error { return nil },
		filling: spareBatch(len(columns)), loading: spareBatch(len(columns)),
	}
}

// Each segment has a writer of its own, which takes over the buffers of an earlier one.
var spareBuffers sync.Pool

func spareBatch(width int) *value.Batch {
	batch := &value.Batch{Width: width}
	if buffer, ok := spareBuffers.Get().(*[]byte); ok {
		batch.Data = (*buffer)[:0]
	}
	return batch
}

// Marking is some columns besides the mapping's, and a function that appends a row's fields of them.
type Marking struct {
	Columns []engine.Column
	Append  func(value.Packed) value.Packed
}

// Direct makes a writer that appends rows to a table of the mapping's target columns.
func Direct(ctx context.Context, conn engine.Conn, table engine.TableName, mapping *convert.Mapping, marking Marking) *Writer {
	w := newWriter(mapping, slices.Concat(marking.Columns, mapping.Target))
	if marking.Append != nil {
		w.mark = func(row value.Packed, _ Op) value.Packed { return marking.Append(row) }
	}
	w.load = func(batch *value.Batch) error { return w.loadInto(ctx, conn, table, batch) }
	return w
}

// Put adds a whole row.
func (w *Writer) Put(op Op, row value.Packed) error {
	if w.Show != nil {
		if err := w.Show(op, row); err != nil {
			return err
		}
	}
	prefix := w.prefixes[op]
	if w.mark != nil {
		w.marked = w.mark(append(w.marked[:0], prefix...), op)
		prefix = w.marked
	}
	w.filling.Add(prefix, row)
	w.Counts[op]++
	w.Rows++
	if len(w.filling.Data) < BatchBytes {
		return nil
	}
	return w.send()
}

// PutKey adds a row that is NULL except for its key.
func (w *Writer) PutKey(op Op, key value.Key) error { return w.Put(op, w.KeyRow(key)) }

// PutHash adds the delete of the rows that have some hash, for a table without a key.
func (w *Writer) PutHash(hash uint64) error {
	var field value.Packed
	if w.hash != nil {
		field = engine.AppendInt(field, *w.hash, int64(hash))
	}
	return w.Put(Delete, append(field, w.KeyRow(nil)...))
}

// KeyRow gives a row that is NULL except for its key, which is valid until the next call.
func (w *Writer) KeyRow(key value.Key) value.Packed {
	row := make(value.Row, len(w.mapping.Target))
	for _, at := range w.mapping.Key {
		row[at], key = key.Cut()
	}
	w.scratch = w.scratch[:0].AppendRow(row)
	return w.scratch
}

func (w *Writer) send() error {
	if err := w.Wait(); err != nil || w.filling.Count == 0 {
		return err
	}
	w.filling, w.loading, w.loaded = w.loading, w.filling, make(chan error, 1)
	w.filling.Reset()
	go func(batch *value.Batch, loaded chan<- error) { loaded <- w.load(batch) }(w.loading, w.loaded)
	return nil
}

// Wait returns once no load is under way. A writer must be waited for or
// flushed before its connection is used for anything else.
func (w *Writer) Wait() error {
	loaded := w.loaded
	w.loaded = nil
	if loaded == nil {
		return nil
	}
	err := <-loaded
	w.Rows, w.refused = w.Rows-w.refused, 0
	return err
}

// Flush loads all that was put.
func (w *Writer) Flush() error {
	if err := w.send(); err != nil {
		return err
	}
	err := w.Wait()
	for _, batch := range []*value.Batch{w.filling, w.loading} {
		spareBuffers.Put(new(batch.Data))
		batch.Data, batch.Count = nil, 0
	}
	if w.finish != nil && err == nil {
		return w.finish()
	}
	return err
}
