package independent

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/parallel"
)

// batchSize is the number of rows that are searched together, so that each tile of references is loaded once for all.
const batchSize = 16

// pointSet measures the distance from a query to its nearest neighbor in each of several random groups of points. The mean
// of those distances estimates the local density as the mean distance to k neighbors does, but needs no sorting.
type pointSet struct {
	dim, groupCount int
	tiles           []tile
}

// tile holds at most kernel.BlockRows points r of one group. ‖z − r‖² = ‖z‖² + ‖r‖² − 2z·r is a matrix product with its terms:
// 1, ‖r‖², each rⱼ, and each rⱼ². The last are subtracted for the missing values of a query z.
type tile struct {
	group, pointCount int
	terms             kernel.Panel
}

// The first columns of tile.terms.
const (
	constantTerm = iota
	normTerm
	firstLinearTerm
)

// newPointSet divides points, which are in random order, into groupCount groups.
func newPointSet(points [][]float64, groupCount int) *pointSet {
	s := &pointSet{dim: len(points[0]), groupCount: groupCount}
	for group := range groupCount {
		from, to := parallel.ChunkRange(len(points), groupCount, group)
		for chunk := range slices.Chunk(points[from:to], kernel.BlockRows) {
			terms := kernel.NewPanel(len(chunk), firstLinearTerm+2*s.dim)
			for i, point := range chunk {
				terms.Column(constantTerm)[i], terms.Column(normTerm)[i] = 1, kernel.SliceDot(point, point)
				for j, value := range point {
					terms.Column(firstLinearTerm + j)[i], terms.Column(firstLinearTerm + s.dim + j)[i] = value, value*value
				}
			}
			s.tiles = append(s.tiles, tile{group, len(chunk), terms})
		}
	}
	return s
}

// searchWorkspace is the memory of one goroutine's searches.
type searchWorkspace struct {
	coefficients, squaredDistances, minima kernel.Buffer
	missingColumns                         [batchSize][]int
}

// computeCoefficients returns the coefficients of the terms up to the linear ones for each query, taking NaN as 0.
func (s *pointSet) computeCoefficients(queries [][]float64, workspace *searchWorkspace) (coefficients []float64, stride int) {
	stride = firstLinearTerm + s.dim
	coefficients = workspace.coefficients.Slice(len(queries) * stride)
	clear(coefficients)
	for q, query := range queries {
		row := coefficients[q*stride:]
		row[normTerm], workspace.missingColumns[q] = 1, workspace.missingColumns[q][:0]
		for j, value := range query {
			if math.IsNaN(value) {
				workspace.missingColumns[q] = append(workspace.missingColumns[q], j)
				continue
			}
			row[constantTerm] += value * value
			row[firstLinearTerm+j] = -2 * value
		}
	}
	return coefficients, stride
}

// measureDistances sets distances to the mean, over the groups, of the distance from each query to its nearest point. It
// ignores the coordinates that are NaN. For a query that has such, it sets nearest to the index of the nearest point.
func (s *pointSet) measureDistances(queries [][]float64, distances []float64, nearest []int, workspace *searchWorkspace) {
	const roundingError = 1e-13 // of a squared distance, relative to 1 + ‖z‖². Below it, the points are equal.
	coefficients, stride := s.computeCoefficients(queries, workspace)
	minima, firstIndex := workspace.minima.Slice(len(queries)*s.groupCount), 0
	for i := range minima {
		minima[i] = math.Inf(1)
	}
	for _, t := range s.tiles {
		squaredDistances := workspace.squaredDistances.Panel(t.terms.Rows, len(queries))
		kernel.Dense(squaredDistances, t.terms.SliceColumns(0, stride), coefficients, stride)
		for q := range queries {
			column, groupMinima := squaredDistances.Column(q)[:t.pointCount], minima[q*s.groupCount:][:s.groupCount]
			for _, j := range workspace.missingColumns[q] {
				floats.AddScaled(column, -1, t.terms.Column(stride + j)[:t.pointCount])
			}
			minimum := findMinimum(column)
			if len(workspace.missingColumns[q]) > 0 && minimum < slices.Min(groupMinima) {
				nearest[q] = firstIndex + slices.Index(column, minimum)
			}
			groupMinima[t.group] = min(groupMinima[t.group], minimum)
		}
		firstIndex += t.pointCount
	}
	for q := range queries {
		distances[q] = 0
		for _, minimum := range minima[q*s.groupCount:][:s.groupCount] {
			if minimum > roundingError*(1+coefficients[q*stride+constantTerm]) {
				distances[q] += math.Sqrt(minimum) / float64(s.groupCount)
			}
		}
	}
}

// findMinimum returns the smallest of values or, if some are negative, one of those. It compares their bits as integers,
// which takes no branch.
func findMinimum(values []float64) float64 {
	toInt := func(value float64) int64 { return int64(math.Float64bits(value)) }
	a := toInt(values[0])
	b, c, d := a, a, a
	for ; len(values) >= 8; values = values[8:] {
		a, b, c, d = min(a, toInt(values[0])), min(b, toInt(values[1])), min(c, toInt(values[2])), min(d, toInt(values[3]))
		a, b, c, d = min(a, toInt(values[4])), min(b, toInt(values[5])), min(c, toInt(values[6])), min(d, toInt(values[7]))
	}
	for _, value := range values {
		a = min(a, toInt(value))
	}
	return math.Float64frombits(uint64(min(a, b, c, d)))
}
