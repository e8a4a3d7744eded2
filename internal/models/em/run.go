package em

import (
	"context"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Run is the optimization from one initialization. Its objective never decreases.
type Run[P any] struct {
	Iterate[P]
	// Trace holds the initial objective, followed by the objective after each iteration.
	Trace []float64
	Stop  models.StopReason
	// Silent suppresses progress reports.
	Silent bool

	optimizer *Optimizer
	problem   Problem[P]
	monitor   convergenceMonitor
	squarem   squarem
}

// iterationObserverKey is the context key of the function given to WithIterationObserver.
type iterationObserverKey struct{}

// WithIterationObserver returns a context in which observe is called, possibly concurrently, before every iteration of
// every run. It measures the work of a search independently of the clock.
func WithIterationObserver(ctx context.Context, observe func()) context.Context {
	return context.WithValue(ctx, iterationObserverKey{}, observe)
}

var errNonFiniteInit = apierror.InvalidField("init",
	`"init" gives some rows a probability of 0, so EM cannot start from it: increase its variances, or omit "init"`)

// NewRun evaluates the initial parameters, and returns a run that has made no iteration.
func NewRun[P any](ctx context.Context, optimizer *Optimizer, problem Problem[P], initial P, silent bool) (*Run[P], error) {
	iterate, err := problem.EStep(ctx, initial)
	if err != nil {
		return nil, err
	}
	if !numeric.IsFinite(iterate.Objective) {
		return nil, errNonFiniteInit
	}
	r := &Run[P]{optimizer: optimizer, problem: problem, Silent: silent}
	r.accept(iterate)
	return r, nil
}

// Optimize iterates from the initial parameters until convergence or a limit.
func Optimize[P any](ctx context.Context, optimizer *Optimizer, problem Problem[P], initial P) (*Run[P], error) {
	r, err := NewRun(ctx, optimizer, problem, initial, false)
	if err != nil {
		return nil, err
	}
	return r, r.Finish(ctx)
}

// Finish iterates until convergence or a limit, with progress reports.
func (r *Run[P]) Finish(ctx context.Context) error {
	r.Silent = false
	r.optimizer.ResetProgress()
	return r.Advance(ctx, r.optimizer.MaxIterations, r.optimizer.Tolerance)
}

// Advance makes up to iterationCount more iterations. It stops earlier once the estimated remaining gain per row is
// under tolerance. It terminates because each iteration appends to Trace.
func (r *Run[P]) Advance(ctx context.Context, iterationCount int, tolerance float64) error {
	lastIteration := min(len(r.Trace)-1+iterationCount, r.optimizer.MaxIterations)
	for {
		switch {
		case r.IsRemainingGainBelow(tolerance * r.problem.TotalWeight()):
			r.Stop = models.Converged
		case len(r.Trace) > lastIteration:
			r.Stop = models.MaxIterationsReached
		case r.optimizer.DeadlineExceeded():
			r.Stop = models.TimeLimitReached
		default:
			if err := r.iterateOnce(ctx); err != nil {
				return err
			}
			continue
		}
		return nil
	}
}

// IsRemainingGainBelow reports whether further iterations are expected to raise the objective by less than gain.
func (r *Run[P]) IsRemainingGainBelow(gain float64) bool { return r.monitor.isRemainingGainBelow(gain) }

// JumpTo records an iterate that EM did not produce, such as one with fewer components, as the next iteration.
func (r *Run[P]) JumpTo(iterate Iterate[P]) {
	r.monitor, r.squarem = convergenceMonitor{}, squarem{}
	r.accept(iterate)
}

func (r *Run[P]) accept(iterate Iterate[P]) {
	r.Iterate, r.Trace = iterate, append(r.Trace, iterate.Objective)
	if !r.Silent {
		r.optimizer.reportProgress(models.Progress{Objective: r.problem.Objective(), Iteration: len(r.Trace) - 1, Value: iterate.Objective, TotalWeight: r.problem.TotalWeight()})
	}
}

// iterateOnce accepts a SQUAREM extrapolation if one is due and does not lower the objective, and otherwise an EM step.
func (r *Run[P]) iterateOnce(ctx context.Context) error {
	if observe, found := ctx.Value(iterationObserverKey{}).(func()); found {
		observe()
	}
	if r.optimizer.Accelerate && r.tryExtrapolation(ctx) {
		return nil
	}
	next, err := r.stepFrom(ctx, r.Statistics)
	if err != nil {
		return err
	}
	if !numeric.IsFinite(next.Objective) || next.Objective < r.Objective {
		next = r.Iterate // an EM step decreases the objective only by rounding, so this is a stationary point
	}
	r.monitor.recordStep(next.Objective - r.Objective)
	r.accept(next)
	return nil
}

// tryExtrapolation reports whether it accepted a SQUAREM extrapolation.
func (r *Run[P]) tryExtrapolation(ctx context.Context) bool {
	statistics, stepLength := r.squarem.propose(r.Statistics, r.problem.InverseStandardErrors)
	if statistics == nil {
		return false
	}
	next, err := r.stepFrom(ctx, statistics)
	accepted := err == nil && numeric.IsFinite(next.Objective) && next.Objective >= r.Objective
	r.squarem.recordOutcome(accepted)
	if accepted {
		r.monitor.recordExtrapolation(next.Objective-r.Objective, stepLength)
		r.accept(next)
	}
	return accepted
}

// stepFrom runs the M-step on statistics, and then the E-step.
func (r *Run[P]) stepFrom(ctx context.Context, statistics []float64) (Iterate[P], error) {
	parameters, err := r.problem.MStep(ctx, statistics)
	if err != nil {
		return Iterate[P]{}, err
	}
	return r.problem.EStep(ctx, parameters)
}

// Report describes the run, with the BIC and AIC of a model that has parameterCount free parameters.
func (r *Run[P]) Report(parameterCount int) *models.Report {
	report := &models.Report{Objective: r.problem.Objective(), Trace: r.Trace, Iterations: len(r.Trace) - 1, Stop: r.Stop}
	report.SetLikelihood(r.LogLikelihood, parameterCount, r.problem.TotalWeight())
	return report
}
