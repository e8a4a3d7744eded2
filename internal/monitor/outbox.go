package monitor

import (
	"context"
	"encoding/json/v2"
	"strconv"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/store"
)

// The types of notification.
const (
	incidentOpened   = "incident.opened"
	incidentResolved = "incident.resolved"
)

// Notification reports that an incident has opened or has been resolved.
type Notification struct {
	// ID is the same at every destination and in every attempt.
	ID       string
	Sequence int64
	Type     string
	// Time is when it was written, and Incident is the incident as it was then.
	Time     time.Time
	Incident Incident
}

// notificationRecord is the stored form of a notification.
type notificationRecord struct {
	Type   string          `json:"type"`
	Record *incidentRecord `json:"record"`
}

// notify adds a notification for each destination to the transaction.
func (w *writer) notify(notificationType string, record *incidentRecord) error {
	if len(w.Destinations) == 0 {
		return nil
	}
	content, err := json.Marshal(notificationRecord{notificationType, record}, storedText)
	for _, destination := range w.Destinations {
		w.changes.Notifications = append(w.changes.Notifications, store.Notification{Destination: destination, Content: string(content)})
	}
	return err
}

// ListNotifications returns the oldest limit notifications that destination has not acknowledged. Those of one entity
// are in order.
func (s *Service) ListNotifications(ctx context.Context, destination string, limit int) ([]Notification, error) {
	stored, err := s.Store.ListNotifications(ctx, destination, limit)
	if err != nil {
		return nil, err
	}
	notifications := make([]Notification, len(stored))
	for i, row := range stored {
		var n notificationRecord
		if err := json.Unmarshal([]byte(row.Content), &n); err != nil {
			return nil, err
		}
		id := n.Record.Incident.ID + "-" + string(n.Record.Incident.Status)
		notifications[i] = Notification{id, row.Sequence, n.Type, row.CreatedAt, n.Record.getIncident()}
	}
	return notifications, nil
}

// Acknowledge removes notifications that destination has received.
func (s *Service) Acknowledge(_ context.Context, destination string, sequences []int64) error {
	return s.Store.DeleteNotifications(destination, sequences)
}

// ListFiringIncidents returns a page of the open incidents that have been notified, with IsMuted set if they are silenced
// now. The cursor is empty for the first page and after the last. Any page may be empty.
func (s *Service) ListFiringIncidents(ctx context.Context, cursor string, limit int) (firing []Incident, nextCursor string, err error) {
	sequence, _ := strconv.ParseInt(cursor, 10, 64) // 0 for the empty cursor
	open, next, err := s.ListIncidents(ctx, store.IncidentQuery{Status: store.IncidentOpen, Cursor: sequence, Limit: limit})
	if err != nil {
		return nil, "", err
	}
	for _, i := range open {
		m, err := s.Lookup(ctx, i.Monitor)
		switch {
		case isClientError(err, apierror.NotFound): // the incident is about to be resolved
		case err != nil:
			return nil, "", err
		case !i.IsMuted:
			i.IsMuted = m.isSilenced(i.Entity, time.Now())
			firing = append(firing, i)
		}
	}
	if next != 0 {
		nextCursor = strconv.FormatInt(next, 10)
	}
	return firing, nextCursor, nil
}
