package main

import (
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"latentd/internal/testbed"
)

const (
	shortLease = "REPLICA_TIMEOUT=2s"
	scorePump  = `{"model": "pump", "data": [0]}`
)

func (s *service) waitForVersion(version string) {
	s.t.Helper()
	testbed.WaitUntil(s.t, "scores use "+version, func() bool {
		got, err := s.tryCall("POST /v1/score", scorePump)
		return err == nil && got.getValue("/model") == version
	})
}

// isRunningJob reports whether the fit of the job at path has started in this process.
func (p *process) isRunningJob(path string) bool {
	return strings.Contains(p.mustCall(200, "GET /metrics", "").body, `latentd_fit_iteration{fit="`+strings.TrimPrefix(path, "/v1/jobs/"))
}

func TestReplicaFailover(t *testing.T) {
	t.Parallel()
	database := "DATABASE_URL=" + testbed.StartPostgres(t).NewDatabase(t)
	var replicas []*process
	for _, workers := range []string{"0", "2", "2"} { // together, on an empty database
		replicas = append(replicas, spawnProcess(t, exec.Command(getBinaryPath(t)), database, shortLease, "WORKERS="+workers))
	}
	scorer, killedReplica, survivor := replicas[0].waitUntilListening(), replicas[1].waitUntilListening(), replicas[2].waitUntilListening()

	for _, version := range []string{"pump@1", "pump@2"} {
		scorer.mustCall(200, "POST /v1/fit/gmm?name=pump&wait=60", smallFitBody).assertValue("/result/stored_as", version)
		scorer.mustCall(200, "POST /v1/score", scorePump).assertValue("/model", version)
		survivor.waitForVersion(version)
	}
	killedReplica.mustCall(200, "PUT /v1/models/pump/current", `{"version": 1}`)
	scorer.waitForVersion("pump@1")
	survivor.waitForVersion("pump@1")
	killedReplica.mustCall(204, "DELETE /v1/models/pump", "")
	scorer.waitForVersion("<nil>")
	testbed.WaitUntil(t, "the model's series are dropped", func() bool {
		return !strings.Contains(scorer.mustCall(200, "GET /metrics", "").body, `latentd_scored_rows_total{model="pump"}`)
	})

	path := scorer.startEndlessFit("")
	if survivor.isRunningJob(path) {
		killedReplica, survivor = survivor, killedReplica
	}
	if scorer.isRunningJob(path) || !killedReplica.isRunningJob(path) {
		t.Fatal("the job does not run on a replica that has workers")
	}
	events := scorer.openEventStream(path)
	accepted := acceptedJobs{modelNames: map[string]string{}}
	accepted.submitUntilFailure(killedReplica.service)()
	killedReplica.kill()
	testbed.WaitUntil(t, "the survivor runs the job", func() bool { return survivor.isRunningJob(path) })

	scorer.mustCall(200, "POST "+path+"/cancel", "").assertValue("/status", "canceled")
	if stream, err := events(); err != nil || !strings.Contains(stream, "event: iteration") || !strings.Contains(stream, `"status":"canceled"`) {
		t.Errorf("the stream was %.300q (%v)", stream, err)
	}
	testbed.WaitUntil(t, "the fit has stopped", func() bool { return strings.Contains(survivor.getLog(), "the job was canceled") })
	for path, name := range accepted.modelNames {
		scorer.mustCall(200, "GET "+path+"?wait=60", "").assertValue("/result/stored_as", name+"@1")
		survivor.mustCall(200, "GET /v1/models/"+name+"/versions", "").assertValue("/versions/1", "<nil>")
	}
}

func TestResumedReplicaCannotStoreStaleResult(t *testing.T) {
	t.Parallel()
	database := "DATABASE_URL=" + testbed.StartPostgres(t).NewDatabase(t)
	suspended := startProcess(t, database, shortLease)
	path := suspended.startEndlessFit("&name=pump&time_limit=1.5")
	suspended.requireNoError(suspended.command.Process.Signal(syscall.SIGSTOP))
	other := startProcess(t, database, shortLease)
	other.mustCall(200, "GET "+path+"?wait=60", "").assertValue("/status", "succeeded")

	suspended.requireNoError(suspended.command.Process.Signal(syscall.SIGCONT))
	testbed.WaitUntil(t, "its fit has ended", func() bool { return suspended.getMetric("latentd_memory_reserved_bytes") == 0 })
	other.mustCall(200, "GET /v1/models/pump/versions", "").assertValue("/versions/0/version", "1").assertValue("/versions/1", "<nil>")
}

func TestScoringContinuesDuringDatabaseOutage(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	database := "DATABASE_URL=" + postgres.NewDatabase(t)
	worker, scorer := startProcess(t, database, shortLease), startProcess(t, database, shortLease, "WORKERS=0")
	scorer.mustCall(201, "PUT /v1/models/pump", unitGMM)
	scorer.waitForVersion("pump@1")
	path := worker.startEndlessFit("&name=slow&time_limit=1")

	postgres.Stop()
	testbed.WaitUntil(t, "the fit has ended, or waits to be stored", func() bool {
		return strings.Contains(worker.getLog(), "the job waits for it") || strings.Contains(worker.getLog(), "job succeeded")
	})
	scorer.mustCall(200, "POST /v1/score", scorePump)
	scorer.mustCall(200, "GET /healthz", "")
	scorer.mustCall(200, "GET /metrics", "").assertContains("latentd_store_up 0")
	for _, line := range []string{"GET /readyz", "GET /v1/jobs", "GET " + path, "GET /v1/models", "POST /v1/sample?model=other", "DELETE /v1/datasets/d"} {
		scorer.mustCall(503, line, "").assertHeader("Retry-After", "1")
	}
	scorer.mustCall(503, "POST /v1/fit/gmm", smallFitBody)
	scorer.mustCall(503, "POST /v1/fit/gmm", generateReadings(20_000), csvType)

	postgres.Start()
	for _, p := range []*process{worker, scorer} {
		testbed.WaitUntil(t, "the replica takes fits again", func() bool {
			got, _ := p.tryCall("POST /v1/fit/gmm?name=pump&wait=60", smallFitBody, "Idempotency-Key: again")
			return got.status == 200
		})
		p.waitForVersion("pump@2")
	}
	scorer.mustCall(200, "GET "+path+"?wait=60", "").assertValue("/result/stored_as", "slow@1")
}

func TestInvalidDatabaseURLErrorOmitsPassword(t *testing.T) {
	emptySocketQuery := "?host=" + t.TempDir()
	for _, url := range []string{
		"postgres://user:hunter2@/db" + emptySocketQuery, "postgres://user:hunter2%zz@/db" + emptySocketQuery, "postgres://user:x@hunter2@/db" + emptySocketQuery,
		"postgres://localhost:1/hunter2@/db" + emptySocketQuery, "mysql://user:hunter2@/db", "password=hunter2 port=x",
	} {
		setEnvironment(t, "DATABASE_URL="+url)
		var log strings.Builder
		err := run(t.Context(), nil, io.Discard, &log)
		if err == nil || !strings.HasPrefix(err.Error(), "LATENTD_DATABASE_URL") || strings.Contains(err.Error()+log.String(), "hunter2") {
			t.Errorf("%s returned %v, and the log %s", url, err, &log)
		}
	}
}
