package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"latentd/internal/linalg"
	"latentd/internal/parallel"
)

// fitCovariance shrinks the covariance toward the identity by the amount that gives held-out blocks of rows the highest
// Student-t likelihood, and returns their distances.
func (v *view) fitCovariance(rows [][]float64, missing [][]int) (distances []float64) {
	const foldCount, degreesOfFreedom, maxSearchRows = 5, 10, 1000
	const minShrinkage, shrinkageRatio = 0.001, 3
	dim := len(rows[0])
	scatters, total := make([][]float64, foldCount), make([]float64, dim*dim)
	for fold := range scatters {
		from, to := parallel.ChunkRange(len(rows), foldCount, fold)
		scatters[fold] = computeScatter(rows[from:to], dim)
		floats.Add(total, scatters[fold])
	}
	// visitFolds calls visit with the rows of each fold, while v has the covariance of the other folds.
	visitFolds := func(shrinkage float64, visit func(from, to int)) {
		for fold, scatter := range scatters {
			from, to := parallel.ChunkRange(len(rows), foldCount, fold)
			v.setCovariance(floats.SubTo(make([]float64, dim*dim), total, scatter), dim, len(rows)-(to-from), shrinkage)
			visit(from, to)
		}
	}
	bestShrinkage, bestLoss, stride := 1.0, math.Inf(1), 1+len(rows)/maxSearchRows
	for shrinkage := 1.0; shrinkage >= minShrinkage; shrinkage /= shrinkageRatio {
		var loss float64
		var workspace viewWorkspace
		visitFolds(shrinkage, func(from, to int) {
			for i := from; i < to; i += stride {
				loss += v.factored.LogDeterminant + float64(degreesOfFreedom+dim)*math.Log1p(v.measure(rows[i], missing[i], &workspace)/degreesOfFreedom)
			}
		})
		if loss >= bestLoss {
			break
		}
		bestShrinkage, bestLoss = shrinkage, loss
	}
	visitFolds(bestShrinkage, func(from, to int) { distances = v.measureRows(distances, rows[from:to], missing[from:to]) })
	v.setCovariance(total, dim, len(rows), bestShrinkage)
	return distances
}

// computeScatter returns Σ xxᵀ over rows, each of which is first scaled down until no value exceeds spikeZ.
func computeScatter(rows [][]float64, dim int) []float64 {
	const blockRows = 256
	scatter, block := mat.NewSymDense(dim, nil), make([]float64, 0, blockRows*dim)
	for chunk := range slices.Chunk(rows, blockRows) {
		block = block[:0]
		for _, row := range chunk {
			block = append(block, row...)
			floats.Scale(min(1, spikeZ/floats.Norm(row, math.Inf(1))), block[len(block)-dim:])
		}
		scatter.SymRankK(scatter, 1, mat.NewDense(len(chunk), dim, block).T())
	}
	return mat.DenseCopyOf(scatter).RawMatrix().Data
}

// setCovariance sets the covariance to (1 − shrinkage)·scatter/rowCount + shrinkage·I, overwriting scatter.
func (v *view) setCovariance(scatter []float64, dim, rowCount int, shrinkage float64) {
	floats.Scale((1-shrinkage)/float64(max(1, rowCount)), scatter)
	for j := range dim {
		scatter[j*dim+j] += shrinkage
	}
	v.Covariance, v.factored = scatter, linalg.NewCovariance(scatter, dim, false)
}
