package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

const (
	privateDirectoryMode = 0o700
	privateFileMode      = 0o600
	maxReadConnections   = 4

	// synchronous(full) makes each commit durable; auto_vacuum(full) frees the space of deleted rows.
	// On macOS only F_FULLFSYNC flushes the drive's cache, and other systems ignore the two fullfsync pragmas.
	writerOptions = "_txlock=immediate&_auto_vacuum=full&_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)" +
		"&_pragma=synchronous(full)&_pragma=foreign_keys(on)&_pragma=journal_size_limit(16777216)" + commonOptions
	readerOptions = "_pragma=busy_timeout(5000)&_pragma=query_only(on)" + commonOptions
	// temp_store(memory) keeps statement journals and sorts out of the system's temporary directory, which may not exist.
	// Whichever connection closes last runs a checkpoint, so the readers need fullfsync too.
	commonOptions = "&_pragma=temp_store(memory)&_pragma=fullfsync(on)&_pragma=checkpoint_fullfsync(on)"
)

// OpenSQLite opens or creates the store in directory, which it locks until Close. After a crash, it requeues running
// jobs and removes orphaned blob files. cacheBytes limits the memory of cached models.
func OpenSQLite(ctx context.Context, directory string, cacheBytes int, log *slog.Logger) (*Store, error) {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	files := fileStorage{filepath.Join(directory, "blobs"), filepath.Join(directory, "pending")}
	if err := os.MkdirAll(files.directory, privateDirectoryMode); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(directory, "lock"), flock.SetPermissions(privateFileMode))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another latentd is using %s: stop it, or choose another directory", directory)
	}

	s := &Store{log: log, blobStorage: files, cache: newModelCache(cacheBytes), closers: []io.Closer{lock},
		diskReserve: &diskReserve{path: filepath.Join(directory, "reserve")}}
	s.diskReserve.release() // allows start-up on a full disk
	if err := s.connectSQLite(ctx, filepath.Join(directory, "latentd.db"), files); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	_ = s.diskReserve.allocate() // after an error, the next write retries
	return s, nil
}

func (s *Store) connectSQLite(ctx context.Context, path string, files fileStorage) error {
	if err := os.MkdirAll(files.pendingDirectory, privateDirectoryMode); err != nil {
		return err
	}
	// This check precedes the first connection, which would create the file or discard an empty file's write-ahead log.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := files.checkNoBlobs(path); err != nil {
			return err
		}
	}
	// SQLite would create the file readable by all. Its journal files copy this one's permissions.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, privateFileMode)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	open := func(options string, connectionCount int) (*sql.DB, error) {
		pool, err := sql.Open("sqlite", formatSQLiteURI(filepath.ToSlash(path), options))
		if err != nil {
			return nil, err
		}
		return s.registerPool(pool, connectionCount), nil
	}
	// SQLite allows one writer. With one connection, writers queue in Go instead of sleeping and retrying.
	if s.writer.pool, err = open(writerOptions, 1); err != nil {
		return err
	}
	if s.reader.pool, err = open(readerOptions, maxReadConnections); err != nil {
		return err
	}
	var hasSchema bool
	if err := s.writer.scanRow(ctx, []any{&hasSchema}, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'blobs')`); err != nil {
		return err
	}
	if !hasSchema {
		if err := files.checkNoBlobs(path); err != nil {
			return err
		}
	}
	if err := applyMigrations(ctx, goose.DialectSQLite3, s.writer.pool, "migrations"); err != nil {
		return err
	}
	return s.recoverFromCrash(ctx, files)
}

// formatSQLiteURI returns the URI of an absolute, slash-separated path (https://sqlite.org/uri.html, section 3.1).
// A Windows drive letter needs a leading slash, or SQLite parses it as the authority.
func formatSQLiteURI(path, options string) string {
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	uri := url.URL{Scheme: "file", Path: path, RawQuery: options}
	return uri.String()
}

// truncateWAL checkpoints and truncates SQLite's write-ahead log, which frees the disk space of deleted rows. It
// ignores errors, since a failed checkpoint loses no data.
func (s *Store) truncateWAL() {
	if !s.IsShared() {
		_, _ = s.writer.exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	}
}

func (s *Store) recoverFromCrash(ctx context.Context, files fileStorage) error {
	referencedIDs, err := collectRows(ctx, s.reader, scanSingleColumn[string], `SELECT id FROM blobs WHERE content IS NULL`)
	if err != nil {
		return err
	}
	if err := files.removeOrphans(referencedIDs, s.log); err != nil {
		return err
	}
	interrupted, err := s.ListQueueEntries(ctx, Running)
	for _, entry := range interrupted {
		err = errors.Join(err, s.recoverJob(entry))
	}
	return err
}
