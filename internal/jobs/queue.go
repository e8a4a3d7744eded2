package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/store"
)

// maxSubmitAttempts bounds the retries when the job that holds an idempotency key expires between the insert and the lookup.
const maxSubmitAttempts = 3

// Submit stores a job durably and returns its ID. If a job with the same idempotency key exists, it returns that ID.
func (p *Pool) Submit(ctx context.Context, submission *store.Submission) (string, error) {
	if p.config.Workers > 0 { // without workers, the fit runs under another replica's budget
		if err := p.config.Memory.CheckFit(submission.Memory); err != nil {
			return "", err
		}
	}
	for range maxSubmitAttempts {
		id, err := p.createJob(ctx, submission)
		if !errors.Is(err, store.ErrDuplicateKey) {
			return id, err
		}
		id, err = p.store.FindJobByKey(ctx, submission.Idempotency)
		if id != "" || err != nil {
			return id, err
		}
	}
	return "", apierror.Errorf(apierror.Busy, "concurrent requests are using this Idempotency-Key: retry shortly")
}

// createJob stores a job under a new id and, with SQLite, dispatches it.
func (p *Pool) createJob(ctx context.Context, submission *store.Submission) (string, error) {
	limits := store.QueueLimits{Workers: p.config.Workers, MaxWaitingJobs: p.config.QueueSize, MaxBytes: p.config.MaxQueuedBytes}
	entry, err := p.store.CreateJob(ctx, strings.ToLower(rand.Text()), submission, limits)
	if err != nil {
		return "", err
	}
	if !p.store.IsShared() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.dispatchJob(entry, submission.Data)
	}
	return entry.JobID, nil
}

func (p *Pool) restoreQueue(ctx context.Context) error {
	entries, err := p.store.ListQueueEntries(ctx, store.Queued)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, entry := range entries {
		p.dispatchJob(entry, nil)
	}
	return err
}

// dispatchJob starts the job of entry if a worker is idle, or else queues it and discards data, which may be nil. The
// caller must hold the mutex.
func (p *Pool) dispatchJob(entry store.QueueEntry, data *dataset.Data) {
	switch {
	case p.IsStopping(): // the job stays queued in the store until the next start-up
	case p.busyWorkerCount >= p.config.Workers:
		p.queue = append(p.queue, entry)
	default:
		p.busyWorkerCount++
		runner := &jobRunner{Pool: p, entry: entry, data: data}
		p.goroutines.Go(func() {
			defer p.dispatchNext()
			runner.run()
		})
	}
}

func (p *Pool) dispatchNext() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.busyWorkerCount--
	if len(p.queue) > 0 {
		next := p.queue[0]
		p.queue = slices.Delete(p.queue, 0, 1)
		p.dispatchJob(next, nil)
	}
}

// Cancel stops a job and returns it. Canceling twice is not an error.
func (p *Pool) Cancel(ctx context.Context, id string) (*store.Job, error) {
	job, err := p.Job(ctx, id)
	if err == nil && !job.Status.Finished() {
		if err = p.store.CancelJob(id, job.Progress); err == nil || errors.Is(err, store.ErrSuperseded) {
			p.notifyFinished(id)
			job, err = p.Job(ctx, id)
		}
	}
	if err == nil && job.Status != store.Canceled {
		return nil, apierror.Errorf(apierror.Conflict, "job %s has already %s, so there is nothing to cancel", id, job.Status)
	}
	return job, err
}

// DeleteModel deletes every version of name if conditions hold, and cancels the jobs that would add one.
func (p *Pool) DeleteModel(name string, conditions store.Conditions) error {
	canceled, err := p.store.DeleteModel(name, conditions)
	if err != nil {
		return err
	}
	for _, id := range canceled {
		p.notifyFinished(id)
	}
	return nil
}
