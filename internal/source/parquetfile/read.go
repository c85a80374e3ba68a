package parquetfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/source/folder"
)

// Feed reads the file from its start each time that it is called. It holds one page of each column in memory.
func Feed(path string) engine.Feed {
	return func(ctx context.Context, describe func([]engine.Column) error, visit func(value.Row, int64) error) error {
		file, opened, err := folder.Open(path)
		if err != nil {
			return folder.Locate(path, err)
		}
		defer file.Close()
		r, err := newReader(file, opened.Size())
		if err != nil {
			return folder.Locate(path, err)
		}
		defer r.closeGroup()
		if err := describe(engine.Map(r.columns, func(c storedColumn) engine.Column { return c.Column })); err != nil {
			return err
		}
		row := make(value.Row, len(r.columns))
		for {
			rows, err := r.nextBatch()
			if err != nil {
				return folder.Locate(path, err)
			}
			if rows == 0 {
				return folder.Locate(path, folder.CheckUnchanged(file, opened))
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			for range rows {
				for i := range r.cursors {
					row[i], r.cursors[i].fields = r.cursors[i].fields.Cut()
				}
				if err := visit(row, 0); err != nil {
					return err
				}
			}
		}
	}
}

// IsOurs reports whether a file's footer says that rowferry wrote it.
func IsOurs(path string) bool {
	file, opened, err := folder.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	r, err := newReader(file, opened.Size())
	return err == nil && strings.HasPrefix(r.file.Metadata().CreatedBy, writerName)
}

// reader turns the pages of a file into batches of fields.
type reader struct {
	file    *parquet.File
	columns []storedColumn
	cursors []cursor
	// groups are those that are still to come, and left is the rows that the current one has left.
	groups []parquet.RowGroup
	left   int64
	values []parquet.Value
}

// cursor is the place in one column.
type cursor struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	// fields are those of the batch that have yet to be given, and lie in buffer.
	fields, buffer value.Packed
}

// A batch is small, since it ends only with a page, however long its values are.
const batchRows = 256

// surviveDamage makes an error of the panics with which the library meets some damaged files.
func surviveDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

func damaged(err error) error {
	return fmt.Errorf("it is not a Parquet file, or it is cut short or damaged (%w); fetch it again", err)
}

func newReader(file *os.File, size int64) (_ *reader, err error) {
	defer surviveDamage(&err)
	r := &reader{values: make([]parquet.Value, batchRows)}
	r.file, err = parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	r.columns, err = describe(r.file)
	r.cursors, r.groups = make([]cursor, len(r.columns)), r.file.RowGroups()
	return r, err
}

// nextBatch gives each cursor the fields of some rows. It gives zero at the end of the file.
func (r *reader) nextBatch() (rows int, err error) {
	defer surviveDamage(&err)
	for r.left <= 0 {
		r.closeGroup()
		if len(r.groups) == 0 {
			return 0, nil
		}
		chunks := r.groups[0].ColumnChunks()
		r.left, r.groups = r.groups[0].NumRows(), r.groups[1:]
		for i, column := range r.columns {
			if column.field != nil {
				r.cursors[i].pages = chunks[column.chunk].Pages()
			}
		}
	}
	rows = int(min(r.left, batchRows))
	for i, column := range r.columns {
		if err := r.cursors[i].fill(column, r.values[:rows]); err != nil {
			return 0, fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	r.left -= int64(rows)
	return rows, nil
}

// fill reads as many fields as there is room for values.
func (c *cursor) fill(column storedColumn, room []parquet.Value) error {
	c.buffer = c.buffer[:0]
	defer func() { c.fields = c.buffer }()
	if column.field == nil {
		for range room {
			c.buffer = c.buffer.Append([]byte{})
		}
		return nil
	}
	field := []byte{}
	for len(room) > 0 {
		count, err := c.read(room)
		if err != nil {
			return damaged(err)
		}
		for i := range count {
			v := &room[i]
			if v.IsNull() {
				c.buffer = c.buffer.Append(nil)
				continue
			}
			field, err = column.field(field[:0], v)
			if err != nil {
				return err
			}
			c.buffer = c.buffer.Append(field)
		}
		room = room[count:]
	}
	return nil
}

// read gives some values of one page. They are valid until the next call.
func (c *cursor) read(room []parquet.Value) (count int, err error) {
	for {
		if c.page != nil {
			count, err = c.values.ReadValues(room)
			if err != nil && !errors.Is(err, io.EOF) {
				return 0, err
			}
			if count > 0 {
				return count, nil
			}
			c.releasePage()
		}
		page, err := c.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return 0, errors.New("it has fewer values than the file has rows")
		}
		if err != nil {
			return 0, err
		}
		c.page, c.values = page, page.Values()
	}
}

func (c *cursor) releasePage() {
	if c.page != nil {
		parquet.Release(c.page)
		c.page = nil
	}
}

func (r *reader) closeGroup() {
	for i := range r.cursors {
		c := &r.cursors[i]
		c.releasePage()
		if c.pages != nil {
			_ = c.pages.Close() // It has only read.
			c.pages = nil
		}
	}
}
