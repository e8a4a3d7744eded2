package kde

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/numeric"
)

func TestGridMatchesBruteForceSum(t *testing.T) {
	const referenceCount, pointCount, bandwidth = 2048, 2000, 0.3
	for _, dimension := range []int{1, 2} {
		t.Run(fmt.Sprint(dimension), func(t *testing.T) {
			random := numeric.NewRandom(1, 0)
			generateRows := func(count int, scale float64) [][]float64 {
				rows := numeric.NewColumns(count, dimension)
				for _, row := range rows {
					for j := range row {
						row[j] = 50 + scale*random.NormFloat64()
					}
				}
				return rows
			}
			references := generateRows(referenceCount, 1)
			references[0][0], references[1][0], references[2][0] = 1e200, 50+44*bandwidth, 50+48*bandwidth
			m := newModel(references, slices.Repeat([]float64{1.0 / referenceCount}, referenceCount), slices.Repeat([]float64{bandwidth}, dimension))
			g, w, acceptedCount := m.getGrid(), new(window), 0
			for _, point := range slices.Concat(generateRows(pointCount, 3), references[1:3]) {
				m.locateWindow(g, point, w)
				got, ok := g.computeLogSum(w)
				if !ok {
					continue
				}
				acceptedCount++
				sum := 0.0
				for _, reference := range references {
					distance := floats.Distance(point, reference, 2) / bandwidth
					sum += math.Exp(-distance*distance/2) / referenceCount
				}
				if !(math.Abs(got-math.Log(sum)) < 1e-10) {
					t.Fatalf("the log sum at %v is %v, expected %v", point, got, math.Log(sum))
				}
			}
			if acceptedCount < pointCount/2 || acceptedCount >= pointCount {
				t.Errorf("the grid accepted %d of %d points, expected most but not the distant ones", acceptedCount, pointCount)
			}
		})
	}
}
