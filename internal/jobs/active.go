package jobs

import (
	"context"
	"slices"

	"latentd/internal/store"
)

// activeJob is the in-memory state of a job that this process is running or watching.
type activeJob struct {
	id       string
	progress progressBuffer
	// ctx is canceled when the job finishes or the pool stops. done is closed when the final status is stored.
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	// referenceCounts is indexed by referenceKind, and guarded by the pool's mutex.
	referenceCounts [2]int
}

// referenceKind distinguishes the holders of an activeJob.
type referenceKind int

const (
	runnerReference referenceKind = iota
	watcherReference
)

// acquireJob returns the activeJob for id, which stays registered until release is called. Read the job from the store
// after this call, so that no completion is missed.
func (p *Pool) acquireJob(id string, kind referenceKind) (job *activeJob, release func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	job = p.activeJobs[id]
	if job == nil {
		job = &activeJob{id: id, done: make(chan struct{})}
		job.ctx, job.cancel = context.WithCancel(p.poolCtx)
		p.activeJobs[id] = job
	}
	job.referenceCounts[kind]++
	return job, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		job.referenceCounts[kind]--
		if job.referenceCounts[runnerReference]+job.referenceCounts[watcherReference] == 0 && p.activeJobs[id] == job {
			job.cancel()
			delete(p.activeJobs, id)
		}
	}
}

// findLocalJob returns the activeJob for id if this process is running it, or else nil.
func (p *Pool) findLocalJob(id string) *activeJob {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if job := p.activeJobs[id]; job != nil && job.referenceCounts[runnerReference] > 0 {
		return job
	}
	return nil
}

// notifyFinished cancels the fit of a job whose final status is stored, and wakes its watchers.
func (p *Pool) notifyFinished(id string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.queue = slices.DeleteFunc(p.queue, func(entry store.QueueEntry) bool { return entry.JobID == id })
	if job := p.activeJobs[id]; job != nil {
		delete(p.activeJobs, id)
		job.cancel()
		close(job.done)
	}
}
