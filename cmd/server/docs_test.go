package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"latentd/internal/testbed"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	curlCommand = regexp.MustCompile(`(?m)(^|[\s(])curl `)
)

// extractCurlExamples returns a page's blocks of shell that use curl.
func extractCurlExamples(t *testing.T, page string) (blocks []string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(readFile(t, page), -1) {
		if !curlCommand.MatchString(block[2]) {
			continue
		}
		if block[1] != "sh" {
			t.Errorf("this block uses curl, so it must be marked sh, to be run:\n%s", block[2])
		}
		blocks = append(blocks, block[2])
	}
	return blocks
}

// withBufferedBody prevents proxy from truncating a fast response. net/http closes a request body when the response
// begins, and a proxy that has not yet read that body to EOF then drops its upstream connection.
func withBufferedBody(proxy http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		forwarded := r.Clone(r.Context())
		forwarded.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, forwarded)
	}
}

// TestDocumentedCurlExamples gives each page a fresh server and one shell, in a directory with a copy of examples/.
// A proxy checks every response, since a pipe can hide curl's own failure.
func TestDocumentedCurlExamples(t *testing.T) {
	t.Parallel()
	testbed.FindProgram(t, "curl")
	bash := testbed.FindProgram(t, "bash")
	pages, _ := filepath.Glob("../../docs/*.md")
	if len(pages) == 0 {
		t.Fatal("the manual has no pages")
	}
	for _, page := range append(pages, "../../README.md") {
		script := strings.Join(extractCurlExamples(t, page), "\n")
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			s := startParallelServer(t)
			target, err := url.Parse(s.url)
			s.requireNoError(err)
			var responseCount atomic.Int64
			// Rewrite adds no forwarding headers, so the examples run against the default settings.
			proxy := &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
				request.SetURL(target)
				request.Out.Host = request.In.Host
			}}
			proxy.ModifyResponse = func(response *http.Response) error {
				responseCount.Add(1)
				if response.StatusCode >= 300 {
					problem, _ := httputil.DumpResponse(response, true)
					t.Errorf("%s %s returned\n%s", response.Request.Method, response.Request.URL.RequestURI(), problem)
				}
				return nil
			}
			proxyServer := httptest.NewServer(withBufferedBody(proxy))
			defer proxyServer.Close()

			const prelude = "set -euo pipefail\ncurl() { command curl --disable --silent --show-error --noproxy '*' --max-time 120 \"$@\"; }\n"
			shell := exec.Command(bash, "-c", prelude+strings.ReplaceAll(script, "localhost:8080", proxyServer.Listener.Addr().String()))
			var stderr strings.Builder
			shell.Dir, shell.Stderr = t.TempDir(), &stderr
			s.requireNoError(os.CopyFS(filepath.Join(shell.Dir, "examples"), os.DirFS("../../examples")))
			if err := shell.Run(); err != nil {
				t.Errorf("%v: %s", err, &stderr)
			}
			if commandCount := len(curlCommand.FindAllString(script, -1)); int(responseCount.Load()) < commandCount {
				t.Errorf("the server responded to %d of %d commands", responseCount.Load(), commandCount)
			}
		})
	}
}
