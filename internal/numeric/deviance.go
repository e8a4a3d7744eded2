package numeric

import (
	"math"
	"slices"

	"latentd/internal/kernel"
)

// Deviance returns a·log(a/b) − a + b, which is never negative, so a KL divergence that is summed from such terms has
// no cancellation. difference is a − b, which the caller may know more accurately than the subtraction would give.
func Deviance(a, b, difference float64) float64 {
	switch {
	case a == 0:
		return b
	case !isSmallDifference(b, difference):
		return a*kernel.LogRatio(a, b) - difference
	}
	u, tail := difference/2/(b+difference/2), 0.0
	for _, coefficient := range slices.Backward(atanhSeries) {
		tail = (tail + coefficient) * u * u
	}
	return u * (difference + a*tail)
}

// atanhSeries holds the coefficients of the deviance u·(a−b) + a·(2u³/3 + 2u⁵/5 + …), where u = (a−b)/(a+b) and
// log(a/b) = 2·atanh u. They give full precision where isSmallDifference is true.
var atanhSeries = []float64{2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13}

func isSmallDifference(b, difference float64) bool { return math.Abs(difference) < b/8 }

// SumDeviances returns Σᵢ Deviance(scale·a[i], b[i]) over the indices of a. The series runs on the SIMD kernels, with
// buffer as scratch memory.
func SumDeviances(scale float64, a, b []float64, buffer *kernel.Buffer) (sum float64) {
	n := len(a) / kernel.Lanes * kernel.Lanes
	for i := n; i < len(a); i++ {
		sum += Deviance(scale*a[i], b[i], math.FMA(scale, a[i], -b[i]))
	}
	if n == 0 {
		return sum
	}
	scratch := buffer.Panel(n, 3)
	u, terms, totals := scratch.Column(0), scratch.Column(1), scratch.Column(2)
	for i, bValue := range b[:n] {
		scaledA, difference := scale*a[i], math.FMA(scale, a[i], -bValue)
		terms[i], totals[i] = difference, scaledA+bValue
		if !isSmallDifference(bValue, difference) {
			sum, terms[i], totals[i] = sum+Deviance(scaledA, bValue, difference), 0, 1
		}
	}
	kernel.Divide(u, terms, totals)
	sum += kernel.Dot(u, terms)
	squares := totals
	copy(squares, u)
	kernel.ScaleRows(scratch.SliceColumns(2, 3), u)
	copy(terms, a)
	for _, coefficient := range atanhSeries {
		kernel.ScaleRows(scratch.SliceColumns(1, 2), squares) // a·u², a·u⁴, …
		sum += scale * coefficient * kernel.Dot(terms, u)
	}
	return sum
}
