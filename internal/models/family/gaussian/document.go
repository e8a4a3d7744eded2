package gaussian

import (
	"encoding/json/v2"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
)

// Decode implements family.Family.
func (Family) Decode(document *fields.Set) family.Components {
	document.Require("mean")
	mean := document.Floats("mean")
	document.Check("mean", family.CheckColumnCount(len(mean)))
	matrix, variances := document.Matrix("covariance"), document.Floats("variance")
	if document.Has("covariance") == document.Has("variance") {
		document.Fail("covariance", "give either \"covariance\", a matrix, or \"variance\", a list")
	}
	if document.Err() != nil {
		return nil
	}
	var covariance *linalg.Covariance
	var err error
	field := "covariance"
	if document.Has(field) {
		covariance, err = ReadMatrix(matrix, len(mean))
	} else {
		field = "variance"
		covariance, err = ReadVariances(variances, len(mean))
	}
	document.Check(field, err)
	if err != nil {
		return nil
	}
	return NewComponents([]Distribution{{mean, covariance}}, nil)
}

// MarshalComponent implements family.Components.
func (g *Components) MarshalComponent(k int) ([]byte, error) {
	return json.Marshal(struct {
		Kind string `json:"kind"`
		Parameters
	}{"gaussian", g.Distributions[k].ToParameters()})
}

// Parameters holds the fields of a Gaussian's document.
type Parameters struct {
	Mean       []float64   `json:"mean,omitzero"`
	Covariance [][]float64 `json:"covariance,omitzero"`
	Variance   []float64   `json:"variance,omitzero"`
}

// ToParameters returns the fields that Family.Decode reads.
func (g Distribution) ToParameters() Parameters {
	if g.Diagonal {
		return Parameters{Mean: g.Mean, Variance: g.Values}
	}
	return Parameters{Mean: g.Mean, Covariance: g.Rows()}
}

// ReadVariances validates dim variances, and returns them as a diagonal covariance.
func ReadVariances(variances []float64, dim int) (*linalg.Covariance, error) {
	if len(variances) != dim {
		return nil, apierror.InvalidValue("expected %d variances, one for each column, found %d", dim, len(variances))
	}
	j := floats.MinIdx(variances)
	if variances[j] <= 0 {
		return nil, apierror.InvalidItem(j, "a variance must be above 0, not %v", variances[j])
	}
	return linalg.NewCovariance(variances, dim, true), nil
}

// getSymmetryTolerance returns the largest accepted difference between two transposed elements, relative to σᵢσⱼ.
func getSymmetryTolerance(value, transposed float64) float64 {
	const (
		// printedTolerance allows for values that were rounded when printed, after accumulation in float32.
		printedTolerance = 1e-4
		// float32Tolerance allows for E[xxᵀ] − μμᵀ, which scikit-learn uses for a tied covariance. In float32 its
		// error is about 1e-7·μᵢμⱼ, so this covers means of up to 300 standard deviations.
		float32Tolerance = 1e-2
	)
	if float64(float32(value)) == value && float64(float32(transposed)) == transposed {
		return float32Tolerance
	}
	return printedTolerance
}

// ReadMatrix validates a dim × dim matrix, symmetrizes it, and returns it as a full covariance.
func ReadMatrix(matrix [][]float64, dim int) (*linalg.Covariance, error) {
	if err := family.CheckMatrixSize(matrix, dim, dim); err != nil {
		return nil, err
	}
	values := slices.Concat(matrix...)
	for i, row := range matrix {
		for j, value := range row[:i] {
			transposed := matrix[j][i]
			if transposed == value {
				continue
			}
			if math.Abs(value-transposed) > getSymmetryTolerance(value, transposed)*math.Sqrt(row[i])*math.Sqrt(matrix[j][j]) {
				return nil, apierror.InItem(i, apierror.InvalidItem(j, "a covariance must be symmetric, but has %v here and %v at the transposed position", value, transposed))
			}
			values[i*dim+j] += (transposed - value) / 2
			values[j*dim+i] = values[i*dim+j]
		}
	}
	covariance := linalg.NewCovariance(values, dim, false)
	if covariance == nil {
		return nil, apierror.InvalidValue("the covariance is not positive definite: every eigenvalue must be above 0")
	}
	return covariance, nil
}

// UnmarshalField implements fields.Unmarshaler.
func (c *CovarianceOption) UnmarshalField(set *fields.Set, name string) {
	if set.Depth(name) > 1 {
		c.Matrix = set.Matrix(name)
	} else {
		c.Variances = set.Floats(name)
	}
}
