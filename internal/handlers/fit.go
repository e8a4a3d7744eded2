package handlers

import (
	"net/http"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/store"
)

func (s *server) submitFit(r *http.Request) (response, error) {
	id, waitTimeout, err := s.createJob(r)
	getReservation(r).Release()
	if err != nil {
		return response{}, err
	}
	job, err := s.Jobs.Wait(r.Context(), id, waitTimeout)
	if isBusy(err) {
		// The job exists, so its ID must be returned although there is no memory for the result.
		job, err = s.Store.JobWithoutResult(r.Context(), id)
		waitTimeout = 0
	}
	if err != nil {
		return s.toProblem(r, err).toResponse().withHeader("Location", "/v1/jobs/"+id), nil
	}
	return newSubmissionResponse(r, job, waitTimeout > 0).withHeader("Location", "/v1/jobs/"+id), nil
}

// newSubmissionResponse returns 202 for a job that is unfinished or was not waited for, 200 for one that succeeded, and
// otherwise problem details.
func newSubmissionResponse(r *http.Request, job *store.Job, waited bool) response {
	var failure problem
	switch {
	case !waited || !job.Status.Finished():
		return newJobResponse(r, http.StatusAccepted, job)
	case job.Status == store.Succeeded:
		return newJobResponse(r, http.StatusOK, job)
	case job.Status == store.Failed:
		failure = newProblem(*job.Error)
	default:
		failure = newProblem(apierror.Error{Code: apierror.Conflict, Detail: "the job was canceled: submit it again to fit it"})
	}
	failure.Job = job
	return failure.toResponse()
}

// createJob reads and submits a fit. It is separate from submitFit so that the request's data can be garbage collected
// during the wait.
func (s *server) createJob(r *http.Request) (id string, waitTimeout time.Duration, err error) {
	request, err := s.readRequest(r)
	if err != nil {
		return "", 0, err
	}
	waitTimeout = readWaitTimeout(request.Set)
	idempotency, err := readIdempotency(r, getPathParameter(r, "kind"), request)
	if err == nil && idempotency.Key != "" {
		// A retry gets the original job even if the queue has since filled, or the models and datasets that it names have changed.
		id, err = s.Store.FindJobByKey(r.Context(), idempotency)
	}
	if err != nil || id != "" {
		return id, waitTimeout, err
	}
	submission, err := s.readSubmission(r, request)
	if err != nil {
		return "", 0, err
	}
	submission.Idempotency = idempotency
	id, err = s.Jobs.Submit(r.Context(), submission)
	return id, waitTimeout, err
}

func (s *server) readSubmission(r *http.Request, request parsedRequest) (*store.Submission, error) {
	destination := readDestination(request.Set)
	fit, err := catalog.PrepareFit(getPathParameter(r, "kind"), request.Set, s.lookup)
	if err != nil {
		return nil, err
	}
	submission := &store.Submission{Kind: fit.Kind, Options: fit.Options, Used: map[string]string{}, Destination: destination}
	for _, model := range fit.UsedModels {
		submission.Used[model.Field] = model.Version
	}
	if !fit.TakesData() {
		request.RejectIfSet("row_weights", "to a fit without data")
		submission.Memory = fit.EstimateMemory(nil)
		return submission, request.finishWithoutData()
	}
	source := request.readDataSource(fit.Input())
	source.selection.NoLabels = true
	if err := request.Done(); err != nil {
		return nil, err
	}
	submission.Data, err = s.loadData(r, &source)
	if err != nil {
		return nil, err
	}
	submission.Dataset = source.stored
	if source.stored != nil {
		submission.Used["dataset"] = source.dataset
	}
	if err := memory.Reserve(r.Context(), fit.EstimateCheckMemory(submission.Data)); err != nil {
		return nil, err
	}
	if err := fit.Check(submission.Data); err != nil {
		return nil, err
	}
	if err := fit.RecordColumnNaming(submission.Data); err != nil {
		return nil, err
	}
	// Locate references the entire table, but the job reserves memory only for the columns that it reads.
	submission.Data.Locate = nil
	err = fit.LimitToMemory(s.Memory.FitCapacity(), submission.Data)
	submission.Options, submission.Memory = fit.Options, fit.EstimateMemory(submission.Data)
	return submission, err
}

func readDestination(set *fields.Set) store.Destination {
	destination := readPromotion(set, set.String("name", ""))
	if set.Has("name") {
		set.Check("name", store.CheckName(destination.Name))
	} else {
		set.RejectIfSet("promote", `without "name"`)
	}
	return destination
}

// readPromotion reads "promote". If it is absent, the version is promoted unless it is worse than the current one.
func readPromotion(set *fields.Set, name string) store.Destination {
	promote := set.Bool("promote", true)
	return store.Destination{Name: name, Promote: promote, Force: promote && set.Has("promote")}
}
