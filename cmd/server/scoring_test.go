package main

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

const correlatedGaussian = `{"kind": "gaussian", "columns": ["=flow", "level"], "mean": [0, 0], "covariance": [[1, 0.8], [0.8, 1]]}`

func TestScoringMetricsRespectRecordOption(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/tank", correlatedGaussian)
	const rows = `"data": [[0, 0], [9, -9], [null, null]]`
	s.mustCall(200, "POST /v1/score", `{"model": "tank@1", `+rows+`}`).assertValue("/anomaly", "[false true <nil>]").assertValue("/log_density/2", "0")
	s.mustCall(200, "POST /v1/score", `{"model": "tank", "record": false, `+rows+`}`)
	s.mustCall(200, "POST /v1/score", `{"model": `+correlatedGaussian+`, `+rows+`}`).assertValue("/p_value", "<nil>")
	s.mustCall(200, "GET /metrics", "").assertContains(
		`latentd_scored_rows_total{model="tank"} 2`, `latentd_unscored_rows_total{model="tank"} 1`,
		`latentd_anomalies_total{model="tank"} 1`, `latentd_expected_anomalies_total{model="tank"} 0.02`,
		`latentd_scored_rows_total{model="inline"} 3`, `latentd_unscored_rows_total{model="inline"} 0`,
		`latentd_p_value_count{model="inline"} 0`, `latentd_expected_anomalies_total{model="inline"} 0`,
		`latentd_p_value_bucket{model="tank",le="0.9"} 1`, `latentd_p_value_bucket{model="tank",le="1"} 2`)
	s.mustCall(200, "POST /v1/score", `{"model": "tank", "fields": ["log_density"], `+rows+`}`)
	s.mustCall(200, "GET /metrics", "").assertContains(
		`latentd_scored_rows_total{model="tank"} 5`, `latentd_unscored_rows_total{model="tank"} 1`, `latentd_p_value_count{model="tank"} 2`)

	s.mustCall(204, "DELETE /v1/models/tank", "")
	if strings.Contains(s.mustCall(200, "GET /metrics", "").body, `model="tank"`) {
		t.Error("the metric series of a deleted model are still exported")
	}
}

func TestScoreCSVEscapesFormulas(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/tank", correlatedGaussian)
	const table = "id,level,=flow\n@a,0,0\n=1+1,1,-9\n"
	s.mustCall(200, "POST /v1/score?model=tank&explain=true", table, csvType).
		assertValue("/explanations/0/row", "1").assertValue("/explanations/0/columns/0/column", "=flow").assertValue("/explanations/0/columns/0/value", "-9")
	s.mustCall(200, "POST /v1/score?model=tank&explain=true", table, csvType, "Accept: text/csv").assertContains(`"'@a",`, `"'=1+1",`, `,true,"'=flow",`)
	s.mustCall(200, "POST /v1/score?model=tank", table, csvType, "Accept: application/x-npy").assertContains("NUMPY", "('anomaly', '<f8')")
	s.mustCall(422, "POST /v1/score?model=tank&explain=true", table, csvType, "Accept: application/x-npy").assertContains("only numbers")
	s.mustCall(200, "POST /v1/impute?model=tank&fields=data", "level,=flow\n0,\n", csvType, "Accept: text/csv").assertContains("0,0")
}

func TestLaggedModelStreamStateRoundTrip(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/gaussian?name=pump&lags=1&window=2&wait=60", generateReadings(200), csvType).assertValue("/result/model/lags", "1")
	const row = `{"pressure": 3, "temperature": 81}`
	first := s.mustCall(200, "POST /v1/score", `{"model": "pump", "data": [`+row+`, `+row+`]}`).assertValue("/anomaly", "[<nil> <nil>]")
	singleCall := s.mustCall(200, "POST /v1/score", `{"model": "pump", "data": [`+row+`, `+row+`, `+row+`]}`)
	s.mustCall(200, "POST /v1/score", fmt.Sprintf(`{"model": "pump", "data": %s, "stream_state": %q}`, row, first.getValue("/stream_state"))).
		assertValue("/p_value/0", singleCall.getValue("/p_value/2"))
	s.mustCall(200, "POST /v1/forecast", `{"model": "pump", "horizon": 2, "data": `+row+`}`)
	s.mustCall(200, "POST /v1/sample", `{"model": "pump", "count": 2}`)
	s.mustCall(422, "POST /v1/fit/poisson", "a\n1\nNA\n", csvType).assertValue("/line", "3")
}

func TestInterleavedSequencesKeepInputOrder(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unit", unitGMM)
	const table = "time,machine,x\nt0,b,0\nt1,a,1\nt2,a,2\nt3,b,3\n"
	ungrouped := s.mustCall(200, "POST /v1/score?model=unit", `{"data": [0, 1, 2, 3]}`).assertValue("/sequences", "<nil>")
	s.mustCall(200, "POST /v1/score?model=unit&sequence_column=machine", table, csvType).
		assertValue("/log_density", ungrouped.getValue("/log_density")).assertValue("/row_labels", "[t0 t1 t2 t3]").
		assertValue("/sequences/0/id", "b").assertValue("/sequences/0/length", "2")

	filtered := s.mustCall(200, "POST /v1/score?model=unit&sequence_column=machine&fields=log_likelihood", table, csvType)
	if strings.Contains(filtered.body, "log_density") || strings.Contains(filtered.body, "row_labels") {
		t.Errorf("\"fields\" did not limit the response: %s", filtered.body)
	}
}

func TestTableResponsesIncludeNotesAndRejectLongStreamState(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/gaussian?name=pump&lags=1&wait=60", generateReadings(200), csvType)
	fleet := "machine,pressure,temperature\n"
	for machine := range 200 {
		fleet += fmt.Sprintf("m%d,3,81\n", machine)
	}
	const route = "POST /v1/score?model=pump&sequence_column=machine"
	for _, accept := range []string{"Accept: text/csv", "Accept: application/x-npy"} {
		s.mustCall(422, route, fleet, csvType, accept).assertContains("stream_state", "accept JSON")
		var notes []string
		s.requireNoError(json.Unmarshal([]byte(s.mustCall(200, route+"&fields=p_value", fleet, csvType, accept).header.Get("Latentd-Notes")), &notes))
		s.mustCall(200, route+"&fields=p_value&record=false", fleet, csvType).assertValue("/notes", fmt.Sprint(notes)).assertContains("null until")
	}
	if got := s.getMetric(`latentd_unscored_rows_total{model="pump"}`); got != 400 {
		t.Errorf("latentd_unscored_rows_total is %v, want the 400 rows of the two recorded calls that succeeded", got)
	}
}

func TestAnomalousSequenceIsCountedOnce(t *testing.T) {
	s := startServer(t)
	random := rand.New(rand.NewPCG(1, 2))
	history := "machine,x\n"
	for row := range 1000 {
		history += fmt.Sprintf("m%d,%f\n", row/20, random.NormFloat64())
	}
	s.mustCall(200, "POST /v1/fit/gaussian?name=fleet&lags=1&sequence_column=machine&wait=60", history, csvType)
	const route = "POST /v1/score?model=fleet&sequence_column=machine"
	state := s.mustCall(200, route, "machine,x\na,0\na,0.1\nb,0\nb,50.5\n", csvType).assertValue("/sequences/1/anomaly", "true").getValue("/stream_state")
	s.mustCall(200, route+"&stream_state="+state, "machine,x\na,0.1\nb,0.1\n", csvType).assertValue("/sequences/1/anomaly", "true")
	s.mustCall(200, "POST /v1/score?model=fleet", "x\n0\n50.5\n", csvType).assertValue("/sequences", "<nil>")
	for name, want := range map[string]float64{
		"latentd_scored_sequences_total": 3, "latentd_anomalous_sequences_total": 1, "latentd_expected_anomalous_sequences_total": 0.03,
		"latentd_scored_rows_total": 5, "latentd_unscored_rows_total": 3,
	} {
		if got := s.getMetric(name + `{model="fleet"}`); math.Abs(got-want) > 1e-12 {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}
