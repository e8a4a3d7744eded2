package family_test

import (
	"context"
	"fmt"
	"math"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	. "latentd/internal/models/modeltest"
)

// One EM iteration for a mixture of two Poisson distributions with equal weights.
func ExampleEStep() {
	ctx, data := context.Background(), &dataset.Data{Values: [][]float64{{0, 1, 2, 98, 100, 102}}}
	estimator := Must(discrete.Poisson{}.Bind(ctx, family.Options{}, data)).Estimator
	mixture := family.WithLogWeights(discrete.NewPoissons([][]float64{{3}, {80}}), []float64{-math.Ln2, -math.Ln2})

	_, stats, err := family.EStep(ctx, Must(family.NewBlocks(ctx, data)), mixture)
	updated := Must(estimator.Estimate(ctx, Must(stats, err)))

	fmt.Printf("counts %.1f, rates %.1f\n", stats.Weights(), updated.(*discrete.Poissons).Rates)
	// Output: counts [3.0 3.0], rates [[1.0] [100.0]]
}
