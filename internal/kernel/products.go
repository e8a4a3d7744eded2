package kernel

import "slices"

// Ones holds BlockRows unit weights. It must not be modified.
var Ones = slices.Repeat([]float64{1}, BlockRows)

// Dot returns Σ a[i]·b[i] over the indices of a.
func Dot(a, b []float64) float64 { return active.dot(a, b[:checkedLength(a)]) }

// ProductStride returns the row stride of an AddProducts result with the given number of columns.
func ProductStride(columns int) int { return roundUp(columns, tileSize) }

// AddProducts adds aᵀb to dst, a row-major matrix with row stride ProductStride(b.Columns).
func AddProducts(dst []float64, a, b Panel) {
	a.mustHaveShape(a.Rows, a.Columns)
	b.mustHaveShape(a.Rows, b.Columns)
	stride := ProductStride(b.Columns)
	dst = dst[:a.Columns*stride]
	for i := 0; i < a.Columns; i += tileSize {
		active.addProductTile(dst[i*stride:], stride, a.SliceColumns(i, min(i+tileSize, a.Columns)), b)
	}
}

func dotGeneric(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	return (s0 + s1) + (s2 + s3)
}

// addProductTileGeneric adds aᵀb to dst, which has the given row stride. a has at most tileSize columns.
func addProductTileGeneric(dst []float64, stride int, a, b Panel) {
	addCenteredTileGeneric(dst, stride, &a, &b, nil)
}

// addCenteredTileGeneric is addProductTileGeneric with mean[j] subtracted from column j of b, if mean is not nil.
func addCenteredTileGeneric(dst []float64, stride int, a, b *Panel, mean []float64) {
	column := func(i int) []float64 { return a.Column(min(i, a.Columns-1)) }
	a0, a1, a2, a3 := column(0), column(1), column(2), column(3)
	for j := range b.Columns {
		var s0, s1, s2, s3, center float64
		if mean != nil {
			center = mean[j]
		}
		for row, y := range b.Values[j*b.Stride:][:a.Rows] {
			y -= center
			s0, s1, s2, s3 = s0+a0[row]*y, s1+a1[row]*y, s2+a2[row]*y, s3+a3[row]*y
		}
		sums := [tileSize]float64{s0, s1, s2, s3}
		for i, sum := range sums[:a.Columns] {
			dst[i*stride+j] += sum
		}
	}
}
