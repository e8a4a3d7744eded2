package handlers

import (
	"encoding/json/v2"
	"errors"
	"net/http"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/models"
)

// keepAliveInterval is shorter than the idle timeout of common proxies.
const keepAliveInterval = 15 * time.Second

func (s *server) streamEvents(r *http.Request) (response, error) {
	id := getPathParameter(r, "id")
	if err := parseQuery(r, nil); err != nil {
		return response{}, err
	}
	_, err := s.Store.JobWithoutResult(r.Context(), id)
	stream := response{status: http.StatusOK, contentType: "text/event-stream",
		body: func(out *bodyWriter) error { return s.writeEvents(out, r, id) }}
	// X-Accel-Buffering stops nginx from buffering events.
	return stream.withHeader("Cache-Control", "no-cache").withHeader("X-Accel-Buffering", "no"), err
}

func (s *server) writeEvents(out *bodyWriter, r *http.Request, id string) error {
	var lastFlush time.Time
	job, err := s.Jobs.Watch(r.Context(), id, func(steps []models.Progress) error {
		if len(steps) == 0 && time.Since(lastFlush) < keepAliveInterval {
			return nil
		}
		out.renewDeadline()
		if len(steps) == 0 {
			out.writeString(": waiting\n\n")
		}
		for _, step := range steps {
			if err := writeEvent(out, "iteration", step); err != nil {
				return err
			}
		}
		lastFlush = time.Now()
		return out.flushToNetwork()
	})
	out.renewDeadline()
	if isBusy(err) {
		return nil // no memory for the result: the stream ends without "done", and the client reconnects
	}
	if err != nil || !job.Status.Finished() {
		return err // at shutdown the stream ends without "done", and the client reconnects
	}
	_ = getReservation(r).Resize(int64(len(job.Result))) // less than the store reserved, so it cannot fail
	out.writeString("event: done\ndata: ")
	err = writeJob(out, job)
	out.writeString("\n\n")
	return err
}

func isBusy(err error) bool {
	clientErr, ok := errors.AsType[*apierror.Error](err)
	return ok && clientErr.Code == apierror.Busy
}

// writeEvent relies on compact JSON having no line breaks.
func writeEvent[Value any](out *bodyWriter, name string, value Value) error {
	out.writeString("event: " + name + "\ndata: ")
	if err := json.MarshalWrite(out, value); err != nil {
		return err
	}
	out.writeString("\n\n")
	return nil
}
