package hmm

import (
	"context"
	"math/rand/v2"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Score is Forward without the filtering distributions.
func (m *Model) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	posterior, err := m.runForward(ctx, data, options, false)
	if err != nil {
		return nil, err
	}
	return &posterior.Scores, nil
}

// Forward returns log p(xₜ | x₁…xₜ₋₁) and the filtering distribution p(zₜ | x₁…xₜ) for each row of data.
func (m *Model) Forward(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	return m.runForward(ctx, data, options, options.Fields.Has("filtered"))
}

func (m *Model) runForward(ctx context.Context, data *dataset.Data, options models.InferenceOptions, withStates bool) (posterior *models.Posterior, err error) {
	var out filterResult
	correctsMissing := options.CorrectScores && data.HasMissing()
	if withStates || (correctsMissing && data.Symbols == nil) {
		if out.filtered, err = m.allocateStateColumns(ctx, data.RowCount()); err != nil {
			return nil, err
		}
	}
	if options.Fields.Has("log_density") {
		out.logDensities = make([]float64, data.RowCount())
	}
	if options.Fields.Has("stream_state") {
		out.logFilterStates = numeric.NewColumns(len(data.SequenceEnds()), m.StateCount())
	}
	in, err := m.filterStreams(ctx, data, options, &out)
	if err != nil {
		return nil, err
	}
	posterior = &models.Posterior{LogDensities: out.logDensities, LogLikelihoods: out.logLikelihoods, LogFilterStates: out.logFilterStates, Probabilities: out.filtered}
	if correctsMissing {
		if posterior.Corrections, err = family.MissingValueCorrections(ctx, m.Emissions, data, out.filtered); err != nil {
			return nil, err
		}
	}
	if options.CorrectScores {
		if posterior.Corrections, err = in.addWarmupCorrections(ctx, posterior.Corrections, options.Histories); err != nil {
			return nil, err
		}
	}
	if out.logDensities != nil {
		family.SetEmptyRows(out.logDensities, m.Emissions, data, 0)
	}
	return posterior, nil
}

func (m *Model) allocateStateColumns(ctx context.Context, rowCount int) ([][]float64, error) {
	if err := models.ReserveResult(ctx, rowCount, m.StateCount(), "send fewer rows, or select fewer results with \"fields\""); err != nil {
		return nil, err
	}
	return numeric.NewColumns(m.StateCount(), rowCount), nil
}

// Smooth returns the smoothing distribution γₜ = p(zₜ | x₁…x_T) for each row of data.
func (m *Model) Smooth(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	in, err := m.newInput(data)
	if err != nil {
		return nil, err
	}
	posterior, out := new(models.Posterior), new(filterResult)
	if options.Fields.Has("smoothed") {
		smoothed, logLikelihood, err := in.runSmoother(ctx)
		if err != nil {
			return nil, err
		}
		posterior.Probabilities, out.logLikelihoods = smoothed, []float64{logLikelihood}
	}
	if options.Fields.Has("log_likelihood") && len(out.logLikelihoods) != len(in.ends) {
		err = in.runFilter(ctx, out)
	}
	posterior.LogLikelihoods = out.logLikelihoods
	return posterior, err
}

func (in *inferenceInput) runSmoother(ctx context.Context) (smoothed [][]float64, logLikelihood float64, err error) {
	if err := in.reserveMemory(ctx, smoothingOverhead); err != nil {
		return nil, 0, err
	}
	if smoothed, err = in.model.allocateStateColumns(ctx, in.rowCount()); err != nil {
		return nil, 0, err
	}
	expectedCounts, err := in.runForwardBackward(ctx, newLaneLayout(in.sequences, 0, in.rowCount(), smoothingPassCount*in.cyclesPerRow()), new(passBuffers), smoothed)
	if err != nil {
		return nil, 0, err
	}
	return smoothed, expectedCounts.logLikelihood(), nil
}

// Impute imputes the missing values of data, weighting the states by the smoothing distribution.
func (m *Model) Impute(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Imputation, error) {
	in, err := m.newInput(data)
	if err != nil {
		return nil, err
	}
	smoothed, _, err := in.runSmoother(ctx)
	if err != nil {
		return nil, err
	}
	return family.Impute(ctx, in.emissions, data, smoothed)
}

// Explain compares the given rows of data with their expectation under p(zₜ | x₁…xₜ₋₁).
func (m *Model) Explain(ctx context.Context, data *dataset.Data, options models.InferenceOptions, rows []int) (_ *models.Expectation, err error) {
	var out filterResult
	if out.filtered, err = m.allocateStateColumns(ctx, data.RowCount()); err != nil {
		return nil, err
	}
	in, err := m.filterStreams(ctx, data, options, &out)
	if err != nil {
		return nil, err
	}
	priors, previous := numeric.NewColumns(m.StateCount(), len(rows)), make([]float64, m.StateCount())
	for i, row := range rows {
		if sequence := in.findSequence(row); row == in.startRow(sequence) {
			for k, logValue := range in.logPrior(sequence) {
				priors[k][i] = expOrZero(logValue)
			}
			continue
		}
		for k, column := range out.filtered {
			previous[k] = column[row-1]
		}
		numeric.SetRow(priors, i, m.Advance(previous))
	}
	return family.Explain(ctx, in.emissions, data, rows, priors)
}

// Sample generates one sequence of options.Count rows by ancestral sampling.
func (m *Model) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	const pathStream = 1 << 63          // distinct from the random streams of the emissions
	const cancelCheckInterval = 1 << 16 // steps; amortizes the cost of ctx.Err
	path, random := make([]float64, options.Count), numeric.NewRandom(options.Seed, pathStream)
	sampler, transitionSamplers := numeric.NewCategoricalSampler(m.Initial), numeric.NewCategoricalSamplers(m.Transition)
	for t := 0; t < len(path) && (t%cancelCheckInterval > 0 || ctx.Err() == nil); t++ {
		state := sampler.Sample(random)
		path[t], sampler = float64(state), transitionSamplers[state]
	}
	columns, err := family.SampleRows(ctx, options.Count, m.Input().ColumnCount, options.Seed, func(t int, random *rand.Rand, row []float64) {
		m.Emissions.SampleRow(int(path[t]), random, row)
	})
	return &models.Samples{Values: columns, Symbols: family.SymbolNames(m.Emissions), Categories: family.CategoryNames(m.Emissions), States: path}, err
}
