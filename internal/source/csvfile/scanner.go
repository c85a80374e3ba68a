package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/rowferry/rowferry/internal/job"
)

const (
	// sampleBytes is the size of the first buffer, which the layout is judged by.
	sampleBytes = 256 << 10
	// maxRowBytes bounds the memory that a stray quote can take.
	maxRowBytes = 16 << 20
	// maxFields is the width of a spreadsheet.
	maxFields = 16384
)

// record is a row as it is written.
type record struct {
	fields [][]byte
	quoted []bool
	// escaped marks the fields without quotes in which a backslash stood for another character.
	escaped []bool
	// isComment is set for a comment, whose one field is empty.
	isComment bool
	// indented counts the fields after the first that have a space before them or their quote.
	indented int
	// line is where it starts.
	line int64
	// lineEnd is empty if the file ends without one.
	lineEnd string
}

// scanner splits text into records. Unlike encoding/csv it tells "" from nothing,
// keeps the line breaks in values as they are, and limits a record's size.
type scanner struct {
	// record is valid until the next one is read.
	record
	in             text
	buffer, unread []byte
	ended          bool
	linesRead      int64
	unescaped      []byte

	dialect
	// unlimited is set if a row may be longer than maxRowBytes.
	unlimited bool
	separator []byte
	stops     [256]bool
}

// dialect is what a file's settings say of its syntax, besides the separator.
type dialect struct {
	quotes, backslashes bool
	comment             []byte
}

func dialectOf(settings job.CSV) dialect {
	return dialect{quotes: !settings.NoQuotes, backslashes: settings.Escape == job.EscapeBackslash, comment: []byte(settings.Comment)}
}

func newScanner(in text, syntax dialect) (*scanner, error) {
	s := &scanner{in: in, buffer: make([]byte, sampleBytes), dialect: syntax}
	return s, s.fill()
}

func (s *scanner) separateBy(separator string) {
	s.separator, s.stops = []byte(separator), [256]bool{'\r': true, '\n': true}
	s.stops[separator[0]] = true
}

// preview gives a scanner of the text that has been buffered, and leaves s where it is.
func (s *scanner) preview(separator string) *scanner {
	ahead := &scanner{unread: s.unread, ended: s.ended, linesRead: s.linesRead, dialect: s.dialect}
	ahead.separateBy(separator)
	return ahead
}

func (s *scanner) fill() error {
	if len(s.unread) >= maxRowBytes && !s.unlimited {
		return errorAt(s.linesRead+1, "the row is over the limit of %d MiB; look for a quote that is not closed", maxRowBytes>>20)
	}
	if len(s.unread) == len(s.buffer) {
		s.buffer = make([]byte, 2*len(s.buffer))
	}
	filled := copy(s.buffer, s.unread)
	for !s.ended && filled < len(s.buffer) {
		n, err := s.in.Read(s.buffer[filled:])
		filled, s.ended = filled+n, errors.Is(err, io.EOF)
		if err != nil && !s.ended {
			return err
		}
	}
	s.unread = s.buffer[:filled]
	return nil
}

// skipLine passes a line whatever it holds, and reports whether there was one.
func (s *scanner) skipLine() (bool, error) {
	for {
		end := bytes.IndexAny(s.unread, "\r\n")
		if end < 0 {
			end = len(s.unread)
		}
		if size, whole := s.afterLineBreak(end); whole {
			s.unread = s.unread[size:]
			s.linesRead++
			return size > 0, nil
		}
		if err := s.fill(); err != nil {
			return false, err
		}
	}
}

// afterLineBreak gives the place after the line break, or the file's end, that is at end.
func (s *scanner) afterLineBreak(end int) (_ int, whole bool) {
	switch rest := s.unread[end:]; {
	case len(rest) == 0:
		return end, s.ended
	case rest[0] == '\n':
		return end + 1, true
	case len(rest) == 1:
		return end + 1, s.ended
	case rest[1] == '\n':
		return end + 2, true
	}
	return end + 1, true
}

// scan reads the next record, and reports whether there was one.
func (s *scanner) scan() (bool, error) {
	for {
		size, breaks, err := s.split()
		switch {
		case err != nil:
			return false, err
		case size > 0:
			raw := s.unread[:size]
			s.line, s.linesRead, s.unread = s.linesRead+1, s.linesRead+1+breaks, s.unread[size:]
			if !utf8.Valid(raw) || s.in.decoded && bytes.Contains(raw, []byte("\ufffd")) {
				return false, s.encodingError(raw)
			}
			return true, nil
		case s.ended || s.in.Reader == nil:
			return false, nil
		}
		if err := s.fill(); err != nil {
			return false, err
		}
	}
}

func (s *scanner) encodingError(raw []byte) error {
	if s.lineEnd == "" && s.endsInPartOfCharacter(raw) {
		return errorAt(s.line, "the file ends in the middle of a character; it was cut short, or else its encoding has to be set")
	}
	if s.in.decoded {
		return errorAt(s.line, "the text has bytes that its encoding lacks, or U+FFFD in their place; check the encoding setting")
	}
	return errorAt(s.line, "the text is not UTF-8; save the file as UTF-8, or set its encoding, such as windows-1252")
}

func (s *scanner) endsInPartOfCharacter(raw []byte) bool {
	if s.in.decoded {
		return bytes.HasSuffix(raw, []byte("\ufffd"))
	}
	start := len(raw) - 1
	for start > 0 && !utf8.RuneStart(raw[start]) {
		start--
	}
	return utf8.Valid(raw[:start]) && !utf8.FullRune(raw[start:])
}

// split fills the record from the start of the unread text, and gives its size and the
// line breaks inside it. The size is zero if the buffer ends before the record does.
func (s *scanner) split() (size int, breaks int64, err error) {
	data := s.unread
	s.fields, s.quoted, s.unescaped, s.indented = s.fields[:0], s.quoted[:0], s.unescaped[:0], 0
	s.escaped, s.isComment = s.escaped[:0], len(s.comment) > 0 && bytes.HasPrefix(data, s.comment)
	if s.isComment {
		return s.splitComment(), 0, nil
	}
	for at := 0; len(s.fields) < maxFields; at += len(s.separator) {
		var field []byte
		at = s.splitPlain(at)
		opening := s.afterSpaces(at)
		if at > 0 && opening > at {
			s.indented++
		}
		quoted := s.quotes && opening < len(data) && data[opening] == '"'
		start, escaped := at, false
		switch {
		case quoted:
			if field, at = s.unquote(opening + 1); at < 0 && s.ended {
				return 0, 0, s.quoteError(s.linesRead+1+breaks, data[start:],
					"a quote is not closed, so the file may be cut short; if quotes are plain characters in this file, set quotes: false")
			} else if at < 0 {
				return 0, 0, nil
			}
			at, breaks = s.afterSpaces(at), breaks+countBreaks(data[start:at])
		case s.backslashes:
			if field, at = s.unescape(start, false); at < 0 && s.ended {
				return 0, 0, errorAt(s.linesRead+1+breaks, "the file ends in a backslash, so it was cut short; fetch it again")
			} else if at < 0 {
				return 0, 0, nil
			}
			escaped, breaks = len(field) < at-start, breaks+countBreaks(data[start:at])
		default:
			for at < len(data) && (!s.stops[data[at]] || !s.endsField(at)) {
				at++
			}
			field = data[start:at:at]
		}
		s.fields, s.quoted, s.escaped = append(s.fields, field), append(s.quoted, quoted), append(s.escaped, escaped)
		switch {
		case at == len(data) || data[at] == '\n' || data[at] == '\r':
			if size, whole := s.afterLineBreak(at); whole {
				s.lineEnd = lineEndOf(data[at:size])
				return size, breaks, nil
			}
			return 0, 0, nil
		case !quoted || s.stops[data[at]] && s.endsField(at):
		case len(data)-at < len(s.separator) && !s.ended:
			return 0, 0, nil
		default:
			return 0, 0, s.quoteError(s.linesRead+1, data[start:at], fmt.Sprintf("text follows the closing quote of field %d; close every quote, "+
				`and double one inside a value (""), or set quotes: false if they are plain characters in this file`, len(s.fields)))
		}
	}
	return 0, 0, errorAt(s.linesRead+1, "the row is over the limit of %d fields; check the separator and the line breaks", maxFields)
}

// splitPlain takes the usual fields much faster than split would: those that start with no space or quote, and that a separator follows.
// It gives the place of the first other one.
func (s *scanner) splitPlain(start int) int {
	if s.backslashes || len(s.separator) > 1 {
		return start
	}
	data, fields, stops, separator := s.unread, s.fields, &s.stops, s.separator[0]
	for start < len(data) && data[start] != '"' && data[start] != ' ' && len(fields) < maxFields-1 {
		end := start
		for end < len(data) && !stops[data[end]] {
			end++
		}
		if end == len(data) || data[end] != separator {
			break
		}
		fields, start = append(fields, data[start:end:end]), end+1
	}
	if added := len(fields) - len(s.fields); added > 0 {
		s.fields, s.quoted, s.escaped = fields, append(s.quoted, make([]bool, added)...), append(s.escaped, make([]bool, added)...)
	}
	return start
}

// splitComment is split for a line that is a comment.
func (s *scanner) splitComment() (size int) {
	end := bytes.IndexAny(s.unread, "\r\n")
	if end < 0 {
		end = len(s.unread)
	}
	size, whole := s.afterLineBreak(end)
	if !whole {
		return 0
	}
	s.fields, s.quoted, s.escaped = append(s.fields, s.unread[:0]), append(s.quoted, false), append(s.escaped, false)
	s.lineEnd = lineEndOf(s.unread[end:size])
	return size
}

// lineEndOf spares making a string for each row.
func lineEndOf(ending []byte) string {
	switch {
	case len(ending) == 0:
		return ""
	case len(ending) == 2:
		return "\r\n"
	case ending[0] == '\r':
		return "\r"
	default:
		return "\n"
	}
}

// endsField is for a place whose byte is one of the stops.
func (s *scanner) endsField(at int) bool {
	return len(s.separator) == 1 || s.unread[at] != s.separator[0] || bytes.HasPrefix(s.unread[at:], s.separator)
}

func (s *scanner) afterSpaces(at int) int {
	for at < len(s.unread) && s.unread[at] == ' ' && s.separator[0] != ' ' {
		at++
	}
	return at
}

// unquote gives the value that starts at start and the place after its closing quote,
// or -1 if the buffer has none.
func (s *scanner) unquote(start int) (field []byte, end int) {
	if s.backslashes {
		return s.unescape(start, true)
	}
	data, kept := s.unread, len(s.unescaped)
	for {
		length := bytes.IndexByte(data[start:], '"')
		if length < 0 {
			return nil, -1
		}
		switch end = start + length + 1; {
		case end < len(data) && data[end] == '"':
			s.unescaped, start = append(s.unescaped, data[start:end]...), end+1
		case len(s.unescaped) == kept:
			return slices.Clip(data[start : end-1]), end
		default:
			s.unescaped = append(s.unescaped, data[start:end-1]...)
			return slices.Clip(s.unescaped[kept:]), end
		}
	}
}

func countBreaks(field []byte) int64 {
	count := bytes.Count(field, []byte{'\n'})
	if count == 0 {
		count = bytes.Count(field, []byte{'\r'})
	}
	return int64(count)
}

// endOfFile is the Ctrl-Z with which DOS ends a file.
const endOfFile = "\x1a"

// isBlank also passes endOfFile.
func isBlank(field []byte) bool {
	if len(field) > 0 && field[0] > ' ' && field[0] < utf8.RuneSelf {
		return false
	}
	return len(bytes.TrimSpace(field)) == 0 || string(field) == endOfFile
}

// filled counts the fields up to the last that is not blank.
func (r record) filled() int {
	count := len(r.fields)
	for count > 0 && isBlank(r.fields[count-1]) {
		count--
	}
	return count
}

// isSpaced is true of a row that is written like "a, b, c".
func (r record) isSpaced() bool { return r.indented > 0 && r.indented >= r.filled()-1 }

// isEmpty is true of a blank line and of a row of only separators. A lone "" is a value.
func (r record) isEmpty() bool { return r.filled() == 0 && (len(r.fields) > 1 || !r.quoted[0]) }
