package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// moments holds the sufficient statistics: first and second moments about origin of the terms and, last, the target.
type moments struct {
	kernel.MomentLayout
	origin, sums []float64
}

// computeMoments accumulates the moments about a subsample's mean, which avoids cancellation for values far from 0.
func computeMoments(ctx context.Context, b basis, r observations) (moments, error) {
	sample, origin := r.subsampleRows(rowsPerBlock(b)), make([]float64, b.termCount()+1)
	err := family.ForEachItem(ctx, 1, 1, func(_, _ int, workspace *family.Workspace) {
		terms, weights := sample.loadBlock(b, 0, workspace)
		normalizedWeights := numeric.Normalize(weights)
		for j := range origin {
			origin[j] = kernel.Dot(terms.Column(j), normalizedWeights)
		}
	})
	if err != nil {
		return moments{}, err
	}
	return computeMomentsAbout(ctx, b, r, origin)
}

func computeMomentsAbout(ctx context.Context, b basis, r observations, origin []float64) (m moments, err error) {
	m = moments{Columns: len(origin), origin: origin}
	cost := float64(len(r.target)) * float64(len(origin)) * (2 + float64(len(origin))/16)
	m.sums, err = family.SumBlocks(ctx, countBlocks(b, len(r.target)), m.Size(), cost, func(sums []float64, block int, workspace *family.Workspace) {
		terms, weights := r.loadBlock(b, block, workspace)
		m.Accumulate(sums, terms, weights, origin, &workspace.Scratch)
	})
	return m, err
}

// loadBlock returns one block of the design matrix with the target as its last column, and the row weights.
func (o observations) loadBlock(b basis, block int, workspace *family.Workspace) (kernel.Panel, []float64) {
	span := blockSpan(b, len(o.target), block)
	terms := buildDesignBlock(b, o.inputs, span, workspace)
	family.LoadPanel(terms.SliceColumns(b.termCount(), b.termCount()+1), [][]float64{o.target}, span.From)
	return terms, o.blockWeights(span.From, span.To)
}

// selectTerms returns the moments of terms, which must be in ascending order, and of the target.
func (m moments) selectTerms(terms []int) moments {
	if len(terms) == m.Columns-1 {
		return m
	}
	terms = append(slices.Clip(terms), m.Columns-1)
	subset := moments{Columns: len(terms), origin: numeric.Gather(m.origin, terms)}
	subset.sums = make([]float64, subset.Size())
	subset.sums[0] = m.TotalWeight(m.sums)
	copy(subset.FirstMoment(subset.sums), numeric.Gather(m.FirstMoment(m.sums), terms))
	for i, term := range terms {
		copy(subset.SecondMomentRow(subset.sums, i), numeric.Gather(m.SecondMomentRow(m.sums, term), terms[:i+1]))
	}
	return subset
}

// normalEquations provides ΦᵀΦ and Φᵀy in standardized units: each term and the target has mean 0 and variance 1.
// The intercept has a flat prior and is marginalized, which removes one degree of freedom.
type normalEquations struct {
	moments
	totalWeight   float64
	means, scales []float64
	// varyingTerms lists the non-constant terms. Constant terms are excluded from the fit.
	varyingTerms []int
	// maxBeta is the upper bound on the noise precision.
	maxBeta float64

	// shifts is means − origin. inverseScales is 1/scales, or 0 for a constant column.
	shifts, inverseScales []float64
}

// minRelativeNoise is the fraction of the target's variance below which the moments cannot resolve a residual.
const minRelativeNoise = 1e-14

// newNormalEquations standardizes m. full is m, or the moments from which m was obtained by subtraction.
// minNoiseVariance is in the target's units.
func newNormalEquations(m, full moments, minNoiseVariance float64) *normalEquations {
	s := &normalEquations{moments: m, totalWeight: m.TotalWeight(m.sums), scales: make([]float64, m.Columns), inverseScales: make([]float64, m.Columns)}
	s.shifts = floats.ScaleTo(make([]float64, m.Columns), 1/s.totalWeight, m.FirstMoment(m.sums))
	s.means = floats.AddTo(make([]float64, m.Columns), m.origin, s.shifts)
	for j, shift := range s.shifts {
		variance := m.SecondMomentRow(m.sums, j)[j]/s.totalWeight - shift*shift
		const cancellationTolerance = 1e-13 // a smaller relative variance is rounding error
		sd := math.Sqrt(variance)
		if variance > cancellationTolerance*full.SecondMomentRow(full.sums, j)[j]/s.totalWeight && sd > max(roundingTolerance*math.Abs(s.means[j]), 1e-150) {
			s.scales[j], s.inverseScales[j] = sd, 1/sd
			if j < s.targetIndex() {
				s.varyingTerms = append(s.varyingTerms, j)
			}
		}
	}
	scale := &s.scales[s.targetIndex()]
	if *scale == 0 {
		*scale, s.varyingTerms = math.Sqrt(minNoiseVariance), nil
	}
	s.maxBeta = 1 / max(minNoiseVariance / *scale / *scale, minRelativeNoise)
	return s
}

// useCommonScale gives all terms their root-mean-square scale, so that a shared prior is isotropic in the data's units.
func (s *normalEquations) useCommonScale() {
	scale := floats.Norm(numeric.Gather(s.scales, s.varyingTerms), 2) / math.Sqrt(float64(len(s.varyingTerms)))
	for _, j := range s.varyingTerms {
		s.scales[j], s.inverseScales[j] = scale, 1/scale
	}
}

// targetIndex returns the target's index, which is the number of terms.
func (s *normalEquations) targetIndex() int { return s.Columns - 1 }

// degreesOfFreedom returns the total weight minus 1 for the intercept.
func (s *normalEquations) degreesOfFreedom() float64 { return s.totalWeight - 1 }

// innerProduct returns the weighted inner product of the standardized columns i and j.
func (s *normalEquations) innerProduct(i, j int) float64 {
	i, j = max(i, j), min(i, j)
	return (s.SecondMomentRow(s.sums, i)[j] - s.totalWeight*s.shifts[i]*s.shifts[j]) * s.inverseScales[i] * s.inverseScales[j]
}

// writeInnerProducts sets dst[k] to factor·innerProduct(i, columns[k]).
func (s *normalEquations) writeInnerProducts(dst []float64, factor float64, i int, columns []int) {
	secondMoments, shift := s.SecondMomentRow(s.sums, i), s.totalWeight*s.shifts[i]
	for k, j := range columns {
		if j <= i {
			dst[k] = (secondMoments[j] - shift*s.shifts[j]) * s.inverseScales[i] * s.inverseScales[j] * factor
		} else {
			dst[k] = s.innerProduct(i, j) * factor
		}
	}
}

// buildGramMatrix returns the lower triangle of factor·ΦᵀΦ for terms, in the layout of kernel.Cholesky.
func (s *normalEquations) buildGramMatrix(factor float64, terms []int) kernel.Panel {
	gram := kernel.NewPanel(len(terms), len(terms))
	for i, term := range terms {
		s.writeInnerProducts(gram.Column(i), factor, term, terms[:i+1])
	}
	return gram
}
