package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"golang.org/x/time/rate"

	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/monitor"
	"latentd/internal/monitor/outbound"
)

const (
	// maxStepsPerQuery is Prometheus's limit on the points of one series in a range query.
	maxStepsPerQuery = 11_000
	// targetSamplesPerQuery gives a response of about 3 MB.
	targetSamplesPerQuery = 100_000
	// maxStepCountGrowth limits the growth of the range from one query to the next, because the series count is unknown
	// at first and may rise.
	maxStepCountGrowth = 4
	// maxDefaultDelay exceeds Prometheus's default scrape_timeout of 10 s, for which a sample may be stored after its
	// timestamp.
	maxDefaultDelay = 15 * time.Second
	// partialRetryDuration is how long a query with a partial response is repeated. Samples that are missing from an
	// accepted response cannot be added later.
	partialRetryDuration = 2 * time.Minute
	// logInterval is the minimum time between two warnings about one source.
	logInterval = time.Minute
)

// sink is the part of monitor.Service that a poller uses.
type sink interface {
	LoadSourceCursor(ctx context.Context, m *monitor.Monitor) (time.Time, error)
	ObserveSeries(ctx context.Context, m *monitor.Monitor, series []monitor.Series, cursor time.Time, warning string) error
	ReportSourceError(ctx context.Context, m *monitor.Monitor, message string) error
}

// Config holds what all pollers share.
type Config struct {
	Client *Client
	// Delay is the age at which a step is queried. If it is 0, that is one step, and at most maxDefaultDelay.
	Delay   time.Duration
	Memory  *memory.Budget
	Metrics *metrics.Monitors
	Log     *slog.Logger
}

// poller reads every step of one source once, in time order. Steps are at multiples of step since the epoch, so a
// repeated query gives the same timestamps.
type poller struct {
	Config
	monitor *monitor.Monitor
	step    time.Duration
	sink    sink

	// stepCount is the number of steps in the next query, unless fewer are due.
	stepCount int
	// partialSince is when the current run of partial responses began, or the zero time.
	partialSince time.Time
	warnings     rate.Sometimes
}

// poll feeds sink, from its cursor or else from the start of the backfill, until ctx is canceled.
func poll(ctx context.Context, config Config, m *monitor.Monitor, sink sink) {
	p := &poller{Config: config, monitor: m, step: time.Duration(m.Source.Step), sink: sink, stepCount: 1}
	p.warnings.Interval = logInterval
	p.Delay = cmp.Or(p.Delay, min(p.step, maxDefaultDelay))
	reportError := func(err error) {
		p.warnings.Do(func() { p.Log.Warn("a source was not read and will be retried", "monitor", m.Name, "error", err) })
		_ = sink.ReportSourceError(ctx, m, err.Error()) // the store may be the cause, and the next attempt reports again
	}
	var cursor time.Time
	outbound.Retry(ctx, func() (err error) {
		cursor, err = sink.LoadSourceCursor(ctx, m)
		return err
	}, reportError)
	if cursor.IsZero() {
		cursor = p.getLastDueStep().Add(-time.Duration(m.Source.Backfill) - p.step)
	}
	defer p.Metrics.SetSourceDueTime(m.Name, time.Time{})
	for ctx.Err() == nil {
		start := p.alignToStep(cursor).Add(p.step)
		p.Metrics.SetSourceDueTime(m.Name, start.Add(p.Delay))
		if start.After(p.getLastDueStep()) {
			select {
			case <-time.After(time.Until(start.Add(p.Delay))):
			case <-ctx.Done():
			}
			continue
		}
		outbound.Retry(ctx, func() (err error) {
			cursor, err = p.readFrom(ctx, start)
			return err
		}, reportError)
	}
}

func (p *poller) alignToStep(t time.Time) time.Time {
	return time.UnixMilli(t.UnixMilli() - t.UnixMilli()%p.step.Milliseconds())
}

func (p *poller) getLastDueStep() time.Time { return p.alignToStep(time.Now().Add(-p.Delay)) }

// readFrom queries and ingests up to stepCount steps from start, and returns the last of them.
func (p *poller) readFrom(ctx context.Context, start time.Time) (end time.Time, err error) {
	stepCount := max(1, min(p.stepCount, int(p.getLastDueStep().Sub(start)/p.step)+1))
	end = start.Add(time.Duration(stepCount-1) * p.step)
	reservedContext := p.Memory.NewContext(ctx)
	defer reservedContext.Reservation.Release()
	result, err := p.Client.queryRange(reservedContext, p.monitor.Source.Query, prometheus.Range{Start: start, End: end, Step: p.step})
	if err != nil {
		p.Metrics.CountSourceQuery(p.monitor.Name, "failed")
		// A timeout, -query.max-samples and the memory budget all depend on the range.
		p.stepCount = max(1, stepCount/maxStepCountGrowth)
		return end, fmt.Errorf("the query to LATENTD_PROMETHEUS_URL failed: %w", err)
	}
	warning, err := p.checkResult(result)
	if err != nil {
		return end, err
	}
	if err := p.sink.ObserveSeries(reservedContext, p.monitor, result.series, end, warning); err != nil {
		p.stepCount = max(1, stepCount/maxStepCountGrowth)
		return end, err
	}
	p.stepCount = max(1, min(stepCount*maxStepCountGrowth, maxStepsPerQuery, targetSamplesPerQuery/max(1, result.seriesCount)))
	return end, nil
}

// checkResult returns an error if the query should be repeated, and otherwise a description of the data that result lacks.
func (p *poller) checkResult(result queryResult) (warning string, err error) {
	if result.partialWarning != "" {
		p.Metrics.CountSourceQuery(p.monitor.Name, "partial")
		warning = fmt.Sprintf("Prometheus returned a partial response: %.300s", result.partialWarning)
		if p.partialSince.IsZero() {
			p.partialSince = time.Now()
		}
		if time.Since(p.partialSince) < partialRetryDuration {
			return "", errors.New(warning)
		}
		return warning, nil
	}
	p.Metrics.CountSourceQuery(p.monitor.Name, "succeeded")
	p.partialSince = time.Time{}
	if result.hasHistograms {
		warning = "the query returns native histograms, which are skipped: apply histogram_quantile, histogram_count or histogram_sum"
	}
	return warning, nil
}
