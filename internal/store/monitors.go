package store

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"latentd/internal/apierror"
)

// MaxMonitors bounds the monitors, each of which is swept periodically and has its own metric series.
const MaxMonitors = 1000

// Monitor is the stored form of a monitor.
type Monitor struct {
	// ID and Revision are never reused. Revision changes with Content.
	ID, Revision int64
	// Name is empty for a deleted monitor that still has entities.
	Name string
	// Content is JSON text.
	Content      string
	EntityCount  int
	SourceCursor time.Time
	SourceError  string
}

// ETag returns the entity tag of the monitor's revision.
func (m *Monitor) ETag() string { return quoteETag(m.Name + "@" + strconv.FormatInt(m.Revision, 10)) }

const selectMonitors = `SELECT id, revision, COALESCE(name, ''), content, entity_count, source_cursor, source_error FROM monitor_definitions `

func (m *Monitor) scanTargets() []any {
	return []any{&m.ID, &m.Revision, &m.Name, &m.Content, &m.EntityCount, timeColumn{&m.SourceCursor}, &m.SourceError}
}

// NewMonitorNotFoundError returns the client error for a name that no monitor has.
func NewMonitorNotFoundError(name string) error {
	return apierror.Errorf(apierror.NotFound, "there is no monitor called %q: create it with PUT /v1/monitors/{name}", name)
}

// GetMonitor returns the named monitor.
func (s *Store) GetMonitor(ctx context.Context, name string) (m Monitor, err error) {
	err = s.reader.scanRow(ctx, m.scanTargets(), selectMonitors+`WHERE name = $1`, name)
	if errors.Is(err, sql.ErrNoRows) {
		return m, NewMonitorNotFoundError(name)
	}
	return m, err
}

// ListMonitors returns every monitor in the order of creation, including those that are being deleted.
func (s *Store) ListMonitors(ctx context.Context) ([]Monitor, error) {
	return collectRows(ctx, s.reader, (*Monitor).scanTargets, selectMonitors+`ORDER BY id`)
}

// findMonitor returns the named monitor, whose ID is 0 if it does not exist.
func (tx *transaction) findMonitor(name string) (m Monitor, err error) {
	err = tx.scanRow(tx.ctx, m.scanTargets(), selectMonitors+`WHERE name = $1`, name)
	if errors.Is(err, sql.ErrNoRows) {
		return Monitor{Name: name}, nil
	}
	return m, err
}

func (m *Monitor) getState() ResourceState { return ResourceState{Exists: m.ID != 0, ETag: m.ETag()} }

// UpdateMonitor creates or changes a monitor, and returns it. update receives it, with ID 0 if it is new, and sets
// Content. If it clears SourceCursor, the source starts again.
func (s *Store) UpdateMonitor(name string, conditions Conditions, update func(*Monitor) error) (m Monitor, err error) {
	err = s.write(func(tx *transaction) (err error) {
		return tx.applyOnce(conditions.Idempotency, &m, func() error {
			if m, err = tx.findMonitor(name); err != nil {
				return err
			}
			if err := conditions.checkPreconditions(m.getState()); err != nil {
				return err
			}
			previous := m
			if err := update(&m); err != nil || m == previous {
				return err
			}
			return tx.saveMonitor(&m, m.SourceCursor != previous.SourceCursor)
		})
	})
	return m, ignoreReplay(err)
}

func (tx *transaction) saveMonitor(m *Monitor, clearsSource bool) (err error) {
	if m.Revision, err = tx.nextSequenceNumber(); err != nil {
		return err
	}
	if m.ID != 0 {
		_, err = tx.Exec(`UPDATE monitor_definitions SET revision = $2, content = $3 WHERE id = $1`, m.ID, m.Revision, m.Content)
		if err == nil && clearsSource {
			_, err = tx.Exec(`UPDATE monitor_definitions SET source_cursor = NULL, source_error = '' WHERE id = $1`, m.ID)
		}
		return err
	}
	var monitorCount int
	if err := tx.QueryRow(`SELECT COUNT(name) FROM monitor_definitions`).Scan(&monitorCount); err != nil {
		return err
	}
	if monitorCount >= MaxMonitors {
		return apierror.Errorf(apierror.TooLarge, "there are already %d monitors, which is the limit: delete one, "+
			`or combine several with "entity_columns"`, MaxMonitors)
	}
	m.ID = m.Revision
	_, err = tx.Exec(`INSERT INTO monitor_definitions (id, revision, name, content) VALUES ($1, $1, $2, $3)`, m.ID, m.Name, m.Content)
	return err
}

// DeleteMonitor releases a monitor's name, and returns the monitor. The caller removes its entities and calls PurgeMonitor.
func (s *Store) DeleteMonitor(name string, conditions Conditions) (m Monitor, err error) {
	err = s.writeUsingReserve(func(tx *transaction) (err error) {
		if m, err = tx.findMonitor(name); err != nil {
			return err
		}
		if m.ID == 0 {
			return NewMonitorNotFoundError(name)
		}
		if err := conditions.checkPreconditions(m.getState()); err != nil {
			return err
		}
		_, err = tx.Exec(`UPDATE monitor_definitions SET name = NULL WHERE id = $1`, m.ID)
		return err
	})
	return m, err
}

// PurgeMonitor removes a deleted monitor if it has no entities.
func (s *Store) PurgeMonitor(id int64) error {
	return s.writeUsingReserve(func(tx *transaction) error {
		_, err := tx.Exec(`DELETE FROM monitor_definitions WHERE id = $1 AND name IS NULL
			AND NOT EXISTS (SELECT 1 FROM monitor_heads WHERE monitor_id = $1)`, id)
		return err
	})
}

// SetSourceState stores the error of a monitor's source and, unless it is zero, the cursor. It does nothing if the
// monitor no longer has the given revision, and reports whether it has.
func (s *Store) SetSourceState(id, revision int64, cursor time.Time, message string) (isCurrent bool, err error) {
	message = strings.ReplaceAll(strings.ToValidUTF8(message, "?"), "\x00", "?") // PostgreSQL's text type rejects both
	err = s.write(func(tx *transaction) (err error) {
		isCurrent, err = affectedAnyRow(tx.Exec(`UPDATE monitor_definitions SET source_cursor = COALESCE($3, source_cursor), source_error = $4
			WHERE id = $1 AND revision = $2`, id, revision, sql.NullInt64{Int64: cursor.UnixMicro(), Valid: !cursor.IsZero()}, message))
		return err
	})
	return isCurrent, err
}
