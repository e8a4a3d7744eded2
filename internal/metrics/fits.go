package metrics

import (
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"latentd/internal/models"
)

const (
	gaugeLifetime  = 15 * time.Minute // after the fit ends
	maxFits        = 100
	maxTraces      = 20
	maxTracePoints = 100
)

var (
	fitLabels         = []string{"fit", "kind", "model"}
	logLikelihoodDesc = prometheus.NewDesc("latentd_fit_log_likelihood",
		"A fit's log-likelihood at its latest iteration; with a prior, the log posterior until the fit ends.", fitLabels, nil)
	elboDesc      = prometheus.NewDesc("latentd_fit_elbo", "A variational fit's ELBO at its latest iteration.", fitLabels, nil)
	iterationDesc = prometheus.NewDesc("latentd_fit_iteration", "A fit's latest iteration.", fitLabels, nil)
	traceDesc     = prometheus.NewDesc("latentd_fit_trace", "A finished fit's objective after each iteration, downsampled.",
		slices.Concat(fitLabels, []string{"objective", "iteration"}), nil)
)

// atomicGauge is a lock-free float64 that a fit sets and a scrape reads. It stores the complement of the bits, so that
// its zero value is NaN, which means unset.
type atomicGauge struct{ complement atomic.Uint64 }

func (g *atomicGauge) set(value float64) { g.complement.Store(^math.Float64bits(value)) }

func (g *atomicGauge) collect(samples chan<- prometheus.Metric, desc *prometheus.Desc, labels []string) {
	if value := math.Float64frombits(^g.complement.Load()); !math.IsNaN(value) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
}

// Fit holds the gauges of one fit.
type Fit struct {
	collector                      *fitCollector
	id, kind, model                string
	logLikelihood, elbo, iteration atomicGauge
	startTime, endTime             time.Time
}

func (f *Fit) labelValues(extraValues ...string) []string {
	return append([]string{f.id, f.kind, f.model}, extraValues...)
}

// fitCollector builds its samples at each scrape, so that evicting a fit removes its series.
type fitCollector struct {
	durations *prometheus.HistogramVec

	mutex  sync.Mutex
	fits   []*Fit // oldest first
	traces [][]prometheus.Metric
}

func newFitCollector() *fitCollector {
	return &fitCollector{durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "latentd_fit_duration_seconds",
		Help:    "Duration of successful fits, excluding queue time.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 12),
	}, []string{"kind"})}
}

// StartFit adds a fit's gauges. model is the name that it will be stored under, or empty.
func (m *Metrics) StartFit(id, kind, model string) *Fit {
	c := m.fits
	fit := &Fit{collector: c, id: id, kind: kind, model: model, startTime: time.Now()}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.fits = append(slices.DeleteFunc(c.fits, func(existing *Fit) bool { return existing.id == id }), fit)
	c.evictFinishedFits()
	return fit
}

// Observe sets the gauges. It takes no lock.
func (f *Fit) Observe(progress models.Progress) {
	f.iteration.set(float64(progress.Iteration))
	if progress.Objective == models.ELBO {
		f.elbo.set(progress.Value)
	} else {
		f.logLikelihood.set(progress.Value)
	}
}

// End records the end of the fit, after which its gauges are kept for gaugeLifetime. report is nil unless the fit
// succeeded.
func (f *Fit) End(report *models.Report) {
	c := f.collector
	c.mutex.Lock()
	defer c.mutex.Unlock()
	f.endTime = time.Now()
	if report == nil {
		return
	}
	c.durations.WithLabelValues(f.kind).Observe(f.endTime.Sub(f.startTime).Seconds())
	if report.LogLikelihood != nil {
		f.logLikelihood.set(*report.LogLikelihood)
	}
	c.traces = append(c.traces, f.downsampleTrace(report))
	c.traces = slices.Delete(c.traces, 0, max(0, len(c.traces)-maxTraces))
}

// downsampleTrace returns up to maxTracePoints evenly spaced points of report.Trace, including the first and the last.
func (f *Fit) downsampleTrace(report *models.Report) []prometheus.Metric {
	points := make([]prometheus.Metric, min(len(report.Trace), maxTracePoints))
	for i := range points {
		iteration := i * (len(report.Trace) - 1) / max(1, len(points)-1)
		points[i] = prometheus.MustNewConstMetric(traceDesc, prometheus.GaugeValue, report.Trace[iteration],
			f.labelValues(string(report.Objective), strconv.Itoa(iteration))...)
	}
	return points
}

// evictFinishedFits removes the finished fits that are older than gaugeLifetime or in excess of maxFits. The worker
// count bounds the running fits.
func (c *fitCollector) evictFinishedFits() {
	excessCount := len(c.fits) - maxFits
	c.fits = slices.DeleteFunc(c.fits, func(fit *Fit) bool {
		shouldEvict := !fit.endTime.IsZero() && (excessCount > 0 || time.Since(fit.endTime) > gaugeLifetime)
		if shouldEvict {
			excessCount--
		}
		return shouldEvict
	})
}

func (c *fitCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{logLikelihoodDesc, elboDesc, iterationDesc, traceDesc} {
		descs <- desc
	}
}

func (c *fitCollector) Collect(samples chan<- prometheus.Metric) {
	c.mutex.Lock()
	c.evictFinishedFits()
	fits, points := slices.Clone(c.fits), slices.Concat(c.traces...)
	c.mutex.Unlock()

	for _, fit := range fits {
		labels := fit.labelValues()
		fit.logLikelihood.collect(samples, logLikelihoodDesc, labels)
		fit.elbo.collect(samples, elboDesc, labels)
		fit.iteration.collect(samples, iterationDesc, labels)
	}
	for _, point := range points {
		samples <- point
	}
}
