// Package info measures information: entropy, cross-entropy, KL divergence, mutual information, perplexity and the
// ELBO. Everything is in nats. A closed form is used wherever one exists, and Monte Carlo elsewhere.
package info

import (
	"context"

	"latentd/internal/models"
)

// Distribution is a plain list of probabilities, or else a model that is both a Sampler and a Scorer.
type Distribution struct {
	List  *List
	Model models.Model
	// Columns names the model's columns, or is nil.
	Columns []string
	// IsLowerBound is true if the model's score is a lower bound on its log density.
	IsLowerBound bool
}

// DefaultSamples is the default Monte Carlo sample count, which gives a relative standard error of about 0.3%.
const DefaultSamples = 100_000

// SamplingOptions holds the options of a Monte Carlo estimate.
type SamplingOptions struct {
	Samples int
	Seed    uint64
}

// Estimate is a measure's value, which may be infinite.
type Estimate struct {
	Value float64
	// StandardError is nil if Value is exact.
	StandardError *float64
	Notes         []string
}

// comparison computes E log(1/q) under p or, if isKL, E log(p/q). Error pointers are relative to a request with "p" and "q".
type comparison struct {
	p, q *Distribution
	isKL bool
	SamplingOptions
	// columnOrder holds p's column for each of q's.
	columnOrder []int
	// stableRange is nil unless p has lags and is sampled as sequences.
	stableRange *stableRange
	notes       []string
}

// CrossEntropy returns −E log q under p. With p for q, it is p's entropy.
func CrossEntropy(ctx context.Context, p, q *Distribution, sampling SamplingOptions) (Estimate, error) {
	return (&comparison{p: p, q: q, SamplingOptions: sampling}).computeEstimate(ctx)
}

// KL returns E log(p/q) under p, which is never negative.
func KL(ctx context.Context, p, q *Distribution, sampling SamplingOptions) (Estimate, error) {
	return (&comparison{p: p, q: q, isKL: true, SamplingOptions: sampling}).computeEstimate(ctx)
}

func (c *comparison) computeEstimate(ctx context.Context) (estimate Estimate, err error) {
	if err = c.alignColumns(); err != nil {
		return estimate, err
	}
	if p, q := toProbabilityTable(c.p), toProbabilityTable(c.q); p != nil && q != nil {
		estimate.Value, err = c.compareTables(ctx, p, q)
	} else if exact := c.computeClosedForm(); exact != nil {
		estimate = *exact
	} else {
		estimate, err = c.estimateByScoring(ctx)
	}
	estimate.Notes = c.notes
	return estimate, err
}
