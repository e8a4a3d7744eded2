package store

import (
	"context"
	"time"
)

// TryLease acquires or renews the lease name for holder, by the database's clock, and reports whether holder has it.
// With SQLite there is one process, which always has it.
func (s *Store) TryLease(ctx context.Context, name, holder string, duration time.Duration) (bool, error) {
	if !s.IsShared() {
		return true, nil
	}
	ctx, cancel := s.replica.backgroundDB.withTimeout(ctx)
	defer cancel()
	return affectedAnyRow(s.replica.backgroundDB.execContext(ctx, `INSERT INTO monitor_leases (name, holder, expires_at)
		VALUES ($1, $2, now() + make_interval(secs => $3))
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
		WHERE monitor_leases.holder = excluded.holder OR monitor_leases.expires_at < now()`, name, holder, duration.Seconds()))
}

// ReleaseLease ends the lease name if holder has it.
func (s *Store) ReleaseLease(ctx context.Context, name, holder string) error {
	if !s.IsShared() {
		return nil
	}
	ctx, cancel := s.replica.backgroundDB.withTimeout(ctx)
	defer cancel()
	_, err := s.replica.backgroundDB.execContext(ctx, `DELETE FROM monitor_leases WHERE name = $1 AND holder = $2`, name, holder)
	return err
}
