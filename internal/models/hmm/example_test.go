package hmm_test

import (
	"context"
	"fmt"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/hmm"
)

func ExampleModel_Viterbi() {
	emissions := discrete.NewPoissons([][]float64{{1}, {10}})
	model := hmm.New([]float64{0.5, 0.5}, [][]float64{{0.9, 0.1}, {0.1, 0.9}}, emissions, "")
	data := &dataset.Data{Values: [][]float64{{0, 2, 1, 9, 12, 11}}}
	posterior, err := model.Viterbi(context.Background(), data, models.InferenceOptions{})
	fmt.Println(posterior.Assignments, err)
	// Output: [0 0 0 1 1 1] <nil>
}
