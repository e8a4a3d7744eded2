package independent

import (
	"context"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector/calibration"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

const (
	// minRowCount leaves enough rows to calibrate on after the outliers are excluded.
	minRowCount = 10
	// Scoring one value may cost as much as referencesPerColumn distances in each view, and the rest of a row's work
	// costs overheadReferences. maxReferenceCells bounds the size of a document.
	referencesPerColumn, overheadReferences = 512, 256
	maxReferenceCount, maxReferenceCells    = 3072, 1 << 19
	// maxHeldOutRows gives five scores below the p-value that opens an incident by default.
	maxHeldOutRows, maxHeldOutCells = 50_000, 4_000_000
	// With minSplitRows rows beyond the references, those calibrate alone. With fewer, foldCount folds do.
	minSplitRows, foldCount = 2000, 10
	maxComponentCount       = 8
)

// limitRows returns the maximum numbers of reference rows and of all sampled rows.
func limitRows(columnCount int) (referenceCount, sampleCount int) {
	referenceCount = min(referencesPerColumn*columnCount-overheadReferences, maxReferenceCount, maxReferenceCells/columnCount)
	return referenceCount, referenceCount + min(maxHeldOutRows, maxHeldOutCells/columnCount)
}

// Check returns a client error if Fit cannot use data.
func Check(data *dataset.Data) error {
	trainer, err := newMixtureTrainer(0, data.ColumnCount(), 0)
	if err != nil {
		return err
	}
	if err := trainer.Check(data); err != nil {
		return err
	}
	return checkRowCount(len(sampleRows(data, minRowCount, numeric.NewRandom(0, 0))))
}

func checkRowCount(rowCount int) error {
	if rowCount < minRowCount {
		return apierror.InvalidField("data", `"auto" needs at least %d rows that have a value, but there are %d`, minRowCount, rowCount)
	}
	return nil
}

// EstimateMemory is as in models.MemoryEstimator.
func EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64) {
	// An index holds seven values per reference cell, and each thread builds one.
	const indexCopies, sampleCopies, valuesPerSampledRow, valuesPerRow, matrixCopies = 10, 3, 40, 4, 8
	referenceCount, sampleCount := limitRows(data.ColumnCount())
	dim, rowCount := float64(data.ColumnCount()), max(float64(data.RowCount()), data.TotalWeight())
	referenceCells := min(float64(referenceCount), rowCount) * dim
	matrixSize := dim * min(dim, maxCorrelatedColumns)
	mixtureSize := float64(limitComponents(referenceCount, data.ColumnCount())) * matrixSize
	indexSize := indexCopies*referenceCells + matrixCopies*matrixSize
	workspaceSize = valuesPerRow*float64(data.RowCount()) + min(float64(sampleCount), rowCount)*(sampleCopies*dim+valuesPerSampledRow) +
		float64(1+min(parallel.ThreadCount(), foldCount))*indexSize + matrixCopies*mixtureSize
	return workspaceSize, referenceCells + mixtureSize
}

// Fit returns the model of data, which has passed Check. Beyond one pass over data, its cost is bounded.
func Fit(ctx context.Context, data *dataset.Data, seed uint64) (*Model, *models.Report, error) {
	referenceCount, sampleCount := limitRows(data.ColumnCount())
	rows := sampleRows(data, sampleCount, numeric.NewRandom(seed, 0))
	distinctRows := dropCopies(data.Values, rows)
	if err := checkRowCount(len(distinctRows)); err != nil {
		return nil, nil, err
	}
	var steps pipeline
	steps.addCopies(len(rows) - len(distinctRows))
	sample := numeric.GatherRows(data.Values, distinctRows)
	for j, column := range sample {
		steps.addMaskedCells(data, j, maskOutliers(column))
	}
	referenceCount = min(referenceCount, len(distinctRows))
	gmm, report, err := fitMixture(ctx, numeric.GatherRows(sample, numeric.Range(referenceCount)), seed)
	if err != nil {
		return nil, nil, err
	}
	candidates, err := gmm.Impute(ctx, &dataset.Data{Values: sliceRows(sample, 0, min(len(distinctRows), referenceCount+minSplitRows))}, models.InferenceOptions{})
	if err != nil {
		return nil, nil, err
	}
	m := &Model{references: sliceRows(candidates.Values, 0, referenceCount), mixture: gmm}
	if m.index, err = newReferenceIndex(m.references, referenceCount); err != nil {
		return nil, nil, err
	}
	statistics, err := m.computeHeldOutStatistics(ctx, sample, candidates.Values)
	if err != nil {
		return nil, nil, err
	}
	inliers := numeric.GatherRows(statistics, selectInliers(statistics))
	if len(inliers[0]) < calibration.MinEnsembleItems {
		return nil, nil, apierror.InvalidField("data", `"auto" needs at least %d rows that are not outliers, but there are %d`, calibration.MinEnsembleItems, len(inliers[0]))
	}
	m.ensemble = calibration.FitEnsemble(views, inliers)
	steps.addModel(m, len(inliers[0]), len(statistics[0])-len(inliers[0]))
	return m, &models.Report{
		Objective: models.LogLikelihood, Stop: models.Converged, Trace: report.Trace, Iterations: report.Iterations,
		Pipeline: steps, Validation: calibration.ValidateEnsemble(views, inliers),
	}, nil
}

// limitComponents returns the largest component count that leaves each component enough rows for its covariance.
func limitComponents(rowCount, columnCount int) int {
	const rowsPerDimension = 25
	return min(max(rowCount/(rowsPerDimension*(columnCount+1)), 1), maxComponentCount)
}

// newMixtureTrainer returns the trainer of a mixture that only imputes and explains, for which a rough fit suffices. Its
// prior keeps the covariances regular if there are few rows.
func newMixtureTrainer(rowCount, columnCount int, seed uint64) (models.Trainer, error) {
	const maxIterations, tolerance = 30, 1e-3
	options := mixture.DefaultOptions()
	options.Prior = &mixture.MAPPrior{}
	for count := 1; count <= limitComponents(rowCount, columnCount); count *= 2 {
		options.Components = append(options.Components, count)
	}
	options.Seed, options.Restarts, options.MaxIterations, options.Tolerance, options.Accelerate = seed, 1, maxIterations, tolerance, false
	if columnCount > maxCorrelatedColumns {
		options.CovarianceType = family.Diag
	}
	return mixture.NewTrainer(options, nil)
}

// fitMixture fits the Gaussian mixture of columns. It overwrites a column that has no value with zeros.
func fitMixture(ctx context.Context, columns [][]float64, seed uint64) (*mixture.GMM, *models.Report, error) {
	for _, column := range columns {
		if !slices.ContainsFunc(column, numeric.IsFinite) {
			clear(column)
		}
	}
	trainer, err := newMixtureTrainer(len(columns[0]), len(columns), seed)
	if err != nil {
		return nil, nil, err
	}
	model, report, err := trainer.Fit(ctx, &dataset.Data{Values: columns}, func(models.Progress) {})
	if err != nil {
		return nil, nil, err
	}
	return model.(*mixture.GMM), report, nil
}

// computeHeldOutStatistics returns the statistics of rows of sample under references, scales and a covariance that exclude
// them. candidates holds the first rows of sample without missing values, of which the first are m.references.
func (m *Model) computeHeldOutStatistics(ctx context.Context, sample, candidates [][]float64) ([][]float64, error) {
	rowCount, referenceCount := len(sample[0]), len(m.references[0])
	if rowCount-referenceCount >= minSplitRows {
		return m.index.computeStatistics(ctx, sliceRows(sample, referenceCount, rowCount))
	}
	statistics := numeric.NewColumns(len(views), rowCount)
	return statistics, parallel.For(ctx, foldCount, func(fold int) error {
		from, to := parallel.ChunkRange(rowCount, foldCount, fold)
		others := slices.Delete(numeric.Range(rowCount), from, to)
		index, err := newReferenceIndex(numeric.GatherRows(candidates, others[:min(len(others), referenceCount)]), referenceCount)
		if err != nil {
			return err
		}
		foldStatistics, err := index.computeStatistics(ctx, sliceRows(sample, from, to))
		for v, values := range foldStatistics {
			copy(statistics[v][from:], values)
		}
		return err
	})
}
