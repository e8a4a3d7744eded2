package kde

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

const (
	// tileSize is the number of references whose terms for kernel.Lanes rows stay in the L1 cache.
	tileSize = 64
	// maxExpandedNorm is the largest ‖r‖², in bandwidths, at which expanding ‖z − r‖² has an error below about 1e-10.
	maxExpandedNorm = 1e5
	// maxRowNorm is the largest ‖z‖², in bandwidths, at which z·r cannot overflow.
	maxRowNorm = 1e200
)

// A tile evaluates log wₖ − ‖z − rₖ‖²/2 for adjacent references, where z and r are centered and in bandwidths.
type tile struct {
	referenceCount int
	// isExpanded selects products, which omits −‖z‖²/2 and takes one multiply-add per column, over differences.
	isExpanded  bool
	products    kernel.AffineMap
	differences kernel.QuadraticForms
}

// newTile returns the tile of the references [from, to).
func (m *Model) newTile(from, to int) tile {
	columnCount := len(m.bandwidths)
	standardize := func(j, k int) float64 { return m.standardize(j, m.references[from+k][j]) }
	squaredNorms := make([]float64, to-from)
	for k := range squaredNorms {
		for j := range columnCount {
			squaredNorms[k] += standardize(j, k) * standardize(j, k)
		}
	}
	t := tile{referenceCount: to - from, isExpanded: slices.Max(squaredNorms) <= maxExpandedNorm}
	if t.isExpanded {
		t.products = kernel.NewAffineMap(columnCount, to-from, func(k int) float64 { return m.logWeights[from+k] - squaredNorms[k]/2 }, standardize)
		return t
	}
	t.differences = kernel.NewQuadraticForms(to-from, columnCount, true)
	factors := make([]float64, columnCount)
	for j, bandwidth := range m.bandwidths {
		factors[j] = 1 / (math.Sqrt2 * bandwidth)
	}
	for k, reference := range m.references[from:to] {
		t.differences.Set(k, m.logWeights[from+k], reference, factors)
	}
	return t
}

// estimateCost returns the approximate number of CPU cycles to score one row.
func (m *Model) estimateCost() float64 {
	return float64(len(m.references)) * (2 + float64(len(m.bandwidths))/8)
}

// Score implements models.Scorer.
func (m *Model) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	logDensities := make([]float64, data.RowCount())
	var corrections []float64
	if options.CorrectScores && data.HasMissing() {
		corrections = make([]float64, data.RowCount())
	}
	err := family.ForEachBlock(ctx, data.Values, m.estimateCost(), func(from, to int, x kernel.Panel, workspace *family.Workspace) {
		evaluator := m.newRowEvaluator(workspace)
		m.scoreBlock(logDensities[from:to], x, workspace)
		for row := from; row < to; row++ {
			if !math.IsNaN(logDensities[row]) {
				continue
			}
			evaluator.loadRow(data, row)
			logDensities[row] = evaluator.conditionOnRow()
			if corrections != nil {
				corrections[row] = evaluator.computeCorrection()
			}
		}
	})
	for _, row := range dataset.FindEmptyRows(data.Values) {
		logDensities[row] = 0
		if corrections != nil {
			corrections[row] = math.NaN()
		}
	}
	scores := models.NewScores(data, logDensities)
	scores.Corrections = corrections
	return scores, err
}

// scoreBlock sets logDensities to those of the first rows of x, or to NaN for a row that needs a rowEvaluator.
func (m *Model) scoreBlock(logDensities []float64, x kernel.Panel, workspace *family.Workspace) {
	if g := m.getGrid(); g != nil {
		m.scoreOnGrid(g, logDensities, x)
		return
	}
	for first := 0; first < len(logDensities); first += kernel.Lanes {
		results, squaredNorms := m.scoreLanes(x.SliceRows(first, first+kernel.Lanes), workspace)
		for i := range min(kernel.Lanes, len(logDensities)-first) {
			logDensities[first+i] = math.NaN()
			if squaredNorms[i] <= maxRowNorm { // false for a row with missing values
				logDensities[first+i] = results[i]
			}
		}
	}
}

// scoreOnGrid is scoreBlock for a model with the grid g.
func (m *Model) scoreOnGrid(g *grid, logDensities []float64, x kernel.Panel) {
	w, row, logNormalizer := new(window), make([]float64, x.Columns), floats.Sum(m.logNormalizers)
	for i := range logDensities {
		for j := range row {
			row[j] = x.Column(j)[i]
		}
		logDensities[i] = math.NaN()
		if !m.locateWindow(g, row, w) {
			continue
		}
		if logSum, ok := g.computeLogSum(w); ok {
			logDensities[i] = logSum + logNormalizer
		}
	}
}

// scoreLanes returns the log densities of the kernel.Lanes rows of x, each valid if its ‖z‖² is at most maxRowNorm.
func (m *Model) scoreLanes(x kernel.Panel, workspace *family.Workspace) (logDensities, squaredNorms []float64) {
	z, results := workspace.Inner.Panel(x.Rows, x.Columns), workspace.Totals.Panel(x.Rows, 2)
	logDensities, squaredNorms = results.Column(0), results.Column(1)
	clear(squaredNorms)
	for j, bandwidth := range m.bandwidths {
		column, center, factor := z.Column(j), m.centers[j], 1/bandwidth
		for i, value := range x.Column(j) {
			column[i] = (value - center) * factor
			squaredNorms[i] += column[i] * column[i]
		}
	}
	tileSums := workspace.Responsibilities.Panel(x.Rows, len(m.tiles))
	for index := range m.tiles {
		t := &m.tiles[index]
		terms := workspace.Densities.Panel(x.Rows, t.referenceCount)
		if !t.isExpanded {
			t.differences.Evaluate(terms, x, &workspace.Scratch)
			kernel.LogSumExp(terms, tileSums.Column(index), &workspace.Scratch)
			continue
		}
		t.products.Apply(terms, z)
		kernel.LogSumExp(terms, tileSums.Column(index), &workspace.Scratch)
		floats.AddScaled(tileSums.Column(index), -0.5, squaredNorms)
	}
	kernel.LogSumExp(tileSums, logDensities, &workspace.Scratch)
	floats.AddConst(floats.Sum(m.logNormalizers), logDensities)
	return logDensities, squaredNorms
}

// computeCorrection approximates the expected log density of the row's missing values by the negative entropy of
// independent Gaussians with their conditional variances.
func (e *rowEvaluator) computeCorrection() (correction float64) {
	for j, value := range e.row {
		if math.IsNaN(value) {
			_, sd := e.computeMoments(j)
			correction -= math.Log(sd) + (1+numeric.Log2Pi)/2
		}
	}
	return correction
}
