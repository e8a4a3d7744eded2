package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// fitState is a trainer bound to the observations of positive weight.
type fitState struct {
	*trainer
	observations
	optimizer *em.Optimizer
	// minNoiseVariance is the lower bound on the noise variance, in the target's units.
	minNoiseVariance float64
	// warmStart replaces the learner's starts unless it is nil.
	warmStart *precisions
	notes     []string
}

func (t *trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	allRows, err := t.Target.splitColumns(data)
	if err != nil {
		return nil, nil, err
	}
	options := t.Options.Options
	options.Accelerate = false // disables SQUAREM; the learners have their own acceleration
	f := &fitState{trainer: t, observations: allRows.withData(allRows.toData().DropZeroWeightRows()), optimizer: em.NewOptimizer(options, onProgress)}
	if err := f.setNoiseFloor(ctx); err != nil {
		return nil, nil, err
	}
	b, err := f.newBasis(ctx)
	if err != nil {
		return nil, nil, err
	}
	sums, err := computeMoments(ctx, b, f.observations)
	if err != nil {
		return nil, nil, err
	}
	s := f.buildEquations(sums, sums)
	fitted, report, err := f.solveWeights(ctx, b, s)
	if err != nil {
		return nil, nil, err
	}
	model, err := f.buildModel(b, s, fitted, data.Columns)
	if err != nil {
		return nil, nil, err
	}
	report.HeldOut = f.newCrossValidation(allRows, b, s, fitted, report.Stop != models.TimeLimitReached)
	if err := f.scoreTrainingRows(ctx, report, model.predictor, allRows); err != nil {
		return nil, nil, err
	}
	// A nearly saturated fit to a small sample can overfit in a way that cross-validation does not detect.
	const smallSampleSize, minResidualDegrees = 20, 3
	if s.totalWeight < smallSampleSize && s.degreesOfFreedom()-fitted.effectiveParameters < minResidualDegrees {
		report.HeldOut = nil
	}
	report.SetLikelihood(*report.LogLikelihood, 2+int(math.Round(fitted.effectiveParameters)), s.totalWeight) // with the intercept and the noise
	if report.Trace == nil {
		report.Trace = []float64{*report.LogLikelihood}
		onProgress(models.Progress{Objective: report.Objective, Value: report.Trace[0]})
	}
	f.addSolutionNotes(s, fitted, data)
	report.Notes = f.notes
	return model, report, nil
}

func (f *fitState) setNoiseFloor(ctx context.Context) error {
	robustScale, err := family.EstimateRobustScale(ctx, &dataset.Data{Values: [][]float64{f.target}, Columns: []string{"target"}, Weights: f.weights}, 0)
	if err != nil {
		return err
	}
	f.minNoiseVariance = max(max(f.VarianceFloor, minRelativeNoise)*robustScale.Scales[0]*robustScale.Scales[0], minVariance*10)
	return nil
}

func (f *fitState) newBasis(ctx context.Context) (basis, error) {
	switch f.Basis {
	case basisPolynomial:
		return newPolynomialBasis(f.observations, f.Degree), nil
	case basisGaussian:
		return f.chooseGaussianBasis(ctx)
	}
	return polynomialBasis{degree: 1, terms: numeric.Range(len(f.inputs))}, nil
}

// buildEquations returns the normal equations of m. Kernels that share one precision get a common scale.
func (f *fitState) buildEquations(m, full moments) *normalEquations {
	s := newNormalEquations(m, full, f.minNoiseVariance)
	if f.Basis == basisGaussian && f.Method == methodEvidence {
		s.useCommonScale()
	}
	return s
}

// solveWeights runs the configured method. For least squares, the report has no trace.
func (f *fitState) solveWeights(ctx context.Context, b basis, s *normalEquations) (solution, *models.Report, error) {
	if f.Method == methodLeastSquares {
		fitted, err := s.solveLeastSquares(ctx, func(fitted solution) ([]float64, error) { return s.sumResidualProducts(ctx, b, f.observations, fitted) })
		return fitted, &models.Report{Objective: models.LogLikelihood, Stop: models.Converged}, err
	}
	l := f.newLearner(f.optimizer, s, s.targetIndex(), f.Accelerate)
	if f.init != nil {
		f.warmStart = new(f.precisionsFromInit(b, s))
	}
	if f.warmStart != nil {
		// If the warm start gives a singular posterior precision on these rows, the learner's default starts are used.
		start, err := l.evaluateBound(ctx, s.projectPrecisions(*f.warmStart))
		if err != nil {
			return solution{}, nil, err
		}
		if !math.IsInf(start.bound, -1) {
			l = warmStartLearner{l, start.precisions}
		}
	}
	best, isShared, err := f.learnPrecisions(ctx, f.optimizer, l, s)
	if err != nil {
		return solution{}, nil, err
	}
	if isShared {
		f.addNote("the columns are similarly relevant and there are too few rows to estimate a precision for each, so all are kept and share one precision, as with \"evidence\"")
	}
	return best.Parameters.toSolution(), best.Report(0), nil
}

// newLearner returns the learner of the configured method. s may hold a subset of the candidateCount terms.
func (f *fitState) newLearner(optimizer *em.Optimizer, s *normalEquations, candidateCount int, accelerate bool) learner {
	if f.Method != methodVariational {
		return evidenceLearner{normalEquations: s, prior: f.prior, accelerate: accelerate}
	}
	// The per-term threshold is below the per-iteration tolerance, because small gains accumulate.
	totalTolerance := optimizer.Tolerance * s.totalWeight
	minGain := max(min(totalTolerance, 1e-3), totalTolerance/200, 1e-9)
	return ardLearner{normalEquations: s, prior: f.prior, accelerate: accelerate, candidateCount: candidateCount, isKernelBasis: f.Basis == basisGaussian, minGain: minGain}
}

// scoreTrainingRows sets report.LogLikelihood. If refitting per fold would be expensive, it also replaces report.HeldOut
// with leave-block-out scores of a subset of the blocks. allRows includes the rows of zero weight.
func (f *fitState) scoreTrainingRows(ctx context.Context, report *models.Report, p *predictor, allRows observations) error {
	logDensity := make([]float64, len(f.target))
	var heldOutScores []float64
	if p.rank > maxRefitRank && len(logDensity) >= 4*rowsPerBlock(p.basis) {
		heldOutScores = slices.Repeat([]float64{math.NaN()}, len(logDensity))
		report.HeldOut = newPrecomputedHeldOut(allRows, heldOutScores)
	}
	maxWeight := allRows.toData().ComputeMaxHeldOutWeight()
	const minCalibrationRows = 4000 // enough to calibrate anomaly thresholds
	blockStride := max(1, len(logDensity)/max(minCalibrationRows, len(logDensity)/32))
	err := p.forEachBlock(ctx, f.inputs, true, func(b predictionBlock, workspace *family.Workspace) {
		if heldOutScores != nil && b.From/rowsPerBlock(p.basis)%blockStride == 0 {
			p.scoreLeaveBlockOut(ctx, b, f.observations, maxWeight, heldOutScores, workspace)
		}
		b.writeLogDensities(logDensity, f.target)
	})
	if f.weights != nil {
		floats.Mul(logDensity, f.weights)
	}
	report.LogLikelihood = new(max(kernel.SliceSum(logDensity), -math.MaxFloat64/4))
	return err
}
