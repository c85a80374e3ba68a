package csvfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/rowferry/rowferry/internal/job"
)

// Dialect is the spelling of a file that is a target. Such a file is read back by the
// same settings that wrote it, so nothing of it is guessed.
type Dialect struct {
	settings job.CSV
	gzipped  bool
	// charset is nil for UTF-8.
	charset encoding.Encoding
	// marked is set if the file starts with a byte order mark.
	marked bool
	// piece is set for a file that is to become a part of another, and so has no header and no byte order mark.
	piece bool
	// special is 1 for the bytes that need quotes around their value. doubtful marks those that may, if they are its first.
	special  [256]byte
	doubtful [256]bool
}

// NewDialect takes the settings of files whose names end in an extension, such as .tsv.gz.
func NewDialect(settings job.CSV, extension string) (*Dialect, error) {
	d := &Dialect{settings: settings, gzipped: strings.EqualFold(filepath.Ext(extension), ".gz"), marked: settings.ByteOrderMark}
	if isTabbed(extension) {
		d.settings.Separator = cmp.Or(settings.Separator, "\t")
	}
	d.settings.Separator = cmp.Or(d.settings.Separator, ",")
	if settings.Encoding != "" {
		charset, err := htmlindex.Get(settings.Encoding)
		if err != nil {
			return nil, fmt.Errorf("encoding %s: %w", settings.Encoding, err)
		}
		if charset != unicode.UTF8 {
			name, _ := htmlindex.Name(charset)
			d.charset, d.marked = charset, strings.HasPrefix(name, "utf-16")
		}
		if settings.ByteOrderMark && !d.marked {
			return nil, fmt.Errorf("the encoding %s has no byte order mark; leave out bom, or use utf-8", settings.Encoding)
		}
	}
	if null := settings.Null; null != quotedEmpty && (strings.ContainsAny(null, "\"\r\n") || strings.Contains(null, d.settings.Separator)) {
		return nil, errors.New("null cannot hold a quote, a line break or the separator; write one such as NULL")
	}
	for char := range byte(' ') {
		d.special[char] = 1
	}
	d.special['"'], d.special[d.settings.Separator[0]] = 1, 1
	if d.backslashes() {
		d.special['\\'] = 1
	}
	for _, start := range []string{" ", endOfData, byteOrderMark, settings.Null, settings.Comment} {
		if start != "" {
			d.doubtful[start[0]] = true
		}
	}
	return d, nil
}

// quotedEmpty, as the null setting, takes an empty value for NULL even in quotes.
const quotedEmpty = `""`

func isTabbed(path string) bool {
	return slices.Contains([]string{".tsv", ".tab"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")))
}

// Piece gives the dialect of the files that a Joiner puts together.
func (d *Dialect) Piece() *Dialect {
	piece := *d
	piece.piece = true
	return &piece
}

func (d *Dialect) backslashes() bool { return d.settings.Escape == job.EscapeBackslash }

func (d *Dialect) hasHeader() bool { return !d.piece && d.settings.Header != job.NoHeader }

const (
	byteOrderMark = "\ufeff"
	// endOfData ends a file for psql.
	endOfData = `\.`
)

// needsQuotes reports whether some text, written bare, would be read as something else by us or by a common reader.
func (d *Dialect) needsQuotes(text []byte) bool {
	if len(text) == 0 || text[len(text)-1] == ' ' {
		return true
	}
	if d.doubtful[text[0]] && (text[0] == ' ' || string(text) == endOfData || d.startsOtherwise(text)) {
		return true
	}
	var found byte
	for ; len(text) >= 4; text = text[4:] {
		found |= d.special[text[0]] | d.special[text[1]] | d.special[text[2]] | d.special[text[3]]
	}
	for _, char := range text {
		found |= d.special[char]
	}
	return found != 0
}

// startsOtherwise reports whether text would pass for NULL, a comment or a byte order mark.
func (d *Dialect) startsOtherwise(text []byte) bool {
	comment := d.settings.Comment
	return string(text) == d.settings.Null || bytes.HasPrefix(text, []byte(byteOrderMark)) || (comment != "" && bytes.HasPrefix(text, []byte(comment)))
}

// checkBare is for a file without quotes.
func (d *Dialect) checkBare(text []byte) error {
	breaks := bytes.ContainsAny(text, "\r\n") || bytes.IndexByte(text, d.settings.Separator[0]) >= 0
	if d.startsOtherwise(text) || (breaks && !d.backslashes()) {
		return errors.New("the value cannot be written without quotes, and the file's quotes setting is false")
	}
	return nil
}

// appendQuoted spells a value that needs quotes.
func (d *Dialect) appendQuoted(dst, text []byte) []byte {
	switch {
	case d.settings.NoQuotes && d.backslashes():
		return d.appendBackslashed(dst, text)
	case d.settings.NoQuotes:
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if !d.backslashes() && bytes.IndexByte(text, '"') < 0 {
		return append(append(dst, text...), '"')
	}
	for _, char := range text {
		switch {
		case d.backslashes() && (char == '"' || char == '\\'):
			dst = append(dst, '\\')
		case char == '"':
			dst = append(dst, '"')
		}
		dst = append(dst, char)
	}
	return append(dst, '"')
}

// appendBackslashed spells a value as the text formats of MySQL and PostgreSQL do.
func (d *Dialect) appendBackslashed(dst, text []byte) []byte {
	for _, char := range text {
		if at := strings.IndexByte("\n\r\t", char); at >= 0 {
			dst = append(dst, '\\', "nrt"[at])
		} else if char == '\\' || char == d.settings.Separator[0] {
			dst = append(dst, '\\', char)
		} else {
			dst = append(dst, char)
		}
	}
	return dst
}
