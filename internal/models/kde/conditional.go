package kde

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// rowEvaluator evaluates one row at a time, with SIMD lanes across the references, so that any cell may be missing.
type rowEvaluator struct {
	*Model
	workspace           *family.Workspace
	form                kernel.QuadraticForms
	row, means, factors []float64
	// posterior holds the probability of each reference given the row, after conditionOnRow.
	posterior []float64
}

func (m *Model) newRowEvaluator(workspace *family.Workspace) *rowEvaluator {
	buffers := numeric.NewColumns(3, len(m.bandwidths))
	return &rowEvaluator{
		Model: m, workspace: workspace, form: kernel.NewQuadraticForms(1, len(m.bandwidths), true),
		row: buffers[0], means: buffers[1], factors: buffers[2],
	}
}

func (e *rowEvaluator) loadRow(data *dataset.Data, index int) {
	for j, column := range data.Values {
		e.row[j] = column[index]
	}
}

// computeExponents returns −Σⱼ (xⱼ − rₖⱼ)²/2hⱼ² for each reference k, and the log normalizer, over the observed columns.
func (e *rowEvaluator) computeExponents() (exponents []float64, logNormalizer float64) {
	for j, value := range e.row {
		e.means[j], e.factors[j] = 0, 0
		if !math.IsNaN(value) {
			e.means[j], e.factors[j] = value, 1/(math.Sqrt2*e.bandwidths[j])
			logNormalizer += e.logNormalizers[j]
		}
	}
	e.form.Set(0, 0, e.means, e.factors)
	out := e.workspace.Outer.Panel(e.referencePanel.Rows, 1)
	e.form.Evaluate(out, e.referencePanel, &e.workspace.Scratch)
	return out.Column(0), logNormalizer
}

// conditionOnRow sets e.posterior and returns the log density of the observed cells. If that overflows to −∞, the
// posterior is the prior.
func (e *rowEvaluator) conditionOnRow() float64 {
	terms, logNormalizer := e.computeExponents()
	floats.Add(terms, e.logWeights)
	e.posterior = terms[:len(e.weights)]
	maximum := floats.Max(terms)
	if math.IsInf(maximum, -1) {
		copy(e.posterior, e.weights)
		return maximum
	}
	const minExponent = -50 // a smaller term does not change a float64 sum of at least 1
	for k, term := range e.posterior {
		e.posterior[k] = 0
		if term-maximum > minExponent {
			e.posterior[k] = math.Exp(term - maximum)
		}
	}
	sum := kernel.SliceSum(e.posterior)
	floats.Scale(1/sum, e.posterior)
	return logNormalizer + maximum + math.Log(sum)
}

// computeMoments returns the mean and standard deviation of the missing column j under e.posterior.
func (e *rowEvaluator) computeMoments(j int) (mean, sd float64) {
	column := e.referencePanel.Column(j)
	mean = kernel.SliceDot(e.posterior, column)
	variance := e.bandwidths[j] * e.bandwidths[j]
	for k, probability := range e.posterior {
		variance += probability * (column[k] - mean) * (column[k] - mean)
	}
	return mean, math.Sqrt(variance)
}

// forEachItem calls work concurrently for each item from 0 to itemCount−1.
func (m *Model) forEachItem(ctx context.Context, itemCount int, work func(item int, evaluator *rowEvaluator)) error {
	const costFactor = 10 // of a rowEvaluator relative to scoreLanes
	chunkCount := parallel.ChunkCount(costFactor*m.estimateCost()*float64(itemCount), itemCount)
	return family.ForEachItem(ctx, itemCount, chunkCount, func(_, item int, workspace *family.Workspace) {
		work(item, m.newRowEvaluator(workspace))
	})
}

// Impute implements models.Imputer.
func (m *Model) Impute(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Imputation, error) {
	if err := models.ReserveResult(ctx, data.RowCount(), 2*data.ColumnCount(), "send fewer rows"); err != nil {
		return nil, err
	}
	result := &models.Imputation{Values: numeric.NewColumns(data.ColumnCount(), data.RowCount()), SD: numeric.NewColumns(data.ColumnCount(), data.RowCount())}
	return result, m.forEachItem(ctx, data.RowCount(), func(i int, evaluator *rowEvaluator) {
		evaluator.loadRow(data, i)
		numeric.SetRow(result.Values, i, evaluator.row)
		if !dataset.HasMissing(evaluator.row) {
			return
		}
		evaluator.conditionOnRow()
		for j, value := range evaluator.row {
			if math.IsNaN(value) {
				result.Values[j][i], result.SD[j][i] = evaluator.computeMoments(j)
			}
		}
	})
}

// Explain implements models.Explainer.
func (m *Model) Explain(ctx context.Context, data *dataset.Data, _ models.InferenceOptions, rowIndices []int) (*models.Expectation, error) {
	columnCount := data.ColumnCount()
	result := &models.Expectation{Mean: numeric.NewColumns(columnCount, len(rowIndices)), SD: numeric.NewColumns(columnCount, len(rowIndices))}
	return result, m.forEachItem(ctx, len(rowIndices)*columnCount, func(cell int, evaluator *rowEvaluator) {
		i, j := cell/columnCount, cell%columnCount
		evaluator.loadRow(data, rowIndices[i])
		evaluator.row[j] = math.NaN()
		evaluator.conditionOnRow()
		result.Mean[j][i], result.SD[j][i] = evaluator.computeMoments(j)
	})
}
