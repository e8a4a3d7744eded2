package em

import (
	"math"
	"sync"
	"time"

	"latentd/internal/models"
)

// SearchTolerance is the gain in the objective per row under which a candidate of a search counts as converged. Only
// the selected candidate is iterated to Options.Tolerance.
const SearchTolerance = 1e-4

// Optimizer holds the options, the deadline and the progress callback that all runs of one fit share.
type Optimizer struct {
	Options
	deadline      time.Time
	mutex         sync.Mutex
	onProgress    func(models.Progress)
	bestObjective float64
}

// NewOptimizer starts the clock of options.TimeLimit. It never calls onProgress concurrently.
func NewOptimizer(options Options, onProgress func(models.Progress)) *Optimizer {
	return &Optimizer{Options: options, deadline: time.Now().Add(options.TimeLimit), onProgress: onProgress, bestObjective: math.Inf(-1)}
}

// NewSubOptimizer returns an optimizer with the same deadline, at least SearchTolerance, and no progress reports.
func (o *Optimizer) NewSubOptimizer() *Optimizer {
	sub := NewOptimizer(o.Options, func(models.Progress) {})
	sub.deadline, sub.Tolerance = o.deadline, max(o.Tolerance, SearchTolerance)
	return sub
}

// DeadlineExceeded reports whether the time limit has passed.
func (o *Optimizer) DeadlineExceeded() bool { return time.Until(o.deadline) < 0 }

// reportProgress forwards progress only if it is the best so far, so that concurrent runs appear as one monotone curve.
func (o *Optimizer) reportProgress(progress models.Progress) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if progress.Value >= o.bestObjective {
		o.bestObjective = progress.Value
		o.onProgress(progress)
	}
}

// ResetProgress starts a new curve. Call it when the rows or the model order change, as objectives are then incomparable.
func (o *Optimizer) ResetProgress() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.bestObjective = math.Inf(-1)
}
