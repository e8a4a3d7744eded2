package store

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/testbed"
)

func TestOnPostgres(t *testing.T) {
	testbed.RunOnPostgres(t, TestPromotionFollowsSubmissionOrder, TestVersionNumbersAreNotReused, TestCompleteJobRejectsSupersededAttempt,
		TestDeleteModelCancelsItsJobs, TestJobInputRoundTripAndDeletion, TestRejectedJobLeavesNoBlob, TestOpenRejectsNewerSchema,
		TestOnlyFinishedJobsExpire, TestLookupOfCachedModelMakesNoQuery, TestConcurrentLookupCachesNoStaleVersion,
		TestJobFailsAfterMaxCrashes, TestReferencedBlobSurvivesDatasetDeletion, TestCreateJobCopiesUnreferencedColumns)
}

func selectOpenFunc(location string) func(context.Context, string, int, *slog.Logger) (*Store, error) {
	if testbed.IsPostgres(location) {
		return OpenPostgres
	}
	return OpenSQLite
}

func openStore(t *testing.T, location string) *Store {
	t.Helper()
	s, err := selectOpenFunc(location)(t.Context(), location, 1<<20, slog.New(slog.DiscardHandler))
	requireNoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireErrorCode(t *testing.T, err error, code apierror.Code) {
	t.Helper()
	if clientError, ok := errors.AsType[*apierror.Error](err); !ok || clientError.Code != code {
		t.Fatalf("got %v, want a client error with the code %s", err, code)
	}
}

func newDocument() jsontext.Value {
	return jsontext.Value(`{"kind":"gmm","weights":[1],"means":[[0]],"covariances":[[[1]]]}`)
}

var pumpDestination = Destination{Name: "pump", Promote: true}

const externalBlobRowCount = maxInlineBytes/8 + 1

func newSubmission(rowCount int) *Submission {
	values := make([]float64, rowCount)
	for i := range values {
		values[i] = float64(i) / 3
	}
	return &Submission{Kind: "gmm", Options: []byte("[]"), Destination: pumpDestination, Data: &dataset.Data{Values: [][]float64{values}}}
}

func createJob(t *testing.T, s *Store, id string, submission *Submission) error {
	_, err := s.CreateJob(t.Context(), id, submission, QueueLimits{MaxWaitingJobs: 100, MaxBytes: 1 << 30})
	return err
}

func createAndStartJob(t *testing.T, s *Store, id string, rowCount int) *Attempt {
	t.Helper()
	requireNoError(t, createJob(t, s, id, newSubmission(rowCount)))
	attempt, err := s.StartJob(QueueEntry{JobID: id, Attempt: 1})
	requireNoError(t, err)
	return attempt
}

func completeJob(s *Store, attempt *Attempt) error {
	return s.CompleteJob(attempt, nil, Result{Model: newDocument(), Kind: attempt.Kind, Report: new(models.Report)})
}

func putModel(t *testing.T, s *Store, destination Destination) string {
	t.Helper()
	stored, err := s.PutModel(destination, "gmm", newDocument(), Conditions{})
	requireNoError(t, err)
	return stored.StoredAs
}

func requireCurrentVersion(t *testing.T, s *Store, want string) {
	t.Helper()
	if _, got, err := s.Lookup("pump"); got != want {
		t.Fatalf("the current version is %q (%v), want %s", got, err, want)
	}
}

// requireExternalBlobCount fails the test unless blobStorage holds want blobs.
func requireExternalBlobCount(t *testing.T, s *Store, want int) {
	t.Helper()
	s.backgroundTasks.Wait()
	var got int
	if files, ok := s.blobStorage.(fileStorage); ok {
		entries, err := os.ReadDir(files.directory)
		requireNoError(t, err)
		got = len(entries)
	} else {
		requireNoError(t, s.reader.scanRow(t.Context(), []any{&got}, `SELECT COUNT(DISTINCT blob) FROM blob_chunks`))
	}
	if got != want {
		t.Fatalf("blob storage holds %d blobs, want %d", got, want)
	}
}

// simulateCrash closes s while the job of entry is running, and returns a new store that has recovered the job.
func simulateCrash(t *testing.T, s *Store, location string, entry QueueEntry) *Store {
	t.Helper()
	requireNoError(t, s.Close())
	s = openStore(t, location)
	if s.IsShared() {
		requireNoError(t, s.RescueJob(entry))
		requireNoError(t, s.RescueJob(entry)) // a second replica's, which must not count
	}
	return s
}

func TestPromotionFollowsSubmissionOrder(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	slow, fast := createAndStartJob(t, s, "slow", 1), createAndStartJob(t, s, "fast", 1)
	requireNoError(t, completeJob(s, fast))
	requireNoError(t, completeJob(s, slow))
	requireCurrentVersion(t, s, "pump@1")
	job, err := s.Job(t.Context(), "slow")
	requireNoError(t, err)
	if result := string(job.Result); !strings.Contains(result, `"promoted":false`) || !strings.Contains(result, "not made current") {
		t.Errorf("the result does not say that it was not promoted: %s", result)
	}

	beforeRollback := createAndStartJob(t, s, "before", 1)
	requireNoError(t, s.Promote(Reference{"pump", 2}, Conditions{}))
	requireNoError(t, completeJob(s, beforeRollback))
	requireCurrentVersion(t, s, "pump@2")

	// An upload without promotion does not block the promotion of an earlier fit.
	afterRollback := createAndStartJob(t, s, "after", 1)
	putModel(t, s, Destination{Name: "pump"})
	requireNoError(t, completeJob(s, afterRollback))
	requireCurrentVersion(t, s, "pump@5")
}

func TestVersionNumbersAreNotReused(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	putModel(t, s, pumpDestination)
	putModel(t, s, Destination{Name: "pump"})
	requireErrorCode(t, s.DeleteVersion(Reference{"pump", 1}, Conditions{}), apierror.Conflict)
	requireNoError(t, s.DeleteVersion(Reference{"pump", 2}, Conditions{}))
	requireErrorCode(t, s.Promote(Reference{"pump", 2}, Conditions{}), apierror.NotFound)
	requireCurrentVersion(t, s, "pump@1")

	_, err := s.DeleteModel("pump", Conditions{})
	requireNoError(t, err)
	_, _, err = s.Lookup("pump")
	requireErrorCode(t, err, apierror.NotFound)
	if got := putModel(t, s, pumpDestination); got != "pump@3" {
		t.Errorf("stored as %s, want pump@3", got)
	}
}

func TestCompleteJobRejectsSupersededAttempt(t *testing.T) {
	location := testbed.NewStoreLocation(t)
	s := openStore(t, location)
	first := createAndStartJob(t, s, "job", externalBlobRowCount)
	s = simulateCrash(t, s, location, first.QueueEntry)
	second, err := s.StartJob(QueueEntry{JobID: "job", Attempt: 2})
	requireNoError(t, err)
	if err := completeJob(s, first); !errors.Is(err, ErrSuperseded) {
		t.Fatalf("the old attempt got %v", err)
	}
	requireNoError(t, completeJob(s, second))
	if err := completeJob(s, second); !errors.Is(err, ErrSuperseded) {
		t.Fatalf("completing twice got %v", err)
	}
	if versions, _, err := s.ListVersions(t.Context(), "pump", VersionPage{Limit: 10}); len(versions) != 1 {
		t.Errorf("the versions are %v (%v), want one", versions, err)
	}
}

func TestDeleteModelCancelsItsJobs(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	attempt := createAndStartJob(t, s, "job", 1)
	if canceled, err := s.DeleteModel("pump", Conditions{}); !slices.Equal(canceled, []string{"job"}) {
		t.Fatalf("canceled %v (%v)", canceled, err)
	}
	if err := completeJob(s, attempt); !errors.Is(err, ErrSuperseded) {
		t.Fatalf("the canceled job got %v", err)
	}
}

func TestJobInputRoundTripAndDeletion(t *testing.T) {
	for rowCount, blobCount := range map[int]int{3: 0, externalBlobRowCount: 1, 2*chunkBytes/8 + 5: 1} {
		s := openStore(t, testbed.NewStoreLocation(t))
		attempt := createAndStartJob(t, s, "job", rowCount)
		requireExternalBlobCount(t, s, blobCount)
		data, err := s.LoadInput(t.Context(), attempt)
		requireNoError(t, err)
		if !slices.Equal(data.Values[0], newSubmission(rowCount).Data.Values[0]) {
			t.Errorf("%d rows changed in storage", rowCount)
		}
		requireNoError(t, s.CancelJob("job", nil))
		requireExternalBlobCount(t, s, 0)
		if _, err := s.LoadInput(t.Context(), attempt); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the input of %d rows is still there: %v", rowCount, err)
		}
	}
}

func TestRejectedJobLeavesNoBlob(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	keyedSubmission := newSubmission(externalBlobRowCount)
	keyedSubmission.Idempotency = Idempotency{Key: "key", Fingerprint: "a"}
	requireNoError(t, createJob(t, s, "first", keyedSubmission))
	if err := createJob(t, s, "second", keyedSubmission); !errors.Is(err, ErrDuplicateKey) {
		t.Fatalf("a duplicate key got %v", err)
	}
	requireExternalBlobCount(t, s, 1)
}

type fullDiskStorage struct{ blobStorage }

func (fullDiskStorage) create(id string) (io.WriteCloser, error) {
	return nil, &fs.PathError{Op: "open", Path: id, Err: diskFullErrors[0]}
}

func TestFullDiskReturnsUnavailable(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	s.blobStorage = fullDiskStorage{s.blobStorage}
	requireErrorCode(t, createJob(t, s, "file", newSubmission(externalBlobRowCount)), apierror.Unavailable)

	_, err := s.writer.exec(`PRAGMA max_page_count = 1`) // no more pages than there are
	requireNoError(t, err)
	requireErrorCode(t, createJob(t, s, "row", newSubmission(10_000)), apierror.Unavailable)
	if queued, err := s.ListQueueEntries(t.Context(), Queued); err != nil || len(queued) != 0 {
		t.Errorf("the queue is %v (%v), want none", queued, err)
	}
}

func TestOpenRemovesOrphansAndKeepsFilesPrivate(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "odd ?#% name")
	s := openStore(t, directory)
	requireNoError(t, createJob(t, s, "job", newSubmission(externalBlobRowCount)))
	if _, err := OpenSQLite(t.Context(), directory, 1<<20, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "another latentd") {
		t.Fatalf("a second Open got %v", err)
	}
	requireNoError(t, s.Close())
	createUncommittedBlob(t, s)

	requireExternalBlobCount(t, openStore(t, directory), 1)
	requireNoError(t, filepath.Walk(directory, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestOpenRejectsNewerSchema(t *testing.T) {
	location := testbed.NewStoreLocation(t)
	s := openStore(t, location)
	table := "goose_db_version"
	if s.IsShared() {
		table = postgresVersionTable
	}
	_, err := s.writer.exec(`INSERT INTO ` + table + ` (version_id, is_applied) VALUES (9999, true)`)
	requireNoError(t, errors.Join(err, s.Close()))
	if _, err := selectOpenFunc(location)(t.Context(), location, 1<<20, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatalf("Open got %v", err)
	}
}

func TestOnlyFinishedJobsExpire(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	requireNoError(t, completeJob(s, createAndStartJob(t, s, "finished", 1)))
	createAndStartJob(t, s, "running", 1)
	requireNoError(t, s.ExpireJobs(time.Now().Add(-time.Hour)))
	_, err := s.Job(t.Context(), "finished")
	requireNoError(t, err)

	requireNoError(t, s.ExpireJobs(time.Now().Add(time.Hour)))
	if jobs, _, err := s.ListJobs(t.Context(), JobPage{Limit: 10}); len(jobs) != 1 || jobs[0].ID != "running" {
		t.Errorf("the jobs are %v (%v)", jobs, err)
	}
	requireCurrentVersion(t, s, "pump@1")
}

func TestJobFailsAfterMaxCrashes(t *testing.T) {
	location := testbed.NewStoreLocation(t)
	s := openStore(t, location)
	requireNoError(t, s.RequeueJob(createAndStartJob(t, s, "job", externalBlobRowCount).QueueEntry)) // a clean stop does not count
	for crashCount := range maxCrashes {
		entries, err := s.ListQueueEntries(t.Context(), Queued)
		if err != nil || len(entries) != 1 || entries[0].Exclusive != (crashCount == maxCrashes-1) {
			t.Fatalf("after %d crashes the queue is %v (%v)", crashCount, entries, err)
		}
		_, err = s.StartJob(entries[0])
		requireNoError(t, err)
		s = simulateCrash(t, s, location, entries[0])
	}
	if job, err := s.Job(t.Context(), "job"); err != nil || job.Status != Failed || job.Error.Code != Crashed {
		t.Errorf("the job is %+v (%v)", job, err)
	}
	requireExternalBlobCount(t, s, 0)
}

func TestExpireJobsReclaimsDiskSpace(t *testing.T) {
	directory := t.TempDir()
	s := openStore(t, directory)
	measureDatabase := func() (byteCount int64) {
		for _, name := range []string{"latentd.db", "latentd.db-wal"} {
			file, err := os.Stat(filepath.Join(directory, name))
			requireNoError(t, err)
			byteCount += file.Size()
		}
		return byteCount
	}
	s.truncateWAL()
	emptyBytes := measureDatabase()
	for i := range 10 {
		attempt := createAndStartJob(t, s, fmt.Sprint(i), 10_000)
		requireNoError(t, s.CompleteJob(attempt, nil, Result{Model: newDocument(), Report: &models.Report{Trace: make([]float64, 100_000)}}))
	}
	before := measureDatabase()
	requireNoError(t, s.ExpireJobs(time.Now().Add(time.Hour)))
	if after := measureDatabase(); before < 2_000_000 || after > emptyBytes+50_000 {
		t.Errorf("the database went from %d bytes to %d, and had %d when empty", before, after, emptyBytes)
	}
}
