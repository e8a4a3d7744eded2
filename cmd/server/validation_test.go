package main

import (
	"strings"
	"testing"
)

func TestConsoleAndPlotsExplainFailedValidation(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/drifting", `{"kind": "gaussian", "mean": [0, 0], "variance": [1, 1], "columns": ["flow", "wear"],
		"validation": {"passed": false, "false_alarm_rate": 0, "drifting_columns": ["wear"], "extrapolated_false_alarm_rate": 0.75}}`)
	s.mustCall(201, "PUT /v1/datasets/rows", "flow,wear\n0.5,1\n0.1,9\n", csvType)
	for _, path := range []string{"/console/model?name=drifting", "/console/score?model=drifting&dataset=rows"} {
		page := s.mustCall(200, "GET "+path, "").body
		if !strings.Contains(page, "75% false alarms at a rate of 1% if the trends continue (drifting columns: &#34;wear&#34;)") {
			t.Errorf("%s does not give the extrapolated rate and the drifting column", path)
		}
		if strings.Contains(page, "No row is anomalous") {
			t.Errorf("%s reports no anomalies although no row has a p-value", path)
		}
	}
	for _, query := range []string{"dataset=rows", "dataset=rows&view=timeline"} {
		s.assertPlot("/v1/models/drifting", query, "failed forward validation")
	}
}
