package calibration

import (
	"math"
	"slices"
)

// minPValue is the smallest p-value that is used as a number. Smaller ones lose precision and then underflow to 0.
const minPValue = 1e-300

// ComputeAnomalyScores returns −log₁₀ of the p-value of each score. It is finite where the p-value underflows, and NaN
// for NaN.
func (c *ScoreCDF) ComputeAnomalyScores(scores []float64) []float64 {
	result := slices.Clone(scores)
	c.ConvertToPValues(result)
	for i, pValue := range result {
		if !(pValue < minPValue) || scores[i] >= c.Scores[0] {
			result[i] = math.Abs(math.Log10(pValue)) // Abs avoids −0
			continue
		}
		distance := min((c.Scores[0]-scores[i])/c.TailScale, maxAbsScore)
		if c.TailShape > 0 {
			distance = math.Log1p(c.TailShape*distance) / c.TailShape
		}
		result[i] = distance/math.Ln10 - math.Log10(c.PValues[0])
	}
	return result
}
