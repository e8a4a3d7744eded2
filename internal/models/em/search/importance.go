package search

import (
	"math/rand/v2"
	"sort"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/numeric"
)

// ImportanceSampler draws stratified samples in which an item's probability is its weight times its importance.
type ImportanceSampler struct {
	itemCount  int
	cumulative numeric.CategoricalSampler // or nil if the probabilities are equal
	weights    []float64                  // may be nil
}

// NewImportanceSampler overwrites logDensities. It and weights may each be nil.
func NewImportanceSampler(itemCount int, weights, logDensities []float64) ImportanceSampler {
	s := ImportanceSampler{itemCount: itemCount, weights: weights}
	if logDensities != nil {
		probabilities := computeImportances(logDensities)
		if weights != nil {
			floats.Mul(probabilities, weights)
		}
		s.cumulative = floats.CumSum(probabilities, probabilities)
	} else if weights != nil {
		s.cumulative = numeric.NewCategoricalSampler(weights)
	}
	return s
}

// recoverImportance returns an item's importance from the cumulative sums. It is at least 1, despite their rounding.
func (s ImportanceSampler) recoverImportance(item int) float64 {
	probability := s.cumulative[item]
	if item > 0 {
		probability -= s.cumulative[item-1]
	}
	if s.weights != nil {
		probability /= s.weights[item]
	}
	return max(1, probability)
}

// computeImportances overwrites logDensities with 1 + c·d², where d is the scaled distance below their lowest decile and c
// gives those items up to half of the probability.
func computeImportances(logDensities []float64) []float64 {
	const maxDistance = 30 // keeps a few extreme outliers from taking all of that half
	median, lowDecile, total := numeric.ApproximateQuantile(logDensities, 0.5), numeric.ApproximateQuantile(logDensities, 0.1), 0.0
	importances, inverseScale := logDensities, 1/(median-lowDecile+0.1)
	for i, logDensity := range logDensities {
		importances[i] = 0
		distance := min((lowDecile-logDensity)*inverseScale, maxDistance)
		if distance > 0 {
			importances[i], total = distance*distance, total+distance*distance
		}
	}
	floats.Scale(min(float64(len(importances))/total, 4), importances)
	floats.AddConst(1, importances)
	return importances
}

// Sample draws one item from each of count strata of equal probability. It returns the distinct items in order, with
// inverse-probability weights that make weighted sums unbiased.
func (s ImportanceSampler) Sample(count int, random *rand.Rand) (items []int, weights []float64) {
	total := float64(s.itemCount)
	if s.cumulative != nil {
		total = s.cumulative[s.itemCount-1]
	}
	stratumWidth, item := total/float64(count), 0
	items, weights = make([]int, 0, min(count, s.itemCount)), make([]float64, 0, min(count, s.itemCount))
	for i := range count {
		u, weight := (float64(i)+random.Float64())*stratumWidth, stratumWidth
		if s.cumulative == nil {
			item = int(min(u, total-1))
		} else {
			item = s.findItem(item, u)
			weight /= s.recoverImportance(item)
		}
		last := len(items) - 1
		if last >= 0 && items[last] == item {
			weights[last] += weight
		} else {
			items, weights = append(items, item), append(weights, weight)
		}
	}
	return items, weights
}

// findItem inverts the cumulative sums at u by exponential search from start.
func (s ImportanceSampler) findItem(start int, u float64) int {
	searchLength := 16
	for start+searchLength < s.itemCount && s.cumulative[start+searchLength] <= u {
		searchLength *= 4
	}
	return start + sort.Search(min(searchLength, s.itemCount-1-start), func(i int) bool { return s.cumulative[start+i] > u })
}
