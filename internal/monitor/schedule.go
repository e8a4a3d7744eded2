package monitor

import (
	"sort"
)

// An entity's own model is fitted by the write that delivers a given row, so that the result does not depend on batches,
// restarts or replicas. The row is that of the warm-up, then one at each doubling of the history until that is full, and
// one in each period of "retrain.every". A hash of the labels spreads the later fits of a monitor's entities over time.

// minGrowthFraction is the fraction of its training rows that an entity must add before a periodic fit, which bounds
// the cost of fitting per observation however short the period is.
const minGrowthFraction = 1.0 / 20

// getMinHistoryRows returns the number of rows that an entity keeps however old they are.
func (m *Monitor) getMinHistoryRows() int64 {
	const warmupMultiple = 2 // leaves a candidate more rows than the first model had, after the holdout
	return warmupMultiple * int64(max(m.Warmup, snapshotInterval))
}

// getPhase returns a number in [0, 1) that depends only on labels: their FNV-1a hash, mixed as in Fibonacci hashing.
func getPhase(labels string) float64 {
	const offset, prime, goldenRatio = 14695981039346656037, 1099511628211, 0x9e3779b97f4a7c15
	hash := uint64(offset)
	for i := range len(labels) {
		hash = (hash ^ uint64(labels[i])) * prime
	}
	return float64(hash*goldenRatio>>11) / (1 << 53)
}

// isFitDue reports whether e is due for a fit once it has rowCount rows, the last at lastTime.
func (m *Monitor) isFitDue(e *entity, rowCount, lastTime int64) bool {
	newRowCount := rowCount - e.fitRowCount
	if e.scoring == nil {
		return newRowCount >= int64(m.Warmup)
	}
	if float64(newRowCount) < max(minHoldoutRows, minGrowthFraction*float64(e.trainingRowCount)) {
		return false
	}
	phase, growthRowCount := getPhase(e.labels), e.trainingRowCount
	if e.fitRowCount <= int64(m.Warmup) {
		growthRowCount = int64((0.5 + phase) * float64(growthRowCount))
	}
	if e.trainingRowCount == e.fitRowCount && newRowCount >= growthRowCount {
		return true
	}
	period := int64(m.Retrain.Every)
	offset := int64(phase * float64(period))
	return (lastTime+offset)/period != (e.fitTime+offset)/period
}

// countRowsUntilFit returns how many of the next rows of e, which have times, it takes until a fit is due, or all of them.
func (m *Monitor) countRowsUntilFit(e *entity, times []int64) int {
	return 1 + sort.Search(len(times)-1, func(i int) bool { return m.isFitDue(e, e.rowCount+int64(i)+1, times[i]) })
}
