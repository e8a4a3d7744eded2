package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/testbed"
)

// unfinishedFixtures holds stores that schema 2's release wrote, with open streams and queued jobs. Never change them.
const unfinishedFixtures = "testdata/unfinished/2"

// unfinishedManifest describes one store of unfinishedFixtures.
type unfinishedManifest struct {
	// Streams holds the release's scores of rows that follow a stream_state.
	Streams []struct {
		fixture
		Name, Path  string
		StreamState string `json:"stream_state"`
	}
	// Jobs holds the request and the ID of each queued job. Name is the model that it stores.
	Jobs []struct {
		Name, Path, Rows, ID string
		IdempotencyKey       string `json:"idempotency_key"`
	}
}

// extractDataDirectory returns a temporary data directory with the content of a zip archive.
func extractDataDirectory(t *testing.T, archivePath string) string {
	t.Helper()
	archive, err := zip.OpenReader(archivePath)
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	if err := errors.Join(os.CopyFS(directory, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	return directory
}

// restoreDatabase returns the URL of a new PostgreSQL database with the content of a dump.
func restoreDatabase(t *testing.T, dumpPath string) string {
	t.Helper()
	postgres := testbed.StartPostgres(t)
	database := postgres.NewDatabase(t)
	if output, err := exec.Command(postgres.ProgramPath("pg_restore"), "--dbname="+database, dumpPath).CombinedOutput(); err != nil {
		t.Fatalf("pg_restore: %v: %s", err, output)
	}
	return database
}

func TestReleasedStreamsAndQueuedJobsContinue(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		checkUnfinishedFixtures(t, "sqlite.json", "DATA_DIR="+extractDataDirectory(t, unfinishedFixtures+"/data.zip"))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		checkUnfinishedFixtures(t, "postgres.json", "DATABASE_URL="+restoreDatabase(t, unfinishedFixtures+"/postgres.dump"))
	})
}

func checkUnfinishedFixtures(t *testing.T, manifestName, storeSetting string) {
	// With this timeout, a job that a migration left in the wrong queue is not rescued during the test.
	s := startServer(t, storeSetting, "JOB_RETENTION=1000000h", "REPLICA_TIMEOUT=1000000h")
	var manifest unfinishedManifest
	s.requireNoError(json.Unmarshal([]byte(readFile(t, filepath.Join(unfinishedFixtures, manifestName))), &manifest))
	if len(manifest.Streams) != 7 || len(manifest.Jobs) != 3 {
		t.Fatalf("%s has %d streams and %d jobs, want 7 and 3", manifestName, len(manifest.Streams), len(manifest.Jobs))
	}

	for _, want := range manifest.Streams {
		var got fixture
		response := s.mustCall(200, "POST "+want.Path+"&stream_state="+url.QueryEscape(want.StreamState), want.Rows, csvType)
		s.requireNoError(json.Unmarshal([]byte(response.body), &got))
		if !floats.EqualApprox(got.LogDensity, want.LogDensity, 1e-9) || !floats.EqualApprox(got.PValue, want.PValue, 1e-6) {
			t.Errorf("stream %s scores %v, want %v", want.Name, got, want.fixture)
		}
	}

	s.waitUntilIdle()
	for _, job := range manifest.Jobs {
		s.mustCall(200, "GET /v1/jobs/"+job.ID, "").assertValue("/result/stored_as", job.Name+"@1")
		if job.IdempotencyKey != "" {
			s.mustCall(200, "POST "+job.Path+"&wait=60", job.Rows, csvType, "Idempotency-Key: "+job.IdempotencyKey).assertValue("/id", job.ID)
		}
		if job.Name == "init" {
			s.mustCall(200, "GET /v1/jobs/"+job.ID, "").assertValue("/init", "hmm@1")
		}
	}
	s.mustCall(200, "GET /v1/models/keyed", "").assertValue("/mean", "[3]")
	s.mustCall(200, "GET /v1/models/borrowed", "").assertValue("/mean", "[2 4]")
	s.mustCall(200, "POST /v1/fit/gaussian?dataset=borrowed&wait=60", "").assertValue("/result/model/mean", "[2 4]")
}
