package discrete

import (
	"encoding/json/v2"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Poissons implements family.Components for independent counts: log p = Σⱼ xⱼ log λⱼ − λⱼ − log xⱼ!.
type Poissons struct {
	Rates        [][]float64
	affine       kernel.AffineMap
	hasLargeRate bool // true if a rate exceeds maxAffineRate
}

// maxCount is the bound up to which float64 represents every integer.
const maxCount = 1 << 53

// maxAffineRate is the rate above which the three terms of log p cancel to too few digits.
const maxAffineRate = 1e8

// NewPoissons takes ownership of rates, which has one row for each component.
func NewPoissons(rates [][]float64) *Poissons {
	affine := kernel.NewAffineMap(len(rates[0]), len(rates),
		func(k int) float64 { return -floats.Sum(rates[k]) },
		func(j, k int) float64 { return max(numeric.Log(rates[k][j]), kernel.LogZero) }) // so that 0·log 0 is 0
	return &Poissons{rates, affine, slices.ContainsFunc(rates, func(row []float64) bool { return slices.Max(row) > maxAffineRate })}
}

// MarshalComponent implements family.Components.
func (p *Poissons) MarshalComponent(k int) ([]byte, error) {
	return json.Marshal(struct {
		Kind  string    `json:"kind"`
		Rates []float64 `json:"rates"`
	}{"poisson", p.Rates[k]})
}

// Count implements family.Components.
func (p *Poissons) Count() int { return len(p.Rates) }

// Input implements family.Components.
func (p *Poissons) Input() dataset.InputSpec { return dataset.InputSpec{ColumnCount: len(p.Rates[0])} }

// Cost implements family.Components.
func (p *Poissons) Cost() float64 {
	return float64(len(p.Rates[0])*(16+len(p.Rates)))/8 + float64(len(p.Rates))
}

// Prepare implements family.Components.
func (p *Poissons) Prepare(data *dataset.Data) (family.Components, error) {
	return p, checkCounts(data, maxCount, "a Poisson model requires non-negative integers")
}

var logFactorials = func() (table [4096]float64) {
	for n := range table {
		table[n] = numeric.LogGamma(float64(n + 1))
	}
	return table
}()

// LogDensities implements family.Components.
func (p *Poissons) LogDensities(out, x kernel.Panel, space *family.Workspace) {
	if p.hasLargeRate {
		p.computeLargeRateLogDensities(out, x)
		return
	}
	x, missing := space.ZeroMissing(x)
	p.affine.Apply(out, x)
	missing.ForEach(func(row, column int) { // a count of 0 has the log probability −λ
		for k, rates := range p.Rates {
			out.Values[k*out.Stride+row] += rates[column]
		}
	})
	logBaseMeasure := space.Inner.Panel(x.Rows, 1).Column(0)
	clear(logBaseMeasure)
	for j := range x.Columns {
		for i, count := range x.Column(j) {
			if n := uint(int(count)); n < uint(len(logFactorials)) {
				logBaseMeasure[i] -= logFactorials[n]
			} else {
				logBaseMeasure[i] -= numeric.LogGamma(count + 1)
			}
		}
	}
	for k, rates := range p.Rates {
		column := out.Column(k)
		floats.Add(column, logBaseMeasure)
		if floats.Min(rates) == 0 {
			restoreInfinities(column)
		}
	}
}

// computeLargeRateLogDensities avoids cancellation with log p(x; λ) = log p(x; x) − Deviance(x, λ), the saddle-point
// form of Loader (2000).
func (p *Poissons) computeLargeRateLogDensities(out, x kernel.Panel) {
	for k := range p.Rates {
		clear(out.Column(k))
	}
	for j := range x.Columns {
		for i, count := range x.Column(j) {
			var saturatedLogProbability float64
			switch {
			case math.IsNaN(count):
				continue
			case count >= float64(len(logFactorials)): // Stirling's series
				saturatedLogProbability = -(numeric.Log2Pi+math.Log(count))/2 - 1/(12*count)
			case count > 0:
				saturatedLogProbability = count*math.Log(count) - count - logFactorials[int(count)]
			}
			for k, rates := range p.Rates {
				out.Values[k*out.Stride+i] += saturatedLogProbability - numeric.Deviance(count, rates[j], count-rates[j])
			}
		}
	}
}

// AddImputedMoments implements family.Components.
func (p *Poissons) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	addIndependentMoments(p, PoissonEntropy, moments, x, weights, space)
}

// SumsSize implements family.Components.
func (p *Poissons) SumsSize() int { return len(p.Rates) * (1 + kernel.ProductStride(len(p.Rates[0]))) }

// Accumulate implements family.Components.
func (p *Poissons) Accumulate(sums []float64, x, weights kernel.Panel, space *family.Workspace) {
	x, missing := space.ZeroMissing(x)
	missing.ForEach(func(row, column int) {
		for k, rates := range p.Rates {
			sums[len(p.Rates)+k*kernel.ProductStride(len(rates))+column] += weights.Column(k)[row] * rates[column]
		}
	})
	for k := range p.Rates {
		sums[k] += kernel.Dot(weights.Column(k), kernel.Ones)
	}
	kernel.AddProducts(sums[len(p.Rates):], weights, x)
}

// Statistics implements family.Components with each component's Σw, followed by its Σwx.
func (p *Poissons) Statistics(sums []float64) family.SufficientStats {
	var statistics []float64
	for k, rates := range p.Rates {
		weight, totals := sums[k], sums[len(p.Rates)+k*kernel.ProductStride(len(rates)):][:len(rates)]
		if weight <= family.MinWeight {
			weight, totals = family.MinWeight, floats.ScaleTo(totals, family.MinWeight, rates)
		}
		statistics = append(append(statistics, weight), totals...)
	}
	return family.SufficientStats{Layout: newPoissonLayout(len(p.Rates[0])), Values: statistics}
}

// SampleRow implements family.Components.
func (p *Poissons) SampleRow(k int, random *rand.Rand, row []float64) {
	for j, rate := range p.Rates[k] {
		row[j] = distuv.Poisson{Lambda: rate, Src: random}.Rand()
	}
}

// Moments implements family.Components.
func (p *Poissons) Moments(k int) (mean, variance []float64) { return p.Rates[k], p.Rates[k] }

// Select implements family.Components.
func (p *Poissons) Select(indices []int) family.Components {
	return NewPoissons(numeric.Gather(p.Rates, indices))
}

// PoissonEntropy returns the entropy of one column.
func PoissonEntropy(rate float64) (sum float64) {
	if rate == 0 {
		return 0
	}
	const minAsymptoticRate = 300 // above it, the asymptotic series is more accurate than the sum
	if rate > minAsymptoticRate {
		x := 1 / rate
		return (1+numeric.Log2Pi+math.Log(rate))/2 - x*(1.0/12+x*(1.0/24+x*(19.0/360+x*9.0/80)))
	}
	upperLimit := rate + 10*math.Sqrt(rate) + 20 // the tail beyond 10 standard deviations is below rounding error
	for k := 0.0; k < upperLimit; k++ {
		logProbability := k*math.Log(rate) - rate - numeric.LogGamma(k+1)
		sum -= math.Exp(logProbability) * logProbability
	}
	return sum
}

// Family implements family.Components.
func (*Poissons) Family() family.Family { return Poisson{} }

// MaxCount implements family.Counts.
func (*Poissons) MaxCount() float64 { return maxCount }
