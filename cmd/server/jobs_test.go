package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/testbed"
)

func TestOnPostgres(t *testing.T) {
	testbed.RunOnPostgres(t, TestFitScoreAndRestart, TestDataAndInitAreFixedAtSubmission, TestShutdownReleasesClientsAndKeepsTheJob,
		TestCancelAndQueueLimit, TestWaitOnCanceledJobReturnsConflict, TestIdempotencyKey, TestFinishedJobReplaysEvents,
		TestJobsArePagedNewestFirst, TestVersionsPromotionAndRollback, TestExportedModelScoresIdentically,
		TestDatasetMatchesInlineData, TestQueuedJobSurvivesDatasetDeletionAndKill, TestInvalidRequestsAreRejectedWithoutSideEffects)
}

func TestFitScoreAndRestart(t *testing.T) {
	store := newStore(t)
	s := startServer(t, store)
	fit := s.mustCall(200, "POST /v1/fit/gmm?components=2&name=pump&wait=60", generateReadings(200), csvType).
		assertValue("/status", "succeeded").assertValue("/result/stored_as", "pump@1").assertValue("/result/model/columns", "[pressure temperature]")
	fit.assertValue("/progress/iteration", fit.getValue("/result/iterations"))
	const score = `{"model": "pump", "data": {"Temperature": 81.5, "pressure": 2.9}}`
	before := s.mustCall(200, "POST /v1/score", score).assertValue("/model", "pump@1")
	s.mustCall(200, "GET /metrics", "").assertContains(
		`latentd_fit_log_likelihood{fit="`+fit.getValue("/id")+`",kind="gmm",model="pump"} `+fit.getValue("/result/log_likelihood"),
		`latentd_fit_trace{fit="`+fit.getValue("/id")+`",iteration="0"`, `latentd_jobs{status="succeeded"} 1`,
		`latentd_fit_duration_seconds_count{kind="gmm"} 1`,
		`latentd_http_request_duration_seconds_count{code="200",method="POST",route="/v1/fit/{kind}"} 1`)
	s.stop()

	s = startServer(t, store)
	s.mustCall(200, "POST /v1/score", score).assertContains(before.body)
	s.mustCall(200, "GET "+fit.header.Get("Location"), "").assertContains(fit.body)
}

func TestDataAndInitAreFixedAtSubmission(t *testing.T) {
	store := newStore(t)
	s := startServer(t, store, "WORKERS=0")
	s.mustCall(201, "PUT /v1/models/seed", unitGMM)
	s.mustCall(201, "PUT /v1/datasets/d", `{"data": [1, 2, 3]}`)
	path := s.mustCall(202, "POST /v1/fit/gmm?wait=0.01&dataset=d&init=seed&fixed=covariances&row_weights=1,1,2", "").
		assertValue("/status", "queued").assertValue("/init", "seed@1").header.Get("Location")
	s.mustCall(204, "DELETE /v1/models/seed", "")
	s.mustCall(200, "PUT /v1/datasets/d", `{"data": [100, 200]}`)
	s.stop()

	job := startServer(t, store).mustCall(200, "GET "+path+"?wait=60", "").assertValue("/status", "succeeded")
	if mean := job.getValue("/result/model/means/0/0"); !strings.HasPrefix(mean, "2.25") && !strings.HasPrefix(mean, "2.24999999") {
		t.Errorf("the mean is %s, want 2.25", mean)
	}
}

func TestQueuedJobSurvivesDatasetDeletionAndKill(t *testing.T) {
	store, table := newStore(t), generateReadings(20_000)
	p := startProcess(t, store, "WORKERS=0")
	p.mustCall(201, "PUT /v1/datasets/d", table, csvType)
	paths := map[string]string{} // by request; "missing" changes one column, and leaves the other as the dataset has it
	for _, fit := range []string{"gaussian?lags=1", "gaussian?missing=2.8", "regression?target=pressure", "gaussian?columns=temperature,pressure"} {
		paths[fit] = p.mustCall(202, "POST /v1/fit/"+fit+"&dataset=d", "").header.Get("Location")
	}
	p.mustCall(200, "PUT /v1/datasets/d", generateReadings(10_000), csvType)
	p.mustCall(204, "DELETE /v1/datasets/d", "")
	p.kill()

	p = startProcess(t, store)
	for fit, path := range paths {
		want := p.mustCall(200, "POST /v1/fit/"+fit+"&wait=60", table, csvType).getValue("/result/model")
		p.mustCall(200, "GET "+path+"?wait=60", "").assertValue("/result/model", want)
	}
	p.stop()
	if directory, ok := strings.CutPrefix(store, "DATA_DIR="); ok {
		assertStoreIntegrity(t, directory)
	}
}

func TestShutdownReleasesClientsAndKeepsTheJob(t *testing.T) {
	store := newStore(t)
	s := startServer(t, store)
	path := s.startEndlessFit("")
	events := s.openEventStream(path)

	// The server asks for this body when its handler has begun, and gets the end of it only during the shutdown.
	body, sender := io.Pipe()
	go func() {
		fmt.Fprint(sender, smallFitBody[:10])
		go s.stop()
		if stream, err := events(); err != nil || strings.Contains(stream, "event: done") {
			t.Errorf("the stream did not end cleanly without \"done\": %v", err)
		}
		fmt.Fprint(sender, smallFitBody[10:])
		sender.Close()
	}()
	lateResponse := s.sendExpectContinue("POST /v1/fit/gmm?wait=60", body).assertValue("/status", "queued")
	s.stop()

	s = startServer(t, store)
	s.mustCall(200, "GET "+lateResponse.header.Get("Location")+"?wait=60", "").assertValue("/status", "succeeded")
	s.mustCall(200, "POST "+path+"/cancel", "").assertValue("/status", "canceled")
}

func TestTransferTimeoutExcludesWaitsAndStreams(t *testing.T) {
	s := startServer(t, "TRANSFER_TIMEOUT=300ms", "WORKERS=0")
	path := s.mustCall(202, "POST /v1/fit/gmm", smallFitBody).header.Get("Location")
	events := s.openEventStream(path)
	s.mustCall(202, "POST /v1/fit/gmm?wait=0.5", smallFitBody)
	s.mustCall(200, "POST "+path+"/cancel", "")
	if stream, err := events(); err != nil || !strings.Contains(stream, "event: done\ndata: {") {
		t.Errorf("the stream was %q (%v)", stream, err)
	}

	stalled, sender := io.Pipe()
	defer sender.Close()
	s.sendExpectContinue("POST /v1/score", stalled).assertValue("/status", "408")
}

func TestCancelAndQueueLimit(t *testing.T) {
	s := startServer(t, "WORKERS=1", "QUEUE_SIZE=1")
	path := s.startEndlessFit("&name=pump")
	s.mustCall(200, "GET /v1/jobs?status=running", "").assertContains(`"progress"`)
	queued := s.mustCall(202, "POST /v1/fit/gmm", smallFitBody).assertValue("/status", "queued").header.Get("Location")
	s.mustCall(429, "POST /v1/fit/gmm", smallFitBody).assertHeader("Retry-After", "1")

	for range 2 {
		s.mustCall(200, "POST "+path+"/cancel", "").assertValue("/status", "canceled")
	}
	s.mustCall(200, "GET "+queued+"?wait=60", "").assertValue("/status", "succeeded")
	s.mustCall(409, "POST "+queued+"/cancel", "")
	s.mustCall(404, "GET /v1/models/pump", "")
}

func TestWaitOnCanceledJobReturnsConflict(t *testing.T) {
	s := startServer(t, "WORKERS=0")
	const key = "Idempotency-Key: k"
	id := s.mustCall(202, "POST /v1/fit/gmm?name=pump", smallFitBody, key).getValue("/id")
	deletion := s.newRequest("DELETE /v1/models/pump", nil)
	time.AfterFunc(20*time.Millisecond, func() {
		if response, err := s.client.Do(deletion); err == nil {
			response.Body.Close()
		}
	})
	s.mustCall(409, "POST /v1/fit/gmm?name=pump&wait=60", smallFitBody, key).assertValue("/job/id", id).assertValue("/job/status", "canceled")
}

func TestIdempotencyKey(t *testing.T) {
	s := startServer(t)
	const key = "Idempotency-Key: retrain \xff 1"
	s.mustCall(201, "PUT /v1/models/pump", unitGMM)
	id := s.mustCall(200, "POST /v1/fit/gmm?wait=60", `{"data": [1, 2, 4], "init": "pump", "name": "pump"}`, key).getValue("/id")
	// "pump" is another version by now, and the request is still the same.
	s.mustCall(202, "POST /v1/fit/gmm", `{"name":"pump","init":"pump","data":[1,2,4]}`, key).assertValue("/id", id)
	s.mustCall(422, "POST /v1/fit/gmm", `{"data": [1, 2, 5], "init": "pump", "name": "pump"}`, key).assertContains(id)
	s.mustCall(422, "POST /v1/fit/gmm", `{"data": [1, 2, 4], "init": "pump", "name": "other"}`, key)
	s.mustCall(200, "GET /v1/jobs", "").assertValue("/jobs/1", "<nil>")
}

func TestFinishedJobReplaysEvents(t *testing.T) {
	s := startServer(t)
	path := s.mustCall(200, "POST /v1/fit/gmm?wait=60&max_iterations=3&tolerance=0&accelerate=false", smallFitBody).header.Get("Location")
	job := s.mustCall(200, "GET "+path, "")
	stream := s.mustCall(200, "GET "+path+"/events", "").body
	if strings.Count(stream, "event: iteration\ndata: {") != 4 || !strings.HasSuffix(stream, "event: done\ndata: "+job.body+"\n") {
		t.Errorf("the stream is %s", stream)
	}
}

func TestJobsArePagedNewestFirst(t *testing.T) {
	s := startServer(t, "WORKERS=0")
	var want, got []string
	for range 5 {
		want = slices.Insert(want, 0, s.mustCall(202, "POST /v1/fit/gmm", smallFitBody).getValue("/id"))
	}
	s.mustCall(200, "POST /v1/jobs/"+want[2]+"/cancel", "")
	for cursor := ""; cursor != "<nil>"; {
		page := s.mustCall(200, "GET /v1/jobs?status=queued&limit=2&cursor="+cursor, "")
		got, cursor = append(got, page.getValue("/jobs/0/id"), page.getValue("/jobs/1/id")), page.getValue("/next_cursor")
	}
	want = slices.Delete(want, 2, 3)
	if !slices.Equal(got, want) {
		t.Errorf("the pages contain %v, want %v", got, want)
	}
}
