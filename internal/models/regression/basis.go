package regression

import (
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Values of the "basis" option.
const (
	basisLinear     = "linear"
	basisPolynomial = "polynomial"
	basisGaussian   = "gaussian"
)

// basis maps the inputs of a row to a row of the design matrix.
type basis interface {
	termCount() int
	// evaluateTerms sets out to the terms of the rows starting at index from. It may overwrite the extra last column of out.
	evaluateTerms(out kernel.Panel, inputs [][]float64, from int, workspace *family.Workspace)
	// selectTerms returns the basis restricted to terms.
	selectTerms(terms []int) basis
}

// rowsPerBlock returns the block size, which is halved for a large basis so that a block fits in the L2 cache.
func rowsPerBlock(b basis) int {
	if b.termCount() > maxRefitRank {
		return kernel.BlockRows / 2
	}
	return kernel.BlockRows
}

func countBlocks(b basis, rowCount int) int {
	return (rowCount + rowsPerBlock(b) - 1) / rowsPerBlock(b)
}

func blockSpan(b basis, rowCount, block int) dataset.Span {
	return dataset.Span{From: block * rowsPerBlock(b), To: min((block+1)*rowsPerBlock(b), rowCount)}
}

// buildDesignBlock returns the design matrix of the rows in span, with one extra column. workspace owns the result.
func buildDesignBlock(b basis, inputs [][]float64, span dataset.Span, workspace *family.Workspace) kernel.Panel {
	terms := workspace.Rows.Panel(kernel.PaddedRows(span.To-span.From), b.termCount()+1)
	if b.termCount() > 0 {
		b.evaluateTerms(terms, inputs, span.From, workspace)
	}
	return terms
}

// polynomialBasis is the linear or polynomial basis. Term j·degree + p−1 is ((xⱼ − originⱼ)/scaleⱼ)ᵖ.
type polynomialBasis struct {
	degree        int
	origin, scale []float64 // nil for 0 and 1
	terms         []int     // active terms, in ascending order
}

// newPolynomialBasis centers each input and scales it into [−1, 1], because powers of values far from 0 are numerically collinear.
func newPolynomialBasis(r observations, degree int) polynomialBasis {
	p := polynomialBasis{degree: degree, terms: numeric.Range(len(r.inputs) * degree)}
	for _, column := range r.inputs {
		mean, _ := computeMeanAndSD(column, r.weights)
		radius := max(slices.Max(column)-mean, mean-slices.Min(column))
		if radius <= roundingTolerance*math.Abs(mean) {
			radius = math.Inf(1)
		}
		p.origin, p.scale = append(p.origin, mean), append(p.scale, min(radius, math.MaxFloat64))
	}
	return p
}

func (p polynomialBasis) termCount() int { return len(p.terms) }

func (p polynomialBasis) selectTerms(terms []int) basis {
	p.terms = numeric.Gather(p.terms, terms)
	return p
}

func (p polynomialBasis) evaluateTerms(out kernel.Panel, inputs [][]float64, from int, _ *family.Workspace) {
	scaled, loadedInput := out.SliceColumns(len(p.terms), len(p.terms)+1), -1
	for i, term := range p.terms {
		j, power, dst := term/p.degree, term%p.degree+1, out.SliceColumns(i, i+1)
		if p.degree == 1 && p.origin == nil {
			family.LoadPanel(dst, inputs[j:j+1], from)
			continue
		}
		if j == loadedInput {
			dst.CopyFrom(out.SliceColumns(i-1, i))
			power = term - p.terms[i-1]
		} else {
			p.loadScaledInput(scaled, inputs, j, from)
			dst.CopyFrom(scaled)
			loadedInput, power = j, power-1
		}
		for range power {
			kernel.MultiplyElementwise(dst, scaled)
		}
	}
}

func (p polynomialBasis) loadScaledInput(dst kernel.Panel, inputs [][]float64, j, from int) {
	family.LoadPanel(dst, inputs[j:j+1], from)
	if p.origin != nil {
		column, origin, scale := dst.Column(0), p.origin[j], p.scale[j]
		for row, x := range column {
			column[row] = (x - origin) / scale
		}
	}
}

// expandPolynomial converts weights on the scaled inputs to weights on powers of the raw inputs, by Horner's rule.
func (p polynomialBasis) expandPolynomial(scaled linearWeights) linearWeights {
	expanded := linearWeights{make([]float64, 0, len(scaled.Coefficients)), scaled.Intercept}
	for j, origin := range p.origin {
		sum := make([]float64, p.degree+1)
		for _, coefficient := range slices.Backward(scaled.Coefficients[j*p.degree:][:p.degree]) {
			sum[0] += coefficient
			for power := p.degree; power > 0; power-- {
				sum[power] = sum[power-1]/p.scale[j] - sum[power]*(origin/p.scale[j])
			}
			sum[0] *= -origin / p.scale[j]
		}
		expanded.Coefficients, expanded.Intercept = append(expanded.Coefficients, sum[1:]...), expanded.Intercept+sum[0]
	}
	return expanded
}

// gaussianBasis is the Gaussian radial basis. Term k is exp(−Σⱼ (xⱼ − centerₖⱼ)²/(2·bandwidthⱼ²)).
type gaussianBasis struct {
	centers    [][]float64
	bandwidths []float64
	forms      kernel.QuadraticForms
}

func newGaussianBasis(centers [][]float64, bandwidths []float64) gaussianBasis {
	b, factors := gaussianBasis{centers, bandwidths, kernel.NewQuadraticForms(len(centers), len(bandwidths), true)}, make([]float64, len(bandwidths))
	for j, bandwidth := range bandwidths {
		factors[j] = 1 / (math.Sqrt2 * bandwidth)
	}
	for k, center := range centers {
		b.forms.Set(k, 0, center, factors)
	}
	return b
}

func (b gaussianBasis) termCount() int { return len(b.centers) }

func (b gaussianBasis) selectTerms(terms []int) basis {
	return newGaussianBasis(numeric.Gather(b.centers, terms), b.bandwidths)
}

func (b gaussianBasis) evaluateTerms(out kernel.Panel, inputs [][]float64, from int, workspace *family.Workspace) {
	x, unused := workspace.Inner.Panel(out.Rows, len(inputs)), workspace.Totals.Panel(out.Rows, 2)
	family.LoadPanel(x, inputs, from)
	b.forms.Evaluate(out.SliceColumns(0, b.termCount()), x, &workspace.Scratch)
	clear(out.Column(b.termCount())) // makes each row's maximum 0, so that ExpShifted subtracts nothing
	kernel.ExpShifted(out, unused.Column(0), unused.Column(1))
}
