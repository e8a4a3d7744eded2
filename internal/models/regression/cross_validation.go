package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// newCrossValidation scores a fold by subtracting its moments and solving again. If selection bias is possible and
// refitting is cheap, the terms are selected again; otherwise the fitted terms and precisions are reused.
func (f *fitState) newCrossValidation(allRows observations, b basis, s *normalEquations, fitted solution, withinTimeLimit bool) *models.HeldOut {
	const maxRowsPerTerm = 50 // with more rows per term, selection bias is negligible
	reselectTerms := f.Method == methodLeastSquares || (withinTimeLimit && b.termCount() <= smallBasisSize && s.totalWeight < maxRowsPerTerm*float64(b.termCount()))
	full, maxWeight := s.moments, allRows.toData().ComputeMaxHeldOutWeight()
	if !reselectTerms {
		b, full = b.selectTerms(fitted.terms), full.selectTerms(fitted.terms)
	}
	return &models.HeldOut{IsCheapFit: true, Score: func(ctx context.Context, span dataset.Span) (*models.Scores, error) {
		heldOut := allRows.sliceRows(span)
		train, err := full.subtractRows(ctx, b, heldOut, maxWeight)
		if err != nil {
			return nil, err
		}
		unscored := &models.Scores{LogDensities: slices.Repeat([]float64{math.NaN()}, len(heldOut.target))}
		if !(train.TotalWeight(train.sums) >= minRows) {
			return unscored, nil
		}
		trainEquations := f.buildEquations(train, full)
		refitted, err := f.refitFold(ctx, trainEquations, s, fitted, reselectTerms)
		if refitted == nil || err != nil {
			return unscored, err
		}
		weights, noisePrecision, u := trainEquations.toDataUnits(*refitted)
		return newPredictor(b.selectTerms(refitted.terms), weights, noisePrecision, u).scoreRows(ctx, heldOut)
	}}
}

// refitFold solves train, the equations without one fold. It returns nil if the posterior precision is singular.
func (f *fitState) refitFold(ctx context.Context, train, full *normalEquations, fitted solution, reselectTerms bool) (*solution, error) {
	switch {
	case f.Method == methodLeastSquares:
		refitted, err := train.solveLeastSquares(ctx, nil)
		return &refitted, err
	case reselectTerms:
		optimizer := f.optimizer.NewSubOptimizer()
		best, _, err := f.learnPrecisions(ctx, optimizer, f.newLearner(optimizer, train, train.targetIndex(), true), train)
		if err != nil {
			return nil, err
		}
		return new(best.Parameters.toSolution()), nil
	}
	p, err := train.computePosterior(ctx, train.convertPrecisions(full, fitted.precisions))
	if err != nil || math.IsInf(p.logEvidence, -1) {
		return nil, err
	}
	return new(p.toSolution()), nil
}

// subtractRows returns m without the rows of newCrossValidation. At most maxWeight is subtracted per row.
func (m moments) subtractRows(ctx context.Context, b basis, heldOut observations, maxWeight float64) (moments, error) {
	heldOut.weights = slices.Clone(heldOut.weights)
	for i, weight := range heldOut.weights {
		heldOut.weights[i] = min(weight, maxWeight)
	}
	heldOut = heldOut.withData(heldOut.toData().DropZeroWeightRows())
	if len(heldOut.target) == 0 {
		return m, nil
	}
	train, err := computeMomentsAbout(ctx, b, heldOut, m.origin)
	if err == nil {
		floats.SubTo(train.sums, m.sums, train.sums)
	}
	return train, err
}

// convertPrecisions rescales hyperparameters from the standardized units of other to those of s, which has exactly their terms.
func (s *normalEquations) convertPrecisions(other *normalEquations, hyperparameters precisions) precisions {
	targetRatio := s.scales[s.targetIndex()] / other.scales[other.targetIndex()]
	converted := precisions{terms: s.varyingTerms, beta: hyperparameters.beta * targetRatio * targetRatio}
	for _, j := range s.varyingTerms {
		ratio := targetRatio * other.scales[hyperparameters.terms[j]] / s.scales[j]
		converted.alpha = append(converted.alpha, hyperparameters.alpha[j]*ratio*ratio)
	}
	return converted
}

// maxRefitRank is the largest rank at which refitting per fold is cheap relative to the fit.
const maxRefitRank = 128

// scoreLeaveBlockOut writes to out the log densities of block b under the posterior of all other rows, unless that is
// singular. With K the posterior covariance of the regression function on the block and A = I − βK, the residuals r become
// A⁻¹r, with variances diag A⁻¹/β. Each row of K and r is scaled by the square root of the held-out weight.
func (p *predictor) scoreLeaveBlockOut(ctx context.Context, b predictionBlock, r observations, maxWeight float64, out []float64, workspace *family.Workspace) {
	rowCount := b.To - b.From
	sqrtWeights, residuals := slices.Clone(r.blockWeights(b.From, b.To)), kernel.NewPanel(rowCount, 1)
	for i, y := range r.target[b.From:b.To] {
		sqrtWeights[i] = math.Sqrt(min(max(sqrtWeights[i], 1e-8), maxWeight))
		residuals.Column(0)[i] = sqrtWeights[i] * (y - b.mean[i])
	}
	a := workspace.Inner.Panel(b.whitened.Rows, rowCount)
	for from := 0; from < rowCount; from += kernel.Lanes {
		to := min(from+kernel.Lanes, rowCount)
		strip := b.whitened.SliceRows(0, from+kernel.Lanes)
		kernel.DenseTransposed(a.SliceColumns(from, to).SliceRows(0, strip.Rows), strip, b.whitened.Values[from:], b.whitened.Stride)
		for i := from; i < to; i++ {
			column := a.Column(i)
			for j, product := range column[:i+1] {
				column[j] = -(product + p.baselineVariance) / p.noiseVariance * sqrtWeights[i] * sqrtWeights[j]
			}
			column[i]++
		}
	}
	ctx = parallel.WithThreads(ctx, 1) // the blocks already run in parallel
	inverse, err := invertCholesky(ctx, a)
	if err != nil {
		return
	}
	whitened := kernel.NewPanel(rowCount, 1)
	kernel.Dense(whitened, inverse, residuals.Values, 0)
	for i, sqrtWeight := range sqrtWeights[:rowCount] {
		column := inverse.Column(i)
		residual := kernel.Dot(column, whitened.Column(0)) / sqrtWeight
		variance := p.noiseVariance * (1 + (kernel.Dot(column, column)-1)/(sqrtWeight*sqrtWeight))
		out[b.From+i] = -(residual*(residual/variance) + math.Log(variance) + logTwoPi) / 2
	}
}

// newPrecomputedHeldOut serves scores, which has one log density or NaN per row of positive weight.
func newPrecomputedHeldOut(allRows observations, scores []float64) *models.HeldOut {
	return &models.HeldOut{Spans: []dataset.Span{{To: len(allRows.target)}}, Score: func(_ context.Context, span dataset.Span) (*models.Scores, error) {
		logDensities, next := make([]float64, span.To-span.From), allRows.toData().PositiveWeightSpan(span).From
		for i := range logDensities {
			logDensities[i] = math.NaN()
			if allRows.weights == nil || allRows.weights[span.From+i] > 0 {
				logDensities[i], next = scores[next], next+1
			}
		}
		return &models.Scores{LogDensities: logDensities}, nil
	}}
}
