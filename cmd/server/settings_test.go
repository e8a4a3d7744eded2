package main

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestInvalidSettingErrorNamesVariable(t *testing.T) {
	for _, override := range []string{
		"ADDR=8080", "ADDR=127.0.0.1:99999", "ALLOWED_HOSTS=http://a", "DATA_DIR=", "DATA_DIR=settings.go", "WORKERS=-1",
		"WORKERS=many", "QUEUE_SIZE=-1", "MAX_BODY_BYTES=1MB", "MAX_BODY_BYTES=0", "MAX_QUEUED_BYTES=0", "JOB_RETENTION=7",
		"JOB_RETENTION=0s", "TRANSFER_TIMEOUT=0s", "SHUTDOWN_TIMEOUT=-1s", "LOG_LEVEL=loud", "LOG_FORMAT=xml", "DATADIR=x",
		"API_KEYS=a,,b", "API_KEY=a", "TLS_CERT_FILE=x", "TLS_KEY_FILE=x", "MEMORY_BYTES=1000", "REPLICA_TIMEOUT=1ms",
		"CALL_TIMEOUT=0s", "MAX_ENTITIES=0", "DATABASE_URL=", "DATABASE_URL= ", "API_KEYS=", "API_KEYS= ", "TLS_CERT_FILE=", "TLS_KEY_FILE=", "ALLOWED_HOSTS=",
		"PROMETHEUS_URL=localhost:9090", "PROMETHEUS_DELAY=-1s", "ALERTMANAGER_URL=", "ALERTMANAGER_URL=/alerts", "WEBHOOK_URL=",
		"WEBHOOK_URL=http://127.0.0.1/unsigned", "WEBHOOK_SECRET=whsec_AAAA",
	} {
		t.Run(override, func(t *testing.T) {
			setEnvironment(t, override)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			name, _, _ := strings.Cut(override, "=")
			if err := run(ctx, nil, io.Discard, io.Discard); err == nil || !strings.HasPrefix(err.Error(), "LATENTD_"+name) {
				t.Errorf("%s returned %v", override, err)
			}
			cancel()
		})
	}
}

func TestUnrelatedVariablesAreIgnored(t *testing.T) {
	t.Setenv("WORKERS", "many")
	startServer(t, "PORT=tcp://127.0.0.1:80", "SERVICE_HOST=127.0.0.1").mustCall(200, "GET /readyz", "")
}

func TestDocsListEverySetting(t *testing.T) {
	var help strings.Builder
	if err := run(t.Context(), []string{"--help"}, &help, io.Discard); err != nil {
		t.Fatal(err)
	}
	manual := readFile(t, "../../docs/operations.md")
	listed := regexp.MustCompile(`(?m)^(LATENTD_\w+) +(\S+  )?`).FindAllStringSubmatch(help.String(), -1)
	if rows := strings.Count(manual, "\n| `LATENTD_"); rows != len(listed) || rows == 0 {
		t.Errorf("the manual has %d settings, and --help %d", rows, len(listed))
	}
	for _, setting := range listed {
		row := "| `" + setting[1] + "` |"
		if fallback := strings.TrimSpace(setting[2]); fallback != "" {
			row += " `" + fallback + "` |"
		}
		if !strings.Contains(manual, row) {
			t.Errorf("the documentation does not mention %s", row)
		}
	}
}

func TestArguments(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), []string{"--version"}, &out, io.Discard); err != nil || !strings.HasPrefix(out.String(), "latentd ") {
		t.Errorf("--version returned %q, %v", out.String(), err)
	}
	if err := run(t.Context(), []string{"--port=80"}, &out, io.Discard); err == nil || !strings.Contains(err.Error(), "--help") {
		t.Errorf("an unknown flag returned %v", err)
	}
}
