package catalog

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// A streamInference computes a result for data, and returns it with the LogFilterStates of the model's result.
type streamInference func(ctx context.Context, session *stream.Session, data *dataset.Data, options models.InferenceOptions) (*Result, [][]float64, error)

// prepareStreamOperation prepares an operation, other than score, whose data may continue the streams of a "stream_state".
func prepareStreamOperation(request *resolver, document *Document, isStateful bool, fieldMask models.FieldMask, infer streamInference) *PreparedOperation {
	state := request.String("stream_state", "")
	return &PreparedOperation{Input: new(document.Input()), run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		session, err := stream.Open(ctx, state, stream.ModelSpec{InputSpec: document.Input(), Fingerprint: document.Fingerprint, IsStateful: isStateful}, data)
		if err != nil {
			return nil, err
		}
		for _, s := range session.Streams {
			s.WindowScores = nil // these rows get no score, so the window restarts
		}
		result, logFilterStates, err := infer(ctx, session, data, models.InferenceOptions{Fields: fieldMask, Histories: session.Histories()})
		if err != nil {
			return nil, err
		}
		result.Notes = slices.Concat(session.Notes, result.Notes)
		if fieldMask.Has("stream_state") {
			result.StreamState = session.EncodeNextState(logFilterStates)
		}
		return result, nil
	}}
}

func preparePredict(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, model := request.resolveModel[models.Model]("predict")
	if document == nil {
		return nil
	}
	var infer streamInference
	switch model := model.(type) {
	case models.Classifier:
		infer = func(ctx context.Context, _ *stream.Session, data *dataset.Data, options models.InferenceOptions) (*Result, [][]float64, error) {
			posterior, err := model.Classify(ctx, data, options)
			if err != nil {
				return nil, nil, err
			}
			result := &Result{Series: []models.Series{
				models.NewSeries("component", posterior.Assignments), models.NewNestedSeries("responsibilities", posterior.Probabilities),
			}}
			result.appendLabels(document.StateNames, posterior.Assignments, fieldMask)
			return result, nil, nil
		}
	case models.Predictor:
		infer = func(ctx context.Context, _ *stream.Session, data *dataset.Data, options models.InferenceOptions) (*Result, [][]float64, error) {
			prediction, err := model.Predict(ctx, data, options)
			if err != nil {
				return nil, nil, err
			}
			return &Result{Series: prediction.Series, Notes: prediction.Notes}, nil, nil
		}
	default:
		request.Fail("model", "predict does not apply to a model of kind %q", document.Kind)
		return nil
	}
	return prepareStreamOperation(request, document, document.Input().HistoryLength > 0, fieldMask, infer)
}

func prepareForward(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, model := request.resolveModel[models.SequenceModel]("forward")
	if document == nil {
		return nil
	}
	infer := func(ctx context.Context, _ *stream.Session, data *dataset.Data, options models.InferenceOptions) (*Result, [][]float64, error) {
		posterior, err := model.Forward(ctx, data, options)
		if err != nil {
			return nil, nil, err
		}
		result := &Result{Totals: []Total{newTotal(data, "log_likelihood", posterior.LogLikelihoods)}}
		result.appendValues("log_density", posterior.LogDensities)
		result.appendColumns("filtered", posterior.Probabilities, nil)
		return result, posterior.LogFilterStates, nil
	}
	return prepareStreamOperation(request, document, true, fieldMask, infer)
}

func prepareForecast(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, model := request.resolveModel[models.Forecaster]("forecast")
	if document == nil {
		return nil
	}
	horizon, seed := request.Int("horizon", 1, 1, models.MaxHorizon), request.Seed()
	infer := func(ctx context.Context, session *stream.Session, data *dataset.Data, options models.InferenceOptions) (*Result, [][]float64, error) {
		options.Horizon, options.Seed = horizon, seed
		forecast, err := model.Forecast(ctx, data, options)
		if err != nil {
			return nil, nil, err
		}
		result := &Result{Notes: forecast.Notes}
		result.appendColumns("state_probabilities", forecast.StateProbabilities, nil)
		result.appendColumns("probabilities", forecast.SymbolProbabilities, forecast.Symbols)
		if forecast.Mean != nil {
			result.Series = append(result.Series, models.Series{Name: "mean", Values: forecast.Mean, Categories: forecast.Categories, Nested: true, ColumnNames: document.Columns})
		}
		result.appendColumns("sd", forecast.SD, document.Columns)
		if len(session.Streams) > 1 {
			result.Series = append(result.Series, newSequenceSeries(session.Streams, horizon, data == nil || data.SequenceIDs != nil))
		}
		for i := range result.Series {
			result.Series[i].Unaligned = true
		}
		return result, forecast.LogFilterStates, nil
	}
	operation := prepareStreamOperation(request, document, true, fieldMask, infer)
	operation.DataOptional = true
	return operation
}

// newSequenceSeries returns the stream of each step of a forecast: its ID if useIDs is set, otherwise its index.
func newSequenceSeries(streams []*stream.Stream, horizon int, useIDs bool) models.Series {
	series := models.Series{Name: "sequence", Values: numeric.NewColumns(1, len(streams)*horizon)}
	for row := range series.Values[0] {
		series.Values[0][row] = float64(row / horizon)
	}
	for i := 0; i < len(streams) && useIDs; i++ {
		series.Symbols = append(series.Symbols, streams[i].ID)
	}
	return series
}
