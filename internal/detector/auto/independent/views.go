package independent

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/detector/calibration"
	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// The indices of views.
const (
	rangeView = iota
	whitenedView
	extremeView
)

// views lists the statistics of a row. Each is squared, which is the scale of a log density that the calibration assumes.
// The extreme cell matters when one of many columns deviates, which changes a distance
// little. Its lower weight leaves most of the false-alarm rate to the distances.
var views = []calibration.View{
	rangeView: {Name: "range_neighbors", Weight: 1}, whitenedView: {Name: "whitened_neighbors", Weight: 1}, extremeView: {Name: "extreme_cell", Weight: 0.1},
}

// maxCorrelatedColumns is the largest column count at which correlations are modeled, at a cost of d² per row.
const maxCorrelatedColumns = 512

// referenceIndex computes the statistics of rows relative to a set of reference rows. It is immutable.
type referenceIndex struct {
	scales []columnScale
	// compressed holds the references after columnScale.compress, and covariance their regularized covariance.
	compressed       [][]float64
	covariance       *linalg.Covariance
	ranged, whitened *pointSet
}

// newReferenceIndex indexes references, which are given by column and have no missing value. The regularization
// is that for modelRowCount references, so that the distances of a fold are comparable with those of the model.
func newReferenceIndex(references [][]float64, modelRowCount int) (*referenceIndex, error) {
	columnCount, rowCount := len(references), len(references[0])
	x := &referenceIndex{compressed: numeric.NewColumns(rowCount, columnCount)}
	ranged, whitened := numeric.NewColumns(rowCount, columnCount), numeric.NewColumns(rowCount, columnCount)
	centered := kernel.NewPanel(rowCount, columnCount)
	for j, values := range references {
		x.scales = append(x.scales, estimateScale(values))
		column := centered.Column(j)[:rowCount]
		for i, value := range values {
			column[i] = x.scales[j].compress(value)
			ranged[i][j], x.compressed[i][j] = x.scales[j].scaleByRange(value), column[i]
		}
		floats.AddConst(-kernel.SliceSum(column)/float64(rowCount), column)
	}
	if x.covariance = estimateCovariance(centered, rowCount, modelRowCount); x.covariance == nil {
		return nil, apierror.InvalidValue("the covariance of the %d reference rows is not positive definite", rowCount)
	}
	for i, row := range x.compressed {
		x.whiten(whitened[i], row)
	}
	groupCount := chooseGroupCount(modelRowCount, columnCount)
	x.ranged, x.whitened = newPointSet(ranged, groupCount), newPointSet(whitened, groupCount)
	return x, nil
}

// chooseGroupCount returns about 20/d. The log density that k distances imply has a variance of 1/k, and that of the
// rows grows with the dimension d, so fewer suffice in more dimensions. Two keep a lone outlier from excusing the next.
func chooseGroupCount(rowCount, columnCount int) int {
	const groupsTimesColumns, minCount, maxCount, minGroupSize = 20, 2, 8, 20
	count := min(int(math.Round(groupsTimesColumns/float64(columnCount))), maxCount, rowCount/minGroupSize)
	return min(max(count, minCount), rowCount)
}

// estimateCovariance returns the covariance of rowCount centered rows, with each variance increased by a fraction that
// grows with d/modelRowCount, as the error of the smallest eigenvalues does.
func estimateCovariance(centered kernel.Panel, rowCount, modelRowCount int) *linalg.Covariance {
	const minRidge, ridgePerColumn = 0.01, 3
	dim, n := centered.Columns, float64(rowCount)
	variances, ridge := make([]float64, dim), minRidge+ridgePerColumn*float64(dim)/float64(modelRowCount)
	for j := range variances {
		variance := kernel.Dot(centered.Column(j), centered.Column(j)) / n
		variances[j] = variance + ridge*cmp.Or(variance, 1)
	}
	if dim > maxCorrelatedColumns {
		return linalg.NewCovariance(variances, dim, true)
	}
	products, matrix := kernel.Gram(centered), make([]float64, dim*dim)
	for i := range dim {
		for j, product := range products.Column(i)[:i] {
			matrix[i*dim+j], matrix[j*dim+i] = product/n, product/n
		}
		matrix[i*dim+i] = variances[i]
	}
	return linalg.NewCovariance(matrix, dim, false)
}

// whiten sets out to L⁻¹·row, where LLᵀ is the covariance.
func (x *referenceIndex) whiten(out, row []float64) {
	if x.covariance.Diagonal {
		floats.MulTo(out, row, x.covariance.InverseCholesky)
		return
	}
	for i := range out {
		out[i] = kernel.SliceDot(row[:i+1], x.covariance.InverseCholesky[i*len(row):])
	}
}

// computeStatistics returns, for each view, its statistic on each row of columns. That of a row with no values is NaN.
func (x *referenceIndex) computeStatistics(ctx context.Context, columns [][]float64) ([][]float64, error) {
	rowCount, columnCount := len(columns[0]), len(columns)
	statistics := numeric.NewColumns(len(views), rowCount)
	cyclesPerRow := float64(len(x.compressed)) * (3 + float64(columnCount)/4)
	return statistics, parallel.ForEachRange(ctx, rowCount, cyclesPerRow, func(from, to int) error {
		e := evaluator{referenceIndex: x, columns: columns, statistics: statistics, compressedRow: make([]float64, columnCount)}
		e.queries = numeric.NewColumns(min(batchSize, to-from), columnCount)
		for ; from < to && ctx.Err() == nil; from += batchSize {
			e.evaluateBatch(from, e.queries[:min(batchSize, to-from)])
		}
		return ctx.Err()
	})
}

// evaluator is one goroutine's part of computeStatistics.
type evaluator struct {
	*referenceIndex
	searchWorkspace
	columns, statistics, queries [][]float64
	compressedRow                []float64
	nearest                      [batchSize]int
	unknownColumns               []int
	conditional                  linalg.Conditional
}

// evaluateBatch sets the statistics of len(queries) rows, starting at firstRow. queries is scratch memory.
func (e *evaluator) evaluateBatch(firstRow int, queries [][]float64) {
	for q, query := range queries {
		extremeness := math.NaN()
		for j, column := range e.columns {
			value := column[firstRow+q]
			query[j] = e.scales[j].scaleByRange(value)
			if !math.IsNaN(value) && !(e.scales[j].computeExtremeness(value) <= extremeness) {
				extremeness = e.scales[j].computeExtremeness(value)
			}
		}
		e.statistics[extremeView][firstRow+q] = extremeness
	}
	e.ranged.measureDistances(queries, e.statistics[rangeView][firstRow:], e.nearest[:], &e.searchWorkspace)
	for q, query := range queries {
		e.loadCompressedRow(firstRow+q, e.compressed[e.nearest[q]])
		e.whiten(query, e.compressedRow)
	}
	e.whitened.measureDistances(queries, e.statistics[whitenedView][firstRow:], e.nearest[:], &e.searchWorkspace)
	for _, values := range e.statistics {
		batch := values[firstRow:][:len(queries)]
		floats.Mul(batch, batch)
	}
}

// loadCompressedRow sets compressedRow. Missing values get their conditional means under a Gaussian centered at neighbor,
// so that the Mahalanobis distance to neighbor is that of the observed columns.
func (e *evaluator) loadCompressedRow(row int, neighbor []float64) {
	e.unknownColumns = e.unknownColumns[:0]
	for j, column := range e.columns {
		e.compressedRow[j] = e.scales[j].compress(column[row])
		if math.IsNaN(column[row]) {
			e.unknownColumns = append(e.unknownColumns, j)
		}
	}
	if len(e.unknownColumns) == 0 {
		return
	}
	e.conditional.Set(e.covariance, e.unknownColumns)
	for i, mean := range e.conditional.Mean(e.compressedRow, neighbor) {
		e.compressedRow[e.unknownColumns[i]] = mean
	}
}
