package family

import (
	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/kernel"
)

// Resumable is implemented by Components whose parameters determine the sufficient statistics they were fitted to.
type Resumable interface {
	// ComputeExpectedStats returns the expected statistics of one row of component k, in the layout of its estimator.
	ComputeExpectedStats(k int, layout StatsLayout) []float64
	// ComputeDivergence returns the complete-data KL divergence of component k of other from component k.
	ComputeDivergence(k int, other Components) float64
}

// CheckResumable returns a client error unless components implements Resumable.
func CheckResumable(components Components) error {
	if _, ok := components.(Resumable); !ok || components.Family() == nil {
		return apierror.InvalidField("update", `"update" does not support emissions that are mixtures or that differ in family: refit on all rows with "init"`)
	}
	return nil
}

// History summarizes the earlier rows of an update. It is the fixed term of incremental EM (Neal and Hinton, 1998).
type History struct {
	// Counts holds the effective row count Nₖ of each component.
	Counts     []float64
	Stats      SufficientStats
	components Resumable
}

// NewHistory returns the history that binding.Init, which has passed CheckResumable, implies for the given counts.
func NewHistory(binding Binding, counts []float64) History {
	components, layout := binding.Init.(Resumable), binding.Estimator.StatsLayout()
	stats := SufficientStats{layout, make([]float64, len(counts)*layout.Size())}
	for k, count := range counts {
		layout.Scale(stats.getComponent(k), components.ComputeExpectedStats(k, layout), count)
	}
	return History{counts, stats, components}
}

// ComputePenalty returns Σₖ Nₖ KL(previousₖ ‖ componentsₖ), the decrease in the earlier rows' expected log-likelihood.
func (h History) ComputePenalty(components Components) (penalty float64) {
	for k, count := range h.Counts {
		if count > 0 {
			penalty += count * h.components.ComputeDivergence(k, components)
		}
	}
	return penalty
}

// IsRepresentative reports whether the new rows alone can calibrate the updated model, given the counts of all rows.
// Otherwise their scores would make a component that they rarely visit look anomalous.
func (h History) IsRepresentative(totalCounts []float64) bool {
	// minRowCount resolves a p-value of 1%. maxDeficit is the fraction of all rows that the batch may fail to represent.
	const minRowCount, maxDeficit = 100, 0.002
	total := floats.Sum(totalCounts)
	newTotal, deficit := total-floats.Sum(h.Counts), 0.0
	for k, count := range totalCounts {
		deficit += max(0, count/total-2*(count-h.Counts[k])/newTotal)
	}
	return newTotal >= minRowCount && deficit <= maxDeficit
}

// SampleCalibrationNote is the note on an update whose rows are not representative.
const SampleCalibrationNote = `the new rows are too few or do not represent the earlier ones, so "p_value" is calibrated on samples from the model`

// ComputeDiscreteKL returns Σ pᵢ log(pᵢ/qᵢ) over the pᵢ above MinWeight, whose qᵢ an M-step cannot round to 0.
func ComputeDiscreteKL(p, q []float64) (sum float64) {
	for i, probability := range p {
		if probability > MinWeight {
			sum += probability * kernel.LogRatio(probability, q[i])
		}
	}
	return sum
}
