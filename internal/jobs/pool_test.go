package jobs

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/models"
	"latentd/internal/store"
	"latentd/internal/testbed"
)

type emptyModel struct{}

func (emptyModel) Input() dataset.InputSpec     { return dataset.InputSpec{} }
func (emptyModel) MarshalJSON() ([]byte, error) { return []byte(`{"kind":"empty"}`), nil }

// testPool is a pool with fake fits that the job's kind selects. A "blocking" fit runs until unblock is closed or it is
// canceled.
type testPool struct {
	*Pool
	t           *testing.T
	startedFits chan *dataset.Data
	unblock     chan struct{}
	stopOnce    func()
}

func newTestPool(t *testing.T, configure func(*Config)) *testPool {
	t.Helper()
	pool := &testPool{t: t, startedFits: make(chan *dataset.Data, 100), unblock: make(chan struct{})}
	config := Config{Log: slog.New(slog.DiscardHandler), Restore: pool.restoreFit, Memory: memory.NewBudget(memory.MinLimit), Lease: time.Minute,
		Workers: 1, QueueSize: 2, MaxQueuedBytes: 1000, Retention: time.Hour}
	if configure != nil {
		configure(&config)
	}
	var err error
	if config.Store == nil {
		location, open := testbed.NewStoreLocation(t), store.OpenSQLite
		if testbed.IsPostgres(location) {
			open = store.OpenPostgres
		}
		config.Store, err = open(t.Context(), location, 1<<20, config.Log)
		pool.requireNoError(err)
		t.Cleanup(func() { config.Store.Close() })
	}
	config.Metrics = metrics.New(config.Store.CountJobs, config.Memory)
	pool.Pool, err = Start(t.Context(), config)
	pool.requireNoError(err)
	pool.stopOnce = sync.OnceFunc(func() { pool.requireNoError(pool.Stop(context.Background())) })
	t.Cleanup(pool.stopOnce)
	return pool
}

func (pool *testPool) restoreFit(kind string, _ []byte, _ time.Duration) (FitFunc, error) {
	return func(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (*catalog.Document, *models.Report, error) {
		onProgress(models.Progress{Value: -2})
		pool.startedFits <- data
		switch kind {
		case "panics":
			onProgress(models.Progress{Value: math.NaN()})
			panic("a bug")
		case "invalid":
			return nil, nil, apierror.InvalidAt("/init", "invalid value")
		case "blocking":
			select {
			case <-pool.unblock:
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}
		}
		onProgress(models.Progress{Iteration: 1, Value: -1})
		return &catalog.Document{Model: emptyModel{}}, &models.Report{Trace: []float64{-2, -1}, Iterations: 1}, nil
	}, nil
}

func (pool *testPool) requireNoError(err error) {
	pool.t.Helper()
	if err != nil {
		pool.t.Fatal(err)
	}
}

func newSubmission(kind string, values ...float64) *store.Submission {
	return &store.Submission{Kind: kind, Destination: store.Destination{Name: "pump"}, Data: &dataset.Data{Values: [][]float64{values}}}
}

func (pool *testPool) submitJob(s *store.Submission) string {
	pool.t.Helper()
	id, err := pool.Submit(pool.t.Context(), s)
	pool.requireNoError(err)
	return id
}

func (pool *testPool) requireRejected(s *store.Submission, code apierror.Code) {
	pool.t.Helper()
	if _, err := pool.Submit(pool.t.Context(), s); err == nil || toClientError(err).Code != code {
		pool.t.Fatalf("got %v, want the code %s", err, code)
	}
}

func (pool *testPool) requireStatus(id string, status store.Status) *store.Job {
	pool.t.Helper()
	job, err := pool.Wait(pool.t.Context(), id, time.Minute)
	pool.requireNoError(err)
	if job.Status != status {
		pool.t.Fatalf("the job is %s (%v), want %s", job.Status, job.Error, status)
	}
	return job
}

func TestOnPostgres(t *testing.T) {
	testbed.RunOnPostgres(t, TestJobFailureIsIsolated, TestQueueLimitsAndCancellation, TestStopRequeuesRunningJobs,
		TestDeleteModelCancelsRunningFit, TestConcurrentIdempotentSubmitsCreateOneJob, TestWatchReportsEveryIteration,
		TestFinishedJobsExpire, TestFitWaitsForMemory)
}

func TestFitWaitsForMemory(t *testing.T) {
	pool := newTestPool(t, func(config *Config) { config.Workers = 2 })
	large := newSubmission("blocking", 1)
	large.Memory = pool.config.Memory.Capacity()
	pool.requireRejected(large, apierror.TooLarge)

	large.Memory /= 2
	pool.submitJob(large)
	<-pool.startedFits
	second := pool.submitJob(large)
	if job, err := pool.Wait(t.Context(), second, 200*time.Millisecond); err != nil || job.Status != store.Queued {
		t.Errorf("the second job is %+v (%v), want queued", job, err)
	}
	close(pool.unblock)
	pool.requireStatus(second, store.Succeeded)
}

func TestJobFailureIsIsolated(t *testing.T) {
	var log strings.Builder
	pool := newTestPool(t, func(config *Config) { config.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	panickingID, invalidID, validID := pool.submitJob(newSubmission("panics", 1)), pool.submitJob(newSubmission("invalid", 1)), pool.submitJob(newSubmission("quick", 1))
	if job := pool.requireStatus(panickingID, store.Failed); job.Error.Code != Internal {
		t.Errorf("a panic gave %+v", job.Error)
	}
	if job := pool.requireStatus(invalidID, store.Failed); job.Error.Code != apierror.Invalid || job.Error.Pointer != "/init" {
		t.Errorf("a client error gave %+v", job.Error)
	}
	pool.requireStatus(validID, store.Succeeded)
	pool.stopOnce()
	for id, level := range map[string]string{panickingID: "ERROR", invalidID: "INFO"} {
		if want := "level=" + level + ` msg="job failed" job=` + id; !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &log)
		}
	}
}

func TestQueueLimitsAndCancellation(t *testing.T) {
	pool := newTestPool(t, nil)
	running := pool.submitJob(newSubmission("blocking", make([]float64, 100)...))
	<-pool.startedFits
	pool.requireRejected(newSubmission("quick", make([]float64, 126)...), apierror.TooLarge)
	pool.requireRejected(newSubmission("quick", make([]float64, 26)...), apierror.Busy)
	queued, second := pool.submitJob(newSubmission("quick", 1)), pool.submitJob(newSubmission("quick", 2))
	pool.requireRejected(newSubmission("quick", 3), apierror.Busy)

	_, err := pool.Cancel(t.Context(), queued)
	pool.requireNoError(err)
	third := pool.submitJob(newSubmission("quick", 3))
	job, err := pool.Cancel(t.Context(), running)
	pool.requireNoError(err)
	if job.Status != store.Canceled || job.Progress == nil || job.Progress.Value != -2 {
		t.Errorf("the canceled job is %+v", job)
	}
	pool.requireStatus(third, store.Succeeded)
	if order := []float64{(<-pool.startedFits).Values[0][0], (<-pool.startedFits).Values[0][0]}; !slices.Equal(order, []float64{2, 3}) {
		t.Errorf("the jobs ran in the order %v", order)
	}
	if _, err := pool.Cancel(t.Context(), second); err == nil || toClientError(err).Code != apierror.Conflict {
		t.Errorf("canceling a job that has succeeded gave %v", err)
	}
}

func TestQueuedJobReleasesData(t *testing.T) {
	pool := newTestPool(t, nil)
	first, second := newSubmission("blocking", 1), newSubmission("quick", 2)
	pool.submitJob(first)
	if <-pool.startedFits != first.Data {
		t.Error("the first job's data was reloaded")
	}
	weakData := weak.Make(second.Data)
	id := pool.submitJob(second)
	runtime.GC()
	if weakData.Value() != nil {
		t.Error("the queued job's data is still in memory")
	}
	close(pool.unblock)
	pool.requireStatus(id, store.Succeeded)
}

func TestStopRequeuesRunningJobs(t *testing.T) {
	pool := newTestPool(t, nil)
	running, queued := pool.submitJob(newSubmission("blocking", 1)), pool.submitJob(newSubmission("quick", 2))
	<-pool.startedFits
	pool.stopOnce()
	submittedAfterStop := pool.submitJob(newSubmission("quick", 3))
	pool.requireStatus(running, store.Queued)

	restarted := newTestPool(t, func(config *Config) { config.Store = pool.store })
	close(restarted.unblock)
	for i, id := range []string{running, queued, submittedAfterStop} {
		restarted.requireStatus(id, store.Succeeded)
		if got := (<-restarted.startedFits).Values[0][0]; got != float64(i+1) {
			t.Errorf("job %d ran with the data %v", i, got)
		}
	}
}

func TestDeleteModelCancelsRunningFit(t *testing.T) {
	pool := newTestPool(t, nil)
	id := pool.submitJob(newSubmission("blocking", 1))
	<-pool.startedFits
	pool.requireNoError(pool.DeleteModel("pump", store.Conditions{}))
	pool.requireStatus(id, store.Canceled)
	pool.requireStatus(pool.submitJob(newSubmission("quick", 1)), store.Succeeded)
}

func TestConcurrentIdempotentSubmitsCreateOneJob(t *testing.T) {
	pool := newTestPool(t, func(config *Config) { config.QueueSize = 10 })
	keyedSubmission := newSubmission("quick", 1)
	keyedSubmission.Idempotency = store.Idempotency{Key: "key", Fingerprint: "same"}
	ids, errs := make([]string, 8), make([]error, 8)
	var clients sync.WaitGroup
	for i := range ids {
		clients.Go(func() { ids[i], errs[i] = pool.Submit(t.Context(), keyedSubmission) })
	}
	clients.Wait()
	pool.requireNoError(errors.Join(errs...))
	if distinct := slices.Compact(ids); len(distinct) != 1 {
		t.Errorf("the jobs are %v", distinct)
	}
	keyedSubmission.Idempotency.Fingerprint = "other"
	pool.requireRejected(keyedSubmission, apierror.Invalid)
}

func TestWatchReportsEveryIteration(t *testing.T) {
	pool := newTestPool(t, nil)
	id := pool.submitJob(newSubmission("blocking", 1))
	unblock := sync.OnceFunc(func() { close(pool.unblock) })
	for _, phase := range []string{"live", "afterwards"} {
		var received []models.Progress
		job, err := pool.Watch(t.Context(), id, func(updates []models.Progress) error {
			received = append(received, updates...)
			unblock()
			return nil
		})
		pool.requireNoError(err)
		if want := []models.Progress{{Value: -2}, {Iteration: 1, Value: -1}}; !slices.Equal(received, want) || job.Status != store.Succeeded {
			t.Errorf("%s: saw %v, and then a job that is %s", phase, received, job.Status)
		}
	}
}

func TestProgressBufferKeepsLatestUpdates(t *testing.T) {
	var buffer progressBuffer
	const total = 2*progressCapacity + 5
	for i := range total {
		buffer.add(models.Progress{Iteration: i})
	}
	updates, seenCount := buffer.appendSince(3, nil)
	if seenCount != total || len(updates) != progressCapacity || updates[0].Iteration != total-progressCapacity || updates[progressCapacity-1].Iteration != total-1 {
		t.Errorf("got %d updates from %v, of %d", len(updates), updates[0], seenCount)
	}
}

func TestFinishedJobsExpire(t *testing.T) {
	pool := newTestPool(t, func(config *Config) { config.Retention = time.Millisecond })
	id := pool.submitJob(newSubmission("quick", 1))
	testbed.WaitUntil(t, "the job has expired", func() bool {
		_, err := pool.Job(t.Context(), id)
		return err != nil && toClientError(err).Code == apierror.NotFound
	})
}
