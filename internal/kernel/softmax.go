package kernel

import "math"

// minExpArgument is the approximate argument below which exp is flushed to 0, to avoid slow subnormal results.
const minExpArgument = -700

// ExpShifted writes the maximum of each row of p to maxima, replaces each element x by exp(x − maximum), and writes
// the new row sums to sums. A row of −∞ becomes zeros, with a sum of 1.
func ExpShifted(p Panel, maxima, sums []float64) {
	p.mustHaveShape(p.Rows, p.Columns)
	active.expShifted(p, maxima[:p.Rows], sums[:p.Rows])
}

// LogSumExp sets logSums[i] = log Σₖ exp pᵢₖ. It overwrites p.
func LogSumExp(p Panel, logSums []float64, scratch *Scratch) {
	sums := scratch.vectors.Panel(p.Rows, 1).Column(0)
	ExpShifted(p, logSums, sums)
	active.addLog(logSums[:p.Rows], sums)
}

// Softmax sets logSums[i] = log Σₖ exp pᵢₖ and replaces pᵢₖ by weights[i]·exp(pᵢₖ − logSums[i]).
func Softmax(p Panel, weights, logSums []float64, scratch *Scratch) {
	LogSumExp(p, logSums, scratch)
	sums := scratch.vectors.Panel(p.Rows, 1).Column(0)
	active.divide(sums, weights[:p.Rows], sums)
	active.scaleRows(p, sums)
}

// SoftmaxTotal updates p as Softmax does and returns Σᵢ weights[i]·log Σₖ exp pᵢₖ, using logSums as scratch memory.
// For a full block whose weights are the slice Ones, it takes only one logarithm per product of eight row sums.
func SoftmaxTotal(p Panel, weights, logSums []float64, scratch *Scratch) float64 {
	if p.Rows < BlockRows || &weights[0] != &Ones[0] {
		Softmax(p, weights, logSums, scratch)
		return Dot(weights, logSums)
	}
	vectors := scratch.vectors.Panel(BlockRows, 2)
	sums, rowScales := vectors.Column(0), vectors.Column(1)
	ExpShifted(p, logSums, sums)
	active.divide(rowScales, weights, sums)
	active.scaleRows(p, rowScales)
	for half := BlockRows / 2; half >= Lanes; half /= 2 {
		active.scaleRows(Panel{sums, half, 1, half}, sums[half:2*half])
	}
	active.addLog(logSums[:Lanes], sums)
	return active.dot(weights, logSums)
}

// AddLog adds log x[i] to dst[i]. Each x[i] must be positive, finite and not subnormal.
func AddLog(dst, x []float64) { active.addLog(dst, x[:checkedLength(dst)]) }

// ScaleRows multiplies row i of p by factors[i].
func ScaleRows(p Panel, factors []float64) {
	p.mustHaveShape(p.Rows, p.Columns)
	active.scaleRows(p, factors[:p.Rows])
}

func expShiftedGeneric(p Panel, maxima, sums []float64) {
	copy(maxima, p.Column(0))
	for k := 1; k < p.Columns; k++ {
		for i, x := range p.Column(k) {
			maxima[i] = max(maxima[i], x)
		}
	}
	clear(sums)
	for k := range p.Columns {
		column := p.Column(k)
		for i, x := range column {
			column[i] = 0
			x -= maxima[i]
			if x > minExpArgument {
				column[i] = math.Exp(x)
				sums[i] += column[i]
			}
		}
	}
	for i, sum := range sums {
		sums[i] = max(sum, 1)
	}
}

func addLogGeneric(dst, x []float64) {
	for i := range dst {
		dst[i] += math.Log(x[i])
	}
}

func scaleRowsGeneric(p Panel, factors []float64) {
	for k := range p.Columns {
		multiplySlice(p.Column(k), factors)
	}
}

func multiplySlice(dst, factors []float64) {
	for i, factor := range factors {
		dst[i] *= factor
	}
}

func divideGeneric(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] / b[i]
	}
}
