package incident

import (
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/stat/distuv"
)

// DefaultInterval is the "false_incident_interval" of a request that gives none, in rows.
const DefaultInterval = 10_000

// Thresholds holds the anomaly scores that decide incidents.
type Thresholds struct {
	// Open is the score that opens an incident. Extend, which is lower, is the score of a row that belongs to one.
	Open, Extend float64
	// QuietRows is the number of consecutive rows below Extend that resolves an incident.
	QuietRows int
}

// NewThresholds returns thresholds at which normal rows open an incident once in interval rows on average, if each score
// is the mean of window independent values.
func NewThresholds(interval float64, window int) Thresholds {
	cached := lastThresholds.Load()
	if cached == nil || cached.interval != interval || cached.window != window {
		cached = &cachedThresholds{interval, window, computeThresholds(interval, window)}
		lastThresholds.Store(cached)
	}
	return cached.Thresholds
}

// lastThresholds holds the last result of NewThresholds, which otherwise takes a quarter of the time to score one row.
var lastThresholds atomic.Pointer[cachedThresholds]

type cachedThresholds struct {
	interval float64
	window   int
	Thresholds
}

func computeThresholds(interval float64, window int) Thresholds {
	const (
		quietRows = 20
		// Between these multiples, a normal row extends an incident with a probability of at most 4% per quiet period.
		extendFactor, maxExtendPValue = 20, 0.002
	)
	pValue := min(0.5, 1/interval)
	for range 4 { // the fixed point converges quickly, because the cluster size varies slowly with p
		pValue = min(0.5, estimateClusterSize(pValue, window)/interval)
	}
	extendPValue := max(pValue, min(extendFactor*pValue, maxExtendPValue))
	return Thresholds{Open: -math.Log10(pValue), Extend: -math.Log10(extendPValue), QuietRows: int(max(1, min(quietRows, interval/4)))}
}

// estimateClusterSize returns the mean number of rows in an excursion of a moving average beyond its quantile at pValue:
// w/(z²·ν(z√(2/w))), with the overshoot correction ν of Siegmund and Yakir (2007).
func estimateClusterSize(pValue float64, window int) float64 {
	if window <= 1 {
		return 1
	}
	normal, w := distuv.UnitNormal, float64(window)
	z := max(1, -normal.Quantile(pValue))
	half := z * math.Sqrt(2/w) / 2
	overshoot := (normal.CDF(half) - 0.5) / half / (half*normal.CDF(half) + normal.Prob(half))
	return max(1, w/(z*z*overshoot))
}
