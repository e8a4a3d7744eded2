package calibration

import (
	"context"
	"errors"
	"fmt"
	"math"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// scoreUnseenSymbol returns the model's score of a symbol outside its vocabulary, or NaN if it rejects one.
func scoreUnseenSymbol(ctx context.Context, model models.Model) (float64, error) {
	unseen := &dataset.Data{Values: [][]float64{{0}}, Symbols: []string{"\xff"}} // invalid UTF-8, so in no vocabulary
	scores, err := model.(models.Scorer).Score(ctx, unseen, models.InferenceOptions{Fields: models.FieldMask{"log_density"}})
	if _, isClientError := errors.AsType[*apierror.Error](err); isClientError {
		return math.NaN(), nil
	} else if err != nil {
		return 0, err
	}
	return scores.LogDensities[0], nil
}

// rescoreUnseenSymbols gives a symbol that occurs in only one fold the score of an unseen symbol, so that the p-value of a
// new symbol is the Good–Turing estimate of the missing mass. It returns a note if that exceeds the default false alarm rate.
func rescoreUnseenSymbols(ctx context.Context, model models.Model, data *dataset.Data, folds []Fold) (notes []string, err error) {
	unseenScore, err := scoreUnseenSymbol(ctx, model)
	if err != nil || math.IsNaN(unseenScore) {
		return nil, err
	}
	totalCounts, unseenWeight, heldOutWeight := countSymbols(data, dataset.Span{To: data.RowCount()}, math.Inf(1)), 0.0, 0.0
	for _, fold := range folds {
		foldCounts := countSymbols(data, fold.Span, 1) // one unit of a weighted row is held out
		for row := range fold.Scores {
			symbol := data.Values[0][fold.From+row]
			if !math.IsNaN(symbol) && foldCounts[int(symbol)] >= totalCounts[int(symbol)] {
				fold.Scores[row] = unseenScore
			}
		}
		for symbol, count := range foldCounts {
			if count >= totalCounts[symbol] {
				unseenWeight += count
			}
		}
		heldOutWeight += data.Slice(fold.Span).TotalWeight()
	}
	if unseenWeight > defaultFalseAlarmRate*heldOutWeight {
		notes = append(notes, fmt.Sprintf("%.2g%% of the rows have a symbol that occurs in no other part of the data, so a new symbol "+
			"counts as normal at any lower \"false_alarm_rate\": fit more rows, or merge the rare symbols", 100*unseenWeight/heldOutWeight))
	}
	return notes, nil
}

// countSymbols returns the total weight of each symbol in span, with each row's weight capped at maxWeight.
func countSymbols(data *dataset.Data, span dataset.Span, maxWeight float64) []float64 {
	counts := make([]float64, len(data.Symbols))
	for row := span.From; row < span.To; row++ {
		symbol := data.Values[0][row]
		switch {
		case math.IsNaN(symbol):
		case data.Weights == nil:
			counts[int(symbol)]++
		default:
			counts[int(symbol)] += min(data.Weights[row], maxWeight)
		}
	}
	return counts
}
