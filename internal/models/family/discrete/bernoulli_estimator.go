package discrete

import (
	"context"
	"math"
	"math/rand/v2"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Bernoulli is the family of independent columns of 0 and 1.
type Bernoulli struct{}

// Traits implements family.Family.
func (Bernoulli) Traits() family.Traits {
	return family.Traits{Kind: "bernoulli", Purpose: "Columns of 0 and 1.", HasFiniteSupport: true}
}

// Join implements family.Family.
func (Bernoulli) Join(distributions []family.Components) (family.Components, error) {
	return NewBernoullis(family.CollectFirst(distributions, func(c *Bernoullis) [][]float64 { return c.P })), nil
}

// CheckData implements family.Family.
func (Bernoulli) CheckData(_ family.Options, data *dataset.Data) error {
	_, err := new(Bernoullis).Prepare(data)
	return err
}

// ComponentSize implements family.Family.
func (Bernoulli) ComponentSize(_ family.Options, data *dataset.Data) int {
	return 2 * data.ColumnCount()
}

// Bind implements family.Family.
func (Bernoulli) Bind(ctx context.Context, options family.Options, data *dataset.Data) (family.Binding, error) {
	counts, err := newCountEstimator(ctx, options, data, newBernoulliLayout(data.ColumnCount()))
	estimator := &bernoulliEstimator{countEstimator: counts}
	estimator.init, _ = options.Init.(*Bernoullis)
	return family.Binding{Estimator: estimator, Columns: data.Values, Init: options.Init}, err
}

// newBernoulliLayout has the weights of the zeros and of the ones for each column.
func newBernoulliLayout(columnCount int) family.CountLayout {
	return family.CountLayout{Length: 2 * columnCount, WeightTerms: 2}
}

type bernoulliEstimator struct {
	countEstimator
	init *Bernoullis
}

func (e *bernoulliEstimator) Initialize(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	var statistics []float64
	err := e.forEachCluster(ctx, blocks, count, random, func(weight float64, mean []float64) {
		for _, probability := range mean {
			statistics = append(statistics, weight*max(0, 1-probability), weight*probability)
		}
	})
	return e.wrapStats(statistics), err
}

func (e *bernoulliEstimator) getSupport(k, j int) []float64 {
	if e.init == nil {
		return nil
	}
	return []float64{1 - e.init.P[k][j], e.init.P[k][j]}
}

func (e *bernoulliEstimator) Estimate(_ context.Context, stats family.SufficientStats) (family.Components, error) {
	columnCount := len(e.scales)
	p := numeric.NewColumns(stats.Count(), columnCount)
	for k := range p {
		for j := range columnCount {
			proportions := e.pseudocount.Proportions(stats.Values[2*(k*columnCount+j):][:2], e.getSupport(k, j))
			p[k][j] = proportions[1]
			if proportions[0] > 0 { // p must not round to 1 if a 0 was observed
				p[k][j] = min(proportions[1], math.Nextafter(1, 0))
			}
		}
	}
	return NewBernoullis(p), nil
}

func (e *bernoulliEstimator) LogPrior(components family.Components) (sum float64) {
	for k, probabilities := range components.(*Bernoullis).P {
		for j, probability := range probabilities {
			sum += e.pseudocount.LogDensity([]float64{1 - probability, probability}, e.getSupport(k, j))
		}
	}
	return sum
}

func (e *bernoulliEstimator) ParameterCount(components family.Components) (count int) {
	for k := range components.Count() {
		for j := range e.scales {
			count += family.CountOutcomes(2, e.getSupport(k, j)) - 1
		}
	}
	return count
}

func (e bernoulliEstimator) WithPseudocount(pseudocount family.Pseudocount) family.Estimator {
	e.pseudocount = pseudocount
	return &e
}
