package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"
)

const (
	// EntityWriterCount is the number of concurrent calls of WriteEntities that do not wait for a connection.
	EntityWriterCount = 3
	// entityWriteTimeout allows for the models that a write fits while it holds its locks.
	entityWriteTimeout = 2 * time.Minute
)

// EntityChanges is what one transaction writes.
type EntityChanges struct {
	Heads             []Head
	Segments          []Segment
	Snapshots, Models []EntityBlob
	// Truncations delete the segments that are before both LastTime and EndRow.
	Truncations   []Segment
	Incidents     []Incident
	Notifications []Notification
	// RemovedIDs lists the entities to delete. Their incidents remain.
	RemovedIDs []int64
}

// Segment is a run of rows of an entity's observation log.
type Segment struct {
	// LastTime is that of its last row, in Unix nanoseconds. EndRow is the index in the log of the row after it.
	EntityID, LastTime, EndRow int64
	Content                    []byte
}

// EntityBlob is an entity's snapshot or model.
type EntityBlob struct {
	EntityID int64
	Content  []byte
}

// WriteEntities calls prepare once, and stores its changes to the given entities atomically. The caller must not write one
// entity concurrently. With PostgreSQL, the heads of only those entities are locked first, and prepare receives the version
// of each that exists. With SQLite, versions is nil, and prepare runs outside the transaction.
func (s *Store) WriteEntities(ids []int64, prepare func(versions map[int64]int64) (*EntityChanges, error)) error {
	if s.IsShared() {
		return wrapOutageError(s.writeLockedEntities(ids, prepare))
	}
	changes, err := prepare(nil)
	if err != nil {
		return err
	}
	apply := func(tx *transaction) error { return s.applyEntityChanges(tx, changes) }
	switch {
	case len(changes.RemovedIDs) > 0:
		return s.writeUsingReserve(apply)
	case len(changes.Heads) > 0:
		return s.write(apply)
	}
	return nil
}

func (s *Store) writeLockedEntities(ids []int64, prepare func(versions map[int64]int64) (*EntityChanges, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), entityWriteTimeout)
	defer cancel()
	var tx *transaction
	var versions map[int64]int64
	err := retryRejected(ctx, func() (err error) {
		tx, versions, err = s.lockEntities(ctx, ids)
		return err
	})
	if err != nil {
		return err
	}
	defer tx.sqlTx.Rollback() //nolint:errcheck // it does nothing after a commit
	changes, err := prepare(versions)
	if err != nil {
		return err
	}
	if err := s.applyEntityChanges(tx, changes); err != nil {
		return err
	}
	return tx.sqlTx.Commit()
}

// lockEntities begins a transaction that locks the heads of ids. It locks them in order, which prevents deadlocks.
func (s *Store) lockEntities(ctx context.Context, ids []int64) (*transaction, map[int64]int64, error) {
	sqlTx, err := s.replica.entityPool.BeginTx(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	tx, versions := &transaction{sqlTx: sqlTx, ctx: ctx, replica: s.replica}, make(map[int64]int64, len(ids))
	// The idle timeout releases the locks of a replica that is suspended or disconnected. A cached plan from when the
	// table was small would scan all of it.
	_, err = tx.Exec(`SELECT set_config('idle_in_transaction_session_timeout', '60s', true), set_config('enable_seqscan', 'off', true)`)
	if err == nil {
		var id, version int64
		err = tx.scanRows(ctx, func(rows *sql.Rows) error {
			err := rows.Scan(&id, &version)
			versions[id] = version
			return err
		}, `SELECT entity_id, version FROM monitor_heads WHERE entity_id = ANY ($1::bigint[]) ORDER BY entity_id FOR UPDATE`, ids)
	}
	if err != nil {
		_ = sqlTx.Rollback() // err is the cause
		return nil, nil, err
	}
	return tx, versions, nil
}

const replaceContent = `ON CONFLICT (entity_id) DO UPDATE SET content = excluded.content`

var (
	updateHeads = newBulkUpdate("monitor_heads",
		"version bigint, status bigint, seen_at bigint, stale_after bigint, score float8, content bytea, entity_id bigint")
	insertSegments   = newBulkInsert("monitor_segments", "entity_id bigint, last_time bigint, end_row bigint, content bytea", "")
	upsertSnapshots  = newBulkInsert("monitor_snapshots", "entity_id bigint, content bytea", replaceContent)
	upsertModels     = newBulkInsert("monitor_models", "entity_id bigint, content bytea", replaceContent)
	truncateSegments = bulkStatement{
		sqlite: `DELETE FROM monitor_segments WHERE entity_id = ? AND last_time < ? AND end_row < ?`,
		postgres: `DELETE FROM monitor_segments s USING unnest($1::bigint[], $2::bigint[], $3::bigint[]) r (entity_id, last_time, end_row)
			WHERE s.entity_id = r.entity_id AND s.entity_id = ANY ($1::bigint[]) AND s.last_time < r.last_time AND s.end_row < r.end_row`,
	}
)

func (s *Store) applyEntityChanges(tx *transaction, changes *EntityChanges) error {
	// CreateEntities reads the entity count under the write lock. SetIncidentFeedback takes that lock before an incident's,
	// so the other order could deadlock.
	if len(changes.RemovedIDs) > 0 {
		if err := tx.acquireWriteLock(); err != nil {
			return err
		}
	}
	slices.SortFunc(changes.Heads, func(a, b Head) int { return cmp.Compare(a.EntityID, b.EntityID) }) // visits each page once
	listBlob := func(b *EntityBlob) []any { return []any{b.EntityID, b.Content} }
	for _, apply := range []func() error{
		func() error {
			return tx.execBulk(updateHeads, changes.Heads, func(h *Head) []any {
				return []any{h.Version, int64(h.Status), h.SeenAt, h.StaleAfter.Microseconds(), h.Score, h.Content, h.EntityID}
			})
		},
		func() error {
			return tx.execBulk(insertSegments, changes.Segments, func(s *Segment) []any { return []any{s.EntityID, s.LastTime, s.EndRow, s.Content} })
		},
		func() error {
			return tx.execBulk(truncateSegments, changes.Truncations, func(s *Segment) []any { return []any{s.EntityID, s.LastTime, s.EndRow} })
		},
		func() error { return tx.execBulk(upsertSnapshots, changes.Snapshots, listBlob) },
		func() error { return tx.execBulk(upsertModels, changes.Models, listBlob) },
		func() error { return tx.saveIncidents(changes.Incidents) },
		func() error { return tx.insertNotifications(changes.Notifications) },
		func() error { return s.removeEntities(tx, changes.RemovedIDs) },
	} {
		if err := apply(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) removeEntities(tx *transaction, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	isListed, list := s.matchList(ids)
	_, err := tx.Exec(`UPDATE monitor_definitions SET entity_count = entity_count - removed.count
		FROM (SELECT monitor_id, COUNT(*) AS count FROM monitor_entities WHERE entity_id`+isListed+`GROUP BY monitor_id) removed
		WHERE id = removed.monitor_id`, list)
	if err != nil {
		return err
	}
	for _, table := range []string{"monitor_entities", "monitor_heads", "monitor_segments", "monitor_snapshots", "monitor_models"} {
		if _, err := tx.Exec(`DELETE FROM `+table+` WHERE entity_id`+isListed, list); err != nil {
			return err
		}
	}
	return nil
}
