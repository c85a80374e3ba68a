//go:build !unix

package filetarget

import (
	"io/fs"
	"os"
)

// takeOwners has nothing to do on Windows, where a new file takes its rights from its folder.
func takeOwners(*os.File, fs.FileInfo) bool { return true }
