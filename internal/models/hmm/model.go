// Package hmm implements the hidden Markov model: its document format, inference, and fitting by Baum–Welch.
//
// Each recursion has two implementations. The fast path is scaled forward-backward (Rabiner, 1989): it cuts the rows
// into contiguous chunks, one per SIMD lane (laneLayout), and joins them by a speculative chunked scan (parallelScan).
// Scaling needs a floor on the transition probabilities (minTransition), so the fast path checks that the floor did not
// affect its result. If it did, or if the input is short, a sequential log-space recursion runs instead.
//
// In formulas, K is the state count, T the row count and A the transition matrix.
package hmm

import (
	"math"
	"sync"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Model is a Markov chain of hidden states, each of which emits rows from its own distribution.
type Model struct {
	Initial    []float64
	Transition [][]float64
	Emissions  family.Components
	// CovarianceType is the constraint that the emissions' covariances were fitted under, or empty.
	CovarianceType family.CovarianceType
	// StartsAnywhere is true if Initial is the state occupancy, so that a stream may start at any point of the process.
	StartsAnywhere bool

	// occupancy holds the fraction of the training rows in each state. It is nil if unknown or if StartsAnywhere is set.
	occupancy     []float64
	logInitial    []float64
	incomingEdges func() [][]incomingEdge
	viterbiChain  func() *kernel.Chain // the Viterbi kernel with transitions floored at minTransition
}

// New returns a model that takes ownership of its arguments.
func New(initial []float64, transition [][]float64, emissions family.Components, covarianceType family.CovarianceType) *Model {
	m := &Model{Initial: initial, Transition: transition, Emissions: emissions, CovarianceType: covarianceType, logInitial: numeric.Logs(initial)}
	m.incomingEdges = sync.OnceValue(m.listIncomingEdges)
	m.viterbiChain = sync.OnceValue(func() *kernel.Chain { return m.newViterbiChain(math.Log(minTransition)) })
	return m
}

// StateCount returns the number of states.
func (m *Model) StateCount() int { return len(m.Initial) }

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	input := m.Emissions.Input()
	input.Ordered, input.AllowsMissing = true, true
	return input
}

// Conditional returns the model of the first currentColumnCount columns given the others. The emissions must be
// Gaussians or Gaussian mixtures.
func (m *Model) Conditional(currentColumnCount int) *Model {
	conditional := *m
	conditional.Emissions = family.NewConditionalComponents(m.Emissions, currentColumnCount)
	return &conditional
}

// EmissionComponents implements family.Emitter.
func (m *Model) EmissionComponents() family.Components { return m.Emissions }
