package handlers

import (
	"encoding/json/v2"
	"net/http"
	"time"

	"latentd/internal/fields"
	"latentd/internal/store"
)

type jobList struct {
	Jobs       []store.Job `json:"jobs"`
	NextCursor *string     `json:"next_cursor"`
}

func (s *server) listJobs(r *http.Request) (response, error) {
	var page store.JobPage
	err := parseQuery(r, func(set *fields.Set) {
		page.Status = set.Choice("status", "", store.Statuses...)
		page.Limit = set.Int("limit", defaultPageSize, 1, maxPageSize)
		page.Cursor = readCursor(set)
	})
	if err != nil {
		return response{}, err
	}
	jobs, next, err := s.Jobs.ListJobs(r.Context(), page)
	return newJSONResponse(http.StatusOK, jobList{jobs, formatCursor(next)}), err
}

func (s *server) getJob(r *http.Request) (response, error) {
	var waitTimeout time.Duration
	if err := parseQuery(r, func(set *fields.Set) { waitTimeout = readWaitTimeout(set) }); err != nil {
		return response{}, err
	}
	job, err := s.Jobs.Wait(r.Context(), getPathParameter(r, "id"), waitTimeout)
	if err != nil {
		return response{}, err
	}
	return newJobResponse(r, http.StatusOK, job), nil
}

// newJobResponse shrinks the request's reservation to the job's result, which is all that it retains while the response
// is sent.
func newJobResponse(r *http.Request, status int, job *store.Job) response {
	_ = getReservation(r).Resize(int64(len(job.Result))) // less than the store reserved, so it cannot fail
	return response{status: status, contentType: jsonType, body: func(out *bodyWriter) error {
		err := writeJob(out, job)
		out.writeByte('\n')
		return err
	}}
}

// writeJob writes a job as compact JSON. The result bypasses the encoder, which would buffer a copy of it.
func writeJob(out *bodyWriter, job *store.Job) error {
	metadata := *job
	metadata.Result = nil
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	out.writeString(string(encoded[:len(encoded)-1])) // without the closing brace
	if job.Result != nil {
		out.writeString(`,"result":`)
		_, err = out.Write(job.Result)
	}
	out.writeByte('}')
	return err
}

func (s *server) cancelJob(r *http.Request) (response, error) {
	request, err := s.readRequest(r)
	if err == nil {
		err = request.finishWithoutData()
	}
	if err != nil {
		return response{}, err
	}
	job, err := s.Jobs.Cancel(r.Context(), getPathParameter(r, "id"))
	return newJSONResponse(http.StatusOK, job), err
}
