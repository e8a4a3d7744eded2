package family

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
)

// WeightedComponents is the components of a mixture, each with its log weight added to its log density.
type WeightedComponents interface {
	Components
	// EStep adds the rows of x to sums in proportion to rowWeights and their responsibilities, and returns their
	// weighted log-likelihood.
	EStep(sums []float64, x kernel.Panel, rowWeights []float64, space *Workspace) float64
}

// LogWeightAdder is implemented by Components that fold log weights into their normalizing constants at no cost per row.
type LogWeightAdder interface {
	WithLogWeights(logWeights []float64) WeightedComponents
}

// WithLogWeights returns components with logWeights[k] added to the log density of component k.
func WithLogWeights(components Components, logWeights []float64) WeightedComponents {
	if adder, ok := components.(LogWeightAdder); ok {
		return adder.WithLogWeights(logWeights)
	}
	return weightedComponents{components, logWeights}
}

type weightedComponents struct {
	Components
	logWeights []float64
}

func (w weightedComponents) LogDensities(out, x kernel.Panel, space *Workspace) {
	w.Components.LogDensities(out, x, space)
	for k, logWeight := range w.logWeights {
		floats.AddConst(logWeight, out.Column(k))
	}
}

func (w weightedComponents) EStep(sums []float64, x kernel.Panel, rowWeights []float64, space *Workspace) float64 {
	responsibilities := space.Responsibilities.Panel(x.Rows, w.Count())
	w.LogDensities(responsibilities, x, space)
	logLikelihood := NormalizeLogJoint(responsibilities, rowWeights, space)
	w.Accumulate(sums, x, responsibilities, space)
	return logLikelihood
}

// NormalizeLogJoint replaces log p(xₙ, k) in column k of logJoint by rowWeights[n]·p(k | xₙ), and returns
// Σₙ rowWeights[n]·log p(xₙ).
func NormalizeLogJoint(logJoint kernel.Panel, rowWeights []float64, space *Workspace) (logLikelihood float64) {
	if logJoint.Columns > 1 {
		return kernel.SoftmaxTotal(logJoint, rowWeights, space.Inner.Slice(logJoint.Rows), &space.Scratch)
	}
	logLikelihood = kernel.Dot(rowWeights, logJoint.Column(0))
	copy(logJoint.Column(0), rowWeights)
	return logLikelihood
}

// EStep returns the log-likelihood and the sufficient statistics of a mixture on blocks. Each block goes from densities
// to sums while it is in cache, so the n×K matrix of responsibilities is never stored.
func EStep(ctx context.Context, blocks *Blocks, components WeightedComponents) (float64, SufficientStats, error) {
	sumsSize := components.SumsSize()
	sums, err := blocks.Sum(ctx, sumsSize+1, components.Cost(),
		func(sums []float64, _ int, x kernel.Panel, rowWeights []float64, space *Workspace) {
			sums[sumsSize] += components.EStep(sums, x, rowWeights, space)
		})
	if err != nil {
		return 0, SufficientStats{}, err
	}
	return sums[sumsSize], components.Statistics(sums), nil
}

// ComputeResponsibilities replaces logJoint as NormalizeLogJoint does, and sets computeLogDensities[n] to log p(xₙ). A row
// with probability 0 carries no information, so its responsibility for component k is prior(k, row).
func ComputeResponsibilities(logJoint kernel.Panel, rowWeights, logDensities []float64, prior func(k, row int) float64, space *Workspace) {
	kernel.Softmax(logJoint, rowWeights, logDensities, &space.Scratch)
	for row, logDensity := range logDensities {
		for k := 0; math.IsInf(logDensity, -1) && k < logJoint.Columns; k++ {
			logJoint.Column(k)[row] = rowWeights[row] * prior(k, row)
		}
	}
}
