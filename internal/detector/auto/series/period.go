package series

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

// minCycleCount is the number of cycles from which a period that the calendar does not suggest is believed.
const minCycleCount = 5

// findPeriod returns the period in rows of the most prominent peak of the autocorrelation of values, or 0 if there is none.
func findPeriod(values []float64) float64 {
	const (
		maxRowCount   = 1 << 14
		minProminence = 0.3
		// A multiple of a period is as prominent as the period itself, up to noise.
		multipleTolerance = 0.85
	)
	correlations := computeAutocorrelation(values[max(0, len(values)-maxRowCount):])
	prominences, lowest := make([]float64, len(correlations)/minCycleCount+1), 1.0
	for lag := 1; lag < len(prominences); lag++ {
		lowest = min(lowest, correlations[lag])
		if correlations[lag] > max(correlations[lag-1], minProminence/2) && correlations[lag] >= correlations[lag+1] {
			prominences[lag] = correlations[lag] - lowest
		}
	}
	highest := floats.Max(prominences)
	if !(highest >= minProminence) {
		return 0
	}
	lag := 0
	for prominences[lag] < multipleTolerance*highest {
		lag++
	}
	// The peaks at multiples of the period locate it to a fraction of a row.
	period := float64(lag)
	for multiple := 1.0; multiple*period*5/4 < float64(len(correlations))*2/3; multiple *= 2 {
		from, to := int(math.Ceil((multiple-0.25)*period)), int((multiple+0.25)*period)
		period = float64(from+floats.MaxIdx(correlations[from:max(from, to)+1])) / multiple
	}
	return period
}

// computeAutocorrelation returns the autocorrelation of values at each lag, with outliers clipped and NaN at the mean.
func computeAutocorrelation(values []float64) []float64 {
	mean, sd := estimateMoments(values, grossOutlierZ)
	padded := make([]float64, 1<<bits.Len(uint(2*len(values)-1)))
	for row, value := range values {
		if !math.IsNaN(value) && sd > 0 {
			padded[row] = clip((value-mean)/sd, spikeZ)
		}
	}
	transform := fourier.NewFFT(len(padded))
	spectrum := transform.Coefficients(nil, padded)
	for i, c := range spectrum {
		spectrum[i] = complex(real(c)*real(c)+imag(c)*imag(c), 0)
	}
	correlations := transform.Sequence(padded, spectrum)[:len(values)]
	variance := correlations[0] / float64(len(values))
	for lag := range correlations {
		correlations[lag] /= variance * float64(len(values)-lag)
	}
	return correlations
}
