package jobs

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"latentd/internal/store"
	"latentd/internal/testbed"
)

func TestAttemptsOnPostgres(t *testing.T) {
	testbed.RunOnPostgres(t, TestRunTimeAccumulatesOverAttempts, TestRunTimeIsStoredWhileRunning, TestCrashedJobIsCountedOnce)
}

func TestRunTimeAccumulatesOverAttempts(t *testing.T) {
	const attemptDuration = 50 * time.Millisecond
	pool := newTestPool(t, nil)
	pool.submitJob(newSubmission("blocking", 1))
	for attemptCount := range time.Duration(2) {
		<-pool.startedFits
		time.Sleep(attemptDuration)
		pool.stopOnce()
		runTimes := make(chan time.Duration, 1)
		pool = newTestPool(t, func(config *Config) {
			restore := config.Restore
			config.Store = pool.store
			config.Restore = func(kind string, options []byte, previousRunTime time.Duration) (FitFunc, error) {
				runTimes <- previousRunTime
				return restore(kind, options, previousRunTime)
			}
		})
		if got, want := <-runTimes, (attemptCount+1)*attemptDuration; got < want {
			t.Errorf("the previous run time is %v, want at least %v", got, want)
		}
	}
}

func TestRunTimeIsStoredWhileRunning(t *testing.T) {
	pool := newTestPool(t, nil)
	id := pool.submitJob(newSubmission("blocking", 1))
	<-pool.startedFits
	testbed.WaitUntil(t, "the run time is stored", func() bool {
		attempt, err := pool.store.StartJob(store.QueueEntry{JobID: id, Attempt: 1})
		pool.requireNoError(err)
		return attempt.PreviousRunTime >= runTimeInterval
	})
}

func TestCrashedJobIsCountedOnce(t *testing.T) {
	pool := newTestPool(t, func(config *Config) { config.Workers = 0 })
	id := pool.submitJob(newSubmission("blocking", 1))
	for attempt := range 3 {
		entry := store.QueueEntry{JobID: id, Attempt: attempt + 1}
		_, err := pool.store.StartJob(entry)
		pool.requireNoError(err)
		pool.requireNoError(pool.store.RescueJob(entry))
		pool.requireNoError(pool.store.RescueJob(entry)) // as by a second replica
	}
	pool.requireStatus(id, store.Failed)
	pool.countCrashedJobs()
	pool.countCrashedJobs()
	response := httptest.NewRecorder()
	pool.config.Metrics.Handler(slog.New(slog.DiscardHandler)).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if want := "\nlatentd_fit_failures_total 1\n"; !strings.Contains(response.Body.String(), want) {
		t.Errorf("the metrics lack %q", want)
	}
}
