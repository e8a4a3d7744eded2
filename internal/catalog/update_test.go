package catalog_test

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// generateRegimeCounts returns 1200 rows of two count columns, which alternate between two distant regimes every 50 rows.
func generateRegimeCounts() *dataset.Data {
	data, random := &dataset.Data{Values: numeric.NewColumns(2, 1200)}, numeric.NewRandom(1, 0)
	for _, column := range data.Values {
		for i := range column {
			column[i] = math.Round(float64(100+i/50%2*400) + 10*random.NormFloat64())
		}
	}
	return data
}

func runUpdate(t *testing.T, previous *catalog.Document, options string, data *dataset.Data) *catalog.Document {
	t.Helper()
	document, _, err := catalogtest.TryFit(t, previous.Kind, `"update": "m", "calibration": "stationary"`+options, previous, data)
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func computeMeanScore(t *testing.T, document *catalog.Document, data *dataset.Data) float64 {
	t.Helper()
	scores := modeltest.Must(document.Model.(models.Scorer).Score(t.Context(), data, models.InferenceOptions{}))
	return floats.Sum(scores.LogDensities) / float64(data.RowCount())
}

func TestUpdateMatchesFitOnAllRows(t *testing.T) {
	data := generateRegimeCounts()
	for _, test := range []struct {
		kind, options string
		tolerance     float64
	}{
		{"gaussian", `"seed": 0`, 1e-12},
		{"gaussian", `"covariance_type": "diag"`, 1e-12},
		{"poisson", `"seed": 0`, 1e-10},
		{"gmm", `"components": 2`, 1e-10},
		{"gmm", `"components": 2, "covariance_type": "tied"`, 1e-10},
		{"mixture", `"components": 2, "family": "poisson"`, 1e-6},
		{"mixture", `"components": 2, "family": "mixed"`, 1e-6},
		{"mixture", `"components": 2, "family": "student-t"`, 2e-3},
		{"hmm", `"states": 2`, 1e-3},
		{"hmm", `"states": 2, "start": "estimated"`, 1e-3},
	} {
		t.Run(test.kind+test.options, func(t *testing.T) {
			options := test.options + `, "calibration": "stationary"`
			whole, _ := catalogtest.Fit(t, test.kind, options, data)
			first, _ := catalogtest.Fit(t, test.kind, options, data.Slice(dataset.Span{To: 450}))
			updated := runUpdate(t, first, "", data.Slice(dataset.Span{From: 450, To: 1200}))
			got, want := computeMeanScore(t, updated, data), computeMeanScore(t, whole, data)
			if !(math.Abs(got-want) <= test.tolerance) || updated.TrainingRows != 1200 || updated.Calibration == nil {
				t.Errorf("got mean score %v and %d rows, want %v, 1200 and a calibration", got, updated.TrainingRows, want)
			}
			otherRegime := data.Slice(dataset.Span{From: 50, To: 100})
			for _, rowCount := range []int{1, 50} {
				got = computeMeanScore(t, runUpdate(t, whole, "", data.Slice(dataset.Span{To: rowCount})), otherRegime)
				want = computeMeanScore(t, whole, otherRegime)
				if test.kind != "poisson" && !(math.Abs(got-want) <= 0.1) {
					t.Errorf("after %d rows of one regime, got mean score %v in the other, want %v", rowCount, got, want)
				}
			}
		})
	}
}

func TestUpdateDecayEqualsRowWeights(t *testing.T) {
	data := generateRegimeCounts()
	first, _ := catalogtest.Fit(t, "gaussian", "", data.Slice(dataset.Span{To: 40}))
	updated := runUpdate(t, first, `, "decay": 0.75`, data.Slice(dataset.Span{From: 40, To: 1200}))
	weighted := &dataset.Data{Values: data.Values, Weights: make([]float64, 1200)}
	floats.AddConst(0.25, weighted.Weights)
	floats.AddConst(0.75, weighted.Weights[40:])
	whole, _ := catalogtest.Fit(t, "gaussian", "", weighted)
	got, want := computeMeanScore(t, updated, data), computeMeanScore(t, whole, data)
	if !(math.Abs(got-want) <= 1e-12) || updated.TrainingRows != 1170 {
		t.Errorf("got mean score %v and %d rows, want %v and 1170", got, updated.TrainingRows, want)
	}
}

func TestUpdateFromOneRegimeDoesNotFlagAnother(t *testing.T) {
	data := generateRegimeCounts()
	previous, _ := catalogtest.Fit(t, "gaussian", "", data)
	var oneRegime []int
	for row := range data.RowCount() {
		if data.Values[0][row] < 300 {
			oneRegime = append(oneRegime, row)
		}
	}
	updated := runUpdate(t, previous, "", data.Gather(oneRegime[:200], false))
	if alarmCount := floats.Sum(catalogtest.Call(t, "score", updated, "", data).FindColumn("anomaly")); alarmCount > 0.03*float64(data.RowCount()) {
		t.Errorf("%v of %d earlier rows are flagged at a rate of 1%%", alarmCount, data.RowCount())
	}
	if !runUpdate(t, previous, "", data.Slice(dataset.Span{To: 400})).Summarize().HeldOut {
		t.Error("a batch from both regimes must keep a held-out calibration")
	}
}

func TestUpdateInheritsFailedValidation(t *testing.T) {
	previous, _ := catalogtest.Fit(t, "gaussian", "", simulateSeries(1, 1000, 0, getRisingMean))
	for _, test := range []struct {
		name, options string
		rowCount      int
		isCalibrated  bool
	}{
		{"too few rows to validate", "", 50, false},
		{"earlier rows dominate", "", 300, false},
		{"new rows dominate", `, "decay": 0.999`, 300, true},
		{"calibration=stationary", `, "calibration": "stationary"`, 50, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			updated, _, err := catalogtest.TryFit(t, "gaussian", `"update": "m"`+test.options, previous, simulateSeries(2, test.rowCount, 0, getConstantMean))
			if err != nil {
				t.Fatal(err)
			}
			if (updated.Calibration != nil) != test.isCalibrated || updated.HasFailedValidation() == test.isCalibrated {
				t.Errorf("validation is %+v, expected a calibration: %v", updated.Validation, test.isCalibrated)
			}
		})
	}
}

func TestUpdateRejectsInvalidRequests(t *testing.T) {
	data := generateRegimeCounts()
	fitted, _ := catalogtest.Fit(t, "gaussian", "", data)
	density, _ := catalogtest.Fit(t, "kde", "", data)
	uncounted := *fitted
	uncounted.TrainingRows = 0
	for _, test := range []struct {
		kind, options, want string
		previous            *catalog.Document
	}{
		{"gaussian", `"decay": 0.5`, `without "update"`, fitted},
		{"gaussian", `"update": "m", "decay": 1`, "decay", fitted},
		{"gaussian", `"update": "m", "lags": 1`, "lags", fitted},
		{"kde", `"update": "m"`, `"update" does not apply`, density},
		{"gmm", `"update": "m"`, "cannot be continued", fitted},
		{"gaussian", `"update": "m"`, "training_rows", &uncounted},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, _, err := catalogtest.TryFit(t, test.kind, test.options, test.previous, data)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got error %v, want one that contains %q", err, test.want)
			}
		})
	}
}
