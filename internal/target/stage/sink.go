package stage

import (
	"slices"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// Sink takes one writer's rows, in a target that has no tables to stage them in.
type Sink interface {
	// Load is called by one goroutine at a time.
	Load(batch *value.Batch) error
	// Finish follows the last batch, unless the writer has failed.
	Finish() error
}

// Into makes a writer for a first load. Its rows have just the mapping's target columns.
func Into(sink Sink, mapping *convert.Mapping) *Writer {
	return sinkWriter(sink, mapping, mapping.Target)
}

// Plain makes a writer of whole rows that have some columns, and come from no mapping.
func Plain(sink Sink, columns []engine.Column) *Writer { return sinkWriter(sink, nil, columns) }

// ChangesInto makes a writer whose rows start with their Op, as a field of one byte, and then with the columns of a journal if there is one.
func ChangesInto(sink Sink, mapping *convert.Mapping, journal *Journal) *Writer {
	leading := []engine.Column{{Type: value.AnyBytes, Codec: value.AnyBytes}}
	if journal != nil {
		leading = append(leading, journal.Seq, journal.From, journal.To)
	}
	w := sinkWriter(sink, mapping, slices.Concat(leading, mapping.Target))
	for op := Insert; op <= LastOp; op++ {
		w.prefixes[op] = value.Packed(nil).Append([]byte{byte(op)})
	}
	return w
}

func sinkWriter(sink Sink, mapping *convert.Mapping, columns []engine.Column) *Writer {
	w := newWriter(mapping, columns)
	w.load, w.finish = sink.Load, sink.Finish
	return w
}
