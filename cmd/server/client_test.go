package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"latentd/internal/testbed"
)

// newRequest builds a request from line ("METHOD /path") and headers ("Name: value"). Empty headers are skipped.
func (s *service) newRequest(line string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.url+path, body)
	s.requireNoError(err)
	for _, header := range headers {
		name, value, found := strings.Cut(header, ": ")
		if !found {
			continue
		}
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	return request
}

type testResponse struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (s *service) sendRequest(request *http.Request) testResponse {
	s.t.Helper()
	response, err := s.client.Do(request)
	s.requireNoError(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.requireNoError(err)
	got := testResponse{s.t, response.StatusCode, response.Header, string(body)}
	if err := validateResponse(request, got); err != nil {
		s.t.Errorf("%s %s violates the OpenAPI specification: %.600v\n%.600s", request.Method, request.URL.Path, err, body)
	}
	return got
}

func (s *service) mustCall(status int, line, body string, headers ...string) testResponse {
	s.t.Helper()
	got := s.sendRequest(s.newRequest(line, strings.NewReader(body), headers...))
	if got.status != status {
		s.t.Fatalf("%s returned %d, want %d: %.600s", line, got.status, status, got.body)
	}
	return got
}

// sendExpectContinue sends "Expect: 100-continue", so body is not read until the handler reads it.
func (s *service) sendExpectContinue(line string, body io.Reader) testResponse {
	s.t.Helper()
	return s.sendRequest(s.newRequest(line, body, "Expect: 100-continue"))
}

// openEventStream opens a job's event stream, and returns a function that reads it to its end.
func (s *service) openEventStream(path string) func() (string, error) {
	s.t.Helper()
	response, err := s.client.Do(s.newRequest("GET "+path+"/events", nil)) //nolint:bodyclose // closed once it is read
	s.requireNoError(err)
	return func() (string, error) {
		defer response.Body.Close()
		stream, err := io.ReadAll(response.Body)
		return string(stream), err
	}
}

// getValue returns the value at a JSON pointer as fmt prints it, or "<nil>".
func (r testResponse) getValue(pointer string) string {
	r.t.Helper()
	var value any
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		r.t.Fatalf("%v: %.600s", err, r.body)
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		}
	}
	return fmt.Sprint(value)
}

func (r testResponse) assertValue(pointer, want string) testResponse {
	r.t.Helper()
	if got := r.getValue(pointer); got != want {
		r.t.Errorf("%s is %s, want %s: %.600s", pointer, got, want, r.body)
	}
	return r
}

func (r testResponse) assertContains(texts ...string) testResponse {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Errorf("the response does not contain %q: %.600s", text, r.body)
		}
	}
	return r
}

func (r testResponse) assertHeader(name, want string) {
	r.t.Helper()
	if got := r.header.Get(name); got != want {
		r.t.Errorf("%s is %q, want %q", name, got, want)
	}
}

// startEndlessFit submits a fit that runs until canceled, and returns the job's path once it reports progress.
func (s *service) startEndlessFit(query string) string {
	s.t.Helper()
	path := s.mustCall(202, "POST /v1/fit/gmm?"+endlessFitQuery+query, generateReadings(10_000), csvType).header.Get("Location")
	testbed.WaitUntil(s.t, "the fit starts", func() bool { return s.mustCall(200, "GET "+path, "").getValue("/progress") != "<nil>" })
	return path
}

// tryCall sends a request that may fail or return any status. Unlike mustCall, it is safe on any goroutine.
func (s *service) tryCall(line, body string, headers ...string) (testResponse, error) {
	response, err := s.client.Do(s.newRequest(line, strings.NewReader(body), headers...))
	if err != nil {
		return testResponse{}, err
	}
	defer response.Body.Close()
	var head strings.Builder
	if _, err = io.Copy(&head, io.LimitReader(response.Body, 1<<16)); err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return testResponse{s.t, response.StatusCode, response.Header, head.String()}, err
}

// getMetric returns the value of one series.
func (s *service) getMetric(series string) float64 {
	s.t.Helper()
	_, remainder, _ := strings.Cut(s.mustCall(200, "GET /metrics", "").body, "\n"+series+" ")
	text, _, _ := strings.Cut(remainder, "\n")
	value, err := strconv.ParseFloat(text, 64)
	s.requireNoError(err)
	return value
}

func (s *service) getJobStatus(path string) string {
	s.t.Helper()
	return s.mustCall(200, "GET "+path, "").getValue("/status")
}

func (s *service) waitUntilRunning(path string) {
	s.t.Helper()
	testbed.WaitUntil(s.t, path+" runs", func() bool { return s.getJobStatus(path) == "running" })
}

func (s *service) waitUntilIdle() {
	s.t.Helper()
	testbed.WaitUntil(s.t, "every job has ended", func() bool {
		metrics := s.mustCall(200, "GET /metrics", "").body
		return strings.Contains(metrics, "latentd_jobs{status=\"queued\"} 0\n") && strings.Contains(metrics, "latentd_jobs{status=\"running\"} 0\n")
	})
}
