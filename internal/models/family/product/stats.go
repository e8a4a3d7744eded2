package product

import (
	"latentd/internal/models/family"
)

// factorStats holds the statistics of a list of products by factor.
type factorStats struct {
	// weights holds each component's Nₖ. A category column's counts sum to less if it has missing values.
	weights    []float64
	categories []family.SufficientStats
	// numbers is zero if there are no numeric columns.
	numbers family.SufficientStats
}

// newLayout has the weight, categoryCount counts, and the Gaussian's statistics unless numbers is nil.
func newLayout(categoryCount int, numbers family.StatsLayout) family.PrefixedLayout {
	if numbers == nil {
		numbers = family.CountLayout{}
	}
	return family.PrefixedLayout{Prefix: family.CountLayout{Length: 1 + categoryCount, WeightTerms: 1}, Inner: numbers}
}

// combine returns the statistics by component.
func (s factorStats) combine() family.SufficientStats {
	var prefixes []float64
	for k, weight := range s.weights {
		prefixes = append(prefixes, weight)
		for _, counts := range s.categories {
			prefixes = append(prefixes, counts.Values[k*counts.Layout.Size():][:counts.Layout.Size()]...)
		}
	}
	return newLayout(len(prefixes)/len(s.weights)-1, s.numbers.Layout).Combine(prefixes, s.numbers)
}

// separateStats is the inverse of factorStats.combine.
func (e *estimator) separateStats(stats family.SufficientStats) factorStats {
	prefixes, numbers := e.layout.Separate(stats)
	s := factorStats{numbers: numbers, categories: make([]family.SufficientStats, len(e.categoricals))}
	for range stats.Count() {
		s.weights, prefixes = append(s.weights, prefixes[0]), prefixes[1:]
		for i, categorical := range e.categoricals {
			layout := categorical.StatsLayout()
			s.categories[i] = family.SufficientStats{Layout: layout, Values: append(s.categories[i].Values, prefixes[:layout.Size()]...)}
			prefixes = prefixes[layout.Size():]
		}
	}
	return s
}
