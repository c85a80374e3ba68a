package filetarget

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/rowferry/rowferry/internal/state/ledger"
)

// output is a new file in a table's own folder, whose digest is taken as it is written.
type output struct {
	file *os.File
	hash *xxh3.Hasher
	// flushes is nil unless the file is flushed while it is written. unflushed counts the bytes since the last flush began.
	flushes   *errgroup.Group
	unflushed int
}

// A new file's permissions are one of these, less the umask.
const (
	private fs.FileMode = 0o600
	usual   fs.FileMode = 0o666
)

// createOutput gives the file a name that no other has had, and that ends in a suffix.
func createOutput(dir, suffix string, permissions fs.FileMode) (*output, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x%s", ledger.NewID(), suffix)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return nil, err
	}
	return &output{file: file, hash: xxh3.New()}, nil
}

// nextSuffix ends the name of a file that is built and waits to be moved.
const nextSuffix = ".next"

// createNext is for a file that will be kept. It is flushed as it grows, so that keep has little left to wait for.
// If it will replace another, it has that one's owners and permissions before it has any row.
func createNext(dir string, replaced fs.FileInfo) (*output, error) {
	permissions := usual
	if replaced != nil {
		permissions = private
	}
	out, err := createOutput(dir, nextSuffix, permissions)
	if err != nil {
		return nil, err
	}
	if replaced != nil {
		permissions = replaced.Mode().Perm()
		if !takeOwners(out.file, replaced) {
			// Another group gets no more than everybody has.
			permissions = permissions&^0o070 | permissions&0o007<<3
		}
		// Not every file system has permissions.
		_ = out.file.Chmod(permissions)
	}
	out.flushes = &errgroup.Group{}
	out.flushes.SetLimit(1)
	return out, nil
}

const flushBytes = 32 << 20

func (o *output) Write(data []byte) (int, error) {
	_, _ = o.hash.Write(data) // It cannot fail.
	o.unflushed += len(data)
	if o.flushes != nil && o.unflushed >= flushBytes && o.flushes.TryGo(o.file.Sync) {
		o.unflushed = 0
	}
	return o.file.Write(data)
}

func (o *output) digest() string { return spellDigest(o.hash) }

// discard removes a file that will not be completed.
func (o *output) discard() {
	_, _ = o.file.Close(), os.Remove(o.file.Name()) // The next run removes what is left.
}

// keep completes a file of createNext, so that it survives a power cut.
func (o *output) keep() error {
	// A failed write is reported to only one flush, which may have been an earlier one.
	if err := errors.Join(o.flushes.Wait(), o.file.Sync(), o.file.Close()); err != nil {
		return err
	}
	syncFolder(filepath.Dir(o.file.Name()))
	return nil
}

// syncFolder makes the names in a folder last, where the system needs that and can do it.
func syncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}

func spellDigest(hash *xxh3.Hasher) string { return fmt.Sprintf("%x", hash.Sum128().Bytes()) }

func digestOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := xxh3.New()
	_, err = io.Copy(hash, file)
	return spellDigest(hash), err
}
