package kernel

import "math"

// QuadraticForms is a list of functions c − ‖W(x − μ)‖², with W lower triangular or diagonal, such as Gaussian log
// densities. The coefficients are packed in the order in which the kernels read them. Subtracting μ before
// multiplying by W avoids cancellation when the variance is small relative to μ².
type QuadraticForms struct {
	packed         []float64
	count, columns int
	diagonal       bool
}

// NewQuadraticForms allocates count forms over the given number of columns. Set initializes each of them.
func NewQuadraticForms(count, columns int, diagonal bool) QuadraticForms {
	f := QuadraticForms{count: count, columns: columns, diagonal: diagonal}
	f.packed = make([]float64, count*f.packedSize())
	return f
}

// packedSize returns the number of coefficients per form.
func (f QuadraticForms) packedSize() int {
	if f.diagonal {
		return 1 + 2*f.columns
	}
	return 1 + f.columns + f.columns*(f.columns+1)/2
}

// Set copies c = constant, μ = mean and W = factor into form k. factor is a row-major square matrix, or the diagonal
// of W if the forms are diagonal.
func (f QuadraticForms) Set(k int, constant float64, mean, factor []float64) {
	d := f.columns
	packed := f.packed[k*f.packedSize():][:1]
	packed[0] = constant
	if f.diagonal {
		for j := range d {
			packed = append(packed, mean[j], factor[j])
		}
		return
	}
	// The rows of W are packed in tiles, the partial tile first. Each tile stores its diagonal block, with the means of
	// those columns, and then its entries in the preceding columns.
	for from, to := 0, firstTileSize(d); from < d; from, to = to, to+tileSize {
		for j := from; j < to; j++ {
			packed = append(packed, mean[j])
			for i := j; i < to; i++ {
				packed = append(packed, factor[i*d+j])
			}
		}
		for j := range from {
			for i := from; i < to; i++ {
				packed = append(packed, factor[i*d+j])
			}
		}
	}
}

// At returns a list that contains only form k and shares memory with f.
func (f QuadraticForms) At(k int) QuadraticForms {
	return QuadraticForms{f.packed[k*f.packedSize():][:f.packedSize()], 1, f.columns, f.diagonal}
}

// firstTileSize returns the size of the partial tile, which comes first, or tileSize if there is none.
func firstTileSize(columns int) int { return (columns-1)%tileSize + 1 }

// Evaluate sets column k of out to the value of form k at each row of x. Overflow gives −∞.
func (f QuadraticForms) Evaluate(out, x Panel, scratch *Scratch) {
	x.mustHaveShape(x.Rows, f.columns)
	out.mustHaveShape(x.Rows, f.count)
	if f.diagonal {
		prefetch, prefetchStep := planPrefetch(&x, f.count, 0)
		active.evaluateDiagonal(out, x, f.packed, prefetch, prefetchStep+prefetchStep/Lanes) // the longer step covers the padding between columns
	} else {
		active.evaluateQuadratic(out, x, f.packed, scratch.centered.Panel(Lanes, f.columns).Values)
	}
}

// evaluateQuadraticGeneric evaluates the packed triangular forms. scratch holds x − μ for the rows in progress.
func evaluateQuadraticGeneric(out, x Panel, forms, scratch []float64) {
	d := x.Columns
	for row := 0; row < x.Rows; row += 2 { // two rows per iteration share each coefficient load
		form := forms
		for k := range out.Columns {
			sumA, sumB := form[0], form[0]
			form = form[1:]
			for from, to := 0, firstTileSize(d); from < d; from, to = to, to+tileSize {
				var a, b [tileSize]float64
				for j := from; j < to; j++ {
					pair := x.Values[j*x.Stride+row:][:2]
					yA, yB := pair[0]-form[0], pair[1]-form[0]
					scratch[2*j], scratch[2*j+1] = yA, yB
					for i, w := range form[1 : 1+to-j] {
						a[j-from+i] += w * yA
						b[j-from+i] += w * yB
					}
					form = form[1+to-j:]
				}
				a0, a1, a2, a3, b0, b1, b2, b3 := a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]
				for y := scratch[:2*from]; len(y) >= 2 && len(form) >= tileSize; y, form = y[2:], form[tileSize:] {
					a0, a1, a2, a3 = a0+form[0]*y[0], a1+form[1]*y[0], a2+form[2]*y[0], a3+form[3]*y[0]
					b0, b1, b2, b3 = b0+form[0]*y[1], b1+form[1]*y[1], b2+form[2]*y[1], b3+form[3]*y[1]
				}
				sumA -= a0*a0 + a1*a1 + a2*a2 + a3*a3
				sumB -= b0*b0 + b1*b1 + b2*b2 + b3*b3
			}
			out.Values[k*out.Stride+row], out.Values[k*out.Stride+row+1] = nanToNegInf(sumA), nanToNegInf(sumB)
		}
	}
}

// evaluateDiagonalGeneric evaluates the packed diagonal forms. The last two parameters come from planPrefetch.
func evaluateDiagonalGeneric(out, x Panel, forms []float64, _ *float64, _ int) {
	for k := range out.Columns {
		form, sums := forms[k*(1+2*x.Columns):], out.Column(k)
		for row := 0; row < x.Rows; row += 4 {
			a, b, c, d := form[0], form[0], form[0], form[0]
			for j := range x.Columns {
				mean, scale, values := form[1+2*j], form[2+2*j], x.Values[j*x.Stride+row:][:4]
				zA, zB, zC, zD := (values[0]-mean)*scale, (values[1]-mean)*scale, (values[2]-mean)*scale, (values[3]-mean)*scale
				a, b, c, d = a-zA*zA, b-zB*zB, c-zC*zC, d-zD*zD
			}
			sums[row], sums[row+1], sums[row+2], sums[row+3] = nanToNegInf(a), nanToNegInf(b), nanToNegInf(c), nanToNegInf(d)
		}
	}
}

func nanToNegInf(x float64) float64 {
	if math.IsNaN(x) {
		return math.Inf(-1)
	}
	return x
}
