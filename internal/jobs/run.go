package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"runtime/debug"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/parallel"
	"latentd/internal/store"
)

// Internal is the error code of a failure that the service caused, not the request.
const Internal apierror.Code = "internal"

// largeFitBytes is the memory estimate above which a garbage collection follows a fit, so that the next job's
// allocations do not add to its garbage.
const largeFitBytes = 64 << 20

// jobRunner executes one queue entry.
type jobRunner struct {
	*Pool
	entry store.QueueEntry
	// data is nil if it must be loaded.
	data *dataset.Data
	job  *activeJob
	log  *slog.Logger
	// ctx is canceled when the job finishes, the attempt is superseded, or the pool stops.
	ctx context.Context
}

// run executes the job and stores its final status, or requeues it if the pool stops.
func (r *jobRunner) run() {
	id := r.entry.JobID
	job, release := r.acquireJob(id, runnerReference)
	defer release()
	ctx, cancel := context.WithCancel(job.ctx)
	defer cancel()
	r.job, r.ctx, r.log = job, ctx, r.config.Log.With("job", id)
	if r.store.IsShared() {
		r.goroutines.Go(func() { r.runHeartbeat(cancel) })
	}

	err := r.runAttempt()
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrSuperseded) {
		clientError := toClientError(err)
		r.log.Log(ctx, chooseLogLevel(clientError), "job failed", "error", err)
		r.config.Metrics.CountFailedFits(1)
		progress := job.progress.getLatest()
		err = r.store.FailJob(r.entry, progress, clientError)
		if err != nil && !errors.Is(err, store.ErrSuperseded) {
			r.goroutines.Go(func() { r.retryFailJob(progress, clientError) })
			return
		}
	}
	switch {
	case err == nil:
		r.notifyFinished(id)
	case r.IsStopping():
		r.log.Info("requeuing the job")
		if err := r.store.RequeueJob(r.entry); err != nil && !errors.Is(err, store.ErrSuperseded) {
			r.log.Warn("requeuing the job failed; crash recovery will requeue it", "error", err)
		}
	default:
		r.log.Info("the job was canceled or reassigned to another replica")
		if stored, err := r.store.JobWithoutResult(r.poolCtx, id); err == nil && stored.Status.Finished() {
			r.notifyFinished(id)
		}
	}
}

// retryFailJob stores a failure that the store has rejected once, without occupying a worker. If that times out too,
// the job stays unfinished until crash recovery finds it: at the next start-up, or when its lease expires.
func (r *jobRunner) retryFailJob(progress *models.Progress, failure *apierror.Error) {
	err := retryStoreOperation(r.poolCtx, r.log, math.MaxInt, func() error { return r.store.FailJob(r.entry, progress, failure) })
	switch {
	case err == nil:
		r.notifyFinished(r.entry.JobID)
	case !errors.Is(err, store.ErrSuperseded):
		r.log.Warn("the job's failure could not be stored; it will be recovered as after a crash", "error", err)
	}
}

// startAttempt reserves the fit's memory and marks the job as running. A job that must wait, for memory or for the
// store, holds neither its data nor a reservation.
func (r *jobRunner) startAttempt() (attempt *store.Attempt, release func(), err error) {
	dropData := func() { r.data = nil }
	release, err = r.config.Memory.AcquireFit(r.ctx, r.entry.Memory, r.entry.Exclusive, dropData)
	if err != nil {
		return nil, nil, err
	}
	attempt, err = r.store.StartJob(r.entry)
	if err != nil {
		dropData()
		release()
		return nil, nil, err
	}
	return attempt, release, nil
}

// runAttempt waits for memory, fits, and stores the result.
func (r *jobRunner) runAttempt() error {
	if err := r.config.Memory.CheckFit(r.entry.Memory); err != nil {
		return err
	}
	var attempt *store.Attempt
	var release func()
	err := retryStoreOperation(r.ctx, r.log, maxStoreErrors, func() (err error) {
		attempt, release, err = r.startAttempt()
		return err
	})
	if err != nil {
		return err
	}
	defer release()
	r.log = r.log.With("kind", attempt.Kind, "name", attempt.Destination.Name)
	result, err := r.runFit(attempt)
	r.data = nil
	if r.entry.Memory > largeFitBytes {
		defer func() { go runtime.GC() }()
	}
	if err != nil {
		return err
	}
	err = retryStoreOperation(r.ctx, r.log, 1, func() error { return r.store.CompleteJob(attempt, r.job.progress.getLatest(), result) })
	if err == nil {
		r.log.Info("job succeeded", "seconds", result.Seconds, "iterations", result.Iterations, "stop", result.Stop)
	}
	return err
}

// runFit loads the input and runs the fit. It converts a panic to an error, so that only this job fails.
func (r *jobRunner) runFit(attempt *store.Attempt) (result store.Result, err error) {
	gauges := r.config.Metrics.StartFit(attempt.JobID, attempt.Kind, attempt.Destination.Name)
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("panic: %v\n%s", panicValue, debug.Stack())
		}
		gauges.End(result.Report)
	}()
	fit, err := r.config.Restore(attempt.Kind, attempt.Options, attempt.PreviousRunTime)
	if err == nil && r.data == nil {
		err = retryStoreOperation(r.ctx, r.log, 1, func() (err error) {
			r.data, err = r.store.LoadInput(r.ctx, attempt)
			return err
		})
	}
	if err != nil {
		return result, err
	}

	defer r.trackRunTime(attempt)()
	defer parallel.AcquireCore()()
	startTime := time.Now()
	document, report, err := fit(r.ctx, r.data, func(progress models.Progress) {
		r.job.progress.add(progress)
		gauges.Observe(progress)
	})
	if err != nil {
		return result, err
	}
	if report.Stop == models.TimeLimitReached && attempt.PreviousRunTime > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf(
			"the job was interrupted and restarted from the beginning: its earlier attempts used %.1f s of \"time_limit\"",
			attempt.PreviousRunTime.Seconds()))
	}
	result = store.Result{Kind: document.Kind, Report: report, Seconds: time.Since(startTime).Seconds()}
	if len(report.Trace) > 0 {
		// The last restart to report progress is not necessarily the best one.
		final := models.Progress{Objective: report.Objective, Iteration: report.Iterations, Value: report.Trace[len(report.Trace)-1]}
		r.job.progress.setFinal(final)
		gauges.Observe(final)
	}
	result.Model, err = document.MarshalJSON()
	return result, err
}

// chooseLogLevel returns ERROR for a failure of the service, and INFO for one that the request caused.
func chooseLogLevel(failure *apierror.Error) slog.Level {
	if failure.Code == Internal || failure.Code == apierror.Unavailable {
		return slog.LevelError
	}
	return slog.LevelInfo
}

// toClientError returns the *apierror.Error in err, or else an Internal error that hides the details.
func toClientError(err error) *apierror.Error {
	if clientError, ok := errors.AsType[*apierror.Error](err); ok {
		return clientError
	}
	return &apierror.Error{Code: Internal,
		Detail: "the fit failed with an internal error: the server's log has the cause, under this job's id"}
}
