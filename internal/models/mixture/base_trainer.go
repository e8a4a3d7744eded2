package mixture

import (
	"cmp"
	"context"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// baseTrainer is the part of a trainer that EM and CAVI share.
type baseTrainer struct {
	CommonOptions
	init            *GMM
	covarianceTypes []family.CovarianceType // the candidates
	prior           *gaussian.PriorOptions
}

func newBaseTrainer(options CommonOptions, covarianceType family.CovarianceType, init models.Model) baseTrainer {
	t := baseTrainer{CommonOptions: options, init: findInitGMM(init)}
	if t.init != nil {
		covarianceType = t.init.covarianceType
	}
	t.covarianceTypes = cmp.Or(covarianceType, family.Full).Candidates()
	return t
}

func (t *baseTrainer) Input() dataset.InputSpec {
	return dataset.InputSpec{AllowsWeights: true, AllowsMissing: true}
}

func (t *baseTrainer) componentSize(data *dataset.Data) int {
	return gaussian.Layout{Dim: data.ColumnCount(), Diagonal: t.covarianceTypes[0].IsDiagonal()}.Size()
}

// checkData returns an error if componentCount components cannot be fitted to data.
func (t *baseTrainer) checkData(data *dataset.Data, componentCount int) error {
	if err := family.CheckMagnitudes(data); err != nil {
		return err
	}
	if err := family.CheckSize("components", componentCount*t.componentSize(data)); err != nil {
		return err
	}
	if t.prior != nil {
		return apierror.InField("prior", t.prior.Check(t.covarianceTypes[0], data.ColumnCount()))
	}
	return nil
}

// newProblems returns a problem for each covariance type, whose method the caller sets. componentCount scales the
// default prior.
func (t *baseTrainer) newProblems(ctx context.Context, data *dataset.Data, componentCount int) ([]*problem, error) {
	scale, err := family.EstimateRobustScale(ctx, data, t.VarianceFloor)
	if err != nil {
		return nil, err
	}
	blocks, err := family.NewBlocks(ctx, data)
	if err != nil {
		return nil, err
	}
	problems := make([]*problem, len(t.covarianceTypes))
	for i, covarianceType := range t.covarianceTypes {
		estimator := &gaussian.Estimator{CovarianceType: covarianceType, Scale: scale, MeanRowWeight: min(1, blocks.TotalWeight/float64(data.RowCount()))}
		if t.prior != nil {
			overall, err := gaussian.Partition(ctx, blocks, scale.Scales, [][]float64{scale.Centers}, covarianceType.IsDiagonal())
			if err != nil {
				return nil, err
			}
			estimator.Prior = t.prior.Resolve(covarianceType, scale, estimator.Layout().At(overall, 0), componentCount)
		}
		problems[i] = &problem{blocks: blocks, estimator: estimator, describe: t.describeIterate}
	}
	return problems, nil
}

// projectInit returns the initial model with the variance floor applied, and sets the fixed parameters of p's
// estimator. fixedWeights is nil unless the weights are fixed.
func (t *baseTrainer) projectInit(ctx context.Context, p *problem) (start estimate, fixedWeights []float64, err error) {
	distributions, err := p.gaussianEstimator().ProjectInit(ctx, t.init.Gaussians.Distributions)
	if err != nil {
		return start, nil, err
	}
	weights := numeric.Normalize(t.init.Weights)
	for _, weight := range weights {
		start.counts = append(start.counts, weight*p.TotalWeight())
	}
	if t.Fixed["weights"] {
		weights, fixedWeights = t.init.Weights, t.init.Weights
	}
	if t.Fixed["means"] {
		p.gaussianEstimator().FixedMeans = distributions
	}
	if t.Fixed["covariances"] {
		p.gaussianEstimator().FixedCovariances = distributions
	}
	start.Mixture = New(weights, gaussian.NewComponents(distributions, nil))
	return start, fixedWeights, nil
}

// sortComponents returns the components of e at indices, sorted by mean unless an initial model defines their order.
// The first labelCount keep their indices.
func (t *baseTrainer) sortComponents(e estimate, indices []int, labelCount int) estimate {
	if t.init == nil {
		slices.SortStableFunc(indices[labelCount:], func(a, b int) int {
			return slices.Compare(e.gaussians()[a].Mean, e.gaussians()[b].Mean)
		})
	}
	return estimate{New(numeric.Gather(e.Weights, indices), e.Components.Select(indices)), numeric.Gather(e.counts, indices)}
}

// gaussianEstimator returns the estimator of a problem that baseTrainer.newProblems created.
func (p *problem) gaussianEstimator() *gaussian.Estimator { return p.estimator.(*gaussian.Estimator) }

// gaussians returns the components of an estimate of such a problem.
func (e estimate) gaussians() []gaussian.Distribution {
	return e.Components.(*gaussian.Components).Distributions
}

// buildGMM returns an estimate of such a problem as a model.
func (p *problem) buildGMM(e estimate) *GMM {
	return &GMM{e.Mixture, e.Components.(*gaussian.Components), p.gaussianEstimator().CovarianceType}
}

// describeIterate returns the criteria of the rows given their lags, counting only the parameters that are not fixed.
func (t *baseTrainer) describeIterate(ctx context.Context, p *problem, current iterate) (models.Candidate, error) {
	model := p.buildGMM(current.Parameters)
	logLikelihood, err := p.computeConditionalLogLikelihood(ctx, model, current.LogLikelihood)
	candidate := models.NewCandidate(logLikelihood, t.countParameters(p, len(model.Weights)), p.TotalWeight())
	candidate.CovarianceType = string(model.covarianceType)
	return candidate, err
}

// countParameters returns the number of free parameters in componentCount components. One distribution of the lag
// columns is not counted, because only its differences between components affect the conditional density.
func (t *baseTrainer) countParameters(p *problem, componentCount int) (count int) {
	dim, covarianceType := p.blocks.Data.ColumnCount(), p.gaussianEstimator().CovarianceType
	lagColumnCount := dim - p.blocks.Data.CurrentColumnCount()
	for name, size := range map[string]int{
		"weights": componentCount - 1, "means": componentCount*dim - lagColumnCount,
		"covariances": covarianceType.ParameterCount(componentCount, dim) - covarianceType.LagParameterCount(1, lagColumnCount),
	} {
		if !t.Fixed[name] {
			count += size
		}
	}
	return count
}

// newHeldOut is problem.newHeldOut with the cost of a Gaussian mixture's fit.
func (t *baseTrainer) newHeldOut(p *problem, final iterate, data *dataset.Data, buildModel func(estimate) models.Model) *models.HeldOut {
	heldOut := p.newHeldOut(final, data, buildModel)
	heldOut.IsCheapFit = t.init != nil
	return heldOut
}
