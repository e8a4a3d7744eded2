package store

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
)

// chunkBytes is the size of every chunk but the last, which is shorter and may be empty.
const chunkBytes = 1 << 20

// chunkStorage implements blobStorage with PostgreSQL rows. Each chunk commits separately, so a large upload does not
// hold the write lock.
type chunkStorage struct{ db database }

func (c chunkStorage) create(id string) (io.WriteCloser, error) {
	return &chunkWriter{db: c.db, id: id, chunk: make([]byte, 0, chunkBytes)}, nil
}

func (c chunkStorage) open(ctx context.Context, id string) (io.ReadCloser, error) {
	return io.NopCloser(&chunkReader{ctx: ctx, db: c.db, id: id}), nil
}

func (c chunkStorage) remove(id string) {
	_, _ = c.db.exec(`DELETE FROM blob_chunks WHERE blob = $1`, id)
}

// Chunks need no pending marker: they are backed up and restored together with the rows that reference them.
func (chunkStorage) markPending(string)  {}
func (chunkStorage) clearPending(string) {}

// removeStaleContent skips blobs with chunks from the last hour, which another replica may still be writing.
func (c chunkStorage) removeStaleContent() error {
	_, err := c.db.exec(`DELETE FROM blob_chunks WHERE blob IN (SELECT blob FROM blob_chunks
		WHERE NOT EXISTS (SELECT 1 FROM blobs WHERE id = blob) GROUP BY blob HAVING MAX(created_at) < now() - interval '1 hour')`)
	return err
}

type chunkWriter struct {
	db         database
	id         string
	chunkIndex int
	chunk      []byte
	err        error
}

func (w *chunkWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && w.err == nil {
		copyCount := min(len(p)-written, chunkBytes-len(w.chunk))
		w.chunk, written = append(w.chunk, p[written:written+copyCount]...), written+copyCount
		if len(w.chunk) == chunkBytes {
			w.flush()
		}
	}
	return written, w.err
}

func (w *chunkWriter) flush() {
	_, w.err = w.db.exec(`INSERT INTO blob_chunks (blob, number, content) VALUES ($1, $2, $3)`, w.id, w.chunkIndex, w.chunk)
	w.chunkIndex, w.chunk = w.chunkIndex+1, w.chunk[:0]
}

func (w *chunkWriter) Close() error {
	if w.err == nil {
		w.flush()
	}
	return w.err
}

type chunkReader struct {
	ctx         context.Context
	db          database
	id          string
	chunkIndex  int
	unread      []byte
	isLastChunk bool
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.isLastChunk {
			return 0, io.EOF
		}
		err := r.db.scanRow(r.ctx, []any{&r.unread}, `SELECT content FROM blob_chunks WHERE blob = $1 AND number = $2`, r.id, r.chunkIndex)
		if errors.Is(err, sql.ErrNoRows) {
			return 0, fs.ErrNotExist
		} else if err != nil {
			return 0, err
		}
		r.chunkIndex, r.isLastChunk = r.chunkIndex+1, len(r.unread) < chunkBytes
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
