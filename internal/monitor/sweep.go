package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/memory"
	"latentd/internal/store"
)

const (
	// A sweep scans every head. Its pause is sweepPauseFactor times the scan, so that it takes a bounded part of one core.
	minSweepPause, maxSweepPause = 250 * time.Millisecond, 30 * time.Second
	sweepPauseFactor             = 50
	sweepPageSize                = 1000

	expiryInterval = 10 * time.Minute
	// IncidentRetention is how long a resolved incident is kept, unless a monitor's history is longer.
	IncidentRetention = 90 * day
	// NotificationRetention is how long a notification waits for a destination that does not accept it.
	NotificationRetention = 7 * day
)

// sweeper finds stale and expired entities. One replica runs it.
type sweeper struct {
	*Service
	// availableSince is when the store last became reachable. Collectors may have had no way to send before then.
	availableSince time.Time
	nextExpiryTime time.Time
	scanDuration   time.Duration
}

func (s *Service) runSweeps(ctx context.Context) {
	sw := &sweeper{Service: s, availableSince: time.Now()}
	for sleep(ctx, max(minSweepPause, min(sweepPauseFactor*sw.scanDuration, maxSweepPause))) {
		sw.scanDuration = 0
		err := sw.sweep(ctx)
		if isClientError(err, apierror.Unavailable) {
			sw.availableSince, sw.scanDuration = time.Now(), 0
		}
		if err != nil && ctx.Err() == nil {
			s.sweepWarnings.Do(func() { s.Log.Warn("the sweep of monitors failed, and will be retried", "error", err) })
		}
	}
}

func (s *sweeper) sweep(ctx context.Context) error {
	stored, err := s.Store.ListMonitors(ctx)
	if err != nil {
		return err
	}
	retention := IncidentRetention
	for _, row := range stored {
		if row.Name == "" {
			err = errors.Join(err, s.purge(ctx, row.ID))
			continue
		}
		m, lookupErr := s.Lookup(ctx, row.Name)
		if lookupErr == nil && m.ID == row.ID {
			retention, lookupErr = max(retention, m.getHistory()), s.sweepMonitor(ctx, m, row.SourceCursor)
		}
		if !isClientError(lookupErr, apierror.NotFound) {
			err = errors.Join(err, lookupErr)
		}
	}
	if now := time.Now(); now.After(s.nextExpiryTime) {
		s.nextExpiryTime = now.Add(expiryInterval)
		err = errors.Join(err, s.Store.ExpireIncidents(ctx, now.Add(-retention)), s.Store.ExpireNotifications(ctx, now.Add(-NotificationRetention)))
	}
	return err
}

// sweepMonitor marks the stale entities of m and removes the expired ones. The clock of a source is its cursor, so that a
// backfill or an outage of Prometheus makes no series stale.
func (s *sweeper) sweepMonitor(ctx context.Context, m *Monitor, sourceCursor time.Time) error {
	query := store.IdleQuery{
		MonitorID: m.ID, Limit: sweepPageSize, Now: time.Now(), StartTime: s.availableSince,
		StaleAfter: time.Duration(m.StaleAfter), TTL: time.Duration(m.EntityTTL),
	}
	if m.Source != nil {
		if sourceCursor.IsZero() {
			return nil
		}
		query.Now, query.StartTime = sourceCursor, sourceCursor.Add(-maxDuration)
		query.StaleAfter = cmp.Or(query.StaleAfter, staleIntervalCount*min(time.Duration(m.Source.Step), maxDuration/staleIntervalCount))
	}
	for {
		startTime := time.Now()
		idle, err := s.Store.ListIdleEntities(ctx, query)
		s.scanDuration += time.Since(startTime)
		if err != nil || len(idle) == 0 {
			return err
		}
		query.Cursor = idle[len(idle)-1].EntityID
		// A silenced entity becomes stale, and is notified, when its silence ends.
		idle = slices.DeleteFunc(idle, func(stored store.Entity) bool {
			if query.IsExpired(&stored.Head) || len(m.Silences) == 0 {
				return false
			}
			labels := decodeLabels(stored.Labels)
			return m.isSilenced(labels, query.Now) || m.isSilenced(labels, time.Now())
		})
		err = s.runOnStored(ctx, idle, func(w *writer, e *entity, i int) error {
			return w.sweepEntity(m, e, &idle[i].Head, &query)
		})
		if err != nil {
			return err
		}
	}
}

// sweepEntity removes e or marks it stale, unless it has had an observation since query returned the head listed.
func (w *writer) sweepEntity(m *Monitor, e *entity, listed *store.Head, query *store.IdleQuery) error {
	switch {
	case e.id != listed.EntityID || e.head.Version != listed.Version:
		return nil
	case e.pending.monitor != nil: // an earlier task of this transaction changed e, and Version rises only at the commit
		return nil
	case query.IsExpired(&e.head):
		return w.removeEntity(m, e)
	}
	return w.markStale(m, e, query.Now)
}

// runOnStored applies an operation to those of stored that still exist.
func (s *Service) runOnStored(ctx context.Context, stored []store.Entity, apply operation) error {
	entities := make([]*entity, len(stored))
	defer s.cache.unpin(entities)
	for i, row := range stored {
		entities[i] = s.cache.pin(entityKey{row.MonitorID, row.Labels}, row.EntityID)
	}
	_, err := s.runTasks(ctx, entities, getUnitWeight, apply)
	return err
}

// removeEntity resolves the incidents of e and deletes it.
func (w *writer) removeEntity(m *Monitor, e *entity) error {
	e.pending.monitor, e.pending.isRemoved = m, true
	return w.resolveIncidents(m, e, func(*incidentRecord) bool { return true })
}

// purge removes the entities of a deleted monitor, and then the monitor.
func (s *Service) purge(ctx context.Context, monitorID int64) error {
	deleted := &Monitor{ID: monitorID}
	for {
		stored, _, err := s.Store.ListEntities(memory.WithoutReservation(ctx), store.EntityQuery{MonitorID: monitorID, Limit: sweepPageSize})
		if err != nil {
			return err
		}
		if len(stored) == 0 {
			return s.Store.PurgeMonitor(monitorID)
		}
		if err := s.runOnStored(ctx, stored, func(w *writer, e *entity, _ int) error { return w.removeEntity(deleted, e) }); err != nil {
			return err
		}
	}
}
