package store

import (
	"context"
	"database/sql"
	"encoding/json/jsontext"
	"errors"
	"math"
	"regexp"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/models"
)

// Status is the state of a job.
type Status string

// The statuses.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Canceled  Status = "canceled"
)

// Statuses lists every status.
var Statuses = []Status{Queued, Running, Succeeded, Failed, Canceled}

// Finished reports whether the status is final.
func (s Status) Finished() bool { return s != Queued && s != Running }

// Job is the API representation of a fit job.
type Job struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Name   string `json:"name,omitzero"`
	Status Status `json:"status"`
	// Used maps each option that references a stored model to the resolved version, and "dataset" to its name.
	Used       map[string]string `json:",embed"`
	CreatedAt  time.Time         `json:"created_at"`
	StartedAt  time.Time         `json:"started_at,omitzero"`
	FinishedAt time.Time         `json:"finished_at,omitzero"`
	Progress   *models.Progress  `json:"progress,omitzero"`
	Error      *apierror.Error   `json:"error,omitzero"`
	// Result is a Result as the stored JSON text.
	Result jsontext.Value `json:"result,omitzero"`

	sequenceNumber int64
	resultBytes    int64
}

// Result is the output of a successful job.
type Result struct {
	// Model is nil once the stored version has been deleted.
	Model jsontext.Value `json:"model,omitzero"`
	// Kind is the model's kind, which can differ from the job's.
	Kind string `json:"-"`
	*StoredVersion
	*models.Report
	Seconds float64 `json:"seconds"`
}

const jobColumns = `id, kind, name, status, used, created_at, started_at, finished_at, progress, failure, ticket`

func (j *Job) scanTargets() []any {
	return []any{&j.ID, &j.Kind, &j.Name, &j.Status, fromJSON(&j.Used), timeColumn{&j.CreatedAt},
		timeColumn{&j.StartedAt}, timeColumn{&j.FinishedAt}, fromJSON(&j.Progress), fromJSON(&j.Error), &j.sequenceNumber}
}

var jobIDPattern = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// IsJobID reports whether id has the syntax of a job ID. Checking it keeps invalid UTF-8 out of queries.
func IsJobID(id string) bool { return jobIDPattern.MatchString(id) }

// Job returns one job with its result, whose memory it first charges to the request of ctx.
func (s *Store) Job(ctx context.Context, id string) (*Job, error) {
	job, err := s.JobWithoutResult(ctx, id)
	if err != nil || job.resultBytes == 0 {
		return job, err
	}
	if err := reserveMemory(ctx, readCopyCount*job.resultBytes); err != nil {
		return nil, err
	}
	var modelDeleted bool
	err = s.queryJob(ctx, id, `EXISTS (SELECT 1 FROM pending_purges WHERE job_id = $1), result`, &modelDeleted, (*[]byte)(&job.Result))
	if err == nil && modelDeleted {
		job.Result, err = removeModel(job.Result)
	}
	return job, err
}

// JobWithoutResult returns one job with a nil Result, and reserves no memory.
func (s *Store) JobWithoutResult(ctx context.Context, id string) (*Job, error) {
	job := new(Job)
	if err := s.queryJob(ctx, id, jobColumns+`, COALESCE(octet_length(result), 0)`, append(job.scanTargets(), &job.resultBytes)...); err != nil {
		return nil, err
	}
	return job, nil
}

// queryJob scans columns of one job into destinations.
func (s *Store) queryJob(ctx context.Context, id, columns string, destinations ...any) error {
	err := sql.ErrNoRows
	if IsJobID(id) {
		err = s.reader.scanRow(ctx, destinations, `SELECT `+columns+` FROM jobs WHERE id = $1`, id)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return apierror.Errorf(apierror.NotFound,
			"there is no job %.80q: it may have expired; GET /v1/jobs lists the jobs that are kept", id)
	}
	return err
}

// JobPage selects a page of the job list.
type JobPage struct {
	// Status filters the jobs. The empty string selects all.
	Status Status
	Limit  int
	// Cursor is 0 for the first page.
	Cursor int64
}

// ListJobs lists jobs without their results, newest first, and returns the next page's cursor, or 0 at the end.
func (s *Store) ListJobs(ctx context.Context, page JobPage) (jobs []Job, nextCursor int64, err error) {
	if page.Cursor == 0 {
		page.Cursor = math.MaxInt64
	}
	where, args := `ticket < $1`, []any{page.Cursor, page.Limit + 1}
	if page.Status != "" {
		where, args = where+` AND status = $3`, append(args, page.Status)
	}
	jobs, hasMore, err := collectPage(ctx, s.reader, page.Limit, (*Job).scanTargets,
		`SELECT `+jobColumns+` FROM jobs WHERE `+where+` ORDER BY ticket DESC LIMIT $2`, args...)
	if hasMore {
		nextCursor = jobs[len(jobs)-1].sequenceNumber
	}
	return jobs, nextCursor, err
}

// CountJobs returns the number of jobs with each status, zeros included.
func (s *Store) CountJobs(ctx context.Context) (map[string]int, error) {
	type group struct {
		status string
		count  int
	}
	groups, err := collectRows(ctx, s.reader, func(g *group) []any { return []any{&g.status, &g.count} },
		`SELECT status, COUNT(*) FROM jobs GROUP BY status`)
	counts := make(map[string]int)
	for _, status := range Statuses {
		counts[string(status)] = 0
	}
	for _, g := range groups {
		counts[g.status] = g.count
	}
	return counts, err
}

// ExpireJobs deletes the jobs that finished before cutoff, the PUT responses recorded before it, the documents of
// deleted versions in job results, and unreferenced blob content. It deletes no stored model.
func (s *Store) ExpireJobs(cutoff time.Time) error {
	expired, err := s.deleteExpiredBatch(cutoff)
	for hasMore := expired; hasMore && err == nil; {
		hasMore, err = s.deleteExpiredBatch(cutoff)
	}
	if err != nil {
		return err
	}
	if err := s.purgeResults(); err != nil {
		return err
	}
	if expired {
		s.truncateWAL()
	}
	return s.blobStorage.removeStaleContent()
}

// deleteExpiredBatch deletes up to 200 expired rows, so that it holds the write lock only briefly. It reports whether
// it deleted any.
func (s *Store) deleteExpiredBatch(cutoff time.Time) (expired bool, err error) {
	err = s.writeUsingReserve(func(tx *transaction) error {
		expired, err = affectedAnyRow(tx.Exec(`DELETE FROM jobs
			WHERE id IN (SELECT id FROM jobs WHERE finished_at < $1 LIMIT 200)`, cutoff.UnixMicro()))
		if err != nil || expired {
			return err
		}
		expired, err = affectedAnyRow(tx.Exec(`DELETE FROM put_replies
			WHERE idempotency_key IN (SELECT idempotency_key FROM put_replies WHERE created_at < $1 LIMIT 200)`, cutoff.UnixMicro()))
		return err
	})
	return expired, err
}
