package catalog_test

import (
	"math/rand/v2"
	"testing"

	"latentd/internal/catalog/catalogtest"
)

// Beyond the underflow of the p-value, the score must keep growing as the squared distance does, without a jump.
func TestAnomalyScoreGrowsSmoothlyPastUnderflow(t *testing.T) {
	random, rows := rand.New(rand.NewPCG(1, 1)), make([][]float64, 2000)
	for i := range rows {
		rows[i] = []float64{random.Float64(), random.Float64()}
	}
	document, _ := catalogtest.Fit(t, "gaussian", "", catalogtest.NewData(rows...))
	far := catalogtest.NewData([]float64{30, 0.5}, []float64{300, 0.5}, []float64{3000, 0.5})
	scores := catalogtest.Call(t, "score", document, `"fields": ["anomaly_score"]`, far).FindColumn("anomaly_score")
	for i := 1; i < len(scores); i++ {
		if !(scores[i] > scores[i-1] && scores[i] < 200*scores[i-1]) {
			t.Errorf("rows that are each 10 times as far have the scores %v", scores)
		}
	}
}
