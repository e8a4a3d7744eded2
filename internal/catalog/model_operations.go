package catalog

import (
	"context"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/models/neural/diffusion"
)

// modelOperations are the operations on a single model.
var modelOperations = []Operation{
	{"score", []string{"log_likelihood", "log_density", "p_value", "anomaly", "anomaly_score", "incidents", "expected", "lower", "upper", "explanations", "stream_state"}, prepareScore},
	{"predict", []string{"component", "label", "responsibilities", "mean", "sd", "latent", "reconstruction", "noise", "gradient", "next", "stream_state"}, preparePredict},
	{"forward", []string{"log_likelihood", "log_density", "filtered", "stream_state"}, prepareForward},
	{"smooth", []string{"log_likelihood", "smoothed"}, prepareSmooth},
	{"viterbi", []string{"path", "label", "segments", "log_probability", "posterior_probability"}, prepareViterbi},
	{"forecast", []string{"state_probabilities", "mean", "sd", "probabilities", "sequence", "stream_state"}, prepareForecast},
	{"impute", []string{"data", "sd"}, prepareImpute},
	{"sample", []string{"data", "component", "path", "sequence"}, prepareSample},
}

// resolveModel resolves "model", applies its options for the operation, and asserts that it implements Capability.
// It returns a nil document after recording an error.
func (r *resolver) resolveModel[Capability any](operation string) (document *Document, model Capability) {
	r.Require("model")
	document = r.resolveDocument("model")
	if document == nil {
		return nil, model
	}
	document = r.applyCallOptions(document, operation)
	model, ok := document.Model.(Capability)
	if !ok {
		r.Fail("model", "%s does not apply to a model of kind %q", operation, document.Kind)
		return nil, model
	}
	return document, model
}

// applyCallOptions decodes the model-specific options of an operation, and returns a copy of document that uses them.
// It returns document itself if there are no such options, or after recording an error.
func (r *resolver) applyCallOptions(document *Document, operation string) *Document {
	configurer, ok := document.Model.(models.CallConfigurer)
	if !ok {
		return document
	}
	options := configurer.NewCallOptions(operation)
	if options == nil {
		return document
	}
	r.Decode(options)
	model, err := options.Apply()
	if err != nil {
		r.Record(err)
		return document
	}
	configured := *document
	configured.Model = model
	return &configured
}

func prepareSmooth(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, model := request.resolveModel[models.SequenceModel]("smooth")
	if document == nil {
		return nil
	}
	return &PreparedOperation{Input: new(document.Input()), run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		posterior, err := model.Smooth(ctx, data, models.InferenceOptions{Fields: fieldMask})
		if err != nil {
			return nil, err
		}
		result := &Result{Totals: []Total{newTotal(data, "log_likelihood", posterior.LogLikelihoods)}}
		result.appendColumns("smoothed", posterior.Probabilities, nil)
		return result, nil
	}}
}

func prepareViterbi(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, model := request.resolveModel[models.SequenceModel]("viterbi")
	if document == nil {
		return nil
	}
	return &PreparedOperation{Input: new(document.Input()), run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		posterior, err := model.Viterbi(ctx, data, models.InferenceOptions{Fields: fieldMask})
		if err != nil {
			return nil, err
		}
		probability := newTotal(data, "posterior_probability", posterior.PathLogPosteriors)
		probability.Value = math.Exp(probability.Value)
		for i, logProbability := range probability.BySequence {
			probability.BySequence[i] = math.Exp(logProbability)
		}
		result := &Result{Totals: []Total{newTotal(data, "log_probability", posterior.PathLogProbabilities), probability}}
		result.appendValues("path", posterior.Assignments)
		result.appendLabels(document.StateNames, posterior.Assignments, fieldMask)
		if slices.Contains(fieldMask, "segments") {
			result.RecordsName = "segments"
			result.Records, err = findSegments(ctx, data, posterior.Assignments, document.StateNames)
		}
		return result, err
	}}
}

func prepareImpute(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, imputer := request.resolveModel[models.Imputer]("impute")
	if document == nil {
		return nil
	}
	input := document.Input()
	if !input.AllowsMissing {
		request.Fail("model", "impute does not apply to a model of kind %q", document.Kind)
	}
	return &PreparedOperation{Input: &input, run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		imputation, err := imputer.Impute(ctx, data, models.InferenceOptions{Fields: fieldMask})
		if err != nil {
			return nil, err
		}
		result := &Result{Series: []models.Series{{Name: "data", Values: imputation.Values, Symbols: imputation.Symbols, Categories: imputation.Categories, Nested: true, ColumnNames: data.Columns}}}
		result.appendColumns("sd", imputation.SD, data.Columns)
		return result, nil
	}}
}

func prepareSample(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	document, sampler := request.resolveModel[models.Sampler]("sample")
	if document == nil {
		return nil
	}
	options := models.InferenceOptions{Fields: fieldMask, Count: request.Int("count", 1, 1, maxExactInteger), Seed: request.Seed()}
	request.Check("count", models.CheckResultSize(options.Count, document.Input().ColumnCount+1, "lower \"count\""))
	return &PreparedOperation{run: func(ctx context.Context, _ *dataset.Data) (*Result, error) {
		if err := memory.Reserve(ctx, memory.Float64Bytes(options.Count*(document.Input().ColumnCount+1))); err != nil {
			return nil, err
		}
		samples, err := sampler.Sample(ctx, options)
		if err != nil {
			return nil, err
		}
		result := &Result{Notes: samples.Notes}
		result.Series = []models.Series{{Name: "data", Values: samples.Values, Symbols: samples.Symbols, Categories: samples.Categories, Nested: true, ColumnNames: document.Columns}}
		result.appendValues("component", samples.Components)
		result.appendValues("path", samples.States)
		result.appendValues("sequence", samples.Sequences)
		return result, nil
	}}
}

// diffusionOperations holds the forward diffusion process, whose noise schedule comes from the request or from a model.
var diffusionOperations = []Operation{{"diffuse", []string{"alpha_bar", "mean", "variance", "data"}, prepareDiffuse}}

func prepareDiffuse(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	var input dataset.InputSpec
	var model *diffusion.Model
	if request.Has("model") {
		var document *Document
		if document, model = request.resolveModel[*diffusion.Model]("diffuse"); document == nil {
			return nil
		}
		input = document.Input()
	}
	var options diffusion.ForwardOptions
	request.Decode(&options)
	forward, err := diffusion.NewForward(options, model)
	request.Record(err)
	return &PreparedOperation{Input: &input, run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		diffused, err := forward.Diffuse(ctx, data, fieldMask)
		if err != nil {
			return nil, err
		}
		result := &Result{Totals: []Total{{Name: "alpha_bar", Value: diffused.AlphaBar}}}
		if model == nil {
			result.Totals = append(result.Totals, Total{Name: "variance", Value: diffused.Variance})
		}
		result.appendColumns("mean", diffused.Means, data.Columns)
		result.appendColumns("variance", diffused.Variances, data.Columns)
		result.appendColumns("data", diffused.Samples, data.Columns)
		return result, nil
	}}
}
