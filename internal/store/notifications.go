package store

import (
	"context"
	"time"
)

// Notification is a row of the outbox. A write ignores Sequence and CreatedAt.
type Notification struct {
	// Sequence orders the notifications of one entity.
	Sequence    int64
	Destination string
	CreatedAt   time.Time
	// Content is JSON text.
	Content string
}

var insertNotifications = newBulkInsert("monitor_notifications", "destination text, created_at bigint, content text", "")

func (tx *transaction) insertNotifications(notifications []Notification) error {
	now := nowMicros()
	return tx.execBulk(insertNotifications, notifications, func(n *Notification) []any { return []any{n.Destination, now, n.Content} })
}

// ListNotifications returns the oldest limit notifications for destination, in order.
func (s *Store) ListNotifications(ctx context.Context, destination string, limit int) ([]Notification, error) {
	return collectRows(ctx, s.reader, func(n *Notification) []any {
		return []any{&n.Sequence, &n.Destination, timeColumn{&n.CreatedAt}, &n.Content}
	},
		`SELECT sequence, destination, created_at, content FROM monitor_notifications WHERE destination = $1 ORDER BY sequence LIMIT $2`, destination, limit)
}

// DeleteNotifications removes notifications that destination has received.
func (s *Store) DeleteNotifications(destination string, sequences []int64) error {
	isListed, list := s.matchList(sequences)
	return s.writeUsingReserve(func(tx *transaction) error {
		_, err := tx.Exec(`DELETE FROM monitor_notifications WHERE sequence`+isListed+`AND destination = $2`, list, destination)
		return err
	})
}

// ExpireNotifications deletes the undelivered notifications that were written before cutoff.
func (s *Store) ExpireNotifications(ctx context.Context, cutoff time.Time) error {
	return s.expireRows(ctx, "monitor_notifications", `created_at < $1`, cutoff)
}
