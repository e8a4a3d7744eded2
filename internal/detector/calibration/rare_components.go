package calibration

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// RareComponents holds upper bounds on the scores of the rows that are assigned to rare components or states. A narrow
// component, such as that of an error code, has a high density however few rows it has, so density alone would rank it as normal.
type RareComponents struct {
	Indices   []int     `json:"indices"`
	MaxScores []float64 `json:"max_scores"`
}

// capScores lowers scores, which has one element per row of data, to the bound of each row's component. r may be nil.
func (r *RareComponents) capScores(ctx context.Context, model models.Model, data *dataset.Data, histories []models.StreamHistory, scores []float64) error {
	if r == nil {
		return nil
	}
	posterior, err := inferComponents(ctx, model, data, models.InferenceOptions{Fields: assignmentFields, Histories: histories})
	if posterior != nil && err == nil {
		r.capAssignedScores(posterior.Assignments, scores)
	}
	return err
}

func (r *RareComponents) capAssignedScores(assignments, scores []float64) {
	for row, component := range assignments {
		if i := slices.Index(r.Indices, int(component)); i >= 0 {
			scores[row] = min(scores[row], r.MaxScores[i])
		}
	}
}

// fitRareComponents returns the bounds of model's rare components, or nil, and applies them to the scores of folds.
//
// Let m be the fraction of the rows in a component and in those that are at least as rare. Its bound is the
// (quantileFactor·m)-quantile of the other rows' scores. Its p-value is then about (1 + quantileFactor)·m, and rows of
// very low density still rank below it.
func fitRareComponents(ctx context.Context, model models.Model, data *dataset.Data, folds []Fold, componentCount int) (*RareComponents, error) {
	const maxRareFraction = 0.02 // twice the default false alarm rate
	const quantileFactor = 0.25
	if componentCount < 2 {
		return nil, nil
	}
	assignments, fractions, err := assignFolds(ctx, model, data, folds, componentCount)
	if err != nil {
		return nil, err
	}
	rare, quantiles := new(RareComponents), []float64{}
	for k, fraction := range fractions {
		cumulativeFraction := floats.Sum(slices.DeleteFunc(slices.Clone(fractions), func(other float64) bool { return other > fraction }))
		if cumulativeFraction <= maxRareFraction {
			rare.Indices, quantiles = append(rare.Indices, k), append(quantiles, quantileFactor*cumulativeFraction)
		}
	}
	if rare.Indices == nil {
		return nil, nil
	}
	var commonRows scoreSample
	rare.MaxScores = slices.Repeat([]float64{math.NaN()}, len(rare.Indices)) // NaN excludes the rare rows from commonRows
	for i, fold := range folds {
		scores := slices.Clone(fold.Scores)
		rare.capAssignedScores(assignments[i], scores)
		commonRows.addScores(scores, data.Weights, fold.From)
	}
	if len(commonRows.scores) == 0 {
		return nil, nil
	}
	r := commonRows.computeOrderStatistics()
	for i, quantile := range quantiles {
		rare.MaxScores[i] = r.scores[r.findRank(quantile*r.totalRank())]
	}
	for i, fold := range folds {
		rare.capAssignedScores(assignments[i], fold.Scores)
	}
	return rare, nil
}

// assignFolds returns the component of each row of each fold, and the fraction of those rows in each component.
func assignFolds(ctx context.Context, model models.Model, data *dataset.Data, folds []Fold, componentCount int) (assignments [][]float64, fractions []float64, err error) {
	fractions = make([]float64, componentCount)
	for _, fold := range folds {
		rows := data.Slice(fold.Span)
		posterior, err := inferComponents(ctx, model, rows, models.InferenceOptions{Fields: assignmentFields})
		if err != nil {
			return nil, nil, err
		}
		assignments = append(assignments, posterior.Assignments)
		for row, component := range posterior.Assignments {
			if rows.Weights == nil {
				fractions[int(component)]++
			} else {
				fractions[int(component)] += rows.Weights[row]
			}
		}
	}
	floats.Scale(1/floats.Sum(fractions), fractions)
	return assignments, fractions, nil
}
