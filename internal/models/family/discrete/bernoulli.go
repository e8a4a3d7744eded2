package discrete

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Bernoullis implements family.Components for independent columns of 0 and 1.
type Bernoullis struct {
	// P holds each component's probability of a 1 in each column.
	P [][]float64
	// affine maps the result of encodeIndicators to the log densities.
	affine kernel.AffineMap
}

// NewBernoullis takes ownership of p.
func NewBernoullis(p [][]float64) *Bernoullis {
	return newWeightedBernoullis(p, make([]float64, len(p)))
}

// WithLogWeights implements family.LogWeightAdder.
func (b *Bernoullis) WithLogWeights(logWeights []float64) family.WeightedComponents {
	return newWeightedBernoullis(b.P, logWeights)
}

func newWeightedBernoullis(p [][]float64, logWeights []float64) *Bernoullis {
	return &Bernoullis{p, kernel.NewAffineMap(2*len(p[0]), len(p), func(k int) float64 { return logWeights[k] }, func(i, k int) float64 {
		if i%2 == 0 {
			return max(math.Log1p(-p[k][i/2]), kernel.LogZero) // so that 0·log 0 is 0
		}
		return max(numeric.Log(p[k][i/2]), kernel.LogZero)
	})}
}

// encodeIndicators returns a panel in space whose column 2j indicates a 0 in column j of x, and whose column 2j+1
// indicates a 1. A missing value sets neither.
func encodeIndicators(x kernel.Panel, space *family.Workspace) kernel.Panel {
	indicators := space.Outer.Panel(x.Rows, 2*x.Columns)
	x, missing := space.ZeroMissing(x)
	for j := range x.Columns {
		floats.SubTo(indicators.Column(2*j), kernel.Ones[:x.Rows], x.Column(j))
		copy(indicators.Column(2*j+1), x.Column(j))
	}
	missing.ForEach(func(row, column int) { indicators.Column(2 * column)[row] = 0 })
	return indicators
}

// MarshalComponent gives "p" as a number for one column, and as a list for more.
func (b *Bernoullis) MarshalComponent(k int) ([]byte, error) {
	p, err := json.Marshal(b.P[k])
	if err != nil {
		return nil, err
	}
	if len(b.P[k]) == 1 {
		p = p[1 : len(p)-1]
	}
	return json.Marshal(struct {
		Kind string         `json:"kind"`
		P    jsontext.Value `json:"p"`
	}{"bernoulli", p})
}

// Count implements family.Components.
func (b *Bernoullis) Count() int { return len(b.P) }

// Input implements family.Components.
func (b *Bernoullis) Input() dataset.InputSpec { return dataset.InputSpec{ColumnCount: len(b.P[0])} }

// Cost implements family.Components.
func (b *Bernoullis) Cost() float64 { return float64(b.SumsSize()/4 + 2*len(b.P[0]) + 2*len(b.P)) }

// Prepare implements family.Components.
func (b *Bernoullis) Prepare(data *dataset.Data) (family.Components, error) {
	return b, checkCounts(data, 1, "a Bernoulli model requires 0 or 1")
}

// LogDensities implements family.Components.
func (b *Bernoullis) LogDensities(out, x kernel.Panel, space *family.Workspace) {
	b.evaluateIndicators(out, encodeIndicators(x, space))
}

// EStep implements family.WeightedComponents. It encodes x once.
func (b *Bernoullis) EStep(sums []float64, x kernel.Panel, rowWeights []float64, space *family.Workspace) float64 {
	indicators, responsibilities := encodeIndicators(x, space), space.Responsibilities.Panel(x.Rows, b.Count())
	b.evaluateIndicators(responsibilities, indicators)
	logLikelihood := family.NormalizeLogJoint(responsibilities, rowWeights, space)
	kernel.AddProducts(sums, responsibilities, indicators)
	return logLikelihood
}

func (b *Bernoullis) evaluateIndicators(out, indicators kernel.Panel) {
	b.affine.Apply(out, indicators)
	for k, probabilities := range b.P {
		if floats.Min(probabilities) == 0 || floats.Max(probabilities) == 1 {
			restoreInfinities(out.Column(k))
		}
	}
}

// AddImputedMoments implements family.Components.
func (b *Bernoullis) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	addIndependentMoments(b, BernoulliEntropy, moments, x, weights, space)
}

// SumsSize implements family.Components.
func (b *Bernoullis) SumsSize() int { return len(b.P) * kernel.ProductStride(2*len(b.P[0])) }

// Accumulate implements family.Components.
func (b *Bernoullis) Accumulate(sums []float64, x, weights kernel.Panel, space *family.Workspace) {
	kernel.AddProducts(sums, weights, encodeIndicators(x, space))
}

// Statistics implements family.Components with the weights of the zeros and of the ones, for each component and column.
func (b *Bernoullis) Statistics(sums []float64) family.SufficientStats {
	stats := family.SufficientStats{Layout: newBernoulliLayout(len(b.P[0]))}
	for k, probabilities := range b.P {
		counts := sums[k*kernel.ProductStride(stats.Layout.Size()):][:stats.Layout.Size()]
		for j, probability := range probabilities {
			family.KeepIfEmpty(counts[2*j:][:2], []float64{1 - probability, probability})
		}
		stats.Values = append(stats.Values, counts...)
	}
	return stats
}

// SampleRow implements family.Components.
func (b *Bernoullis) SampleRow(k int, random *rand.Rand, row []float64) {
	for j, probability := range b.P[k] {
		row[j] = 0
		if random.Float64() < probability {
			row[j] = 1
		}
	}
}

// Moments implements family.Components.
func (b *Bernoullis) Moments(k int) (mean, variance []float64) {
	for _, probability := range b.P[k] {
		variance = append(variance, probability*(1-probability))
	}
	return b.P[k], variance
}

// Select implements family.Components.
func (b *Bernoullis) Select(indices []int) family.Components {
	return NewBernoullis(numeric.Gather(b.P, indices))
}

// BernoulliEntropy returns the entropy of one column.
func BernoulliEntropy(p float64) float64 {
	if p == 0 || p == 1 {
		return 0
	}
	return -p*math.Log(p) - (1-p)*math.Log1p(-p)
}

// Family implements family.Components.
func (*Bernoullis) Family() family.Family { return Bernoulli{} }

// MaxCount implements family.Counts.
func (*Bernoullis) MaxCount() float64 { return 1 }
