package stream

import (
	"math"

	"latentd/internal/models"
)

// ApplyWindow sets the first missingLags scores to NaN, and replaces each other score by the mean of the stream's last
// window scores, or by NaN while there are fewer. NaN scores are skipped.
//
// The stream is divided into blocks of length window, so each sum is a suffix of one block plus a prefix of the next (van
// Herk, Gil and Werman). Nothing is subtracted, so an outlier leaves no rounding error, and the result does not depend
// on how the rows are batched.
func (s *Stream) ApplyWindow(scores []float64, missingLags, window int) {
	for row := range min(missingLags, len(scores)) {
		scores[row] = math.NaN()
	}
	if window <= 1 {
		return
	}
	previous := models.TakeLast(s.WindowScores, window-1)
	values := append(make([]float64, 0, len(previous)+len(scores)), previous...)
	for _, score := range scores {
		if !math.IsNaN(score) {
			values = append(values, score)
		}
	}
	s.WindowScores = append(s.WindowScores[:0], models.TakeLast(values, window-1)...)
	// When a block is complete, its scores are replaced by their suffix sums.
	row, blockOffset, prefixSum := 0, s.Phase%window, 0.0
	for i, score := range values {
		prefixSum += score
		blockOffset++
		if blockOffset == window {
			for j := i - 1; j > i-window && j >= 0; j-- {
				values[j] += values[j+1]
			}
			blockOffset, prefixSum = 0, 0
		}
		if i < len(previous) {
			continue
		}
		for math.IsNaN(scores[row]) {
			row++
		}
		scores[row] = math.NaN()
		if i+1 >= window {
			scores[row] = (values[i+1-window] + prefixSum) / float64(window)
		}
		row++
	}
	s.Phase = (s.Phase + len(values) - len(s.WindowScores)) % window
}
