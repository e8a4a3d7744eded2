package neural

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Task is an objective to maximize.
type Task struct {
	Examples
	Objective         models.Objective
	InitialParameters []float64
	NewObjectiveFunc  func() ObjectiveFunc
	// ExtraRestartCount is the number of additional initializations. InitializeRestart returns each, counting from 1.
	ExtraRestartCount int
	InitializeRestart func(i int) []float64
	// IsStochastic is true if the objective is a Monte Carlo estimate, so that validation examples are evaluated
	// repeatedly.
	IsStochastic bool
	// ParameterCount determines the default number of epochs.
	ParameterCount int
	// EpochLimit, if positive, ends training early without changing the learning rate schedule.
	EpochLimit int
	// WeightDecay is decoupled weight decay: each step multiplies the parameters by 1 − learningRate·WeightDecay.
	WeightDecay float64
	// The objective of the full dataset is TotalWeight·(mean objective per example + Offset).
	TotalWeight, Offset float64
}

// trainer is the training state of a task for one initialization.
type trainer struct {
	*Task
	*optimizer
	run                         Run
	epochCount, batchesPerEpoch int
	epochSum                    float64 // the objective of this epoch's batches so far
	report                      *models.Report

	// trainingSample is a subsample of the training set, and initialValue is its mean objective before training.
	trainingSample []int32
	initialValue   float64

	// validationSample is a subsample of the validation set, and bestParameters has the highest objective on it so far.
	validationSample             []int32
	bestParameters               []float64
	bestValue                    float64
	bestStep, nextValidationStep int
}

// TrainResult is the result of Run.Train.
type TrainResult struct {
	Parameters []float64
	// ValidationObjective is the mean objective of Parameters on the validation set.
	ValidationObjective float64
	// BestEpoch is the epoch, counted from 1, that produced Parameters.
	BestEpoch int
	Report    *models.Report
}

// Train maximizes task until the last epoch, early stopping or the deadline. It returns the parameters with the best
// validation objective or, without early stopping, the last averaged parameters.
func (r Run) Train(ctx context.Context, task *Task) (TrainResult, error) {
	t := r.newTrainer(task, task.InitialParameters)
	// The initial objective is reported even if the deadline has passed.
	if err := t.evaluateInitial(ctx); err != nil {
		return TrainResult{}, err
	}
	deadlineCtx, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	t, err := t.selectBestRestart(deadlineCtx)
	if err == nil {
		err = t.trainUntil(deadlineCtx, min(t.epochCount, cmp.Or(task.EpochLimit, t.epochCount)))
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		t.report.Stop, err = models.TimeLimitReached, nil
		if !t.usesEarlyStopping() {
			copy(t.bestParameters, t.averagedParameters())
		}
	}
	if err == nil && t.stepCount > 0 {
		err = t.checkDivergence(ctx)
	}
	bestEpoch := 1 + max(0, t.bestStep-1)/t.batchesPerEpoch // bestStep counts completed steps
	return TrainResult{t.bestParameters, t.bestValue, bestEpoch, t.report}, err
}

func (r Run) newTrainer(task *Task, initialParameters []float64) *trainer {
	const maxValidationCount, trainingSampleSize = 8192, 4 * BlockSize
	validationCount, batchCount := min(len(task.Validation), maxValidationCount), (len(task.Training)+r.BatchSize-1)/r.BatchSize
	if task.IsStochastic || task.Weights != nil {
		validationCount = maxValidationCount / validationCount * validationCount // repeat each example equally often
	}
	return &trainer{
		Task: task, optimizer: newOptimizer(task, initialParameters, r.Options), run: r,
		epochCount: r.countEpochs(task.ParameterCount, len(task.Training)), batchesPerEpoch: batchCount,
		report:         &models.Report{Objective: task.Objective, Stop: models.MaxIterationsReached},
		trainingSample: task.SampleSystematic(task.Training, trainingSampleSize), validationSample: task.SampleSystematic(task.Validation, validationCount),
		bestParameters: slices.Clone(initialParameters), bestValue: math.Inf(-1),
	}
}

// usesEarlyStopping reports whether the validation objective selects the result. Otherwise the last iterate average is
// used.
func (t *trainer) usesEarlyStopping() bool { return t.run.Tolerance > 0 }

// selectBestRestart trains each initialization for a tenth of the epochs, which determines its local optimum, and
// returns the one with the best validation objective.
func (t *trainer) selectBestRestart(ctx context.Context) (best *trainer, err error) {
	trialEpochs := t.epochCount / 10
	if t.ExtraRestartCount == 0 || trialEpochs == 0 {
		return t, nil
	}
	best, err = t, t.trainUntil(ctx, trialEpochs)
	for i := 1; i <= t.ExtraRestartCount && err == nil; i++ {
		candidate := t.run.newTrainer(t.Task, t.InitializeRestart(i))
		if err = candidate.evaluateInitial(ctx); err == nil {
			err = candidate.trainUntil(ctx, trialEpochs)
		}
		if err == nil && candidate.bestValue > best.bestValue {
			best = candidate
		}
	}
	return best, err
}

// evaluateInitial records the objective of the initial parameters.
func (t *trainer) evaluateInitial(ctx context.Context) (err error) {
	t.initialValue, err = t.evaluateMean(ctx, t.bestParameters, t.trainingSample)
	if err != nil {
		return err
	}
	if !numeric.IsFinite(t.initialValue) {
		return apierror.InvalidField("init", "\"init\" has a non-finite objective on the training data: omit \"init\"")
	}
	t.recordProgress(t.initialValue)
	return nil
}

// trainUntil trains until targetEpoch epochs are complete or early stopping ends the run.
func (t *trainer) trainUntil(ctx context.Context, targetEpoch int) (err error) {
	for err == nil && t.report.Iterations < targetEpoch && t.report.Stop != models.Converged {
		err = t.trainMinibatch(ctx, targetEpoch)
	}
	return err
}

// trainMinibatch takes one optimizer step. The learning rate has a linear warmup, then decays linearly to 0 at the last
// step.
func (t *trainer) trainMinibatch(ctx context.Context, targetEpoch int) error {
	const warmupSteps = 50 // steps
	if t.usesEarlyStopping() && t.stepCount == t.nextValidationStep {
		if err := t.runValidation(ctx); err != nil {
			return err
		}
	}
	totalSteps := float64(t.epochCount * t.batchesPerEpoch)
	rateFactor := min(float64(t.stepCount+1)/min(warmupSteps, totalSteps/10), 1-float64(t.stepCount)/totalSteps)
	sum, err := t.takeStep(ctx, t.run.LearningRate*rateFactor, t.WeightDecay)
	t.epochSum += sum
	switch {
	case err != nil:
		return err
	case !numeric.IsFinite(t.TotalWeight * t.epochSum):
		return t.newDivergenceError("the objective is no longer finite")
	case t.stepCount%t.batchesPerEpoch == 0:
		return t.endEpoch(ctx, targetEpoch)
	}
	return nil
}

func (t *trainer) endEpoch(ctx context.Context, targetEpoch int) error {
	const minStepsWithoutImprovement = 4000 // steps
	t.report.Iterations++
	t.recordProgress(t.epochSum / float64(len(t.Training)))
	t.epochSum = 0
	if t.report.Iterations == targetEpoch {
		return t.runValidation(ctx)
	}
	if t.usesEarlyStopping() && t.stepCount-t.bestStep > max(minStepsWithoutImprovement, t.bestStep) {
		t.report.Stop = models.Converged
	}
	return nil
}

func (t *trainer) recordProgress(mean float64) {
	value := t.TotalWeight * (mean + t.Offset)
	t.report.Trace = append(t.report.Trace, value)
	t.run.onProgress(models.Progress{Objective: t.Objective, Iteration: t.report.Iterations, Value: value})
}

// runValidation saves the averaged parameters if they improve the validation objective. The interval between calls
// grows until validation takes at most about a tenth of the time.
func (t *trainer) runValidation(ctx context.Context) error {
	value, err := t.evaluateMean(ctx, t.averagedParameters(), t.validationSample)
	if err != nil {
		return err
	}
	if value > t.bestValue+t.run.Tolerance || (!t.usesEarlyStopping() && numeric.IsFinite(value)) {
		t.bestValue, t.bestStep = value, t.stepCount
		copy(t.bestParameters, t.averagedParameters())
	}
	t.nextValidationStep = t.stepCount + min(10+t.stepCount/4, 100+4*len(t.validationSample)/max(cap(t.minibatches.batch), BlockSize))
	return nil
}

// checkDivergence returns an error if training diverged with a finite objective. Early stopping would otherwise return
// the initial parameters.
func (t *trainer) checkDivergence(ctx context.Context) error {
	finalValue, err := t.evaluateMean(ctx, t.state.Column(kernel.AdamParameters), t.trainingSample)
	switch {
	case err != nil:
		return err
	case !(finalValue > t.initialValue-1-math.Abs(t.initialValue)/2):
		return t.newDivergenceError(fmt.Sprintf("the objective fell from %.4g to %.4g per row", t.initialValue+t.Offset, finalValue+t.Offset))
	case checkRange(t.bestParameters, -MaxWeight, MaxWeight) != nil:
		return t.newDivergenceError(fmt.Sprintf("a weight exceeds %g in magnitude", MaxWeight))
	}
	return nil
}

func (t *trainer) newDivergenceError(cause string) error {
	return apierror.InvalidField("learning_rate", "training diverged: after %d steps %s; lower \"learning_rate\" from %v",
		t.stepCount, cause, t.run.LearningRate)
}

// Run is a fit in progress. It may train several tasks, which share one deadline.
type Run struct {
	Options
	deadline   time.Time
	onProgress func(models.Progress)
}

// StartRun returns a run whose deadline is o.TimeLimit from now.
func (o Options) StartRun(onProgress func(models.Progress)) Run {
	return Run{o, time.Now().Add(o.TimeLimit), onProgress}
}

// WithoutProgress returns a run with the deadline of r that reports no progress.
func (r Run) WithoutProgress() Run {
	r.onProgress = func(models.Progress) {}
	return r
}

// SetLogLikelihood sets report.LogLikelihood to the result of compute, or adds a note if compute exceeds the deadline
// by more than a grace period.
func (r Run) SetLogLikelihood(ctx context.Context, report *models.Report, compute func(context.Context) (float64, error)) error {
	const gracePeriod = 250 * time.Millisecond
	deadlineCtx, cancel := context.WithDeadline(ctx, r.deadline.Add(gracePeriod))
	defer cancel()
	value, err := compute(deadlineCtx)
	switch {
	case err != nil && (ctx.Err() != nil || deadlineCtx.Err() == nil):
		return err
	case err != nil:
		report.Notes = append(report.Notes, "\"time_limit\" left no time for \"log_likelihood\": score the data to get it")
	case numeric.IsFinite(value):
		report.LogLikelihood = &value
	}
	return nil
}
