package main

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestPreconditionsOnModels(t *testing.T) {
	s := startServer(t)
	s.mustCall(412, "PUT /v1/models/pump", unitGMM, "If-Match: *").assertValue("/code", "precondition_failed")
	s.mustCall(201, "PUT /v1/models/pump", unitGMM, "If-None-Match: *").assertHeader("ETag", `"pump@1"`)
	for _, header := range []string{"If-None-Match: *", `If-None-Match: "a,b", W/"pump@1"`, `If-Match: W/"pump@1"`, `If-Match: "pump@2"`} {
		s.mustCall(412, "PUT /v1/models/pump", unitGMM, header)
		s.mustCall(412, "PUT /v1/models/pump/current", `{"version": 1}`, header)
		s.mustCall(412, "DELETE /v1/models/pump", "", header)
	}
	s.mustCall(400, "DELETE /v1/models/pump", "", "If-Match: pump@1")
	s.mustCall(304, "GET /v1/models/pump", "", `If-None-Match: W/"pump@1"`).assertHeader("ETag", `"pump@1"`)
	s.mustCall(200, "HEAD /v1/models/pump", "", `If-None-Match: "pump@2"`).assertHeader("ETag", `"pump@1"`)
	s.mustCall(412, "GET /v1/models/pump", "", `If-Match: "pump@2"`)

	var writers sync.WaitGroup
	var successCount atomic.Int32
	for range 8 {
		writers.Go(func() {
			if got, err := s.tryCall("PUT /v1/models/pump", unitGMM, `If-Match: "other", "pump@1"`); err == nil && got.status == 201 {
				successCount.Add(1)
			}
		})
	}
	writers.Wait()
	if successCount.Load() != 1 {
		t.Errorf("%d concurrent PUTs with one If-Match succeeded, want 1", successCount.Load())
	}
	s.mustCall(200, "PUT /v1/models/pump/current", `{"version": 1}`, `If-Match: "pump@2"`).assertHeader("ETag", `"pump@1"`)
	s.mustCall(412, "DELETE /v1/models/pump@2", "", `If-Match: "pump@1"`)
	s.mustCall(204, "DELETE /v1/models/pump@2", "", `If-Match: "pump@2"`)
	s.mustCall(204, "DELETE /v1/models/pump", "", `If-Match: "pump@1"`)
	s.mustCall(404, "DELETE /v1/models/pump", "", "If-Match: *")
}

func TestPreconditionsOnDatasets(t *testing.T) {
	s := startServer(t)
	const put = "PUT /v1/datasets/march"
	s.mustCall(412, put, generateReadings(10), csvType, "If-Match: *")
	first := s.mustCall(201, put, generateReadings(10_000), csvType, "If-None-Match: *").header.Get("ETag")
	s.mustCall(412, put, generateReadings(5), csvType, "If-None-Match: *")
	s.mustCall(412, "DELETE /v1/datasets/march", "", `If-Match: "other"`)
	s.mustCall(304, "GET /v1/datasets/march", "", "If-None-Match: "+first)
	s.mustCall(200, "POST /v1/fit/gaussian?dataset=march&wait=60", "").assertValue("/result/model/training_rows", "10000")
	second := s.mustCall(200, put, generateReadings(5), csvType, "If-Match: "+first).header.Get("ETag")
	s.mustCall(412, put, generateReadings(6), csvType, "If-Match: "+first)
	s.mustCall(200, "GET /v1/datasets/march", "").assertValue("/rows", "5").assertHeader("ETag", second)
	s.mustCall(204, "DELETE /v1/datasets/march", "", "If-Match: "+second)
}

func TestPutIsIdempotentWithKey(t *testing.T) {
	s := startServer(t)
	repeat := func(status int, line, body, otherBody, key string, modifyResource func()) {
		t.Helper()
		first := s.mustCall(status, line, body, key)
		modifyResource()
		second := s.mustCall(status, line, body, key)
		second.assertHeader("ETag", first.header.Get("ETag"))
		if second.body != first.body {
			t.Errorf("%s replayed %s, want %s", line, second.body, first.body)
		}
		s.mustCall(422, line, otherBody, key)
	}
	repeat(201, "PUT /v1/models/pump", unitGMM, twoComponentGMM, "Idempotency-Key: model", func() { s.mustCall(201, "PUT /v1/models/pump", twoComponentGMM) })
	s.mustCall(422, "PUT /v1/models/other", unitGMM, "Idempotency-Key: model")
	repeat(200, "PUT /v1/models/pump/current", `{"version": 1}`, `{"version": 2}`, "Idempotency-Key: current", func() {
		s.mustCall(200, "PUT /v1/models/pump/current", `{"version": 2}`)
	})
	s.mustCall(200, "GET /v1/models", "").assertValue("/models/0/versions", "2").assertValue("/models/0/current", "2")
	repeat(201, "PUT /v1/datasets/march", `{"data": [1]}`, `{"data": [2]}`, "Idempotency-Key: dataset", func() {
		s.mustCall(200, "PUT /v1/datasets/march", `{"data": [1, 2]}`)
	})
	s.mustCall(200, "GET /v1/datasets/march", "").assertValue("/rows", "2")
}

func TestRequestBodiesRejectContentRange(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/datasets/march", `{"data": [1, 2, 3]}`)
	for line, body := range map[string]string{
		"PUT /v1/datasets/march": `{"data": [3]}`, "PUT /v1/models/pump": unitGMM,
		"PUT /v1/models/pump/current": `{"version": 1}`, "POST /v1/fit/gmm": smallFitBody,
		"POST /v1/entropy": `{"p": [1]}`, "POST /v1/jobs/absent/cancel": "",
	} {
		s.mustCall(400, line, body, "Content-Range: bytes 100-112/113").assertContains("Content-Range")
	}
	s.mustCall(200, "GET /v1/datasets/march", "").assertValue("/rows", "3")
}
