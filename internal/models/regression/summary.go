package regression

import (
	"context"
	"math"
	"slices"
)

// Summary describes a regression for plots and tables.
type Summary struct {
	// Target is the index of the target column, or −1 if the target was a list. The other columns are the inputs.
	Target int
	// Centers and Bandwidths estimate, from the parameters, the midpoint and half-range of each input in the training data.
	Centers, Bandwidths []float64
	// Terms lists the terms with nonzero coefficients, in the data's units.
	Terms            []Term
	RelevanceVectors [][]float64
}

// Term is input Index raised to Power or, if Power is 0, the kernel at relevance vector Index. SD is NaN if unknown.
type Term struct {
	Index, Power    int
	Coefficient, SD float64
}

// Summary describes the model.
func (m *Model) Summary() Summary {
	d := m.document
	summary := Summary{Target: -1, Centers: make([]float64, d.Inputs), Bandwidths: make([]float64, d.Inputs), RelevanceVectors: d.RelevanceVectors}
	if m.target.column != "" {
		summary.Target, _ = m.target.findColumn(m.columnNames, d.Inputs+1)
	}
	for term, coefficient := range d.Weights.Coefficients {
		t := Term{Index: term, Coefficient: coefficient, SD: math.NaN()}
		degree := max(d.Degree, 1)
		if d.Basis != basisGaussian {
			t.Index, t.Power = term/degree, term%degree+1
		}
		if u := d.Posterior; u != nil && d.Scaled == nil {
			i, isActive := slices.BinarySearch(u.Terms, term)
			if isActive {
				t.SD = u.SD[i]
			}
			if isActive && t.Power == 1 { // the baseline's variance is σ²/n, and the slope's is σ²/(n var x)
				summary.Centers[t.Index], summary.Bandwidths[t.Index] = u.TermMeans[i], 2*math.Sqrt(u.LevelVariance)/t.SD
			}
		}
		if coefficient != 0 {
			summary.Terms = append(summary.Terms, t)
		}
	}
	for j := range d.Inputs {
		if d.Scaled != nil {
			summary.Centers[j], summary.Bandwidths[j] = d.Scaled.Origin[j], d.Scaled.Scale[j]
		} else if len(d.RelevanceVectors) > 0 {
			low, high := math.Inf(1), math.Inf(-1)
			for _, vector := range d.RelevanceVectors {
				low, high = min(low, vector[j]), max(high, vector[j])
			}
			summary.Centers[j], summary.Bandwidths[j] = low/2+high/2, high/2-low/2+d.Width[j]
		}
		if !(summary.Bandwidths[j] > 0 && summary.Bandwidths[j] < maxBandwidth) {
			summary.Bandwidths[j] = max(math.Abs(summary.Centers[j])/2, 1)
		}
	}
	return summary
}

// At returns the predictive mean and standard deviation for inputs, which has one slice per column. The mean is NaN where an input is missing.
func (m *Model) At(ctx context.Context, inputs [][]float64) (mean, sd []float64, err error) {
	return m.predictRows(ctx, inputs, true)
}
