package family

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// CheckMagnitudes returns an error if the squares or sums of data's values or weights would overflow, or if a column
// has only missing values.
func CheckMagnitudes(data *dataset.Data) error {
	for j, storedColumn := range data.Values {
		if floats.Dot(storedColumn, storedColumn) <= MaxMagnitude*MaxMagnitude {
			continue
		}
		column := data.Column(j)
		if !hasObservedValue(column, data.Weights) {
			return data.InvalidCell(0, j, "%s has only missing values, so its distribution cannot be estimated: exclude the column", data.ColumnName(j))
		}
		if row := slices.IndexFunc(column, func(x float64) bool { return math.Abs(x) > MaxMagnitude }); row >= 0 {
			return data.InvalidCell(row, j, "%v in %s is too large to fit, as the limit is %v: rescale the column, or remove the row",
				column[row], data.ColumnName(j), MaxMagnitude)
		}
	}
	const minTotalWeight, maxTotalWeight = 1e-18, 1e18 // weighted sums of squares stay finite and normal
	totalWeight := data.TotalWeight()
	if totalWeight > maxTotalWeight || totalWeight < minTotalWeight {
		return apierror.InvalidValue("the weights sum to %v, but the sum must be from 1e-18 to 1e18: rescale them, as each weight is a row count", totalWeight)
	}
	return nil
}

func hasObservedValue(column, weights []float64) bool {
	for row, x := range column {
		if !math.IsNaN(x) && (weights == nil || weights[row] > 0) {
			return true
		}
	}
	return false
}
