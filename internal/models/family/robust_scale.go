package family

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// RobustScale holds each column's median and normalized median absolute deviation (MAD), which are robust to outliers.
// A fit derives every threshold and distance from them, so its result is equivariant to the units of the columns.
type RobustScale struct {
	Centers, Scales []float64
	// Floors holds each column's minimum variance, or is nil if the variance floor is 0.
	Floors []float64
	Notes  []string

	// SphericalFloors replaces Floors for a spherical covariance. Its values are equal.
	SphericalFloors []float64
}

// MaxMagnitude and minScale keep the squares of values, and of their differences, within the range of float64.
const MaxMagnitude, minScale = 1e140, 1e-140

// EstimateRobustScale computes the RobustScale of data, whose weights must be positive. varianceFloor is the minimum
// variance as a fraction of the squared scale.
func EstimateRobustScale(ctx context.Context, data *dataset.Data, varianceFloor float64) (*RobustScale, error) {
	columnCount := data.ColumnCount()
	s := &RobustScale{Centers: make([]float64, columnCount), Scales: make([]float64, columnCount), Floors: make([]float64, columnCount)}
	rowIndices, weights := selectStratifiedRows(data)
	isConstant := make([]bool, columnCount)
	const cyclesPerValue = 300 // for two sorts and the grid search
	chunkCount := parallel.ChunkCount(float64(cyclesPerValue*len(rowIndices)*columnCount), columnCount)
	err := ForEachItem(ctx, columnCount, chunkCount, func(_, j int, _ *Workspace) {
		columnData, rowIndices, weights := &dataset.Data{Values: [][]float64{data.Column(j)}, Weights: data.Weights}, rowIndices, weights
		if columnData.HasMissing() {
			columnData = columnData.ZeroWeightEmptyRows().DropZeroWeightRows()
			rowIndices, weights = selectStratifiedRows(columnData)
		}
		isConstant[j] = s.estimateColumn(j, columnData.Values[0], columnData.Weights, rowIndices, weights, varianceFloor)
	})
	if err != nil {
		return nil, err
	}
	sphericalFloor := 0.0
	for j, scale := range s.Scales {
		if scale < minScale {
			return nil, apierror.InvalidValue("%s has a scale of %v, and the minimum is %v: rescale it", data.ColumnName(j), scale, minScale)
		}
		if isConstant[j] {
			s.Notes = append(s.Notes, fmt.Sprintf("%s is constant, so its variance is set to a small floor and any other value will "+
				"have a very low density: list it in \"ignore\" to exclude it", data.ColumnName(j)))
		} else {
			sphericalFloor = max(sphericalFloor, s.Floors[j])
		}
	}
	s.SphericalFloors = slices.Repeat([]float64{cmp.Or(sphericalFloor, slices.Max(s.Floors))}, columnCount)
	if varianceFloor == 0 {
		s.Floors, s.SphericalFloors = nil, nil
	}
	return s, nil
}

// selectStratifiedRows returns the rows over which medians are computed, and their weights: all rows of a small
// dataset, and otherwise one from each stratum of equal weight, so that a weight of 3 is equivalent to three copies.
func selectStratifiedRows(data *dataset.Data) (rowIndices []int, weights []float64) {
	const sampleSize = 1024 // the standard error of the median is then about 4% of the scale
	totalWeight := data.TotalWeight()
	if data.RowCount() <= sampleSize && totalWeight <= sampleSize {
		return numeric.Range(data.RowCount()), data.Weights
	}
	row, cumulativeWeight := 0, 0.0
	for stratum := range sampleSize {
		_, jitter := math.Modf(float64(stratum) * math.Phi) // a low-discrepancy offset avoids aliasing with periodic data
		position := (float64(stratum) + jitter) / sampleSize * totalWeight
		if data.Weights == nil {
			row = int(position)
		}
		for data.Weights != nil && row < data.RowCount()-1 && cumulativeWeight+data.Weights[row] <= position {
			cumulativeWeight += data.Weights[row]
			row++
		}
		rowIndices = append(rowIndices, row)
	}
	return rowIndices, nil
}

// estimateColumn sets the center, scale and floor of column j from the rows at rowIndices, and reports whether it is constant.
func (s *RobustScale) estimateColumn(j int, column, rowWeights []float64, rowIndices []int, weights []float64, varianceFloor float64) bool {
	sample := numeric.Gather(column, rowIndices)
	center := computeMedian(sample, weights)
	deviations := make([]float64, len(sample))
	for i, x := range sample {
		deviations[i] = math.Abs(x - center)
	}
	const normalMAD = 0.6744897501960817 // Φ⁻¹(3/4), the MAD of a standard normal distribution
	const constantScaleFraction = 1e-3   // a constant column has no scale, so it gets this fraction of its magnitude
	scale := computeMedian(deviations, weights) / normalMAD
	if scale <= relativeRoundingError*math.Abs(center) {
		scale = estimateSparseScale(column, rowWeights, center)
	}
	isConstant := scale == 0
	if isConstant {
		scale = constantScaleFraction * cmp.Or(math.Abs(center), 1)
	}
	s.Centers[j], s.Scales[j] = center, scale
	s.Floors[j] = max(varianceFloor*scale*scale, minScale*minScale)
	if isConstant || varianceFloor == 0 {
		return isConstant
	}
	// A component can collapse onto each value of quantized data. A floor of step²/3 prevents that. It is capped at a
	// quarter of the variance, so that a binary column can still separate components.
	step := findQuantizationStep(column, sample, math.Sqrt(3*s.Floors[j]))
	if step > 0 {
		s.Floors[j] = max(s.Floors[j], min(step*step/3, stat.PopVariance(column, rowWeights)/4))
	}
	return false
}

// relativeRoundingError is the relative difference up to which two values count as equal.
const relativeRoundingError = 1e-15

// estimateSparseScale is the fallback for a MAD of 0, when most values equal center. It returns the median deviation of
// the other values, times the square root of their fraction of the weight.
func estimateSparseScale(column, rowWeights []float64, center float64) float64 {
	var deviations, weights []float64
	total := 0.0
	for i, x := range column {
		weight := 1.0
		if rowWeights != nil {
			weight = rowWeights[i]
		}
		total += weight
		if math.Abs(x-center) > relativeRoundingError*math.Abs(center) {
			deviations, weights = append(deviations, math.Abs(x-center)), append(weights, weight)
		}
	}
	if deviations == nil {
		return 0
	}
	return computeMedian(deviations, weights) * math.Sqrt(floats.Sum(weights)/total)
}

// computeMedian returns the weighted median of values. If weights is nil, it sorts values in place.
func computeMedian(values, weights []float64) float64 {
	if weights == nil {
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	values, weights = slices.Clone(values), slices.Clone(weights)
	stat.SortWeighted(values, weights)
	cumulativeWeights := floats.CumSum(weights, weights)
	i, exact := slices.BinarySearch(cumulativeWeights, cumulativeWeights[len(cumulativeWeights)-1]/2)
	if exact {
		return (values[i] + values[i+1]) / 2
	}
	return values[i]
}
