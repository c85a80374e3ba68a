package schemas

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// form is the way that a server keeps a value. In SQLite it varies within a column.
type form byte

const (
	null       form = 0
	formNumber form = 'n'
	formSingle form = 'f'
	formDouble form = 'd'
	formText   form = 't'
	formBytes  form = 'b'
	formBits   form = 'i'
)

func (f form) isFloat() bool { return f == formSingle || f == formDouble }

func (f form) floatBits() int { return either(f == formSingle, 32, 64) }

// cell is a value as its server prints it, but that text is in UTF-8 and a float has the fewest digits that name it.
type cell struct {
	form form
	text string
}

func (c cell) String() string {
	if c.form == null {
		return "NULL"
	}
	return fmt.Sprintf("%c:%+.80q", c.form, c.text)
}

func floatCell(f form, number float64) cell {
	if math.IsInf(number, 0) {
		return cell{f, either(number < 0, "-Infinity", "Infinity")}
	}
	return cell{f, strconv.FormatFloat(number, 'e', -1, f.floatBits())}
}

// printedCell is for a value that a server printed in full.
func printedCell(f form, printed string) cell {
	number, err := strconv.ParseFloat(printed, 64)
	if f.isFloat() && err == nil {
		return floatCell(f, number)
	}
	return cell{f, printed}
}

// sense is what a column's values stand for.
type sense int

const (
	textual sense = iota
	numeric
	binary
	bitString
	uuid
	moment
	clock
	address
	document
)

// route is a source's column and its target's.
type route struct {
	from, to *columnType
	// identical columns have one type in one engine, so their cells must not differ at all.
	identical bool
	// tailored is set if the source's values are those of the target's type.
	tailored bool
}

// senseOf says as what a source's cell is compared.
func (r route) senseOf(c cell) sense {
	switch from, to := r.from.sense, r.to.sense; {
	case c.form == formNumber, c.form.isFloat(), c.form == formBits && to == numeric:
		return numeric
	case c.form == formBytes:
		return binary
	case from == textual && to != binary:
		return to
	case from == bitString, from == binary, from != to && (from == document || from == address):
		return textual
	default:
		return from
	}
}

// expected is the meaning that the target must have for a source's cell. The manual's rules for
// changing a value are here: fractions are rounded, padding is no part of a text, and some columns have one zero.
func (r route) expected(c cell) (_ string, ok bool) {
	if r.from.padded && c.form == formText || r.to.padded {
		c.text = strings.TrimRight(c.text, " ")
	}
	meaning, ok := meaningOf(r.senseOf(c), c, r.to.tick)
	if meaning == "-0" && !r.to.minusZero {
		meaning = "0"
	}
	return meaning, ok
}

// agrees is the judgement on one value.
func (r route) agrees(source, target cell) bool {
	if r.identical || source.form == null || target.form == null {
		return source == target
	}
	if r.to.loose && !storageFits(r.senseOf(source), target.form) {
		return false
	}
	if r.from.padded || r.to.padded {
		target.text = strings.TrimRight(target.text, " ")
	}
	want, _ := r.expected(source)
	got, _ := meaningOf(r.senseOf(source), target, 0)
	return got == want || (want == "0" && got == "-0" && source.text == "-0e+00")
}

// storageFits reports whether SQLite keeps a value in a class that it can be used as.
func storageFits(s sense, f form) bool {
	return (s == binary) == (f == formBytes) && (s != textual || f == formText) || s == uuid
}

// meaningOf spells equal values alike, with times rounded to a tick. What is not of the sense stands for itself.
func meaningOf(s sense, c cell, tick time.Duration) (_ string, ok bool) {
	meaning := c.text
	switch s {
	case numeric:
		meaning, ok = numberMeaning(c)
	case uuid:
		if c.form == formText {
			return strings.ReplaceAll(c.text, "-", ""), len(c.text) == 36
		}
		return fmt.Sprintf("%x", c.text), true
	case moment:
		meaning, ok = momentMeaning(c.text, tick)
	case clock:
		span, isSpan := parseClock(c.text)
		meaning, ok = span.Round(tick).String(), isSpan
	case address:
		meaning, ok = addressMeaning(c.text)
	case document:
		meaning, ok = documentMeaning(c.text)
	default:
		ok = true
	}
	if !ok {
		return c.text, false
	}
	return meaning, true
}

var numeral = regexp.MustCompile(`^-?\d*\.?\d+(e[+-]?\d+)?$`)

func numberMeaning(c cell) (string, bool) {
	switch {
	case c.form == formBits:
		number, ok := new(big.Int).SetString(c.text, 2)
		return number.String(), ok
	case c.text == "NaN", c.text == "Infinity", c.text == "-Infinity":
		return c.text, true
	case !numeral.MatchString(c.text):
		return "", false
	}
	number := exact(c.text)
	if number.Sign() == 0 && c.text[0] == '-' {
		return "-0", true
	}
	return digitsOf(number), true
}

// exact reads a numeral.
func exact(text string) *big.Rat {
	number, _ := new(big.Rat).SetString(text)
	return number
}

func digitsOf(number *big.Rat) string {
	places, _ := number.FloatPrec()
	return number.FloatString(places)
}

var momentPattern = regexp.MustCompile(`^(\d{4,7})-(\d\d)-(\d\d)(?:[ T](\d\d:\d\d(?::[\d.]+)?))?(?:Z|([+-]\d\d(?::\d\d)?))?( BC)?$`)

// parseMoment takes a time without a zone to be in UTC.
func parseMoment(text string) (_ time.Time, ok bool) {
	parts := momentPattern.FindStringSubmatch(text)
	if parts == nil || parts[2] == "00" || parts[3] == "00" {
		return time.Time{}, false
	}
	year := whole(parts[1])
	if parts[6] != "" {
		year = 1 - year
	}
	timeOfDay, _ := parseClock(parts[4])
	offset, _ := parseClock(parts[5])
	return time.Date(year, time.Month(whole(parts[2])), whole(parts[3]), 0, 0, 0, 0, time.UTC).Add(timeOfDay - offset), true
}

func momentMeaning(text string, tick time.Duration) (string, bool) {
	if strings.HasSuffix(text, "infinity") {
		return text, true
	}
	instant, ok := parseMoment(text)
	if !ok && momentPattern.MatchString(text) {
		// One of MySQL's dates with a zero in it, which differ from their spellings only in trailing zeros.
		return strings.TrimRight(text, "0:. "), true
	}
	fraction := time.Duration(instant.Nanosecond())
	return instant.Add(fraction.Round(tick) - fraction).Format("2006-01-02 15:04:05.999999999"), ok
}

var clockPattern = regexp.MustCompile(`^([+-]?)(\d{2,3})(?::(\d\d))?(?::(\d\d(?:\.\d+)?))?$`)

func parseClock(text string) (_ time.Duration, ok bool) {
	parts := clockPattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	span, err := time.ParseDuration(fmt.Sprintf("%s%sh0%sm0%ss", parts[1], parts[2], parts[3], parts[4]))
	return span, err == nil
}

func whole(digits string) int {
	number, _ := strconv.Atoi(digits)
	return number
}

func addressMeaning(text string) (string, bool) {
	if host, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(host, host.BitLen()).String(), true
	}
	network, err := netip.ParsePrefix(text)
	return network.String(), err == nil
}

// documentMeaning sorts members, and spells strings and numbers in one way.
func documentMeaning(text string) (string, bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if decoder.Decode(&tree) != nil {
		return "", false
	}
	spelled, err := json.Marshal(plainNumbers(tree))
	return string(spelled), err == nil
}

func plainNumbers(node any) any {
	switch node := node.(type) {
	case json.Number:
		return json.Number(digitsOf(exact(string(node))))
	case []any:
		for i, element := range node {
			node[i] = plainNumbers(element)
		}
	case map[string]any:
		for name, member := range node {
			node[name] = plainNumbers(member)
		}
	}
	return node
}
