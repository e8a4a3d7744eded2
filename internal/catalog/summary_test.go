package catalog_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// newNormalData returns independent standard normal values.
func newNormalData(rowCount, columnCount int) *dataset.Data {
	random, data := rand.New(rand.NewPCG(1, 2)), &dataset.Data{Values: numeric.NewColumns(columnCount, rowCount)}
	for _, column := range data.Values {
		for row := range column {
			column[row] = random.NormFloat64()
		}
	}
	return data
}

func TestTrainingRowsCountsObservedValues(t *testing.T) {
	for _, test := range []struct {
		name, kind, options string
		observedCounts      []int
		weight              float64
		want                int
	}{
		{"complete", "gaussian", "", []int{300, 300}, 0, 300},
		{"empty rows in an hmm", "hmm", `"states": 2`, []int{12, 12}, 0, 12},
		{"empty rows with lags", "gaussian", `"lags": 1`, []int{12, 12}, 0, 12},
		{"nearly empty column", "gaussian", "", []int{300, 1}, 0, 1},
		{"weights", "gaussian", "", []int{300, 20}, 2, 40},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := newNormalData(300, 2)
			for row := range data.RowCount() {
				for j, observedCount := range test.observedCounts {
					if row >= observedCount {
						data.Values[j][row] = math.NaN()
					}
				}
				if test.weight > 0 {
					data.Weights = append(data.Weights, test.weight)
				}
			}
			document, _ := catalogtest.Fit(t, test.kind, test.options, data)
			if document.TrainingRows != test.want {
				t.Errorf("TrainingRows = %d, want %d", document.TrainingRows, test.want)
			}
		})
	}
}

func TestFindRegression(t *testing.T) {
	// newSummary passes options through a saved fit, as a job does.
	newSummary := func(options string, columnCount int, columns ...string) *catalog.Summary {
		fit := modeltest.Must(catalog.PrepareFit("gaussian", modeltest.Fields(t, "{%s}", options), nil))
		return &catalog.Summary{Columns: columns, ColumnCount: columnCount, Excluded: modeltest.Must(catalog.ReadExcludedColumns(fit.Options))}
	}
	newVAESummary := func(trainingRowCount, heldOutRowCount int) *catalog.Summary {
		return &catalog.Summary{Kind: "vae", TrainingRows: trainingRowCount, HeldOut: true, HeldOutRows: heldOutRowCount}
	}
	named := newSummary("", 2, "pressure", "flow")
	for _, test := range []struct {
		name               string
		current, candidate *catalog.Summary
		want               string
	}{
		{"lost column", named, newSummary("", 1, "pressure"), `lost the column "flow"`},
		{"selected column", named, newSummary(`"columns": ["pressure"]`, 1, "pressure"), ""},
		{"names in another case", named, newSummary("", 2, "Pressure", "FLOW"), ""},
		{"ignored in another case", named, newSummary(`"ignore": ["Flow"]`, 1, "pressure"), ""},
		{"names that differ only in case", newSummary("", 2, "t", "T"), newSummary("", 1, "T"), `lost the column "t"`},
		{"new ignore", newSummary("", 3), newSummary(`"ignore": [0]`, 2), ""},
		{"repeated index", newSummary("", 3), newSummary(`"ignore": [0, 0]`, 1), "1 of 3"},
		{"same ignore", newSummary(`"ignore": [0]`, 3), newSummary(`"ignore": [0]`, 2), "2 of 3"},
		{"same sequence column", newSummary(`"sequence_column": 0`, 3), newSummary(`"sequence_column": 0`, 2), "2 of 3"},
		{"same weight column", newSummary(`"weight_column": 0`, 3), newSummary(`"weight_column": 0`, 2), "2 of 3"},
		{"ignored column no longer sent", newSummary(`"ignore": [0]`, 3), newSummary("", 3), ""},
		{"unknown exclusions", &catalog.Summary{ColumnCount: 3}, newSummary(`"ignore": [0]`, 2), "2 of 3"},
		{"unknown training rows", newVAESummary(0, 200), newVAESummary(60, 12), "12 training rows, under a tenth of 200"},
		{"unknown training rows, a tenth", newVAESummary(0, 200), newVAESummary(100, 20), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := test.candidate.FindRegression(test.current)
			if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
