package regression

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

// sequentialUpdater performs one pass of fast marginal likelihood maximization (Tipping and Faul, 2003): it adds,
// removes or re-estimates each term at most once, using the exact gain of each change.
//
// It represents T, the matrix βΦᵀΦ (with y as a last column) after the sweep operator is applied to the active terms.
// For an active term, Tⱼⱼ = −Σⱼⱼ and Tⱼy = μⱼ; for an inactive term they are s and q. Each change is the rank-one update
// T −= ccᵀ/pivot, where c is the term's column. Columns are computed on demand from the factor and the earlier updates.
type sequentialUpdater struct {
	ardLearner
	beta float64
	// columns lists the varying terms, then the target. The slices below use the same indices.
	columns                []int
	alpha                  []float64 // +∞ for an inactive term
	swept, changed         []bool
	diagonal, targetColumn []float64 // Tⱼⱼ and Tⱼy
	minSparsity            []float64 // the s below which a term is numerically dependent on the active terms

	vectors                  kernel.Panel // T is βΦᵀΦ among unswept terms, minus Σₜ vₜvₜᵀ/pivotₜ; row t holds vₜ
	pivots                   []float64
	activeCount, changeCount int
	columnBuffer, scratch    []float64 // result and scratch of computeColumn
}

func newSequentialUpdater(ctx context.Context, r ardLearner, p *posterior) (*sequentialUpdater, error) {
	columnCount, activeCount := len(r.varyingTerms)+1, len(p.terms)
	u := &sequentialUpdater{
		ardLearner: r, beta: p.beta, columns: append(slices.Clip(r.varyingTerms), r.targetIndex()), activeCount: activeCount,
		alpha: slices.Repeat([]float64{math.Inf(1)}, columnCount-1), swept: make([]bool, columnCount), changed: make([]bool, columnCount),
		diagonal: make([]float64, columnCount), targetColumn: make([]float64, columnCount), minSparsity: make([]float64, columnCount),
		vectors: kernel.NewPanel(activeCount+max(kernel.Lanes/2, min(activeCount, 256)), columnCount), pivots: slices.Repeat([]float64{1}, activeCount),
		columnBuffer: make([]float64, kernel.ProductStride(columnCount)),
	}
	u.scratch = make([]float64, u.vectors.Rows)
	const dependenceTolerance = 1e-11 // relative rounding error in s
	var unswept []int
	for j, column := range u.columns {
		next := j - len(unswept)
		if next < activeCount && p.terms[next] == column {
			u.swept[j], u.alpha[j] = true, p.alpha[next]
			floats.ScaleTo(u.vectors.Column(j)[:activeCount], -1, p.inverseFactor.Column(next)[:activeCount])
		} else {
			unswept, u.diagonal[j] = append(unswept, j), p.beta*r.innerProduct(column, column)
			u.minSparsity[j] = dependenceTolerance * u.diagonal[j]
		}
	}
	if activeCount > 0 {
		solved := kernel.NewPanel(activeCount, len(unswept))
		for i, j := range unswept {
			r.writeInnerProducts(solved.Column(i), p.beta, u.columns[j], p.terms)
		}
		if err := p.factor.Solve(ctx, solved); err != nil {
			return nil, err
		}
		for i, j := range unswept {
			copy(u.vectors.Column(j), solved.Column(i))
		}
	}
	for j := range u.columns {
		u.diagonal[j] -= kernel.Dot(u.vectors.Column(j), u.vectors.Column(j))
	}
	copy(u.targetColumn, u.computeColumn(columnCount-1))
	return u, nil
}

// computeColumn returns column j of T in a buffer that the next call overwrites. Only entries of unchanged terms are valid.
func (u *sequentialUpdater) computeColumn(j int) []float64 {
	clear(u.columnBuffer)
	if !u.swept[j] {
		u.writeInnerProducts(u.columnBuffer, u.beta, u.columns[j], u.columns)
		for i, swept := range u.swept {
			if swept {
				u.columnBuffer[i] = 0
			}
		}
	}
	rowCount := kernel.PaddedRows(len(u.pivots))
	if rowCount > 0 {
		for t, pivot := range u.pivots {
			u.scratch[t] = -u.vectors.Column(j)[t] / pivot
		}
		kernel.AddProducts(u.columnBuffer, kernel.Panel{Values: u.scratch, Rows: rowCount, Columns: 1}, u.vectors.SliceRows(0, rowCount))
	}
	return u.columnBuffer[:len(u.columns)]
}

// canUpdate reports whether there is capacity for changeCount more updates and ctx is not done.
func (u *sequentialUpdater) canUpdate(ctx context.Context, changeCount int) bool {
	return len(u.pivots)+changeCount <= u.vectors.Rows && ctx.Err() == nil
}

// setPrecision sets the precision of term j, and updates T. A precision of +∞ removes the term.
func (u *sequentialUpdater) setPrecision(j int, precision float64) {
	pivot := u.diagonal[j] + precision
	if u.swept[j] {
		pivot = u.diagonal[j] - 1/(precision-u.alpha[j])
	}
	targetEntry, row := u.targetColumn[j], u.vectors.Values[len(u.pivots):]
	for i, value := range u.computeColumn(j) {
		row[i*u.vectors.Stride] = value
		u.diagonal[i] -= value * (value / pivot)
		u.targetColumn[i] -= value * (targetEntry / pivot)
	}
	if !u.swept[j] {
		u.activeCount++
	} else if math.IsInf(precision, 1) {
		u.activeCount--
	}
	u.pivots, u.alpha[j], u.changed[j] = append(u.pivots, pivot), precision, true
	u.changeCount++
}

// sparsityAndQuality returns s and q of the active term j.
func (u *sequentialUpdater) sparsityAndQuality(j int) (s, q float64) {
	return max(0, -1/u.diagonal[j]-u.alpha[j]), -u.targetColumn[j] / u.diagonal[j]
}

// currentContribution returns termContribution for the active term j.
func (u *sequentialUpdater) currentContribution(j int) float64 {
	s, q := u.sparsityAndQuality(j)
	return u.termContribution(u.alpha[j], s, q)
}

// proposePrecision returns the optimal precision of the active term j, or +∞ to remove it, and the gain in the bound.
func (u *sequentialUpdater) proposePrecision(j int) (precision, gain float64) {
	precision, contribution := u.optimizeTerm(u.sparsityAndQuality(j))
	penalty := u.termPenalty(u.activeCount - 1)
	if contribution <= penalty {
		precision, contribution = math.Inf(1), penalty
	}
	return precision, contribution - u.currentContribution(j)
}

// listActiveTerms returns the unchanged active terms, by increasing contribution.
func (u *sequentialUpdater) listActiveTerms() (terms []int) {
	contributions := make([]float64, len(u.alpha))
	for j := range u.alpha {
		if u.swept[j] && !u.changed[j] {
			terms, contributions[j] = append(terms, j), u.currentContribution(j)
		}
	}
	slices.SortStableFunc(terms, func(a, b int) int { return cmp.Compare(contributions[a], contributions[b]) })
	return terms
}

// reestimateTerms removes the terms that contribute less than their penalty, and re-estimates those that gain over minGain.
func (u *sequentialUpdater) reestimateTerms(ctx context.Context) {
	for _, j := range u.listActiveTerms() {
		precision, gain := u.proposePrecision(j)
		if u.canUpdate(ctx, 1) && (gain > u.minGain || (math.IsInf(precision, 1) && gain >= 0)) {
			u.setPrecision(j, precision)
		}
	}
}

// pruneTerms removes only the terms whose precision coordinate ascent has already made large.
func (u *sequentialUpdater) pruneTerms(ctx context.Context) {
	const pruningPrecision = 1e3 // a prior variance of 0.1% of the target's variance
	for _, j := range u.listActiveTerms() {
		precision, _ := u.proposePrecision(j)
		if u.canUpdate(ctx, 1) && u.alpha[j] > pruningPrecision && math.IsInf(precision, 1) {
			u.setPrecision(j, precision)
		}
	}
}

// findBestCandidate returns the inactive term with the largest contribution above threshold, or −1. It evaluates
// T − ccᵀ/pivot, where the last element of c is the target's.
func (u *sequentialUpdater) findBestCandidate(threshold float64, c []float64, pivot float64) (best int, precision float64) {
	best = -1
	targetEntry, ratio := c[len(c)-1]/pivot, minQualityRatio(threshold)
	for j := range u.alpha {
		s, q := u.diagonal[j]-c[j]*c[j]/pivot, u.targetColumn[j]-c[j]*targetEntry
		if q*q <= ratio*s || s <= u.minSparsity[j] || u.swept[j] || u.changed[j] {
			continue
		}
		alpha, contribution := u.optimizeTerm(s, q)
		if contribution > threshold {
			best, precision, threshold, ratio = j, alpha, contribution, minQualityRatio(contribution)
		}
	}
	return best, precision
}

// minQualityRatio returns a lower bound on the z = q²/s needed to reach contribution, which is at most (z − 1 − log z)/2.
func minQualityRatio(contribution float64) float64 {
	z := 1 + 2*max(0, contribution)
	return z + math.Log(z+math.Log(z))
}

// addTerms greedily adds terms while their contribution exceeds the penalty.
func (u *sequentialUpdater) addTerms(ctx context.Context) {
	for zeros := make([]float64, len(u.columns)); u.canUpdate(ctx, 1); {
		j, precision := u.findBestCandidate(u.termPenalty(u.activeCount)+u.minGain, zeros, 1)
		if j < 0 {
			return
		}
		u.setPrecision(j, precision)
	}
}

// swapTerms replaces active terms with better inactive ones. For correlated terms, such as adjacent kernels, neither
// the removal nor the addition alone increases the bound.
func (u *sequentialUpdater) swapTerms(ctx context.Context) {
	terms := u.listActiveTerms()
	for _, j := range terms[:min(len(terms), smallBasisSize/2)] { // each attempt reads all of u.vectors
		if u.activeCount == len(u.alpha) || (!u.isKernelBasis && u.activeCount > smallBasisSize/2) || !u.canUpdate(ctx, 2) {
			return
		}
		other, precision := u.findBestCandidate(u.currentContribution(j)+u.minGain, u.computeColumn(j), u.diagonal[j])
		if other >= 0 {
			u.setPrecision(j, math.Inf(1))
			u.setPrecision(other, precision)
		}
	}
}

func (u *sequentialUpdater) activePrecisions() precisions {
	var active []int
	for j, precision := range u.alpha {
		if !math.IsInf(precision, 1) {
			active = append(active, j)
		}
	}
	return precisions{numeric.Gather(u.columns, active), numeric.Gather(u.alpha, active), u.beta}
}
