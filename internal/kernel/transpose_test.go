package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGatherTranspose(t *testing.T) {
	forEachCase(t, "columns", testColumnCounts, func(t *testing.T, random *rand.Rand, columns int) {
		for _, rows := range []int{4, 8, BlockRows} {
			count := 1 + random.IntN(40)
			out, source, indices := newGuardedPanel(t, random, rows, columns), newGuardedPanel(t, random, columns, count), make([]float64, rows)
			for i := range indices {
				indices[i] = float64(random.IntN(count))
			}
			wantIndices := slices.Clone(indices)
			indices[1], indices[2], wantIndices[1], wantIndices[2] = math.NaN(), float64(count), float64(count-1), float64(count-1)
			GatherTranspose(out, source, indices)
			for i, column := range wantIndices {
				got, want := copyRow(out, i), source.Column(int(column))
				if !slices.Equal(got, want) {
					t.Fatalf("row %d of %d×%d is %v, want %v", i, rows, columns, got, want)
				}
			}
		}
	})
}
