package product

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// estimator is the M-step of products, which estimates each factor separately.
type estimator struct {
	columnSplit
	layout family.PrefixedLayout
	// gaussians is nil if there are no numeric columns.
	gaussians    *gaussian.Estimator
	categoricals []family.Estimator
}

func (e *estimator) StatsLayout() family.StatsLayout { return e.layout }

// Initialize separates the components in one type of column, and gives them all the overall distribution of the other
// type, because independent partitions of the two would not agree on which component is which.
func (e *estimator) Initialize(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	const categorySeedPeriod = 3 // one initialization in this many separates by category
	stats := factorStats{weights: slices.Repeat([]float64{blocks.TotalWeight / float64(count)}, count)}
	separatesByCategory := e.gaussians == nil || (e.categoricals != nil && random.IntN(categorySeedPeriod) == 0)
	if e.gaussians != nil {
		numericBlocks, err := family.NewBlocks(ctx, selectColumns(blocks.Data, e.numericColumns))
		if err != nil {
			return family.SufficientStats{}, err
		}
		clusterCount := count
		if separatesByCategory {
			clusterCount = 1
		}
		clusters, err := e.gaussians.Initialize(ctx, numericBlocks, clusterCount, random)
		if err != nil {
			return clusters, err
		}
		copyCount := count / clusterCount
		stats.numbers = family.Concat(slices.Repeat([]family.SufficientStats{clusters.Scale(1 / float64(copyCount))}, copyCount)...)
		stats.weights = stats.numbers.Weights()
	}
	var seedRows []int
	for k := 0; k < count && separatesByCategory; k++ {
		seedRows = append(seedRows, random.IntN(blocks.RowCount()))
	}
	for i, j := range e.categoryColumns {
		stats.categories = append(stats.categories, initializeCounts(e.categoricals[i], blocks, j, stats.weights, seedRows, random))
	}
	return stats.combine(), nil
}

// initializeCounts returns, for components of the given weights, the overall frequencies of a category column. Unless
// seedRows is nil, those of component k are moved a random fraction towards the category of row seedRows[k].
func initializeCounts(categorical family.Estimator, blocks *family.Blocks, column int, weights []float64, seedRows []int, random *rand.Rand) family.SufficientStats {
	const minSeedFraction, seedFractionRange = 0.3, 0.4
	// Each category starts with one row, because EM cannot leave a probability of 0.
	indices, frequencies := blocks.Data.Column(column), slices.Repeat([]float64{blocks.TotalWeight / float64(blocks.RowCount())}, categorical.StatsLayout().Size())
	for row, index := range indices {
		if !math.IsNaN(index) {
			frequencies[int(index)] += blocks.Weight(row)
		}
	}
	frequencies = numeric.Normalize(frequencies)
	var values []float64
	for k, weight := range weights {
		counts := floats.ScaleTo(make([]float64, len(frequencies)), weight, frequencies)
		if seedRows != nil && !math.IsNaN(indices[seedRows[k]]) {
			fraction := minSeedFraction + seedFractionRange*random.Float64()
			floats.Scale(1-fraction, counts)
			counts[int(indices[seedRows[k]])] += fraction * weight
		}
		values = append(values, counts...)
	}
	return family.NewStats(categorical, values)
}

func (e *estimator) Estimate(ctx context.Context, stats family.SufficientStats) (family.Components, error) {
	c, factors := &Components{columnSplit: e.columnSplit}, e.separateStats(stats)
	if e.gaussians != nil {
		distributions, err := e.gaussians.EstimateGaussians(ctx, factors.numbers.Values)
		if err != nil {
			return nil, err
		}
		c.gaussians = gaussian.NewComponents(distributions, nil)
	}
	for i, categorical := range e.categoricals {
		categoricals, err := categorical.Estimate(ctx, factors.categories[i])
		if err != nil {
			return nil, err
		}
		c.categoricals = append(c.categoricals, categoricals.(*discrete.Categoricals))
	}
	return c, nil
}

func (e *estimator) LogPrior(components family.Components) (sum float64) {
	for i, categoricals := range components.(*Components).categoricals {
		sum += e.categoricals[i].LogPrior(categoricals)
	}
	return sum
}

func (e *estimator) ParameterCount(components family.Components) (count int) {
	c := components.(*Components)
	if e.gaussians != nil {
		count = e.gaussians.ParameterCount(c.gaussians)
	}
	for i, categoricals := range c.categoricals {
		count += e.categoricals[i].ParameterCount(categoricals)
	}
	return count
}

// Split splits every factor.
func (e *estimator) Split(component, allStats family.SufficientStats, random *rand.Rand) (a, b family.SufficientStats) {
	parent := e.separateStats(component)
	first := factorStats{weights: []float64{parent.weights[0] / 2}}
	second := first
	if e.gaussians != nil {
		_, allNumbers := e.layout.Separate(allStats)
		first.numbers, second.numbers = e.gaussians.Split(parent.numbers, allNumbers, random)
	}
	for i, categorical := range e.categoricals {
		a, b = categorical.Split(parent.categories[i], parent.categories[i], random)
		first.categories, second.categories = append(first.categories, a), append(second.categories, b)
	}
	return first.combine(), second.combine()
}

func (e *estimator) SubtractFold(total, fold family.SufficientStats) family.SufficientStats {
	if e.gaussians == nil {
		return total.Subtract(fold)
	}
	return e.layout.SubtractFold(e.gaussians, total, fold)
}

func (e *estimator) DegeneracyPenalties(components family.Components, stats family.SufficientStats) []float64 {
	if e.gaussians == nil {
		return nil
	}
	_, numbers := e.layout.Separate(stats)
	return e.gaussians.DegeneracyPenalties(components.(*Components).gaussians, numbers)
}

func (e estimator) WithPseudocount(pseudocount family.Pseudocount) family.Estimator {
	e.categoricals = slices.Clone(e.categoricals)
	for i, categorical := range e.categoricals {
		e.categoricals[i] = family.WithPseudocount(categorical, pseudocount)
	}
	return &e
}

func (e *estimator) Notes(components family.Components, data *dataset.Data, formatName func(int) string) (notes []string) {
	c := components.(*Components)
	if e.gaussians != nil {
		notes = e.gaussians.Notes(c.gaussians, selectColumns(data, e.numericColumns), formatName)
	}
	for i, j := range e.categoryColumns {
		for _, note := range family.Notes(e.categoricals[i], c.categoricals[i], data, formatName) {
			notes = append(notes, fmt.Sprintf("in %s, %s", data.ColumnName(j), note))
		}
	}
	return notes
}
