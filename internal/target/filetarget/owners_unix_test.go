//go:build unix

package filetarget

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/rowferry/rowferry/internal/base/value"
)

func TestASuccessorHasTheFilesGroupWhileItIsWritten(t *testing.T) {
	groups, err := os.Getgroups()
	if err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		groups = append(groups, os.Getegid()+1)
	}
	groups = slices.DeleteFunc(groups, func(group int) bool { return group == os.Getegid() })
	if len(groups) == 0 {
		t.Skip("this user has no second group to give a file to")
	}
	path := filepath.Join(t.TempDir(), "payroll.csv")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chown(path, -1, groups[0]), os.Chmod(path, 0o640)); err != nil {
		t.Fatal(err)
	}
	replaced, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	out, err := createNext(t.TempDir(), replaced)
	if err != nil {
		t.Fatal(err)
	}
	defer out.discard()
	next, err := out.file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	if group := int(next.Sys().(*syscall.Stat_t).Gid); group != groups[0] || next.Mode() != 0o640 {
		t.Errorf("the group is %d and the mode %v, want %d and %v", group, next.Mode(), groups[0], replaced.Mode())
	}
}

func TestAPieceIsPrivate(t *testing.T) {
	sink := &pieceSink{pieces: &pieces{dir: t.TempDir()}, piece: piece{kind: ofChanges}}
	if err := errors.Join(sink.Load(&value.Batch{}), sink.Finish()); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(sink.path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %+v, %v", info, err)
	}
}
