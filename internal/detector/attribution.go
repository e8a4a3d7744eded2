package detector

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// maxCauseCount bounds the columns that one anomaly is attributed to, and so the cost of the search.
const maxCauseCount = 4

// An attribution finds the columns that cause anomalies by greedy marginalization: it removes the column without which
// the least of the anomaly remains, and repeats that until the rest of the row is normal. A column is removed from the
// whole window and from the lags, so that its earlier faulty values do not distort the other columns' predictions.
type attribution struct {
	*Detector
	data           *dataset.Data
	histories      []models.StreamHistory
	falseAlarmRate float64
	// lagInformation holds, for each column, the mean log density that a normal row loses without that column's lags.
	lagInformation []float64
}

// attributeRows calls visit for groups of rows that have the same causes, most important cause first. causes lists those
// that all of rows are already known to have.
func (a *attribution) attributeRows(ctx context.Context, rows, causes []int, visit func(rows, causes []int) error) error {
	columnCount := a.data.ColumnCount()
	if len(causes) == min(maxCauseCount, columnCount-1) {
		return visit(rows, causes)
	}
	selection := a.extractContext(rows, a.Window)
	selection.clampValues()
	bestColumns, bestScores := slices.Repeat([]int{columnCount}, len(rows)), slices.Repeat([]float64{math.Inf(-1)}, len(rows))
	for column := range columnCount {
		if slices.Contains(causes, column) {
			continue
		}
		scores, err := a.scoreWithout(ctx, selection, append(slices.Clip(causes), column))
		if err != nil {
			return err
		}
		for i, score := range scores {
			if score > bestScores[i] {
				bestColumns[i], bestScores[i] = column, score
			}
		}
	}
	a.Calibration.Rows.ConvertToPValues(bestScores)
	explained, unexplained := make([][]int, columnCount), make([][]int, columnCount)
	var exhausted []int // rows with no other observed column
	for i, column := range bestColumns {
		switch {
		case column == columnCount:
			exhausted = append(exhausted, rows[i])
		case bestScores[i] > a.falseAlarmRate:
			explained[column] = append(explained[column], rows[i])
		default:
			unexplained[column] = append(unexplained[column], rows[i])
		}
	}
	var err error
	if exhausted != nil {
		err = visit(exhausted, causes)
	}
	for column := 0; column < columnCount && err == nil; column++ {
		extended := append(slices.Clip(causes), column)
		if explained[column] != nil {
			err = visit(explained[column], extended)
		}
		if unexplained[column] != nil && err == nil {
			err = a.attributeRows(ctx, unexplained[column], extended, visit)
		}
	}
	return err
}

func (a *attribution) scoreWithout(ctx context.Context, selection *excerpt, columns []int) ([]float64, error) {
	scores, err := a.scoreTargets(ctx, selection.removeColumns(columns), a.Window)
	floats.AddConst(floats.Sum(numeric.Gather(a.lagInformation, columns)), scores)
	return scores, err
}

// scoreTargets returns the mean corrected log density of the at most window rows that end at each target.
func (a *attribution) scoreTargets(ctx context.Context, e *excerpt, window int) ([]float64, error) {
	options := models.InferenceOptions{Fields: models.FieldMask{"log_density"}, Histories: e.histories, CorrectScores: true}
	result, err := a.Model.(models.Scorer).Score(ctx, e.data, options)
	if err != nil {
		return nil, err
	}
	scores := result.CorrectedLogDensities()
	sums, counts := make([]float64, len(scores)+1), make([]float64, len(scores)+1)
	for row, score := range scores {
		sums[row+1], counts[row+1] = sums[row], counts[row]
		if !math.IsNaN(score) {
			sums[row+1] += compressScore(score)
			counts[row+1]++
		}
	}
	means := make([]float64, len(e.targets))
	for i, row := range e.targets {
		from := max(row+1-window, e.data.SequenceSpan(e.data.FindSequence(row)).From)
		means[i] = (sums[row+1] - sums[from]) / (counts[row+1] - counts[from])
	}
	return means, nil
}

// compressScore is the identity above −10⁶ and logarithmic below it, so that prefix sums stay precise after an outlier.
func compressScore(score float64) float64 {
	const knee = -1e6
	if score >= knee {
		return score
	}
	return knee * (1 + math.Log(max(score, -math.MaxFloat64)/knee))
}

// estimateLagInformation sets a.lagInformation from sequences that are sampled from the model.
func (a *attribution) estimateLagInformation(ctx context.Context) error {
	const sequenceCount = 64 // for a standard error of about 0.1 nat
	a.lagInformation = make([]float64, a.data.ColumnCount())
	sampler, canSample := a.Model.(models.Sampler)
	if a.Lags == 0 || !canSample {
		return nil
	}
	reference := &excerpt{data: &dataset.Data{Values: make([][]float64, a.data.ColumnCount())}}
	for seed := range uint64(sequenceCount) {
		samples, err := sampler.Sample(ctx, models.InferenceOptions{Fields: models.FieldMask{"data"}, Count: a.Lags + 1, Seed: seed})
		if err != nil {
			return err
		}
		for j, column := range samples.Values {
			reference.data.Values[j] = append(reference.data.Values[j], column...)
		}
		reference.data.SequenceOffsets = append(reference.data.SequenceOffsets, reference.data.RowCount())
		reference.targets = append(reference.targets, reference.data.RowCount()-1)
	}
	complete, err := a.scoreTargets(ctx, reference, 1)
	for column := 0; column < len(a.lagInformation) && err == nil; column++ {
		var marginal []float64
		marginal, err = a.scoreTargets(ctx, reference.removeColumns([]int{column}), 1)
		a.lagInformation[column] = stat.Mean(complete, nil) - stat.Mean(marginal, nil)
	}
	return err
}
