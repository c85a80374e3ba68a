package filetarget

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPrivateFilesSuccessorIsPrivateWhileItIsWritten(t *testing.T) {
	table := &Table{workDir: t.TempDir()}
	path := filepath.Join(t.TempDir(), "private.csv")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	private, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	out, err := table.writeNext(private, func(out *output) error {
		next, err := out.file.Stat()
		if err == nil && next.Mode() != private.Mode() {
			t.Errorf("the rows would be written to a file with the mode %v", next.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	out.discard()
}
