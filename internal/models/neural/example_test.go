package neural_test

import (
	"fmt"

	"latentd/internal/models/neural"
)

func ExampleLayout_AddMLP() {
	var layout neural.Layout
	mlp := layout.AddMLP(2, []int{8}, 1)
	fmt.Println(mlp.HiddenSizes(), layout.ParameterCount())
	// Output: [8] 33
}
