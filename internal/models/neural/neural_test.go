package neural

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestValidationSpansAreOrderedAndCoverOneFifth(t *testing.T) {
	for _, itemCount := range []int{20, 21, 99, 1000, 54_321, 5_000_000} {
		t.Run(fmt.Sprint("items=", itemCount), func(t *testing.T) {
			for _, minSpanLength := range []int{1, 128} {
				validationCount, end := 0, 0
				for _, span := range ChooseValidationSpans(itemCount, minSpanLength) {
					if span.From < end || span.To <= span.From || span.To > itemCount {
						t.Fatalf("of %d units, span %v after %d", itemCount, span, end)
					}
					validationCount, end = validationCount+span.To-span.From, span.To
				}
				if want := min(itemCount/5, 20_000); validationCount > want || validationCount < want*3/4 || end < itemCount*3/4 {
					t.Errorf("of %d units, %d are held out, up to %d", itemCount, validationCount, end)
				}
			}
		})
	}
}

func TestAntitheticNoiseHasExactMoments(t *testing.T) {
	for _, dim := range []int{1, 2, 7, 100} {
		t.Run(fmt.Sprint("dim=", dim), func(t *testing.T) {
			sumOfSquares := 0.0
			for _, column := range NewAntitheticNoise(32, dim, 6) {
				modeltest.AssertNear(t, "sum", floats.Sum(column), 0, 1e-12)
				sumOfSquares += floats.Dot(column, column)
			}
			modeltest.AssertNear(t, "mean square", sumOfSquares/float64(64*dim), 1, 1e-12)
		})
	}
}

// trainMean fits one parameter to the examples' values by least squares.
func trainMean(t *testing.T, values []float64, examples Examples, options string) (float64, *models.Report) {
	task := &Task{Examples: examples, InitialParameters: make([]float64, 1), ParameterCount: 1, TotalWeight: 1, NewObjectiveFunc: func() ObjectiveFunc {
		return func(parameters, gradient []float64, examples []int32, _ *rand.Rand) (sum float64) {
			for _, example := range examples {
				residual := values[example] - parameters[0]
				sum -= residual * residual / 2
				if gradient != nil {
					gradient[0] += residual
				}
			}
			return sum
		}
	}}
	trained, err := modeltest.DecodeOptions(t, DefaultOptions(), options).StartRun(func(models.Progress) {}).Train(t.Context(), task)
	if err != nil {
		t.Fatal(err)
	}
	return trained.Parameters[0], trained.Report
}

func TestEarlyStoppingReturnsValidationOptimum(t *testing.T) {
	examples := Examples{Training: []int32{0}, Validation: []int32{1}}
	if best, report := trainMean(t, []float64{3, 1}, examples, `{}`); math.Abs(best-1) > 0.2 || report.Stop != models.Converged {
		t.Errorf("stopped at %v by %s", best, report.Stop)
	}
	if last, report := trainMean(t, []float64{3, 1}, examples, `{"tolerance": 0, "max_iterations": 4000}`); math.Abs(last-3) > 0.01 || report.Iterations != 4000 {
		t.Errorf("stopped at %v after %d epochs", last, report.Iterations)
	}
}

func TestTimeLimitWithoutEarlyStoppingReturnsLastAverage(t *testing.T) {
	examples := Examples{Training: make([]int32, 10_000), Validation: []int32{1}}
	last, report := trainMean(t, []float64{3, -1}, examples, `{"tolerance": 0, "epochs": 100000, "time_limit": 0.2}`)
	if report.Stop != models.TimeLimitReached || (report.Iterations > 0 && last <= 0) {
		t.Errorf("stopped at %v by %s, after %d epochs", last, report.Stop, report.Iterations)
	}
}

func TestWeightsCountAsFrequencies(t *testing.T) {
	examples, _ := SplitExamples(200, nil, func(int) bool { return true })
	examples.Weights = slices.Repeat([]float64{1, 9}, 100)
	mean, _ := trainMean(t, slices.Repeat([]float64{0, 1}, 100), examples, `{"epochs": 1000}`)
	modeltest.AssertNear(t, "mean", mean, 0.9, 0.01)
}

func TestScalingIgnoresOutlier(t *testing.T) {
	column := make([]float64, 500)
	AddNoise(column, 2, numeric.NewRandom(0, 0))
	sd := stat.PopStdDev(column, nil)
	trainingSet := modeltest.Must(NewTrainingSet(t.Context(), &dataset.Data{Values: [][]float64{append(column, 1e9)}}, ContinuousOptions{VarianceFloor: 1e-6}, nil))
	modeltest.AssertNear(t, "scale", trainingSet.Scales[0], sd, 1e-4)
	if usedCount := len(trainingSet.Training) + len(trainingSet.Validation); usedCount != 500 || len(trainingSet.notes) != 1 {
		t.Errorf("%d rows are used, with the notes %q", usedCount, trainingSet.notes)
	}
}

func TestValidationSpansContainFullWindows(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{floats.Span(make([]float64, 5000), 0, 1)}}
	options := DefaultContinuousOptions()
	options.Window = 50
	if span := modeltest.Must(NewTrainingSet(t.Context(), data, options, nil)).validationSpans[0]; span.To-span.From < 100 {
		t.Errorf("a block is %v", span)
	}
}
