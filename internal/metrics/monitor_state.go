package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// MaxEntitySeries bounds the series of each metric that has entity labels, over all monitors.
	MaxEntitySeries = 1000
	// monitorStateTimeout keeps an unreachable store from exceeding the scrape timeout.
	monitorStateTimeout = 3 * time.Second
)

// MonitorState is the state of all monitors at a scrape.
type MonitorState struct {
	// EntityCounts is indexed by monitor and then by status.
	EntityCounts map[string]map[string]int
	// OpenIncidents and AnomalyScores are in descending order of importance. Only MaxEntitySeries of each are exported.
	OpenIncidents, AnomalyScores []EntityValue
}

// EntityValue is one sample of a metric that has entity labels.
type EntityValue struct {
	Monitor string
	Entity  map[string]string
	Value   float64
}

// MonitorStateReader returns the current state.
type MonitorStateReader func(context.Context) (MonitorState, error)

// RegisterMonitorState adds the gauges whose values readState gives at each scrape.
func (m *Metrics) RegisterMonitorState(readState MonitorStateReader) {
	m.registry.MustRegister(readState)
}

var entitiesDesc = prometheus.NewDesc("latentd_monitor_entities", "Entities of a monitor, by status.", []string{"monitor", "status"}, nil)

// Describe implements prometheus.Collector. It describes nothing, because the label names depend on the entities.
func (MonitorStateReader) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (readState MonitorStateReader) Collect(samples chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), monitorStateTimeout)
	defer cancel()
	state, err := readState(ctx)
	if err != nil {
		return // latentd_store_up reports an unreachable store
	}
	for monitor, counts := range state.EntityCounts {
		for status, entityCount := range counts {
			samples <- prometheus.MustNewConstMetric(entitiesDesc, prometheus.GaugeValue, float64(entityCount), monitor, status)
		}
	}
	collectEntityValues(samples, "latentd_incident_open", "1 for an entity that has an open incident.", state.OpenIncidents)
	collectEntityValues(samples, "latentd_anomaly_score", "Negative base-10 logarithm of the p-value of an entity's latest observation.", state.AnomalyScores)
}

func collectEntityValues(samples chan<- prometheus.Metric, name, help string, values []EntityValue) {
	isCollected := map[string]bool{}
	for _, value := range values[:min(len(values), MaxEntitySeries)] {
		labels := prometheus.Labels{"monitor": value.Monitor}
		if value.Entity[MetricNameLabel] != "" {
			labels["metric"] = value.Entity[MetricNameLabel]
		}
		AddLabels(labels, value.Entity, MetricNameLabel)
		// Two entities can have the same labels after AddLabels, and the registry rejects a repeated series.
		desc := prometheus.NewDesc(name, help, nil, labels)
		key := desc.String()
		if isCollected[key] {
			continue
		}
		isCollected[key] = true
		sample, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value.Value)
		if err != nil {
			sample = prometheus.NewInvalidMetric(desc, err)
		}
		samples <- sample
	}
}
