package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"time"
)

// EntityStatus is the state of a monitor's entity. Its values are stored.
type EntityStatus int64

// The statuses.
const (
	EntityWarmingUp EntityStatus = iota
	EntityNormal
	EntityInIncident
	EntityStale
)

// Head is the part of an entity that every write changes.
type Head struct {
	EntityID int64
	// Version counts the writes.
	Version int64
	Status  EntityStatus
	// SeenAt is when the entity last had an observation, in Unix microseconds.
	SeenAt int64
	// StaleAfter is the default time without observations after which the entity is stale, or 0 for never.
	StaleAfter time.Duration
	// Score is the anomaly score of the last observation, or negative if it has none.
	Score   float64
	Content []byte
}

const headColumns = `h.entity_id, h.version, h.status, h.seen_at, h.stale_after * 1000, h.score, h.content`

func (h *Head) scanTargets() []any {
	return []any{&h.EntityID, &h.Version, &h.Status, &h.SeenAt, &h.StaleAfter, &h.Score, &h.Content}
}

// Entity is a head with the entity's identity.
type Entity struct {
	Head
	MonitorID int64
	// Labels is unique within the monitor.
	Labels string
}

const selectEntities = `SELECT ` + headColumns + `, h.monitor_id, e.labels FROM monitor_heads h JOIN monitor_entities e ON e.entity_id = h.entity_id `

func (e *Entity) scanTargets() []any { return append(e.Head.scanTargets(), &e.MonitorID, &e.Labels) }

// FindEntities returns the id of each of labels that the monitor has.
func (s *Store) FindEntities(ctx context.Context, monitorID int64, labels []string) (map[string]int64, error) {
	return s.findEntities(ctx, s.reader, monitorID, labels)
}

func (s *Store) findEntities(ctx context.Context, db querier, monitorID int64, labels []string) (map[string]int64, error) {
	ids := make(map[string]int64, len(labels))
	query := `SELECT e.labels, e.entity_id FROM json_each($1) r CROSS JOIN monitor_entities e WHERE e.monitor_id = $2 AND e.labels = r.value`
	if s.IsShared() { // LIMIT forces a lookup for each item, since the statistics of a new monitor suggest that it is empty
		query = `SELECT r.labels, e.entity_id FROM unnest($1::text[]) r (labels),
			LATERAL (SELECT entity_id FROM monitor_entities WHERE monitor_id = $2 AND labels = r.labels LIMIT 1) e`
	}
	_, list := s.matchList(labels)
	return ids, db.scanRows(ctx, func(rows *sql.Rows) error {
		var text string
		var id int64
		err := rows.Scan(&text, &id)
		ids[text] = id
		return err
	}, query, list, monitorID)
}

// ErrMonitorDeleted is returned for a write to a monitor that has been deleted.
var ErrMonitorDeleted = errors.New("the monitor has been deleted")

var (
	insertEntities = newBulkInsert("monitor_entities", "entity_id bigint, monitor_id bigint, labels text", "")
	insertHeads    = newBulkInsert("monitor_heads", "entity_id bigint, monitor_id bigint, seen_at bigint", "")
)

// CreateEntities is FindEntities, but creates the absent entities if the monitor then has at most limit. If it would
// have more, it creates as many as fit if allowsPartial is set, and otherwise none. labels must be distinct.
func (s *Store) CreateEntities(monitorID int64, labels []string, limit int, allowsPartial bool) (ids map[string]int64, err error) {
	err = s.write(func(tx *transaction) (err error) {
		var entityCount int
		err = tx.QueryRow(`SELECT entity_count FROM monitor_definitions WHERE id = $1 AND name IS NOT NULL`, monitorID).Scan(&entityCount)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrMonitorDeleted
		} else if err != nil {
			return err
		}
		if ids, err = s.findEntities(tx.ctx, tx, monitorID, labels); err != nil {
			return err
		}
		absent := slices.DeleteFunc(slices.Clone(labels), func(text string) bool { return ids[text] != 0 })
		availableCount := max(0, limit-entityCount)
		if len(absent) > availableCount && !allowsPartial {
			return nil
		}
		return tx.insertEntities(monitorID, absent[:min(len(absent), availableCount)], ids)
	})
	return ids, err
}

// insertEntities creates an entity for each of labels, and adds it to ids.
func (tx *transaction) insertEntities(monitorID int64, labels []string, ids map[string]int64) error {
	var lastID int64
	if err := tx.QueryRow(`UPDATE monitor_entity_ids SET last_id = last_id + $1 RETURNING last_id`, len(labels)).Scan(&lastID); err != nil {
		return err
	}
	for i, text := range labels {
		ids[text] = lastID - int64(len(labels)-1-i)
	}
	if err := tx.execBulk(insertEntities, labels, func(text *string) []any { return []any{ids[*text], monitorID, *text} }); err != nil {
		return err
	}
	now := nowMicros()
	if err := tx.execBulk(insertHeads, labels, func(text *string) []any { return []any{ids[*text], monitorID, now} }); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE monitor_definitions SET entity_count = entity_count + $2 WHERE id = $1`, monitorID, len(labels))
	return err
}

// EntityQuery selects a page of a monitor's entities, in the order of creation.
type EntityQuery struct {
	MonitorID int64
	// Status is nil for any status.
	Status *EntityStatus
	// Cursor is the last id of the previous page, or 0.
	Cursor int64
	Limit  int
}

// ListEntities returns a page of entities, and whether another follows.
func (s *Store) ListEntities(ctx context.Context, query EntityQuery) ([]Entity, bool, error) {
	return collectPage(ctx, s.reader, query.Limit, (*Entity).scanTargets, selectEntities+`WHERE h.monitor_id = $1 AND h.entity_id > $2
		AND h.status = COALESCE($3, h.status) ORDER BY h.entity_id LIMIT $4`, query.MonitorID, query.Cursor, query.Status, query.Limit+1)
}

// IdleQuery selects the entities that have expired or have just become stale.
type IdleQuery struct {
	MonitorID, Cursor int64
	Limit             int
	Now               time.Time
	// StaleAfter replaces Head.StaleAfter unless it is 0. No entity is stale before that time has passed since StartTime.
	StaleAfter, TTL time.Duration
	StartTime       time.Time
}

// IsExpired reports whether the entity of h has been idle for q.TTL.
func (q *IdleQuery) IsExpired(h *Head) bool { return h.SeenAt < q.Now.Add(-q.TTL).UnixMicro() }

// ListIdleEntities returns up to query.Limit entities after query.Cursor.
func (s *Store) ListIdleEntities(ctx context.Context, query IdleQuery) ([]Entity, error) {
	return collectRows(ctx, s.reader, (*Entity).scanTargets, selectEntities+`WHERE h.monitor_id = $1 AND h.entity_id > $2 AND (h.seen_at < $3
		OR h.status <> $4 AND h.version > 0 AND COALESCE($5, h.stale_after) BETWEEN 1 AND $6 AND h.seen_at + COALESCE($5, h.stale_after) < $7)
		ORDER BY h.entity_id LIMIT $8`, query.MonitorID, query.Cursor, query.Now.Add(-query.TTL).UnixMicro(), EntityStale,
		sql.NullInt64{Int64: query.StaleAfter.Microseconds(), Valid: query.StaleAfter != 0},
		query.Now.Sub(query.StartTime).Microseconds(), query.Now.UnixMicro(), query.Limit)
}

// EntityCount is the number of a monitor's entities that have one status.
type EntityCount struct {
	MonitorID int64
	Status    EntityStatus
	Count     int
}

// CountEntities returns the counts that are not 0, for one monitor or, if monitorID is 0, for all.
func (s *Store) CountEntities(ctx context.Context, monitorID int64) ([]EntityCount, error) {
	lastID := monitorID
	if monitorID == 0 {
		lastID = math.MaxInt64
	}
	return collectRows(ctx, s.reader, func(c *EntityCount) []any { return []any{&c.MonitorID, &c.Status, &c.Count} },
		`SELECT monitor_id, status, COUNT(*) FROM monitor_heads WHERE monitor_id BETWEEN $1 AND $2 GROUP BY monitor_id, status`, monitorID, lastID)
}

// ListHighestScores returns the limit entities of all monitors whose last scores are highest, in descending order.
func (s *Store) ListHighestScores(ctx context.Context, limit int) ([]Entity, error) {
	return collectRows(ctx, s.reader, (*Entity).scanTargets, selectEntities+`WHERE h.entity_id IN
		(SELECT entity_id FROM monitor_heads WHERE score >= 0 AND status <> $1 ORDER BY score DESC LIMIT $2) ORDER BY h.score DESC`, EntityStale, limit)
}

// GetHeads returns the heads of those of ids that exist.
func (s *Store) GetHeads(ctx context.Context, ids []int64) ([]Head, error) {
	isListed, list := s.matchList(ids)
	return collectRows(ctx, s.reader, (*Head).scanTargets, `SELECT `+headColumns+` FROM monitor_heads h WHERE entity_id`+isListed, list)
}

// GetSnapshot returns an entity's snapshot, and its model or nil.
func (s *Store) GetSnapshot(ctx context.Context, entityID int64) (snapshot, model []byte, err error) {
	err = s.scanPrepared(ctx, func(rows *sql.Rows) error { return rows.Scan(&snapshot, &model) }, `SELECT s.content, m.content
		FROM monitor_snapshots s LEFT JOIN monitor_models m ON m.entity_id = s.entity_id WHERE s.entity_id = $1`, entityID)
	return snapshot, model, err
}

// LogRange selects the segments of an entity's log that may hold rows with times from MinTime to MaxTime, in Unix
// nanoseconds, and with indices from MinRow.
type LogRange struct{ EntityID, MinTime, MaxTime, MinRow int64 }

// ReadLog calls read with the content of each segment of logRange, in order. The content is valid during the call.
func (s *Store) ReadLog(ctx context.Context, logRange LogRange, read func(content []byte) error) error {
	return s.scanPrepared(ctx, func(rows *sql.Rows) error {
		var content sql.RawBytes
		if err := rows.Scan(&content); err != nil {
			return err
		}
		return read(content)
	}, `SELECT content FROM monitor_segments WHERE entity_id = $1 AND last_time >= $2 AND end_row > $4
		AND last_time <= COALESCE((SELECT MIN(last_time) FROM monitor_segments WHERE entity_id = $1 AND last_time >= $3), $3)
		ORDER BY last_time`, logRange.EntityID, logRange.MinTime, logRange.MaxTime, logRange.MinRow)
}

// scanPrepared is scanRows for a read that runs once for each entity. With SQLite, parsing the query would take longer
// than running it. pgx caches statements itself.
func (s *Store) scanPrepared(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	if s.IsShared() {
		return s.reader.scanRows(ctx, scan, query, args...)
	}
	cached, isCached := s.statements.Load(query)
	if !isCached {
		statement, err := s.reader.pool.PrepareContext(ctx, query) //nolint:sqlclosecheck // it is closed with the pool
		if err != nil {
			return wrapOutageError(err)
		}
		cached, _ = s.statements.LoadOrStore(query, statement)
	}
	rows, err := cached.(*sql.Stmt).QueryContext(ctx, args...)
	if err == nil {
		err = scanAll(rows, scan)
	}
	return wrapOutageError(err)
}
