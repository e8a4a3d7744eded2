package handlers

import (
	"errors"
	"net/http"

	"latentd/internal/apierror"
	"latentd/internal/jobs"
	"latentd/internal/store"
)

// Error codes that are specific to the HTTP layer.
const (
	codeUnauthorized       apierror.Code = "unauthorized"
	codeForbidden          apierror.Code = "forbidden"
	codeMethodNotAllowed   apierror.Code = "method_not_allowed"
	codeTransferTimeout    apierror.Code = "timeout"
	codeClientDisconnected apierror.Code = "client_left"
	codeCallTimeout        apierror.Code = "call_timeout"
)

var statusByCode = map[apierror.Code]int{
	apierror.Malformed:     http.StatusBadRequest,
	codeUnauthorized:       http.StatusUnauthorized,
	codeForbidden:          http.StatusForbidden,
	apierror.NotFound:      http.StatusNotFound,
	codeMethodNotAllowed:   http.StatusMethodNotAllowed,
	codeTransferTimeout:    http.StatusRequestTimeout,
	apierror.Conflict:      http.StatusConflict,
	apierror.TooLarge:      http.StatusRequestEntityTooLarge,
	apierror.Unsupported:   http.StatusUnsupportedMediaType,
	apierror.Invalid:       http.StatusUnprocessableEntity,
	codeCallTimeout:        http.StatusUnprocessableEntity, // not 408 or 503, which clients and proxies retry unchanged
	apierror.Busy:          http.StatusTooManyRequests,
	codeClientDisconnected: 499, // nginx's code for a client disconnect; it appears only in metrics and logs
	jobs.Internal:          http.StatusInternalServerError,
	store.Crashed:          http.StatusInternalServerError,
	apierror.Unavailable:   http.StatusServiceUnavailable,

	apierror.PreconditionFailed: http.StatusPreconditionFailed,
}

const retryAfterSeconds = "1"

// problem is an RFC 9457 problem details object.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	apierror.Error
	Job *store.Job `json:"job,omitzero"`
}

func newProblem(clientErr apierror.Error) problem {
	status, known := statusByCode[clientErr.Code]
	if !known {
		status = http.StatusInternalServerError
	}
	return problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Error: clientErr}
}

// toProblem maps err to problem details. The cause of an internal error is logged, and not sent to the client.
func (s *server) toProblem(r *http.Request, err error) problem {
	if clientErr, ok := errors.AsType[*apierror.Error](err); ok {
		if clientErr.Code == apierror.Unavailable {
			s.outageLog.Do(func() { s.Log.Warn("requests are being rejected", "path", r.URL.Path, "error", err) })
		}
		return newProblem(*clientErr)
	}
	if errors.Is(err, r.Context().Err()) {
		return newProblem(apierror.Error{Code: codeClientDisconnected, Detail: "the connection was closed before the response was ready"})
	}
	s.Log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	return newProblem(apierror.Error{Code: jobs.Internal, Detail: "internal error: see the server log for the cause"})
}

func (p problem) toResponse() response {
	resp := newJSONResponse(p.Status, p)
	resp.contentType = "application/problem+json"
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return resp.withHeader("Retry-After", retryAfterSeconds)
	case http.StatusUnauthorized: // Basic makes a browser ask for the password
		return resp.withHeader("WWW-Authenticate", `Basic realm="latentd", charset="UTF-8"`).withHeader("WWW-Authenticate", `Bearer realm="latentd"`)
	}
	return resp
}
