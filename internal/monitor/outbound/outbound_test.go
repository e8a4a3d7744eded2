package outbound

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestPostJSONErrorsOmitCredentials(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer other.Close()
	for _, c := range []struct {
		name, want string
		timeout    time.Duration
		handler    http.HandlerFunc
	}{
		{"status", "status 500", time.Minute, func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.RequestURI, http.StatusInternalServerError)
		}},
		{"redirect", "redirect", time.Minute, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, other.URL+r.RequestURI, http.StatusTemporaryRedirect)
		}},
		{"malformed redirect", "redirect", time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/secret%zz")
			w.WriteHeader(http.StatusFound)
		}},
		{"closed connection", "EOF", time.Minute, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		// The client's timer and its context deadline expire together, and either can give the error.
		{"timeout", "Timeout|deadline exceeded", 50 * time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			address, err := ParseURL("http://secret:secret@" + server.Listener.Addr().String() + "/secret?token=secret")
			if err != nil {
				t.Fatal(err)
			}
			err = PostJSON(t.Context(), NewClient(c.timeout), address, nil, []byte("{}"))
			if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) || strings.Contains(err.Error(), "secret") {
				t.Errorf("PostJSON returned %v, want %q", err, c.want)
			}
		})
	}
}

func TestParseURLRejectsInvalidText(t *testing.T) {
	for _, text := range []string{"", "secret:9093", "ftp://secret", "http:///secret", "http://user:secret%zz@host"} {
		if _, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q returned %v", text, err)
		}
	}
}
