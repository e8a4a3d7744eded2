package kernel_test

import (
	"fmt"
	"math"

	"latentd/internal/kernel"
)

// Softmax converts the log joint densities of two mixture components to responsibilities.
func ExampleSoftmax() {
	p, logSums := kernel.NewPanel(1, 2), make([]float64, kernel.Lanes) // p is padded to kernel.Lanes rows
	p.Column(0)[0], p.Column(1)[0] = math.Log(0.1), math.Log(0.3)
	kernel.Softmax(p, kernel.Ones, logSums, new(kernel.Scratch))
	fmt.Printf("responsibilities %.2f %.2f, density %.2f\n", p.Column(0)[0], p.Column(1)[0], math.Exp(logSums[0]))
	// Output: responsibilities 0.25 0.75, density 0.40
}
