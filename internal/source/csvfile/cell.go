package csvfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rowferry/rowferry/internal/base/spelling"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

// Adapt gives the column that holds every value of another. Text has no limits, so only the kind is kept.
func (d *Dialect) Adapt(column engine.Column) engine.Column {
	t := value.Type{Kind: column.Type.Kind}
	switch {
	case t.Kind == value.Int || t.Kind == value.Float:
		t.Size = 8
	case t.Kind.HasClock():
		t.Scale = 9
	}
	return d.Column(column.Name, t, column.Nullable)
}

// Column gives the column for values of a type.
func (d *Dialect) Column(name string, t value.Type, nullable bool) engine.Column {
	t.Special = true
	c := &cell{dialect: d, t: t}
	c.parse, _ = spelling.Format{}.Parser(t.Kind) // The plain format has every kind.
	c.chooseSpelling(d.settings.Format())
	return engine.Column{Name: name, Type: t, Codec: c, Declared: t.Declared(), Nullable: nullable}
}

// cell is the codec of a target's column. A field is the value's text in UTF-8, without its quotes. So a file is
// copied without parsing its values, and a value that the file cannot hold is refused where its key is known.
type cell struct {
	dialect *Dialect
	t       value.Type
	parse   func(text []byte, v *value.Value) error
	// print is nil for the plain spelling.
	print func(dst []byte, v *value.Value) []byte
}

// chooseSpelling uses a date format only for the columns whose values it has all the parts of, such as a time of day or an offset.
func (c *cell) chooseSpelling(format spelling.Format) {
	kind := c.t.Kind
	timed := (kind.HasDate() || kind.HasClock()) && format.Date != ""
	if !timed && (!kind.IsNumber() || format.DecimalMark+format.Thousands == "") {
		return
	}
	printer, unprintable := format.Printer(kind)
	// A pattern without an offset reads the sample back as another instant.
	format.Zone = time.FixedZone("", 3600)
	if kind != value.Instant {
		format.Zone = nil
	}
	parser, unreadable := format.Parser(kind)
	if unprintable != nil || unreadable != nil {
		return
	}
	if timed {
		var sample value.Value
		sample.SetTime(kind, time.Date(2001, time.February, 3, 16, 5, 0, 0, time.UTC))
		if !readsBack(parser, printer(nil, &sample), &sample) {
			return
		}
	}
	c.print, c.parse = printer, parser
}

// isNeverQuoted is true of numbers and times in their plain spelling and a usual dialect.
func (c *cell) isNeverQuoted() bool {
	settings := &c.dialect.settings
	usual := settings.Null == "" && settings.Comment == "" && strings.Trim(settings.Separator, ",;|\t") == "" && len(settings.Separator) <= 1
	return usual && c.print == nil && c.t.Kind != value.Text && c.t.Kind != value.Bytes
}

func readsBack(parse func([]byte, *value.Value) error, text []byte, v *value.Value) bool {
	var read value.Value
	return parse(text, &read) == nil && bytes.Equal(read.AppendMeaning(nil), v.AppendMeaning(nil))
}

func (c *cell) Takes(from value.Codec) bool {
	other, ok := from.(*cell)
	return ok && other.t == c.t && other.dialect.settings == c.dialect.settings
}

// ShortcutFrom implements value.Shortcutter.
func (c *cell) ShortcutFrom(from value.Type) value.Shortcut {
	switch kind := from.Kind; {
	case c.print != nil, c.dialect.settings.NoQuotes, c.dialect.charset != nil, kind != c.t.Kind:
		return nil
	case kind == value.Text && c.t.Size == 0:
		return func(dst, text []byte) ([]byte, bool) {
			return append(dst, text...), len(text) > 0 && (startsPlainly(text) || !needsApostrophe(text)) && (isShortASCII(text) || utf8.Valid(text))
		}
	case kind == value.Text, kind == value.Bytes, kind == value.UUID, c.t.Precision != 0, !c.t.Holds(from):
		return nil
	default:
		return from.ShortcutToText()
	}
}

// isShortASCII is much faster than utf8.Valid on the codes and names that most columns hold. Its two reads overlap, and the text is not empty.
func isShortASCII(text []byte) bool {
	const highBits = 0x8080808080808080
	switch size := len(text); {
	case size < 4:
		return text[0]|text[size/2]|text[size-1] < utf8.RuneSelf
	case size <= 8:
		return uint64(binary.LittleEndian.Uint32(text)|binary.LittleEndian.Uint32(text[size-4:]))&highBits == 0
	default:
		return size <= 16 && (binary.LittleEndian.Uint64(text)|binary.LittleEndian.Uint64(text[size-8:]))&highBits == 0
	}
}

func (c *cell) Decode(field []byte, v *value.Value) error {
	if c.t.Kind == value.Text {
		if c.dialect.settings.Formulas == job.FormulasEscape && needsApostrophe(field) {
			field = bytes.TrimPrefix(field, []byte(apostrophe))
		}
		v.SetBytes(value.Text, field)
		return nil
	}
	return c.parse(field, v)
}

func (c *cell) Append(dst []byte, v *value.Value) ([]byte, value.Change, error) {
	change, err := c.t.Fit(v)
	if err != nil {
		return dst, change, err
	}
	out, settings := dst, &c.dialect.settings
	switch {
	case c.t.Kind == value.Text:
		if settings.Formulas == job.FormulasEscape && needsApostrophe(v.Bytes) {
			out, change = append(out, apostrophe...), value.Escaped
		}
		out, err = append(out, v.Bytes...), c.dialect.checkText(v)
	case c.print == nil || v.IsSpecial():
		out = v.AppendText(out)
	default:
		out = c.print(out, v)
		if text := out[len(dst):]; !readsBack(c.parse, text, v) {
			err = fmt.Errorf("%s would be written as %s, which is another value, by the file's date_format or marks", v, text)
		}
	}
	if err == nil && settings.NoQuotes {
		err = c.dialect.checkBare(out[len(dst):])
	}
	if err != nil {
		return dst, change, err
	}
	return out, change, nil
}

// checkText refuses a text that the file cannot hold, or must not hold unasked.
func (d *Dialect) checkText(v *value.Value) error {
	switch text := v.Bytes; {
	case len(text) == 0 && d.settings.Null == quotedEmpty:
		return errors.New(`the text is empty, which null: '""' cannot tell from NULL`)
	case d.settings.Formulas == "" && isFormula(text):
		return formulaError{v.String()}
	case d.charset != nil && slices.ContainsFunc(text, func(char byte) bool { return char >= utf8.RuneSelf }):
		// Some encodings give a character that they lack the bytes of a similar one.
		encoded, err := d.charset.NewEncoder().Bytes(text)
		if decoded, _ := d.charset.NewDecoder().Bytes(encoded); err != nil || !bytes.Equal(decoded, text) {
			return fmt.Errorf("%s has a character that the encoding %s lacks", v, d.settings.Encoding)
		}
	}
	return nil
}
