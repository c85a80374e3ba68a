package filetarget

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rowferry/rowferry/internal/base/lists"
	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/target/stage"
	"github.com/rowferry/rowferry/internal/transform/convert"
)

// pieces is the stage.Area of a file. Each writer's rows are a piece. A complete piece has its tag, its number of rows and
// its digest in its name, so one that a kill or a power cut has left incomplete is never taken for whole.
type pieces struct {
	dir     string
	mapping *convert.Mapping
	// join is set during a first load, whose pieces are in the file's own format and need only be joined. ready gives those that can be.
	join  *join
	ready func() []piece
	// journal is nil unless every change of a key is staged.
	journal *stage.Journal

	mutex    sync.Mutex
	complete []piece
	writing  map[*output]bool
}

type piece struct {
	kind      pieceKind
	tag, rows int64
	path      string
}

type pieceKind string

const (
	ofRows    pieceKind = "rows"
	ofChanges pieceKind = "changes"
)

const (
	pieceSuffix = ".piece"
	pieceName   = "%s %x %d %s " + pieceSuffix
)

var _ stage.Area = (*pieces)(nil)

// Journal implements stage.Area.
func (p *pieces) Journal() *stage.Journal { return p.journal }

// CountByTag implements stage.Area.
func (p *pieces) CountByTag(context.Context, engine.Lender) (map[int64]int64, error) {
	counts := map[int64]int64{}
	for _, piece := range p.complete {
		counts[piece.tag] += piece.rows
	}
	return counts, nil
}

// Writer implements stage.Area.
func (p *pieces) Writer(ctx context.Context, _ engine.Lender, tag int64) *stage.Writer {
	if p.join != nil {
		p.join.workAhead(ctx, p.ready)
		return stage.Into(&pieceSink{pieces: p, piece: piece{kind: ofRows, tag: tag}}, p.mapping)
	}
	return stage.ChangesInto(&pieceSink{pieces: p, piece: piece{kind: ofChanges, tag: tag}}, p.mapping, p.journal)
}

// pieceSink writes one piece, which it starts for its first row.
type pieceSink struct {
	*pieces
	piece
	out    *output
	writer rowWriter
}

// Load implements stage.Sink.
func (s *pieceSink) Load(batch *value.Batch) (err error) {
	if s.out == nil {
		// The rows may be those of a file that few may read, and only a run has a use for a piece.
		s.out, err = createOutput(s.dir, pieceSuffix, private)
		if err != nil {
			return err
		}
		s.note(s.out, true)
		s.writer = batchWriter{s.out}
		if s.kind == ofRows {
			s.writer = s.join.format.pieces().newWriter(s.out, s.mapping.Target)
		}
	}
	s.rows += int64(batch.Count)
	return s.writer.Write(batch)
}

// Finish implements stage.Sink.
func (s *pieceSink) Finish() error {
	if s.out == nil {
		return nil
	}
	if err := errors.Join(s.writer.Close(), s.out.file.Close()); err != nil {
		return err
	}
	s.path = filepath.Join(s.dir, strings.ReplaceAll(fmt.Sprintf(pieceName, s.kind, s.tag, s.rows, s.out.digest()), " ", "_"))
	if err := os.Rename(s.out.file.Name(), s.path); err != nil {
		return err
	}
	s.note(s.out, false)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.complete = append(s.complete, s.piece)
	return nil
}

func (p *pieces) note(out *output, writing bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.writing == nil {
		p.writing = map[*output]bool{}
	}
	p.writing[out] = true
	if !writing {
		delete(p.writing, out)
	}
}

// abandon removes the pieces whose writers have failed, and what has been joined.
func (p *pieces) abandon() {
	p.join.abandon()
	for out := range p.writing {
		out.discard()
	}
	p.writing = nil
}

// resume takes up the whole pieces of some kinds that earlier runs have left, and removes all others.
func (p *pieces) resume(kinds ...pieceKind) error {
	p.join.abandon()
	p.complete = nil
	names, err := namesEnding(p.dir, pieceSuffix)
	for _, name := range names {
		left := piece{path: filepath.Join(p.dir, name)}
		var digest string
		_, misnamed := fmt.Sscanf(strings.ReplaceAll(name, "_", " "), pieceName, &left.kind, &left.tag, &left.rows, &digest)
		if misnamed == nil && slices.Contains(kinds, left.kind) {
			if found, unread := digestOf(left.path); unread == nil && found == digest {
				p.complete = append(p.complete, left)
				continue
			}
		}
		err = errors.Join(err, os.Remove(left.path))
	}
	return err
}

func (p *pieces) removeAll() error { return p.resume() }

func (p *pieces) completeOf(kind pieceKind) []piece {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return lists.Filter(p.complete, func(piece piece) bool { return piece.kind == kind })
}

// take gives the pieces of a kind, which no longer count as staged.
func (p *pieces) take(kind pieceKind) []piece {
	p.join.wait()
	taken := p.completeOf(kind)
	p.complete = lists.Filter(p.complete, func(piece piece) bool { return piece.kind != kind })
	return taken
}

// namesEnding lists a folder, which may be missing.
func namesEnding(dir, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lists.Filter(engine.Map(entries, fs.DirEntry.Name), func(name string) bool { return strings.HasSuffix(name, suffix) }), err
}

// batchWriter writes a piece of changes. Each batch is its width, its number of rows and its size, and then its bytes.
type batchWriter struct{ out io.Writer }

type batchHeader struct{ Width, Count, Size int64 }

func (w batchWriter) Write(batch *value.Batch) error {
	if err := binary.Write(w.out, binary.BigEndian, batchHeader{int64(batch.Width), int64(batch.Count), int64(len(batch.Data))}); err != nil {
		return err
	}
	_, err := w.out.Write(batch.Data)
	return err
}

func (batchWriter) Close() error { return nil }

// readBatches visits the rows that a batchWriter has written.
func readBatches(path string, visit func(value.Row) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var batch value.Batch
	for {
		var header batchHeader
		if err := binary.Read(file, binary.BigEndian, &header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		batch = value.Batch{Width: int(header.Width), Count: int(header.Count), Data: slices.Grow(batch.Data[:0], int(header.Size))[:header.Size]}
		if _, err := io.ReadFull(file, batch.Data); err != nil {
			return err
		}
		for _, row := range batch.Rows() {
			if err := visit(row); err != nil {
				return err
			}
		}
	}
}
