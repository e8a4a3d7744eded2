// Package testbed finds and starts the external programs that tests use.
package testbed

import (
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// RequireVariable is the environment variable that makes a missing program fail a test instead of skipping it.
const RequireVariable = "LATENTD_TEST_REQUIRE"

// FindProgram returns the path of the first installed program in names. If there is none, it skips or fails the test.
func FindProgram(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv(RequireVariable) != "" {
		t.Fatalf("%s is not installed, and %s is set", names[0], RequireVariable)
	}
	t.Skipf("%s is not installed", names[0])
	return ""
}

// serverByTest holds the *Postgres of each test that RunOnPostgres is running.
var serverByTest sync.Map

// RunOnPostgres runs tests again, as subtests in which NewStoreLocation gives PostgreSQL databases.
func RunOnPostgres(t *testing.T, tests ...func(*testing.T)) {
	server := StartPostgres(t)
	for _, test := range tests {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			serverByTest.Store(t, server)
			test(t)
		})
	}
}

// NewStoreLocation returns the location of an empty store: a directory or, under RunOnPostgres, a database URL.
func NewStoreLocation(t *testing.T) string {
	if server, ok := serverByTest.Load(t); ok {
		return server.(*Postgres).NewDatabase(t)
	}
	return t.TempDir()
}

// IsPostgres reports whether location, from NewStoreLocation, is a database URL.
func IsPostgres(location string) bool { return strings.HasPrefix(location, "postgres://") }

// WaitUntil polls condition until it is true. It fails the test after one minute.
func WaitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
