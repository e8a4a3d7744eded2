package numeric

import (
	"math"

	"latentd/internal/kernel"
)

// LogGamma returns log Γ(x) for x > 0.
func LogGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

// Log2Pi is log 2π.
var Log2Pi = math.Log(2 * math.Pi)

// IsFinite reports whether x is neither infinite nor NaN.
func IsFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Log returns the natural logarithm of x. Unlike math.Log on amd64, it is correct for subnormal numbers.
func Log(x float64) float64 { return kernel.LogRatio(x, 1) }
