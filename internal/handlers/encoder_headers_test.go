package handlers

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/models"
)

func decodeNotesHeader(t *testing.T, value string) (notes []string) {
	t.Helper()
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("the header is not printable ASCII: %q", value)
	}
	if err := json.Unmarshal([]byte(value), &notes); err != nil {
		t.Fatalf("the header %q is not a JSON array: %v", value, err)
	}
	return notes
}

func TestEncodeNotesHeader(t *testing.T) {
	unsafeNotes := []string{"a\r\nSet-Cookie: b\x00\x7f", `"°C" \ 温度 🌡`}
	for name, c := range map[string]struct{ notes, want []string }{
		"control and non-ASCII characters": {unsafeNotes, unsafeNotes},
		"invalid UTF-8":                    {[]string{"a\xffb"}, []string{"a\ufffdb"}},
		"note over the limit": {
			[]string{"first", strings.Repeat("é", 50), "last"},
			[]string{"first", "last", "1 of 3 notes are omitted from this header: accept JSON to read them"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := decodeNotesHeader(t, encodeNotesHeader(c.notes, 300)); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTableResponseHeadersFitNginxBuffer(t *testing.T) {
	const nginxBufferBytes = 4096
	longestVersion := catalog.UsedModel{Field: "model", Version: strings.Repeat("m", 128) + "@2147483647"}
	for format, encode := range map[string]func(*resultEncoder) (response, error){"csv": (*resultEncoder).newCSVResponse, "npy": (*resultEncoder).newNPYResponse} {
		for _, stateBytes := range []int{0, maxStreamStateHeaderBytes, maxStreamStateHeaderBytes + 1} {
			t.Run(fmt.Sprint(format, "/", stateBytes), func(t *testing.T) {
				resp, err := encode(newResultEncoder(&catalog.Result{
					Series:      []models.Series{models.NewSeries("value", make([]float64, 10_000))},
					StreamState: strings.Repeat("s", stateBytes),
					Notes:       slices.Repeat([]string{"n"}, 2000),
				}, nil, []catalog.UsedModel{longestVersion, longestVersion}, nil))
				if stateBytes > maxStreamStateHeaderBytes {
					if problem, ok := errors.AsType[*apierror.Error](err); !ok || problem.Code != apierror.Invalid {
						t.Fatalf("got the error %v, want one with the code %q", err, apierror.Invalid)
					}
					return
				}
				if err != nil {
					t.Fatal(err)
				}
				received, headerBytes := serveResponse(t, resp)
				if headerBytes > nginxBufferBytes {
					t.Errorf("the headers have %d bytes, want at most %d", headerBytes, nginxBufferBytes)
				}
				if got := len(received.Get("Latentd-Stream-State")); got != stateBytes {
					t.Errorf("Latentd-Stream-State has %d bytes, want %d", got, stateBytes)
				}
				notes := decodeNotesHeader(t, received.Get("Latentd-Notes"))
				included := len(notes) - 1
				if included == 0 || !strings.HasPrefix(notes[included], fmt.Sprintf("%d of 2000 notes", 2000-included)) {
					t.Errorf("%d notes are followed by %q", included, notes[included])
				}
			})
		}
	}
}

// serveResponse sends resp over HTTP, and returns the received headers and their size with the status line.
func serveResponse(t *testing.T, resp response) (http.Header, int) {
	t.Helper()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if err := (&server{WriteTimeout: time.Minute}).writeResponse(w, r, resp); err != nil {
			t.Error(err)
		}
	}))
	defer upstream.Close()
	received, err := upstream.Client().Get(upstream.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer received.Body.Close()
	message, err := httputil.DumpResponse(received, true)
	if err != nil {
		t.Fatal(err)
	}
	return received.Header, strings.Index(string(message), "\r\n\r\n") + len("\r\n\r\n")
}
