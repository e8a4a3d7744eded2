package main

import (
	"encoding/json"
	"testing"
	"time"

	"latentd/internal/catalog"
)

func TestCallTimeoutStopsComputation(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t), "CALL_TIMEOUT=100ms")
	p.mustCall(201, "PUT /v1/datasets/d", generateReadings(100_000), csvType)
	p.mustCall(200, "POST /v1/fit/diffusion?name=slow&steps=2000&epochs=1&hidden=16&wait=60", generateReadings(10), csvType)
	for _, line := range []string{
		"POST /v1/sample?model=slow&count=1e6",
		"POST /v1/entropy?p=slow&samples=1e8",
		"POST /v1/score?model=slow&dataset=d",
		"GET /v1/models/slow/plot.svg?dataset=d",
	} {
		p.mustCall(422, line, "").assertValue("/code", "call_timeout").assertContains("LATENTD_CALL_TIMEOUT")
	}
	var document map[string]json.RawMessage
	p.requireNoError(json.Unmarshal([]byte(p.mustCall(200, "GET /v1/models/slow", "").body), &document))
	delete(document, "calibration")
	uncalibrated, err := json.Marshal(document)
	p.requireNoError(err)
	p.mustCall(422, "PUT /v1/models/copy", string(uncalibrated)).assertValue("/code", "call_timeout")
	p.mustCall(404, "GET /v1/models/copy", "")

	page, err := p.tryCall("GET /console/score?model=slow&dataset=d", "") // its error is HTML, not a problem
	p.requireNoError(err)
	page.assertContains("LATENTD_CALL_TIMEOUT")
}

func TestEveryFitKindReadsTimeLimit(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unit", unitGMM)
	for _, kind := range catalog.FitKinds() {
		query := map[string]string{"regression": "&target=0", "mean-field": "&distribution=unit"}[kind]
		s.mustCall(422, "POST /v1/fit/"+kind+"?time_limit=0"+query, "").assertValue("/pointer", "/time_limit").assertContains("above 0")
	}
	for query, stop := range map[string]string{"": "converged", "&time_limit=1e-9": "time_limit"} {
		s.mustCall(200, "POST /v1/fit/gaussian?wait=60"+query, `{"data": [[1, 2], [2, null], [null, 5], [4, 3], [0, 1], [3, 7]]}`).
			assertValue("/result/stop", stop)
	}
}

func TestTimeLimitCountsEarlierAttempts(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	p := startProcess(t, store, "WORKERS=0")
	path := p.mustCall(202, "POST /v1/fit/gmm?"+endlessFitQuery+"&time_limit=3", generateReadings(10_000), csvType).header.Get("Location")
	p.stop()
	// No attempt lasts as long as the limit, so the job ends only if their run times add up.
	for range 10 {
		p = startProcess(t, store)
		time.Sleep(1500 * time.Millisecond)
		job := p.mustCall(200, "GET "+path, "")
		if job.getValue("/status") == "succeeded" {
			job.assertValue("/result/stop", "time_limit")
			return
		}
		p.stop()
	}
	t.Error("the job has not ended after 10 attempts")
}

func TestStartUpCountsCrashedJob(t *testing.T) {
	t.Parallel()
	store := "DATA_DIR=" + t.TempDir()
	p := startProcess(t, store)
	path := p.startEndlessFit("")
	for range 3 {
		p.waitUntilRunning(path)
		p.kill()
		p = startProcess(t, store)
	}
	if got := p.getMetric("latentd_fit_failures_total"); got != 1 {
		t.Errorf("latentd_fit_failures_total is %v, want 1", got)
	}
}
