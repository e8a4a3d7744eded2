package detector_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// generator simulates normal data with correlated columns. A zero field disables its effect.
type generator struct {
	columnCount        int
	degreesOfFreedom   float64 // of Student-t noise
	autocorrelation    float64 // the AR(1) coefficient
	stayProbability    float64 // of remaining in the current one of two modes
	missingProbability float64 // of each cell
	roundingStep       float64 // values are rounded to its multiples
}

func (s generator) generateRows(rows int, random *rand.Rand) *dataset.Data {
	data, hidden, mode := &dataset.Data{Values: numeric.NewColumns(s.columnCount, rows)}, make([]float64, s.columnCount), 0.0
	for i := -100; i < rows; i++ {
		scale, shared := 1.0, random.NormFloat64()
		if s.degreesOfFreedom > 0 {
			scale = math.Sqrt(s.degreesOfFreedom / distuv.ChiSquared{K: s.degreesOfFreedom, Src: random}.Rand())
		}
		if s.stayProbability > 0 && random.Float64() > s.stayProbability {
			mode = 12 - mode
		}
		for j := range hidden {
			hidden[j] = s.autocorrelation*hidden[j] + scale*(shared+random.NormFloat64())
			value := hidden[j] + mode*float64(1-j%2)
			if s.roundingStep > 0 {
				value = math.Round(value/s.roundingStep) * s.roundingStep
			}
			data.Values[j][max(i, 0)] = value * float64(1+j)
		}
	}
	if s.missingProbability > 0 {
		return catalogtest.WithMissingValues(data, s.missingProbability, random)
	}
	return data
}

// calibrationCase is a fit to generated rows.
type calibrationCase struct {
	name, kind, options string
	rows                int
	generator
}

// measureAlarmRatios fits once and returns, for each nominal rate, the observed rate on testData divided by it.
func (c calibrationCase) measureAlarmRatios(t *testing.T, seed uint64, testData *dataset.Data, rates ...float64) (ratios []float64) {
	model, _ := catalogtest.Fit(t, c.kind, c.options, c.generateRows(c.rows, numeric.NewRandom(seed, 1)))
	pValues := catalogtest.Call(t, "score", model, `"fields": ["p_value"]`, testData).FindColumn("p_value")
	scoredCount := len(pValues) - floats.Count(math.IsNaN, pValues)
	for _, rate := range rates {
		ratios = append(ratios, float64(floats.Count(func(p float64) bool { return p <= rate }, pValues))/float64(scoredCount)/rate)
	}
	return ratios
}
