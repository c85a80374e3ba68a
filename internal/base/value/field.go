package value

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A Type encodes its fields as PostgreSQL's binary protocol does. That form is compact and exact, and
// rows can pass between two PostgreSQL servers without being decoded. A time finer than microseconds
// has two more bytes at its end, for the nanoseconds.

// Append implements Codec.
func (t Type) Append(dst []byte, v *Value) ([]byte, Change, error) {
	change, err := t.Fit(v)
	if err != nil {
		return dst, change, err
	}
	switch t.Kind {
	case Text, Bytes, UUID:
		return append(dst, v.Bytes...), change, nil
	case Decimal:
		return appendDecimal(dst, v), change, nil
	default:
	}
	n := v.Int
	switch {
	case t.Kind == Float && math.IsNaN(v.Float):
		return append(dst, plainNaN(t.Size)...), change, nil
	case t.Kind == Float && t.Size == 4:
		n = int64(math.Float32bits(float32(v.Float)))
	case t.Kind == Float:
		n = int64(math.Float64bits(v.Float))
	case t.Kind == Date:
		n = min(max(n, math.MinInt32), math.MaxInt32)
	}
	var whole [8]byte
	binary.BigEndian.PutUint64(whole[:], uint64(n))
	dst = append(dst, whole[8-t.width():]...)
	if t.Kind.HasClock() && t.hasNanos() {
		dst = binary.BigEndian.AppendUint16(dst, uint16(v.Nanos))
	}
	return dst, change, nil
}

// plainNaN gives the bits that a server stores when it reads the text "NaN".
func plainNaN(size int) []byte {
	if size == 4 {
		return []byte("\x7f\xc0\x00\x00")
	}
	return []byte("\x7f\xf8\x00\x00\x00\x00\x00\x00")
}

// PlainFloat gives a float's field, with the same bits for every NaN. A NaN's sign and payload do not
// make it another value, and a load that goes through text would lose them.
func PlainFloat(field []byte) []byte {
	single := len(field) == 4 && math.IsNaN(float64(math.Float32frombits(binary.BigEndian.Uint32(field))))
	if single || (len(field) == 8 && math.IsNaN(math.Float64frombits(binary.BigEndian.Uint64(field)))) {
		return plainNaN(len(field))
	}
	return field
}

const nanosWidth = 2

// width is the size of the number that makes up a fixed-size field.
func (t *Type) width() int {
	switch t.Kind {
	case Bool:
		return 1
	case Date:
		return 4
	case Int, Float:
		return t.Size
	default:
		return 8
	}
}

// Decode implements Codec.
func (t Type) Decode(field []byte, v *Value) error {
	var ok bool
	switch t.Kind {
	case Text, Bytes, UUID:
		v.SetBytes(t.Kind, field)
		v.padded = t.Padded
		ok = t.Kind != UUID || len(field) == 16
	case Decimal:
		ok = decodeDecimal(field, v)
	default:
		ok = t.decodeFixed(field, v)
	}
	if !ok {
		return fmt.Errorf("a field of %d bytes is not a valid %s", len(field), t.Kind)
	}
	return nil
}

func (t *Type) decodeFixed(field []byte, v *Value) bool {
	v.Kind, v.Nanos, v.Offset = t.Kind, 0, 0
	if t.Kind.HasClock() && t.hasNanos() && len(field) == 10 {
		field, v.Nanos = field[:8], int(binary.BigEndian.Uint16(field[8:]))
	}
	if len(field) != t.width() {
		return false
	}
	switch len(field) {
	case 1:
		v.Int = int64(field[0])
	case 2:
		v.Int = int64(int16(binary.BigEndian.Uint16(field)))
	case 4:
		v.Int = int64(int32(binary.BigEndian.Uint32(field)))
	default:
		v.Int = int64(binary.BigEndian.Uint64(field))
	}
	switch {
	case t.Kind == Float && t.Size == 4:
		v.Float = widen(math.Float32frombits(uint32(v.Int)))
	case t.Kind == Float:
		v.Float = math.Float64frombits(uint64(v.Int))
	case t.Kind == Date && v.Int == math.MaxInt32:
		v.Int = math.MaxInt64
	case t.Kind == Date && v.Int == math.MinInt32:
		v.Int = math.MinInt64
	}
	return true
}
