package filetarget

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowferry/rowferry/internal/base/value"
	"github.com/rowferry/rowferry/internal/engine"
	"github.com/rowferry/rowferry/internal/job"
)

func TestAJoinHasJustTheFinalPiecesWhateverWasGuessed(t *testing.T) {
	f, err := newFormat(job.FormatCSV, job.CSV{}, ".csv")
	if err != nil {
		t.Fatal(err)
	}
	// Each letter is a piece with that one row, and the file of x is missing.
	from := t.TempDir()
	piecesOf := func(letters string) (all []piece) {
		for _, letter := range letters {
			all = append(all, piece{path: filepath.Join(from, string(letter))})
		}
		return all
	}
	for _, p := range piecesOf("abcd") {
		if err := os.WriteFile(p.path, []byte(filepath.Base(p.path)+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, guess := range []string{"", "a", "abc", "abcd", "b", "ac", "ax"} {
		for _, ctx := range []context.Context{t.Context(), stopped} {
			j := newJoin(t.TempDir(), nil, f, []engine.Column{f.Column("name", value.AnyText, true)})
			j.workAhead(ctx, func() []piece { return piecesOf(guess) })
			out, err := j.finish(t.Context(), piecesOf("abc"))
			if err != nil {
				t.Fatalf("after guessing %q: %v", guess, err)
			}
			text, err := os.ReadFile(out.file.Name())
			out.discard()
			if left, _ := os.ReadDir(j.dir); string(text) != "name\na\nb\nc\n" || len(left) > 0 || err != nil {
				t.Errorf("after guessing %q, the file is %q and %v is left: %v", guess, text, left, err)
			}
		}
	}
}
