package store

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// fileBufferBytes combines small writes into one system call.
const fileBufferBytes = 64 << 10

// fileStorage implements blobStorage with one private file for each blob.
//
// While a blob is being created or deleted, an empty file of the same name is in pendingDirectory. Only this marker
// distinguishes a crash's orphan from a valid blob that an older, restored database does not reference.
type fileStorage struct{ directory, pendingDirectory string }

func (f fileStorage) blobPath(id string) string { return filepath.Join(f.directory, id) }

func (f fileStorage) create(id string) (io.WriteCloser, error) {
	f.markPending(id)
	file, err := os.OpenFile(f.blobPath(id), os.O_CREATE|os.O_EXCL|os.O_WRONLY, privateFileMode)
	if err != nil {
		f.clearPending(id)
		return nil, err
	}
	return durableFile{bufio.NewWriterSize(file, fileBufferBytes), file}, nil
}

func (f fileStorage) open(_ context.Context, id string) (io.ReadCloser, error) {
	return os.Open(f.blobPath(id))
}

func (f fileStorage) remove(id string) {
	if err := os.Remove(f.blobPath(id)); err == nil || errors.Is(err, fs.ErrNotExist) {
		f.clearPending(id)
	}
}

func (f fileStorage) markPending(id string) {
	_ = os.WriteFile(filepath.Join(f.pendingDirectory, id), nil, privateFileMode)
}

func (f fileStorage) clearPending(id string) { _ = os.Remove(filepath.Join(f.pendingDirectory, id)) }

// removeStaleContent does nothing: removeOrphans runs at start-up, when no blob is being written.
func (fileStorage) removeStaleContent() error { return nil }

type durableFile struct {
	*bufio.Writer
	file *os.File
}

// Close flushes and syncs the file and its directory entry. On macOS, File.Sync uses F_FULLFSYNC.
func (d durableFile) Close() error {
	if err := errors.Join(d.Flush(), d.file.Sync(), d.file.Close()); err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(d.file.Name()))
}
