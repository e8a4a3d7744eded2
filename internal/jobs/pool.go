// Package jobs runs fits in the background with bounded concurrency. The store's jobs table is authoritative: the pool
// holds only the progress of fits, completion channels and, with SQLite, the queue order.
package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/models"
	"latentd/internal/store"
)

// FitFunc has the signature of catalog.Fit.Run.
type FitFunc func(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (*catalog.Document, *models.Report, error)

// Config holds a pool's dependencies and limits.
type Config struct {
	Store   *store.Store
	Memory  *memory.Budget
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Restore returns the fit for a job's kind and options, with previousRunTime subtracted from its time limit.
	Restore func(kind string, options []byte, previousRunTime time.Duration) (FitFunc, error)

	// Workers is the maximum number of concurrent fits, and QueueSize that of additional queued jobs.
	Workers, QueueSize int
	// MaxQueuedBytes bounds the data of all unfinished jobs.
	MaxQueuedBytes int64
	// Retention is how long a finished job is kept.
	Retention time.Duration
	// Lease is the time without a heartbeat after which a replica's jobs are requeued.
	Lease time.Duration
}

// RestoreFromCatalog is the Config.Restore for real fits.
func RestoreFromCatalog(kind string, options []byte, previousRunTime time.Duration) (FitFunc, error) {
	options, err := catalog.ReduceTimeLimit(options, previousRunTime)
	if err != nil {
		return nil, err
	}
	fit, err := catalog.RestoreFit(kind, options)
	if err != nil {
		return nil, err
	}
	return fit.Run, nil
}

// Pool queues and runs jobs. It is safe for concurrent use.
type Pool struct {
	config Config
	store  *store.Store
	// poolCtx is canceled when Stop is called, and stopped is closed when Stop returns.
	poolCtx    context.Context
	cancel     context.CancelFunc
	stopped    chan struct{}
	goroutines sync.WaitGroup

	mutex      sync.Mutex
	activeJobs map[string]*activeJob
	// queue and busyWorkerCount are used only with SQLite. With PostgreSQL, River schedules the jobs.
	queue           []store.QueueEntry
	busyWorkerCount int
}

// Start returns a running pool, which resumes the queued jobs in config.Store.
func Start(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{config: config, store: config.Store, stopped: make(chan struct{}), activeJobs: map[string]*activeJob{}}
	p.poolCtx, p.cancel = context.WithCancel(context.Background())
	var err error
	if p.store.IsShared() {
		err = p.startReplicaTasks()
	} else {
		p.countCrashedJobs()
		err = p.restoreQueue(ctx)
	}
	if err != nil {
		p.cancel()
		return nil, err
	}
	p.runPeriodically("deleting expired jobs", min(max(config.Retention/4, 10*time.Millisecond), time.Minute), func() error {
		return p.store.ExpireJobs(time.Now().Add(-config.Retention))
	})
	return p, nil
}

// countCrashedJobs adds the jobs that crash recovery has failed to the metrics. After an error, the next call counts them.
func (p *Pool) countCrashedJobs() {
	jobCount, err := p.store.TakeCrashCount()
	if err != nil {
		p.config.Log.Warn("counting crashed jobs failed", "error", err)
		return
	}
	p.config.Metrics.CountFailedFits(jobCount)
}

// Stop requeues running jobs and wakes their watchers. Jobs that are submitted later are stored but not run. It returns
// ctx.Err() if ctx is done before the fits have stopped. It must be called only once.
func (p *Pool) Stop(ctx context.Context) error {
	defer close(p.stopped)
	p.mutex.Lock() // no worker starts after this
	p.cancel()
	p.mutex.Unlock()

	allStopped := make(chan struct{})
	go func() {
		p.goroutines.Wait()
		close(allStopped)
	}()
	select {
	case <-allStopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// IsStopping reports whether Stop has been called.
func (p *Pool) IsStopping() bool { return p.poolCtx.Err() != nil }

// runPeriodically calls task in a goroutine, with a pause of interval between calls, until the pool stops. It logs only
// the first of consecutive failures, and the recovery.
func (p *Pool) runPeriodically(description string, interval time.Duration, task func() error) {
	p.goroutines.Go(func() {
		for isFailing := false; ; {
			err := task()
			switch {
			case p.IsStopping():
				return
			case err != nil && !isFailing:
				p.config.Log.Warn(description+" failed; retrying", "error", err)
			case err == nil && isFailing:
				p.config.Log.Info(description + " recovered")
			}
			isFailing = err != nil
			sleepContext(p.poolCtx, interval)
		}
	})
}

// sleepContext waits for duration or until ctx is done, and reports whether ctx is still active.
func sleepContext(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
