package value

import (
	"encoding/binary"
	"iter"
)

// Row is one field for each column; nil is NULL. A row that is handed to a
// callback is valid only until the callback returns.
type Row [][]byte

// Packed is a sequence of fields. Each starts with its length in 32 bits, which is -1 for NULL.
type Packed []byte

const nullLength = 0xFFFFFFFF

// Append adds a field; nil is NULL.
func (p Packed) Append(field []byte) Packed {
	if field == nil {
		return binary.BigEndian.AppendUint32(p, nullLength)
	}
	return append(binary.BigEndian.AppendUint32(p, uint32(len(field))), field...)
}

// AppendValue adds v, fitted to a column.
func (p Packed) AppendValue(codec Codec, v *Value) (Packed, Change, error) {
	start := len(p)
	out, change, err := codec.Append(append(p, 0, 0, 0, 0), v)
	if err != nil {
		return p, change, err
	}
	if change == Nulled {
		return p.Append(nil), change, nil
	}
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-4))
	return out, change, nil
}

// AppendBy adds a field that a shortcut converts, if it does.
func (p Packed) AppendBy(shortcut Shortcut, field []byte) (_ Packed, ok bool) {
	out, ok := shortcut(append(p, 0, 0, 0, 0), field)
	binary.BigEndian.PutUint32(out[len(p):], uint32(len(out)-len(p)-4))
	return out, ok
}

// Cut gives the first field and those that follow.
func (p Packed) Cut() (field []byte, rest Packed) {
	length := binary.BigEndian.Uint32(p)
	p = p[4:]
	if length == nullLength {
		return nil, p
	}
	return p[:length:length], p[length:]
}

// Unpack fills row with the first fields and returns those that follow.
func (p Packed) Unpack(row Row) Packed {
	for i := range row {
		row[i], p = p.Cut()
	}
	return p
}

// Fields counts the fields.
func (p Packed) Fields() (count int) {
	for ; len(p) > 0; count++ {
		_, p = p.Cut()
	}
	return count
}

// Key is the packed fields of a row's key.
type Key = Packed

// AppendRow adds every field of row.
func (p Packed) AppendRow(row Row) Packed {
	for _, field := range row {
		p = p.Append(field)
	}
	return p
}

// AppendColumns adds the fields of row at the given positions.
func (p Packed) AppendColumns(row Row, positions []int) Packed {
	for _, at := range positions {
		p = p.Append(row[at])
	}
	return p
}

// Batch is rows of equal width in one reused buffer. Each row is its count of
// fields, in 16 bits, and then the fields.
type Batch struct {
	Width int
	Count int
	Data  []byte
}

// Add appends a row whose fields are the parts put together.
func (b *Batch) Add(parts ...Packed) {
	b.Data = binary.BigEndian.AppendUint16(b.Data, uint16(b.Width))
	for _, part := range parts {
		b.Data = append(b.Data, part...)
	}
	b.Count++
}

// Reset empties the batch and keeps its buffer.
func (b *Batch) Reset() { b.Count, b.Data = 0, b.Data[:0] }

// Walk calls take for each row, with all the bytes from its first field on. take gives back those that follow the row.
// That spares a reader who needs each field only once the work of unpacking it.
func (b *Batch) Walk(take func(Packed) Packed) {
	for rest := Packed(b.Data); len(rest) > 0; {
		rest = take(rest[2:])
	}
}

// Rows yields each row with its position.
func (b *Batch) Rows() iter.Seq2[int, Row] {
	return func(yield func(int, Row) bool) {
		row, rest := make(Row, b.Width), Packed(b.Data)
		for i := range b.Count {
			rest = rest[2:].Unpack(row)
			if !yield(i, row) {
				return
			}
		}
	}
}
