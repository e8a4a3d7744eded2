package detector_test

import (
	"context"
	"fmt"
	"log"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
)

// A stream is scored in two calls. The first row has no lag, so it gets no decision.
func ExampleDetector_Score() {
	ctx := context.Background()
	document, err := catalog.Decode([]byte(`{"kind": "gaussian", "lags": 1, "mean": [0, 0], "covariance": [[1, 0.8], [0.8, 1]]}`))
	if err != nil {
		log.Fatal(err)
	}
	if document, err = document.Calibrate(ctx); err != nil {
		log.Fatal(err)
	}
	state := ""
	for _, values := range [][]float64{{1.5, 1.4}, {-1.5, -1.3}} {
		data := &dataset.Data{Values: [][]float64{values}}
		result, err := document.Score(ctx, data, state, detector.ScoreOptions{FalseAlarmRate: 0.01})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Rows.Flags)
		state = result.StreamState
	}
	// Output:
	// [NaN 0]
	// [1 0]
}
