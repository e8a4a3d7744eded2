package catalog_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
)

// incidentModels lists models without memory, and with each type of memory.
var incidentModels = []struct{ name, kind, options string }{
	{"gaussian", "gaussian", ""},
	{"window", "gaussian", `"window": 10`},
	{"lags", "gaussian", `"lags": 2`},
	{"gmm", "gmm", `"components": 2`},
	{"hmm", "hmm", `"states": 2`},
	{"auto", "auto", `"ordered": true`},
}

// simulateReadings returns three independent columns of N(100, 1).
func simulateReadings(seed uint64, rowCount int) *dataset.Data {
	random := rand.New(rand.NewPCG(seed, 5))
	data := &dataset.Data{Columns: []string{"a", "b", "c"}, Values: make([][]float64, 3)}
	for i := range 3 * rowCount {
		data.Values[i%3] = append(data.Values[i%3], 100+random.NormFloat64())
	}
	return data
}

// simulateFaults returns readings with spikes, a column that is stuck far from its mean, and a missing column.
func simulateFaults() *dataset.Data {
	data := simulateReadings(2, 1000)
	a, b, c := data.Values[0], data.Values[1], data.Values[2]
	a[100] += 30
	clear(c[300:500])
	b[400] += 12
	a[700], b[700] = a[700]-200, b[700]+12
	copy(b[850:], slices.Repeat([]float64{math.NaN()}, 50))
	return data
}

func sliceReadings(data *dataset.Data, from, to int) *dataset.Data {
	return &dataset.Data{Columns: data.Columns, Values: [][]float64{data.Values[0][from:to], data.Values[1][from:to], data.Values[2][from:to]}}
}

// describeIncidents returns the cause, the main column and the first row, rounded to 50, of each incident.
func describeIncidents(result *catalog.Result) (descriptions []string) {
	for _, i := range result.Incidents {
		descriptions = append(descriptions, fmt.Sprintf("%s %s %d", i.Cause, result.Columns[i.Columns[0].Index], (i.Start.Row+25)/50*50))
	}
	return descriptions
}

func TestScoreReportsOneIncidentPerFault(t *testing.T) {
	const fields = `"fields": ["incidents", "anomaly_score", "stream_state"], "false_incident_interval": 100000`
	for _, m := range incidentModels {
		model, _ := catalogtest.Fit(t, m.kind, m.options, simulateReadings(1, 2000))
		for _, c := range []struct {
			name, filter string
			expected     []string
		}{
			{"both", `"direction": "both"`, []string{"deviation a 100", "stuck c 300", "deviation b 400", "deviation a 700", "missing b 850"}},
			{"up", `"direction": "up"`, []string{"deviation a 100", "stuck c 300", "deviation b 400", "deviation b 700", "missing b 850"}},
			{"down", `"direction": "down"`, []string{"stuck c 300", "deviation a 700", "missing b 850"}},
			{"by column", `"direction": {"b": "down"}`, []string{"deviation a 100", "stuck c 300", "deviation a 700", "missing b 850"}},
			{"min_deviation", `"min_deviation": {"a": 50}`, []string{"stuck c 300", "deviation b 400", "deviation a 700", "missing b 850"}},
		} {
			t.Run(m.name+"/"+c.name, func(t *testing.T) {
				data, options := simulateFaults(), fields+", "+c.filter
				whole := catalogtest.Call(t, "score", model, options, data)
				if actual := describeIncidents(whole); !slices.Equal(actual, c.expected) {
					t.Errorf("incidents = %q, expected %q", actual, c.expected)
				}
				var scores []float64
				from, state := 0, ""
				for _, to := range []int{101, 104, 302, 501, 701, 1000} {
					chunk := catalogtest.Call(t, "score", model, options+state, sliceReadings(data, from, to))
					scores = append(scores, chunk.FindColumn("anomaly_score")...)
					from, state = to, fmt.Sprintf(`, "stream_state": %q`, chunk.StreamState)
				}
				for row, expected := range whole.FindColumn("anomaly_score") {
					if math.IsNaN(scores[row]) != math.IsNaN(expected) || math.Abs(scores[row]-expected) > 1e-9*(1+expected) {
						t.Fatalf("chunked anomaly_score[%d] = %v, expected %v", row, scores[row], expected)
					}
				}
			})
		}
	}
}

func TestFilterAppliesToEachSequenceWithoutIncidents(t *testing.T) {
	model, _ := catalogtest.Fit(t, "gaussian", "", simulateReadings(1, 2000))
	data := simulateFaults()
	data.SequenceOffsets = []int{200, 1000}
	flags := catalogtest.Call(t, "score", model, `"direction": "down"`, data).FindColumn("anomaly")
	if flags[100] != 0 || flags[700] != 1 {
		t.Errorf("anomaly = %v at the upward spike and %v at the downward one, expected 0 and 1", flags[100], flags[700])
	}
	data.Values[0][700] = 100
	if flags = catalogtest.Call(t, "score", model, `"direction": "down"`, data).FindColumn("anomaly"); flags[700] != 0 {
		t.Errorf("anomaly = %v at an upward spike of the second sequence, expected 0", flags[700])
	}
}

func TestFalseIncidentsMatchInterval(t *testing.T) {
	const rowCount, interval = 100_000, 1000
	for _, window := range []int{1, 10, 50} {
		t.Run(fmt.Sprint("window ", window), func(t *testing.T) {
			model, _ := catalogtest.Fit(t, "gaussian", fmt.Sprintf(`"window": %d`, window), simulateReadings(3, 50_000))
			result := catalogtest.Call(t, "score", model, fmt.Sprintf(`"false_incident_interval": %d`, interval), simulateReadings(4, rowCount))
			if count, expected := len(result.Incidents), rowCount/interval; count < expected/2 || count > 2*expected {
				t.Errorf("%d false incidents, expected %d within a factor of 2", count, expected)
			}
		})
	}
}

func TestBandMatchesNormalQuantiles(t *testing.T) {
	const quantile = 1.96 // of the two-sided rate 0.05
	model, _ := catalogtest.Fit(t, "gaussian", "", simulateReadings(1, 20_000))
	result := catalogtest.Call(t, "score", model, `"fields": ["expected", "lower", "upper"], "false_alarm_rate": 0.05`, simulateReadings(2, 10))
	for field, expected := range map[string]float64{"expected": 100, "lower": 100 - quantile, "upper": 100 + quantile} {
		modeltest.AssertAllNear(t, field, slices.Concat(modeltest.FindSeries(result.Series, field)...), slices.Repeat([]float64{expected}, 30), 0.1)
	}
}

func TestScoreRejectsInvalidIncidentOptions(t *testing.T) {
	model, _ := catalogtest.Fit(t, "gaussian", "", simulateReadings(1, 200))
	for options, pointer := range map[string]string{
		`"false_incident_interval": 0`:    "/false_incident_interval",
		`"false_incident_interval": "1d"`: "/false_incident_interval",
		`"direction": "left"`:             "/direction",
		`"direction": {"z": "up"}`:        "/direction/z",
		`"min_deviation": -1`:             "/min_deviation",
	} {
		t.Run(options, func(t *testing.T) {
			_, err := catalogtest.TryCall(t, "score", model, options, simulateReadings(2, 10))
			modeltest.AssertErrorAt(t, err, pointer)
		})
	}
}
