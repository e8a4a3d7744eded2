package main

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPIKeysProtectAllRoutesExceptProbes(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t), "API_KEYS=first-secret, second-secret", "LOG_LEVEL=debug")
	basic := func(credentials string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
	}
	for _, line := range []string{"GET /", "GET /metrics", "GET /openapi.yaml", "GET /v1/models", "POST /v1/score", "GET /healthz/../v1/models"} {
		if challenges := p.mustCall(401, line, "").header.Values("WWW-Authenticate"); len(challenges) != 2 {
			t.Errorf("%s has the challenges %q", line, challenges)
		}
	}
	for _, invalidHeader := range []string{"Authorization: Bearer ", "Authorization: Bearer first-secre", "Authorization: first-secret", basic("first-secret:")} {
		p.mustCall(401, "GET /v1/models", "", invalidHeader)
	}
	for _, validHeader := range []string{"Authorization: Bearer first-secret", "Authorization: bearer second-secret", basic("anyone:first-secret")} {
		p.mustCall(200, "GET /v1/models", "", validHeader, "Host: latentd.test")
	}
	p.mustCall(200, "GET /healthz", "")
	p.mustCall(200, "GET /readyz", "")
	// A browser sends cached credentials with cross-site requests too.
	p.mustCall(403, "POST /v1/fit/gmm", smallFitBody, basic("anyone:first-secret"), "Sec-Fetch-Site: cross-site")
	p.stop()
	if strings.Contains(p.getLog(), "secre") || !strings.Contains(p.getLog(), "status=401") {
		t.Errorf("the log is %s", p.getLog())
	}
}

func TestNonLoopbackAddressRequiresKeysOrNoAuth(t *testing.T) {
	for _, addr := range []string{":8080", "0.0.0.0:8080", "[::]:8080"} {
		if _, err := (settings{Addr: addr}).resolveAddress(); err == nil || !strings.Contains(err.Error(), "LATENTD_API_KEYS") {
			t.Errorf("%s returned %v", addr, err)
		}
		for _, config := range []settings{{Addr: addr, NoAuth: true}, {Addr: addr, APIKeys: []string{"key"}}} {
			if _, err := config.resolveAddress(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestHealthCheckOverTLS(t *testing.T) {
	certificateServer := httptest.NewTLSServer(nil) // provides a loopback certificate and a client that trusts it
	certificateServer.Close()
	certificate := certificateServer.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	s := startServer(t, "API_KEYS=key", "TLS_CERT_FILE="+write("CERTIFICATE", certificate.Certificate[0]), "TLS_KEY_FILE="+write("PRIVATE KEY", key))
	address, secure := strings.CutPrefix(s.url, "https://")
	if !secure {
		t.Fatalf("the server is at %s", s.url)
	}
	s.client = certificateServer.Client()
	s.mustCall(200, "POST /v1/fit/gmm?wait=60", smallFitBody, "Authorization: Bearer key")

	t.Setenv("LATENTD_ADDR", address)
	s.requireNoError(run(t.Context(), []string{"--health"}, io.Discard, io.Discard))
	s.stop()
	if run(t.Context(), []string{"--health"}, io.Discard, io.Discard) == nil {
		t.Error("the health check of a stopped server succeeded")
	}
}

func TestCrossOriginAndUnknownHostAreRejected(t *testing.T) {
	s := startServer(t, "ALLOWED_HOSTS=a.test, latentd.test")
	s.mustCall(403, "POST /v1/fit/gmm", smallFitBody, "Sec-Fetch-Site: cross-site")
	s.mustCall(403, "POST /v1/fit/gmm", smallFitBody, "Origin: http://elsewhere.test")
	s.mustCall(202, "POST /v1/fit/gmm", smallFitBody, "Origin: "+s.url)
	for _, host := range []string{"localhost:1", "[::1]:1", "Latentd.test"} {
		s.mustCall(200, "HEAD /healthz", "", "Host: "+host)
	}
	startServer(t).mustCall(403, "GET /v1/models", "", "Host: localhost.elsewhere.test").assertContains("LATENTD_ALLOWED_HOSTS")
}

func TestForwardingHeadersRequireAccessConfiguration(t *testing.T) {
	for _, c := range []struct {
		name     string
		settings []string
		status   int
	}{
		{"default", nil, 403},
		{"keys", []string{"API_KEYS=key"}, 200},
		{"allowed hosts", []string{"ALLOWED_HOSTS=latentd.test"}, 200},
		{"no auth", []string{"NO_AUTH=true"}, 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := startServer(t, c.settings...)
			for _, header := range []string{
				"Forwarded: for=192.0.2.1", "X-Forwarded-For: 192.0.2.1", "x-forwarded-for: 127.0.0.1", "X-Forwarded-For: ",
				"X-Forwarded-Host: latentd.test", "X-Forwarded-Proto: https", "X-Real-IP: 192.0.2.1", "Via: 1.1 proxy",
			} {
				got := s.mustCall(c.status, "GET /v1/models", "", header, "Authorization: Bearer key")
				if c.status == 403 {
					got.assertContains("LATENTD_API_KEYS", "LATENTD_ALLOWED_HOSTS", "LATENTD_NO_AUTH")
				}
			}
		})
	}
}
