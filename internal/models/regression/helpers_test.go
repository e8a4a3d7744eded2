package regression

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var newTestTrainer = WithDecoder(DefaultOptions(), NewTrainer)

var methods = []string{methodLeastSquares, methodEvidence, methodVariational}

// generateData returns rowCount rows of standard normal inputs, followed by the target signal(x) plus Gaussian noise.
func generateData(seed uint64, rowCount, inputCount int, noise float64, signal func(x []float64) float64) *dataset.Data {
	random := numeric.NewRandom(seed, 0)
	return generateRows(random, rowCount, inputCount, noise, func(int) float64 { return random.NormFloat64() }, signal)
}

// generateCurve returns rowCount equally spaced inputs in [−10, 10], followed by the noisy target.
func generateCurve(seed uint64, rowCount int, noise float64, signal func(x []float64) float64) *dataset.Data {
	return generateRows(numeric.NewRandom(seed, 0), rowCount, 1, noise, func(i int) float64 { return 20*float64(i)/float64(rowCount-1) - 10 }, signal)
}

func generateRows(random *rand.Rand, rowCount, inputCount int, noise float64, input func(row int) float64, signal func(x []float64) float64) *dataset.Data {
	columns, row := numeric.NewColumns(inputCount+1, rowCount), make([]float64, inputCount+1)
	for i := range rowCount {
		for j := range inputCount {
			row[j] = input(i)
		}
		row[inputCount] = signal(row[:inputCount]) + noise*random.NormFloat64()
		numeric.SetRow(columns, i, row)
	}
	return &dataset.Data{Values: columns}
}

func sparseSignal(x []float64) float64 { return 5 + 3*x[0] - 2*x[1] + x[2] }

// wavePacket oscillates around x = −5, and is nearly 0 for x > 0.
func wavePacket(x []float64) float64 {
	return 1.5 * math.Sin(2.5*x[0]) * math.Exp(-(x[0]+5)*(x[0]+5)/10)
}

func targetColumn(data *dataset.Data) []float64 { return data.Values[data.ColumnCount()-1] }

// fitModel fits the last column with extra options of the form `,"name":value`, and round-trips the model through JSON.
func fitModel(t *testing.T, data *dataset.Data, method, options string, args ...any) (*Model, *models.Report) {
	t.Helper()
	model, report := Fit(t.Context(), t, newTestTrainer, nil, data, `{"target":%d,"method":%q`+options+`}`, append([]any{data.ColumnCount() - 1, method}, args...)...)
	return decodeModel(t, "%s", Must(model.MarshalJSON())), report
}

func decodeModel(t *testing.T, format string, args ...any) *Model {
	t.Helper()
	set := Fields(t, format, args...)
	set.String("kind", "")
	model := Decode(set)
	if err := set.Done(); err != nil {
		t.Fatal(err)
	}
	return model.(*Model)
}

func predictData(t *testing.T, model *Model, data *dataset.Data) (mean, sd []float64) {
	prediction := Must(model.Predict(t.Context(), data, models.InferenceOptions{}))
	return FindSeries(prediction.Series, "mean")[0], FindSeries(prediction.Series, "sd")[0]
}

func scoreData(t *testing.T, model *Model, data *dataset.Data) []float64 {
	return Must(model.Score(t.Context(), data, models.InferenceOptions{})).LogDensities
}

// computeRMSE returns the root-mean-square error against the last column of data.
func computeRMSE(t *testing.T, model *Model, data *dataset.Data) float64 {
	mean, _ := predictData(t, model, data)
	return floats.Distance(mean, targetColumn(data), 2) / math.Sqrt(float64(len(mean)))
}

func finalBound(report *models.Report) float64 { return report.Trace[len(report.Trace)-1] }

func assertNote(t *testing.T, report *models.Report, text string) {
	t.Helper()
	if !slices.ContainsFunc(report.Notes, func(note string) bool { return strings.Contains(note, text) }) {
		t.Errorf("no note contains %q: %q", text, report.Notes)
	}
}
