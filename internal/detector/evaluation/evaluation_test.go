package evaluation

import (
	"cmp"
	"fmt"
	"math"
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var nan = math.NaN()

func TestClassify(t *testing.T) {
	for name, c := range map[string]struct {
		labels, flags, scores []float64
		want                  Classification
	}{
		// The precisions at the anomalous items are 1, 2/3 and 3/5. Of the six pairs, three are in order and one is tied.
		"ties and NaN": {
			[]float64{1, 0, 1, 0, 1, nan}, []float64{1, 1, 1, 0, nan, 1}, []float64{9, 5, 5, 1, nan, 99},
			Classification{2.0 / 3, 2.0 / 3, 2.0 / 3, 0.5, (1 + 2.0/3 + 0.6) / 3, 3.5 / 6},
		},
		"no flags":    {[]float64{0, 1}, []float64{0, 0}, []float64{0, 1}, Classification{nan, 0, 0, 0, 1, 1}},
		"only normal": {[]float64{0, 0}, []float64{1, 0}, []float64{1, 0}, Classification{0, nan, 0, 0.5, nan, nan}},
		"no labels":   {[]float64{nan}, []float64{1}, []float64{1}, Classification{nan, nan, nan, nan, nan, nan}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Classify(c.labels, c.flags, c.scores); fmt.Sprintf("%.12g", got) != fmt.Sprintf("%.12g", c.want) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestRankingMatchesBruteForce(t *testing.T) {
	const itemCount = 300
	random := numeric.NewRandom(0, 0)
	labels, scores := make([]float64, itemCount), make([]float64, itemCount)
	for i := range labels {
		labels[i] = float64(random.IntN(3) / 2)
		scores[i] = math.Round(3 * (labels[i] + random.NormFloat64()))
	}
	var precisionSum, positiveCount, orderedCount, pairCount float64
	for i := range labels {
		if labels[i] == 0 {
			continue
		}
		var selectedCount, correctCount float64
		for j := range labels {
			if scores[j] >= scores[i] {
				selectedCount, correctCount = selectedCount+1, correctCount+labels[j]
			}
			if labels[j] == 0 {
				orderedCount, pairCount = orderedCount+float64(1+cmp.Compare(scores[i], scores[j]))/2, pairCount+1
			}
		}
		precisionSum, positiveCount = precisionSum+correctCount/selectedCount, positiveCount+1
	}
	got := Classify(labels, labels, scores)
	modeltest.AssertNear(t, "average precision", got.AveragePrecision, precisionSum/positiveCount, 1e-12)
	modeltest.AssertNear(t, "ROC-AUC", got.ROCAUC, orderedCount/pairCount, 1e-12)
}

func TestMatchIncidents(t *testing.T) {
	// The events are the rows 1–3, 6–7 and, in the second sequence, 8–9.
	labels := []float64{0, 1, nan, 1, 0, 0, 1, 1, 1, 1, 0, nan}
	data := &dataset.Data{Values: [][]float64{labels}, SequenceOffsets: []int{8, 12}}
	for name, c := range map[string]struct {
		rows [][3]int // start, opened and end
		want Detection
	}{
		"none":                {nil, Detection{3, 0, 0, nan}},
		"between events":      {[][3]int{{4, 4, 5}, {10, 10, 11}}, Detection{3, 0, 2, nan}},
		"on unlabeled rows":   {[][3]int{{11, 11, 11}}, Detection{3, 0, 0, nan}},
		"earliest counts":     {[][3]int{{3, 3, 3}, {1, 2, 4}}, Detection{3, 1, 0, 1}},
		"one over two events": {[][3]int{{3, 4, 6}}, Detection{3, 2, 0, 1.5}},
		"sequences":           {[][3]int{{7, 7, 7}, {0, 0, 0}}, Detection{3, 1, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var incidents []incident.Incident
			for _, rows := range c.rows {
				incidents = append(incidents, incident.Incident{
					Start: incident.Position{Row: rows[0]}, Opened: incident.Position{Row: rows[1]}, End: incident.Position{Row: rows[2]},
				})
			}
			if got := MatchIncidents(data, labels, incidents); fmt.Sprint(got) != fmt.Sprint(c.want) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
