package series

import (
	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

// minRowCount is the minimum number of training rows.
const minRowCount = 10

// Check returns a client error if Fit cannot use data with options.
func Check(data *dataset.Data, options Options) error {
	const minPeriod, minCycles, maxMagnitude = 2, 1.5, 1e80
	interval, rowCount := data.GapInterval(), data.RowCount()
	switch {
	case data.ColumnCount() > models.MaxColumns:
		return apierror.Errorf(apierror.TooLarge, "the data has %d columns, and the limit is %d", data.ColumnCount(), models.MaxColumns)
	case rowCount < minRowCount:
		return apierror.InvalidAt("/data", `"auto" needs at least %d rows of a time series, and the data has %d`, minRowCount, rowCount)
	case options.HalfLife.Duration > 0 && interval == 0:
		return apierror.InvalidField("adapt", `"adapt" must be a number of rows, because the data has no time column`)
	}
	for j, column := range data.Values {
		sorted := sortSample(column)
		magnitude := max(-getQuantile(sorted, 0.25), getQuantile(sorted, 0.75))
		switch {
		case len(sorted) == 0:
			return apierror.InvalidAt("/data", `%s has too few values to fit: omit it with "ignore"`, data.ColumnName(j))
		case magnitude > maxMagnitude || (magnitude > 0 && magnitude < 1/maxMagnitude):
			return apierror.InvalidAt("/data", "%s has values of about %.1g, outside the range from %g to %g: change its unit",
				data.ColumnName(j), magnitude, 1/maxMagnitude, maxMagnitude)
		}
	}
	if len(options.Seasons) == 0 {
		return nil
	}
	h := newModel(data, options).readHistory(data)
	for _, extent := range options.Seasons {
		switch period := extent.CountRows(interval); {
		case period == 0:
			return apierror.InvalidField("seasons", `"seasons" must be numbers of rows, because the data has no time column`)
		case period < minPeriod || period*minCycles > h.maxClock-h.minClock+1:
			return apierror.InvalidField("seasons", `each of "seasons" must be at least %d rows long, and the data must cover it %v times: `+
				"this one is %.6g rows long, and the data covers %.6g", minPeriod, minCycles, period, h.maxClock-h.minClock+1)
		}
	}
	return nil
}

// EstimateMemory is as in models.MemoryEstimator.
func EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64) {
	const (
		floatsPerRow        = 3       // the history
		floatsPerThreadRow  = 8       // a column's values, their detrended copies, and garbage
		floatsPerThread     = 400_000 // the Fourier transforms and the profiles of each cycle
		floatsPerRecentCell = 3 * featureCount
		floatsPerRecentRow  = 16 * featureCount // the distances of every view, and the rows' slice headers
		floatsPerColumn     = 100 + 3*maxKnotCount/2
		whitenedViewCount   = 3
		covarianceCopies    = 40
	)
	rowCount, columnCount := float64(data.RowCount()), float64(data.ColumnCount())
	threadCount, recentCount := min(float64(parallel.ThreadCount()), columnCount), float64(countRecentRows(data))
	covarianceSize := whitenedViewCount * min(columnCount, maxWhitenedColumns) * min(columnCount, maxWhitenedColumns)
	workspaceSize = rowCount*floatsPerRow + threadCount*(rowCount*floatsPerThreadRow+min(floatsPerThread, 200*rowCount)) +
		recentCount*(columnCount*floatsPerRecentCell+floatsPerRecentRow) + covarianceCopies*covarianceSize
	levelCount := min(maxSequenceLevelCount, float64(len(data.SequenceIDs))*columnCount)
	return workspaceSize, columnCount*floatsPerColumn + covarianceSize + levelCount + featureCount*binCount
}
