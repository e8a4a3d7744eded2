// Package validation tests whether a detector's false-alarm rate holds on rows that come later than its training rows.
// The method is rolling-origin evaluation (Tashman, 2000): each fold repeats the whole fit, with its calibration, on the
// rows before an origin, and counts the alarms on the rows after it. Those folds look ahead by less than one training
// period, and a model is used for many, so the trends that they find are also extrapolated and scored.
package validation

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models"
)

const (
	// MinRowCount gives the first fold 20 training rows.
	MinRowCount = 20 * blockCount / firstOrigin
	// nominalRate is the false-alarm rate that the folds ask for.
	nominalRate = 0.01
	// A rate is excessive if it is above maxRate at this level of a one-sided binomial test.
	maxRate, significanceLevel = 5 * nominalRate, 0.1
)

// FitFunc fits and calibrates a detector. It returns an *apierror.Error if data is not sufficient.
type FitFunc func(ctx context.Context, data *dataset.Data) (*detector.Detector, error)

// Run validates the fit that produced fitted from data. It returns nil if no fold can be evaluated.
func Run(ctx context.Context, fitted *detector.Detector, data *dataset.Data, fit FitFunc) (*models.Validation, error) {
	if data.RowCount() < MinRowCount {
		return nil, nil
	}
	blocks, isOrdered := assignBlocks(data, fitted.Lags+fitted.Window), fitted.Input().Ordered
	var rates []float64
	passCount := 0
	// The smallest training sets come first, so that the costliest folds are skipped once the result is certain.
	for origin := firstOrigin; origin < firstOrigin+foldCount && passCount <= foldCount-minFailedFolds; origin++ {
		var alarms proportion
		candidate, err := fit(ctx, gatherBlocks(data, blocks[:origin], isOrdered))
		if err == nil {
			alarms, err = countAlarms(ctx, candidate, gatherBlocks(data, blocks[origin:origin+horizon], isOrdered))
		}
		if isFatal(ctx, err) {
			return nil, err
		}
		if alarms.total == 0 {
			continue
		}
		rates = append(rates, alarms.getFraction())
		if !alarms.isExcessive(fitted.Window) {
			passCount++
		}
	}
	if len(rates) == 0 {
		return nil, nil
	}
	result := &models.Validation{Passed: (len(rates)-passCount)*foldCount < minFailedFolds*len(rates), FalseAlarmRate: computeMedian(rates)}
	if !result.Passed {
		drifting := selectColumns(measureRangeExcess(data, blocks), 2*maxRate)
		for _, j := range selectColumns(measureTrends(data, blocks), minTrendCorrelation) {
			if !slices.Contains(drifting, j) {
				drifting = append(drifting, j)
			}
		}
		result.DriftingColumns = nameColumns(data, drifting)
		return result, nil
	}
	if err := testTrends(ctx, fitted, data, blocks, result); err != nil {
		return nil, err
	}
	return result, nil
}

// RunTrendTest is the part of Run that needs no further fit, for use when no fold can be evaluated. It returns nil
// unless fitted fails, because the absence of a trend does not show that the rate holds.
func RunTrendTest(ctx context.Context, fitted *detector.Detector, data *dataset.Data) (*models.Validation, error) {
	if data.RowCount() < MinRowCount {
		return nil, nil
	}
	result := &models.Validation{Passed: true}
	if err := testTrends(ctx, fitted, data, assignBlocks(data, fitted.Lags+fitted.Window), result); err != nil || result.Passed {
		return nil, err
	}
	result.FalseAlarmRate = *result.ExtrapolatedFalseAlarmRate
	return result, nil
}

// testTrends records in result the columns that have a trend, and whether fitted tolerates its extrapolation. A weak
// trend may continue or level off, so both are tested: a regression can absorb one case by a spurious coefficient.
func testTrends(ctx context.Context, fitted *detector.Detector, data *dataset.Data, blocks [blockCount][]int, result *models.Validation) error {
	correlations := measureTrends(data, blocks)
	trendColumns, strongTrendColumns := selectColumns(correlations, minTrendCorrelation), selectColumns(correlations, minStrongTrendCorrelation)
	result.DriftingColumns = nameColumns(data, trendColumns)
	for _, columns := range slices.CompactFunc([][]int{trendColumns, strongTrendColumns}, slices.Equal) {
		if len(columns) == 0 || !result.Passed {
			break
		}
		alarms, err := countAlarms(ctx, fitted, extrapolateTrends(data, blocks, columns, fitted.Input().Ordered))
		if isFatal(ctx, err) {
			return err
		}
		if alarms.total == 0 {
			continue
		}
		result.Passed, result.ExtrapolatedFalseAlarmRate = !alarms.isExcessive(fitted.Window), new(alarms.getFraction())
		if result.Passed && extrapolatesInputs(data, fitted.Input().Target, columns) {
			result.Passed, result.ExtrapolatesInputs = false, true
		}
	}
	return nil
}

// isFatal reports whether err must end the validation. A client error only means that a fold cannot be evaluated.
func isFatal(ctx context.Context, err error) bool {
	_, isClientError := errors.AsType[*apierror.Error](err)
	return err != nil && (!isClientError || ctx.Err() != nil)
}

// countAlarms returns the proportion of anomalous rows among those of test that get a p-value.
func countAlarms(ctx context.Context, candidate *detector.Detector, test *dataset.Data) (proportion, error) {
	result, err := candidate.Score(ctx, test, "", detector.ScoreOptions{Fields: models.FieldMask{"anomaly"}, FalseAlarmRate: nominalRate})
	if err != nil {
		return proportion{}, err
	}
	return countWhere(result.Rows.Flags, test.Weights, func(flag float64) bool { return flag == 1 }), nil
}

// computeMedian returns the lower median of values, which it sorts.
func computeMedian(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// nameColumns returns the name of each of columns, or its index if data has no names.
func nameColumns(data *dataset.Data, columns []int) []string {
	names := make([]string, len(columns))
	for i, j := range columns {
		names[i] = strconv.Itoa(j)
		if data.Columns != nil {
			names[i] = data.Columns[j]
		}
	}
	return names
}
