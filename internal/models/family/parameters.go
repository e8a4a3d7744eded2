package family

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/models"
)

// These functions validate the parameters in a model document. The location of an error is relative to the value.

// CheckProbabilities returns an error unless probabilities are non-negative and sum to 1.
func CheckProbabilities(probabilities []float64) error {
	for i, p := range probabilities {
		if p < 0 {
			return apierror.InvalidItem(i, "a probability cannot be negative, but is %v", p)
		}
	}
	const sumTolerance = 1e-6 // allows for probabilities that were rounded when printed
	sum := floats.Sum(probabilities)
	if math.Abs(sum-1) > sumTolerance {
		return apierror.InvalidValue("probabilities must sum to 1 within 1e-6, and these sum to %.9g", sum)
	}
	return nil
}

// CheckColumnCount returns an error unless columnCount is from 1 to models.MaxColumns.
func CheckColumnCount(columnCount int) error {
	if columnCount < 1 || columnCount > models.MaxColumns {
		return apierror.InvalidValue("a model has from 1 to %d columns, not %d", models.MaxColumns, columnCount)
	}
	return nil
}

// CheckMatrixSize returns an error unless matrix is rowCount × columnCount.
func CheckMatrixSize(matrix [][]float64, rowCount, columnCount int) error {
	if len(matrix) != rowCount {
		return apierror.InvalidValue("expected %d rows, found %d", rowCount, len(matrix))
	}
	for i, row := range matrix {
		if len(row) != columnCount {
			return apierror.InvalidItem(i, "expected %d numbers, found %d", columnCount, len(row))
		}
	}
	return nil
}
