package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/monitor"
	"latentd/internal/testbed"
)

const testSecret = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0IHJlY2VpdmVy"

// memoryOutbox is the outbox of one destination. The tests in cmd/server use the real one.
type memoryOutbox struct {
	mutex        sync.Mutex
	pending      []monitor.Notification
	lastSequence int64
	firing       []monitor.Incident
}

func (o *memoryOutbox) addNotification(eventType string, incident monitor.Incident) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.lastSequence++
	o.pending = append(o.pending, monitor.Notification{
		ID: incident.ID + "-" + eventType, Sequence: o.lastSequence, Type: "incident." + eventType, Time: time.Now(), Incident: incident,
	})
}

func (o *memoryOutbox) ListNotifications(_ context.Context, _ string, limit int) ([]monitor.Notification, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.Clone(o.pending[:min(limit, len(o.pending))]), nil
}

func (o *memoryOutbox) Acknowledge(_ context.Context, _ string, sequences []int64) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.pending = slices.DeleteFunc(o.pending, func(n monitor.Notification) bool { return slices.Contains(sequences, n.Sequence) })
	return nil
}

func (o *memoryOutbox) ListFiringIncidents(_ context.Context, cursor string, limit int) ([]monitor.Incident, string, error) {
	first, _ := strconv.Atoi(cursor)
	if first+limit >= len(o.firing) {
		return o.firing[first:], "", nil
	}
	return o.firing[first : first+limit], fmt.Sprint(first + limit), nil
}

func (o *memoryOutbox) waitForPendingCount(t *testing.T, count int) {
	t.Helper()
	testbed.WaitUntil(t, fmt.Sprint(count, " notifications are pending"), func() bool {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		return len(o.pending) == count
	})
}

func startDispatcher(t *testing.T, outbox Outbox, destination Destination) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	dispatcher := &Dispatcher{
		Outbox: outbox, Destination: destination, Log: slog.New(slog.DiscardHandler),
		Metrics: metrics.New(nil, memory.NewBudget(memory.MinLimit)).Monitors,
	}
	var group sync.WaitGroup
	group.Go(func() { dispatcher.Run(ctx) })
	stop = func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func mustParseURL(t *testing.T, text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// startReceiver verifies each message and responds with getStatus(IDs of all attempts so far).
func startReceiver(t *testing.T, getStatus func(attempts []string) int) (destination Destination, getAttempts func() []string) {
	verifier, _ := standardwebhooks.NewWebhook(testSecret)
	var mutex sync.Mutex
	var attempts []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var message struct {
			Type      string
			Timestamp time.Time
			Data      struct{ ID string }
		}
		id := r.Header.Get("Webhook-Id")
		err := errors.Join(verifier.Verify(body, r.Header), json.Unmarshal(body, &message))
		if err != nil || message.Timestamp.IsZero() || id != message.Data.ID+"-"+strings.TrimPrefix(message.Type, "incident.") {
			t.Errorf("the message %s is %s: %v", id, body, err)
		}
		mutex.Lock()
		defer mutex.Unlock()
		attempts = append(attempts, id)
		w.WriteHeader(getStatus(attempts))
	}))
	t.Cleanup(server.Close)
	destination, err := NewWebhook(mustParseURL(t, server.URL), testSecret)
	if err != nil {
		t.Fatal(err)
	}
	return destination, func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(attempts)
	}
}

func TestWebhookRetriesInOrderWithSameID(t *testing.T) {
	t.Parallel()
	statuses := []int{204, 503, 401, 200, 429, 200}
	destination, getAttempts := startReceiver(t, func(attempts []string) int { return statuses[len(attempts)-1] })
	outbox := new(memoryOutbox)
	outbox.addNotification("opened", monitor.Incident{ID: "a"})
	outbox.addNotification("opened", monitor.Incident{ID: "b"})
	outbox.addNotification("resolved", monitor.Incident{ID: "a"})
	startDispatcher(t, outbox, destination)
	outbox.waitForPendingCount(t, 0)
	if want := []string{"a-opened", "b-opened", "b-opened", "b-opened", "a-resolved", "a-resolved"}; !slices.Equal(getAttempts(), want) {
		t.Errorf("the attempts are %q, want %q", getAttempts(), want)
	}
}

func TestRejectedNotificationsBlockOnlyTheirIncidents(t *testing.T) {
	t.Parallel()
	var isRepaired atomic.Bool
	destination, getAttempts := startReceiver(t, func(attempts []string) int {
		if isRepaired.Load() || strings.HasPrefix(attempts[len(attempts)-1], "valid") {
			return 200
		}
		return 422
	})
	outbox := new(memoryOutbox)
	for i := range pageSize {
		outbox.addNotification("opened", monitor.Incident{ID: fmt.Sprint(i)})
		outbox.addNotification("resolved", monitor.Incident{ID: fmt.Sprint(i)})
	}
	outbox.addNotification("opened", monitor.Incident{ID: "valid"})
	stop := startDispatcher(t, outbox, destination)
	outbox.waitForPendingCount(t, 2*pageSize)
	stop()
	if slices.ContainsFunc(getAttempts(), func(id string) bool { return strings.HasSuffix(id, "resolved") }) {
		t.Error("a resolution was sent before its opening was delivered")
	}
	isRepaired.Store(true)
	startDispatcher(t, outbox, destination)
	outbox.waitForPendingCount(t, 0)
}
