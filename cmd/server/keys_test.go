package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// TestKeyScopesOnEveryRoute derives the expected access from the specification, so it covers routes that are added later.
func TestKeyScopesOnEveryRoute(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t), "API_KEYS=full-key", "INGEST_KEYS=ingest-key, both-key", "READ_KEYS=read-key,both-key")
	spec, err := loadSpec()
	p.requireNoError(err)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			isPublic := operation.Security != nil && len(*operation.Security) == 0
			isRead := method == http.MethodGet
			isStateless := slices.Contains(operation.Tags, "Calls") || slices.Contains(operation.Tags, "Information")
			isIngest := method == http.MethodPost && (isStateless || strings.HasSuffix(path, "/observations"))
			methods := []string{method}
			if isRead {
				methods = append(methods, http.MethodHead)
			}
			for _, c := range []struct {
				key          string
				isAllowed    bool
				deniedStatus int
			}{
				{"full-key", true, 0},
				{"ingest-key", isIngest, 403},
				{"read-key", isRead, 403},
				{"both-key", isIngest || isRead, 403},
				{"unknown-key", false, 401},
			} {
				for _, method := range methods {
					line := method + " " + pathParameter.ReplaceAllString(path, "absent")
					got, err := p.tryCall(line, "", "Authorization: Bearer "+c.key)
					p.requireNoError(err)
					if c.isAllowed || isPublic {
						if got.status == 401 || got.status == 403 || got.status >= 500 {
							t.Errorf("%s with %s returned %d: %s", line, c.key, got.status, got.body)
						}
					} else if got.status != c.deniedStatus {
						t.Errorf("%s with %s returned %d, want %d", line, c.key, got.status, c.deniedStatus)
					}
				}
			}
		}
	}
	p.mustCall(403, "GET /metrics", "", "Authorization: Bearer ingest-key").assertContains("LATENTD_READ_KEYS")
	p.mustCall(404, "GET /absent", "", "Authorization: Bearer ingest-key")
}

func TestScopedKeysAloneEnableAuthentication(t *testing.T) {
	for _, setting := range []string{"INGEST_KEYS", "READ_KEYS"} {
		t.Run(setting, func(t *testing.T) {
			s := startServer(t, setting+"=key")
			s.mustCall(401, "DELETE /v1/models/pump", "")
			s.mustCall(403, "DELETE /v1/models/pump", "", "Authorization: Bearer key").assertContains("LATENTD_API_KEYS")
		})
	}
}

func TestContradictoryKeySettingsAreRejected(t *testing.T) {
	for _, overrides := range [][]string{
		{"INGEST_KEYS=secret", "API_KEYS=other,secret"},
		{"READ_KEYS=secret", "API_KEYS=secret"},
		{"INGEST_KEYS=secret", "NO_AUTH=true"},
		{"READ_KEYS=secret,"},
		{"INGEST_KEYS="},
	} {
		t.Run(fmt.Sprint(overrides), func(t *testing.T) {
			setEnvironment(t, overrides...)
			name, _, _ := strings.Cut(overrides[0], "=")
			if _, err := readSettings(); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
				t.Errorf("readSettings returned %v", err)
			}
		})
	}
}
