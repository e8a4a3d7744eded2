package catalog_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/mixture"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
	"latentd/internal/timestamp"
)

// simulateLabeledStates returns two columns from three persistent, overlapping states, and the true states. About
// labelCount rows have labels, for the first len(names) states. The order of the means differs from that of the names.
func simulateLabeledStates(seed uint64, rowCount, labelCount int, names ...string) (*dataset.Data, []float64) {
	means, random := [][]float64{{2, 0}, {0, 0}, {1, 2}}, numeric.NewRandom(seed, 0)
	data := &dataset.Data{Values: numeric.NewColumns(2, rowCount), Labels: &dataset.Labels{Names: names, Indices: slices.Repeat([]float64{math.NaN()}, rowCount)}}
	states, state := make([]float64, rowCount), 0
	for row := range states {
		if random.Float64() < 0.05 {
			state = random.IntN(len(means))
		}
		states[row] = float64(state)
		for j, mean := range means[state] {
			data.Values[j][row] = mean + random.NormFloat64()
		}
	}
	for _, row := range random.Perm(rowCount)[:labelCount] {
		if int(states[row]) < len(names) {
			data.Labels.Indices[row] = states[row]
		}
	}
	return data, states
}

// measureAccuracy returns the fraction of the rows that model assigns to their true state.
func measureAccuracy(t *testing.T, model *catalog.Document, data *dataset.Data, states []float64) (accuracy float64) {
	operation, field := "predict", "component"
	if model.Kind == "hmm" {
		operation, field = "viterbi", "path"
	}
	for row, state := range modeltest.FindSeries(catalogtest.Call(t, operation, model, "", data).Series, field)[0] {
		if state == states[row] {
			accuracy += 1 / float64(len(states))
		}
	}
	return accuracy
}

func TestFewLabelsIdentifyOverlappingStates(t *testing.T) {
	// The true parameters classify 77% of independent rows, and 97% in sequence.
	for _, test := range []struct {
		kind, options string
		labelCount    int
		minAccuracy   float64
	}{
		{"gmm", ``, 3, 0.73},
		{"gmm", `"components": 3`, 2, 0.73},
		{"gmm", `"lags": 1`, 3, 0.8},
		{"mixture", `"family": "student-t"`, 3, 0.73},
		{"mixture", `"components": 3`, 2, 0.73},
		{"hmm", `"emission": "student-t"`, 3, 0.95},
		{"hmm", ``, 3, 0.95},
		{"hmm", `"states": 3`, 2, 0.95},
		{"hmm", `"states": "auto"`, 2, 0.95},
		{"hmm", `"states": [3, 4], "criterion": "holdout"`, 3, 0.6}, // a fourth state may take part of another
		{"hmm", `"lags": 1`, 3, 0.95},
		{"hmm", `"emission": "gmm"`, 3, 0.95},
	} {
		for seed := range uint64(2) {
			t.Run(fmt.Sprintf("%s/%s/seed %d", test.kind, test.options, seed), func(t *testing.T) {
				names := catalog.StateNames{"a", "b", "c"}
				data, states := simulateLabeledStates(seed, 8000, 50, names[:test.labelCount]...)
				if test.kind == "hmm" {
					data.SequenceOffsets = []int{3000, 8000}
				}
				options := strings.TrimPrefix(test.options+`, "calibration": "stationary"`, ",") // skips the refits of forward validation
				model, _ := catalogtest.Fit(t, test.kind, options, data)
				if !slices.Equal(model.StateNames[:test.labelCount], names[:test.labelCount]) || model.Calibration == nil {
					t.Errorf("got state names %q and calibration %v", model.StateNames, model.Calibration != nil)
				}
				if accuracy := measureAccuracy(t, model, data, states); accuracy < test.minAccuracy {
					t.Errorf("accuracy = %.3f, want at least %v", accuracy, test.minAccuracy)
				}
			})
		}
	}
}

func TestLabelsNameTheStatesOfInit(t *testing.T) {
	for kind, options := range map[string]string{"gmm": `"components": 3`, "hmm": `"states": 3`} {
		t.Run(kind, func(t *testing.T) {
			data, _ := simulateLabeledStates(1, 4000, 100, "a", "b")
			unlabeled := &dataset.Data{Values: data.Values}
			model, _ := catalogtest.Fit(t, kind, options, unlabeled) // sorted by the first mean
			for _, rows := range []*dataset.Data{data, data, unlabeled} {
				var err error
				if model, _, err = catalogtest.TryFit(t, kind, `"init": "m"`, model, rows); err != nil {
					t.Fatal(err)
				}
				if want := (catalog.StateNames{"b", "", "a"}); !slices.Equal(model.StateNames, want) {
					t.Fatalf("state names = %q, want %q", model.StateNames, want)
				}
			}
			data.Labels.Names = []string{"x", "y"}
			_, _, err := catalogtest.TryFit(t, kind, `"init": "m"`, model, data)
			modeltest.AssertErrorAt(t, err, "/label_column")
		})
	}
}

func TestLabeledMixtureStepMatchesClosedForm(t *testing.T) {
	init := catalogtest.MustDecode(`{"kind": "gmm", "weights": [0.25, 0.75], "means": [[0], [2]], "covariance_type": "spherical", "covariances": [1, 1], "state_names": ["z", "a"]}`)
	x, weights, labels := []float64{0.5, 9, 1.5, 3, -1}, []float64{1, 0, 2, 1, 3}, []float64{0, 1, 1, math.NaN(), math.NaN()}
	var logLikelihood, firstWeight float64
	for row, value := range x {
		first, second := 0.25*math.Exp(-value*value/2), 0.75*math.Exp(-(value-2)*(value-2)/2)
		switch labels[row] {
		case 0: // "a" is the second component
			first = 0
		case 1:
			second = 0
		}
		logLikelihood += weights[row] * math.Log((first+second)/math.Sqrt(2*math.Pi))
		firstWeight += weights[row] * first / (first + second) / 7
	}
	data := &dataset.Data{Values: [][]float64{x}, Weights: weights, Labels: &dataset.Labels{Names: []string{"a", "z"}, Indices: labels}}
	model, report, err := catalogtest.TryFit(t, "gmm", `"init": "m", "max_iterations": 1`, init, data)
	if err != nil {
		t.Fatal(err)
	}
	modeltest.AssertNear(t, "log-likelihood", report.Trace[0], logLikelihood, 1e-10)
	modeltest.AssertNear(t, "first weight", model.Model.(*mixture.GMM).Weights[0], firstWeight, 1e-10)
}

func TestSegmentsHaveTimesAndInclusiveRows(t *testing.T) {
	model := catalogtest.MustDecode(`{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.5, 0.5], [0.5, 0.5]],
		"emissions": [{"kind": "poisson", "rates": [1]}, {"kind": "poisson", "rates": [30]}]}`)
	data := &dataset.Data{Values: [][]float64{{0, 1, 30, 31}}, Times: []int64{0, 1.5e9, 60e9, timestamp.Missing}}
	segments := catalogtest.Call(t, "viterbi", model, `"fields": ["segments"]`, data).Records
	var got []string
	for _, series := range segments {
		got = append(got, fmt.Sprint(series.Name, " ", series.Values[0], series.Symbols))
	}
	want := []string{
		"state [0 1] []", "label [NaN NaN] []", "start_row [0 2] []", "end_row [1 3] []",
		"start_time [0 1] [1970-01-01T00:00:00Z 1970-01-01T00:01:00Z]", "end_time [0 NaN] [1970-01-01T00:00:01.5Z ]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("segments = %q, want %q", got, want)
	}
}

func TestForwardValidationAcceptsFoldsWithoutLabels(t *testing.T) {
	data, _ := simulateLabeledStates(1, 2000, 400, "a", "b", "c")
	for row := range 1600 { // every training fold
		data.Labels.Indices[row] = math.NaN()
	}
	if _, report := catalogtest.Fit(t, "hmm", "", data); report.Validation == nil || !report.Validation.Passed {
		t.Errorf("validation = %+v, want a pass", report.Validation)
	}
}
