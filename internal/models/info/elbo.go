package info

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
)

// LatentModel is a model in which each row comes from one of several components.
type LatentModel struct {
	*mixture.Mixture
	// generic is the model if it must be prepared for data, and otherwise nil.
	generic *mixture.Generic
}

// NewLatentModel returns nil for a model that has no components.
func NewLatentModel(model models.Model) *LatentModel {
	if bayesian, ok := model.(interface{ Predictive() *mixture.GMM }); ok {
		return &LatentModel{Mixture: bayesian.Predictive().Mixture}
	}
	if generic, ok := model.(*mixture.Generic); ok {
		return &LatentModel{generic.Mixture, generic}
	}
	if m := mixture.AsGMM(getIndependentComponents(model)); m != nil {
		return &LatentModel{Mixture: m.Mixture}
	}
	return nil
}

// Check returns an error unless each row of responsibilities is a distribution over the components. Error pointers are
// relative to the matrix.
func (l *LatentModel) Check(responsibilities [][]float64) error {
	for i, row := range responsibilities {
		err := family.CheckProbabilities(row)
		if len(row) != len(l.Weights) {
			err = apierror.InvalidValue("the model has %d components and this row has %d responsibilities: give one for each", len(l.Weights), len(row))
		}
		if err != nil {
			return apierror.InItem(i, err)
		}
	}
	return nil
}

// ELBOTerms holds the decomposition LogLikelihood = ELBO + KL, with one element per row.
type ELBOTerms struct{ ELBO, KL, LogLikelihood, ExpectedLogJoint []float64 }

const elboTermCount = 4

// ELBO decomposes each row's log-likelihood into E log p(x, z) − E log q(z) and KL(q ‖ p(z|x)) (Bishop, PRML §9.4).
// q is in input order and has passed Check. A nil q means the exact posterior, for which the KL is 0.
func (l *LatentModel) ELBO(ctx context.Context, data *dataset.Data, q [][]float64) (*ELBOTerms, error) {
	if q != nil && len(q) != data.RowCount() {
		return nil, apierror.InvalidField("responsibilities", "there are %d rows of responsibilities for %d rows of data: give one for each", len(q), data.RowCount())
	}
	if q != nil && data.InputPositions != nil {
		q = numeric.Gather(q, data.InputPositions)
	}
	if l.generic != nil {
		prepared, err := l.generic.Prepare(data)
		if err != nil {
			return nil, err
		}
		l = &LatentModel{Mixture: prepared}
	}
	componentCount, results := len(l.Weights), numeric.NewColumns(elboTermCount, data.RowCount())
	err := family.ForEachBlock(ctx, data.Values, float64(componentCount*(60+data.ColumnCount())), func(from, to int, x kernel.Panel, workspace *family.Workspace) {
		logJoint, row := workspace.Densities.Panel(x.Rows, componentCount), workspace.Totals.Slice(componentCount)
		l.LogJoint(logJoint, x, workspace)
		for i := from; i < to; i++ {
			for k := range row {
				row[k] = logJoint.Column(k)[i-from]
			}
			terms := l.decomposeRow(row, family.SupportRow(q, i))
			numeric.SetRow(results, i, terms[:])
		}
	})
	return &ELBOTerms{results[0], results[1], results[2], results[3]}, err
}

// decomposeRow returns one row's ELBOTerms. It works in log space, so the KL is finite even if the posterior underflows.
func (l *LatentModel) decomposeRow(logJoint, q []float64) [elboTermCount]float64 {
	var expected, entropy, kl, sum float64
	maxLogJoint, total := floats.Max(logJoint), floats.Sum(q)
	for _, value := range logJoint {
		sum += math.Exp(value - maxLogJoint)
	}
	hasZeroDensity, logSum := math.IsInf(maxLogJoint, -1), math.Log(sum)
	if hasZeroDensity {
		logSum = 0
	}
	for k, value := range logJoint {
		logPosterior := (value - maxLogJoint) - logSum
		if hasZeroDensity { // the row has density 0, so the prior applies
			logPosterior = math.Log(l.Weights[k])
		}
		probability, logProbability := math.Exp(logPosterior), logPosterior
		if q != nil {
			probability, logProbability = q[k]/total, math.Log(q[k]/total)
			kl += computeDevianceFromLogs(probability, logProbability, logPosterior)
		}
		if probability > 0 {
			expected, entropy = expected+probability*value, entropy-probability*logProbability
		}
	}
	return [...]float64{expected + entropy, kl, maxLogJoint + logSum, expected}
}

// computeDevianceFromLogs returns q·log(q/r) − q + r. Such terms sum to the KL, and none is negative.
func computeDevianceFromLogs(q, logQ, logR float64) float64 {
	if q == 0 || logQ-logR <= -700 { // r/q would overflow
		return math.Exp(logR)
	}
	return q * computeExpRemainder(logQ-logR)
}
