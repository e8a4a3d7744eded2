package jobs

import (
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"latentd/internal/store"
)

func TestRetryStoreOperation(t *testing.T) {
	errPermanent := errors.New("permanent error")
	for _, test := range []struct {
		name         string
		err          error
		failsFor     time.Duration
		want         error
		wantDuration time.Duration
	}{
		{"short outage", store.ErrUnreachable, 30 * time.Minute, nil, 30 * time.Minute},
		{"long outage", store.ErrUnreachable, 2 * outageTimeout, store.ErrUnreachable, outageTimeout},
		{"permanent error", errPermanent, time.Hour, errPermanent, (maxStoreErrors - 1) * retryInterval},
		{"superseded", store.ErrSuperseded, time.Hour, store.ErrSuperseded, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				startTime := time.Now()
				err := retryStoreOperation(t.Context(), slog.New(slog.DiscardHandler), maxStoreErrors, func() error {
					if time.Since(startTime) < test.failsFor {
						return test.err
					}
					return nil
				})
				if got := time.Since(startTime); !errors.Is(err, test.want) || got != test.wantDuration {
					t.Errorf("got %v after %v, want %v after %v", err, got, test.want, test.wantDuration)
				}
			})
		})
	}
}

func TestJobThatCannotBeUpdatedFreesWorkerAndFails(t *testing.T) {
	directory := t.TempDir()
	jobStore, err := store.OpenSQLite(t.Context(), directory, 1<<20, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { jobStore.Close() })
	pool := newTestPool(t, func(config *Config) { config.Store = jobStore })
	database, err := sql.Open("sqlite", filepath.Join(directory, "latentd.db")+"?_pragma=busy_timeout(60000)")
	pool.requireNoError(err)
	defer database.Close()
	_, err = database.Exec(`CREATE TRIGGER reject_update BEFORE UPDATE ON jobs WHEN OLD.kind = 'broken'
		BEGIN SELECT RAISE(ABORT, 'update rejected'); END`)
	pool.requireNoError(err)

	broken := pool.submitJob(newSubmission("broken", 1))
	pool.requireStatus(pool.submitJob(newSubmission("quick", 1)), store.Succeeded)
	_, err = database.Exec(`DROP TRIGGER reject_update`)
	pool.requireNoError(err)
	if job := pool.requireStatus(broken, store.Failed); job.Error.Code != Internal {
		t.Errorf("got the error %+v, want the code %s", job.Error, Internal)
	}
}
