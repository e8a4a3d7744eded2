package table

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"latentd/internal/dataset"
)

func newPrometheusRequest(result string) request {
	return newJSONRequest("", `{"status": "success", "data": {"resultType": "matrix", "result": [`+result+`]}}`)
}

const prometheusSeries = `{"metric": {"__name__": "up", "job": "x"}, "values": [[1780000060, "2"]]}`

var validObjectCases = []validCase{
	{"columns", newJSONRequest("", `{"data": {"a": [1, 2], "b": [null, "4"]}}`), "[[1 2] [NaN 4]] columns[a b]", ""},
	{"column named result", newJSONRequest("", `{"data": {"result": [1, 2]}}`), "[[1 2]] columns[result]", ""},
	{"sequences of columns", newJSONRequest("", `{"sequences": [{"a": [1, 2], "b": [3, 4]}, {"b": [5]}, {"c": [6]}]}`),
		"[[1 2 NaN NaN] [3 4 5 NaN] [NaN NaN NaN 6]] columns[a b c] ends[2 3 4]", ""},
	{"Prometheus", newPrometheusRequest(prometheusSeries + `, {"values": [[1780000000, "3"], [1780000060, "+Inf"]], "metric": {"__name__": "load"}}`),
		"[[NaN 2] [3 NaN]] columns[up load] labels[1780000000 1780000060]", ""},
	{"series of one metric", newPrometheusRequest(prometheusSeries + `, {"metric": {"job": "y", "__name__": "up"}, "values": [[1780000060, "3"]]}`),
		"[[2] [3]] columns[up{job=\\x\\} up{job=\\y\\}] labels[1780000060]", ""},
	{"fewer series than the model had", newPrometheusRequest(prometheusSeries).withInput(dataset.InputSpec{ColumnCount: 1, Columns: []string{`up{job="x"}`}}),
		"[[2]] columns[up{job=\\x\\}] labels[1780000060]", ""},
	{"instant vector with sorted keys", newJSONRequest("", `{"data": {"result": [ {"metric": {}, "value": [1780000000.5, "7"]}], "resultType": "vector"},
		"status": "success", "warnings": ["partial"]}`), "[[7]] columns[value] labels[1780000000.5]", "partial"},
	{"reply under data", newJSONRequest("", `{"data": `+newPrometheusRequest(prometheusSeries).body+`}`), "[[2]] columns[up] labels[1780000060]", ""},
}

func TestReadBodyReadsObjects(t *testing.T) { runValidCases(t, validObjectCases) }

const recordsHint = `orient="records"`

var invalidObjectCases = []errorCase{
	{"unequal lengths", newJSONRequest("", `{"data": {"a": [1, 2], "b": [3]}}`), "invalid /data/b", `1 value, but "a" has 2`},
	{"empty column", newJSONRequest("", `{"data": {"a": []}}`), "invalid /data/a", "empty"},
	{"repeated column", newJSONRequest("", `{"data": {"a": [1], "a": [2]}}`), "invalid /data/a", "twice"},
	{"list after a cell", newJSONRequest("", `{"data": {"a": 1, "b": [2]}}`), "invalid /data/b", "every column or for none"},
	{"invalid cell", newJSONRequest("", `{"data": {"a": [1, 2, "x"]}}`), "invalid /data/a/2", `"x"`},
	{"truncated column", newJSONRequest("", `{"data": {"a": [1, 2`), "malformed /data/a/2", "truncated"},
	{"records after columns", newJSONRequest("", `{"sequences": [{"a": [1]}, [{"a": 2}]]}`), "invalid /sequences/1/0", "an object of columns"},
	{"orient columns", newJSONRequest("", `{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}`), "invalid", recordsHint},
	{"orient columns with dates", newJSONRequest("", `{"a": {"2026-05-04T00:00:00.000": 1}}`), "invalid", recordsHint},
	{"orient columns under data", newJSONRequest("", `{"data": {"a": {"0": 1}}}`), "invalid /data/a", recordsHint},
	{"orient index", newJSONRequest("", `{"0": {"a": 1}, "1": {"a": 2}}`), "invalid /0", recordsHint},
	{"orient split", newJSONRequest("", `{"columns": ["a"], "index": [0], "data": [[1]]}`), "invalid /index", recordsHint},
	{"orient split under data", newJSONRequest("", `{"data": {"columns": ["a", "b"], "index": [0], "data": [[1, 2]]}}`), "invalid /data/data/0", recordsHint},
	{"orient table", newJSONRequest("", `{"schema": {"fields": []}, "data": [{"a": 1}]}`), "invalid /schema", recordsHint},
	{"status beside other data", newJSONRequest("", `{"status": "success", "data": [1]}`), "invalid /status", "status"},
	{"failed query", newJSONRequest("", `{"status": "error", "errorType": "bad_data", "error": "parse error"}`), "invalid /error", "parse error"},
	{"no series", newPrometheusRequest(""), "invalid /data", "no samples"},
	{"short sample", newPrometheusRequest(`{"values": [[1]]}`), "invalid /data/result/0/values/0", "a sample must be"},
	{"long sample", newPrometheusRequest(`{"values": [[1, "2", 3]]}`), "invalid /data/result/0/values/0/2", "a sample must be"},
	{"scalar result", newPrometheusRequest(`1780000000, "1"`), "invalid /data/result/0", "matrix or vector"},
	{"native histogram", newPrometheusRequest(`{"histograms": []}`), "invalid /data/result/0/histograms", "histogram_quantile"},
}

func TestReadBodyRejectsInvalidObjects(t *testing.T) { runErrorCases(t, invalidObjectCases) }

func TestReadBodyReadsLongColumns(t *testing.T) {
	const rowCount = 100_000
	columns := map[string][]float64{"a": nil, "b": nil, "c": nil}
	for row := range rowCount {
		for name := range columns {
			columns[name] = append(columns[name], float64(row*int(name[0])%1009)/8)
		}
	}
	body, err := json.Marshal(map[string]map[string][]float64{"data": columns})
	if err != nil {
		t.Fatal(err)
	}
	data := newJSONRequest("", strings.ReplaceAll(string(body), "],", "], ")).mustRead(t)
	for i, name := range []string{"a", "b", "c"} {
		if !slices.Equal(data.Values[i], columns[name]) {
			t.Errorf("the column %s differs from the input", name)
		}
	}
}
