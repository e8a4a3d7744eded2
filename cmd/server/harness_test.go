package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"latentd/internal/testbed"
)

// service is a client of a server on a free port. It validates every response against the OpenAPI specification.
type service struct {
	t      *testing.T
	url    string
	client *http.Client
	stop   func()
}

// startupLog is a log writer that sends the server's URL on the channel.
type startupLog chan string

var listeningPattern = regexp.MustCompile(`msg=listening url=(\S+)`)

func (a startupLog) Write(line []byte) (int, error) {
	if match := listeningPattern.FindSubmatch(line); match != nil {
		a <- string(match[1])
	} else if bytes.Contains(line, []byte("level=ERROR")) {
		os.Stderr.Write(line)
	}
	return len(line), nil
}

// newStore returns the setting for an empty store.
func newStore(t *testing.T) string {
	location := testbed.NewStoreLocation(t)
	if testbed.IsPostgres(location) {
		return "DATABASE_URL=" + location
	}
	return "DATA_DIR=" + location
}

// addDefaultStore appends the setting for an empty store to overrides, unless they name a store.
func addDefaultStore(t *testing.T, overrides []string) []string {
	if slices.ContainsFunc(overrides, func(override string) bool { return strings.HasPrefix(override, "DATA") }) {
		return overrides
	}
	return append(overrides, newStore(t))
}

// setEnvironment replaces the environment's settings with "NAME=value" pairs, which omit the LATENTD_ prefix.
func setEnvironment(t *testing.T, overrides ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LATENTD_") && name != testbed.RequireVariable {
			t.Setenv(name, "") // restores it afterwards
			os.Unsetenv(name)
		}
	}
	for _, override := range append([]string{"ADDR=127.0.0.1:0"}, addDefaultStore(t, overrides)...) {
		name, value, _ := strings.Cut(override, "=")
		t.Setenv("LATENTD_"+name, value)
	}
}

func startServer(t *testing.T, overrides ...string) *service {
	t.Helper()
	setEnvironment(t, overrides...)
	ctx, cancel := context.WithCancel(context.Background())
	log, done := make(startupLog, 1), make(chan error, 1)
	go func() { done <- run(ctx, nil, io.Discard, log) }()

	s := &service{t: t, client: &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}, Timeout: time.Minute}}
	s.stop = sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		s.requireNoError(<-done)
	})
	select {
	case s.url = <-log:
		t.Cleanup(s.stop)
	case err := <-done:
		t.Fatal(err)
	}
	return s
}

func (s *service) requireNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
