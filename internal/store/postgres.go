package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

const (
	connectTimeout = 5 * time.Second
	// queryTimeout allows for the largest document. backgroundQueryTimeout detects an outage well before a lease expires.
	queryTimeout           = 30 * time.Second
	backgroundQueryTimeout = 3 * time.Second
	// backgroundConnections serve River, lease renewal and polling.
	backgroundConnections = 3
)

// replicaState is the state of a store whose PostgreSQL database is shared with other replicas.
type replicaState struct {
	// backgroundDB is a separate pool, so that request load cannot delay lease renewal.
	backgroundDB database
	// entityPool serves WriteEntities, which does not take the write lock.
	entityPool  *sql.DB
	riverDriver *riverdatabasesql.Driver
	riverClient *river.Client[*sql.Tx]

	// mutex guards lastSeenSequenceNumber, up to which the cache has applied model changes.
	mutex                  sync.Mutex
	lastSeenSequenceNumber int64
}

// errInvalidURL does not quote the URL, because any part of a malformed URL may be the password.
var errInvalidURL = errors.New("this is not a PostgreSQL URL: write postgres://user:password@host:5432/database, " +
	"with any special characters of the password percent-encoded")

// OpenPostgres opens the store in the database at url, which replicas may share, and creates or migrates its tables.
// cacheBytes limits the memory of cached models.
func OpenPostgres(ctx context.Context, url string, cacheBytes int, log *slog.Logger) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	// With an unescaped @ or /, the end of a password is parsed as the host or the database, which errors would quote.
	if err != nil || strings.Contains(config.ConnConfig.Host+config.ConnConfig.Database, "@") {
		return nil, errInvalidURL
	}
	config.MaxConns, config.MinConns = 1, 0
	connection := config.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, connectTimeout)
	connection.RuntimeParams["application_name"] = cmp.Or(connection.RuntimeParams["application_name"], "latentd")
	configureSessions(&connection.Config, url)

	s := &Store{log: log, cache: newModelCache(cacheBytes)}
	s.reader = database{s.registerPool(stdlib.OpenDB(*connection), maxReadConnections), queryTimeout}
	s.writer = database{s.registerPool(stdlib.OpenDB(*connection), 1), queryTimeout}
	s.replica = &replicaState{backgroundDB: database{s.registerPool(stdlib.OpenDB(*connection), backgroundConnections), backgroundQueryTimeout}}
	s.replica.entityPool = s.registerPool(stdlib.OpenDB(*connection), EntityWriterCount)
	s.blobStorage = chunkStorage{s.reader}
	if err := s.connectPostgres(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

type poolCloser struct{ *pgxpool.Pool }

func (p poolCloser) Close() error {
	p.Pool.Close()
	return nil
}

func (s *Store) connectPostgres(ctx context.Context, config *pgxpool.Config) error {
	listener, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, poolCloser{listener})
	s.replica.riverDriver = riverdatabasesql.NewWithPgxListener(s.replica.backgroundDB.pool, listener)
	if err := s.migratePostgres(ctx); err != nil {
		return err
	}
	if s.replica.riverClient, err = river.NewClient(s.replica.riverDriver, newRiverConfig(slog.New(slog.DiscardHandler))); err != nil {
		return err
	}
	return s.reader.scanRow(ctx, []any{&s.replica.lastSeenSequenceNumber}, `SELECT last_ticket FROM tickets`)
}

// acquireWriteLock serializes PostgreSQL write transactions, so that sequence numbers commit in order, as in SQLite.
// The idle timeout releases the lock of a replica that is suspended or disconnected.
func (tx *transaction) acquireWriteLock() error {
	if tx.replica == nil {
		return nil
	}
	_, err := tx.Exec(`SELECT set_config('idle_in_transaction_session_timeout', '10s', true) FROM tickets FOR UPDATE`)
	return err
}
