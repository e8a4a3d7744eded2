package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"slices"
)

// blobIDPattern matches the output of crypto/rand.Text: at least 26 characters of the base32 alphabet.
var blobIDPattern = regexp.MustCompile(`^[A-Z2-7]{26,}$`)

func isBlobFile(entry fs.DirEntry) bool {
	return !entry.IsDir() && blobIDPattern.MatchString(entry.Name())
}

// checkNoBlobs returns an error if blob files exist, which means that a new database at databasePath would replace a lost one.
func (f fileStorage) checkNoBlobs(databasePath string) error {
	entries, err := os.ReadDir(f.directory)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, isBlobFile) {
		return fmt.Errorf("the database %s is missing or empty, but %s contains blobs: "+
			"restore the database, or move that directory away to start with an empty store", databasePath, f.directory)
	}
	return nil
}

// removeOrphans removes the blob files that have a pending marker and are not in referencedIDs, and clears the markers.
// It logs every unreferenced file, removed or kept. No blob may be written concurrently.
func (f fileStorage) removeOrphans(referencedIDs []string, log *slog.Logger) error {
	markers, err := os.ReadDir(f.pendingDirectory)
	if err != nil {
		return err
	}
	slices.Sort(referencedIDs)
	isReferenced := func(id string) bool {
		_, found := slices.BinarySearch(referencedIDs, id)
		return found
	}
	for _, marker := range markers {
		if !isBlobFile(marker) {
			continue
		}
		id := marker.Name()
		if !isReferenced(id) {
			if err := os.Remove(f.blobPath(id)); err == nil {
				log.Info("removed an orphaned blob file", "path", f.blobPath(id))
			} else if !errors.Is(err, fs.ErrNotExist) {
				log.Warn("cannot remove an orphaned blob file", "error", err)
				continue
			}
		}
		f.clearPending(id)
	}

	entries, err := os.ReadDir(f.directory)
	for _, entry := range entries {
		if !isReferenced(entry.Name()) {
			log.Warn("kept a file that the database does not reference", "path", f.blobPath(entry.Name()))
		}
	}
	return err
}
