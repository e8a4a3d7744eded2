package jobs

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"latentd/internal/store"
)

const (
	// heartbeatInterval is how often a replica polls for model changes, renews its leases and stores its progress.
	heartbeatInterval = 250 * time.Millisecond
	// remoteJobPollInterval is how often a replica polls the jobs that it watches and another replica runs.
	remoteJobPollInterval = 20 * time.Millisecond
	// riverLogInterval limits River's log records, which repeat throughout an outage.
	riverLogInterval = 10 * time.Second
	// rescueChecksPerLease is the number of searches for abandoned jobs in each Config.Lease.
	rescueChecksPerLease = 10
)

// startReplicaTasks starts River's workers and the periodic tasks that a shared store requires.
func (p *Pool) startReplicaTasks() error {
	if p.config.Workers > 0 {
		log := slog.New(riverLogHandler{p.config.Log.Handler(), &rate.Sometimes{Interval: riverLogInterval}})
		stopped, err := p.store.StartWorkers(p.poolCtx, p.config.Workers, log, func(entry store.QueueEntry) {
			(&jobRunner{Pool: p, entry: entry}).run()
		})
		if err != nil {
			return err
		}
		p.goroutines.Go(func() { <-stopped })
	}
	p.runPeriodically("polling model changes", heartbeatInterval, func() error { return p.refreshModels(p.poolCtx) })
	p.runPeriodically("polling jobs on other replicas", remoteJobPollInterval, p.pollRemoteJobs)

	connectedSince := time.Now()
	p.runPeriodically("recovering abandoned jobs", p.config.Lease/rescueChecksPerLease, func() error {
		entries, err := p.store.ListAbandonedEntries(p.poolCtx, p.config.Lease)
		if err != nil {
			connectedSince = time.Now()
		}
		// After an outage every lease appears expired, so running replicas get one full lease period to renew theirs.
		if time.Since(connectedSince) < p.config.Lease {
			return err
		}
		for _, entry := range entries {
			p.config.Log.Warn("recovering a job whose lease has expired", "job", entry.JobID)
			err = errors.Join(err, p.store.RescueJob(entry))
		}
		if len(entries) > 0 {
			p.countCrashedJobs()
		}
		return err
	})
	return nil
}

func (p *Pool) refreshModels(ctx context.Context) error {
	deleted, err := p.store.RefreshModels(ctx)
	for _, name := range deleted {
		p.config.Metrics.Scoring.DeleteModel(name)
	}
	return err
}

// runHeartbeat renews the job's lease until r.ctx is done, and calls onLeaseLost if the attempt is superseded. It
// ignores other errors, so that the fit continues during an outage.
func (r *jobRunner) runHeartbeat(onLeaseLost func()) {
	for sleepContext(r.ctx, heartbeatInterval) {
		if errors.Is(r.store.RenewLease(r.entry, r.job.progress.getLatest()), store.ErrSuperseded) {
			onLeaseLost()
		}
	}
}

// pollRemoteJobs updates, with one query, the active jobs that this process is not running.
func (p *Pool) pollRemoteJobs() error {
	p.mutex.Lock()
	remoteJobs := maps.Clone(p.activeJobs)
	maps.DeleteFunc(remoteJobs, func(_ string, job *activeJob) bool { return job.referenceCounts[runnerReference] > 0 })
	p.mutex.Unlock()
	if len(remoteJobs) == 0 {
		return nil
	}
	statuses, err := p.store.ListJobProgress(p.poolCtx, slices.Collect(maps.Keys(remoteJobs)))
	if err != nil {
		return err
	}
	for _, status := range statuses {
		progress := &remoteJobs[status.JobID].progress
		if status.Finished {
			p.notifyFinished(status.JobID)
		} else if last := progress.getLatest(); status.Progress != nil && (last == nil || *last != *status.Progress) {
			progress.add(*status.Progress)
		}
	}
	return nil
}

// riverLogHandler rate-limits River's warnings and errors, and logs them as warnings. They are failed queries, which
// River repeats throughout an outage.
type riverLogHandler struct {
	slog.Handler
	limiter *rate.Sometimes
}

func (h riverLogHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, slog.LevelWarn)
}

func (h riverLogHandler) Handle(ctx context.Context, record slog.Record) (err error) {
	record.Level = slog.LevelWarn
	h.limiter.Do(func() { err = h.Handler.Handle(ctx, record) })
	return err
}
