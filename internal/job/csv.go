package job

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/rowferry/rowferry/internal/base/spelling"
)

// CSV holds a file's settings. One that is empty or zero is left to its default.
type CSV struct {
	Separator, Encoding string
	// Header is the line of the column names, from 1, or NoHeader.
	Header                             int
	DecimalMark, Thousands, DateFormat string
	// Null is text that stands for NULL where it is not in quotes.
	Null string
	// NoQuotes makes a double quote a character like any other.
	NoQuotes bool
	// Escape is how a value holds a quote or a separator. Doubled quotes are the default.
	Escape Escape `json:",omitempty"`
	// Comment is the text that starts a line which is no row.
	Comment string `json:",omitempty"`
	// DropZeros lets 007 be 7 where a number is wanted.
	DropZeros    bool
	EmptyRows    EmptyRows
	FinalNewline FinalNewline
	// Formulas is empty until the user has said what a target does with text that a spreadsheet would run.
	Formulas Formulas `json:",omitempty"`
	// CRLF and ByteOrderMark are only for a target, since a source may have either line end, and a mark or none.
	CRLF, ByteOrderMark bool `json:",omitempty"`
}

var lineEnds = []string{"lf", "crlf"}

// Formulas says how a target writes text that a spreadsheet would run as a formula.
type Formulas string

// The ways to write a formula.
const (
	FormulasEscape Formulas = "escape"
	FormulasKeep   Formulas = "keep"
)

var formulaRules = []Formulas{FormulasEscape, FormulasKeep}

// Escape says how a file marks a character that would otherwise end a value.
type Escape string

// The ways to escape a character.
const (
	EscapeDouble    Escape = "double"
	EscapeBackslash Escape = "backslash"
)

var escapeRules = []Escape{EscapeDouble, EscapeBackslash}

// EmptyRows says what becomes of a row without any value.
type EmptyRows string

// The ways to treat an empty row.
const (
	EmptyRowsSkip EmptyRows = "skip"
	EmptyRowsKeep EmptyRows = "keep"
)

var emptyRowRules = []EmptyRows{EmptyRowsSkip, EmptyRowsKeep}

// FinalNewline says whether a file that lacks its last line end was cut short.
type FinalNewline string

// The rules for a file's last line end.
const (
	NewlineRequired FinalNewline = "required"
	NewlineOptional FinalNewline = "optional"
)

var finalNewlineRules = []FinalNewline{NewlineRequired, NewlineOptional}

// NoHeader is the Header of a file that starts with its first row.
const NoHeader = -1

// Format says how the file spells its values.
func (c CSV) Format() spelling.Format {
	return spelling.Format{DecimalMark: c.DecimalMark, Thousands: c.Thousands, Date: c.DateFormat, DropZeros: c.DropZeros}
}

// markNames stand for characters that are awkward in YAML, URLs or shells.
var markNames = map[string]string{
	"tab": "\t", `\t`: "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "point": ".", "dot": ".",
}

func parseMark(text string) string { return cmp.Or(markNames[strings.ToLower(text)], text) }

func (c *CSV) set(name, text string) (err error) {
	if text == "" {
		return errors.New("the value is empty; fill it in or remove it")
	}
	switch name {
	case "separator":
		c.Separator = parseMark(text)
		if len(c.Separator) > 4 || strings.ContainsAny(c.Separator, "\"\r\n") {
			err = fmt.Errorf(`%s is not a separator; write one such as ";", "|" or tab`, quote(text))
		}
	case "encoding":
		c.Encoding, err = parseEncoding(text)
	case "header":
		c.Header, err = parseHeader(text)
	case "decimal_mark":
		c.DecimalMark = parseMark(text)
	case "thousands":
		c.Thousands = parseMark(text)
	case "date_format":
		c.DateFormat = text
	case "null":
		c.Null = text
	case "quotes":
		var quotes bool
		quotes, err = parseBool(text)
		c.NoQuotes = !quotes
	case "formulas":
		c.Formulas, err = parseChoice(text, formulaRules)
	case "line_end":
		var end string
		end, err = parseChoice(text, lineEnds)
		c.CRLF = end == "crlf"
	case "bom":
		c.ByteOrderMark, err = parseBool(text)
	case "escape":
		c.Escape, err = parseChoice(text, escapeRules)
	case "comment":
		c.Comment = text
		if len(text) > 4 || strings.ContainsAny(text, "\"\r\n") || strings.TrimSpace(text) == "" {
			err = fmt.Errorf(`%s cannot start a comment; write a mark such as "#" or "--"`, quote(text))
		}
	case "drop_zeros":
		c.DropZeros, err = parseBool(text)
	case "empty_rows":
		c.EmptyRows, err = parseChoice(text, emptyRowRules)
	case "final_newline":
		c.FinalNewline, err = parseChoice(text, finalNewlineRules)
	}
	return cmp.Or(err, c.checkMarks(), c.Format().Check())
}

// checkMarks refuses a character that would have two meanings.
func (c CSV) checkMarks() error {
	switch {
	case c.Escape == EscapeBackslash && strings.Contains(c.Separator, `\`):
		return errors.New("a backslash cannot be both the escape and the separator")
	case c.Comment != "" && c.Comment == c.Separator:
		return fmt.Errorf("%s cannot be both the separator and the start of a comment", quote(c.Comment))
	}
	return nil
}

func parseEncoding(text string) (string, error) {
	// The WHATWG list has latin1 and utf8, but not every way to hyphenate them.
	for _, name := range []string{text, strings.ReplaceAll(text, "-", "")} {
		if _, err := htmlindex.Get(name); err == nil {
			return name, nil
		}
	}
	return "", fmt.Errorf("unknown encoding %s; write one such as utf-8, utf-16le, windows-1252, iso-8859-2 or shift_jis", quote(text))
}

func parseHeader(text string) (int, error) {
	switch strings.ToLower(text) {
	case "none", "false", "no":
		return NoHeader, nil
	case "true", "yes":
		return 0, nil
	}
	line, err := strconv.ParseInt(text, 10, 32)
	if err != nil || line < 1 {
		return 0, fmt.Errorf("%s is not a line; write the number of the line with the column names, from 1, or none", quote(text))
	}
	return int(line), nil
}
