package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// Submission holds the parameters and data needed to run a fit, also after a restart.
type Submission struct {
	Kind        string
	Options     []byte
	Used        map[string]string
	Data        *dataset.Data   // nil for a fit without data
	Dataset     *DatasetContent // the source of Data's columns, or nil
	Destination Destination
	Idempotency Idempotency
	// Memory is the fit's estimated peak memory in bytes.
	Memory int64
}

// Idempotency identifies a repeated request. A request with an empty Key is never a repeat.
type Idempotency struct{ Key, Fingerprint string }

// ErrDuplicateKey means that a job with the same idempotency key exists.
var ErrDuplicateKey = errors.New("a job with this idempotency key exists")

// QueueLimits bounds the unfinished jobs.
type QueueLimits struct {
	// MaxWaitingJobs bounds the unfinished jobs in excess of Workers, or of the jobs running on all replicas if those are
	// more.
	Workers, MaxWaitingJobs int
	// MaxBytes bounds the total input size of unfinished jobs.
	MaxBytes int64
}

func (l QueueLimits) checkCapacity(ctx context.Context, db querier, inputBytes int64) error {
	if inputBytes > l.MaxBytes {
		return apierror.Errorf(apierror.TooLarge,
			"the job's input has %d bytes, and the queue's limit is %d: send less data, or raise LATENTD_MAX_QUEUED_BYTES", inputBytes, l.MaxBytes)
	}
	var unfinishedCount, runningCount int
	var queuedBytes int64
	err := db.scanRow(ctx, []any{&unfinishedCount, &runningCount, &queuedBytes}, `SELECT COUNT(*), COUNT(*) FILTER (WHERE status = 'running'),
		COALESCE(SUM(input_bytes), 0) FROM jobs WHERE status IN ('queued', 'running')`)
	switch {
	case err != nil:
		return err
	case unfinishedCount-max(l.Workers, runningCount) >= l.MaxWaitingJobs:
		return apierror.Errorf(apierror.Busy,
			"the queue is full, with %d jobs unfinished: retry later, or raise LATENTD_QUEUE_SIZE", unfinishedCount)
	case inputBytes > l.MaxBytes-queuedBytes:
		return apierror.Errorf(apierror.Busy,
			"the queue is full, with %d bytes of data: retry later, or raise LATENTD_MAX_QUEUED_BYTES", queuedBytes)
	}
	return nil
}

// CreateJob stores a queued job with its data. It returns a client error if that would exceed limits.
func (s *Store) CreateJob(ctx context.Context, id string, submission *Submission, limits QueueLimits) (QueueEntry, error) {
	entry := QueueEntry{JobID: id, Attempt: 1, Memory: submission.Memory}
	data, inputBytes := submission.Data, int64(len(submission.Options))
	if data != nil {
		inputBytes += 8 * int64(data.RowCount()) * int64(data.ColumnCount())
	}
	if inputBytes > maxInlineBytes { // an early check avoids writing a large blob for a job that will be rejected
		if err := limits.checkCapacity(ctx, s.reader, inputBytes); err != nil {
			return entry, err
		}
	}
	key := sql.NullString{String: submission.Idempotency.Key, Valid: submission.Idempotency.Key != ""}
	insert := func(tx *transaction, inputBlobID string) error {
		if err := limits.checkCapacity(tx.ctx, tx, inputBytes); err != nil {
			return err
		}
		if err := tx.releaseRetryableKey(submission.Idempotency); err != nil {
			return err
		}
		sequenceNumber, err := tx.nextSequenceNumber()
		if err != nil {
			return err
		}
		created, err := affectedAnyRow(tx.Exec(`INSERT INTO jobs (id, ticket, kind, name, promote, used, idempotency_key,
				fingerprint, status, created_at, input_bytes, memory_bytes, input, options, force_promotion)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'queued', $9, $10, $11, $12, $13, $14)
			ON CONFLICT (idempotency_key) DO NOTHING`,
			id, sequenceNumber, submission.Kind, submission.Destination.Name, submission.Destination.Promote, toJSON(submission.Used),
			key, submission.Idempotency.Fingerprint, nowMicros(), inputBytes, entry.Memory, inputBlobID, submission.Options, submission.Destination.Force))
		if err != nil {
			return err
		} else if !created {
			return ErrDuplicateKey
		}
		return tx.enqueue(entry)
	}
	return entry, s.writeWithInput(id, data, submission.Dataset, insert)
}

// FindJobByKey returns the ID of the job with request.Key, or "" if there is none or it had a retryable failure. It
// returns a client error if the job's fingerprint differs.
func (s *Store) FindJobByKey(ctx context.Context, request Idempotency) (string, error) {
	id, retryable, err := findJobByKey(ctx, s.reader, request)
	if retryable {
		return "", err
	}
	return id, err
}

// retryableCodes are the failures that the service caused, so that the same request may succeed later.
// The last is jobs.Internal.
var retryableCodes = []apierror.Code{apierror.Unavailable, apierror.Busy, Crashed, "internal"}

func findJobByKey(ctx context.Context, db querier, request Idempotency) (id string, retryable bool, err error) {
	var fingerprint string
	var failure apierror.Error
	err = db.scanRow(ctx, []any{&id, &fingerprint, fromJSON(&failure)},
		`SELECT id, fingerprint, failure FROM jobs WHERE idempotency_key = $1`, request.Key)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return "", false, nil
	case err == nil && fingerprint != request.Fingerprint:
		return "", false, apierror.Errorf(apierror.Invalid,
			"this Idempotency-Key belongs to job %s, whose request was different: send a new key with a new request", id)
	}
	return id, slices.Contains(retryableCodes, failure.Code), err
}

// releaseRetryableKey removes the request's key from a job that had a retryable failure, so that a new job can take it.
func (tx *transaction) releaseRetryableKey(request Idempotency) error {
	if request.Key == "" {
		return nil
	}
	id, retryable, err := findJobByKey(tx.ctx, tx, request)
	if err != nil || !retryable {
		return err
	}
	_, err = tx.Exec(`UPDATE jobs SET idempotency_key = NULL WHERE id = $1`, id)
	return err
}
