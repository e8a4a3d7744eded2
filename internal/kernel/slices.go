package kernel

import (
	"math"
	"slices"
)

// The functions in this file accept slices of any length. The kernels process the longest prefix that is a multiple
// of Lanes, and scalar code the tail.

// SliceBlockLength is a slice length that stays in the L1 cache between consecutive kernel calls.
const SliceBlockLength = 4 * BlockRows

func roundDownToLanes(n int) int { return n / Lanes * Lanes }

// SliceDot returns Σ a[i]·b[i] over the indices of a. Unlike gonum's dot product, its rounding does not depend on
// the alignment of a and b.
func SliceDot(a, b []float64) (sum float64) {
	n := roundDownToLanes(len(a))
	if n > 0 {
		sum = Dot(a[:n], b)
	}
	for i := n; i < len(a); i++ {
		sum += a[i] * b[i]
	}
	return sum
}

// SliceSum returns Σ x[i]. Its rounding does not depend on the alignment of x.
func SliceSum(x []float64) (sum float64) {
	for ; len(x) > BlockRows; x = x[BlockRows:] {
		sum += Dot(Ones, x)
	}
	return sum + SliceDot(x, Ones)
}

// LogRatioDot returns Σ weights[i]·log(a[i]/b[i]) for non-negative inputs. A term with weight 0 is 0.
func LogRatioDot(weights, a, b []float64, scratch *Scratch) (sum float64) {
	computeTerm := func(i int) float64 {
		if weights[i] == 0 {
			return 0
		}
		return weights[i] * LogRatio(a[i], b[i])
	}
	n := roundDownToLanes(len(weights))
	if n > 0 {
		workspace := scratch.vectors.Panel(n, 2)
		ratios, logs := workspace.Column(0), workspace.Column(1)
		active.divide(ratios, a[:n], b[:n])
		firstNonNormal := slices.IndexFunc(ratios, func(ratio float64) bool { return !isNormal(ratio) })
		if firstNonNormal >= 0 && replaceNonNormal(ratios[firstNonNormal:], weights[firstNonNormal:]) {
			for i := range n {
				if !isNormal(a[i] / b[i]) {
					sum += computeTerm(i)
				}
			}
		}
		clear(logs)
		AddLog(logs, ratios)
		sum += Dot(logs, weights)
	}
	for i := n; i < len(weights); i++ {
		sum += computeTerm(i)
	}
	return sum
}

// replaceNonNormal replaces each ratio that fails isNormal by 1, and reports whether any of them had a non-zero
// weight. It is branch-free because the zeros of sparse input would cause branch mispredictions.
func replaceNonNormal(ratios, weights []float64) bool {
	var replacedWeightBits uint64
	for i, weight := range weights[:len(ratios)] {
		ratioBits, weightBits := math.Float64bits(ratios[i]), math.Float64bits(weight)
		nonNormalMask := uint64(int64(ratioBits|(ratioBits-1<<52)|(ratioBits+1<<52)) >> 63) // all ones if the ratio fails isNormal, else 0
		ratios[i] = math.Float64frombits(ratioBits&^nonNormalMask | math.Float64bits(1)&nonNormalMask)
		replacedWeightBits |= weightBits & nonNormalMask
	}
	return replacedWeightBits != 0
}

// isNormal reports whether x is positive, finite and not subnormal.
func isNormal(x float64) bool { return math.Float64bits(x)-1<<52 < 0x7fe<<52 }

// LogRatio returns log(a/b), even if a/b overflows or underflows.
func LogRatio(a, b float64) float64 {
	ratio := a / b
	if isNormal(ratio) {
		return math.Log(ratio)
	}
	a, exponentA := math.Frexp(a)
	b, exponentB := math.Frexp(b)
	return math.Log(math.Abs(a/b)) + float64(exponentA-exponentB)*math.Ln2 // b may be −0
}

// SliceExpShifted returns the maximum of x and Σ exp(x[i] − maximum), which is 0 if maximum is −∞. The log-sum-exp
// is maximum + log(sum); the terms are returned separately because a large maximum would absorb the other in
// rounding. x must not be empty, and is overwritten.
func SliceExpShifted(x []float64, scratch *Scratch) (maximum, sum float64) {
	workspace := scratch.vectors.Panel(Lanes, 6)
	laneMaxima, tail, shift, sums := workspace.Column(0), workspace.Column(1), workspace.Column(2), workspace.Column(3)
	n := roundDownToLanes(len(x))
	if n > Lanes { // reduce each lane to its maximum and shifted sum
		ExpShifted(Panel{x, Lanes, n / Lanes, Lanes}, laneMaxima, sums)
		x = x[n:]
	} else {
		copy(sums, Ones)
		x = x[copyPadded(laneMaxima, x):]
	}
	copyPadded(tail, x)
	maximum = math.Inf(-1)
	for i, laneMax := range laneMaxima {
		if laneMax > maximum {
			maximum = laneMax
		}
		if tail[i] > maximum {
			maximum = tail[i]
		}
	}
	for i := range shift { // a column of the overall maximum makes it the shift of every lane
		shift[i] = maximum
	}
	ExpShifted(workspace.SliceColumns(0, 3), workspace.Column(4), workspace.Column(5))
	return maximum, Dot(laneMaxima, sums) + Dot(tail, Ones)
}

// copyPadded copies x to dst, fills the remainder of dst with −∞, and returns the number of values copied.
func copyPadded(dst, x []float64) int {
	n := copy(dst, x)
	for i := n; i < len(dst); i++ {
		dst[i] = math.Inf(-1)
	}
	return n
}
