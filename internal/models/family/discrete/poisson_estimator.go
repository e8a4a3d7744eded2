package discrete

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Poisson is the family of independent Poisson counts.
type Poisson struct{}

// Traits implements family.Family.
func (Poisson) Traits() family.Traits {
	return family.Traits{Kind: "poisson", Purpose: "Counts of events."}
}

// Join implements family.Family.
func (Poisson) Join(distributions []family.Components) (family.Components, error) {
	return NewPoissons(family.CollectFirst(distributions, func(c *Poissons) [][]float64 { return c.Rates })), nil
}

// CheckData implements family.Family.
func (Poisson) CheckData(_ family.Options, data *dataset.Data) error {
	_, err := new(Poissons).Prepare(data)
	return err
}

// ComponentSize implements family.Family.
func (Poisson) ComponentSize(_ family.Options, data *dataset.Data) int { return 2 * data.ColumnCount() }

// Bind implements family.Family.
func (Poisson) Bind(ctx context.Context, options family.Options, data *dataset.Data) (family.Binding, error) {
	counts, err := newCountEstimator(ctx, options, data, newPoissonLayout(data.ColumnCount()))
	estimator := &poissonEstimator{countEstimator: counts}
	if init, ok := options.Init.(*Poissons); ok {
		estimator.support = init.Rates
	}
	return family.Binding{Estimator: estimator, Columns: data.Values, Init: options.Init}, err
}

// newPoissonLayout has Σw, followed by Σwx for each column.
func newPoissonLayout(columnCount int) family.CountLayout {
	return family.CountLayout{Length: 1 + columnCount, WeightTerms: 1}
}

// poissonEstimator's pseudocount c is a Gamma(1+c, c) prior on each rate: a row of ones, with weight c.
type poissonEstimator struct {
	countEstimator
	support [][]float64
}

func (e *poissonEstimator) Initialize(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	var statistics []float64
	err := e.forEachCluster(ctx, blocks, count, random, func(weight float64, mean []float64) {
		statistics = append(append(statistics, weight), floats.ScaleTo(mean, weight, mean)...)
	})
	return e.wrapStats(statistics), err
}

func (e *poissonEstimator) isFreeParameter(k, j int) bool {
	return e.support == nil || e.support[k][j] > 0
}

func (e *poissonEstimator) Estimate(_ context.Context, stats family.SufficientStats) (family.Components, error) {
	c, columnCount := float64(e.pseudocount), len(e.scales)
	rates := numeric.NewColumns(stats.Count(), columnCount)
	for k := range rates {
		sums := stats.Values[k*(1+columnCount):]
		for j := range columnCount {
			if e.isFreeParameter(k, j) {
				rates[k][j] = min(family.PositiveRatio(sums[1+j]+c, max(sums[0]+c, family.MinWeight)), maxCount)
			}
		}
	}
	return NewPoissons(rates), nil
}

func (e *poissonEstimator) LogPrior(components family.Components) (sum float64) {
	c := float64(e.pseudocount)
	for k, rates := range components.(*Poissons).Rates {
		for j, rate := range rates {
			if c > 0 && e.isFreeParameter(k, j) {
				sum += (1+c)*math.Log(c) - numeric.LogGamma(1+c) + c*(math.Log(rate)-rate)
			}
		}
	}
	return sum
}

func (e *poissonEstimator) ParameterCount(components family.Components) int {
	return family.CountOutcomes(components.Count()*len(e.scales), slices.Concat(e.support...))
}

// Split implements family.Estimator. It shifts each rate in opposite directions in the two halves.
func (e *poissonEstimator) Split(component, _ family.SufficientStats, random *rand.Rand) (family.SufficientStats, family.SufficientStats) {
	const shiftInSDs = 0.6 // the length of the shift over all columns
	a, b := component.Scale(0.5).Values, component.Scale(0.5).Values
	for j := 1; j < len(a); j++ {
		shift := math.Copysign(min(shiftInSDs*math.Sqrt(a[0]*a[j]/float64(len(a)-1)), a[j]/2), random.NormFloat64())
		a[j], b[j] = a[j]+shift, b[j]-shift
	}
	return e.wrapStats(a), e.wrapStats(b)
}

func (e poissonEstimator) WithPseudocount(pseudocount family.Pseudocount) family.Estimator {
	e.pseudocount = pseudocount
	return &e
}
