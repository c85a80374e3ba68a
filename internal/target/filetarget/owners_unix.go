//go:build unix

package filetarget

import (
	"io/fs"
	"os"
	"syscall"
)

// takeOwners gives a file the user and the group of another, as far as the system allows. It reports whether the group is the same.
func takeOwners(file *os.File, of fs.FileInfo) bool {
	owners, ok := of.Sys().(*syscall.Stat_t)
	if !ok {
		return true
	}
	// Only root may give a file away, but anyone may give it to a group of theirs.
	return file.Chown(int(owners.Uid), int(owners.Gid)) == nil || file.Chown(-1, int(owners.Gid)) == nil
}
