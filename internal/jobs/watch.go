package jobs

import (
	"context"
	"encoding/json/v2"
	"time"

	"latentd/internal/models"
	"latentd/internal/store"
)

const watchPollInterval = 50 * time.Millisecond

// Job returns the stored job with its latest progress.
func (p *Pool) Job(ctx context.Context, id string) (*store.Job, error) {
	job, err := p.store.Job(ctx, id)
	if err == nil && job.Status == store.Succeeded && job.Name != "" {
		err = p.refreshModels(ctx) // a client that reads the new version can use it on this replica immediately
	}
	if err != nil {
		return nil, err
	}
	p.addProgress(job)
	return job, nil
}

// ListJobs returns a page of jobs, as store.Store.ListJobs does, with the progress of running fits.
func (p *Pool) ListJobs(ctx context.Context, page store.JobPage) (jobs []store.Job, nextCursor int64, err error) {
	jobs, nextCursor, err = p.store.ListJobs(ctx, page)
	for i := range jobs {
		p.addProgress(&jobs[i])
	}
	return jobs, nextCursor, err
}

func (p *Pool) addProgress(job *store.Job) {
	if active := p.findLocalJob(job.ID); active != nil && job.Status == store.Running {
		job.Progress = active.progress.getLatest()
	}
}

// Wait returns the job when it has finished, timeout has elapsed, or the pool has stopped.
func (p *Pool) Wait(ctx context.Context, id string, timeout time.Duration) (*store.Job, error) {
	if timeout > 0 && store.IsJobID(id) {
		active, release := p.acquireJob(id, watcherReference)
		defer release()
		if job, err := p.Job(ctx, id); err != nil || job.Status.Finished() {
			return job, err
		}
		p.waitForJob(ctx, active, timeout)
	}
	return p.Job(ctx, id)
}

// waitForJob returns false after timeout, or true as soon as job finishes, the pool stops or ctx is done.
func (p *Pool) waitForJob(ctx context.Context, job *activeJob, timeout time.Duration) (isDone bool) {
	select {
	case <-time.After(timeout):
		return false
	case <-job.done:
	case <-p.stopped:
	case <-ctx.Done():
	}
	return true
}

// Watch calls onProgress with batches of a job's iterations, which may be empty, until the job finishes or the pool
// stops, and then returns the job. If the job succeeded before any iteration was reported, it replays the stored trace.
func (p *Pool) Watch(ctx context.Context, id string, onProgress func([]models.Progress) error) (*store.Job, error) {
	active, release := p.acquireJob(id, watcherReference)
	defer release()
	job, err := p.Job(ctx, id)
	seenCount := 0
	if err == nil && !job.Status.Finished() {
		var updates []models.Progress
		for isDone := false; ; isDone = p.waitForJob(ctx, active, watchPollInterval) {
			updates, seenCount = active.progress.appendSince(seenCount, updates[:0])
			if err := onProgress(updates); err != nil {
				return nil, err
			}
			if isDone {
				break
			}
		}
		job, err = p.Job(ctx, id)
	}
	if err != nil || job.Result == nil || seenCount > 0 {
		return job, err
	}
	return job, replayTrace(job, onProgress)
}

func replayTrace(job *store.Job, onProgress func([]models.Progress) error) error {
	var result models.Report
	if err := json.Unmarshal(job.Result, &result); err != nil {
		return err
	}
	updates := make([]models.Progress, len(result.Trace))
	for i, value := range result.Trace {
		updates[i] = models.Progress{Objective: result.Objective, Iteration: i, Value: value}
	}
	return onProgress(updates)
}
