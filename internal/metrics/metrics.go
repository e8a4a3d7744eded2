// Package metrics holds every Prometheus collector. Each label takes a bounded set of values, whatever clients send.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"latentd/internal/memory"
)

// Metrics holds the collectors of one server.
type Metrics struct {
	Scoring  Scoring
	Monitors *Monitors

	registry   *prometheus.Registry
	requests   *prometheus.HistogramVec
	fits       *fitCollector
	failedFits prometheus.Counter
}

// jobCountTimeout keeps an unreachable store from exceeding the scrape timeout.
const jobCountTimeout = 2 * time.Second

// JobCounter returns the number of jobs with each status.
type JobCounter func(context.Context) (map[string]int, error)

// New returns the collectors, registered in a new registry.
func New(countJobs JobCounter, budget *memory.Budget) *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "latentd_http_request_duration_seconds",
			Help:    "Time from a request's headers to the end of its response.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"route", "method", "code"}),
		fits: newFitCollector(),
		failedFits: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "latentd_fit_failures_total", Help: "Jobs that this process marked as failed, including crashed ones.",
		}),
	}
	m.Monitors = newMonitors(m.registry)
	newBytesGauge := func(name, help string, getBytes func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(getBytes()) })
	}
	m.registry.MustRegister(m.failedFits, &m.Scoring,
		newBytesGauge("latentd_memory_budget_bytes", "Memory that fits and requests may reserve.", budget.Capacity),
		newBytesGauge("latentd_memory_reserved_bytes", "Memory that fits and requests have reserved.", budget.Reserved))
	m.registry.MustRegister(m.requests, m.fits, m.fits.durations, countJobs,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics. It logs and omits a collector that fails.
func (m *Metrics) Handler(log *slog.Logger) http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelError),
	})
}

// NewRequestObserver returns a function that records a request's duration. route must be the router's pattern, not the
// request path, to bound the label's cardinality.
func (m *Metrics) NewRequestObserver(route string) func(method string, status int, elapsed time.Duration) {
	getObserver := func(method string, status int) prometheus.Observer {
		return m.requests.WithLabelValues(route, method, strconv.Itoa(status))
	}
	getPostOKObserver := sync.OnceValue(func() prometheus.Observer { return getObserver(http.MethodPost, http.StatusOK) })
	return func(method string, status int, elapsed time.Duration) {
		switch method {
		case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete:
		default:
			method = "other"
		}
		if method == http.MethodPost && status == http.StatusOK {
			getPostOKObserver().Observe(elapsed.Seconds())
		} else {
			getObserver(method, status).Observe(elapsed.Seconds())
		}
	}
}

// CountFailedFits records jobCount jobs that failed.
func (m *Metrics) CountFailedFits(jobCount int) { m.failedFits.Add(float64(jobCount)) }

var (
	jobsDesc    = prometheus.NewDesc("latentd_jobs", "Jobs that the store holds, by status.", []string{"status"}, nil)
	storeUpDesc = prometheus.NewDesc("latentd_store_up", "1 if the store responded during this scrape, or else 0.", nil, nil)
)

// Describe implements prometheus.Collector.
func (JobCounter) Describe(descs chan<- *prometheus.Desc) {
	descs <- jobsDesc
	descs <- storeUpDesc
}

// Collect implements prometheus.Collector.
func (countJobs JobCounter) Collect(samples chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), jobCountTimeout)
	defer cancel()
	counts, err := countJobs(ctx)
	if err != nil {
		samples <- prometheus.MustNewConstMetric(storeUpDesc, prometheus.GaugeValue, 0)
		return
	}
	samples <- prometheus.MustNewConstMetric(storeUpDesc, prometheus.GaugeValue, 1)
	for status, jobCount := range counts {
		samples <- prometheus.MustNewConstMetric(jobsDesc, prometheus.GaugeValue, float64(jobCount), status)
	}
}
