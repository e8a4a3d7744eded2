package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"latentd/internal/apierror"
)

// IncidentStatus is "open" or "resolved".
type IncidentStatus string

// The statuses.
const (
	IncidentOpen     IncidentStatus = "open"
	IncidentResolved IncidentStatus = "resolved"
)

// Incident is the stored form of an incident. A write ignores Sequence and Feedback.
type Incident struct {
	// Sequence rises in the order of opening.
	Sequence, EntityID int64
	ID, Monitor        string
	Status             IncidentStatus
	EndTime            time.Time
	Feedback           string
	// Content is JSON text.
	Content string
}

const selectIncidents = `SELECT sequence, entity_id, id, monitor, status, end_time, feedback, content FROM monitor_incidents `

func (i *Incident) scanTargets() []any {
	return []any{&i.Sequence, &i.EntityID, &i.ID, &i.Monitor, &i.Status, timeColumn{&i.EndTime}, &i.Feedback, &i.Content}
}

var upsertIncidents = newBulkInsert("monitor_incidents", "id text, monitor text, entity_id bigint, status text, end_time bigint, updated_at bigint, content text",
	`ON CONFLICT (id) DO UPDATE SET status = excluded.status, end_time = excluded.end_time, updated_at = excluded.updated_at, content = excluded.content`)

// saveIncidents inserts or updates incidents, whose ids must be distinct.
func (tx *transaction) saveIncidents(incidents []Incident) error {
	now := nowMicros()
	return tx.execBulk(upsertIncidents, incidents, func(i *Incident) []any {
		return []any{i.ID, i.Monitor, i.EntityID, string(i.Status), i.EndTime.UnixMicro(), now, i.Content}
	})
}

// GetIncident returns the incident with the given id.
func (s *Store) GetIncident(ctx context.Context, id string) (found Incident, err error) {
	err = sql.ErrNoRows
	if namePattern.MatchString(id) { // PostgreSQL rejects text that is not UTF-8
		err = s.reader.scanRow(ctx, found.scanTargets(), selectIncidents+`WHERE id = $1`, id)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return found, apierror.Errorf(apierror.NotFound, "there is no incident with the id %.80q: it may have expired", id)
	}
	return found, err
}

// SetIncidentFeedback stores a user's label for an incident, if it exists.
func (s *Store) SetIncidentFeedback(id, label string) error {
	return s.write(func(tx *transaction) error {
		_, err := tx.Exec(`UPDATE monitor_incidents SET feedback = $2 WHERE id = $1`, id, label)
		return err
	})
}

// IncidentQuery selects a page of incidents, newest first. A zero field selects any.
type IncidentQuery struct {
	Monitor  string
	EntityID int64
	Status   IncidentStatus
	// Since excludes the resolved incidents that ended before it.
	Since time.Time
	// Cursor is the last Sequence of the previous page.
	Cursor int64
	Limit  int
}

// ListIncidents returns a page of incidents, and whether another follows.
func (s *Store) ListIncidents(ctx context.Context, query IncidentQuery) ([]Incident, bool, error) {
	conditions, args := `TRUE`, []any{query.Limit + 1}
	addCondition := func(isSet bool, format string, value any) {
		if isSet {
			args = append(args, value)
			conditions += ` AND ` + fmt.Sprintf(format, len(args))
		}
	}
	addCondition(query.Monitor != "", `monitor = $%d`, query.Monitor)
	addCondition(query.EntityID != 0, `entity_id = $%d`, query.EntityID)
	addCondition(query.Status != "", `status = $%d`, query.Status)
	addCondition(!query.Since.IsZero(), `(status = 'open' OR end_time >= $%d)`, query.Since.UnixMicro())
	addCondition(query.Cursor != 0, `sequence < $%d`, query.Cursor)
	order := `sequence`
	if query.EntityID != 0 {
		order += ` + 0` // keeps the planner from preferring an index that gives the order
	}
	return collectPage(ctx, s.reader, query.Limit, (*Incident).scanTargets, selectIncidents+`WHERE `+conditions+` ORDER BY `+order+` DESC LIMIT $1`, args...)
}

// expiryBatchSize bounds the time for which an expiry delays other writes.
const expiryBatchSize = 5000

// ExpireIncidents deletes the incidents that were resolved before cutoff.
func (s *Store) ExpireIncidents(ctx context.Context, cutoff time.Time) error {
	return s.expireRows(ctx, "monitor_incidents", `status = 'resolved' AND updated_at < $1`, cutoff)
}

// expireRows deletes the rows of table that satisfy condition, whose parameter is cutoff.
func (s *Store) expireRows(ctx context.Context, table, condition string, cutoff time.Time) error {
	for {
		sequences, err := collectRows(ctx, s.reader, scanSingleColumn[int64],
			`SELECT sequence FROM `+table+` WHERE `+condition+` LIMIT $2`, cutoff.UnixMicro(), expiryBatchSize)
		if err != nil || len(sequences) == 0 {
			return err
		}
		isListed, list := s.matchList(sequences)
		err = s.writeUsingReserve(func(tx *transaction) error {
			_, err := tx.Exec(`DELETE FROM `+table+` WHERE sequence`+isListed, list)
			return err
		})
		if err != nil {
			return err
		}
	}
}
