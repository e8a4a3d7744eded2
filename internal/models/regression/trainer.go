package regression

import (
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// Values of the "method" option.
const (
	methodLeastSquares = "least-squares"
	methodEvidence     = "evidence"
	methodVariational  = "variational"
)

type trainer struct {
	Options
	prior hyperprior
	init  *document // nil without "init"
}

// NewTrainer returns a trainer that fits a regression. init may be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	t := &trainer{Options: options, prior: options.resolvePrior()}
	if model, ok := init.(*Model); ok {
		t.init = model.document
		t.Basis, t.Degree, t.Width = t.init.Basis, t.init.Degree, t.init.Width
		if model.target.column != "" {
			t.Target = model.target
		}
	}
	return t, options.Validate(init)
}

func (t *trainer) Input() dataset.InputSpec {
	return dataset.InputSpec{Target: t.Target.column, AllowsWeights: true, AllowsCounters: true}
}

// minRows is the smallest sample that has a mean and a variance.
const minRows = 2

// minMagnitude keeps the squares of values and of their differences from underflowing.
const minMagnitude = 1e-120

func (t *trainer) Check(data *dataset.Data) error {
	r, err := t.Target.splitColumns(data)
	if err != nil {
		return err
	}
	termCount := len(r.inputs) * t.Degree
	if termCount > maxTerms {
		return apierror.InvalidField("degree", "%d inputs of degree %d make %d terms, and the limit is %d: lower \"degree\", or select fewer columns",
			len(r.inputs), t.Degree, termCount, maxTerms)
	}
	if _, err := bandwidths(t.Width).broadcastTo(len(r.inputs)); t.Width != nil && err != nil {
		return err
	}
	const maxMagnitude = 1e140 // keeps sums of squares finite
	if row := slices.IndexFunc(t.Target.values, func(y float64) bool { return math.Abs(y) > maxMagnitude }); row >= 0 {
		return apierror.InField("target", apierror.InvalidItem(row, "%v is too large to fit, as the limit is %v: rescale the target", t.Target.values[row], maxMagnitude))
	}
	if err := family.CheckMagnitudes(data); err != nil {
		return err
	}
	totalWeight := data.TotalWeight()
	if totalWeight < minRows {
		return apierror.InvalidField("data", "a regression needs at least %d rows, but the total row weight is %v: add rows", minRows, totalWeight)
	}
	for j, column := range data.Values {
		if squaresUnderflow(column) {
			return apierror.InvalidField("data", "%s has magnitudes of at most %v, whose squares underflow: rescale it", data.ColumnName(j), minMagnitude)
		}
	}
	if squaresUnderflow(r.target) {
		return apierror.InvalidField("target", "the target has magnitudes of at most %v, whose squares underflow: rescale it", minMagnitude)
	}
	return nil
}

// squaresUnderflow reports whether values has a nonzero element and no magnitude above minMagnitude.
func squaresUnderflow(values []float64) (nonzero bool) {
	for _, value := range values {
		if math.Abs(value) > minMagnitude {
			return false
		}
		nonzero = nonzero || value != 0
	}
	return nonzero
}

// EstimateMemory counts the terms × terms matrices and per-thread blocks of a fit. The model keeps one triangular matrix.
func (t *trainer) EstimateMemory(data *dataset.Data) (workingSize, parameterSize float64) {
	const matrixCount, bufferRows = 12, 4 * kernel.BlockRows
	termCount, inputCount := float64(data.ColumnCount()*max(1, t.Degree)), float64(data.ColumnCount())
	if t.Basis == basisGaussian {
		termCount = float64(min(data.RowCount(), t.maxCenters(0)))
	}
	parameterSize = termCount * termCount / 2
	if t.Basis == basisGaussian && t.Method == methodVariational {
		parameterSize /= 8 // a relevance vector machine keeps few kernels
	}
	return termCount * (matrixCount*termCount + bufferRows*float64(parallel.ThreadCount())), parameterSize + termCount*inputCount
}
