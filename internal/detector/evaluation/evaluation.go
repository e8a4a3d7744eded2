// Package evaluation compares a detector's flags, scores and incidents with labels, without point adjustment.
//
// A label is 1 for an anomalous item, 0 for a normal one, and NaN for one that is left out. A metric whose denominator is 0
// is NaN.
package evaluation

import (
	"cmp"
	"math"
	"slices"
)

// Classification holds the metrics of rows, or of sequences.
type Classification struct {
	// Precision, Recall, F1 and FalseAlarmRate describe the flags.
	Precision, Recall, F1, FalseAlarmRate float64
	// AveragePrecision and ROCAUC describe the order of the scores.
	AveragePrecision, ROCAUC float64
}

// Classify returns the metrics of items with these labels, flags (1 or 0) and scores, of which the largest is the most
// anomalous. An item whose flag and score are NaN counts as not flagged and ranks last.
func Classify(labels, flags, scores []float64) Classification {
	var counts [2][2]float64 // by label and flag
	items := make([]item, 0, len(labels))
	for i, label := range labels {
		if math.IsNaN(label) {
			continue
		}
		items = append(items, item{scores[i], label})
		if flags[i] == 1 {
			counts[int(label)][1]++
		} else {
			counts[int(label)][0]++
		}
	}
	trueNegatives, falsePositives, falseNegatives, truePositives := counts[0][0], counts[0][1], counts[1][0], counts[1][1]
	c := Classification{
		Precision: truePositives / (truePositives + falsePositives), Recall: truePositives / (truePositives + falseNegatives),
		F1: 2 * truePositives / (2*truePositives + falsePositives + falseNegatives), FalseAlarmRate: falsePositives / (falsePositives + trueNegatives),
	}
	c.AveragePrecision, c.ROCAUC = measureRanking(items)
	return c
}

type item struct{ score, label float64 }

// measureRanking sorts items. It returns Σ (Rₖ − Rₖ₋₁)·Pₖ over the recall and precision at each distinct score, and the
// probability that an anomalous item outranks a normal one, counting a tie as half.
func measureRanking(items []item) (averagePrecision, rocAUC float64) {
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(b.score, a.score) }) // Compare orders NaN below all numbers
	var positives, negatives, tiedPositives, tiedNegatives float64
	for i, current := range items {
		tiedPositives, tiedNegatives = tiedPositives+current.label, tiedNegatives+1-current.label
		if i+1 < len(items) && cmp.Compare(items[i+1].score, current.score) == 0 {
			continue
		}
		rocAUC += tiedNegatives * (positives + tiedPositives/2)
		positives, negatives = positives+tiedPositives, negatives+tiedNegatives
		averagePrecision += tiedPositives * positives / (positives + negatives)
		tiedPositives, tiedNegatives = 0, 0
	}
	return averagePrecision / positives, rocAUC / (positives * negatives)
}
