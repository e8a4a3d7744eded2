package regression

import (
	"context"
	"fmt"
	"log"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

func Example() {
	ctx := context.Background()
	data := &dataset.Data{Values: [][]float64{{0, 1, 2, 3}, {1, 3, 5, 7}}, Columns: []string{"x", "y"}}
	options := DefaultOptions()
	options.Target, options.Method = Target{column: "y"}, methodLeastSquares
	trainer, err := NewTrainer(options, nil)
	if err != nil {
		log.Fatal(err)
	}
	model, _, err := trainer.Fit(ctx, data, func(models.Progress) {})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("slope %.1f\n", model.(*Model).Summary().Terms[0].Coefficient)
	// Output: slope 2.0
}
