package mixture

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

const gmmKind = "gmm"

// GMMFamily is the family whose distributions are Gaussian mixtures, as emitted by the states of an HMM.
type GMMFamily struct{ gaussian.Family }

// Traits implements family.Family.
func (GMMFamily) Traits() family.Traits {
	return family.Traits{Kind: gmmKind, HasCovariance: true, AllowsLags: true, IsMixture: true, SpecialCase: gaussian.Family{}}
}

// Join implements family.Family.
func (GMMFamily) Join(distributions []family.Components) (family.Components, error) {
	return family.Heterogeneous(distributions), nil
}

// emissionEstimator is the M-step of a list of mixtures, one for each state of an HMM.
type emissionEstimator struct {
	*gaussian.Estimator
	pseudocount    family.Pseudocount // on each mixture's weights
	componentCount int                // of each mixture, if support is nil
	support        [][]float64        // each initial mixture's weights, or nil
}

// Bind implements family.Family. A Gaussian in Init counts as a mixture of one.
func (GMMFamily) Bind(ctx context.Context, options family.Options, data *dataset.Data) (family.Binding, error) {
	robustScale, err := family.EstimateRobustScale(ctx, data, options.VarianceFloor)
	if err != nil {
		return family.Binding{}, err
	}
	e := &emissionEstimator{Estimator: &gaussian.Estimator{CovarianceType: options.CovarianceType, Scale: robustScale}, pseudocount: options.Pseudocount, componentCount: options.MixtureSize}
	binding := family.Binding{Estimator: e, Columns: data.Values}
	if options.Init == nil {
		return binding, nil
	}
	var init family.Heterogeneous
	for _, distribution := range family.Unpack(options.Init) {
		mixture := AsGMM(distribution)
		projected, err := e.ProjectInit(ctx, mixture.Gaussians.Distributions)
		if err != nil {
			return binding, err
		}
		init, e.support = append(init, NewGMM(mixture.Weights, e.CovarianceType, projected)), append(e.support, mixture.Weights)
	}
	binding.Init = init
	return binding, nil
}

// Initialize clusters the rows into count states, and sets each of a state's means halfway between the cluster's mean
// and a sample from the cluster.
func (e *emissionEstimator) Initialize(ctx context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	clusters, err := e.Estimator.Initialize(ctx, blocks, count, random)
	if err != nil {
		return clusters, err
	}
	distributions, err := e.EstimateGaussians(ctx, clusters.Values)
	if err != nil {
		return clusters, err
	}
	layout, sampler, sample := e.Layout(), gaussian.NewComponents(distributions, nil), make([]float64, len(e.Scale.Scales))
	var statistics []float64
	for k := range count {
		for range e.componentCount {
			statistics = append(statistics, clusters.Values[k*layout.Size():][:layout.Size()]...)
			stats := layout.At(statistics, len(statistics)/layout.Size()-1)
			stats.SetWeight(stats.Weight() / float64(e.componentCount))
			sampler.SampleRow(k, random, sample)
			for j, x := range sample {
				stats.Mean()[j] += (x - stats.Mean()[j]) / 2
			}
		}
	}
	return family.NewStats(e, statistics), nil
}

func (e *emissionEstimator) Estimate(ctx context.Context, stats family.SufficientStats) (family.Components, error) {
	statistics := stats.Values
	var mixtures family.Heterogeneous
	for len(statistics) > 0 {
		support, componentCount := family.SupportRow(e.support, len(mixtures)), e.componentCount
		if support != nil {
			componentCount = len(support)
		}
		mixtureStats := statistics[:componentCount*e.Layout().Size()]
		distributions, err := e.EstimateGaussians(ctx, mixtureStats)
		if err != nil {
			return nil, err
		}
		weights := e.pseudocount.Proportions(family.NewStats(e, mixtureStats).Weights(), support)
		mixtures, statistics = append(mixtures, NewGMM(weights, e.CovarianceType, distributions)), statistics[len(mixtureStats):]
	}
	return mixtures, nil
}

// Split splits each component of a mixture, and gives a a uniformly random 10% to 90% of its weight.
func (e *emissionEstimator) Split(mixture, all family.SufficientStats, random *rand.Rand) (a, b family.SufficientStats) {
	var firsts, seconds []family.SufficientStats
	for _, component := range mixture.Partition(mixture.Count()) {
		first, second := e.Estimator.Split(component, all, random)
		fraction := 0.1 + 0.8*random.Float64()
		firsts, seconds = append(firsts, first.Scale(2*fraction)), append(seconds, second.Scale(2*(1-fraction)))
	}
	return family.Concat(firsts...), family.Concat(seconds...)
}

// Merge concatenates the components of a and b, and merges the pair with the lowest Ward cost until a.Count() remain.
func (e *emissionEstimator) Merge(a, b family.SufficientStats) family.SufficientStats {
	layout, all := e.Layout(), family.Concat(a, b)
	for all.Count() > a.Count() {
		minLoss, pair := math.Inf(1), search.MergeCandidate{B: 1}
		for k := range all.Count() {
			for l := range k {
				first, second, distance := layout.At(all.Values, k), layout.At(all.Values, l), 0.0
				for j, scale := range e.Scale.Scales {
					z := (first.Mean()[j] - second.Mean()[j]) / scale
					distance += z * z
				}
				loss := distance / (1/first.Weight() + 1/second.Weight())
				if loss < minLoss {
					minLoss, pair = loss, search.MergeCandidate{A: l, B: k}
				}
			}
		}
		mergedIndices, _ := search.MergedIndices(all.Count(), []search.MergeCandidate{pair})
		all = search.MergeComponents(e.Estimator, all, mergedIndices)
	}
	return all
}

// DegeneracyPenalties returns, for each mixture, the sum of its components' penalties.
func (e *emissionEstimator) DegeneracyPenalties(distributions family.Components, stats family.SufficientStats) []float64 {
	all, mixtureIndices := flattenMixtures(distributions)
	penalties := make([]float64, distributions.Count())
	for i, penalty := range e.Estimator.DegeneracyPenalties(all, stats) {
		penalties[mixtureIndices[i]] += penalty
	}
	return penalties
}

func (e emissionEstimator) WithPseudocount(pseudocount family.Pseudocount) family.Estimator {
	e.pseudocount = pseudocount
	return &e
}

// flattenMixtures returns the components of all mixtures as one list, and the index of each component's mixture.
func flattenMixtures(distributions family.Components) (_ *gaussian.Components, mixtureIndices []int) {
	var all []gaussian.Distribution
	for k, distribution := range family.Unpack(distributions) {
		components := distribution.(*GMM).Gaussians.Distributions
		all, mixtureIndices = append(all, components...), append(mixtureIndices, slices.Repeat([]int{k}, len(components))...)
	}
	return gaussian.NewComponents(all, nil), mixtureIndices
}

func (e *emissionEstimator) LogPrior(distributions family.Components) (sum float64) {
	for k, distribution := range family.Unpack(distributions) {
		sum += e.pseudocount.LogDensity(distribution.(*GMM).Weights, family.SupportRow(e.support, k))
	}
	return sum
}

func (e *emissionEstimator) ParameterCount(distributions family.Components) (count int) {
	for _, distribution := range family.Unpack(distributions) {
		mixture := distribution.(*GMM)
		count += len(mixture.Weights) - 1 + e.Estimator.ParameterCount(mixture.Gaussians)
	}
	return count
}

func (e *emissionEstimator) Notes(distributions family.Components, data *dataset.Data, formatName func(int) string) []string {
	all, mixtureIndices := flattenMixtures(distributions)
	return e.Estimator.Notes(all, data, func(i int) string {
		return fmt.Sprintf("%s's %s", formatName(mixtureIndices[i]), formatComponentName(i-slices.Index(mixtureIndices, mixtureIndices[i])))
	})
}
