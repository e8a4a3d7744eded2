package regression

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
)

// weightCovariance is the stored posterior covariance of the active weights, whose means are the coefficients.
type weightCovariance struct {
	Terms []int     `json:"terms"`
	SD    []float64 `json:"sd"`
	// At TermMeans, the prediction is independent of the weights and has the variance LevelVariance.
	TermMeans      []float64      `json:"term_means"`
	LevelVariance  float64        `json:"level_variance"`
	CovarianceRoot covarianceRoot `json:"covariance_root"`
}

// covarianceRoot holds the rows of R, where RᵀR is the covariance of the weights. Trailing zeros are omitted.
type covarianceRoot [][]float64

// maxPlainTextRows is the largest row count that is encoded as JSON numbers. Formatting and parsing more would take
// longer than the fit, so each row is then encoded as base64 of little-endian float64 values.
const maxPlainTextRows = 64

func (r covarianceRoot) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if len(r) <= maxPlainTextRows {
		return json.MarshalEncode(encoder, [][]float64(r))
	}
	packed := make([][]byte, len(r))
	for i, row := range r {
		packed[i] = make([]byte, 0, 8*len(row))
		for _, value := range row {
			packed[i] = binary.LittleEndian.AppendUint64(packed[i], math.Float64bits(value))
		}
	}
	return json.MarshalEncode(encoder, packed)
}

// setSD computes SD from CovarianceRoot, and reports whether all values are finite.
func (u *weightCovariance) setSD() bool {
	u.SD = make([]float64, len(u.Terms))
	for _, row := range u.CovarianceRoot {
		for j, value := range row {
			u.SD[j] += value * value
		}
	}
	for j, variance := range u.SD {
		u.SD[j] = math.Sqrt(variance)
	}
	return allFinite(u.SD...)
}
