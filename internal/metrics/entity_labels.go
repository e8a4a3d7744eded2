package metrics

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// MetricNameLabel holds the metric name of an entity that is a Prometheus series.
const MetricNameLabel = "__name__"

// invalidNameCharacter matches what Prometheus before 3.0 and Alertmanager before 0.27 reject in a label name.
var invalidNameCharacter = regexp.MustCompile(`[^a-zA-Z0-9_]`)

func sanitizeLabelName(name string) string {
	name = invalidNameCharacter.ReplaceAllString(name, "_")
	if name == "" || (name[0] >= '0' && name[0] <= '9') {
		return "_" + name
	}
	if strings.HasPrefix(name, "__") { // reserved by Prometheus
		return "exported" + name
	}
	return name
}

// AddLabels adds the labels of source, except skippedName and empty values, to labels, under valid names. A name that is
// already in use gets the prefix "exported_", as in a Prometheus scrape.
func AddLabels(labels, source map[string]string, skippedName string) {
	for _, name := range slices.Sorted(maps.Keys(source)) {
		if name == skippedName || source[name] == "" {
			continue
		}
		uniqueName := sanitizeLabelName(name)
		for labels[uniqueName] != "" || (uniqueName != name && source[uniqueName] != "") {
			uniqueName = "exported_" + uniqueName
		}
		labels[uniqueName] = strings.ToValidUTF8(source[name], "\ufffd")
	}
}
