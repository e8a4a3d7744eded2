package handlers

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"slices"
)

const jsonType = "application/json"

// response is the result of an endpoint. All validation happens before it is built, so body fails only on I/O or
// internal errors.
type response struct {
	status      int
	contentType string
	headers     []header
	// body is nil if there is none.
	body func(*bodyWriter) error
	// delegate, unless nil, writes the response instead.
	delegate http.Handler
}

type header struct{ name, value string }

func (r response) withHeader(name, value string) response {
	r.headers = append(slices.Clip(r.headers), header{name, value})
	return r
}

var noContentResponse = response{status: http.StatusNoContent}

func newJSONResponse[Value any](status int, value Value) response {
	return response{status: status, contentType: jsonType, body: func(out *bodyWriter) error {
		// A message may quote bytes from the request that are not UTF-8.
		if err := json.MarshalWrite(out, value, jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
		out.writeByte('\n')
		return nil
	}}
}

func newBytesResponse(status int, contentType string, content []byte) response {
	return response{status: status, contentType: contentType, body: func(out *bodyWriter) error {
		_, err := out.Write(content)
		return err
	}}
}

var noSniff = []string{"nosniff"}

// writeResponse writes resp to w. Every response passes through it.
func (s *server) writeResponse(w http.ResponseWriter, r *http.Request, resp response) error {
	out := &bodyWriter{textBuffer: bufferPool.Get().(*textBuffer), writer: w, timeout: s.WriteTimeout}
	defer out.release()
	out.renewDeadline()

	headers := w.Header()
	headers["X-Content-Type-Options"] = noSniff
	if resp.delegate != nil {
		resp.delegate.ServeHTTP(w, r)
		return nil
	}
	if resp.contentType != "" {
		headers["Content-Type"] = []string{resp.contentType}
	}
	for _, h := range resp.headers {
		headers.Add(h.name, h.value)
	}
	w.WriteHeader(resp.status)
	if resp.body == nil || r.Method == http.MethodHead {
		return nil
	}
	if err := resp.body(out); err != nil {
		if out.err == nil && r.Context().Err() == nil {
			s.Log.Error("a response was truncated", "method", r.Method, "path", r.URL.Path, "error", err)
		}
		return err
	}
	return out.flush()
}
