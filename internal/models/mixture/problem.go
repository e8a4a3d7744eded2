package mixture

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
)

// estimate is the parameters of an EM iterate, with the effective count Nₖ that each component was fitted to.
type estimate struct {
	*Mixture
	counts []float64
}

type iterate = em.Iterate[estimate]

// problem is the E-step and the M-step of a mixture of any family. EM and CAVI differ only in method and in the
// estimator's settings.
type problem struct {
	blocks    *family.Blocks
	estimator family.Estimator
	method    method
	// describe returns the BIC and AIC of an iterate, for model selection and the fit's report.
	describe func(ctx context.Context, p *problem, current iterate) (models.Candidate, error)
}

// method is the part of the objective that differs between maximum likelihood and CAVI.
type method interface {
	objective() models.Objective
	// estimateWeights is the M-step of the weights, given each component's effective count.
	estimateWeights(counts []float64) []float64
	// computeBoundTerms returns the components that the E-step evaluates, and the penalties that the objective subtracts
	// from their log-likelihood: either one in total, or one for each component with that of the weights in the first.
	computeBoundTerms(e estimate) (components family.WeightedComponents, penalties []float64)
}

// newProblem returns the maximum-likelihood problem, or the MAP problem if objective is models.LogPosterior.
func newProblem(blocks *family.Blocks, estimator family.Estimator, objective models.Objective) *problem {
	method := maximumLikelihood{estimator: estimator, isMAP: objective == models.LogPosterior, concentration: 1}
	return &problem{blocks: blocks, estimator: estimator, method: method, describe: describeIterate}
}

// describeIterate counts K − 1 weights and the components' parameters.
func describeIterate(_ context.Context, p *problem, current iterate) (models.Candidate, error) {
	parameterCount := len(current.Parameters.Weights) - 1 + p.estimator.ParameterCount(current.Parameters.Components)
	return models.NewCandidate(current.LogLikelihood, parameterCount, p.TotalWeight()), nil
}

func (p *problem) Objective() models.Objective { return p.method.objective() }

func (p *problem) TotalWeight() float64 { return p.blocks.TotalWeight }

func (p *problem) EStep(ctx context.Context, e estimate) (iterate, error) {
	components, penalties := p.method.computeBoundTerms(e)
	logLikelihood, stats, err := family.EStepWithLabels(ctx, p.blocks, components)
	objective := logLikelihood
	for _, penalty := range penalties {
		objective -= penalty
	}
	return iterate{Parameters: e, Objective: objective, LogLikelihood: logLikelihood, Statistics: stats.Values}, err
}

func (p *problem) MStep(ctx context.Context, statistics []float64) (estimate, error) {
	stats := p.wrapStats(statistics)
	components, err := p.estimator.Estimate(ctx, stats)
	if err != nil {
		return estimate{}, err
	}
	counts := stats.Weights()
	return estimate{New(p.method.estimateWeights(counts), components), counts}, nil
}

func (p *problem) InverseStandardErrors(statistics []float64) []float64 {
	return p.wrapStats(statistics).InverseStandardErrors()
}

// wrapStats interprets the flat statistics of an iterate.
func (p *problem) wrapStats(statistics []float64) family.SufficientStats {
	return family.NewStats(p.estimator, statistics)
}

// withBlocks returns the same problem on other rows.
func (p *problem) withBlocks(blocks *family.Blocks) *problem {
	other := *p
	other.blocks = blocks
	return &other
}

// computeConditionalLogLikelihood returns the log-likelihood of the rows given their lags under joint, which is a
// distribution of rows concatenated with their lags. Without lags, that is jointLogLikelihood.
func (p *problem) computeConditionalLogLikelihood(ctx context.Context, joint family.Components, jointLogLikelihood float64) (float64, error) {
	if p.blocks.Data.Lags == 0 {
		return jointLogLikelihood, nil
	}
	labelLogLikelihood, err := p.computeLabelLogLikelihood(ctx, joint, jointLogLikelihood)
	if err != nil {
		return 0, err
	}
	logLikelihood, err := family.LogLikelihood(ctx, p.blocks, family.NewConditionalComponents(joint, p.blocks.Data.CurrentColumnCount()))
	return logLikelihood + labelLogLikelihood, err
}

// newHeldOut refits without a fold of data by one M-step from the statistics of final minus those of the fold.
// buildModel converts that estimate.
func (p *problem) newHeldOut(final iterate, data *dataset.Data, buildModel func(estimate) models.Model) *models.HeldOut {
	maxWeight := data.ComputeMaxHeldOutWeight()
	return &models.HeldOut{RefitWithoutFold: func(ctx context.Context, span dataset.Span) (models.Model, error) {
		blocks, err := p.blocks.Fold(ctx, data.PositiveWeightSpan(span), maxWeight)
		if err != nil {
			return nil, err
		}
		fold, err := p.withBlocks(blocks).EStep(ctx, final.Parameters)
		if err != nil {
			return nil, err
		}
		train := family.SubtractFold(p.estimator, p.wrapStats(final.Statistics), p.wrapStats(fold.Statistics))
		refitted, err := p.MStep(ctx, train.Values)
		if err != nil {
			return nil, err
		}
		return buildModel(refitted.dropEmptied(final.Parameters)), nil
	}}
}

// dropEmptied returns the refit e with a weight of 0 for each component of full whose rows were all in the fold. The
// subtraction leaves such a component a tiny weight, with which it would still explain the held-out rows.
func (e estimate) dropEmptied(full estimate) estimate {
	const minRemainingFraction = 1e-3
	weights := slices.Clone(e.Weights)
	for k, count := range e.counts {
		if count < minRemainingFraction*full.counts[k] {
			weights[k] = 0
		}
	}
	return estimate{New(weights, e.Components), e.counts}
}

// maximumLikelihood is the method of maximum likelihood, or of the posterior mode if isMAP is true.
type maximumLikelihood struct {
	estimator     family.Estimator
	isMAP         bool
	concentration float64   // α of the weights' symmetric Dirichlet prior; 1 is flat
	fixedWeights  []float64 // or nil
	support       []float64 // the initial weights, whose zeros are structural, or nil
}

func (m maximumLikelihood) objective() models.Objective {
	if m.isMAP {
		return models.LogPosterior
	}
	return models.LogLikelihood
}

// estimateWeights sets πₖ ∝ Nₖ + α − 1.
func (m maximumLikelihood) estimateWeights(counts []float64) []float64 {
	if m.fixedWeights != nil {
		return m.fixedWeights
	}
	return family.Pseudocount(m.concentration-1).Proportions(counts, m.support)
}

func (m maximumLikelihood) computeBoundTerms(e estimate) (family.WeightedComponents, []float64) {
	if !m.isMAP {
		return e.weighted, nil
	}
	return e.weighted, []float64{-m.estimator.LogPrior(e.Components) - family.LogDirichlet(e.Weights, m.support, m.concentration)}
}
