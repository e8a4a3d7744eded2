package models

import (
	"context"
	"math"

	"latentd/internal/dataset"
)

// A Trainer fits a model with validated options.
type Trainer interface {
	// Input describes the data that Fit reads.
	Input() dataset.InputSpec
	// Check returns a client error if Fit cannot use data. It is cheap compared with Fit.
	Check(data *dataset.Data) error
	// Fit returns soon after ctx is canceled. It never calls onProgress concurrently.
	Fit(ctx context.Context, data *dataset.Data, onProgress func(Progress)) (Model, *Report, error)
}

// Objective names what a fit maximises.
type Objective string

// The objectives.
const (
	LogLikelihood Objective = "log_likelihood"
	LogPosterior  Objective = "log_posterior"
	ELBO          Objective = "elbo"
)

// Progress is the objective after Iteration updates of the current restart. Iteration resets to 0 on each restart.
// Value is finite.
type Progress struct {
	Objective Objective `json:"-"`
	Iteration int       `json:"iteration"`
	Value     float64   `json:"value"`
	// TotalWeight, unless 0, is that of the rows that Value sums over. EM starts on a sample of a large table.
	TotalWeight float64 `json:"rows,omitzero"`
}

// StopReason is the criterion that ended a fit.
type StopReason string

// The reasons to stop.
const (
	Converged            StopReason = "converged"
	MaxIterationsReached StopReason = "max_iterations"
	TimeLimitReached     StopReason = "time_limit"
)

// Report holds the diagnostics of a fit. Every number in it is finite.
type Report struct {
	Objective     Objective   `json:"objective"`
	Trace         []float64   `json:"trace"`
	Iterations    int         `json:"iterations"`
	Stop          StopReason  `json:"stop"`
	LogLikelihood *float64    `json:"log_likelihood,omitzero"`
	BIC           *float64    `json:"bic,omitzero"`
	AIC           *float64    `json:"aic,omitzero"`
	KL            *float64    `json:"kl,omitzero"`
	StandardError *float64    `json:"standard_error,omitzero"` // set if KL is a Monte Carlo estimate
	Candidates    []Candidate `json:"candidates"`
	Notes         []string    `json:"notes"`
	Validation    *Validation `json:"validation,omitzero"`
	// Pipeline is nil unless the trainer chose its own features and models.
	Pipeline []PipelineStep `json:"pipeline,omitzero"`
	// HeldOut is nil if the model is to be calibrated on its own samples.
	HeldOut *HeldOut `json:"-"`
}

// PipelineStep is one automatic choice of a fit.
type PipelineStep struct {
	// Step is what was chosen, such as "transform". Column is empty if the choice applies to all columns.
	Step   string `json:"step"`
	Column string `json:"column,omitzero"`
	Choice string `json:"choice"`
	Reason string `json:"reason"`
}

// Validation is the result of testing the false-alarm rate forward in time.
type Validation struct {
	Passed bool `json:"passed"`
	// FalseAlarmRate is the median over the folds of the fraction of rows flagged at a nominal rate of 1%.
	FalseAlarmRate  float64  `json:"false_alarm_rate"`
	DriftingColumns []string `json:"drifting_columns"`
	// ExtrapolatedFalseAlarmRate is the fraction flagged if the trends of DriftingColumns continue. It is nil if the folds
	// failed or found no trend.
	ExtrapolatedFalseAlarmRate *float64 `json:"extrapolated_false_alarm_rate,omitzero"`
	// ExtrapolatesInputs is set if a regression failed only because DriftingColumns are inputs whose trends its target lacks.
	ExtrapolatesInputs bool `json:"extrapolates_inputs,omitzero"`
}

// Candidate is one model that model selection evaluated.
type Candidate struct {
	Components     int      `json:"components,omitzero"`
	States         int      `json:"states,omitzero"`
	CovarianceType string   `json:"covariance_type,omitzero"`
	ParameterCount int      `json:"parameters"`
	LogLikelihood  float64  `json:"log_likelihood"`
	BIC            float64  `json:"bic"`
	AIC            float64  `json:"aic"`
	Holdout        *float64 `json:"holdout,omitzero"`
	Collapsed      bool     `json:"collapsed"`
	Chosen         bool     `json:"chosen"`
}

// NewCandidate returns a candidate with BIC = −2 log L + parameterCount log(rowCount) and AIC = −2 log L + 2 parameterCount.
func NewCandidate(logLikelihood float64, parameterCount int, rowCount float64) Candidate {
	return Candidate{
		ParameterCount: parameterCount, LogLikelihood: logLikelihood,
		BIC: -2*logLikelihood + float64(parameterCount)*math.Log(rowCount), AIC: -2*logLikelihood + 2*float64(parameterCount),
	}
}

// SetLikelihood sets LogLikelihood, BIC and AIC as NewCandidate does.
func (r *Report) SetLikelihood(logLikelihood float64, parameterCount int, rowCount float64) {
	candidate := NewCandidate(logLikelihood, parameterCount, rowCount)
	r.LogLikelihood, r.BIC, r.AIC = &candidate.LogLikelihood, &candidate.BIC, &candidate.AIC
}
