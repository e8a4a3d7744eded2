package series

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
)

// FindSerialCorrelation returns a column of data with a significant autocorrelation at a short lag, or −1. It reads the
// last rows, and correlates the indicators of exceeding the median, whose distribution does not depend on that of the values.
func FindSerialCorrelation(data *dataset.Data) (column, lag int, correlation float64) {
	const maxRowCount, maxLag, significance, minIndicatorCount = 5000, 3, 1e-4, 10
	criticalZ := -distuv.UnitNormal.Quantile(significance / float64(2*maxLag*data.ColumnCount()))
	indicators := make([]float64, min(data.RowCount(), maxRowCount))
	for column, values := range data.Values {
		values = values[len(values)-len(indicators):]
		sorted := sortSample(values)
		median := getQuantile(sorted, 0.5)
		isAtMaximum := median == getQuantile(sorted, 1)
		var aboveCount float64
		for row, value := range values {
			indicators[row] = 0
			if value > median || (isAtMaximum && value == median) {
				indicators[row], aboveCount = 1, aboveCount+1
			}
		}
		count := float64(len(values))
		mean := aboveCount / count
		if min(aboveCount, count-aboveCount) < minIndicatorCount {
			continue
		}
		for lag := 1; lag <= maxLag; lag++ {
			var sum float64
			for row := lag; row < len(indicators); row++ {
				sum += (indicators[row] - mean) * (indicators[row-lag] - mean)
			}
			// The number of coincidences of a rare indicator is Poisson, and far from normal: it needs a margin.
			const poissonMargin = 4
			correlation = sum / (count * mean * (1 - mean))
			if math.Abs(correlation) > criticalZ/math.Sqrt(count)+poissonMargin/min(aboveCount, count-aboveCount) {
				return column, lag, correlation
			}
		}
	}
	return -1, 0, 0
}
