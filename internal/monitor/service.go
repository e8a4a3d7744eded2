// Package monitor keeps one durable stream for each entity of a monitor, scores its observations with the detector, and
// records incidents with their notifications.
//
// The store holds every entity as a head, a log of observations and a snapshot of its stream. Memory is only a cache:
// an entity is restored from its snapshot and the later rows of its log. Every change to entities is a task. A writer
// applies the queued tasks together and commits them in one transaction, so an observation, the incident that it opens
// and the notification are stored together or not at all.
package monitor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/monitor/lease"
	"latentd/internal/store"
)

// DefaultMaxEntities is the default of Config.MaxEntities.
const DefaultMaxEntities = 200_000

// Config holds the dependencies and limits of a Service.
type Config struct {
	Store   *store.Store
	Memory  *memory.Budget
	Metrics *metrics.Monitors
	Log     *slog.Logger
	// MaxEntities bounds the entities of each monitor.
	MaxEntities int
	// ReplicaTimeout is the time after which another replica takes over the sweep.
	ReplicaTimeout time.Duration

	// Destinations names the receivers of notifications.
	Destinations []string
	// CheckSource returns a client error if a source is invalid. It is nil if there is no Prometheus server.
	CheckSource func(context.Context, Source) error
}

// Service is safe for concurrent use.
type Service struct {
	Config
	registry registry
	cache    *cache
	queue    *taskQueue

	fitWarnings, sweepWarnings rate.Sometimes

	cancel context.CancelFunc
	group  sync.WaitGroup
}

// Start starts the writers and the periodic work. It loads no entity.
func Start(config Config) *Service {
	const defaultReplicaTimeout = 15 * time.Second
	config.MaxEntities = cmp.Or(config.MaxEntities, DefaultMaxEntities)
	ctx, cancel := context.WithCancel(context.Background())
	s := &Service{Config: config, cache: newCache(config.Memory), queue: newTaskQueue(config.Memory), cancel: cancel}
	s.registry.entries = map[string]registryEntry{}
	s.fitWarnings.Interval, s.sweepWarnings.Interval = time.Minute, time.Minute
	for range store.EntityWriterCount {
		s.group.Go((&writer{Service: s}).run)
	}
	elector := lease.Elector{Store: config.Store, Duration: cmp.Or(config.ReplicaTimeout, defaultReplicaTimeout)}
	s.group.Go(func() { elector.Run(ctx, "monitor/sweep", s.runSweeps) })
	s.group.Go(func() { s.cache.runIdleEviction(ctx) })
	return s
}

// Close waits for the writes in progress, and fails the queued ones. Nothing needs to be saved.
func (s *Service) Close() {
	s.cancel()
	s.queue.close()
	s.group.Wait()
	s.cache.evict(s.Memory.Capacity())
}
