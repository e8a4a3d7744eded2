package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"latentd/internal/testbed"
)

const webhookSecret = "whsec_a2V5IG9mIHRoZSB0ZXN0IHJlY2VpdmVyIQ=="

type webhookMessage struct {
	id   string
	Type string
	Data struct {
		ID, Status string
		Entity     map[string]string
	}
}

// webhookReceiver records signed messages. It responds with 503 unless isAvailable is set.
type webhookReceiver struct {
	settings    []string
	isAvailable atomic.Bool

	mutex               sync.Mutex
	attempts, delivered []webhookMessage
}

func startWebhookReceiver(t *testing.T) *webhookReceiver {
	receiver := new(webhookReceiver)
	verifier, _ := standardwebhooks.NewWebhook(webhookSecret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the sender was killed
		}
		message := webhookMessage{id: r.Header.Get("Webhook-Id")}
		if err := errors.Join(verifier.Verify(body, r.Header), json.Unmarshal(body, &message)); err != nil {
			t.Errorf("%v: %s", err, body)
		}
		receiver.mutex.Lock()
		defer receiver.mutex.Unlock()
		receiver.attempts = append(receiver.attempts, message)
		if !receiver.isAvailable.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if !slices.ContainsFunc(receiver.delivered, func(other webhookMessage) bool { return other.id == message.id }) {
			receiver.delivered = append(receiver.delivered, message)
		}
	}))
	t.Cleanup(server.Close)
	// spawnProcess fails the test if the log contains testbed.Password.
	receiver.settings = []string{"WEBHOOK_URL=" + server.URL + "/" + testbed.Password, "WEBHOOK_SECRET=" + webhookSecret}
	return receiver
}

// getMessages returns every attempt, and the delivered messages without repeated IDs.
func (r *webhookReceiver) getMessages() (attempts, delivered []webhookMessage) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.attempts), slices.Clone(r.delivered)
}

// TestPrometheusSourceToAlertmanager breaks one of three series, and kills the process that polls them during the incident.
func TestPrometheusSourceToAlertmanager(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		runSourceScenario(t, newStore(t), 1)
	})
	t.Run("three replicas", func(t *testing.T) {
		t.Parallel()
		runSourceScenario(t, "DATABASE_URL="+testbed.StartPostgres(t).NewDatabase(t), 3)
	})
}

func runSourceScenario(t *testing.T, storeSetting string, replicaCount int) {
	const (
		step     = 100 * time.Millisecond
		backfill = 2 * time.Minute
		// The noise is written in advance, so that a slow machine causes no gaps. The test controls only the offsets.
		definition = `{"labels": {"team": "web"}, "false_incident_interval": 1000000, "min_deviation": 10, "source": {"step": "100ms", "backfill": "2m",
			"query": "label_replace(noise + level, \"__name__\", \"latency_seconds\", \"\", \"\")"}}`
		brokenInstance = `b "1" {{.}}`
	)
	prometheus, alertmanager, receiver := testbed.StartPrometheus(t, "{}"), testbed.StartAlertmanager(t), startWebhookReceiver(t)
	settings := append([]string{
		storeSetting, shortLease, "PROMETHEUS_URL=" + prometheus.URL,
		"ALERTMANAGER_URL=" + strings.Replace(alertmanager.URL, "//", "//user:"+testbed.Password+"@", 1),
	}, receiver.settings...)
	var replicas []*process
	for range replicaCount {
		replicas = append(replicas, startProcess(t, settings...))
	}

	start, random := time.Now().Add(-backfill), rand.New(rand.NewPCG(1, 2))
	setLevel := func(instance string, from time.Time, level float64) {
		prometheus.WriteSamples(map[string]string{"__name__": "level", "job": "api", "instance": instance}, from, step, []float64{level})
	}
	for _, instance := range []string{"a", brokenInstance, "c"} {
		noise := make([]float64, 5*time.Minute/step)
		for i := range noise {
			noise[i] = random.NormFloat64()
		}
		prometheus.WriteSamples(map[string]string{"__name__": "noise", "job": "api", "instance": instance}, start, step, noise)
		setLevel(instance, start, 50)
	}
	setLevel("c", start.Add(backfill/2), 150) // an incident that ends within the backfill
	setLevel("c", start.Add(backfill/2+10*step), 50)

	replicas[0].mustCall(422, "PUT /v1/monitors/api", `{"source": {"query": "rate(noise"}}`).assertContains("parse error")
	replicas[0].mustCall(201, "PUT /v1/monitors/api", definition)
	testbed.WaitUntil(t, "the backfill has ended", func() bool {
		got := replicas[0].mustCall(200, "GET /v1/monitors/api/entities", "")
		lastTime, _ := time.Parse(time.RFC3339, got.getValue("/entities/2/last_timestamp"))
		return strings.Count(got.body, `"status":"normal"`) == 3 && lastTime.After(start.Add(backfill))
	})
	replicas[0].mustCall(200, "GET /v1/incidents?status=resolved", "").assertValue("/incidents/0/entity/instance", "c")

	setLevel(brokenInstance, time.Now(), 150)
	// The webhook is still unavailable, which must not delay the alert.
	testbed.WaitUntil(t, "an alert fires and the webhook has had an attempt", func() bool {
		attempts, _ := receiver.getMessages()
		return len(alertmanager.ListAlerts()) > 0 && len(attempts) > 0
	})
	incidentID := replicas[0].mustCall(200, "GET /v1/incidents?status=open", "").getValue("/incidents/0/id")
	assertOneAlert := func() {
		t.Helper()
		want := map[string]string{
			"alertname": "LatentdIncident", "monitor": "api", "incident_id": incidentID, "metric": "latency_seconds",
			"team": "web", "job": "api", "instance": brokenInstance,
		}
		if alerts := alertmanager.ListAlerts(); len(alerts) != 1 || !maps.Equal(alerts[0].Labels, want) {
			t.Errorf("the alerts are %q, want one with the labels %q", alerts, want)
		}
	}
	assertOneAlert()

	pollerIndex := waitForOnePoller(t, replicas)
	replicas[pollerIndex].kill()
	// The series recovers while its poller is down, so the outcome does not depend on how long that is.
	setLevel(brokenInstance, time.Now(), 50)
	assertOneAlert()
	if replicas = slices.Delete(replicas, pollerIndex, pollerIndex+1); len(replicas) == 0 {
		replicas = append(replicas, startProcess(t, settings...))
	}
	survivor := replicas[0]
	testbed.WaitUntil(t, "the alert is resolved", func() bool { return len(alertmanager.ListAlerts()) == 0 })
	survivor.mustCall(200, "GET /v1/incidents", "").assertValue("/incidents/2", "<nil>")

	receiver.isAvailable.Store(true)
	var attempts, delivered []webhookMessage
	testbed.WaitUntil(t, "the webhook has two messages", func() bool {
		attempts, delivered = receiver.getMessages()
		return len(delivered) >= 2
	})
	for i, want := range []string{"incident.opened", "incident.resolved"} {
		if got := delivered[i]; got.Type != want || got.Data.ID != incidentID || got.Data.Entity["instance"] != brokenInstance {
			t.Errorf("message %d is %+v, want %s of %s", i, got, want, incidentID)
		}
	}
	if len(delivered) != 2 || attempts[0].id != delivered[0].id {
		t.Errorf("the first attempt was %+v, and the delivered messages are %+v", attempts[0], delivered)
	}

	survivor.mustCall(204, "DELETE /v1/monitors/api", "")
	testbed.WaitUntil(t, "the source is not polled", func() bool { return !slices.ContainsFunc(replicas, isPolling) })
}

func isPolling(p *process) bool {
	return strings.Contains(p.mustCall(200, "GET /metrics", "").body, "\nlatentd_source_due_time_seconds{")
}

// waitForOnePoller returns the index of the only replica that polls a source.
func waitForOnePoller(t *testing.T, replicas []*process) (index int) {
	t.Helper()
	testbed.WaitUntil(t, "exactly one replica polls the source", func() bool {
		index = slices.IndexFunc(replicas, isPolling)
		return index >= 0 && !slices.ContainsFunc(replicas[index+1:], isPolling)
	})
	return index
}
