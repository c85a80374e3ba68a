package filetarget

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rowferry/rowferry/internal/engine"
)

// join puts the pieces of a first load together. It starts on the first pieces while later ones are still being
// read, so that the commit has little left to do. That is only a guess at the file, and the commit may start again.
type join struct {
	dir string
	// replaced is the file that is there, or nil.
	replaced fs.FileInfo
	format   format
	columns  []engine.Column

	// ahead runs at most one call of extend at a time. The fields below belong to that call until it has been waited for.
	ahead  errgroup.Group
	out    *output
	joiner joiner
	joined []piece
	failed error
}

func newJoin(dir string, replaced fs.FileInfo, f format, columns []engine.Column) *join {
	j := &join{dir: dir, replaced: replaced, format: f, columns: columns}
	j.ahead.SetLimit(1)
	return j
}

// workAhead returns at once. ready gives the pieces that the file is likely to start with.
func (j *join) workAhead(ctx context.Context, ready func() []piece) {
	j.ahead.TryGo(func() error {
		if pieces := ready(); len(pieces) > 0 && j.leadsTo(pieces) {
			j.extend(ctx, pieces)
		}
		return nil
	})
}

// leadsTo reports whether the file so far is the start of one with some pieces.
func (j *join) leadsTo(pieces []piece) bool {
	return j.failed == nil && slices.Equal(j.joined, pieces[:min(len(j.joined), len(pieces))])
}

// extend adds those of some pieces that the file lacks, until one fails or the context ends.
func (j *join) extend(ctx context.Context, pieces []piece) {
	if j.out == nil {
		if j.out, j.failed = createNext(j.dir, j.replaced); j.failed == nil {
			j.joiner, j.failed = j.format.newJoiner(j.out, j.columns)
		}
	}
	for len(j.joined) < len(pieces) && j.failed == nil && ctx.Err() == nil {
		next := pieces[len(j.joined)]
		j.failed, j.joined = j.joiner.Append(next.path), append(j.joined, next)
	}
}

// finish gives the file of just these pieces, which is the caller's from then on.
func (j *join) finish(ctx context.Context, pieces []piece) (*output, error) {
	j.wait()
	if !j.leadsTo(pieces) {
		j.abandon()
	}
	j.extend(ctx, pieces)
	err := cmp.Or(j.failed, ctx.Err())
	if err == nil {
		err = j.joiner.Close()
	}
	if err != nil {
		j.abandon()
		return nil, err
	}
	out := j.out
	j.out, j.joined = nil, nil
	return out, nil
}

// wait returns once no work is being done ahead. It takes nil, as does abandon.
func (j *join) wait() {
	if j != nil {
		_ = j.ahead.Wait() // A failure is in failed.
	}
}

// abandon removes what has been joined.
func (j *join) abandon() {
	if j == nil {
		return
	}
	j.wait()
	if j.out != nil {
		j.out.discard()
	}
	j.out, j.joined, j.failed = nil, nil, nil
}

// readyPieces gives the complete pieces that no unfinished one will come before.
func (t *Table) readyPieces() (ready []piece) {
	complete := t.pieces.completeOf(ofRows)
	if t.ledger.Swept {
		return complete
	}
	byTag := map[int64][]piece{}
	for _, piece := range complete {
		byTag[piece.tag] = append(byTag[piece.tag], piece)
	}
	for _, tag := range t.ledger.LeadingTags() {
		ready = append(ready, byTag[tag]...)
	}
	return ready
}
