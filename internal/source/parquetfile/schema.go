package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
)

// fielder appends the field for one of a file's values that is not NULL.
type fielder func(dst []byte, v *parquet.Value) ([]byte, error)

// storedColumn is a column of a file that is being read.
type storedColumn struct {
	engine.Column
	// chunk is its position in each row group. field is nil if its values cannot be read.
	chunk int
	field fielder
}

func describe(file *parquet.File) (columns []storedColumn, err error) {
	for _, stored := range file.Root().Columns() {
		name := stored.Name()
		if slices.ContainsFunc(columns, func(c storedColumn) bool { return c.Name == name }) {
			return nil, fmt.Errorf("it has two columns named %q; rename one", name)
		}
		if !stored.Leaf() || stored.Repeated() {
			nested := engine.Column{Name: name, Type: value.AnyText, Codec: unreadable{}, Declared: "nested", Nullable: true}
			columns = append(columns, storedColumn{Column: nested})
			continue
		}
		t, field := meaningOf(stored.Type())
		if isHalfFloat(file, name) {
			t, field = value.Type{Kind: value.Float, Size: 4}, halfFloatField
		}
		column := Column(name, t, stored.Optional())
		// These two are read as types that are never written.
		if t.Precision > MostDigits || stored.Type().Kind() == parquet.Int96 {
			column = engine.Column{Name: name, Type: t, Codec: t, Declared: t.Declared(), Nullable: stored.Optional()}
		}
		columns = append(columns, storedColumn{column, stored.Index(), field})
	}
	if len(columns) == 0 {
		return nil, errors.New("it has no columns")
	}
	return columns, nil
}

// meaningOf gives the type that a flat column is read as.
func meaningOf(stored parquet.Type) (value.Type, fielder) {
	if logical := stored.LogicalType(); logical != nil {
		switch logical := logical.Value.(type) {
		case *format.StringType, *format.EnumType, *format.JsonType, *format.NullType:
			return value.AnyText, bytesField
		case *format.UUIDType:
			return value.Type{Kind: value.UUID}, bytesField
		case *format.IntType:
			return integerOf(int(logical.BitWidth), logical.IsSigned)
		case *format.DecimalType:
			return decimalOf(value.Type{Kind: value.Decimal, Precision: int(logical.Precision), Scale: int(logical.Scale)})
		case *format.DateType:
			return value.Type{Kind: value.Date}, integerField(8)
		case *format.TimeType:
			return timeOf(value.Time, logical.Unit)
		case *format.TimestampType:
			if logical.IsAdjustedToUTC {
				return timeOf(value.Instant, logical.Unit)
			}
			return timeOf(value.Timestamp, logical.Unit)
		}
	}
	if converted := stored.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		return value.AnyText, intervalField
	}
	switch stored.Kind() {
	case parquet.Boolean:
		return value.Type{Kind: value.Bool}, booleanField
	case parquet.Int32:
		return integerOf(32, true)
	case parquet.Int64:
		return integerOf(64, true)
	case parquet.Int96:
		return sparkTimestamp, sparkTimestampField
	case parquet.Float:
		return value.Type{Kind: value.Float, Size: 4}, floatField
	case parquet.Double:
		return value.Type{Kind: value.Float, Size: 8}, floatField
	default:
		return value.AnyBytes, bytesField
	}
}

func bytesField(dst []byte, v *parquet.Value) ([]byte, error) {
	return append(dst, v.ByteArray()...), nil
}

func booleanField(dst []byte, v *parquet.Value) ([]byte, error) {
	if v.Boolean() {
		return append(dst, 1), nil
	}
	return append(dst, 0), nil
}

func floatField(dst []byte, v *parquet.Value) ([]byte, error) {
	if v.Kind() == parquet.Float {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(v.Float())), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Double())), nil
}

func signed(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func integerField(size int) fielder {
	return func(dst []byte, v *parquet.Value) ([]byte, error) {
		var whole [8]byte
		binary.BigEndian.PutUint64(whole[:], uint64(signed(v)))
		return append(dst, whole[8-size:]...), nil
	}
}

// integerOf gives an unsigned integer the next wider type.
func integerOf(bits int, isSigned bool) (value.Type, fielder) {
	switch {
	case isSigned:
	case bits == 64:
		return value.Type{Kind: value.Decimal, Precision: 20}, func(dst []byte, v *parquet.Value) ([]byte, error) {
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, 0), v.Uint64()), nil
		}
	case bits == 32:
		return value.Int64, func(dst []byte, v *parquet.Value) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, uint64(v.Uint32())), nil
		}
	default:
		bits *= 2
	}
	size := min(max(bits/8, 2), 8)
	return value.Type{Kind: value.Int, Size: size}, integerField(size)
}

func decimalOf(t value.Type) (value.Type, fielder) {
	if t.Precision < 1 || t.Scale < 0 || t.Scale > t.Precision || t.Precision > mostReadDigits {
		return value.AnyText, func([]byte, *parquet.Value) ([]byte, error) {
			return nil, fmt.Errorf("decimal(%d,%d) is no type that can be read", t.Precision, t.Scale)
		}
	}
	if t.Precision > MostDigits {
		return t, func(dst []byte, v *parquet.Value) ([]byte, error) {
			dst, _, err := t.Append(dst, &value.Value{Kind: value.Decimal, Bytes: appendDigits(nil, v.ByteArray(), t.Scale)})
			return dst, err
		}
	}
	width := unscaled{t}.width()
	return t, func(dst []byte, v *parquet.Value) ([]byte, error) {
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			var integer [8]byte
			binary.BigEndian.PutUint64(integer[:], uint64(signed(v)))
			return appendResized(dst, integer[:], width)
		}
		return appendResized(dst, v.ByteArray(), width)
	}
}

const mostReadDigits = 1000

// appendResized appends a big-endian integer in another width.
func appendResized(dst, integer []byte, width int) ([]byte, error) {
	var fill byte
	if len(integer) > 0 && integer[0] >= 0x80 {
		fill = 0xFF
	}
	for ; len(integer) > width; integer = integer[1:] {
		if integer[0] != fill || (integer[1]^fill)&0x80 != 0 {
			return nil, errors.New("a decimal has more digits than its column declares")
		}
	}
	for range width - len(integer) {
		dst = append(dst, fill)
	}
	return append(dst, integer...), nil
}

func timeOf(kind value.Kind, unit format.TimeUnit) (value.Type, fielder) {
	if scale, fine := map[time.Duration]int{time.Nanosecond: nanos, time.Microsecond: micros}[unit.Value.Duration()]; fine {
		return value.Type{Kind: kind, Scale: scale}, integerField(8)
	}
	return value.Type{Kind: kind, Scale: 3}, func(dst []byte, v *parquet.Value) ([]byte, error) {
		switch millis := signed(v); {
		case millis == math.MaxInt64 || millis == -math.MaxInt64:
			return binary.BigEndian.AppendUint64(dst, uint64(millis)), nil
		case millis > math.MaxInt64/1000 || millis < math.MinInt64/1000:
			return nil, errors.New("a timestamp is more than 290,000 years away")
		default:
			return binary.BigEndian.AppendUint64(dst, uint64(1000*millis)), nil
		}
	}
}

// sparkTimestamp is the type of INT96, which holds the nanoseconds of a day and then that day's Julian number.
var sparkTimestamp = value.Type{Kind: value.Timestamp, Scale: nanos}

func sparkTimestampField(dst []byte, v *parquet.Value) ([]byte, error) {
	const julianOf1970, mostDays = 2440588, 100_000_000
	parts := v.Int96()
	day := int64(int32(parts[2])) - julianOf1970
	if day < -mostDays || day > mostDays {
		return nil, errors.New("a timestamp is more than 270,000 years away")
	}
	var moment value.Value
	moment.SetTime(value.Timestamp, time.Unix(86400*day, int64(parts[1])<<32|int64(parts[0])).UTC())
	dst, _, err := sparkTimestamp.Append(dst, &moment)
	return dst, err
}

// intervalField spells months, days and milliseconds as ISO 8601 does.
func intervalField(dst []byte, v *parquet.Value) ([]byte, error) {
	parts := v.ByteArray()
	if len(parts) != 12 {
		return nil, errors.New("an interval does not have 12 bytes")
	}
	number := func(at int) uint32 { return binary.LittleEndian.Uint32(parts[4*at:]) }
	return fmt.Appendf(dst, "P%dM%dDT%sS", number(0), number(1), strconv.FormatFloat(float64(number(2))/1000, 'f', -1, 64)), nil
}

// isHalfFloat asks the footer, since the library takes such a column for two bytes.
func isHalfFloat(file *parquet.File, name string) bool {
	return slices.ContainsFunc(file.Metadata().Schema, func(element format.SchemaElement) bool {
		_, half := element.LogicalType.Value.(*format.Float16Type)
		return half && element.Name == name
	})
}

func halfFloatField(dst []byte, v *parquet.Value) ([]byte, error) {
	if len(v.ByteArray()) != 2 {
		return nil, errors.New("a float of half precision does not have 2 bytes")
	}
	half := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(half>>10&0x1F), float64(half&0x3FF)
	size := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent == 0x1F && fraction == 0:
		size = math.Inf(1)
	case exponent == 0x1F:
		size = math.NaN()
	}
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(size))|uint32(half&0x8000)<<16), nil
}
