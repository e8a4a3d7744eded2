// Package em is the iteration that EM, Baum–Welch and CAVI share: all three are coordinate ascent on a lower bound, so a
// model supplies only its E-step and M-step. The package adds SQUAREM acceleration, the convergence test, limits and
// progress. Restarts and the choice of model order are in package search.
package em

import (
	"context"

	"latentd/internal/models"
)

// Problem is a model bound to data. P is its parameters, which are immutable. Its methods are safe for concurrent use.
type Problem[P any] interface {
	// Objective names the value that EStep returns.
	Objective() models.Objective
	// TotalWeight returns the sum of the row weights.
	TotalWeight() float64
	// EStep evaluates the objective and the expected sufficient statistics under parameters.
	EStep(ctx context.Context, parameters P) (Iterate[P], error)
	// MStep returns valid parameters, or a client error, for any statistics whose counts are non-negative.
	MStep(ctx context.Context, statistics []float64) (P, error)
	// InverseStandardErrors returns 1 over the standard error of each of statistics, or 0 for a count. They make
	// SQUAREM's step length independent of the data's units.
	InverseStandardErrors(statistics []float64) []float64
}

// Iterate is a set of parameters with the result of their E-step.
type Iterate[P any] struct {
	Parameters               P
	Objective, LogLikelihood float64
	// Statistics is the flat view of the sufficient statistics for the next M-step.
	Statistics []float64
}
