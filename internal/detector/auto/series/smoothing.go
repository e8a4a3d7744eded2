package series

// smoothingHalfLife is in rows.
const smoothingHalfLife = 2

var smoothingGain = computeGain(smoothingHalfLife)

// smoothing is a moving average of a distance, which shows a burst of deviations in any direction. The distance is
// limited to Limit, and the average is standardized by Center and Scale.
type smoothing struct {
	Limit  float64 `json:"limit"`
	Center float64 `json:"center"`
	Scale  float64 `json:"scale"`
}

// update advances average by a distance, and returns the smoothed distance.
func (s *smoothing) update(average *float64, distance float64) float64 {
	*average += smoothingGain * (min(distance, s.Limit) - s.Center - *average)
	return max(0, *average/s.Scale)
}

// fit estimates s from the distances of the source view, and returns the smoothed ones.
func (s *smoothing) fit(distances []float64) []float64 {
	const (
		gaussianSD   = 0.6 // of the distance of Gaussian rows
		limitZ       = 100 // which an average forgets within 15 rows
		outlierLimit = 30
	)
	mean, sd := estimateMoments(distances, outlierLimit)
	*s = smoothing{Limit: mean + limitZ*max(sd, gaussianSD), Center: mean, Scale: 1}
	smoothed, average := make([]float64, len(distances)), 0.0
	for i, distance := range distances {
		s.update(&average, distance)
		smoothed[i] = average
	}
	_, sd = estimateMoments(smoothed, outlierLimit)
	s.Scale = max(sd, gaussianSD*computeAverageSD(smoothingGain))
	for i := range smoothed {
		smoothed[i] = max(0, smoothed[i]/s.Scale)
	}
	return smoothed
}
