// Package store persists jobs, datasets, versioned models and monitors in SQLite or PostgreSQL, and caches decoded models.
// Each exported method runs its own transaction, and its writes are durable when it returns. Write transactions, except
// those of WriteEntities, are serialized in both databases, which use the same SQL except in their setup code, in bulk
// statements and in the code for replicas.
package store

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// pingTimeout bounds a readiness check.
const pingTimeout = 2 * time.Second

// Store is safe for concurrent use.
type Store struct {
	log            *slog.Logger
	reader, writer database
	blobStorage    blobStorage
	cache          *modelCache
	diskReserve    *diskReserve  // nil with PostgreSQL
	replica        *replicaState // nil with SQLite

	// statements holds the *sql.Stmt of each query that scanPrepared has run.
	statements sync.Map

	backgroundTasks sync.WaitGroup
	closers         []io.Closer
}

// Close releases the database.
func (s *Store) Close() (err error) {
	s.backgroundTasks.Wait()
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// registerPool limits pool to connectionCount connections, and registers it for Close.
func (s *Store) registerPool(pool *sql.DB, connectionCount int) *sql.DB {
	pool.SetMaxOpenConns(connectionCount)
	pool.SetMaxIdleConns(connectionCount)
	s.closers = append(s.closers, pool)
	return pool
}

// IsShared reports whether other processes may be using the store.
func (s *Store) IsShared() bool { return s.replica != nil }

// Ping returns an error unless the database responds and, with PostgreSQL, accepts writes.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if s.IsShared() {
		return s.checkWritable(ctx)
	}
	return s.reader.scanRow(ctx, []any{new(int64)}, `SELECT last_ticket FROM tickets`)
}

// database is a connection pool whose methods apply a timeout and wrapOutageError.
type database struct {
	pool *sql.DB
	// timeout limits each PostgreSQL statement or transaction. With SQLite it is 0, for no limit.
	timeout time.Duration
}

func (d database) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, d.timeout)
}

// scanRows calls scan for each row.
func (d database) scanRows(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	rows, err := d.pool.QueryContext(ctx, query, args...)
	if err == nil {
		err = scanAll(rows, scan)
	}
	return wrapOutageError(err)
}

// scanRow scans the first row of query into destinations. It returns sql.ErrNoRows if there is none.
func (d database) scanRow(ctx context.Context, destinations []any, query string, args ...any) error {
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	return wrapOutageError(d.pool.QueryRowContext(ctx, query, args...).Scan(destinations...))
}

func (d database) exec(query string, args ...any) (sql.Result, error) {
	ctx, cancel := d.withTimeout(context.Background())
	defer cancel()
	return d.execContext(ctx, query, args...)
}

func (d database) execContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = retryRejected(ctx, func() (err error) {
		result, err = d.pool.ExecContext(ctx, query, args...)
		return err
	})
	return result, wrapOutageError(err)
}

func scanAll(rows *sql.Rows, scan func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// affectedAnyRow reports whether the statement that returned result and err affected any row.
func affectedAnyRow(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

// A querier is a database or a transaction.
type querier interface {
	scanRows(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error
	scanRow(ctx context.Context, destinations []any, query string, args ...any) error
}

// collectRows returns one Item per row of query. scanTargets returns pointers to an item's fields in column order.
func collectRows[Item any](ctx context.Context, db querier, scanTargets func(*Item) []any, query string, args ...any) ([]Item, error) {
	var items []Item
	err := db.scanRows(ctx, func(rows *sql.Rows) error {
		items = append(items, *new(Item))
		return rows.Scan(scanTargets(&items[len(items)-1])...)
	}, query, args...)
	return items, err
}
