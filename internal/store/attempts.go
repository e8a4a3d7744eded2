package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/models"
)

// QueueEntry identifies one attempt of a job. Requeuing a job increments Attempt, which is a fencing token: writes with
// an entry fail with ErrSuperseded once the job has finished or has a later attempt.
type QueueEntry struct {
	JobID   string `json:"job"`
	Attempt int    `json:"attempt"`
	// Memory is the fit's estimated peak memory in bytes.
	Memory int64 `json:"memory"`
	// Exclusive makes the fit run with no concurrent fit. It is set for the last attempt before maxCrashes, so that another
	// fit's crash cannot fail this job.
	Exclusive bool `json:"alone"`
}

// maxCrashes is the number of process crashes during a job's attempts at which the job fails.
const maxCrashes = 3

// Crashed is the code of a job that failed by reaching maxCrashes.
const Crashed apierror.Code = "crashed"

var queueEntryColumns = fmt.Sprintf(`id, attempt, memory_bytes, crashes >= %d`, maxCrashes-1)

func (e *QueueEntry) scanTargets() []any { return []any{&e.JobID, &e.Attempt, &e.Memory, &e.Exclusive} }

// ListQueueEntries returns the entries of the jobs with the given status, in submission order.
func (s *Store) ListQueueEntries(ctx context.Context, status Status) ([]QueueEntry, error) {
	return collectRows(ctx, s.reader, (*QueueEntry).scanTargets, `SELECT `+queueEntryColumns+` FROM jobs WHERE status = $1 ORDER BY ticket`, status)
}

// Attempt is a queue entry whose job has started, with the stored parameters of its fit.
type Attempt struct {
	QueueEntry
	Kind        string
	Options     []byte
	Destination Destination
	// PreviousRunTime is how long the earlier attempts of the job ran in total.
	PreviousRunTime time.Duration

	sequenceNumber int64
	inputBlobID    string
}

// anyAttempt is the attempt number that disables the fencing check of endJob.
const anyAttempt = 0

// ErrSuperseded means that the job has finished or has a later attempt.
var ErrSuperseded = errors.New("the job has finished or has a later attempt")

func noRowsToSuperseded(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return ErrSuperseded
	}
	return err
}

// StartJob marks a job as running. It is idempotent, so it can be retried after a commit with an unknown outcome.
func (s *Store) StartJob(entry QueueEntry) (*Attempt, error) {
	attempt := &Attempt{QueueEntry: entry}
	return attempt, s.writeUsingReserve(func(tx *transaction) error {
		var microseconds int64
		err := tx.QueryRow(`SELECT microseconds FROM job_run_times WHERE job = $1`, entry.JobID).Scan(&microseconds)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		attempt.PreviousRunTime = time.Duration(microseconds) * time.Microsecond
		return noRowsToSuperseded(tx.QueryRow(`UPDATE jobs SET status = 'running', started_at = $3
			WHERE id = $1 AND attempt = $2 AND finished_at IS NULL RETURNING kind, options, name, promote, ticket, input`,
			entry.JobID, entry.Attempt, nowMicros()).
			Scan(&attempt.Kind, &attempt.Options, &attempt.Destination.Name, &attempt.Destination.Promote, &attempt.sequenceNumber, &attempt.inputBlobID))
	})
}

// SetRunTime stores how long a job has run over all of its attempts. It does nothing if entry is superseded.
func (s *Store) SetRunTime(entry QueueEntry, runTime time.Duration) error {
	return s.runTransaction(func(tx *transaction) error {
		_, err := tx.Exec(`INSERT INTO job_run_times (job, microseconds)
			SELECT id, CAST($3 AS BIGINT) FROM jobs WHERE id = $1 AND attempt = $2 AND finished_at IS NULL
			ON CONFLICT (job) DO UPDATE SET microseconds = excluded.microseconds`, entry.JobID, entry.Attempt, runTime.Microseconds())
		return err
	})
}

// TakeCrashCount returns how many jobs have failed with the code Crashed since the last call by any process.
func (s *Store) TakeCrashCount() (int, error) {
	var count int64
	err := s.writeUsingReserve(func(tx *transaction) error {
		result, err := tx.Exec(`DELETE FROM uncounted_crashes`)
		if err != nil {
			return err
		}
		count, err = result.RowsAffected()
		return err
	})
	return int(count), err
}

// RequeueJob queues the job's next attempt. The job keeps its sequence number, and so its queue position.
func (s *Store) RequeueJob(entry QueueEntry) error {
	return s.writeUsingReserve(func(tx *transaction) error { return tx.requeueJob(entry, 0) })
}

// recoverJob requeues a job whose process crashed. If the job was running, it increments the job's crash count, and
// fails the job when that reaches maxCrashes.
func (s *Store) recoverJob(entry QueueEntry) error {
	return s.writeUsingReserve(func(tx *transaction) error {
		var isRunning bool
		var crashCount int
		err := tx.QueryRow(`SELECT status = 'running', crashes FROM jobs WHERE id = $1`, entry.JobID).Scan(&isRunning, &crashCount)
		switch {
		case err != nil:
			return noRowsToSuperseded(err)
		case !isRunning:
			return tx.requeueJob(entry, 0)
		case crashCount+1 < maxCrashes:
			return tx.requeueJob(entry, 1)
		}
		// If failJob finds the entry superseded, its error rolls this back.
		if _, err := tx.Exec(`INSERT INTO uncounted_crashes (job) VALUES ($1) ON CONFLICT DO NOTHING`, entry.JobID); err != nil {
			return err
		}
		return tx.failJob(entry, nil, &apierror.Error{Code: Crashed, Detail: fmt.Sprintf(
			"the server died %d times while running this job, the last time with no concurrent fit: "+
				"if it ran out of memory, send less data or raise LATENTD_MEMORY_BYTES, and submit the job again", maxCrashes)})
	})
}

func (tx *transaction) requeueJob(entry QueueEntry, crashIncrement int) error {
	err := tx.QueryRow(`UPDATE jobs
		SET status = 'queued', attempt = attempt + 1, crashes = crashes + $3, started_at = NULL, progress = NULL
		WHERE id = $1 AND attempt = $2 AND finished_at IS NULL RETURNING `+queueEntryColumns, entry.JobID, entry.Attempt, crashIncrement).
		Scan(entry.scanTargets()...)
	if err != nil {
		return noRowsToSuperseded(err)
	}
	return tx.enqueue(entry)
}

// FailJob marks a job as failed with the error failure. progress may be nil.
func (s *Store) FailJob(entry QueueEntry, progress *models.Progress, failure *apierror.Error) error {
	return s.writeUsingReserve(func(tx *transaction) error { return tx.failJob(entry, progress, failure) })
}

func (tx *transaction) failJob(entry QueueEntry, progress *models.Progress, failure *apierror.Error) error {
	if err := tx.endJob(entry.JobID, entry.Attempt, Failed, progress); err != nil {
		return err
	}
	return tx.setJobColumn(entry.JobID, "failure", failure)
}

// CancelJob ends a job that is queued or running.
func (s *Store) CancelJob(id string, progress *models.Progress) error {
	return s.writeUsingReserve(func(tx *transaction) error { return tx.endJob(id, anyAttempt, Canceled, progress) })
}

// endJob sets a job's final status and deletes its input. progress may be nil.
func (tx *transaction) endJob(id string, attempt int, status Status, progress *models.Progress) error {
	var inputBlobID string
	err := tx.QueryRow(`UPDATE jobs SET status = $3, finished_at = $4, options = NULL
		WHERE id = $1 AND (attempt = $2 OR $2 = 0) AND finished_at IS NULL RETURNING input`, id, attempt, status, nowMicros()).Scan(&inputBlobID)
	if err != nil {
		return noRowsToSuperseded(err)
	}
	if err := tx.deleteInput(id, inputBlobID); err != nil {
		return err
	}
	if err := tx.dequeue(id); err != nil {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM job_run_times WHERE job = $1`, id); err != nil {
		return err
	}
	return tx.setJobColumn(id, "progress", progress)
}

func (tx *transaction) setJobColumn[Value any](id, column string, value Value) error {
	_, err := tx.Exec(`UPDATE jobs SET `+column+` = $2 WHERE id = $1`, id, toJSON(value))
	return err
}
