package kde

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
)

const (
	// gridStep, in bandwidths, gives the trapezoidal rule a relative error of 2·exp(−π²/(2·gridStep²)), about 1e-12.
	gridStep = 0.42
	// A point's window has windowSize nodes on each axis, of which the one at index windowCenter is just below it. The
	// nodes outside it add less than 1e-18 to the sum of the kernels.
	windowSize, windowCenter = kernel.Lanes, kernel.Lanes/2 - 1
	// minGridSum is the smallest sum for which that error is negligible.
	minGridSum = 1e-7
	// maxGridRadius, in bandwidths, bounds the grid around the median, so that outliers do not enlarge it.
	maxGridRadius = 45
	// maxNodesPerReference bounds the grid's memory relative to the model's.
	maxNodesPerReference = 32
	// minGridWeight is the weight of references that the grid must cover, because other rows take a slower path.
	minGridWeight = 0.9
)

// A grid evaluates Σₖ wₖ exp(−‖z − rₖ‖²/2) in one or two dimensions, in a time that is independent of the number of
// references. On each axis, exp(−(z − r)²/2) = √(2/π) ∫ exp(−(z − u)²) exp(−(u − r)²) du. The trapezoidal rule on nodes
// u converges geometrically, and the sum over the references at each node is computed once.
type grid struct {
	// origins holds the first node of each axis.
	origins [2]float64
	// sums holds Σₖ wₖ exp(−‖u − rₖ‖²), with one row per node of the first axis. With one dimension it has one column.
	sums      kernel.Panel
	dimension int
}

// windowDecay holds exp(−(i·gridStep)²) for each node's offset i from the center of a window.
var windowDecay = func() (decay [windowSize]float64) {
	for i := range decay {
		decay[i] = math.Exp(-math.Pow(float64(i-windowCenter)*gridStep, 2))
	}
	return decay
}()

// standardize returns the distance of value from the center of column j, in bandwidths.
func (m *Model) standardize(j int, value float64) float64 {
	return (value - m.centers[j]) / m.bandwidths[j]
}

// buildGrid returns the grid of m, or nil if m has over two columns, or too few or too widely spread references.
func (m *Model) buildGrid() *grid {
	const margin = windowSize * gridStep // fits the window of a point that is half a window beyond the references
	g := &grid{dimension: len(m.bandwidths)}
	if g.dimension > len(g.origins) {
		return nil
	}
	nodeCounts, coveredWeight := [2]int{1, 1}, 1.0
	for j := range g.dimension {
		lower, upper := 0.0, 0.0
		for k, reference := range m.references {
			z := m.standardize(j, reference[j])
			if math.Abs(z) > maxGridRadius {
				coveredWeight -= m.weights[k]
				continue
			}
			lower, upper = min(lower, z), max(upper, z)
		}
		g.origins[j], nodeCounts[j] = lower-margin, int((upper-lower+2*margin)/gridStep)
	}
	if coveredWeight < minGridWeight || nodeCounts[0]*nodeCounts[1] > maxNodesPerReference*len(m.references) {
		return nil
	}
	g.sums = kernel.NewPanel(nodeCounts[0], nodeCounts[1])
	var w window
	for k, reference := range m.references {
		if m.locateWindow(g, reference, &w) {
			g.addReference(&w, m.weights[k])
		}
	}
	return g
}

// A window holds the nodes near a point z. Its part on each axis starts at node first, and exp(−‖z − u‖²) at its node
// (a, b) is exp(logScale)·factors[0][a]·factors[1][b].
type window struct {
	first, sizes [2]int
	factors      [2][windowSize]float64
	logScale     float64
	// products is a buffer of computeLogSum.
	products [windowSize]float64
}

// locateWindow sets w to the window of row in g. It reports false if that is far from the grid or row has a missing value.
func (m *Model) locateWindow(g *grid, row []float64, w *window) bool {
	const maxPosition = 1 << 20
	w.logScale, w.sizes, w.factors[1][0] = 0, [2]int{1, 1}, 1
	for j, value := range row {
		position := (m.standardize(j, value) - g.origins[j]) / gridStep
		if !(math.Abs(position) < maxPosition) {
			return false
		}
		node := math.Floor(position)
		offset := (position - node) * gridStep
		w.first[j], w.sizes[j] = int(node)-windowCenter, windowSize
		w.logScale -= offset * (offset + 2*windowCenter*gridStep)
		power, ratio := 1.0, math.Exp(2*offset*gridStep)
		for i := range windowSize {
			w.factors[j][i], power = power*windowDecay[i], power*ratio
		}
	}
	return true
}

// addReference adds a reference to the nodes of its window w that are in the grid.
func (g *grid) addReference(w *window, weight float64) {
	from, to := max(0, w.first[0]), min(g.sums.Rows, w.first[0]+windowSize)
	scale := weight * math.Exp(w.logScale)
	for b := max(0, w.first[1]); b < min(g.sums.Columns, w.first[1]+w.sizes[1]) && from < to; b++ {
		floats.AddScaled(g.sums.Column(b)[from:to], scale*w.factors[1][b-w.first[1]], w.factors[0][from-w.first[0]:to-w.first[0]])
	}
}

// computeLogSum returns log Σₖ wₖ exp(−‖z − rₖ‖²/2) at the point of w, or false if the grid cannot give it accurately.
func (g *grid) computeLogSum(w *window) (float64, bool) {
	if min(w.first[0], w.first[1]) < 0 || w.first[0]+windowSize > g.sums.Rows || w.first[1]+w.sizes[1] > g.sums.Columns {
		return 0, false
	}
	nodes := g.sums.SliceColumns(w.first[1], w.first[1]+w.sizes[1]).SliceRows(w.first[0], w.first[0]+windowSize)
	kernel.Dense(kernel.Panel{Values: w.products[:], Rows: windowSize, Columns: 1, Stride: windowSize}, nodes, w.factors[1][:], 0)
	logSum := math.Log(kernel.Dot(w.products[:], w.factors[0][:])) + w.logScale + float64(g.dimension)*logNodeWeight
	return logSum, logSum >= logMinGridSum
}

var logNodeWeight, logMinGridSum = math.Log(gridStep * math.Sqrt(2/math.Pi)), math.Log(minGridSum)
