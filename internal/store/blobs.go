package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io"
	"io/fs"
)

// maxInlineBytes is the size of the largest blob that is stored in its row, where it needs no fsync besides the
// commit's. SQLite writes large values about ten times more slowly than the file system does.
const maxInlineBytes = 128 << 10

// blobStorage stores the content of external blobs, which are those larger than maxInlineBytes.
type blobStorage interface {
	// create returns a writer whose content is durable once it has been closed.
	create(id string) (io.WriteCloser, error)
	// open, or a later read, returns fs.ErrNotExist for content that has been removed.
	open(ctx context.Context, id string) (io.ReadCloser, error)
	// remove ignores errors: removeStaleContent or the next start-up removes the leftovers.
	remove(id string)
	// markPending records that the content may be left without a row by a crash, until clearPending or remove.
	// create does so too. Both may fail silently, which can only leave an unreferenced file.
	markPending(id string)
	clearPending(id string)
	// removeStaleContent removes content that a crash left without a row in the blobs table.
	removeStaleContent() error
}

// blobWriter buffers a new blob in memory, and switches to external storage when it exceeds maxInlineBytes.
type blobWriter struct {
	id       string
	size     int64
	inline   []byte
	storage  blobStorage
	external io.WriteCloser
}

func (b *blobWriter) Write(p []byte) (int, error) {
	b.size += int64(len(p))
	if b.size <= maxInlineBytes {
		b.inline = append(b.inline, p...)
		return len(p), nil
	}
	if b.external == nil {
		var err error
		if b.external, err = b.storage.create(b.id); err != nil {
			return 0, err
		}
		if _, err := b.external.Write(b.inline); err != nil {
			return 0, err
		}
		b.inline = nil
	}
	return b.external.Write(p)
}

// writeWithBlob stores the output of encode as a blob, and calls apply in the transaction that inserts the blob's row.
// External content is durable before that transaction begins, so that no row references missing content.
func (s *Store) writeWithBlob(encode func(io.Writer) error, apply func(tx *transaction, blobID string) error) error {
	writer := &blobWriter{id: rand.Text(), storage: s.blobStorage, inline: []byte{}}
	err := encode(writer)
	if writer.external != nil {
		err = errors.Join(err, writer.external.Close())
	}
	isCommitAttempted := false
	err = wrapOutageError(err)
	if err == nil {
		err = s.write(func(tx *transaction) error {
			content := sql.Null[[]byte]{V: writer.inline, Valid: writer.external == nil}
			_, err := tx.Exec(`INSERT INTO blobs (id, size, content) VALUES ($1, $2, $3)`, writer.id, writer.size, content)
			if err == nil {
				err = apply(tx, writer.id)
			}
			isCommitAttempted = err == nil
			return err
		})
	}
	// A commit that reports failure may still be durable, so its content is left to the orphan cleanup.
	if !isCommitAttempted && writer.external != nil {
		s.blobStorage.remove(writer.id)
	}
	if err == nil && writer.external != nil {
		s.blobStorage.clearPending(writer.id)
	}
	return err
}

// readBlob calls decode with the content and size of a blob. It returns fs.ErrNotExist for a deleted blob.
func (s *Store) readBlob[Value any](ctx context.Context, id string, decode func(io.Reader, int64) (Value, error)) (zero Value, _ error) {
	var size int64
	var inline sql.Null[[]byte]
	err := s.reader.scanRow(ctx, []any{&size, &inline}, `SELECT size, content FROM blobs WHERE id = $1`, id)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return zero, fs.ErrNotExist
	case err != nil:
		return zero, err
	case inline.Valid:
		return decode(bytes.NewReader(inline.V), size)
	}
	content, err := s.blobStorage.open(ctx, id)
	if err != nil {
		return zero, err
	}
	defer content.Close()
	return decode(content, size)
}

// deleteBlobIfUnreferenced deletes a blob unless a dataset or a job's blobReference refers to it.
func (tx *transaction) deleteBlobIfUnreferenced(id string) error {
	var isExternal bool
	err := tx.QueryRow(`DELETE FROM blobs WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM datasets WHERE datasets.content = $1)
		AND NOT EXISTS (SELECT 1 FROM loans WHERE blob = $1) RETURNING content IS NULL`, id).Scan(&isExternal)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if isExternal {
		tx.deletedBlobIDs = append(tx.deletedBlobIDs, id)
	}
	return err
}
