package notify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"latentd/internal/metrics"
	"latentd/internal/monitor"
)

// alert is the postableAlert of Alertmanager's API v2.
type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

const (
	defaultAlertName = "LatentdIncident"
	// maxDescribedColumns keeps the description of a wide model readable.
	maxDescribedColumns = 5
)

// newAlert returns the alert of incident that Alertmanager resolves at endTime.
func newAlert(incident monitor.Incident, endTime time.Time) alert {
	// The timestamps of observations may be in the future, and Alertmanager rejects a start after the end.
	startTime := slices.MinFunc([]time.Time{incident.OpenedTime, time.Now(), endTime}, time.Time.Compare)
	return alert{buildLabels(incident), buildAnnotations(incident), startTime.UTC(), endTime.UTC()}
}

// buildLabels uses only the fields of incident that never change, because Alertmanager identifies an alert by its labels.
func buildLabels(incident monitor.Incident) map[string]string {
	labels := map[string]string{
		"alertname":   cmp.Or(incident.Labels["alertname"], defaultAlertName),
		"monitor":     incident.Monitor,
		"incident_id": incident.ID,
	}
	metric := cmp.Or(incident.Entity[metrics.MetricNameLabel], incident.OpeningColumn)
	if metric != "" {
		labels["metric"] = metric
	}
	metrics.AddLabels(labels, incident.Labels, "alertname")
	metrics.AddLabels(labels, incident.Entity, metrics.MetricNameLabel)
	return labels
}

func buildAnnotations(incident monitor.Incident) map[string]string {
	var names, descriptions []string
	for _, column := range incident.Columns[:min(len(incident.Columns), maxDescribedColumns)] {
		name := cmp.Or(column.Name, strconv.Itoa(column.Index))
		names = append(names, name)
		if column.Symbol != "" {
			descriptions = append(descriptions, fmt.Sprintf("%s is %q, expected %q", name, column.Symbol, column.ExpectedSymbol))
		} else if !math.IsNaN(column.Value) && !math.IsNaN(column.Expected) {
			descriptions = append(descriptions, fmt.Sprintf("%s is %.6g, expected %.6g", name, column.Value, column.Expected))
		}
	}
	annotations := map[string]string{"cause": string(incident.Cause), "summary": incident.Monitor + ": " + string(incident.Cause)}
	if len(names) > 0 {
		annotations["summary"] += " in " + strings.Join(names, ", ")
	}
	if len(descriptions) > 0 {
		annotations["description"] = strings.Join(descriptions, "; ")
	}
	return annotations
}
