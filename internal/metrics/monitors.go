package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Monitors holds the counters of monitors, their sources and their notifications.
type Monitors struct {
	observations, incidents, sourceQueries, notifications *prometheus.CounterVec
	sourceDueTimes                                        *prometheus.GaugeVec
}

func newMonitors(registry *prometheus.Registry) *Monitors {
	newCounter := func(name, help string, labels ...string) *prometheus.CounterVec {
		counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(counter)
		return counter
	}
	sourceDueTimes := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "latentd_source_due_time_seconds", Help: "Unix time at which the first unread step of a source is due.",
	}, []string{"monitor"})
	registry.MustRegister(sourceDueTimes)
	return &Monitors{
		sourceDueTimes: sourceDueTimes,
		observations:   newCounter("latentd_monitor_observations_total", "Observations that this process received, by result.", "monitor", "result"),
		incidents:      newCounter("latentd_incidents_total", "Incidents that this process opened.", "monitor"),
		sourceQueries:  newCounter("latentd_source_queries_total", "Queries that this process sent to Prometheus, by result.", "monitor", "result"),
		notifications:  newCounter("latentd_notifications_total", "Delivery attempts of notifications, by result.", "monitor", "destination", "result"),
	}
}

// CountObservations records count observations whose result is "accepted", "duplicate" or "late".
func (m *Monitors) CountObservations(monitor, result string, count int) {
	m.observations.WithLabelValues(monitor, result).Add(float64(count))
}

// CountIncidents records count opened incidents. A count of 0 creates the series, so that increase() sees the first one.
func (m *Monitors) CountIncidents(monitor string, count int) {
	m.incidents.WithLabelValues(monitor).Add(float64(count))
}

// CountSourceQuery records a query whose result is "succeeded", "partial" or "failed".
func (m *Monitors) CountSourceQuery(monitor, result string) {
	m.sourceQueries.WithLabelValues(monitor, result).Inc()
}

// SetSourceDueTime records when the first unread step of a source is due. The zero time removes the series.
func (m *Monitors) SetSourceDueTime(monitor string, dueTime time.Time) {
	if dueTime.IsZero() {
		m.sourceDueTimes.DeleteLabelValues(monitor)
		return
	}
	m.sourceDueTimes.WithLabelValues(monitor).Set(float64(dueTime.Unix()))
}

// CountNotification records an attempt whose result is "delivered" or "failed".
func (m *Monitors) CountNotification(monitor, destination, result string) {
	m.notifications.WithLabelValues(monitor, destination, result).Inc()
}

// DeleteMonitor removes the series of a deleted monitor.
func (m *Monitors) DeleteMonitor(monitor string) {
	for _, counter := range []*prometheus.CounterVec{m.observations, m.incidents, m.sourceQueries, m.notifications} {
		counter.DeletePartialMatch(prometheus.Labels{"monitor": monitor})
	}
}
