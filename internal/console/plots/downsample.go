package plots

import (
	"image/color"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"

	"latentd/internal/numeric"
)

// maxScatterPoints is the approximate number of points in a scatter plot, excluding isolated ones.
const maxScatterPoints = 3000

// occupancyGrid accepts one point for each cell of a grid over a surface.
type occupancyGrid struct {
	x, y          interval
	columns, rows float64
	taken         []bool
}

func (s surface) newOccupancyGrid(side vg.Length) *occupancyGrid {
	columns, rows := math.Floor(float64(s.Size().X/side)), math.Floor(float64(s.Size().Y/side))
	return &occupancyGrid{s.x, s.y, columns, rows, make([]bool, int(columns+1)*int(rows+1))}
}

// tryOccupy reports whether a point is the first in its cell.
func (s *occupancyGrid) tryOccupy(x, y float64) bool {
	square := &s.taken[int(s.y.normalize(y)*s.rows)*int(s.columns+1)+int(s.x.normalize(x)*s.columns)]
	first := !*square
	*square = true
	return first
}

// drawScatter draws rows as dots. Of a large dataset it draws a random sample, which preserves the density, and the first
// row in each grid cell, which preserves the outliers. It omits a row whose colour is nil.
func (s surface) drawScatter(xs, ys []float64, markColor func(row int) color.Color) {
	apart, random, fraction := s.newOccupancyGrid(10), numeric.NewRandom(0, 0), maxScatterPoints/float64(len(xs))
	for row, x := range xs {
		if y := ys[row]; !math.IsNaN(x) && !math.IsNaN(y) && (apart.tryOccupy(x, y) || random.Float64() < fraction) {
			if own := markColor(row); own != nil {
				drawMarker(s.Canvas, s.toCanvas(x, y), dot, own)
			}
		}
	}
}

// markAll draws a marker at each of rows, except where another marker already covers it.
func (s surface) markAll(rows []int, position func(row int) (x, y float64), markerShape shape, markColor color.Color) {
	covered := s.newOccupancyGrid(4)
	for _, row := range rows {
		if x, y := position(row); !math.IsNaN(x) && !math.IsNaN(y) && covered.tryOccupy(x, y) {
			drawMarker(s.Canvas, s.toCanvas(x, y), markerShape, markColor)
		}
	}
}

// downsampleMinMax reduces a series to the minimum and maximum, in their order, of each of bucketCount buckets.
// That preserves every spike. An empty bucket gives a NaN.
func downsampleMinMax(values []float64, bucketCount int) (rows, kept []float64) {
	bucketCount = min(bucketCount, len(values))
	for bucket := range bucketCount {
		from, to := bucket*len(values)/bucketCount, (bucket+1)*len(values)/bucketCount
		low, high := from, from
		for row := from + 1; row < to; row++ {
			if values[row] < values[low] || math.IsNaN(values[low]) {
				low = row
			}
			if values[row] > values[high] || math.IsNaN(values[high]) {
				high = row
			}
		}
		rows, kept = append(rows, float64(min(low, high))), append(kept, values[min(low, high)])
		if low != high {
			rows, kept = append(rows, float64(max(low, high))), append(kept, values[max(low, high)])
		}
	}
	return rows, kept
}

// drawSeries draws values against their indices, which start at firstIndex.
func (s surface) drawSeries(firstIndex int, values []float64, markColor color.Color, width vg.Length) {
	rows, kept := downsampleMinMax(values, int(s.Size().X))
	floats.AddConst(float64(firstIndex), rows)
	s.drawLine(rows, kept, newSolidStyle(markColor, width))
}
