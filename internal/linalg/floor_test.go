package linalg

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// newRandomCovariance returns a matrix with rank eigenvalues of about the given magnitude. The others are 0.
func newRandomCovariance(dim, rank int, magnitude float64) *mat.SymDense {
	random, factor := numeric.NewRandom(uint64(dim), uint64(rank)), mat.NewDense(dim, rank, nil)
	factor.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, factor)
	var sampleCovariance mat.SymDense
	sampleCovariance.SymOuterK(magnitude/float64(rank), factor)
	return &sampleCovariance
}

func flattenMatrix(m mat.Matrix) []float64 { return mat.DenseCopyOf(m).RawMatrix().Data }

func TestNewCovarianceMatchesGonum(t *testing.T) {
	for _, dim := range []int{1, 2, 8, 32, 33, 70} {
		t.Run(fmt.Sprint("dim=", dim), func(t *testing.T) {
			matrix := newRandomCovariance(dim, 2*dim, 1)
			var want mat.Cholesky
			var cholesky, inverseCholesky mat.TriDense
			want.Factorize(matrix)
			want.LTo(&cholesky)
			if inverseCholesky.InverseTri(&cholesky) != nil {
				t.Fatal("gonum cannot invert the factor")
			}
			got := NewCovariance(flattenMatrix(matrix), dim, false)
			AssertAllNear(t, "Cholesky", got.Cholesky, flattenMatrix(&cholesky), 1e-12)
			AssertAllNear(t, "InverseCholesky", got.InverseCholesky, flattenMatrix(&inverseCholesky), 1e-11)
			AssertNear(t, "log determinant", got.LogDeterminant, want.LogDet(), 1e-11)
			for _, lastVariance := range []float64{0, -1, math.NaN(), math.Inf(1)} {
				matrix.SetSym(dim-1, dim-1, lastVariance)
				if NewCovariance(flattenMatrix(matrix), dim, false) != nil {
					t.Errorf("dimension %d: a variance of %v was accepted as positive definite", dim, lastVariance)
				}
			}
		})
	}
}

func TestNewFlooredCovarianceClipsEigenvalues(t *testing.T) {
	for _, c := range []struct {
		dim, rank int
		magnitude float64
	}{{5, 2, 1e6}, {5, 9, 1}, {70, 1, 1e6}, {70, 20, 1e6}, {70, 69, 1e6}, {70, 60, 3}, {70, 90, 3}, {70, 3, 0}, {300, 7, 1e6}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			scaled := newRandomCovariance(c.dim, c.rank, c.magnitude)
			var eigen mat.EigenSym
			var vectors, want mat.Dense
			eigen.Factorize(scaled, true)
			eigen.VectorsTo(&vectors)
			values := eigen.Values(nil)
			want.Product(&vectors, mat.NewDiagDense(c.dim, Map(values, func(value float64) float64 { return max(value, 1) })), vectors.T())

			getEntryScale := func(cell int) float64 { return math.Pow(10, float64(cell/c.dim%7+cell%c.dim%7-6)) }
			sampleCovariance, floors := flattenMatrix(scaled), make([]float64, c.dim)
			for cell := range sampleCovariance {
				sampleCovariance[cell] *= getEntryScale(cell)
			}
			for j := range floors {
				floors[j] = getEntryScale(j * (c.dim + 1))
			}
			got := NewFlooredCovariance(sampleCovariance, c.dim, false, floors)
			for cell, value := range got.Values {
				AssertNear(t, "a scaled entry", value/getEntryScale(cell), want.At(cell/c.dim, cell%c.dim), 1e-6)
			}
			if flooredCount, _ := slices.BinarySearch(values, 1); len(got.Floored) != flooredCount {
				t.Errorf("%+v: %d directions are floored, want %d", c, len(got.Floored), flooredCount)
			}
		})
	}
}

func ExampleConditional() {
	var conditional Conditional
	conditional.Set(NewCovariance([]float64{4, 2, 2, 2}, 2, false), []int{1})
	mean := conditional.Mean([]float64{3, math.NaN()}, []float64{0, 0})[0]
	fmt.Printf("mean %.2f, variance %.2f\n", mean, conditional.Variance(0))
	// Output: mean 1.50, variance 1.00
}
