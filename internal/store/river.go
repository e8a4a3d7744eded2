package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"latentd/internal/models"
)

// newRiverConfig configures River, which delivers each queue entry to one replica. River has no heartbeat, so leases in
// the jobs table detect crashed replicas. Its table has one row per unfinished job, inserted and deleted in that job's
// transactions. River therefore neither retries nor cleans up, and needs no leader.
func newRiverConfig(log *slog.Logger) *river.Config {
	return &river.Config{
		Logger: log, MaxAttempts: 1, JobTimeout: -1, LeaderElectionDisabled: true,
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 500 * time.Millisecond,
	}
}

// riverJobArgs wraps a QueueEntry as river.JobArgs.
type riverJobArgs struct{ QueueEntry }

// River's tables may be shared with another application, whose clients fetch only from their own queues.
// migrations/postgres/00002_queue.sql repeats both names.
const (
	riverQueue   = "latentd"
	riverJobKind = "latentd_fit"
)

func (riverJobArgs) Kind() string { return riverJobKind }

// enqueue replaces the job's River row with one for entry. With SQLite it does nothing: the caller keeps the queue.
func (tx *transaction) enqueue(entry QueueEntry) error {
	if tx.replica == nil {
		return nil
	}
	if err := tx.dequeue(entry.JobID); err != nil {
		return err
	}
	inserted, err := tx.replica.riverClient.InsertTx(tx.ctx, tx.sqlTx, riverJobArgs{entry}, &river.InsertOpts{
		Queue:    riverQueue,
		Priority: max(3-entry.Attempt, 1), // a requeued job precedes first attempts
	})
	if err == nil {
		_, err = tx.Exec(`UPDATE jobs SET river_job = $2, renewed_at = now() WHERE id = $1`, entry.JobID, inserted.Job.ID)
	}
	return err
}

// dequeue deletes the job's River row. It uses SQL because River's JobDelete skips running rows.
func (tx *transaction) dequeue(id string) error {
	if tx.replica == nil {
		return nil
	}
	_, err := tx.Exec(`DELETE FROM river_job WHERE id = (SELECT river_job FROM jobs WHERE id = $1) AND kind = $2`, id, riverJobKind)
	return err
}

// StartWorkers calls runJob for each entry that River delivers to this replica, with up to workerCount concurrent
// calls, until ctx is done. The returned channel is closed when the last call has returned.
func (s *Store) StartWorkers(ctx context.Context, workerCount int, log *slog.Logger, runJob func(QueueEntry)) (<-chan struct{}, error) {
	config := newRiverConfig(log)
	config.Queues = map[string]river.QueueConfig{riverQueue: {MaxWorkers: workerCount}}
	config.Workers = river.NewWorkers()
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverJobArgs]) error {
		runJob(job.Args.QueueEntry)
		return nil
	}))
	client, err := river.NewClient(s.replica.riverDriver, config)
	if err == nil {
		err = client.Start(ctx)
	}
	if err != nil {
		return nil, err
	}
	return client.Stopped(), nil
}

// RenewLease extends this replica's lease on entry, and stores progress, which may be nil, for other replicas to read.
func (s *Store) RenewLease(entry QueueEntry, progress *models.Progress) error {
	isRenewed, err := affectedAnyRow(s.replica.backgroundDB.exec(`UPDATE jobs SET renewed_at = now(), progress = $3
		WHERE id = $1 AND attempt = $2 AND finished_at IS NULL`, entry.JobID, entry.Attempt, toJSON(progress)))
	if err == nil && !isRenewed {
		return ErrSuperseded
	}
	return err
}

// ListAbandonedEntries returns the delivered entries that have not been renewed for the duration lease, as measured by
// the database's clock.
func (s *Store) ListAbandonedEntries(ctx context.Context, lease time.Duration) ([]QueueEntry, error) {
	return collectRows(ctx, s.replica.backgroundDB, (*QueueEntry).scanTargets, `SELECT `+queueEntryColumns+` FROM jobs
		WHERE status IN ('queued', 'running') AND renewed_at < now() - make_interval(secs => $1)
		AND NOT EXISTS (SELECT 1 FROM river_job r WHERE r.id = jobs.river_job
			AND (r.state = 'available' OR r.attempted_at >= now() - make_interval(secs => $1)))
		ORDER BY ticket`, lease.Seconds())
}

// RescueJob requeues an abandoned job, or fails it at maxCrashes. It does nothing if another replica has already done
// so.
func (s *Store) RescueJob(entry QueueEntry) error {
	if err := s.recoverJob(entry); !errors.Is(err, ErrSuperseded) {
		return err
	}
	return nil
}

// JobProgress is the last stored progress of a job.
type JobProgress struct {
	JobID    string
	Finished bool
	Progress *models.Progress
}

// ListJobProgress returns the progress of the jobs with the given ids in one query. An expired job counts as finished.
func (s *Store) ListJobProgress(ctx context.Context, ids []string) ([]JobProgress, error) {
	scanTargets := func(j *JobProgress) []any { return []any{&j.JobID, &j.Finished, fromJSON(&j.Progress)} }
	return collectRows(ctx, s.replica.backgroundDB, scanTargets, `SELECT id, status IS NULL OR finished_at IS NOT NULL, progress
		FROM unnest($1::text[]) AS id LEFT JOIN jobs USING (id)`, ids)
}
