package kernel

import "math"

// This file holds the neural network kernels. Weights change at every step and are also read transposed, so unlike
// those of an AffineMap they are not packed: they have one row per output, as AddProducts writes them.

// Dense sets outⱼ = Σᵢ weights[j·stride+i]·xᵢ.
func Dense(out, x Panel, weights []float64, stride int) {
	applyDenseBlocked(out, x, weights, 1, stride)
}

// DenseTransposed sets outⱼ = Σᵢ weights[i·stride+j]·xᵢ.
func DenseTransposed(out, x Panel, weights []float64, stride int) {
	applyDenseBlocked(out, x, weights, stride, 1)
}

// applyDenseBlocked sets outⱼ = Σᵢ weights[i·inStride+j·outStride]·xᵢ.
func applyDenseBlocked(out, x Panel, weights []float64, inStride, outStride int) {
	x.mustHaveShape(x.Rows, x.Columns)
	out.mustHaveShape(x.Rows, out.Columns)
	_ = weights[(x.Columns-1)*inStride+(out.Columns-1)*outStride]
	// Every tile of outputs reads all inputs, so the inputs are split into blocks that fit in the L1 cache.
	const maxBlockInputs = 48
	blockCount := (x.Columns + maxBlockInputs - 1) / maxBlockInputs
	for block := range blockCount {
		from, to := x.Columns*block/blockCount, x.Columns*(block+1)/blockCount
		active.applyDense(out, x.SliceColumns(from, to), weights[from*inStride:], inStride, outStride, block > 0)
	}
}

// siluSaturation bounds the argument of SiLU from below, so that exp(−x) cannot overflow. |SiLU(−50)| is about 1e-20.
const siluSaturation = 50

// SiLU replaces each element of x by x·σ(x), where σ is the logistic function, and writes the derivative
// σ(x) + x·σ(x)·(1 − σ(x)) to derivatives.
func SiLU(x, derivatives Panel) {
	x.mustHaveShape(x.Rows, x.Columns)
	derivatives.mustHaveShape(x.Rows, x.Columns)
	active.applySiLU(x, derivatives)
}

// MultiplyElementwise multiplies each element of p by the same element of factors.
func MultiplyElementwise(p, factors Panel) {
	p.mustHaveShape(p.Rows, p.Columns)
	factors.mustHaveShape(p.Rows, p.Columns)
	active.multiply(p, factors)
}

// Column indices of the optimizer state, which has one row per parameter.
const (
	// AdamParameters is the column of the parameters θ.
	AdamParameters = iota
	// AdamAverage is the column of the exponential moving average of θ.
	AdamAverage
	// AdamFirstMoment is the column of m, the moving average of the gradient.
	AdamFirstMoment
	// AdamSecondMoment is the column of v, the moving average of the squared gradient.
	AdamSecondMoment
	// AdamColumnCount is the number of columns.
	AdamColumnCount
)

// Adam holds the coefficients of one gradient ascent step of Adam (Kingma and Ba, 2015) with decoupled weight decay
// (AdamW; Loshchilov and Hutter, 2019). Step applies no bias correction of its own.
type Adam struct {
	// GradientScale multiplies the summed gradients.
	GradientScale float64
	// OneMinusBeta1, OneMinusBeta2 and AverageRate weight the newest value in the moving averages of g, g² and θ.
	OneMinusBeta1, OneMinusBeta2, AverageRate float64
	LearningRate, Epsilon                     float64
	// DecayFactor is 1 minus the weight decay of one step.
	DecayFactor float64
}

// gradientOffset is added to every gradient. It is too small to change a parameter, and prevents the moments of a
// zero gradient from decaying to subnormal numbers, which are slow.
const gradientOffset = 1e-100

// Step updates state, which has AdamColumnCount columns, from the partial gradients in the columns of gradients:
//
//	g = GradientScale·Σₖ gradientsₖ
//	m += OneMinusBeta1·(g − m)
//	v += OneMinusBeta2·(g² − v)
//	θ = DecayFactor·θ + LearningRate·m/(√v + Epsilon)
//	average += AverageRate·(θ − average)
func (a *Adam) Step(state, gradients Panel) {
	state.mustHaveShape(state.Rows, AdamColumnCount)
	gradients.mustHaveShape(state.Rows, gradients.Columns)
	active.stepAdam(state, gradients, a)
}

// applyDenseGeneric computes Σᵢ weights[i·inStride+j·outStride]·xᵢ and stores it in outⱼ, or adds it if accumulate is set.
func applyDenseGeneric(out, x Panel, weights []float64, inStride, outStride int, accumulate bool) {
	for j := range out.Columns {
		outputWeights, sums := weights[j*outStride:], out.Column(j)
		for row := 0; row < x.Rows; row += 8 {
			var a, b, c, d, e, f, g, h float64
			if accumulate {
				s := sums[row:][:8]
				a, b, c, d, e, f, g, h = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
			}
			for i := range x.Columns {
				w, in := outputWeights[i*inStride], x.Values[i*x.Stride+row:][:8]
				a, b, c, d, e, f, g, h = a+w*in[0], b+w*in[1], c+w*in[2], d+w*in[3], e+w*in[4], f+w*in[5], g+w*in[6], h+w*in[7]
			}
			*(*[8]float64)(sums[row:]) = [8]float64{a, b, c, d, e, f, g, h}
		}
	}
}

func applySiLUGeneric(x, derivatives Panel) {
	for j := range x.Columns {
		column, derivative := x.Column(j), derivatives.Column(j)
		for i, value := range column {
			value = max(value, -siluSaturation)
			logistic := 1 / (1 + math.Exp(-value))
			column[i] = value * logistic
			derivative[i] = logistic + column[i]*(1-logistic)
		}
	}
}

func multiplyGeneric(p, factors Panel) {
	for j := range p.Columns {
		multiplySlice(p.Column(j), factors.Column(j))
	}
}

func stepAdamGeneric(state, gradients Panel, a *Adam) {
	average, first, second := state.Column(AdamAverage), state.Column(AdamFirstMoment), state.Column(AdamSecondMoment)
	parameters := state.Column(AdamParameters)
	for i := range parameters {
		g := gradientOffset
		for k := range gradients.Columns {
			g += gradients.Values[k*gradients.Stride+i]
		}
		g *= a.GradientScale
		first[i] += a.OneMinusBeta1 * (g - first[i])
		second[i] += a.OneMinusBeta2 * (g*g - second[i])
		parameters[i] = a.DecayFactor*parameters[i] + a.LearningRate*(first[i]/(math.Sqrt(second[i])+a.Epsilon))
		average[i] += a.AverageRate * (parameters[i] - average[i])
	}
}
