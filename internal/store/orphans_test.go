package store

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// createUncommittedBlob leaves a blob file as a crash before its commit does, and returns its ID.
func createUncommittedBlob(t *testing.T, s *Store) string {
	t.Helper()
	id := rand.Text()
	file, err := s.blobStorage.create(id)
	requireNoError(t, err)
	requireNoError(t, file.Close())
	return id
}

// reopenWithLog opens and closes the store in directory, and returns the log.
func reopenWithLog(t *testing.T, directory string) (string, error) {
	var log bytes.Buffer
	s, err := OpenSQLite(t.Context(), directory, 1<<20, slog.New(slog.NewTextHandler(&log, nil)))
	if err == nil {
		err = s.Close()
	}
	return log.String(), err
}

// noRemovalStorage simulates a crash between a deletion's commit and the removal of its file.
type noRemovalStorage struct{ blobStorage }

func (noRemovalStorage) remove(string) {}

func TestOpenSQLiteRemovesOnlyOrphans(t *testing.T) {
	directory := t.TempDir()
	s := openStore(t, directory)
	files := s.blobStorage.(fileStorage)
	committedID := createAndStartJob(t, s, "committed", externalBlobRowCount).inputBlobID
	files.markPending(committedID) // a crash just after the commit
	deletedID := createAndStartJob(t, s, "freed", externalBlobRowCount).inputBlobID
	s.blobStorage = noRemovalStorage{files}
	requireNoError(t, s.CancelJob("freed", nil))
	uncommittedID, unknownID := createUncommittedBlob(t, s), rand.Text()
	requireNoError(t, s.Close())
	for _, name := range []string{"notes.txt", unknownID} {
		requireNoError(t, os.WriteFile(files.blobPath(name), []byte("content"), privateFileMode))
	}

	log, err := reopenWithLog(t, directory)
	requireNoError(t, err)
	for name, wantKept := range map[string]bool{committedID: true, "notes.txt": true, unknownID: true, deletedID: false, uncommittedID: false} {
		if _, err := os.Stat(files.blobPath(name)); (err == nil) != wantKept {
			t.Errorf("Stat(%s) = %v, want kept = %t", name, err, wantKept)
		}
		if strings.Contains(log, name) == (name == committedID) {
			t.Errorf("the log must name exactly the unreferenced files, and is wrong for %s:\n%s", name, log)
		}
	}
	if markers, err := os.ReadDir(files.pendingDirectory); err != nil || len(markers) > 0 {
		t.Errorf("pending markers = %v (%v), want none", markers, err)
	}
}

func TestOpenSQLiteKeepsBlobsOfReplacedDatabase(t *testing.T) {
	for _, test := range []struct {
		name      string
		replace   func(path string, backup []byte) error
		wantError bool
	}{
		{"missing", func(string, []byte) error { return nil }, true},
		{"zero length", func(path string, _ []byte) error { return os.WriteFile(path, nil, privateFileMode) }, true},
		{"no schema", func(path string, _ []byte) error {
			db, err := sql.Open("sqlite", path)
			if err != nil {
				return err
			}
			_, err = db.Exec(`PRAGMA journal_mode = wal`)
			return errors.Join(err, db.Close())
		}, true},
		{"older backup", func(path string, backup []byte) error { return os.WriteFile(path, backup, privateFileMode) }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			directory := t.TempDir()
			path := filepath.Join(directory, "latentd.db")
			requireNoError(t, openStore(t, directory).Close())
			backup, err := os.ReadFile(path)
			requireNoError(t, err)
			s := openStore(t, directory)
			attempt := createAndStartJob(t, s, "job", externalBlobRowCount)
			requireNoError(t, s.Close())
			requireNoError(t, os.Rename(path, path+".saved"))
			requireNoError(t, test.replace(path, backup))

			for range 2 {
				_, err := reopenWithLog(t, directory)
				if !test.wantError {
					requireNoError(t, err)
				} else if err == nil || !strings.Contains(err.Error(), "missing or empty") {
					t.Fatalf("OpenSQLite error = %v, want a startup error", err)
				}
			}
			if _, err := os.Stat(path); test.name == "missing" && !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a failed start created the database: Stat error = %v", err)
			}
			requireNoError(t, os.Rename(path+".saved", path))
			_, err = openStore(t, directory).LoadInput(t.Context(), attempt)
			requireNoError(t, err)
		})
	}
}
