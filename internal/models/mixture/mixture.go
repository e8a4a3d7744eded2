// Package mixture implements finite mixtures of any distribution family, and their fits by EM and by coordinate-ascent
// variational inference (CAVI). A single distribution is fitted as a mixture of one component.
package mixture

import (
	"math/rand/v2"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Mixture is the density p(x) = Σₖ πₖ pₖ(x), where the components pₖ belong to any one family. It implements
// family.Density as a single distribution.
type Mixture struct {
	Weights    []float64
	Components family.Components
	// weighted evaluates log πₖ + log pₖ(x) for the E-step.
	weighted family.WeightedComponents
	// joint scores and samples rows. It is weighted, except in a Bayesian model, where it is the posterior predictive.
	joint   jointDensity
	sampler numeric.CategoricalSampler
}

// jointDensity is log p(x, k) for each component k.
type jointDensity interface {
	family.Density
	SampleRow(k int, random *rand.Rand, row []float64)
}

// New returns a mixture that keeps weights and components.
func New(weights []float64, components family.Components) *Mixture {
	weighted := family.WithLogWeights(components, numeric.Logs(weights))
	return &Mixture{weights, components, weighted, weighted, numeric.NewCategoricalSampler(weights)}
}

// Input implements family.Density.
func (m *Mixture) Input() dataset.InputSpec { return m.Components.Input() }

// Cost implements family.Density.
func (m *Mixture) Cost() float64 { return m.joint.Cost() }

// LogJoint sets column k of out to log p(x, k) at each row of x.
func (m *Mixture) LogJoint(out, x kernel.Panel, workspace *family.Workspace) {
	m.joint.LogDensities(out, x, workspace)
}

// LogDensities implements family.Density.
func (m *Mixture) LogDensities(out, x kernel.Panel, workspace *family.Workspace) {
	logJoint := workspace.Responsibilities.Panel(x.Rows, len(m.Weights))
	m.LogJoint(logJoint, x, workspace)
	kernel.LogSumExp(logJoint, out.Column(0), &workspace.Scratch)
}

// AddImputedMoments implements family.Density. It divides each row's weight among the components by responsibility.
func (m *Mixture) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, workspace *family.Workspace) {
	buffer := workspace.Responsibilities.Panel(x.Rows, len(m.Weights)+1)
	responsibilities := buffer.SliceColumns(0, len(m.Weights))
	m.computeResponsibilities(responsibilities, x, weights.Column(0), buffer.Column(len(m.Weights)), workspace)
	m.joint.AddImputedMoments(moments, x, responsibilities, workspace)
}

// computeResponsibilities sets column k of out to rowWeights·p(k | x), and logDensities to log p(x).
func (m *Mixture) computeResponsibilities(out, x kernel.Panel, rowWeights, logDensities []float64, workspace *family.Workspace) {
	m.LogJoint(out, x, workspace)
	family.ComputeResponsibilities(out, rowWeights, logDensities, func(k, _ int) float64 { return m.Weights[k] }, workspace)
}

// Count returns 1: as family.Components, such as the emission of an HMM state, a mixture is one distribution.
func (m *Mixture) Count() int { return 1 }

// SumsSize implements family.Accumulator.
func (m *Mixture) SumsSize() int { return m.weighted.SumsSize() }

// Accumulate implements family.Accumulator. It divides each row's weight among the components by responsibility.
func (m *Mixture) Accumulate(sums []float64, x, weights kernel.Panel, workspace *family.Workspace) {
	m.weighted.EStep(sums, x, weights.Column(0), workspace)
}

// Statistics implements family.Accumulator.
func (m *Mixture) Statistics(sums []float64) family.SufficientStats {
	return m.weighted.Statistics(sums)
}

// SampleRow implements family.Components.
func (m *Mixture) SampleRow(_ int, random *rand.Rand, row []float64) {
	m.joint.SampleRow(m.sampler.Sample(random), random, row)
}

// Moments implements family.Components.
func (m *Mixture) Moments(int) (mean, variance []float64) {
	return family.MixtureMoments(m.Components, m.Weights)
}
