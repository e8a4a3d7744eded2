package kde_test

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

type parameters struct {
	Bandwidths []float64   `json:"bandwidths"`
	Weights    []float64   `json:"weights"`
	References [][]float64 `json:"references"`
}

func readParameters(t *testing.T, model models.Model) (p parameters) {
	t.Helper()
	if err := json.Unmarshal(modeltest.Must(model.MarshalJSON()), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func generateNormalData(rowCount, columnCount int, seed uint64) *dataset.Data {
	data, random := &dataset.Data{Values: numeric.NewColumns(columnCount, rowCount)}, numeric.NewRandom(seed, 0)
	for _, column := range data.Values {
		for i := range column {
			column[i] = 1000 + random.NormFloat64()
		}
	}
	return data
}

func TestScoreMatchesBruteForceSum(t *testing.T) {
	for _, columnCount := range []int{1, 2, 7, 40} {
		t.Run(fmt.Sprint(columnCount), func(t *testing.T) {
			train := catalogtest.WithMissingValues(generateNormalData(333, columnCount, 1), 0.05, numeric.NewRandom(1, 1))
			train.Values[0][5] = 1e9
			document, _ := catalogtest.Fit(t, "kde", `"max_references": 400`, train)
			p := readParameters(t, document.Model)
			data := catalogtest.WithMissingValues(generateNormalData(300, columnCount, 2), 0.02, numeric.NewRandom(2, 1))
			data.Values[0][0], data.Values[0][1], data.Values[0][2] = 1e9, -1e6, 1e120
			scores := modeltest.Must(document.Model.(models.Scorer).Score(t.Context(), data, models.InferenceOptions{}))
			for i, got := range scores.LogDensities {
				terms := numeric.Logs(p.Weights)
				for k, reference := range p.References {
					for j, column := range data.Values {
						if !math.IsNaN(column[i]) {
							terms[k] += distuv.Normal{Mu: reference[j], Sigma: p.Bandwidths[j]}.LogProb(column[i])
						}
					}
				}
				want := floats.LogSumExp(terms)
				if !(math.Abs(got-want) <= 1e-9*max(1, math.Abs(want))) {
					t.Errorf("row %d: got %v, want %v", i, got, want)
				}
			}
		})
	}
}

func TestFitBoundsReferencesAndResistsOutliers(t *testing.T) {
	data := generateNormalData(5000, 2, 3)
	for i := 0; i < 5000; i += 400 {
		data.Values[0][i] = 1e6 * float64(i)
	}
	document, _ := catalogtest.Fit(t, "kde", "", data)
	p := readParameters(t, document.Model)
	// The normal reference rule gives 2048^(−1/6) = 0.28.
	if len(p.References) > 2048 || p.Bandwidths[1] < 0.14 || p.Bandwidths[1] > 0.5 {
		t.Errorf("got %d references and bandwidths %v, want at most 2048 and about 0.28", len(p.References), p.Bandwidths)
	}
}

func TestCalibrationHoldsFalseAlarmRate(t *testing.T) {
	for _, columnCount := range []int{2, 20} {
		t.Run(fmt.Sprint(columnCount), func(t *testing.T) {
			train := generateNormalData(1500, columnCount, 4)
			document, _ := catalogtest.Fit(t, "kde", "", train)
			scores := modeltest.Must(document.Model.(models.Scorer).Score(t.Context(), generateNormalData(10000, columnCount, 5), models.InferenceOptions{}))
			alarmCount := 0
			document.Calibration.Rows.ConvertToPValues(scores.LogDensities)
			for _, pValue := range scores.LogDensities {
				if pValue < 0.01 {
					alarmCount++
				}
			}
			if alarmCount < 30 || alarmCount > 200 {
				t.Errorf("got %d alarms in 10000 rows, want about 100", alarmCount)
			}
		})
	}
}

func TestImputeAndExplainReturnConditionalMoments(t *testing.T) {
	model := catalogtest.MustDecode(`{"kind": "kde", "bandwidths": [1, 2], "weights": [0.25, 0.75], "references": [[-1, 0], [1, 8]]}`).Model
	imputed := modeltest.Must(model.(models.Imputer).Impute(t.Context(), catalogtest.NewData([]float64{0, math.NaN()}), models.InferenceOptions{}))
	explained := modeltest.Must(model.(models.Explainer).Explain(t.Context(), catalogtest.NewData([]float64{0, 99}), models.InferenceOptions{}, []int{0}))
	got := []float64{imputed.Values[1][0], imputed.SD[1][0], explained.Mean[1][0], explained.SD[1][0]}
	if !floats.EqualApprox(got, []float64{6, 4, 6, 4}, 1e-12) {
		t.Errorf("got %v, want mean 6 and SD 4 from both", got)
	}
}
