package kernel

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestCholeskyMatchesGonum(t *testing.T) {
	forEachCase(t, "size", []int{1, 3, 31, 32, 33, 70, 131}, func(t *testing.T, random *rand.Rand, size int) {
		root := mat.NewDense(size, size+5, nil)
		root.Apply(func(_, _ int, _ float64) float64 { return random.NormFloat64() }, root)
		var matrix mat.SymDense
		var reference mat.Cholesky
		var lower, want mat.TriDense
		matrix.SymOuterK(1, root)
		reference.Factorize(&matrix)
		reference.LTo(&lower)
		a, solved := NewPanel(size, size), NewPanel(size+Lanes, size)
		for i := range size {
			mat.Row(a.Column(i)[:size], i, &matrix)
			copy(solved.Column(i), a.Column(i))
			solved.Column(i)[size] = 7
		}
		factor, err := Cholesky(t.Context(), a)
		inverse, inverseErr := factor.Inverse(t.Context())
		if err := errors.Join(err, inverseErr, factor.Solve(t.Context(), solved), want.InverseTri(&lower)); err != nil {
			t.Fatal(err)
		}
		maxError := math.Abs(factor.LogDeterminant() - reference.LogDet())
		for j := range size {
			for i := range size { // L⁻¹A = Lᵀ
				maxError = max(maxError, math.Abs(inverse.Column(j)[i]-want.At(i, j)), math.Abs(solved.Column(j)[i]-lower.At(j, i)))
			}
			maxError = max(maxError, math.Abs(solved.Column(j)[size]-7))
		}
		assertNear(t, "maximum error", maxError, 0, 1e-10)
	})
}

func TestCholeskyRejectsSingularMatrix(t *testing.T) {
	a := NewPanel(40, 40)
	for i := range a.Columns {
		a.Column(i)[i] = 1
	}
	a.Column(39)[2] = 1
	if _, err := Cholesky(t.Context(), a); !errors.Is(err, ErrNotPositiveDefinite) {
		t.Errorf("Cholesky error = %v, want %v", err, ErrNotPositiveDefinite)
	}
}
