package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// generateRegressionCSV returns a table whose Label is 2·flow + 1 plus noise, and is independent of hum.
func generateRegressionCSV() string {
	random, text := rand.New(rand.NewPCG(1, 2)), new(strings.Builder)
	text.WriteString("Label,flow,hum\n")
	for range 200 {
		flow := 10 * random.Float64()
		fmt.Fprintf(text, "%v,%v,%v\n", 2*flow+1+0.1*random.NormFloat64(), flow, random.Float64())
	}
	return text.String()
}

func TestRegressionScoresTargetColumn(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/regression?target=label&name=r&wait=60", generateRegressionCSV(), csvType).assertValue("/result/model/target", "Label")
	s.mustCall(200, "POST /v1/fit/regression?target=label&columns=flow&wait=60", generateRegressionCSV(), csvType).assertValue("/result/model/columns/1", "Label")
	want := s.mustCall(200, "POST /v1/predict", `{"model": "r", "data": {"flow": 3, "hum": 0.5}}`).getValue("/mean/0")
	s.mustCall(200, "POST /v1/predict", `{"model": "r", "data": {"hum": 0.5, "label": 99, "flow": 3}}`).assertValue("/mean/0", want)
	s.mustCall(200, "POST /v1/predict", `{"model": "r", "data": [[3, 0.5]]}`).assertValue("/mean/0", want)
	for body, column := range map[string]string{
		`"data": [[7, 3, 0.5], [9, 3, 0.5]]`:                                                        "Label",
		`"data": [[3, 0.5], [3, 0.5]], "target": [7, 9]`:                                            "target",
		`"data": [{"y": 7, "flow": 3, "hum": 0.5}, {"y": 9, "flow": 3, "hum": 0.5}], "target": "y"`: "y",
	} {
		s.mustCall(200, "POST /v1/score", `{"model": "r", "explain": true, `+body+`}`).assertValue("/anomaly/0", "false").
			assertValue("/explanations/0/row", "1").assertValue("/explanations/0/columns/0/column", column).
			assertValue("/explanations/0/columns/0/value", "9").assertValue("/explanations/0/columns/0/expected", want)
	}
	s.mustCall(422, "POST /v1/score", `{"model": "r", "data": {"flow": 3, "hum": 0.5}}`).assertContains("Label")
	s.mustCall(422, "POST /v1/score", `{"model": "r", "target": "flow", "data": {"flow": 3, "hum": 0.5}}`).assertValue("/pointer", "/target")
	s.mustCall(200, "POST /v1/fit/regression?init=r&wait=60", generateRegressionCSV(), csvType).assertValue("/result/model/target", "Label")
}

func TestTargetListIsReorderedWithRows(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/regression?target=2,4,6,8.1&sequence_column=id&name=r&wait=60", "id,x\na,1\nb,2\na,3\nb,4\n", csvType)
	if got := s.mustCall(200, "POST /v1/predict", `{"model": "r", "data": [10]}`).getValue("/mean/0"); !strings.HasPrefix(got, "20.") {
		t.Errorf("the mean at 10 is %s", got)
	}
	s.mustCall(422, "POST /v1/score", `{"model": "r", "data": [10]}`).assertValue("/pointer", "/target")
}

func TestRegressionReportsMissingValueLocation(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/regression?target=label&name=r&wait=60", generateRegressionCSV(), csvType)
	const tableWithMissing = "Label,flow,hum\n3,1,0.5\n5,2,0.1\n,3,0.2\n9,4,0.7\n"
	for _, route := range []string{"fit/regression?target=label", "score?model=r", "perplexity?model=r"} {
		s.mustCall(422, "POST /v1/"+route, tableWithMissing, csvType).assertValue("/line", "4").assertContains("missing")
	}
	s.mustCall(200, "POST /v1/predict?model=r", tableWithMissing, csvType)
	s.mustCall(422, "POST /v1/predict", `{"model": "r", "data": [[1, 2], [3, null]]}`).assertValue("/pointer", "/data/1/1")
}
