package store

import (
	"context"
	"database/sql"
	"errors"
)

type transaction struct {
	sqlTx   *sql.Tx
	ctx     context.Context
	replica *replicaState
	// deletedBlobIDs lists the external blobs to remove after the commit.
	deletedBlobIDs []string
	// changedModel is the model name to invalidate in the cache after the commit, or empty.
	changedModel string
}

// write calls apply in a transaction, and may call it again after a rollback. It takes no context: a write completes
// even if its client disconnects, so that the caller always knows the outcome.
func (s *Store) write(apply func(*transaction) error) error {
	if s.diskReserve.allocate() != nil {
		s.truncateWAL()
		if err := s.diskReserve.allocate(); err != nil {
			return wrapOutageError(err)
		}
	}
	err := s.runTransaction(apply)
	if errors.Is(err, errNoSpace) {
		s.truncateWAL() // frees space for the client's retry
	}
	return err
}

// writeUsingReserve is like write, but releases the disk reserve and retries if the disk is full. It is for deletions,
// promotions and job status changes.
func (s *Store) writeUsingReserve(apply func(*transaction) error) error {
	err := s.runTransaction(apply)
	if errors.Is(err, errNoSpace) && s.diskReserve != nil {
		s.diskReserve.release()
		s.truncateWAL()
		err = s.runTransaction(apply)
	}
	return err
}

func (s *Store) runTransaction(apply func(*transaction) error) error {
	ctx, cancel := s.writer.withTimeout(context.Background())
	defer cancel()
	return wrapOutageError(retryRejected(ctx, func() error { return s.tryTransaction(ctx, apply) }))
}

func (s *Store) tryTransaction(ctx context.Context, apply func(*transaction) error) error {
	sqlTx, err := s.writer.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer sqlTx.Rollback() //nolint:errcheck // after a commit there is nothing to undo
	tx := &transaction{sqlTx: sqlTx, ctx: ctx, replica: s.replica}
	if err := tx.acquireWriteLock(); err != nil {
		return err
	}
	if err := apply(tx); err != nil {
		return err
	}
	if err := tx.recordModelChange(); err != nil {
		return err
	}
	for _, id := range tx.deletedBlobIDs {
		s.blobStorage.markPending(id)
	}
	if err := sqlTx.Commit(); err != nil {
		return err
	}
	if tx.changedModel != "" {
		changes := map[string]int64{tx.changedModel: maxSequenceNumber}
		s.invalidateModels(func(name string) int64 { return changes[name] })
	}
	for _, id := range tx.deletedBlobIDs {
		s.backgroundTasks.Go(func() { s.blobStorage.remove(id) }) // a large file takes longer to remove than a commit takes
	}
	return nil
}

func (tx *transaction) Exec(query string, args ...any) (sql.Result, error) {
	return tx.sqlTx.ExecContext(tx.ctx, query, args...)
}

func (tx *transaction) QueryRow(query string, args ...any) *sql.Row {
	return tx.sqlTx.QueryRowContext(tx.ctx, query, args...)
}

func (tx *transaction) scanRow(ctx context.Context, destinations []any, query string, args ...any) error {
	return tx.sqlTx.QueryRowContext(ctx, query, args...).Scan(destinations...)
}

func (tx *transaction) scanRows(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.sqlTx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	return scanAll(rows, scan)
}

// nextSequenceNumber increments the global counter that orders submissions, promotions and model changes.
func (tx *transaction) nextSequenceNumber() (sequenceNumber int64, err error) {
	err = tx.QueryRow(`UPDATE tickets SET last_ticket = last_ticket + 1 RETURNING last_ticket`).Scan(&sequenceNumber)
	return sequenceNumber, err
}
