package neural

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// TrainingSet is standardized real-valued data with a training and validation split. An example is a row index.
type TrainingSet struct {
	Scaling
	Examples
	// JitterSDs holds the standard deviation of the noise that training adds to each standardized column: the square root
	// of its variance floor. Without it the density would collapse onto quantized values.
	JitterSDs []float64

	data            *dataset.Data
	standardized    []float64 // standardized, row by row
	validationSpans []dataset.Span
	notes           []string
}

// NewTrainingSet splits and standardizes data. If fixedScaling is nil, it estimates the scaling from data.
func NewTrainingSet(ctx context.Context, data *dataset.Data, options ContinuousOptions, fixedScaling *Scaling) (*TrainingSet, error) {
	positiveWeightData := data.DropZeroWeightRows()
	robustScale, err := family.EstimateRobustScale(ctx, positiveWeightData, options.VarianceFloor)
	if err != nil {
		return nil, err
	}
	s := &TrainingSet{data: data, notes: robustScale.Notes, standardized: make([]float64, data.RowCount()*data.ColumnCount())}
	s.validationSpans = ChooseValidationSpans(data.RowCount(), 8*(options.Window-1))
	weights := slices.Clone(data.Weights)
	if weights == nil {
		weights = slices.Repeat([]float64{1}, data.RowCount())
	}
	if outliers := findOutlierRows(ctx, data, positiveWeightData); len(outliers) > 0 {
		for _, row := range outliers {
			weights[row] = 0
		}
		s.notes = append(s.notes, fmt.Sprintf("training skipped %d outlier rows, which lie outside the range of the other rows by more than %d times "+
			"that range", len(outliers), outlierRangeFactor))
	}
	var isSplit bool
	s.Examples, isSplit = SplitExamples(data.RowCount(), s.validationSpans, func(row int) bool { return weights[row] > 0 })
	if !isSplit {
		s.validationSpans, s.notes = nil, append(s.notes, NoValidationSetNote)
	}
	s.Weights = data.Weights
	for j, column := range data.Values {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		varianceFloor := 0.0
		if robustScale.Floors != nil {
			varianceFloor = robustScale.Floors[j]
		}
		if fixedScaling != nil {
			s.Scaling = *fixedScaling
		} else {
			s.appendColumnScaling(column, weights, robustScale.Centers[j], robustScale.Scales[j], varianceFloor)
		}
		s.JitterSDs = append(s.JitterSDs, quantize(min(math.Sqrt(varianceFloor)/s.Scales[j], 1)))
		for row, x := range column {
			s.standardized[row*data.ColumnCount()+j] = quantize(s.standardize(j, x))
		}
	}
	return s, nil
}

// quantize rounds x to a multiple of 2⁻²⁰. This removes the rounding errors caused by a change of units, which training
// would amplify.
func quantize(x float64) float64 { return math.Round(x*0x1p20) * 0x1p-20 }

// appendColumnScaling appends the weighted mean and standard deviation of column to the scaling. It computes them on (x
// − center)/scale to avoid overflow, and adds floor to the variance.
func (s *TrainingSet) appendColumnScaling(column, weights []float64, center, scale, floor float64) {
	scaled := make([]float64, len(column))
	for row, x := range column {
		if weights[row] > 0 {
			scaled[row] = (x - center) / scale
		}
	}
	mean, variance := stat.PopMeanVariance(scaled, weights)
	variance = max(variance, 0) + floor/scale/scale
	if variance == 0 || !numeric.IsFinite(variance) {
		variance = 1
	}
	s.Centers, s.Scales = append(s.Centers, center+scale*mean), append(s.Scales, scale*math.Sqrt(variance))
}

// outlierRangeFactor is the distance from a column's trimmed range, in multiples of it, beyond which a value is an
// outlier.
const outlierRangeFactor = 10

// findOutlierRows returns the indices of the positive-weight rows of data that would dominate the scale of a column.
// positiveWeightData is data without its zero-weight rows.
func findOutlierRows(ctx context.Context, data, positiveWeightData *dataset.Data) (outliers []int) {
	const minSampleSize, maxSampleSize = 20, 4096
	isOutlier, sample := make([]bool, data.RowCount()), make([]float64, min(positiveWeightData.RowCount(), maxSampleSize))
	for j := 0; j < data.ColumnCount() && len(sample) >= minSampleSize && ctx.Err() == nil; j++ {
		for i := range sample {
			sample[i] = positiveWeightData.Values[j][i*positiveWeightData.RowCount()/len(sample)]
		}
		slices.Sort(sample)
		trimCount := 1 + len(sample)/200
		low, high := sample[trimCount], sample[len(sample)-1-trimCount]
		for row, x := range data.Values[j] {
			if low < high && max(low-x, x-high) > outlierRangeFactor*(high-low) && !isOutlier[row] && (data.Weights == nil || data.Weights[row] > 0) {
				isOutlier[row], outliers = true, append(outliers, row)
			}
		}
	}
	if len(outliers) > positiveWeightData.RowCount()/10 { // over 10% of the rows are not outliers
		return nil
	}
	return outliers
}

// Row returns a standardized row.
func (s *TrainingSet) Row(example int32) []float64 {
	return s.standardized[int(example)*s.ColumnCount():][:s.ColumnCount()]
}

// LoadJittered sets the first rows of x to examples plus Gaussian noise of standard deviation JitterSDs.
func (s *TrainingSet) LoadJittered(x kernel.Panel, examples []int32, random *rand.Rand) {
	for i, example := range examples {
		for j, value := range s.Row(example) {
			x.Values[j*x.Stride+i] = value + s.JitterSDs[j]*random.NormFloat64()
		}
	}
}

// Input implements models.Trainer.
func (ContinuousOptions) Input() dataset.InputSpec { return dataset.InputSpec{AllowsWeights: true} }

// DefaultHiddenSizes returns layerCount hidden layer sizes of 2·columnCount, clamped to [64, 128].
func DefaultHiddenSizes(columnCount, layerCount int) []int {
	return slices.Repeat([]int{min(max(64, 2*columnCount), 128)}, layerCount)
}

// Fit maximizes the ELBO of model. task.InitialParameters must be the model's parameter vector, which Fit overwrites
// with the result.
func (s *TrainingSet) Fit(ctx context.Context, run Run, model models.Scorer, task Task) (*models.Report, error) {
	task.Examples, task.Objective, task.IsStochastic = s.Examples, models.ELBO, true
	task.TotalWeight, task.Offset = s.data.TotalWeight(), s.LogJacobian()
	trained, err := run.Train(ctx, &task)
	if err != nil {
		return nil, err
	}
	report := trained.Report
	copy(task.InitialParameters, trained.Parameters)
	report.Notes = s.notes
	if s.validationSpans != nil {
		report.HeldOut = NewHeldOut(model, s.data, s.validationSpans)
	}
	return report, run.SetLogLikelihood(ctx, report, func(ctx context.Context) (float64, error) {
		return s.estimateLogLikelihood(ctx, model, report)
	})
}

// estimateLogLikelihood scores the data, or a subsample of a large dataset: scoring a row costs as much as tens of
// epochs on it.
func (s *TrainingSet) estimateLogLikelihood(ctx context.Context, model models.Scorer, report *models.Report) (float64, error) {
	const maxScoredRows = 20_000
	data := s.data.DropZeroWeightRows()
	subsample := &dataset.Data{Values: data.Values, Weights: data.Weights}
	if data.RowCount() > maxScoredRows {
		subsample = &dataset.Data{Values: numeric.GatherRows(data.Values, sampleSystematic(data.RowCount(), data.Weights, maxScoredRows))}
	}
	scores, err := model.Score(ctx, subsample, models.InferenceOptions{})
	if err != nil {
		return 0, err
	}
	if data.RowCount() > maxScoredRows {
		report.Notes = append(report.Notes, fmt.Sprintf("\"log_likelihood\" is estimated from %d evenly spaced rows", maxScoredRows))
	}
	return data.TotalWeight() * stat.Mean(scores.LogDensities, subsample.Weights), nil
}

// NewScores returns the scores of independent rows. It replaces non-finite logDensities with −∞ in place.
func NewScores(data *dataset.Data, logDensities []float64) *models.Scores {
	for i, value := range logDensities {
		if !numeric.IsFinite(value) {
			logDensities[i] = math.Inf(-1)
		}
	}
	return models.NewScores(data, logDensities)
}
