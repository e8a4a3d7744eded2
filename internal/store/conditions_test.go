package store

import (
	"os"
	"strings"
	"testing"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/testbed"
)

func TestConditionalWritesOnPostgres(t *testing.T) {
	testbed.RunOnPostgres(t, TestRetryableFailureReleasesIdempotencyKey, TestRecordedPutResponseExpires,
		TestPromotionInfersRowsOfVersionWithoutSummary, TestMigrationPurgesDeletedModels)
}

func TestRetryableFailureReleasesIdempotencyKey(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	request := newSubmission(1)
	request.Idempotency = Idempotency{Key: "key", Fingerprint: "request"}
	for _, c := range []struct {
		code       apierror.Code
		repeatedID string
	}{{apierror.Unavailable, ""}, {Crashed, ""}, {apierror.Invalid, "invalid"}} {
		id := string(c.code)
		requireNoError(t, createJob(t, s, id, request))
		requireNoError(t, s.FailJob(QueueEntry{JobID: id, Attempt: 1}, nil, &apierror.Error{Code: c.code}))
		if got, err := s.FindJobByKey(t.Context(), request.Idempotency); got != c.repeatedID || err != nil {
			t.Errorf("after the failure %s the key gives the job %q (%v), want %q", c.code, got, err, c.repeatedID)
		}
	}
}

func TestRecordedPutResponseExpires(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	for _, c := range []struct {
		cutoff time.Duration
		want   string
	}{{-time.Hour, "pump@1"}, {-time.Hour, "pump@1"}, {time.Hour, "pump@2"}} {
		requireNoError(t, s.ExpireJobs(time.Now().Add(c.cutoff)))
		stored, err := s.PutModel(pumpDestination, "gmm", newDocument(), Conditions{Idempotency: Idempotency{Key: "key", Fingerprint: "request"}})
		requireNoError(t, err)
		if stored.StoredAs != c.want {
			t.Errorf("stored as %s, want %s", stored.StoredAs, c.want)
		}
	}
}

func TestPromotionInfersRowsOfVersionWithoutSummary(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	report := new(models.Report)
	report.SetLikelihood(-1.234e6, 2, 500_000)
	requireNoError(t, s.CompleteJob(createAndStartJob(t, s, "job", 1), nil, Result{Model: newDocument(), Kind: "gmm", Report: report}))
	_, err := s.writer.exec(`UPDATE model_versions SET summary = NULL`)
	requireNoError(t, err)
	stored, err := s.PutModel(pumpDestination, "gmm", append([]byte(`{"training_rows":49999,`), newDocument()[1:]...), Conditions{})
	requireNoError(t, err)
	if stored.Promoted || !strings.Contains(stored.PromotionBlocked, "under a tenth of 500000") {
		t.Errorf("got %+v, want a promotion blocked by 500000 rows", stored)
	}
}

func TestMigrationPurgesDeletedModels(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	requireNoError(t, completeJob(s, createAndStartJob(t, s, "deleted", 1)))
	requireNoError(t, completeJob(s, createAndStartJob(t, s, "kept", 1)))
	script, err := os.ReadFile("migrations/00004_conditional_writes.sql")
	requireNoError(t, err)
	backfill := string(script[strings.Index(string(script), "INSERT INTO pending_purges"):])
	for _, statement := range []string{`DELETE FROM model_versions WHERE version = 1`, backfill} {
		_, err := s.writer.exec(statement)
		requireNoError(t, err)
	}
	job, err := s.Job(t.Context(), "deleted")
	requireNoError(t, err)
	if result := string(job.Result); strings.Contains(result, "means") || !strings.Contains(result, `"stored_as":"pump@1"`) {
		t.Errorf("before the purge the result is %s, want all of it but the model", result)
	}
	requireNoError(t, s.ExpireJobs(time.Now().Add(-time.Hour)))
	ids, err := collectRows(t.Context(), s.reader, scanSingleColumn[string], `SELECT id FROM jobs WHERE result LIKE '%means%'`)
	if len(ids) != 1 || ids[0] != "kept" {
		t.Errorf("the stored results of %v (%v) contain a model, want only that of kept", ids, err)
	}
}
