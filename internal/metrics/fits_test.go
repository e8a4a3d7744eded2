package metrics

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"latentd/internal/memory"
	"latentd/internal/models"
)

var budget = memory.NewBudget(memory.MinLimit)

func newMetrics() *Metrics {
	return New(func(context.Context) (map[string]int, error) { return map[string]int{"queued": 2}, nil }, budget)
}

func scrapeMetrics(m *Metrics) string {
	recorder := httptest.NewRecorder()
	m.Handler(slog.New(slog.DiscardHandler)).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

func checkSeriesCount(t *testing.T, m *Metrics, prefix string, want int) {
	t.Helper()
	if got := strings.Count(scrapeMetrics(m), "\n"+prefix); got != want {
		t.Errorf("%d series start with %s, want %d", got, prefix, want)
	}
}

func recordFinishedFit(m *Metrics, id string, iterationCount int) {
	report := &models.Report{Objective: models.LogLikelihood, Trace: make([]float64, iterationCount+1)}
	for i := range report.Trace {
		report.Trace[i] = float64(i - iterationCount)
	}
	fit := m.StartFit(id, "gmm", "pump")
	fit.Observe(models.Progress{Objective: models.LogLikelihood, Iteration: iterationCount})
	fit.End(report)
}

func TestObserveSetsGaugeOfObjective(t *testing.T) {
	m := newMetrics()
	m.StartFit("a", "gmm", "").Observe(models.Progress{Objective: models.LogLikelihood, Iteration: 3, Value: 0})
	m.StartFit("b", "vae", "").Observe(models.Progress{Objective: models.ELBO, Iteration: 1, Value: -2.5})
	m.StartFit("silent", "gmm", "")
	checkSeriesCount(t, m, `latentd_fit_log_likelihood{fit="a",kind="gmm",model=""} 0`, 1)
	checkSeriesCount(t, m, `latentd_fit_elbo{fit="b",kind="vae",model=""} -2.5`, 1)
	checkSeriesCount(t, m, "latentd_fit_iteration", 2)
	checkSeriesCount(t, m, "latentd_fit_log_likelihood", 1)
	checkSeriesCount(t, m, "latentd_fit_elbo", 1)
}

func TestDownsampledTraceKeepsEndpoints(t *testing.T) {
	m := newMetrics()
	recordFinishedFit(m, "long", 1000)
	recordFinishedFit(m, "none", 0)
	checkSeriesCount(t, m, `latentd_fit_trace{fit="long"`, maxTracePoints)
	checkSeriesCount(t, m, `latentd_fit_trace{fit="long",iteration="0",kind="gmm",model="pump",objective="log_likelihood"} -1000`, 1)
	checkSeriesCount(t, m, `latentd_fit_trace{fit="long",iteration="1000",`, 1)
	checkSeriesCount(t, m, `latentd_fit_trace{fit="none"`, 1)
}

func TestOnlyFinishedFitsAreEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMetrics()
		m.StartFit("running", "gmm", "").Observe(models.Progress{})
		for i := range 2 * maxFits {
			recordFinishedFit(m, strconv.Itoa(i), 0)
		}
		time.Sleep(gaugeLifetime - time.Second)
		checkSeriesCount(t, m, "latentd_fit_iteration{", maxFits)
		checkSeriesCount(t, m, `latentd_fit_iteration{fit="199"`, 1)
		checkSeriesCount(t, m, "latentd_fit_trace{", maxTraces)
		time.Sleep(2 * time.Second)
		checkSeriesCount(t, m, "latentd_fit_iteration{", 1)
		checkSeriesCount(t, m, `latentd_fit_iteration{fit="running"`, 1)
	})
}

func TestUnknownMethodsUseOtherLabel(t *testing.T) {
	m := newMetrics()
	m.NewRequestObserver("unmatched")("BREW", 405, 0)
	m.NewRequestObserver("unmatched")("POUR", 405, 0)
	checkSeriesCount(t, m, `latentd_http_request_duration_seconds_count{code="405",method="other",route="unmatched"} 2`, 1)
}

func TestScrapeSucceedsDuringStoreOutage(t *testing.T) {
	m := New(func(context.Context) (map[string]int, error) { return nil, errors.New("down") }, budget)
	recordFinishedFit(m, "a", 0)
	checkSeriesCount(t, m, "latentd_jobs{", 0)
	checkSeriesCount(t, m, "latentd_store_up 0", 1)
	checkSeriesCount(t, m, "latentd_fit_trace{", 1)
}

func TestMetricNamesPassLint(t *testing.T) {
	m := newMetrics()
	recordFinishedFit(m, "a", 2)
	m.NewRequestObserver("/healthz")(http.MethodGet, 200, 0)
	if problems, err := testutil.GatherAndLint(m.registry); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}
