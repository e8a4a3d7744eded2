package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// predictor is the predictive distribution. With d = φ(x) − termMeans and R the covariance root, its mean is
// baseline + weights·d, and its variance is noiseVariance + baselineVariance + ‖Rd‖².
type predictor struct {
	basis                                     basis
	termMeans, weights                        []float64
	baseline, baselineVariance, noiseVariance float64
	rootBands                                 []rootBand
	rank                                      int // row count of R
}

const bandRows = 16

// rootBand holds up to bandRows consecutive rows of R, without their trailing zero columns.
type rootBand struct {
	values                []float64
	rowCount, columnCount int
}

func newPredictor(b basis, fitted linearWeights, noisePrecision float64, u weightCovariance) *predictor {
	p := &predictor{
		basis: b, termMeans: u.TermMeans, weights: fitted.Coefficients,
		baseline:         fitted.Intercept + floats.Dot(fitted.Coefficients, u.TermMeans),
		baselineVariance: u.LevelVariance, noiseVariance: 1 / noisePrecision, rank: len(u.CovarianceRoot),
	}
	for rows := range slices.Chunk(u.CovarianceRoot, bandRows) {
		band := rootBand{rowCount: len(rows), columnCount: 1}
		for _, row := range rows {
			band.columnCount = max(band.columnCount, len(row))
		}
		band.values = make([]float64, band.rowCount*band.columnCount)
		for i, row := range rows {
			copy(band.values[i*band.columnCount:], row)
		}
		p.rootBands = append(p.rootBands, band)
	}
	return p
}

func centerColumns(terms kernel.Panel, means []float64) {
	for j, mean := range means {
		floats.AddConst(-mean, terms.Column(j))
	}
}

// predictionBlock holds the padded predictions for a span of rows. They are NaN for a missing input or on overflow.
type predictionBlock struct {
	dataset.Span
	mean, variance []float64
	// whitened holds Rd, if R has any rows.
	whitened kernel.Panel
}

// forEachBlock calls visit concurrently with each block's predictions, which the workspace owns. The variance includes
// ‖Rd‖² only if withCovariance is true.
func (p *predictor) forEachBlock(ctx context.Context, inputs [][]float64, withCovariance bool, visit func(predictionBlock, *family.Workspace)) error {
	termCount, blockCount := p.basis.termCount(), countBlocks(p.basis, len(inputs[0]))
	cost := float64(len(inputs[0])) * (10 + float64(termCount)*(1+float64(len(p.rootBands))))
	return family.ForEachItem(ctx, blockCount, parallel.ChunkCount(cost, blockCount), func(_, index int, workspace *family.Workspace) {
		span := blockSpan(p.basis, len(inputs[0]), index)
		terms := buildDesignBlock(p.basis, inputs, span, workspace)
		centerColumns(terms, p.termMeans)
		out := workspace.Totals.Panel(terms.Rows, 3)
		b := predictionBlock{Span: span, mean: out.Column(0), variance: out.Column(1)}
		clear(b.mean)
		if termCount > 0 {
			kernel.Dense(out.SliceColumns(0, 1), terms.SliceColumns(0, termCount), p.weights, 0)
		}
		floats.AddConst(p.baseline, b.mean)
		clear(b.variance)
		floats.AddConst(p.noiseVariance+p.baselineVariance, b.variance)
		b.whitened = workspace.Densities.Panel(terms.Rows, p.rank)
		for i := 0; i < len(p.rootBands) && withCovariance; i++ {
			band := p.rootBands[i]
			whitened, squares := b.whitened.SliceColumns(i*bandRows, i*bandRows+band.rowCount), workspace.Inner.Panel(terms.Rows, band.rowCount)
			kernel.Dense(whitened, terms.SliceColumns(0, band.columnCount), band.values, band.columnCount)
			squares.CopyFrom(whitened)
			kernel.MultiplyElementwise(squares, whitened)
			kernel.Dense(out.SliceColumns(2, 3), squares, kernel.Ones, 0)
			floats.Add(b.variance, out.Column(2))
		}
		visit(b, workspace)
	})
}

func (p *predictor) predictRows(ctx context.Context, inputs [][]float64, withCovariance bool) (means, sds []float64, err error) {
	out := numeric.NewColumns(2, len(inputs[0]))
	return out[0], out[1], p.forEachBlock(ctx, inputs, withCovariance, func(b predictionBlock, _ *family.Workspace) {
		copy(out[0][b.From:b.To], b.mean)
		for i, variance := range b.variance[:b.To-b.From] {
			out[1][b.From+i] = math.Sqrt(variance)
			if math.IsNaN(variance) {
				out[1][b.From+i] = math.Inf(1)
			}
		}
	})
}

// writeLogDensities writes the block's log densities to its span of out, with −∞ on overflow. It overwrites the predictions.
func (b predictionBlock) writeLogDensities(out, target []float64) {
	mean, variance := b.mean, b.variance
	for i, y := range target[b.From:b.To] {
		mean[i] = (y - mean[i]) * ((y - mean[i]) / variance[i])
		if !(mean[i]+variance[i] <= math.MaxFloat64) {
			mean[i], variance[i] = math.Inf(1), 1
		}
	}
	kernel.AddLog(mean, variance)
	for i, sum := range mean[:b.To-b.From] {
		out[b.From+i] = -(sum + logTwoPi) / 2
	}
}

var logTwoPi = math.Log(2 * math.Pi)

func (p *predictor) scoreRows(ctx context.Context, r observations) (*models.Scores, error) {
	logDensity := make([]float64, len(r.target))
	return &models.Scores{LogDensities: logDensity}, p.forEachBlock(ctx, r.inputs, true, func(b predictionBlock, _ *family.Workspace) { b.writeLogDensities(logDensity, r.target) })
}
