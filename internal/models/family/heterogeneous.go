package family

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

// Heterogeneous implements Components for single distributions of different families, which it evaluates one at a time.
type Heterogeneous []Components

// Family implements Components.
func (h Heterogeneous) Family() Family {
	for _, candidate := range h {
		family := candidate.Family()
		isForeign := func(component Components) bool {
			return component.Family() != family && component.Family() != family.Traits().SpecialCase
		}
		if !slices.ContainsFunc(h, isForeign) {
			return family
		}
	}
	return nil
}

// CovarianceType implements Covariant with the covariance type of the first component, or "" if it has none.
func (h Heterogeneous) CovarianceType() CovarianceType {
	if covariant, ok := h[0].(Covariant); ok {
		return covariant.CovarianceType()
	}
	return ""
}

// Count implements Components.
func (h Heterogeneous) Count() int { return len(h) }

// Input implements Components.
func (h Heterogeneous) Input() dataset.InputSpec { return h[0].Input() }

// Cost implements Components.
func (h Heterogeneous) Cost() float64 { return float64(len(h)) * h[0].Cost() }

// getMaxCount returns the MaxCount of a distribution over counts, or +∞ for any other.
func getMaxCount(component Components) float64 {
	if counts, ok := component.(Counts); ok {
		return counts.MaxCount()
	}
	return math.Inf(1)
}

// Prepare implements Components. It rejects only values that are outside the support of every component.
func (h Heterogeneous) Prepare(data *dataset.Data) (Components, error) {
	widest := slices.MaxFunc(h, func(a, b Components) int { return cmp.Compare(getMaxCount(a), getMaxCount(b)) })
	_, err := widest.Prepare(data)
	return h, err
}

// LogDensities implements Components. A row outside a component's support has the log density −∞.
func (h Heterogeneous) LogDensities(out, x kernel.Panel, space *Workspace) {
	for k, component := range h {
		component.LogDensities(out.SliceColumns(k, k+1), x, space)
		maxCount := getMaxCount(component)
		if math.IsInf(maxCount, 1) {
			continue
		}
		for j := range x.Columns {
			for i, value := range x.Column(j) {
				if IsInvalidCount(value, maxCount) {
					out.Column(k)[i] = math.Inf(-1)
				}
			}
		}
	}
}

// AddImputedMoments implements Components.
func (h Heterogeneous) AddImputedMoments(moments *ImputedMoments, x, weights kernel.Panel, space *Workspace) {
	for k, component := range h {
		component.AddImputedMoments(moments, x, weights.SliceColumns(k, k+1), space)
	}
}

// SumsSize implements Components.
func (h Heterogeneous) SumsSize() (size int) {
	for _, component := range h {
		size += component.SumsSize()
	}
	return size
}

// Accumulate implements Components.
func (h Heterogeneous) Accumulate(sums []float64, x, weights kernel.Panel, space *Workspace) {
	for k, component := range h {
		component.Accumulate(sums, x, weights.SliceColumns(k, k+1), space)
		sums = sums[component.SumsSize():]
	}
}

// Statistics implements Components.
func (h Heterogeneous) Statistics(sums []float64) SufficientStats {
	stats := make([]SufficientStats, len(h))
	for k, component := range h {
		stats[k], sums = component.Statistics(sums), sums[component.SumsSize():]
	}
	return Concat(stats...)
}

// SampleRow implements Components.
func (h Heterogeneous) SampleRow(k int, random *rand.Rand, row []float64) {
	h[k].SampleRow(0, random, row)
}

// Moments implements Components.
func (h Heterogeneous) Moments(k int) (mean, variance []float64) { return h[k].Moments(0) }

// MarshalComponent implements Components.
func (h Heterogeneous) MarshalComponent(k int) ([]byte, error) { return h[k].MarshalComponent(0) }

// Select implements Components. A single component is returned as its own type.
func (h Heterogeneous) Select(indices []int) Components {
	if len(indices) == 1 {
		return h[indices[0]]
	}
	return Heterogeneous(numeric.Gather(h, indices))
}

// Marginal implements Marginalizer. Every component must implement it too.
func (h Heterogeneous) Marginal(columnCount int) Components {
	marginal := make(Heterogeneous, len(h))
	for k, component := range h {
		marginal[k] = component.(Marginalizer).Marginal(columnCount)
	}
	return marginal
}
