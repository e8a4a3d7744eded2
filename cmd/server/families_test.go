package main

import (
	"fmt"
	"strings"
	"testing"

	"latentd/internal/numeric"
)

// generateValveRows returns CSV in which the valve and the product change with the flow every 25 rows.
func generateValveRows() string {
	var rows strings.Builder
	rows.WriteString("flow,valve,level,product\n")
	random := numeric.NewRandom(1, 0)
	for i := range 300 {
		mode := i / 25 % 2
		fmt.Fprintf(&rows, "%.4f,%s,%.4f,%s\n", float64(10*mode)+random.NormFloat64(), []string{"closed", "open"}[mode], random.NormFloat64(), []string{"oil", "water"}[mode])
	}
	return rows.String()
}

func TestCategoryColumnsAreStringsInReplies(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/datasets/valves", generateValveRows(), csvType)
	for name, fit := range map[string]string{"mixture": "mixture?family=mixed", "hmm": "hmm?emission=mixed&states=2"} {
		s.mustCall(200, "POST /v1/fit/"+fit+"&dataset=valves&wait=60&name="+name, "").assertValue("/status", "succeeded")
		s.mustCall(200, "POST /v1/impute?model="+name, "flow,valve,level,product\n10,,0,water\n", csvType).assertValue("/data/0/1", "open").assertValue("/data/0/3", "water")
		s.mustCall(200, "POST /v1/sample?count=200&model="+name, "", "Accept: text/csv").assertContains(",closed,", ",open,")
		s.mustCall(200, "POST /v1/score?explain=true&model="+name, "flow,valve,level,product\n10,jammed,0,water\n", csvType).
			assertValue("/explanations/0/columns/0/column", "valve").
			assertValue("/explanations/0/columns/0/value", "jammed").
			assertValue("/explanations/0/columns/0/expected", "open")
		s.mustCall(200, "POST /v1/fit/"+name+"?dataset=valves&wait=60&init="+name, "").assertValue("/status", "succeeded")
		s.assertPlot("/v1/models/"+name, "dataset=valves", "flow", "level")
		s.assertPlot("/v1/models/"+name, "dataset=valves&x=valve", "closed", "open")
		s.mustCall(200, "GET /console/score?dataset=valves&model="+name, "").assertContains("Download all scores")
	}
	s.mustCall(200, "POST /v1/forecast?model=hmm", "flow,valve,level,product\n10,open,0,water\n", csvType).assertValue("/mean/0/1", "open").assertValue("/sd/0/1", "<nil>")
	s.mustCall(200, "POST /v1/fit/mixture?family=categorical&columns=valve,product&dataset=valves&wait=60", "").
		assertValue("/result/model/family", "categorical").assertValue("/result/model/weights/2", "<nil>").
		assertValue("/result/model/components/1/categories/1/symbols/1", "water")
}
