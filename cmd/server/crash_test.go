package main

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"flag"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"latentd/internal/testbed"
)

var postgresKills = flag.Int("postgres-kills", 2, "how often to kill the server on PostgreSQL, where each recovery waits for a lease to expire")

// acceptedJobs records the jobs that got a 202. Each job stores a model with a unique name.
type acceptedJobs struct {
	mutex      sync.Mutex
	modelNames map[string]string // by the job's path
}

// submitUntilFailure submits fits until the server stops responding: with data stored inline in a database row, with
// data stored as a blob, and on a dataset that is concurrently replaced.
func (a *acceptedJobs) submitUntilFailure(s *service) (wait func()) {
	trySubmit := func(line, table string) (testResponse, bool) {
		got, _ := s.tryCall(line, table, csvType)
		if got.status >= 300 {
			s.t.Errorf("%s got %d %s", line, got.status, got.body)
		}
		return got, got.status != 0 && got.status < 300
	}
	fit := func(query, table string) bool {
		name := rand.Text()
		got, ok := trySubmit("POST /v1/fit/gmm?components=2&restarts=1&name="+name+query, table)
		if ok {
			a.mutex.Lock()
			defer a.mutex.Unlock()
			a.modelNames[got.header.Get("Location")] = name
		}
		return ok
	}
	small, large := generateReadings(300), generateReadings(9000)
	var clients sync.WaitGroup
	for _, submit := range []func() bool{
		func() bool { return fit("", small) },
		func() bool { return fit("", large) },
		func() bool {
			_, stored := trySubmit("PUT /v1/datasets/d", large)
			return stored && fit("&dataset=d", "")
		},
	} {
		clients.Go(func() {
			for range 4 {
				if !submit() {
					return
				}
			}
		})
	}
	return clients.Wait
}

func (a *acceptedJobs) assertStoredOnce(s *service) {
	s.t.Helper()
	s.waitUntilIdle()
	for path, name := range a.modelNames {
		s.mustCall(200, "GET "+path, "").assertValue("/status", "succeeded").assertValue("/result/stored_as", name+"@1")
		s.mustCall(200, "GET /v1/models/"+name+"/versions", "").assertValue("/versions/1", "<nil>")
	}
	// That holds also for the jobs whose 202 was lost.
	succeeded, stored := s.getMetric(`latentd_jobs{status="succeeded"}`), strings.Count(s.mustCall(200, "GET /v1/models", "").body, `"versions":1,`)
	if failed := s.getMetric(`latentd_jobs{status="failed"}`); failed > 0 || int(succeeded) != stored || len(a.modelNames) == 0 {
		s.t.Errorf("%d jobs were accepted, %v failed and %v succeeded, and %d models have one version", len(a.modelNames), failed, succeeded, stored)
	}
}

// killRepeatedly kills a server that is accepting, running and recovering jobs.
func killRepeatedly(t *testing.T, killCount int, overrides ...string) {
	accepted, random := acceptedJobs{modelNames: map[string]string{}}, mathrand.New(mathrand.NewPCG(1, 2))
	// The first round runs to completion, which measures the duration of a round.
	p := startProcess(t, overrides...)
	startTime := time.Now()
	accepted.submitUntilFailure(p.service)()
	maxDelay := min(time.Since(startTime), 200*time.Millisecond)
	for kill := range killCount {
		if kill%2 == 0 {
			p.waitUntilIdle() // a job interrupted by three kills would fail as "crashed"
		}
		wait := accepted.submitUntilFailure(p.service)
		time.Sleep(time.Duration(random.Int64N(int64(maxDelay))))
		p.kill()
		wait()
		p = startProcess(t, overrides...)
	}
	accepted.assertStoredOnce(p.service)
	p.mustCall(204, "DELETE /v1/datasets/d", "")
	t.Logf("%d kills, %d jobs accepted", killCount, len(accepted.modelNames))
	p.stop()
}

func assertStoreIntegrity(t *testing.T, directory string) {
	t.Helper()
	database, err := sql.Open("sqlite", filepath.Join(directory, "latentd.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	var result string
	if err := database.QueryRow(`PRAGMA integrity_check`).Scan(&result); result != "ok" {
		t.Errorf("the database is %q (%v)", result, err)
	}
	if files, err := os.ReadDir(filepath.Join(directory, "blobs")); err != nil || len(files) > 0 {
		t.Errorf("orphaned files remain: %v (%v)", files, err)
	}
}

func TestNoAcceptedJobIsLostOrStoredTwice(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		directory := t.TempDir()
		killRepeatedly(t, 50, "DATA_DIR="+directory)
		assertStoreIntegrity(t, directory)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		killRepeatedly(t, *postgresKills, "DATABASE_URL="+testbed.StartPostgres(t).NewDatabase(t), shortLease)
	})
}

func TestStoreOpensAfterKillDuringFirstStartup(t *testing.T) {
	t.Parallel()
	for delayMillis := range 8 {
		directory := t.TempDir()
		p := spawnProcess(t, exec.Command(getBinaryPath(t)), "DATA_DIR="+directory)
		for partial := []string(nil); len(partial) == 0 && p.getLog() == ""; time.Sleep(100 * time.Microsecond) {
			partial, _ = filepath.Glob(filepath.Join(directory, "*.db"))
		}
		time.Sleep(time.Duration(delayMillis) * time.Millisecond)
		p.kill()
		p = startProcess(t, "DATA_DIR="+directory)
		p.mustCall(202, "POST /v1/fit/gmm", smallFitBody)
		p.kill()
	}
}

func TestJobFailsInIsolationAfterThreeCrashes(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	p := startProcess(t, store)
	otherJob, crashingJob := p.startEndlessFit(""), p.startEndlessFit("")
	for range 2 {
		p.waitUntilRunning(otherJob)
		p.waitUntilRunning(crashingJob)
		p.kill()
		p = startProcess(t, store)
	}
	// Both were running during two crashes, so each must now run alone.
	testbed.WaitUntil(t, "one job runs", func() bool { return p.getMetric(`latentd_jobs{status="running"}`) > 0 })
	if p.getJobStatus(otherJob) == "running" {
		otherJob, crashingJob = crashingJob, otherJob
	}
	p.mustCall(200, "GET "+otherJob+"?wait=0.2", "").assertValue("/status", "queued")
	p.kill()

	p = startProcess(t, store)
	p.mustCall(200, "GET "+crashingJob, "").assertValue("/status", "failed").assertValue("/error/code", "crashed").assertContains("died 3 times")
	p.waitUntilRunning(otherJob)
}

func TestSIGTERMIsNotCountedAsCrash(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	p := startProcess(t, store)
	path := p.startEndlessFit("")
	for range 4 {
		p.stop()
		p = startProcess(t, store)
		p.waitUntilRunning(path)
	}
}

// fillDisk consumes all free space on the file system of directory.
func fillDisk(t *testing.T, directory string) {
	file, err := os.CreateTemp(directory, "filler")
	for block := make([]byte, 4096); err == nil; {
		_, err = file.Write(block)
	}
	file.Close()
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

// mountSmallDisk mounts an 8 MiB tmpfs in a new mount namespace, which the process pid keeps alive.
func mountSmallDisk(t *testing.T) (pid, mountPoint string) {
	mountPoint = t.TempDir()
	namespaceOwner := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=8m none "$0" && echo && read -r _`, mountPoint)
	stdin, _ := namespaceOwner.StdinPipe()
	stdout, _ := namespaceOwner.StdoutPipe()
	err := namespaceOwner.Start()
	if err == nil {
		t.Cleanup(func() {
			stdin.Close()
			_ = namespaceOwner.Wait()
		})
		_, err = stdout.Read(make([]byte, 1))
	}
	if err != nil {
		t.Skipf("this system lets no user mount a private file system: %v", err)
	}
	return strconv.Itoa(namespaceOwner.Process.Pid), mountPoint
}

func TestFullDiskRejectsWritesAndRecovers(t *testing.T) {
	t.Parallel()
	namespaceOwner, directory := mountSmallDisk(t)
	launchOnDisk := func() *process {
		return spawnProcess(t, exec.Command("nsenter", "--target", namespaceOwner, "--user", "--mount", "--preserve-credentials", getBinaryPath(t)),
			"DATA_DIR="+directory, "WORKERS=1").waitUntilListening()
	}
	hostPath := filepath.Join("/proc", namespaceOwner, "root", directory)
	const score = `{"model": "unit", "data": [0]}`

	p := launchOnDisk()
	p.mustCall(201, "PUT /v1/models/unit", unitGMM)
	p.mustCall(201, "PUT /v1/datasets/large", generateReadings(100_000), csvType)
	running := p.startEndlessFit("")
	queued := p.mustCall(202, "POST /v1/fit/gmm?name=late", smallFitBody).header.Get("Location")
	fillDisk(t, hostPath)
	p.mustCall(503, "PUT /v1/datasets/more", generateReadings(20_000), csvType).assertContains("disk is full").assertHeader("Retry-After", "1")
	p.mustCall(200, "POST /v1/score", score)

	// Jobs reach a final status even if the disk is full.
	fillDisk(t, hostPath)
	p.mustCall(200, "POST "+running+"/cancel", "")
	if job := p.mustCall(200, "GET "+queued+"?wait=60", ""); job.getValue("/status") != "succeeded" {
		job.assertValue("/status", "failed").assertContains("disk is full")
	}
	testbed.WaitUntil(t, "small writes are rejected too", func() bool {
		fillDisk(t, hostPath)
		got, _ := p.tryCall("POST /v1/fit/gmm", smallFitBody)
		return got.status == 503
	})
	p.kill()
	fillDisk(t, hostPath)

	p = launchOnDisk()
	p.mustCall(200, "POST /v1/score", score)
	p.mustCall(204, "DELETE /v1/datasets/large", "")
	testbed.WaitUntil(t, "a fit succeeds", func() bool {
		got, _ := p.tryCall("POST /v1/fit/gmm?wait=60", smallFitBody)
		return got.status == 200
	})
	p.waitUntilIdle()
	p.stop()
	copied := t.TempDir()
	p.requireNoError(os.CopyFS(copied, os.DirFS(hostPath)))
	assertStoreIntegrity(t, copied)
}
