package studentt

import (
	"encoding/json/v2"

	"latentd/internal/fields"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// Decode implements family.Family. "scale" is the matrix Σ, or its diagonal.
func (Family) Decode(document *fields.Set) family.Components {
	// Beyond this range, samples overflow or the normalizing constant loses precision.
	const minDecoded, maxDecoded = 0.5, 1e6
	document.Require("mean", "scale", "degrees_of_freedom")
	distribution := gaussian.Distribution{Mean: document.Floats("mean")}
	nu := document.Float("degrees_of_freedom", 0, minDecoded, maxDecoded)
	document.Check("mean", family.CheckColumnCount(len(distribution.Mean)))
	var scale gaussian.CovarianceOption
	scale.UnmarshalField(document, "scale")
	if document.Err() != nil {
		return nil
	}
	var err error
	if scale.Matrix != nil {
		distribution.Covariance, err = gaussian.ReadMatrix(scale.Matrix, len(distribution.Mean))
	} else {
		distribution.Covariance, err = gaussian.ReadVariances(scale.Variances, len(distribution.Mean))
	}
	if err != nil {
		document.Check("scale", err)
		return nil
	}
	return NewComponents(gaussian.NewComponents([]gaussian.Distribution{distribution}, nil), []float64{nu})
}

// MarshalComponent implements family.Components.
func (c *Components) MarshalComponent(k int) ([]byte, error) {
	distribution := c.Gaussians.Distributions[k]
	if distribution.Diagonal {
		return marshalDocument(distribution.Mean, distribution.Values, c.DegreesOfFreedom[k])
	}
	return marshalDocument(distribution.Mean, distribution.Rows(), c.DegreesOfFreedom[k])
}

func marshalDocument[Scale []float64 | [][]float64](mean []float64, scale Scale, degreesOfFreedom float64) ([]byte, error) {
	return json.Marshal(struct {
		Kind             string    `json:"kind"`
		Mean             []float64 `json:"mean"`
		Scale            Scale     `json:"scale"`
		DegreesOfFreedom float64   `json:"degrees_of_freedom"`
	}{kind, mean, scale, degreesOfFreedom})
}
