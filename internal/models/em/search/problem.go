// Package search finds good local optima of an em.Problem whose model is a list of components or states. It runs
// restarts under successive halving, split-merge moves, pruning, and model-order selection by BIC, AIC or holdout.
// Large data is searched on importance-weighted subsamples.
package search

import (
	"context"
	"math/rand/v2"

	"latentd/internal/models"
	"latentd/internal/models/em"
)

// Searchable is an em.Problem with a variable number of components. Initializations and moves act on sufficient
// statistics, which leaves every constraint to the M-step.
type Searchable[P any] interface {
	em.Problem[P]
	// ComponentCount returns the number of components in parameters.
	ComponentCount(parameters P) int
	// Budget returns the search budget for componentCount components.
	Budget(componentCount int) Budget
	// Initialize returns random initial statistics for componentCount components.
	Initialize(ctx context.Context, componentCount int, random *rand.Rand) ([]float64, error)
	// Grow returns the statistics of more components: those of iterate split in two, and new ones on its least likely rows.
	Grow(ctx context.Context, iterate em.Iterate[P], random *rand.Rand) ([]float64, error)
	// MergeCandidates returns promising pairs with the loss of merging each, given that about surplus components must go.
	MergeCandidates(ctx context.Context, iterate em.Iterate[P], surplus int) ([]MergeCandidate, error)
	// Merge returns the statistics of iterate with each of the disjoint pairs merged.
	Merge(iterate em.Iterate[P], pairs []MergeCandidate) []float64
	// DegeneracyPenalties returns the log-likelihood that each component gains from having collapsed, or nil.
	DegeneracyPenalties(iterate em.Iterate[P]) []float64
	// NewSubsampler returns a source of the same problem on about rowCount rows. Unless guide is nil, it oversamples the
	// rows that are unlikely under guide, so that rare clusters are represented.
	NewSubsampler(ctx context.Context, rowCount int, guide *P) (Subsampler[P], error)
}

// Subsampler returns a problem on a random subsample of the rows.
type Subsampler[P any] func(random *rand.Rand) (Searchable[P], error)

// Selectable is a Searchable whose component count can be selected.
type Selectable[P any] interface {
	Searchable[P]
	// Describe returns the component count, log-likelihood, BIC and AIC of the model that iterate would become.
	Describe(ctx context.Context, iterate em.Iterate[P]) (models.Candidate, error)
	// SplitTrainTest returns the same problem on half of the rows, and on the other half.
	SplitTrainTest(ctx context.Context) (Selectable[P], em.Problem[P], error)
}
