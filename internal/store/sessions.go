package store

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes of statements that PostgreSQL rejects without effect.
const (
	readOnlyTransaction = "25006"
	lockNotAvailable    = "55P03"
)

// lockRetryDelay keeps a very short lock_timeout from causing a busy loop.
const lockRetryDelay = 20 * time.Millisecond

// configureSessions makes the connections of config, which was parsed from url, writable and READ COMMITTED.
func configureSessions(config *pgconn.Config, url string) {
	// pgx leaves ValidateConnect nil both by default and for an explicit target_session_attrs=any.
	isExplicit := config.ValidateConnect != nil || strings.Contains(url, "target_session_attrs") || os.Getenv("PGTARGETSESSIONATTRS") != ""
	if !isExplicit {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}

	// A session can stay read-only for its lifetime. Returning false closes it, so that the pool opens another.
	keepsConnection := config.OnPgError
	config.OnPgError = func(connection *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != readOnlyTransaction && keepsConnection(connection, err)
	}

	// A transaction that has waited for acquireWriteLock must see the previous one's commit. The session default also
	// covers single statements and River's transactions. Connection poolers reject it as a start-up parameter.
	config.AfterConnect = func(ctx context.Context, connection *pgconn.PgConn) error {
		return connection.Exec(ctx, `SET default_transaction_isolation = 'read committed'`).Close()
	}
}

// retryRejected calls write again after a lock timeout, until ctx ends, and after a read-only error, once for each
// connection that a pool can hold. With PostgreSQL, ctx must have a deadline.
func retryRejected(ctx context.Context, write func() error) error {
	for readOnlyCount := 0; ; {
		err := write()
		rejection, ok := errors.AsType[*pgconn.PgError](err)
		switch {
		case ok && rejection.Code == readOnlyTransaction && readOnlyCount < maxReadConnections:
			readOnlyCount++
		case ok && rejection.Code == lockNotAvailable:
			select {
			case <-ctx.Done():
				return err
			case <-time.After(lockRetryDelay):
			}
		default:
			return err
		}
	}
}

// checkWritable runs an UPDATE that matches no row, which a read-only session rejects and no row lock delays.
func (s *Store) checkWritable(ctx context.Context) error {
	// The writer's only connection may be in a long transaction, so it is used only when it has to be reopened.
	db := s.reader
	if s.writer.pool.Stats().OpenConnections == 0 {
		db = s.writer
	}
	_, err := db.execContext(ctx, `UPDATE tickets SET last_ticket = last_ticket WHERE false`)
	return err
}
