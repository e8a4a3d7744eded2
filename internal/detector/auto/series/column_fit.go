package series

import (
	"math"
	"strconv"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// columnFit is the work of fitting one column.
type columnFit struct {
	*column
	model   *Model
	history *history
	name    string
	// outlierLimit is the number of standard deviations beyond which a value does not count toward a scale.
	outlierLimit float64
	// values holds the transformed readings less their held-out seasonal parts, which seasonal holds for the recent rows.
	values, seasonal []float64
	seasonFits       []*seasonFit
	sequenceMeans    []float64

	// The results. features covers the recent rows, and is NaN where they have no residual.
	state    columnState
	profiles []float32
	features [][]float64
	steps    []models.PipelineStep
	// sequenceLevels holds the last level of each sequence.
	sequenceLevels []float64
}

func (m *Model) fitColumn(data *dataset.Data, index int, h *history, options Options) *columnFit {
	f := &columnFit{column: &m.Baselines[index], model: m, history: h, name: getColumnName(data, index)}
	// In a wide table, spikes count toward a column's scale, so that the spikiest columns do not mask the others.
	f.outlierLimit = grossOutlierZ * m.getRelativeWidth()
	if options.Transforms != nil {
		f.Transform = options.Transforms[index]
	}
	reason := f.chooseTransform(data.Values[index], h)
	if f.Transform != None {
		f.addStep("transform", string(f.Transform), reason)
	}
	f.transformReadings(data.Values[index])
	f.seasonal = make([]float64, len(f.values)-h.firstRecent)
	f.chooseSeasons(options.Seasons)
	f.estimateFirstScale()
	f.chooseGain(options)
	f.fitFeatures()
	for _, fit := range f.seasonFits {
		for _, knot := range fit.profile {
			f.profiles = append(f.profiles, roundKnot(knot/f.MinScale))
		}
	}
	f.values, f.seasonFits = nil, nil
	return f
}

// getColumnName returns the name of a column, or else its index.
func getColumnName(data *dataset.Data, index int) string {
	if data.Columns == nil {
		return strconv.Itoa(index)
	}
	return data.Columns[index]
}

func (f *columnFit) addStep(step, choice, reason string) {
	f.steps = append(f.steps, models.PipelineStep{Step: step, Column: f.name, Choice: choice, Reason: reason})
}

// transformReadings sets f.values, and the last reading of f.state. An angle is unwrapped along its recent mean.
func (f *columnFit) transformReadings(readings []float64) {
	const unwrapGain = 0.25
	f.values = make([]float64, len(readings))
	last, stepCount, angle := math.NaN(), 0.0, math.NaN()
	for row, reading := range readings {
		if f.history.startsSequence(row) {
			last = math.NaN()
		}
		stepCount += f.history.steps[row]
		f.values[row] = f.applyTransform(reading, last, stepCount)
		if math.IsNaN(reading) {
			continue
		}
		last, stepCount = reading, 0
		if f.Transform == Circular && !math.IsNaN(angle) {
			f.values[row] = angle + f.computeResidual(reading, angle)
			angle += unwrapGain * (f.values[row] - angle)
		} else {
			angle = reading
		}
	}
	f.state.last, f.state.lastClock = last, f.history.lastClock-stepCount
}
