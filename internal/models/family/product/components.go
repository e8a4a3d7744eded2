// Package product is the family for tables of mixed column types: a Gaussian over the numeric columns, times an
// independent categorical distribution for each category column. A mixture of products without numeric columns is a
// latent class model.
package product

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
)

// columnSplit divides the columns by type.
type columnSplit struct {
	isCategory []bool
	// numericColumns and categoryColumns hold increasing column indices.
	numericColumns, categoryColumns []int
}

func newColumnSplit(isCategory []bool) columnSplit {
	split := columnSplit{isCategory: isCategory}
	for j := range isCategory {
		if isCategory[j] {
			split.categoryColumns = append(split.categoryColumns, j)
		} else {
			split.numericColumns = append(split.numericColumns, j)
		}
	}
	return split
}

// Components implements family.Components for products.
type Components struct {
	columnSplit
	// gaussians is nil if there are no numeric columns.
	gaussians *gaussian.Components
	// categoricals has an element for each of categoryColumns.
	categoricals []*discrete.Categoricals
}

// Family implements family.Components.
func (*Components) Family() family.Family { return Family{} }

// Count implements family.Components.
func (c *Components) Count() int {
	if c.gaussians != nil {
		return c.gaussians.Count()
	}
	return c.categoricals[0].Count()
}

// Input implements family.Components.
func (c *Components) Input() dataset.InputSpec {
	input := dataset.InputSpec{Type: dataset.Mixed, ColumnCount: len(c.isCategory), IsCategory: c.isCategory, AllowsMissing: true}
	if c.gaussians == nil {
		input.Type = dataset.Categories
	}
	return input
}

// Cost implements family.Components.
func (c *Components) Cost() float64 {
	const cyclesPerLookup = 2
	cost := float64(cyclesPerLookup * c.Count() * len(c.categoricals))
	if c.gaussians != nil {
		cost += c.gaussians.Cost()
	}
	return cost
}

// CovarianceType implements family.Covariant. It returns "" if there are no numeric columns.
func (c *Components) CovarianceType() family.CovarianceType {
	if c.gaussians == nil {
		return ""
	}
	return c.gaussians.CovarianceType()
}

// CategoryDistributions implements family.Categorized.
func (c *Components) CategoryDistributions() []family.Symbolic {
	distributions := make([]family.Symbolic, len(c.isCategory))
	for i, j := range c.categoryColumns {
		distributions[j] = c.categoricals[i]
	}
	return distributions
}

// Prepare implements family.Components.
func (c *Components) Prepare(data *dataset.Data) (family.Components, error) {
	for j, isCategory := range findCategoryColumns(data) {
		if isCategory != c.isCategory[j] {
			return nil, apierror.InvalidValue("%s has the type %q in the data and %q in the model: correct \"types\"",
				data.ColumnName(j), describeType(isCategory), describeType(c.isCategory[j]))
		}
	}
	prepared := &Components{columnSplit: c.columnSplit, gaussians: c.gaussians}
	for i, j := range c.categoryColumns {
		categoricals, err := c.categoricals[i].Prepare(selectSymbols(data, j))
		if err != nil {
			return nil, err
		}
		prepared.categoricals = append(prepared.categoricals, categoricals.(*discrete.Categoricals))
	}
	return prepared, nil
}

func describeType(isCategory bool) dataset.ColumnType {
	if isCategory {
		return dataset.CategoryColumn
	}
	return dataset.NumberColumn
}

// Select implements family.Components.
func (c *Components) Select(indices []int) family.Components {
	selected := &Components{columnSplit: c.columnSplit}
	if c.gaussians != nil {
		selected.gaussians = c.gaussians.Select(indices).(*gaussian.Components)
	}
	for _, categoricals := range c.categoricals {
		selected.categoricals = append(selected.categoricals, categoricals.Select(indices).(*discrete.Categoricals))
	}
	return selected
}

// gatherNumericColumns returns the numeric columns of x, which it copies to space unless they are adjacent.
func (s columnSplit) gatherNumericColumns(x kernel.Panel, space *family.Workspace) kernel.Panel {
	first, count := s.numericColumns[0], len(s.numericColumns)
	if s.numericColumns[count-1] == first+count-1 {
		return x.SliceColumns(first, first+count)
	}
	numbers := space.Outer.Panel(x.Rows, count)
	for i, j := range s.numericColumns {
		copy(numbers.Column(i), x.Column(j))
	}
	return numbers
}

// LogDensities implements family.Components.
func (c *Components) LogDensities(out, x kernel.Panel, space *family.Workspace) {
	if c.gaussians != nil {
		c.gaussians.LogDensities(out, c.gatherNumericColumns(x, space), space)
	} else {
		for k := range out.Columns {
			clear(out.Column(k))
		}
	}
	for i, j := range c.categoryColumns {
		c.categoricals[i].AddLogDensities(out, x.SliceColumns(j, j+1))
	}
}

// AddImputedMoments implements family.Components. A missing category has a correction, but no moments.
func (c *Components) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	if c.gaussians != nil {
		c.gaussians.AddImputedMoments(moments.SelectColumns(c.numericColumns), c.gatherNumericColumns(x, space), weights, space)
	}
	for i, j := range c.categoryColumns {
		if !family.HasMissing(x.SliceColumns(j, j+1)) {
			continue
		}
		for k, probabilities := range c.categoricals[i].Probabilities {
			entropy := stat.Entropy(probabilities)
			for row, index := range x.Column(j) {
				if math.IsNaN(index) {
					moments.Corrections[row] -= weights.Column(k)[row] * entropy
				}
			}
		}
	}
}

// SumsSize implements family.Components. The sums are each component's weight, and then those of each factor.
func (c *Components) SumsSize() int {
	size := c.Count()
	for _, categoricals := range c.categoricals {
		size += categoricals.SumsSize()
	}
	if c.gaussians != nil {
		size += c.gaussians.SumsSize()
	}
	return size
}

// Accumulate implements family.Components.
func (c *Components) Accumulate(sums []float64, x, weights kernel.Panel, space *family.Workspace) {
	for k := range c.Count() {
		sums[k] += kernel.Dot(weights.Column(k), kernel.Ones)
	}
	sums = sums[c.Count():]
	for i, j := range c.categoryColumns {
		c.categoricals[i].Accumulate(sums, x.SliceColumns(j, j+1), weights, space)
		sums = sums[c.categoricals[i].SumsSize():]
	}
	if c.gaussians != nil {
		c.gaussians.Accumulate(sums, c.gatherNumericColumns(x, space), weights, space)
	}
}

// Statistics implements family.Components.
func (c *Components) Statistics(sums []float64) family.SufficientStats {
	stats := factorStats{weights: sums[:c.Count()]}
	sums = sums[c.Count():]
	for _, categoricals := range c.categoricals {
		stats.categories, sums = append(stats.categories, categoricals.Statistics(sums)), sums[categoricals.SumsSize():]
	}
	if c.gaussians != nil {
		stats.numbers = c.gaussians.Statistics(sums)
	}
	return stats.combine()
}

// SampleRow implements family.Components.
func (c *Components) SampleRow(k int, random *rand.Rand, row []float64) {
	if c.gaussians != nil {
		c.gaussians.SampleRow(k, random, row[:len(c.numericColumns)])
		for i, j := range slices.Backward(c.numericColumns) { // j ≥ i, so no value is overwritten before it moves
			row[j] = row[i]
		}
	}
	for i, j := range c.categoryColumns {
		c.categoricals[i].SampleRow(k, random, row[j:])
	}
}

// Moments implements family.Components. Those of a category column are the moments of its index.
func (c *Components) Moments(k int) (mean, variance []float64) {
	mean, variance = make([]float64, len(c.isCategory)), make([]float64, len(c.isCategory))
	for i, j := range c.numericColumns {
		mean[j], variance[j] = c.gaussians.Distributions[k].Mean[i], c.gaussians.Distributions[k].Variance(i)
	}
	for i, j := range c.categoryColumns {
		probabilities := c.categoricals[i].Probabilities[k]
		for index, p := range probabilities {
			mean[j] += p * float64(index)
		}
		for index, p := range probabilities {
			variance[j] += p * (float64(index) - mean[j]) * (float64(index) - mean[j])
		}
	}
	return mean, variance
}

// SquaredDistance implements family.Metric. Each category column adds the χ² distance Σ (p − q)²/(p + q).
func (c *Components) SquaredDistance(a, b int) (sum float64) {
	if c.gaussians != nil {
		sum = c.gaussians.SquaredDistance(a, b)
	}
	for _, categoricals := range c.categoricals {
		for index, p := range categoricals.Probabilities[a] {
			q := categoricals.Probabilities[b][index]
			sum += (p - q) * (p - q) / (p + q + family.MinWeight)
		}
	}
	return sum
}
