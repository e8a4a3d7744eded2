package kernel

import (
	"context"
	"errors"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/parallel"
)

// ErrNotPositiveDefinite reports a matrix that is not positive definite to working precision.
var ErrNotPositiveDefinite = errors.New("kernel: the matrix is not positive definite")

// CholeskyFactor is the lower-triangular L of A = LLᵀ. Factorization and solves use blocked forward substitution with
// blocks of Lanes unknowns: the contribution of the preceding blocks is a matrix product, and the diagonal block is
// solved with one right-hand side per SIMD lane.
type CholeskyFactor struct {
	// rows holds row i of L in column i, so that every dot product reads contiguous memory.
	rows Panel
	// coefficients holds Lanes values for each row i: −Lᵢₖ/Lᵢᵢ for each k < i in its diagonal block, then 1/Lᵢᵢ.
	coefficients []float64
}

// Gram allocates and returns xᵀx in the layout that Cholesky reads: only the first i+1 values of column i are defined.
func Gram(x Panel) Panel {
	x.mustHaveShape(x.Rows, x.Columns)
	products := NewPanel(x.Columns, x.Columns)
	for from := 0; from < x.Rows; from += BlockRows {
		block := x.SliceRows(from, min(from+BlockRows, x.Rows))
		for i := 0; i < x.Columns; i += tileSize {
			to := min(i+tileSize, x.Columns)
			active.addProductTile(products.Values[i*products.Stride:], products.Stride, block.SliceColumns(i, to), block.SliceColumns(0, to))
		}
	}
	return products
}

// Cholesky computes the factorization A = LLᵀ in place, by the blocked left-looking algorithm. It reads the first
// i+1 values of each column i of a and overwrites them with row i of L; the result shares memory with a. The error
// is ErrNotPositiveDefinite or that of ctx.
func Cholesky(ctx context.Context, a Panel) (CholeskyFactor, error) {
	a.mustHaveShape(PaddedRows(a.Columns), a.Columns)
	t := CholeskyFactor{a, make([]float64, a.Columns*Lanes)}
	for from := 0; from < a.Columns; from += Lanes {
		to := min(from+Lanes, a.Columns)
		if !t.factorDiagonalBlock(from, to) {
			return t, ErrNotPositiveDefinite
		}
		if to == a.Columns {
			break
		}
		// Row i of L is the solution x of L·x = row i of A.
		solveBlock := func(_ int, x Panel, workspace []float64) { t.substituteBlock(x, 0, from, workspace) }
		if err := forEachColumnGroup(ctx, a.SliceColumns(to, a.Columns), Lanes*to, solveBlock); err != nil {
			return t, err
		}
	}
	return t, ctx.Err()
}

// CholeskyUnblocked overwrites the lower triangle of a symmetric matrix, whose element (i, j) is a[i*stride+j], with
// its Cholesky factor, and sets inverseDiagonal[i] to 1/Lᵢᵢ. The order of the matrix is len(inverseDiagonal), which need
// not be a multiple of Lanes. It is the Cholesky–Banachiewicz algorithm: Lᵢⱼ = (Aᵢⱼ − Σₖ LᵢₖLⱼₖ)/Lⱼⱼ, row by row.
//
// It reports whether every pivot Lᵢᵢ² is finite and greater than minPivot. Any other pivot is replaced by minPivot.
func CholeskyUnblocked(a []float64, stride int, inverseDiagonal []float64, minPivot float64) (ok bool) {
	ok = true
	for i := range inverseDiagonal {
		row, pivot := a[i*stride:][:i], a[i*stride+i]
		for j, sum := range row {
			pivotRow, k := a[j*stride:][:j], 0
			for ; k < j-3; k += 4 { // unrolled to shorten the dependency chain
				x, y := (*[4]float64)(row[k:k+4]), (*[4]float64)(pivotRow[k:k+4])
				sum -= (x[0]*y[0] + x[1]*y[1]) + (x[2]*y[2] + x[3]*y[3])
			}
			for ; k < j; k++ {
				sum -= row[k] * pivotRow[k]
			}
			l := sum * inverseDiagonal[j]
			row[j], pivot = l, pivot-l*l
		}
		if !(pivot > minPivot && pivot <= math.MaxFloat64) {
			pivot, ok = minPivot, false
		}
		diagonal, inverse := pivot, pivot
		if pivot != 1 { // the first pivot of a correlation matrix needs no square root or division
			diagonal = math.Sqrt(pivot)
			inverse = 1 / diagonal
		}
		a[i*stride+i], inverseDiagonal[i] = diagonal, inverse
	}
	return ok
}

// factorDiagonalBlock factors the diagonal block of rows [from, to), given the entries of L to its left, and sets its
// coefficients. It reports whether every pivot is a positive normal number.
func (t CholeskyFactor) factorDiagonalBlock(from, to int) bool {
	const maxSubnormal = 0x1p-1022 - 0x1p-1074
	size, blockRows := to-from, t.rows.SliceColumns(from, to)
	if from > 0 {
		left, update := blockRows.SliceRows(0, from), make([]float64, size*ProductStride(size))
		AddProducts(update, left, left)
		for i := range size {
			floats.Sub(blockRows.Column(i)[from:][:i+1], update[i*ProductStride(size):][:i+1])
		}
	}
	inverseDiagonal := make([]float64, size, Lanes)
	ok := CholeskyUnblocked(blockRows.Values[from:], blockRows.Stride, inverseDiagonal, maxSubnormal)
	for i, inverse := range inverseDiagonal {
		coefficients := t.coefficients[(from+i)*Lanes:]
		floats.ScaleTo(coefficients[:i], -inverse, blockRows.Column(i)[from:][:i])
		coefficients[i] = inverse
	}
	return ok
}

// substituteBlock solves L·y = x in place for the block of unknowns that starts at row from, given the preceding
// unknowns. x has at most Lanes columns, which are 0 above row firstNonZero.
func (t CholeskyFactor) substituteBlock(x Panel, firstNonZero, from int, workspace []float64) {
	size, update, solved, unknown := min(Lanes, t.rows.Columns-from), workspace[:blockArea], workspace[blockArea:2*blockArea], workspace[2*blockArea:]
	clear(workspace[:2*blockArea])
	for j := 0; j < x.Columns && from > firstNonZero; j += tileSize {
		tile := x.SliceColumns(j, min(j+tileSize, x.Columns))
		active.addProductTile(update[j*Lanes:], Lanes, tile.SliceRows(firstNonZero, from), t.rows.SliceColumns(from, from+size).SliceRows(firstNonZero, from))
	}
	for j := range x.Columns {
		for i, value := range x.Column(j)[from : from+size] {
			solved[i*Lanes+j] = value - update[j*Lanes+i]
		}
	}
	for i := range size {
		active.applyDense(Panel{unknown, Lanes, 1, Lanes}, Panel{solved, Lanes, i + 1, Lanes}, t.coefficients[(from+i)*Lanes:], 1, 0, false)
		copy(solved[i*Lanes:], unknown)
	}
	for j := range x.Columns {
		for i, column := 0, x.Column(j)[from:]; i < size; i++ {
			column[i] = solved[i*Lanes+j]
		}
	}
}

// blockArea is the number of elements in a diagonal block.
const blockArea = Lanes * Lanes

// workspacePool holds the buffers that forEachColumnGroup passes to substituteBlock.
var workspacePool = sync.Pool{New: func() any { return new(Buffer) }}

// forEachColumnGroup calls process in parallel on each group of up to Lanes columns of x, with the index of its first
// column and a workspace for substituteBlock. columnCost is the approximate number of multiply-adds per column.
func forEachColumnGroup(ctx context.Context, x Panel, columnCost int, process func(first int, x Panel, workspace []float64)) error {
	const multiplyAddsPerCycle = 4 // approximate SIMD throughput, to convert the cost to cycles
	groupCount := PaddedRows(x.Columns) / Lanes
	chunkCount := parallel.ChunkCount(float64(columnCost)*float64(x.Columns)/multiplyAddsPerCycle, groupCount)
	return parallel.For(ctx, chunkCount, func(chunk int) error {
		buffer := workspacePool.Get().(*Buffer)
		defer workspacePool.Put(buffer)
		for i, end := parallel.ChunkRange(groupCount, chunkCount, chunk); i < end; i++ {
			process(i*Lanes, x.SliceColumns(i*Lanes, min((i+1)*Lanes, x.Columns)), buffer.Slice(2*blockArea+Lanes))
		}
		return nil
	})
}

// Solve overwrites x with L⁻¹x. Rows of x beyond the order of L are not modified.
func (t CholeskyFactor) Solve(ctx context.Context, x Panel) error {
	x.mustHaveShape(max(x.Rows, t.rows.Rows), x.Columns)
	return forEachColumnGroup(ctx, x, t.rows.Rows*t.rows.Columns, func(_ int, x Panel, workspace []float64) {
		for from := 0; from < t.rows.Columns; from += Lanes {
			t.substituteBlock(x, 0, from, workspace)
		}
	})
}

// Inverse allocates and returns L⁻¹, padded with zero rows. The dot product of its columns i and j is (A⁻¹)ᵢⱼ.
func (t CholeskyFactor) Inverse(ctx context.Context) (Panel, error) {
	inverse := NewPanel(t.rows.Columns, t.rows.Columns)
	return inverse, forEachColumnGroup(ctx, inverse, t.rows.Rows*t.rows.Columns/4, func(first int, x Panel, workspace []float64) {
		for j := range x.Columns {
			x.Column(j)[first+j] = 1
		}
		for from := first; from < t.rows.Columns; from += Lanes {
			t.substituteBlock(x, first, from, workspace)
		}
	})
}

// LogDeterminant returns log det A = 2·Σ log Lᵢᵢ.
func (t CholeskyFactor) LogDeterminant() (sum float64) {
	for i := range t.rows.Columns {
		sum += 2 * math.Log(t.rows.Column(i)[i])
	}
	return sum
}
