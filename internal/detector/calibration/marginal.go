package calibration

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// MarginalTest tests a row's most extreme cell, without the model. A joint density can miss such a cell: a broad
// component may cover it, or outliers, drift and overfitted components may give other normal rows a lower density.
type MarginalTest struct {
	// Centers and Scales standardize each column. A column of scale 0 is not tested.
	Centers []float64 `json:"centers"`
	Scales  []float64 `json:"scales"`
	// Scores is the CDF of −maxⱼ |zⱼ|, where zⱼ is a row's standardized value in column j.
	Scores *ScoreCDF `json:"cdf"`
	// PValueFactor multiplies the test's p-values, to limit the false alarms that it adds to those of the density.
	PValueFactor float64 `json:"p_value_factor"`
}

// fitMarginalTest fits the test to the rows of folds. It returns nil if they are too few to estimate scales that do not
// depend on the extreme rows.
func fitMarginalTest(data *dataset.Data, folds []Fold) *MarginalTest {
	const minRowCount = 50
	if data.RowCount() < minRowCount {
		return nil
	}
	m := &MarginalTest{Centers: make([]float64, data.ColumnCount()), Scales: make([]float64, data.ColumnCount())}
	for j, column := range data.Values {
		m.Centers[j], m.Scales[j] = estimateCenterAndScale(column)
	}
	sample, densities := scoreSample{isDistance: true}, scoreSample{} // aligned
	for _, fold := range folds {
		scores, logDensities := m.scoreRows(data.Slice(fold.Span)), slices.Clone(fold.Scores)
		for row := range scores {
			if !(min(scores[row], logDensities[row]) >= -maxAbsScore) {
				scores[row], logDensities[row] = math.NaN(), math.NaN()
			}
		}
		sample.addScores(scores, data.Weights, fold.From)
		densities.addScores(logDensities, data.Weights, fold.From)
	}
	if len(sample.scores) < minRowCount {
		return nil
	}
	m.PValueFactor = computePValueFactor(sample.scores, densities.scores)
	m.Scores = sample.fitCDF(outlierWeight / m.PValueFactor)
	for j, column := range data.Values {
		m.Scales[j] *= computeScaleInflation(column)
	}
	return m
}

// computePValueFactor returns the factor at which the test adds about maxAddedRate of the nominal false-alarm rate. It
// adds only rows that the density does not flag, whose fraction is measured on the lowest scores of both.
func computePValueFactor(scores, logDensities []float64) float64 {
	const maxAddedRate = 0.2
	// The test adds at most 1/maxFactor of the rate. On few rows, a large factor would make it insensitive.
	const lowerBound, upperBound, rowsAtUnitFactor = 2, 4, 64
	maxFactor := min(upperBound, max(lowerBound, math.Sqrt(float64(len(scores))/rowsAtUnitFactor)))
	lowCount := int(math.Sqrt(float64(len(scores))))
	lowDensityRows, addedCount := argsort(logDensities)[:lowCount], 0.0
	for _, row := range argsort(scores)[:lowCount] {
		if !slices.Contains(lowDensityRows, row) {
			addedCount++
		}
	}
	return min(maxFactor, max(1, addedCount/float64(lowCount)/maxAddedRate))
}

// estimateCenterAndScale returns the median of column and a high quantile of the distances from it. That is robust to
// a few outliers, and unlike the median distance it is positive for a column that is mostly zeros.
func estimateCenterAndScale(column []float64) (center, scale float64) {
	const quantile = 0.95
	sample := slices.DeleteFunc(numeric.Gather(column, selectRows(len(column))), math.IsNaN)
	if len(sample) == 0 {
		return 0, 0
	}
	slices.Sort(sample)
	center = sample[len(sample)/2]
	for i, value := range sample {
		sample[i] = math.Abs(value - center)
	}
	slices.Sort(sample)
	return center, sample[int(quantile*float64(len(sample)-1))]
}

// computeScaleInflation returns a factor of 1 to 2 for the scale of an autocorrelated column, whose rows cover less of
// its range than independent ones. It adds twice the growth in the standard error of the mean, (√τ − 1)/√n, where
// τ = (1 + ρ)/(1 − ρ) is the autocorrelation time of an AR(1) process.
func computeScaleInflation(column []float64) float64 {
	var previous, current []float64
	for _, row := range selectRows(len(column) - 1) {
		if !math.IsNaN(column[row] + column[row+1]) {
			previous, current = append(previous, column[row]), append(current, column[row+1])
		}
	}
	correlation := min(1, stat.Correlation(previous, current, nil))
	if !(correlation > 0) {
		return 1
	}
	return min(2, 1+2*(math.Sqrt((1+correlation)/(1-correlation))-1)/math.Sqrt(float64(len(column))))
}

// selectRows returns the indices of a stratified sample of rowCount rows, which is all of them if they are few.
func selectRows(rowCount int) []int {
	const maxSampleSize = 256
	rows := make([]int, min(rowCount, maxSampleSize))
	for i := range rows {
		from, to := parallel.ChunkRange(rowCount, len(rows), i)
		_, jitter := math.Modf(float64(i) * math.Phi) // a low-discrepancy offset avoids aliasing with periodic data
		rows[i] = from + int(jitter*float64(to-from))
	}
	return rows
}

// scoreRows returns −maxⱼ |zⱼ| for each row, over the cells that are not missing.
func (m *MarginalTest) scoreRows(data *dataset.Data) []float64 {
	scores := make([]float64, data.RowCount())
	for j, column := range data.Values {
		if m.Scales[j] == 0 || data.GetStrings(j) != nil { // the index of a category depends on the other rows
			continue
		}
		center, inverseScale := m.Centers[j], 1/m.Scales[j]
		for row, value := range column[:len(scores)] {
			score := -math.Abs((value - center) * inverseScale)
			if score < scores[row] {
				scores[row] = score
			}
		}
	}
	return scores
}

// capScores lowers each of scores to the one whose p-value under rows is PValueFactor times that of the test.
func (m *MarginalTest) capScores(data *dataset.Data, rows *ScoreCDF, scores []float64) {
	const maxPValue = 0.02 // less extreme rows are ranked by the model alone
	threshold := m.Scores.computeQuantile(maxPValue / m.PValueFactor)
	marginalScores := m.scoreRows(data)
	for row, score := range marginalScores {
		if score < threshold {
			m.Scores.ConvertToPValues(marginalScores[row : row+1])
			scores[row] = min(scores[row], rows.computeQuantile(max(m.PValueFactor*marginalScores[row], minPValue)))
		}
	}
}
