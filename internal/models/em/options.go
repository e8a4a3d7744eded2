package em

import (
	"cmp"

	"latentd/internal/models"
)

// Options holds the options of every iterative fit.
type Options struct {
	models.FitOptions
	// Restarts is the number of initializations, or 0 to let the search choose it.
	Restarts      int `option:"restarts" min:"1" max:"1000"`
	MaxIterations int `option:"max_iterations" min:"0" max:"1000000"`
	// Tolerance is the convergence threshold on the gain in the objective per row.
	Tolerance float64 `option:"tolerance" min:"0"`
	// Accelerate enables extrapolation, subsampling and split-merge search.
	Accelerate bool `option:"accelerate"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{FitOptions: models.DefaultFitOptions(), MaxIterations: 1000, Tolerance: 1e-6, Accelerate: true}
}

// Validate rejects "restarts" in a fit with an initial model, and "fixed" in a fit without one.
func (o Options) Validate(hasInit bool) error {
	return cmp.Or(
		o.RejectIf(hasInit && o.Restarts > 1, `with "init", which is the only initialization`, "restarts"),
		o.RejectIf(!hasInit, `without "init", which gives the values to keep`, "fixed"),
	)
}
