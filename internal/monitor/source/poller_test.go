package source

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/monitor"
	"latentd/internal/monitor/outbound"
	"latentd/internal/testbed"
)

// recordingSink records what a poller sends, and cancels it when isDone returns true.
type recordingSink struct {
	cursor         time.Time
	times          []time.Time
	values         []float64
	warning        string
	errorMessages  []string
	minSampleDelay time.Duration

	isDone func(*recordingSink) bool
	cancel context.CancelFunc
}

func (s *recordingSink) LoadSourceCursor(context.Context, *monitor.Monitor) (time.Time, error) {
	return s.cursor, nil
}

func (s *recordingSink) ObserveSeries(_ context.Context, _ *monitor.Monitor, series []monitor.Series, cursor time.Time, warning string) error {
	for _, one := range series {
		s.times, s.values = append(s.times, one.Times...), append(s.values, one.Values...)
	}
	s.cursor, s.warning, s.minSampleDelay = cursor, warning, min(s.minSampleDelay, time.Since(cursor))
	if s.isDone(s) {
		s.cancel()
	}
	return nil
}

func (s *recordingSink) ReportSourceError(_ context.Context, _ *monitor.Monitor, message string) error {
	s.errorMessages = append(s.errorMessages, message)
	if s.isDone(s) {
		s.cancel()
	}
	return nil
}

func newConfig(t *testing.T, baseURL string) Config {
	address, err := outbound.ParseURL(baseURL)
	if err != nil {
		t.Fatal(err)
	}
	client, err := NewClient(address)
	if err != nil {
		t.Fatal(err)
	}
	budget := memory.NewBudget(memory.MinLimit)
	return Config{Client: client, Memory: budget, Metrics: metrics.New(nil, budget).Monitors, Log: slog.New(slog.DiscardHandler)}
}

func newSource(query string, step, backfill time.Duration) *monitor.Source {
	return &monitor.Source{Query: query, Step: monitor.Duration(step), Backfill: monitor.Duration(backfill)}
}

func pollUntil(t *testing.T, config Config, source *monitor.Source, cursor time.Time, isDone func(*recordingSink) bool) *recordingSink {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	sink := &recordingSink{cursor: cursor, isDone: isDone, cancel: cancel, minSampleDelay: math.MaxInt64}
	poll(ctx, config, &monitor.Monitor{Definition: monitor.Definition{Source: source}}, sink)
	if !isDone(sink) {
		t.Fatalf("timed out at the cursor %v, with the errors %q", sink.cursor, sink.errorMessages)
	}
	if reserved := config.Memory.Reserved(); reserved != 0 {
		t.Errorf("%d bytes are still reserved", reserved)
	}
	return sink
}

func hasReached(end time.Time) func(*recordingSink) bool {
	return func(s *recordingSink) bool { return !s.cursor.Before(end) }
}

func assertConsecutiveSteps(t *testing.T, sink *recordingSink, step time.Duration) {
	t.Helper()
	for i, sampleTime := range sink.times {
		if sampleTime.UnixMilli() != int64(math.Round(1000*sink.values[i])) || (i > 0 && sampleTime.Sub(sink.times[i-1]) != step) {
			t.Fatalf("sample %d has the value %f and the time %v, after %v", i, sink.values[i], sampleTime, sink.times[max(0, i-1)])
		}
	}
}

func TestPollAgainstPrometheus(t *testing.T) {
	t.Parallel()
	server := testbed.StartPrometheus(t, "{}")
	config := newConfig(t, server.URL)

	t.Run("backfill exceeds the limit on points, and polling continues it", func(t *testing.T) {
		const step = 100 * time.Millisecond
		startTime := time.Now()
		sink := pollUntil(t, config, newSource("time()", step, time.Hour), time.Time{}, hasReached(startTime.Add(5*step)))
		assertConsecutiveSteps(t, sink, step)
		if len(sink.times) < int(time.Hour/step) || len(sink.errorMessages) > 0 || sink.minSampleDelay < step {
			t.Errorf("got %d samples, a delay of %v and the errors %q", len(sink.times), sink.minSampleDelay, sink.errorMessages)
		}
	})
	t.Run("resumes after the cursor", func(t *testing.T) {
		cursor := time.Now().Add(-time.Hour).Truncate(time.Minute)
		sink := pollUntil(t, config, newSource("time()", time.Minute, 0), cursor, hasReached(cursor.Add(50*time.Minute)))
		assertConsecutiveSteps(t, sink, time.Minute)
		if !sink.times[0].Equal(cursor.Add(time.Minute)) {
			t.Errorf("the first sample is at %v, after the cursor %v", sink.times[0], cursor)
		}
	})
	t.Run("omits NaN, infinities and stale steps", func(t *testing.T) {
		start := time.Now().Add(-time.Minute).Truncate(time.Second)
		server.WriteSamples(map[string]string{"__name__": "load"}, start, time.Second,
			[]float64{1, math.NaN(), 2, math.Inf(1), math.Inf(-1), 3, testbed.StaleMarker})
		sink := pollUntil(t, config, newSource("load", time.Second, 5*time.Minute), time.Time{}, hasReached(start.Add(30*time.Second)))
		if !slices.Equal(sink.values, []float64{1, 2, 3}) || !sink.times[2].Equal(start.Add(5*time.Second)) {
			t.Errorf("got %v at %v", sink.values, sink.times)
		}
	})
	t.Run("CheckSource", func(t *testing.T) {
		for query, want := range map[string]string{"rate(load[5m])": "<nil>", "rate(load": "parse error", "load[5m]": "range vector"} {
			if got := fmt.Sprint(config.Client.CheckSource(t.Context(), monitor.Source{Query: query})); !strings.Contains(got, want) {
				t.Errorf("%s returned %s, want %s", query, got, want)
			}
		}
	})
}

func TestPollShortensRangeBelowMaxSamples(t *testing.T) {
	t.Parallel()
	config := newConfig(t, testbed.StartPrometheus(t, "{}", "--query.max-samples=200").URL)
	sink := pollUntil(t, config, newSource("time()", time.Second, 10*time.Minute), time.Time{}, hasReached(time.Now().Add(-5*time.Second)))
	assertConsecutiveSteps(t, sink, time.Second)
	if len(sink.errorMessages) == 0 || !strings.Contains(sink.errorMessages[0], "too many samples") {
		t.Errorf("the errors are %q", sink.errorMessages)
	}
}

func TestPollRepeatsPartialResponse(t *testing.T) {
	t.Parallel()
	remoteStorage := httptest.NewServer(http.NotFoundHandler())
	defer remoteStorage.Close()
	config := newConfig(t, testbed.StartPrometheus(t, fmt.Sprintf("{remote_read: [{url: %q, read_recent: true}]}", remoteStorage.URL)).URL)
	sink := pollUntil(t, config, newSource("load", time.Second, time.Minute), time.Time{}, func(s *recordingSink) bool { return len(s.errorMessages) == 2 })
	if !sink.cursor.IsZero() || !strings.Contains(sink.errorMessages[1], "partial response") {
		t.Errorf("the cursor is %v, and the errors are %q", sink.cursor, sink.errorMessages)
	}

	p := &poller{Config: config, monitor: new(monitor.Monitor), partialSince: time.Now().Add(-partialRetryDuration)}
	if warning, err := p.checkResult(queryResult{partialWarning: "remote read failed"}); err != nil || !strings.Contains(warning, "remote read failed") {
		t.Errorf("after partialRetryDuration, checkResult returned %q, %v", warning, err)
	}
}

func TestPollReportsUnusableResponses(t *testing.T) {
	t.Parallel()
	const histogram = `{"metric": {}, "histograms": [[1, {"count": "1", "sum": "2", "buckets": [[0, "1", "2", "1"]]}]]}`
	for _, c := range []struct{ name, body, want string }{
		{"native histogram", `{"status": "success", "warnings": ["PromQL warning: x"], "data": {"resultType": "matrix", "result": [` + histogram + `]}}`, "histogram_quantile"},
		{"vector", `{"status": "success", "data": {"resultType": "vector", "result": []}}`, "not a matrix"},
		{"HTML", "<html>", "bad_response"},
		{"over the memory budget", strings.Repeat(" ", 8<<20), "LATENTD_MEMORY_BYTES"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.body) }))
			defer server.Close()
			config := newConfig(t, "http://secret:secret@"+server.Listener.Addr().String()+"/secret")
			sink := pollUntil(t, config, newSource("load", time.Second, 0), time.Time{}, func(s *recordingSink) bool {
				return len(s.errorMessages) > 0 || !s.cursor.IsZero()
			})
			if got := fmt.Sprint(sink.warning, sink.errorMessages); !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
