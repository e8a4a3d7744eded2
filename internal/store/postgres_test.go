package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/sync/errgroup"

	"latentd/internal/apierror"
	"latentd/internal/testbed"
)

func TestPostgres(t *testing.T) {
	server := testbed.StartPostgres(t)
	for name, test := range map[string]func(*testing.T, *sharedDatabase){
		"recovers from read-only period": testReadOnlyRecovery,
		"overrides default isolation":    testDefaultIsolation,
		"retries lock timeout":           testLockTimeout,
		"removal takes write lock first": testEntityRemovalLockOrder,
		"other application first":        testOtherApplicationFirst,
		"other application second":       testOtherApplicationSecond,
		"drops own default table":        testDropsOwnDefaultTable,
		"rejects older River tables":     testOlderRiverTables,
	} {
		t.Run(name, func(t *testing.T) {
			url := server.NewDatabase(t)
			pool, err := sql.Open("pgx", url+"&default_transaction_read_only=off")
			requireNoError(t, err)
			t.Cleanup(func() { pool.Close() })
			test(t, &sharedDatabase{t, url, pool})
		})
	}
}

// sharedDatabase is a database as its administrator or another application accesses it.
type sharedDatabase struct {
	t    *testing.T
	url  string
	pool *sql.DB
}

func (d *sharedDatabase) exec(statement string) {
	d.t.Helper()
	_, err := d.pool.Exec(statement)
	requireNoError(d.t, err)
}

func (d *sharedDatabase) queryText(query string) (text string) {
	d.t.Helper()
	requireNoError(d.t, d.pool.QueryRow(query).Scan(&text))
	return text
}

func (d *sharedDatabase) setDefault(setting string) {
	d.exec(`ALTER DATABASE ` + d.queryText(`SELECT current_database()`) + ` SET ` + setting)
}

// migrateRiver applies River's migrations up to version, or all of them for 0.
func (d *sharedDatabase) migrateRiver(version int) {
	migrator, err := rivermigrate.New(riverdatabasesql.New(d.pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	requireNoError(d.t, err)
	_, err = migrator.Migrate(d.t.Context(), rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: version})
	requireNoError(d.t, err)
}

// createSchema2 applies the shared migrations 1 and 2, and records them in goose_db_version.
func (d *sharedDatabase) createSchema2() {
	provider, err := goose.NewProvider(goose.DialectPostgres, d.pool, os.DirFS("migrations"))
	requireNoError(d.t, err)
	_, err = provider.UpTo(d.t.Context(), 2)
	requireNoError(d.t, err)
}

func testReadOnlyRecovery(t *testing.T, d *sharedDatabase) {
	s, permissive := openStore(t, d.url), openStore(t, d.url+"&target_session_attrs=any")
	d.setDefault("default_transaction_read_only = on")
	d.exec(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE application_name = 'latentd' AND datname = current_database()`)
	for _, replica := range []*Store{s, permissive} {
		for range 2 { // the first call may fail on a terminated connection
			requireErrorCode(t, createJob(t, replica, "job", newSubmission(1)), apierror.Unavailable)
			requireErrorCode(t, replica.Ping(t.Context()), apierror.Unavailable)
		}
	}
	testbed.WaitUntil(t, "target_session_attrs=any allows a read", func() bool {
		_, err := permissive.CountJobs(t.Context())
		return err == nil
	})
	for range maxReadConnections + 1 {
		_, err := s.CountJobs(t.Context())
		requireErrorCode(t, err, apierror.Unavailable)
	}

	d.setDefault("default_transaction_read_only = off")
	for i, replica := range []*Store{s, permissive} {
		requireNoError(t, replica.Ping(t.Context()))
		requireNoError(t, createJob(t, replica, fmt.Sprint(i), newSubmission(externalBlobRowCount)))
	}
}

func testDefaultIsolation(t *testing.T, d *sharedDatabase) {
	d.setDefault("default_transaction_isolation = 'repeatable read'")
	replicas := []*Store{openStore(t, d.url), openStore(t, d.url)}
	var group errgroup.Group
	for i := range 100 {
		group.Go(func() error { return createJob(t, replicas[i%2], fmt.Sprint(i), newSubmission(1)) })
	}
	requireNoError(t, group.Wait())
}

func testLockTimeout(t *testing.T, d *sharedDatabase) {
	s := openStore(t, d.url)
	_, err := s.writer.exec(`SET lock_timeout = '5ms'`)
	requireNoError(t, err)
	lockingTx, err := d.pool.Begin()
	requireNoError(t, err)
	defer lockingTx.Rollback() //nolint:errcheck // it only releases the lock
	_, err = lockingTx.Exec(`SELECT FROM tickets FOR UPDATE`)
	requireNoError(t, err)

	var group errgroup.Group
	group.Go(func() error { return createJob(t, s, "retried", newSubmission(1)) })
	startTimes := map[string]bool{}
	testbed.WaitUntil(t, "two transactions have waited for the lock", func() bool {
		startTimes[d.queryText(`SELECT COALESCE(MAX(xact_start)::text, '') FROM pg_stat_activity WHERE wait_event_type = 'Lock'`)] = true
		delete(startTimes, "")
		return len(startTimes) >= 2
	})

	shortTimeoutStore := openStore(t, d.url+"&lock_timeout=50ms")
	shortTimeoutStore.writer.timeout = 200 * time.Millisecond
	requireErrorCode(t, createJob(t, shortTimeoutStore, "timedout", newSubmission(1)), apierror.Unavailable)

	requireNoError(t, lockingTx.Rollback())
	requireNoError(t, group.Wait())
}

// testEntityRemovalLockOrder removes an entity during a feedback, which takes the write lock and then the incident's.
func testEntityRemovalLockOrder(t *testing.T, d *sharedDatabase) {
	s := openStore(t, d.url)
	writeIncident := func(removedIDs []int64) error {
		return s.WriteEntities([]int64{1}, func(map[int64]int64) (*EntityChanges, error) {
			return &EntityChanges{Incidents: []Incident{{EntityID: 1, ID: "a", Status: IncidentOpen, EndTime: time.Now()}}, RemovedIDs: removedIDs}, nil
		})
	}
	requireNoError(t, writeIncident(nil))
	feedbackTx, err := d.pool.Begin()
	requireNoError(t, err)
	defer feedbackTx.Rollback() //nolint:errcheck // it only releases the locks
	_, err = feedbackTx.Exec(`SELECT FROM tickets FOR UPDATE`)
	requireNoError(t, err)

	var group errgroup.Group
	group.Go(func() error { return writeIncident([]int64{1}) })
	testbed.WaitUntil(t, "the removal waits for the write lock", func() bool {
		return d.queryText(`SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'`) != "0"
	})
	_, err = feedbackTx.Exec(`SELECT FROM monitor_incidents FOR UPDATE NOWAIT`)
	requireNoError(t, err)
	requireNoError(t, feedbackTx.Rollback())
	requireNoError(t, group.Wait())
}

func testOtherApplicationFirst(t *testing.T, d *sharedDatabase) {
	d.exec(`CREATE TABLE goose_db_version (id serial, version_id bigint, is_applied boolean, tstamp timestamp DEFAULT now());
		INSERT INTO goose_db_version (version_id, is_applied) VALUES (0, true), (1, true), (2, true)`)
	d.migrateRiver(0)
	d.exec(`INSERT INTO river_migration (line, version) VALUES ('main', 999)`) // a later River
	checkOtherApplicationUnchanged(t, d)
}

func testOtherApplicationSecond(t *testing.T, d *sharedDatabase) {
	d.createSchema2()
	d.migrateRiver(0)
	d.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (3, true), (20260101000000, true)`)
	checkOtherApplicationUnchanged(t, d)
}

// checkOtherApplicationUnchanged runs a job through River alongside another application's jobs and goose rows.
func checkOtherApplicationUnchanged(t *testing.T, d *sharedDatabase) {
	d.exec(`INSERT INTO river_job (kind, args, max_attempts) VALUES ('email', '{}', 1), ('fit', '{"job": "foreign"}', 1)`)
	const snapshot = `SELECT (SELECT json_agg(j ORDER BY id) FROM river_job j WHERE id <= 2)::text
		|| (SELECT json_agg(v ORDER BY id) FROM goose_db_version v)::text`
	want := d.queryText(snapshot)

	s := openStore(t, d.url)
	requireNoError(t, createJob(t, s, "own", newSubmission(1)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	delivered := make(chan string, 3)
	stopped, err := s.StartWorkers(ctx, 3, slog.New(slog.DiscardHandler), func(entry QueueEntry) {
		delivered <- entry.JobID
		cancel()
	})
	requireNoError(t, err)
	<-stopped
	if len(delivered) != 1 || <-delivered != "own" {
		t.Error("River did not deliver exactly latentd's job")
	}
	requireNoError(t, s.CancelJob("own", nil))
	if got := d.queryText(snapshot); got != want {
		t.Errorf("the other application's rows are\n%s\nwant\n%s", got, want)
	}
}

func testDropsOwnDefaultTable(t *testing.T, d *sharedDatabase) {
	d.createSchema2()
	for range 2 {
		requireNoError(t, openStore(t, d.url).Close())
	}
	if d.queryText(`SELECT (to_regclass('goose_db_version') IS NULL)::text`) != "true" {
		t.Error("goose_db_version still exists, so another application would skip its migrations 1 and 2")
	}
}

func testOlderRiverTables(t *testing.T, d *sharedDatabase) {
	d.migrateRiver(6)
	for range 2 {
		_, err := OpenPostgres(t.Context(), d.url, 1<<20, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), "search_path") {
			t.Fatalf("OpenPostgres error = %v, want a startup error", err)
		}
	}
	d.exec(`CREATE SCHEMA latentd`)
	requireNoError(t, createJob(t, openStore(t, d.url+"&search_path=latentd"), "job", newSubmission(1)))
	if got := d.queryText(`SELECT MAX(version)::text FROM public.river_migration`); got != "6" {
		t.Errorf("the other application's River version = %s, want 6", got)
	}
}
