package family

import (
	"math/rand/v2"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
)

// Components is an immutable list of distributions over the same columns, which are evaluated together.
type Components interface {
	Density
	Accumulator
	// Family returns the family that can estimate all of the components, or nil if there is none.
	Family() Family
	// Count returns the number of components.
	Count() int
	// Prepare returns the components indexed by data's symbols, or an error for a cell outside their support.
	Prepare(data *dataset.Data) (Components, error)
	// SampleRow sets row to a sample from component k.
	SampleRow(k int, random *rand.Rand, row []float64)
	// Moments returns the mean and variance of each column under component k. For symbols, it returns their
	// probabilities and nil. The caller must not modify the results.
	Moments(k int) (mean, variance []float64)
	// MarshalComponent returns the model document of component k.
	MarshalComponent(k int) ([]byte, error)
	// Select returns the components at indices.
	Select(indices []int) Components
}

// Density evaluates a list of distributions on a block of rows x, in which NaN is a missing value.
type Density interface {
	// Input describes the columns of x.
	Input() dataset.InputSpec
	// Cost returns the approximate number of CPU cycles per row, which sizes the chunks of a parallel pass.
	Cost() float64
	// LogDensities sets column k of out to the log density of each row under component k, marginalizing missing values.
	LogDensities(out, x kernel.Panel, space *Workspace)
	// AddImputedMoments adds the conditional moments of the missing values under component k to moments, with the
	// row weights in column k of weights.
	AddImputedMoments(moments *ImputedMoments, x, weights kernel.Panel, space *Workspace)
}

// Accumulator computes sufficient statistics in two phases. Accumulate writes raw sums, which are additive across
// blocks and laid out for the SIMD kernels. Statistics converts their total.
type Accumulator interface {
	// SumsSize returns the length of sums.
	SumsSize() int
	// Accumulate adds the rows of x to the sums of each component k, with the row weights in column k of weights.
	Accumulate(sums []float64, x, weights kernel.Panel, space *Workspace)
	// Statistics converts sums, which it may overwrite. A component with zero weight gets statistics from which the
	// M-step reproduces its current parameters.
	Statistics(sums []float64) SufficientStats
}

// Symbolic is implemented by Components over one column of symbols.
type Symbolic interface {
	Components
	// SymbolVocabulary returns the symbols that samples and the probabilities of Moments are indexed by.
	SymbolVocabulary() *Vocabulary
	// UnseenProbabilities returns each component's probability of a symbol outside the vocabulary.
	UnseenProbabilities() []float64
}

// Counts is implemented by Components whose support is the integers from 0 to MaxCount.
type Counts interface {
	MaxCount() float64
}

// Metric is implemented by Components that have a better distance than the standardized difference of their Moments.
type Metric interface {
	// SquaredDistance returns the squared distance between the means of components a and b, in standard deviations.
	SquaredDistance(a, b int) float64
}

// Covariant is implemented by Components that have covariances.
type Covariant interface {
	// CovarianceType returns the constraint that the covariances satisfy.
	CovarianceType() CovarianceType
}

// Emitter is implemented by models that draw each row from one of a list of distributions: one for each hidden state
// of an HMM, or a single one if rows are independent.
type Emitter interface {
	EmissionComponents() Components
}

// SymbolNames returns the symbols that samples of components are indices into, or nil if samples are plain numbers.
func SymbolNames(components Components) []string {
	if symbolic, ok := components.(Symbolic); ok && symbolic.SymbolVocabulary().Named {
		return symbolic.SymbolVocabulary().Symbols
	}
	return nil
}

// Unpack returns each component as a separate Components. It is the inverse of Join.
func Unpack(components Components) []Components {
	distributions := make([]Components, components.Count())
	for k := range distributions {
		distributions[k] = components.Select([]int{k})
	}
	return distributions
}

// MixtureMoments returns the Moments of a mixture: mean = Σₖ wₖμₖ and variance = Σₖ wₖ(σₖ² + (μₖ − mean)²).
func MixtureMoments(components Components, weights []float64) (mean, variance []float64) {
	firstMean, firstVariance := components.Moments(0)
	mean = make([]float64, len(firstMean))
	for k, weight := range weights {
		componentMean, _ := components.Moments(k)
		for j := range mean {
			mean[j] += weight * componentMean[j]
		}
	}
	if firstVariance == nil {
		return mean, nil
	}
	variance = make([]float64, len(mean))
	for k, weight := range weights {
		componentMean, componentVariance := components.Moments(k)
		for j := range variance {
			offset := componentMean[j] - mean[j]
			variance[j] += weight*componentVariance[j] + weight*offset*offset
		}
	}
	return mean, variance
}
