package value

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
)

// A Decimal is held as text: an optional minus, a whole part without leading zeros, and an optional
// fraction. These three special values are the exceptions.
const (
	notANumber    = "NaN"
	infinity      = "Infinity"
	minusInfinity = "-Infinity"
)

// The most digits that a field can hold before and after the point.
const (
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

func toDecimal(v *Value) bool {
	switch v.Kind {
	case Decimal:
		return true
	case Bool, Int:
		v.adopt(Decimal, strconv.AppendInt(v.spare(), v.Int, 10))
		return true
	case Float:
		v.adopt(Text, v.AppendText(v.spare()))
		return parseDecimal(v)
	case Text:
		return parseDecimal(v)
	default:
		return false
	}
}

func parseDecimal(v *Value) bool {
	text := v.Bytes
	if string(text) == notANumber || string(text) == infinity || string(text) == minusInfinity {
		return v.relabel(Decimal, true)
	}
	negative := len(text) > 0 && text[0] == '-'
	if negative || (len(text) > 0 && text[0] == '+') {
		text = text[1:]
	}
	exponent := 0
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		parsed, err := strconv.ParseInt(string(text[at+1:]), 10, 16)
		if err != nil {
			return false
		}
		text = text[:at]
		exponent = int(parsed)
	}
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	if len(whole)+len(fraction) == 0 || !allDigits(whole) || !allDigits(fraction) ||
		len(whole)+exponent > maxWholeDigits || len(fraction)-exponent > maxFractionDigits {
		return false
	}
	// digit gives the digit that is worth 10^power.
	digit := func(power int) byte {
		switch at := len(whole) + exponent - 1 - power; {
		case at < 0 || at >= len(whole)+len(fraction):
			return '0'
		case at < len(whole):
			return whole[at]
		default:
			return fraction[at-len(whole)]
		}
	}
	out := v.spare()
	if negative && len(bytes.Trim(text, "0.")) > 0 {
		out = append(out, '-')
	}
	power := max(len(whole)+exponent-1, 0)
	for power > 0 && digit(power) == '0' {
		power--
	}
	for last := min(exponent-len(fraction), 0); power >= last; power-- {
		if power == -1 {
			out = append(out, '.')
		}
		out = append(out, digit(power))
	}
	v.adopt(Decimal, out)
	return true
}

func allDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

func trimFraction(digits []byte) []byte {
	if bytes.IndexByte(digits, '.') < 0 {
		return digits
	}
	return bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte{'.'})
}

// splitDecimal leaves whole empty for a number below one.
func splitDecimal(digits []byte) (negative bool, whole, fraction []byte) {
	digits, negative = bytes.CutPrefix(digits, []byte{'-'})
	whole = digits
	if point := bytes.IndexByte(digits, '.'); point >= 0 {
		whole, fraction = digits[:point], digits[point+1:]
	}
	if len(whole) == 1 && whole[0] == '0' {
		whole = nil
	}
	return negative, whole, fraction
}

func (t Type) fitDecimal(v *Value) error {
	if t.Precision == 0 {
		return nil
	}
	_, whole, written := splitDecimal(v.Bytes)
	fraction := bytes.TrimRight(written, "0")
	// The scale may be negative or exceed the precision, so both ends of the
	// number are measured from the point and may lie on its other side.
	before, after := len(whole), len(fraction)
	if before == 0 {
		before = len(bytes.TrimLeft(fraction, "0")) - len(fraction)
	}
	if after == 0 {
		after = len(bytes.TrimRight(whole, "0")) - len(whole)
	}
	if zero := len(whole)+len(fraction) == 0; !zero && (after > t.Scale || before > t.Precision-t.Scale) {
		return fmt.Errorf("%s does not fit %d digits with %d after the point", v, t.Precision, t.Scale)
	}
	if places := max(t.Scale, 0); len(written) != places {
		out := append(v.spare(), trimFraction(v.Bytes)...)
		if len(fraction) == 0 && places > 0 {
			out = append(out, '.')
		}
		for range places - len(fraction) {
			out = append(out, '0')
		}
		v.adopt(Decimal, out)
	}
	return nil
}

// A Decimal's field is four 16-bit numbers (the count of groups, the weight of
// the first group, the sign, the places) and then groups of four digits.
const (
	decimalHeader     = 8
	signMinus         = 0x4000
	signNotANumber    = 0xC000
	signInfinity      = 0xD000
	signMinusInfinity = 0xF000
	// PostgreSQL sends this scale with an infinity. Ours must be the same, because keys are matched by their bytes.
	scaleOfInfinity = 32
)

var specialSigns = map[string]uint16{notANumber: signNotANumber, infinity: signInfinity, minusInfinity: signMinusInfinity}

func appendDecimal(dst []byte, v *Value) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, decimalHeader)...)
	if v.IsSpecial() {
		sign := specialSigns[string(v.Bytes)]
		binary.BigEndian.PutUint16(dst[start+4:], sign)
		if sign != signNotANumber {
			binary.BigEndian.PutUint16(dst[start+6:], scaleOfInfinity)
		}
		return dst
	}
	negative, whole, fraction := splitDecimal(v.Bytes)
	weight := (len(whole)+3)/4 - 1
	// Groups of zeros at the end are left out, so end follows the last group that is not zero.
	end := len(dst)
	for at := len(whole) - 4*(weight+1); at < len(whole)+len(fraction); at += 4 {
		var group uint16
		for i := at; i < at+4; i++ {
			group *= 10
			if i >= 0 && i < len(whole) {
				group += uint16(whole[i] - '0')
			} else if i >= len(whole) && i < len(whole)+len(fraction) {
				group += uint16(fraction[i-len(whole)] - '0')
			}
		}
		if group == 0 && len(dst) == start+decimalHeader {
			weight--
			continue
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
		if group != 0 {
			end = len(dst)
		}
	}
	if groups := (end - start - decimalHeader) / 2; groups > 0 {
		binary.BigEndian.PutUint16(dst[start:], uint16(groups))
		binary.BigEndian.PutUint16(dst[start+2:], uint16(weight))
		if negative {
			binary.BigEndian.PutUint16(dst[start+4:], signMinus)
		}
	}
	binary.BigEndian.PutUint16(dst[start+6:], uint16(len(fraction)))
	return dst[:end]
}

func decodeDecimal(field []byte, v *Value) bool {
	text, ok := appendDecimalText(v.spare(), field)
	if ok {
		v.adopt(Decimal, text)
	}
	return ok
}

func appendDecimalText(out, field []byte) (_ []byte, ok bool) {
	if len(field) < decimalHeader || len(field) != decimalHeader+2*int(binary.BigEndian.Uint16(field)) {
		return out, false
	}
	weight := int(int16(binary.BigEndian.Uint16(field[2:])))
	sign := binary.BigEndian.Uint16(field[4:])
	places := int(binary.BigEndian.Uint16(field[6:]))
	if sign > signMinus {
		for name, special := range specialSigns {
			if sign == special {
				return append(out, name...), true
			}
		}
		return out, false
	}
	group := func(power int) int {
		if at := decimalHeader + 2*(weight-power); at >= decimalHeader && at < len(field) {
			return int(binary.BigEndian.Uint16(field[at:]))
		}
		return 0
	}
	if sign == signMinus {
		out = append(out, '-')
	}
	out = strconv.AppendInt(out, int64(group(max(weight, 0))), 10)
	for power := weight - 1; power >= 0; power-- {
		out = appendGroup(out, uint(group(power)))
	}
	if places > 0 {
		out = append(out, '.')
		end := len(out) + places
		for power := -1; len(out) < end; power-- {
			out = appendGroup(out, uint(group(power)))
		}
		out = out[:end]
	}
	return out, true
}

// appendGroup appends all four digits of a group.
func appendGroup(dst []byte, n uint) []byte {
	return append(dst, byte('0'+n/1000%10), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
}

// Unscaled gives the number in a Decimal's field times ten to the power of a scale. It reports false unless
// the field has just so many places, and the result is sure to have at most 18 digits.
func Unscaled(field []byte, scale int) (number int64, ok bool) {
	if len(field) < decimalHeader || len(field) != decimalHeader+2*int(binary.BigEndian.Uint16(field)) {
		return 0, false
	}
	weight, sign := int(int16(binary.BigEndian.Uint16(field[2:]))), binary.BigEndian.Uint16(field[4:])
	// The last group's digits lie so many powers of ten above the result's last digit.
	shift := 4*(weight+1) - 2*(len(field)-decimalHeader) + scale
	if sign > signMinus || int(binary.BigEndian.Uint16(field[6:])) != scale || 4*(weight+1)+scale+max(-shift, 0) > 18 || shift < -3 {
		return 0, false
	}
	for at := decimalHeader; at < len(field); at += 2 {
		number = 10000*number + int64(binary.BigEndian.Uint16(field[at:]))
	}
	for ; shift > 0; shift-- {
		number *= 10
	}
	for ; shift < 0; shift++ {
		number /= 10
	}
	if sign == signMinus {
		number = -number
	}
	return number, true
}

// appendPadded appends the last width digits of n.
func appendPadded(dst []byte, n, width int) []byte {
	// Most parts of a date or a time have two digits, and this is much the faster.
	if width == 2 && n >= 0 {
		return append(dst, byte('0'+n/10%10), byte('0'+n%10))
	}
	dst = append(dst, "000000000"[:width]...)
	for at := len(dst) - 1; n > 0 && at >= len(dst)-width; at, n = at-1, n/10 {
		dst[at] = byte('0' + n%10)
	}
	return dst
}

// LosesZeros reports whether v is text such as 007, which would lose its leading zeros in a column of
// the given kind.
func (v *Value) LosesZeros(as Kind) bool {
	return v.Kind == Text && (as == Int || as == Decimal || as == Float) && len(v.Bytes) > 1 && v.Bytes[0] == '0' && allDigits(v.Bytes[1:2])
}

// Wrapped gives a whole Decimal modulo 2^64.
func (v *Value) Wrapped() uint64 {
	negative, whole, _ := splitDecimal(v.Bytes)
	var n uint64
	for _, digit := range whole {
		n = 10*n + uint64(digit-'0')
	}
	if negative {
		return -n
	}
	return n
}
