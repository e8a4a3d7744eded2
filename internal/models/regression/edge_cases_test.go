package regression

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

var basisOptions = []string{"", `,"basis":"polynomial","degree":3`, `,"basis":"gaussian"`}

func TestFitIsAffineEquivariant(t *testing.T) {
	data := generateData(1, 60, 3, 0.5, sparseSignal)
	floats.Scale(5, data.Values[1])
	for _, method := range methods {
		t.Run(method, func(t *testing.T) {
			for _, basis := range basisOptions {
				if method == methodLeastSquares && basis == basisOptions[2] {
					continue // the design matrix is numerically singular, so the weights depend on rounding
				}
				model, _ := fitModel(t, data, method, basis)
				want := scoreData(t, model, data)
				for _, scales := range [][4]float64{{1e-30, 1e20, 1000, 1e-40}, {1, 1e9, 1e-3, 1e60}} {
					transformed := &dataset.Data{}
					for j, column := range data.Values {
						transformed.Values = append(transformed.Values, Map(column, func(x float64) float64 { return (x + 1e7) * scales[j] }))
					}
					model, _ := fitModel(t, transformed, method, basis)
					got := scoreData(t, model, transformed)
					floats.AddConst(math.Log(scales[3]), got)
					AssertAllNear(t, method+basis, got, want, 1e-3)
				}
			}
		})
	}
}

func TestWeightsMatchRepeatedRows(t *testing.T) {
	weighted, repeated := generateData(2, 40, 3, 0.5, sparseSignal), &dataset.Data{Values: make([][]float64, 4)}
	for i := range weighted.RowCount() {
		weighted.Weights = append(weighted.Weights, float64(i%4))
		for j, column := range weighted.Values {
			repeated.Values[j] = append(repeated.Values[j], slices.Repeat(column[i:i+1], i%4)...)
		}
	}
	for _, method := range methods {
		t.Run(method, func(t *testing.T) {
			for _, basis := range []string{basisOptions[0], basisOptions[1], basisOptions[2] + `,"width":1`} {
				weightedModel, weightedReport := fitModel(t, weighted, method, basis)
				repeatedModel, repeatedReport := fitModel(t, repeated, method, basis)
				AssertAllNear(t, method+basis, scoreData(t, weightedModel, repeated), scoreData(t, repeatedModel, repeated), 1e-4)
				AssertNear(t, "BIC", *weightedReport.BIC, *repeatedReport.BIC, 1e-3)
			}
		})
	}
}

func TestExactFitWithConstantAndDuplicateColumns(t *testing.T) {
	data := generateData(3, 1000, 5, 0, sparseSignal)
	data.Values[3], data.Values[4] = slices.Repeat([]float64{0.1}, 1000), data.Values[0]
	for _, method := range methods {
		t.Run(method, func(t *testing.T) {
			model, report := fitModel(t, data, method, "")
			got := model.document.Weights.Coefficients
			AssertAllNear(t, method, []float64{got[0] + got[4], got[1], got[2], got[3]}, []float64{3, -2, 1, 0}, 1e-6)
			assertNote(t, report, "constant, so their coefficients are 0: column 3")
			assertNote(t, report, "at its floor")
		})
	}
}

func TestConstantTarget(t *testing.T) {
	data := generateData(4, 8, 2, 0, func([]float64) float64 { return 0.7 })
	for _, method := range methods {
		t.Run(method, func(t *testing.T) {
			for _, basis := range basisOptions {
				model, report := fitModel(t, data, method, basis)
				AssertNear(t, "the error", computeRMSE(t, model, data), 0, 1e-15)
				assertNote(t, report, "the target is constant")
			}
		})
	}
}

func TestPolynomialWithLargeOffset(t *testing.T) {
	data := generateCurve(5, 200, 0, func(x []float64) float64 { return math.Sin(x[0] / 2) })
	floats.AddConst(1.7e9, data.Values[0])
	for method, tolerance := range map[string]float64{methodLeastSquares: 1e-6, methodEvidence: 1e-3, methodVariational: 1e-3} {
		t.Run(method, func(t *testing.T) {
			for _, degree := range []int{17, 30} {
				model, _ := fitModel(t, data, method, `,"basis":"polynomial","degree":%d`, degree)
				AssertNear(t, method, computeRMSE(t, model, data), 0, tolerance)
			}
		})
	}
}

func TestPolynomialCoefficientsAreInDataUnits(t *testing.T) {
	data := generateData(6, 50, 2, 0, func(x []float64) float64 { return 4 - x[0] + 2*x[0]*x[0]*x[0] + 3*x[1]*x[1] })
	model, _ := fitModel(t, data, methodLeastSquares, basisOptions[1])
	AssertAllNear(t, "coefficients", append(model.document.Weights.Coefficients, model.document.Weights.Intercept), []float64{-1, 0, 2, 0, 3, 0, 4}, 1e-11)
}

// Small data sets with few distinct values often have ties, constant columns and exact fits.
func TestSmallDegenerateDataGivesFiniteModel(t *testing.T) {
	for seed := range uint64(150) {
		random := numeric.NewRandom(seed, 1)
		levels, unit := 1+random.IntN(6), math.Pow10(random.IntN(41)-20)
		sample := func(int) float64 { return float64(random.IntN(levels)) * unit }
		data := generateRows(random, 2+random.IntN(9), 1+random.IntN(4), float64(seed%2), sample, func(x []float64) float64 { return x[0] + sample(0) })
		for i := 0; i < data.RowCount() && seed%3 == 0; i++ {
			data.Weights = append(data.Weights, 1+math.Pow10(random.IntN(12)-3))
		}
		for _, method := range methods {
			for _, basis := range basisOptions {
				model, report := fitModel(t, data, method, basis+`,"variance_floor":%v`, float64(seed%5)*1e-6)
				mean, sd := predictData(t, model, data)
				if !allFinite(slices.Concat(mean, sd, scoreData(t, model, data), report.Trace)...) {
					t.Fatalf("seed %d, %s%s: %v ± %v", seed, method, basis, mean, sd)
				}
				if report.HeldOut != nil {
					Must(report.HeldOut.Score(t.Context(), dataset.Span{To: 1}))
				}
			}
		}
	}
}

func TestSaturatedFitIsNotCalibrated(t *testing.T) {
	for rowCount, want := range map[int]bool{5: false, 6: false, 8: true} {
		for _, method := range methods {
			_, report := fitModel(t, generateData(7, rowCount, 3, 0.01, sparseSignal), method, "")
			if (report.HeldOut != nil) != want {
				t.Errorf("%s on %d rows: calibration should be %v", method, rowCount, want)
			}
		}
	}
}

func TestHeldOutScoresMatchRefit(t *testing.T) {
	// A few weights above 1 count repetitions, and many on continuous rows count clusters, which are held out whole.
	for _, c := range []struct {
		inputs, repeatedRowCount int
		heldOutWeight            float64
	}{{4, 10, 1}, {4, 130, 3}, {maxRefitRank + 5, 10, 1}, {maxRefitRank + 5, 130, 3}} {
		inputs := c.inputs
		data := generateData(8, 520, inputs, 0.5, sparseSignal)
		data.Weights = slices.Concat(slices.Repeat([]float64{1, 3, 0.5, 1}, c.repeatedRowCount), slices.Repeat([]float64{1}, 520-4*c.repeatedRowCount))
		span, train := dataset.Span{To: 128}, *data
		model, report := fitModel(t, data, methodLeastSquares, "")
		train.Weights = slices.Concat(Map(data.Weights[:span.To], func(w float64) float64 { return max(0, w-c.heldOutWeight) }), data.Weights[span.To:])
		other, _ := fitModel(t, &train, methodLeastSquares, "")
		mean, sd := predictData(t, other, data.Slice(span))
		if inputs > maxRefitRank { // the noise is then not estimated again
			floats.Scale(math.Sqrt(other.document.NoisePrecision/model.document.NoisePrecision), sd)
		}
		for i, got := range Must(report.HeldOut.Score(t.Context(), span)).LogDensities {
			AssertNear(t, "a score", got, -math.Pow((targetColumn(data)[i]-mean[i])/sd[i], 2)/2-math.Log(sd[i]*math.Sqrt(2*math.Pi)), 1e-8)
		}
	}
}

func TestFixedPrecisionHeldOutScoresApproximateRefit(t *testing.T) {
	data, span := generateData(9, 600, 5, 0.5, sparseSignal), dataset.Span{To: 60}
	for _, method := range methods[1:] {
		t.Run(method, func(t *testing.T) {
			model, report := fitModel(t, data, method, "")
			other, _ := fitModel(t, data.Slice(dataset.Span{From: 60, To: 600}), method, "")
			mean, _ := predictData(t, other, data.Slice(span))
			for i, got := range Must(report.HeldOut.Score(t.Context(), span)).LogDensities {
				precision := model.document.NoisePrecision
				AssertNear(t, "a score", got, (math.Log(precision/2/math.Pi)-precision*math.Pow(targetColumn(data)[i]-mean[i], 2))/2, 0.06)
			}
		})
	}
}

func TestFitIsIndependentOfThreadCount(t *testing.T) {
	data := generateData(10, 3000, 140, 1, sparseSignal)
	var documents []string
	for _, threads := range []int{1, 3} {
		model, _ := Fit(parallel.WithThreads(t.Context(), threads), t, newTestTrainer, nil, data, `{"target":140,"method":"evidence"}`)
		documents = append(documents, string(Must(model.MarshalJSON())))
	}
	if documents[0] != documents[1] {
		t.Error("the documents differ")
	}
}

func TestFitStopsOnContextCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	trainer := newTestTrainer(Fields(t, `{"target":3,"tolerance":0,"max_iterations":1000000}`), nil)
	if _, _, err := trainer.Fit(ctx, generateData(11, 50, 3, 1, sparseSignal), func(models.Progress) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
