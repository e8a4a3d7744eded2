package numeric

import (
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// NewRandom returns the generator for one stream of seed. Tasks that may run in any order each use a separate stream.
func NewRandom(seed, stream uint64) *rand.Rand {
	// PCG's first outputs are correlated for adjacent seeds, so the seeds are hashed by odd multipliers.
	return rand.New(rand.NewPCG((seed+1)*0x9e3779b97f4a7c15, (stream+1)*0xbf58476d1ce4e5b9))
}

// CategoricalSampler holds cumulative weights, from which it samples indices by inverse transform sampling.
type CategoricalSampler []float64

// NewCategoricalSampler returns a sampler for weights, which are non-negative and not all 0.
func NewCategoricalSampler(weights []float64) CategoricalSampler {
	return floats.CumSum(slices.Clone(weights), weights)
}

// NewCategoricalSamplers returns a sampler for each row of weights.
func NewCategoricalSamplers(weights [][]float64) []CategoricalSampler {
	samplers := make([]CategoricalSampler, len(weights))
	for i, rowWeights := range weights {
		samplers[i] = NewCategoricalSampler(rowWeights)
	}
	return samplers
}

// Sample returns an index with probability proportional to its weight.
func (s CategoricalSampler) Sample(random *rand.Rand) int {
	u := random.Float64() * s[len(s)-1]
	return sort.Search(len(s)-1, func(i int) bool { return s[i] > u })
}
