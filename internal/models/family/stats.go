package family

import (
	"encoding/json/v2"
	"slices"
)

// MinWeight is the weight under which a component counts as empty. Below it, moments would be computed from subnormal numbers.
const MinWeight = 1e-200

// SufficientStats holds the sufficient statistics of a list of components. The statistics of disjoint sets of rows can
// be added and subtracted, so a model can be merged, updated or cross-validated without reading its rows again.
// No method modifies its receiver or its argument.
type SufficientStats struct {
	Layout StatsLayout
	// Values is the flat view, with Layout.Size() values for each component. SQUAREM extrapolates it.
	Values []float64
}

// StatsLayout implements the arithmetic of one component's statistics. Every slice has Size values.
type StatsLayout interface {
	// Size returns the number of values for one component.
	Size() int
	// Weight returns the total weight of the rows, which is the component's effective count Nₖ.
	Weight(values []float64) float64
	// Add sets out to the statistics of the rows of a and b together.
	Add(out, a, b []float64)
	// Subtract sets out to the statistics of the rows of total that are not in subset.
	Subtract(out, total, subset []float64)
	// Scale sets out to the statistics of the same rows with their weights multiplied by factor.
	Scale(out, values []float64, factor float64)
	// InverseStandardErrors sets out, which is zero, to 1 over the standard error of each statistic. It leaves 0 for
	// a count, which must stay non-negative.
	InverseStandardErrors(out, values []float64)
}

// Count returns the number of components.
func (s SufficientStats) Count() int { return len(s.Values) / s.Layout.Size() }

// getComponent returns a view of the values of component k.
func (s SufficientStats) getComponent(k int) []float64 {
	size := s.Layout.Size()
	return s.Values[k*size:][:size:size]
}

// Partition returns views of groupCount equal groups of adjacent components.
func (s SufficientStats) Partition(groupCount int) []SufficientStats {
	groups := make([]SufficientStats, 0, groupCount)
	for values := range slices.Chunk(s.Values, len(s.Values)/groupCount) {
		groups = append(groups, SufficientStats{s.Layout, values})
	}
	return groups
}

// Concat returns the components of all groups in order. The groups have one layout.
func Concat(groups ...SufficientStats) SufficientStats {
	values := make([]float64, 0, len(groups)*len(groups[0].Values))
	for _, group := range groups {
		values = append(values, group.Values...)
	}
	return SufficientStats{groups[0].Layout, values}
}

// Weights returns the effective count Nₖ of each component.
func (s SufficientStats) Weights() []float64 {
	weights := make([]float64, s.Count())
	for k := range weights {
		weights[k] = s.Layout.Weight(s.getComponent(k))
	}
	return weights
}

// mapComponents returns new statistics, of which fill sets each component k.
func (s SufficientStats) mapComponents(fill func(out []float64, k int)) SufficientStats {
	result := SufficientStats{s.Layout, make([]float64, len(s.Values))}
	for k := range s.Count() {
		fill(result.getComponent(k), k)
	}
	return result
}

// Add returns, for each component, the statistics of the rows of s and other together.
func (s SufficientStats) Add(other SufficientStats) SufficientStats {
	return s.mapComponents(func(out []float64, k int) { s.Layout.Add(out, s.getComponent(k), other.getComponent(k)) })
}

// Subtract returns, for each component, the statistics of the rows of s that are not in subset.
func (s SufficientStats) Subtract(subset SufficientStats) SufficientStats {
	return s.mapComponents(func(out []float64, k int) { s.Layout.Subtract(out, s.getComponent(k), subset.getComponent(k)) })
}

// Scale returns the statistics of the same rows with their weights multiplied by factor.
func (s SufficientStats) Scale(factor float64) SufficientStats {
	return s.mapComponents(func(out []float64, k int) { s.Layout.Scale(out, s.getComponent(k), factor) })
}

// InverseStandardErrors returns 1 over the standard error of each of Values, or 0 for a count.
func (s SufficientStats) InverseStandardErrors() []float64 {
	return s.mapComponents(func(out []float64, k int) { s.Layout.InverseStandardErrors(out, s.getComponent(k)) }).Values
}

// MarshalJSON encodes the statistics exactly, as one array for each component.
func (s SufficientStats) MarshalJSON() ([]byte, error) {
	return json.Marshal(slices.Collect(slices.Chunk(s.Values, s.Layout.Size())))
}

// UnmarshalJSON decodes the output of MarshalJSON. The caller sets Layout first.
func (s *SufficientStats) UnmarshalJSON(text []byte) error {
	var components [][]float64
	if err := json.Unmarshal(text, &components); err != nil {
		return err
	}
	s.Values = slices.Concat(components...)
	return CheckMatrixSize(components, len(components), s.Layout.Size())
}
