package catalog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/info"
)

// informationOperations are the operations that compute information-theoretic quantities.
var informationOperations = []Operation{
	{"entropy", []string{"entropy", "standard_error", "unit"}, newMeasurePreparer("entropy", info.CrossEntropy, "p")},
	{"cross-entropy", []string{"cross_entropy", "standard_error", "unit"}, newMeasurePreparer("cross_entropy", info.CrossEntropy, "q")},
	{"kl", []string{"kl", "standard_error", "unit"}, newMeasurePreparer("kl", info.KL, "q")},
	{"mutual-information", []string{"mutual_information", "entropy_x", "entropy_y", "entropy_x_given_y", "entropy_y_given_x", "unit"}, prepareMutualInformation},
	{"perplexity", []string{"perplexity", "cross_entropy", "log_likelihood", "tokens", "per_character", "per_byte", "unit"}, preparePerplexity},
	{"elbo", []string{"elbo", "kl", "log_likelihood", "expected_log_joint", "unit"}, prepareELBO},
}

// readUnit reads "base". It returns the name of the unit of the results, and log(base), the number of nats in one unit.
func readUnit(request *resolver) (unit string, natsPerUnit float64) {
	base := request.Float("base", math.E, math.Inf(-1), math.Inf(1))
	if base <= 1 {
		request.Fail("base", "\"base\" must be above 1, not %v: 2 gives bits, and the default gives nats", base)
	}
	return getUnitName(base), math.Log(base)
}

func getUnitName(base float64) string {
	switch base {
	case math.E:
		return "nats"
	case 2:
		return "bits"
	case 10:
		return "hartleys"
	}
	return fmt.Sprintf("base-%v units", base)
}

// newMeasurePreparer returns the prepare function of an operation whose result, called name, is measure(p, q). p is the field
// "p" and q is the field qField. Entropy is the cross-entropy with qField "p".
func newMeasurePreparer(
	name string, measure func(ctx context.Context, p, q *info.Distribution, sampling info.SamplingOptions) (info.Estimate, error), qField string,
) func(*resolver, models.FieldMask) *PreparedOperation {
	return func(request *resolver, _ models.FieldMask) *PreparedOperation {
		normalize := request.Bool("normalize", false)
		unit, natsPerUnit := readUnit(request)
		sampling := info.SamplingOptions{Samples: request.Int("samples", info.DefaultSamples, 2, models.MaxSamples), Seed: request.Seed()}
		p := readDistribution(request, "p", normalize)
		q := p
		if qField != "p" {
			q = readDistribution(request, qField, normalize)
		}
		if normalize && p.List == nil && q.List == nil {
			request.RejectIfSet("normalize", "to a model: only a plain list may hold counts")
		}
		return &PreparedOperation{run: func(ctx context.Context, _ *dataset.Data) (*Result, error) {
			estimate, err := measure(ctx, p, q, sampling)
			result := &Result{Totals: []Total{{Name: name, Value: estimate.Value / natsPerUnit}}, Unit: unit, Notes: estimate.Notes}
			if estimate.StandardError != nil {
				result.Totals = append(result.Totals, Total{Name: "standard_error", Value: *estimate.StandardError / natsPerUnit})
			}
			return result, err
		}}
	}
}

// readDistribution reads a list of probabilities, a document, or the name of a stored model.
func readDistribution(request *resolver, field string, normalize bool) *info.Distribution {
	request.Require(field)
	if request.IsList(field) {
		list, err := info.NewList(request.Floats(field), normalize)
		request.Check(field, err)
		return &info.Distribution{List: list}
	}
	if request.IsScalar(field) {
		request.Fail(field, "%q must be a list of probabilities, a model document, or the name of a stored model", field)
	}
	document := request.resolveDocument(field)
	if document == nil {
		return new(info.Distribution)
	}
	_, canSample := document.Model.(models.Sampler)
	_, canScore := document.Model.(models.Scorer)
	if !canSample || !canScore {
		request.Fail(field, "a model of kind %q is not a joint distribution over rows: compare such models by their \"perplexity\" on the same data", document.Kind)
	}
	return newDistribution(document)
}

func newDistribution(document *Document) *info.Distribution {
	kind, _ := findKind(document.Kind)
	return &info.Distribution{Model: document.Model, Columns: document.Input().Columns, IsLowerBound: kind.scoresLowerBound}
}

// describeKind returns the model's kind as a noun phrase for an error message.
func (d *Document) describeKind() string {
	if d.Lags > 0 {
		return fmt.Sprintf("a model of kind %q with lags", d.Kind)
	}
	return fmt.Sprintf("a model of kind %q", d.Kind)
}

// requireOneOf returns the one element of names that the request has. If there are none or several it records an error, in
// which hint describes the alternatives.
func requireOneOf(request *resolver, hint string, names ...string) string {
	firstIndex := slices.IndexFunc(names, request.Has)
	if firstIndex < 0 {
		for _, name := range names {
			request.JSON(name) // registers the name as a suggestion for an unknown field
		}
		request.Fail(names[0], "no input was given: give %s", hint)
		return ""
	}
	for _, name := range names[firstIndex+1:] {
		if request.Has(name) {
			request.Fail(name, "%q does not apply beside %q: give just one of %s", name, names[firstIndex], strings.Join(names, ", "))
		}
	}
	return names[firstIndex]
}

func prepareMutualInformation(request *resolver, _ models.FieldMask) *PreparedOperation {
	var joint *info.Joint
	var err error
	unit, natsPerUnit := readUnit(request)
	switch requireOneOf(request, `"joint", or samples "x" and "y"`, "joint", "x") {
	case "joint":
		request.RejectIfSet("y", `beside "joint"`)
		joint, err = info.NewJoint(request.Matrix("joint"), request.Bool("normalize", false))
		request.Check("joint", err)
	case "x":
		request.Require("y")
		x, xSymbols := request.Symbols("x")
		y, ySymbols := request.Symbols("y")
		if len(x) == 0 {
			request.Fail("x", "\"x\" is empty: give at least one sample")
		}
		if len(x) != len(y) {
			request.Fail("y", "\"x\" has %d samples and \"y\" has %d: give them in pairs", len(x), len(y))
		}
		if request.Err() == nil {
			joint, err = info.CountPairs(x, y, xSymbols, ySymbols)
			request.Check("y", err)
		}
	}
	return &PreparedOperation{run: func(ctx context.Context, _ *dataset.Data) (*Result, error) {
		measures, err := joint.Measure(ctx)
		return &Result{Unit: unit, Notes: joint.Notes, Totals: []Total{
			{Name: "mutual_information", Value: measures.MutualInformation / natsPerUnit},
			{Name: "entropy_x", Value: measures.EntropyX / natsPerUnit}, {Name: "entropy_y", Value: measures.EntropyY / natsPerUnit},
			{Name: "entropy_x_given_y", Value: measures.EntropyXGivenY / natsPerUnit}, {Name: "entropy_y_given_x", Value: measures.EntropyYGivenX / natsPerUnit},
		}}, err
	}}
}

func preparePerplexity(request *resolver, _ models.FieldMask) *PreparedOperation {
	operation := new(PreparedOperation)
	unit, natsPerUnit := readUnit(request)
	characterCount, byteCount := request.Int("characters", 0, 1, maxExactInteger), request.Int("bytes", 0, 1, maxExactInteger)
	computeLikelihood := readLikelihood(request, operation)
	operation.run = func(ctx context.Context, data *dataset.Data) (*Result, error) {
		likelihood, err := computeLikelihood(ctx, data)
		totals := newLikelihoodTotals(likelihood, natsPerUnit)
		if characterCount > 0 {
			totals = append(totals, Total{Name: "per_character", Parts: newPerplexityTotals(likelihood, float64(characterCount), natsPerUnit)})
		}
		if byteCount > 0 {
			totals = append(totals, Total{Name: "per_byte", Parts: newPerplexityTotals(likelihood, float64(byteCount), natsPerUnit)})
		}
		return &Result{Totals: totals, Unit: unit, Notes: likelihood.Notes}, err
	}
	return operation
}

// newLikelihoodTotals returns the totals of a perplexity operation, in the base that natsPerUnit selects.
func newLikelihoodTotals(likelihood info.Likelihood, natsPerUnit float64) []Total {
	totals := append(newPerplexityTotals(likelihood, likelihood.Tokens, natsPerUnit),
		Total{Name: "log_likelihood", Value: likelihood.LogLikelihood / natsPerUnit}, Total{Name: "tokens", Value: likelihood.Tokens})
	for _, sequence := range likelihood.Sequences {
		for i, total := range newLikelihoodTotals(sequence, natsPerUnit) {
			totals[i].BySequence = append(totals[i].BySequence, total.Value)
		}
	}
	return totals
}

// newPerplexityTotals returns the perplexity and the cross-entropy of a text of itemCount items.
func newPerplexityTotals(likelihood info.Likelihood, itemCount, natsPerUnit float64) []Total {
	nats := likelihood.CrossEntropy(itemCount)
	return []Total{{Name: "perplexity", Value: math.Exp(nats)}, {Name: "cross_entropy", Value: nats / natsPerUnit}}
}

// readLikelihood returns a function that computes the likelihood from probabilities, log probabilities, logits or a
// model. For a model it sets operation.Input.
func readLikelihood(request *resolver, operation *PreparedOperation) func(context.Context, *dataset.Data) (info.Likelihood, error) {
	switch requireOneOf(request, `"probabilities", "log_probabilities", "logits" with "targets", or "model" with data`,
		"probabilities", "log_probabilities", "logits", "model") {
	case "probabilities":
		probabilities := request.Floats("probabilities")
		return func(ctx context.Context, _ *dataset.Data) (info.Likelihood, error) {
			likelihood, err := info.LikelihoodFromProbabilities(ctx, probabilities)
			return likelihood, apierror.WithPointerPrefix("/probabilities", err)
		}
	case "log_probabilities":
		likelihood, err := info.LikelihoodFromLogProbabilities(request.Logs("log_probabilities"))
		request.Check("log_probabilities", err)
		return func(context.Context, *dataset.Data) (info.Likelihood, error) { return likelihood, nil }
	case "logits":
		request.Require("targets")
		rows, targets := request.Values("logits"), request.Ints("targets", 0, math.MaxInt32)
		if len(rows) == 0 || rows[0].Kind() != '[' {
			request.Fail("logits", "\"logits\" must be a list of rows, one for each token, with a number for each token in the vocabulary")
		}
		if len(targets) != len(rows) {
			request.Fail("targets", "there are %d targets for %d rows of logits: give one for each", len(targets), len(rows))
		}
		return func(ctx context.Context, _ *dataset.Data) (info.Likelihood, error) {
			return info.LikelihoodFromLogits(ctx, func(buffer []float64, row int) ([]float64, error) { return fields.ParseLogs(buffer, rows[row]) }, targets)
		}
	case "model":
		document, scorer := request.resolveModel[models.Scorer]("perplexity")
		if document != nil {
			operation.Input = new(document.Input())
		}
		seed := request.Seed()
		return func(ctx context.Context, data *dataset.Data) (info.Likelihood, error) {
			return info.LikelihoodFromData(ctx, scorer, data, seed)
		}
	}
	return nil
}

func prepareELBO(request *resolver, _ models.FieldMask) *PreparedOperation {
	request.Require("model")
	document, responsibilities := request.resolveDocument("model"), request.Matrix("responsibilities")
	if document == nil {
		return nil
	}
	latent := info.NewLatentModel(document.Model)
	if latent == nil {
		request.Fail("model", "elbo takes a mixture of independent rows, not %s", document.describeKind())
		return nil
	}
	request.Check("responsibilities", latent.Check(responsibilities))
	return &PreparedOperation{Input: new(document.Input()), run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
		terms, err := latent.ELBO(ctx, data, responsibilities)
		if err != nil {
			return nil, err
		}
		sumRows := func(name string, values []float64) Total {
			return newTotal(data, name, models.SumSequences(data, values))
		}
		return &Result{Unit: getUnitName(math.E), Totals: []Total{
			sumRows("elbo", terms.ELBO), sumRows("kl", terms.KL),
			sumRows("log_likelihood", terms.LogLikelihood), sumRows("expected_log_joint", terms.ExpectedLogJoint),
		}}, nil
	}}
}
