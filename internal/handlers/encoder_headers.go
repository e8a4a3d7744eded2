package handlers

import (
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf16"

	"latentd/internal/apierror"
)

const (
	// maxTableHeaderBytes bounds the Latentd-* header lines of a response. By default nginx returns 502 if the status line
	// and all headers exceed 4,096 bytes (proxy_buffer_size); the status line and standard headers take under 256.
	maxTableHeaderBytes = 4096 - 256
	// maxStreamStateHeaderBytes leaves space within maxTableHeaderBytes for Latentd-Used and a few notes.
	maxStreamStateHeaderBytes = 3072

	notesHeader = "Latentd-Notes"
)

// newTableResponse returns a CSV or npy response, with the fields that are not columns in its headers.
func (e *resultEncoder) newTableResponse(contentType string, body func(*bodyWriter) error) (response, error) {
	resp := response{status: http.StatusOK, contentType: contentType, body: body}
	for _, model := range e.usedModels {
		resp = resp.withHeader("Latentd-Used", model.Field+"="+model.Version)
	}
	if e.Unit != "" {
		resp = resp.withHeader("Latentd-Unit", e.Unit)
	}
	if len(e.StreamState) > maxStreamStateHeaderBytes && e.IsStateOptional {
		e.StreamState, e.Notes = "", append(e.Notes, `"stream_state" and "incidents" are omitted: accept JSON (Accept: application/json) to receive them`)
	}
	if len(e.StreamState) > maxStreamStateHeaderBytes {
		return response{}, apierror.InvalidAt("/fields", `"stream_state" has %d bytes, and the header of a CSV or npy response holds at most %d: `+
			`accept JSON (Accept: application/json), or list "fields" without "stream_state"`, len(e.StreamState), maxStreamStateHeaderBytes)
	}
	if e.StreamState != "" {
		resp = resp.withHeader("Latentd-Stream-State", e.StreamState)
	}
	if len(e.Notes) == 0 {
		return resp, nil
	}
	remainingBytes := maxTableHeaderBytes
	for _, h := range resp.withHeader(notesHeader, "").headers {
		remainingBytes -= len(h.name) + len(": \r\n") + len(h.value)
	}
	return resp.withHeader(notesHeader, encodeNotesHeader(e.Notes, remainingBytes)), nil
}

// encodeNotesHeader returns notes as a JSON array in printable ASCII, of at most maxBytes. It omits the notes that do
// not fit, and then appends one that gives their number.
func encodeNotesHeader(notes []string, maxBytes int) string {
	formatOmission := func(count int) string {
		return fmt.Sprintf(`"%d of %d notes are omitted from this header: accept JSON to read them"`, count, len(notes))
	}
	remainingBytes := maxBytes - len("[]") - len(formatOmission(len(notes)))
	var elements []string
	for _, note := range notes {
		element := quoteASCIIJSON(note)
		if len(element) < remainingBytes {
			elements = append(elements, element)
			remainingBytes -= len(element) + len(",")
		}
	}
	if len(elements) < len(notes) {
		elements = append(elements, formatOmission(len(notes)-len(elements)))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// quoteASCIIJSON returns value as a JSON string in printable ASCII. Invalid UTF-8 becomes U+FFFD.
func quoteASCIIJSON(value string) string {
	quoted, _ := jsontext.AppendQuote(nil, value) // the only error is invalid UTF-8, which it replaces
	var escaped []byte
	for _, r := range string(quoted) {
		if r < unicode.MaxASCII {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, codeUnit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, codeUnit)
		}
	}
	return string(escaped)
}
