package info

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// List is a categorical distribution over 0, 1, …, proportional to weights. The weights are not normalized, because the
// rounding would hide a small difference between two lists.
type List struct {
	weights []float64
	total   float64
}

// NewList validates weights as probabilities or, if normalize is true, as counts, and takes ownership of them. Error
// pointers are relative to the list.
func NewList(weights []float64, normalize bool) (*List, error) {
	total, err := sumBlocks(context.Background(), len(weights), 1, func(from, to int, _ *family.Workspace) float64 {
		for _, weight := range weights[from:to] {
			if weight < 0 {
				return math.NaN() // propagates to the total
			}
		}
		return kernel.SliceSum(weights[from:to])
	})
	switch {
	case err != nil:
		return nil, err
	case len(weights) == 0:
		return nil, apierror.InvalidValue("the list is empty: give a probability for each outcome")
	case math.IsNaN(total):
		return nil, checkNonNegative(weights)
	case total == 0:
		return nil, apierror.InvalidValue("all the values are 0: at least one outcome must be possible")
	case !normalize && math.Abs(total-1) > 1e-6:
		return nil, apierror.InvalidValue("probabilities must sum to 1 within 1e-6, and these sum to %.9g: "+
			"if they are counts, or rounded, add \"normalize\": true", total)
	case total < 1e-100 || total > 1e100: // scaling by a power of two is exact
		_, exponent := math.Frexp(floats.Max(weights))
		for i, weight := range weights {
			weights[i] = math.Ldexp(weight, -exponent)
		}
		total = kernel.SliceSum(weights)
	}
	return &List{weights, total}, nil
}

func checkNonNegative(weights []float64) error {
	if i := slices.IndexFunc(weights, func(weight float64) bool { return weight < 0 }); i >= 0 {
		return apierror.InvalidItem(i, "a probability or a count must be non-negative, not %v", weights[i])
	}
	return nil
}

// newUncheckedList is NewList for weights that need no check.
func newUncheckedList(weights []float64) *List { return &List{weights, kernel.SliceSum(weights)} }

// sumBlocks sums term over blocks of [0, n), concurrently if n is large. cost is the CPU cycles per item.
func sumBlocks(ctx context.Context, n int, cost float64, term func(from, to int, workspace *family.Workspace) float64) (float64, error) {
	blockCount := max(1, (n+kernel.SliceBlockLength-1)/kernel.SliceBlockLength)
	sums, err := family.SumBlocks(ctx, blockCount, 1, cost*float64(n), func(sums []float64, block int, workspace *family.Workspace) {
		sums[0] += term(block*kernel.SliceBlockLength, min(n, (block+1)*kernel.SliceBlockLength), workspace)
	})
	if err != nil {
		return 0, err
	}
	return sums[0], nil
}

// meanLogRatio returns E log(a/b) under p.
func (p *List) meanLogRatio(ctx context.Context, a, b []float64) (float64, error) {
	sum, err := sumBlocks(ctx, len(a), 4, func(from, to int, workspace *family.Workspace) float64 {
		return kernel.LogRatioDot(p.weights[from:to], a[from:to], b[from:to], &workspace.Scratch)
	})
	return sum / p.total, err
}

// crossEntropy returns E log(1/q) under p, for a list of the same length.
func (p *List) crossEntropy(ctx context.Context, q *List) (float64, error) {
	totals := slices.Repeat([]float64{q.total}, min(len(q.weights), kernel.SliceBlockLength))
	sum, err := sumBlocks(ctx, len(p.weights), 4, func(from, to int, workspace *family.Workspace) float64 {
		return kernel.LogRatioDot(p.weights[from:to], totals, q.weights[from:to], &workspace.Scratch)
	})
	return sum / p.total, err
}

// minDirectKL is the KL below which direct summation loses too many digits to cancellation.
const minDirectKL = 1e-3

// klDivergence returns KL(p ‖ q), for a list of the same length.
func (p *List) klDivergence(ctx context.Context, q *List) (float64, error) {
	// The direct sum is faster, but a small result suffers from cancellation. Deviances are non-negative, so they do not
	// cancel, and a rounding error in scale affects them only to second order.
	scale := q.total / p.total
	if p.isLikelyFarFrom(q, scale) {
		kl, err := p.meanLogRatio(ctx, p.weights, q.weights)
		kl += math.Log(scale)
		if err != nil || kl > minDirectKL*(1+math.Abs(math.Log(scale))) {
			return kl, err
		}
	}
	sum, err := sumBlocks(ctx, len(p.weights), 12, func(from, to int, workspace *family.Workspace) float64 {
		return numeric.SumDeviances(scale, p.weights[from:to], q.weights[from:to], &workspace.Inner)
	})
	// Exactly proportional lists have a KL of 0, despite the rounding of scale.
	if sum < 1e-30*q.total && slices.EqualFunc(p.weights, q.weights, func(a, b float64) bool { return a/p.total == b/q.total }) {
		return 0, err
	}
	return sum / q.total, err
}

// isLikelyFarFrom predicts from the first outcomes of a long list whether the KL exceeds minDirectKL.
func (p *List) isLikelyFarFrom(q *List, scale float64) bool {
	const prefixLength = 64
	if len(p.weights) <= prefixLength {
		return false
	}
	excess := 0.0
	for i, other := range q.weights[:prefixLength] {
		excess += numeric.Deviance(scale*p.weights[i], other, scale*p.weights[i]-other) - minDirectKL*other
	}
	return excess >= 0
}
