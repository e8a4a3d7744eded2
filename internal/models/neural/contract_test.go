package neural_test

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/models/neural/diffusion"
	"latentd/internal/models/neural/language"
	"latentd/internal/models/neural/neuraltest"
	"latentd/internal/models/neural/vae"
	"latentd/internal/parallel"
)

const shortFitOptions = `{"hidden": [8, 8], "epochs": 20}`

// contract runs the checks that all kinds share.
type contract struct{ neuraltest.Kind }

var continuousKinds = []struct {
	name        string
	kind        neuraltest.Kind
	ringOptions string
}{
	{"vae", neuraltest.Kind{NewTrainer: modeltest.WithDecoder(vae.DefaultOptions(), vae.NewTrainer), Decode: vae.Decode}, `{"epochs": 500}`},
	{"diffusion", neuraltest.Kind{NewTrainer: modeltest.WithDecoder(diffusion.DefaultOptions(), diffusion.NewTrainer), Decode: diffusion.Decode}, `{"epochs": 300}`},
}

func TestContinuousModelContract(t *testing.T) {
	for _, test := range continuousKinds {
		t.Run(test.name, contract{test.kind}.checkContinuous)
	}
}

func TestContinuousModelLearnsRing(t *testing.T) {
	for _, test := range continuousKinds {
		t.Run(test.name, func(t *testing.T) { contract{test.kind}.checkRing(t, test.ringOptions) })
	}
}

func TestLanguageModelContract(t *testing.T) {
	data := neuraltest.NewTextData(neuraltest.GenerateBracketLines(60)...)
	kind := neuraltest.Kind{NewTrainer: modeltest.WithDecoder(language.DefaultOptions(), language.NewTrainer), Decode: language.Decode}
	contract{kind}.checkContract(t, data)
}

func marshalModel(model models.Model) string { return string(modeltest.Must(model.MarshalJSON())) }

// checkContract checks the properties of every kind. data must have a few hundred rows with learnable structure.
func (c contract) checkContract(t *testing.T, data *dataset.Data) {
	model, report := c.Fit(t, data, shortFitOptions)
	t.Run("the report", func(t *testing.T) {
		if report.Iterations != 20 || len(report.Trace) != 21 || report.Stop != models.MaxIterationsReached || report.HeldOut == nil {
			t.Errorf("report %+v", report)
		}
		total := modeltest.Must(model.(models.Scorer).Score(t.Context(), data, models.InferenceOptions{})).LogLikelihood()
		modeltest.AssertNear(t, "log-likelihood", *report.LogLikelihood, total, 1e-6)
	})
	t.Run("only the seed changes a fit", func(t *testing.T) {
		for _, threadCount := range []int{1, 5} {
			refitted, _, err := c.TryFit(parallel.WithThreads(t.Context(), threadCount), t, nil, data, shortFitOptions)
			if err != nil || marshalModel(refitted) != marshalModel(model) {
				t.Errorf("the fit differs on %d threads: %v", threadCount, err)
			}
		}
		if otherModel, _ := c.Fit(t, data, `{"hidden": [8, 8], "epochs": 20, "seed": 1}`); marshalModel(otherModel) == marshalModel(model) {
			t.Error("the seed changes nothing")
		}
	})
	t.Run("export and init keep every bit", func(t *testing.T) {
		imported := modeltest.Must(c.ReadDocument(t, marshalModel(model)))
		modeltest.AssertAllNear(t, "scores", neuraltest.Score(t, imported, data), neuraltest.Score(t, model, data), 0)
		unchanged, _, err := c.TryFit(t.Context(), t, imported, data, `{"max_iterations": 0}`)
		if err != nil || marshalModel(unchanged) != marshalModel(model) {
			t.Errorf("a fit of no epochs changed its start: %v", err)
		}
	})
	t.Run("a smaller sample is a prefix of a larger one", func(t *testing.T) {
		modeltest.AssertAllNear(t, "samples", neuraltest.Sample(t, model, 200)[0][:70], neuraltest.Sample(t, model, 70)[0], 0)
	})
	t.Run("stopping", func(t *testing.T) { c.checkStopping(t, data) })
	t.Run("invalid options", func(t *testing.T) { c.checkInvalidOptions(t, model, data) })
	t.Run("a corrupt document is rejected or gives no NaN", func(t *testing.T) { c.checkCorruptDocuments(t, marshalModel(model), data) })
}

func (c contract) checkStopping(t *testing.T, data *dataset.Data) {
	const unboundedOptions = `"epochs": 100000, "tolerance": 0`
	if model, report := c.Fit(t, data, `{"time_limit": 0.02, `+unboundedOptions+`}`); report.Stop != models.TimeLimitReached || floats.HasNaN(neuraltest.Score(t, model, data)) {
		t.Errorf("stopped by %s", report.Stop)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _, err := c.NewTrainer(modeltest.Fields(t, "{%s}", unboundedOptions), nil).Fit(ctx, data, func(progress models.Progress) {
		if progress.Iteration == 2 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled fit gave %v", err)
	}
}

func (c contract) checkInvalidOptions(t *testing.T, model models.Model, data *dataset.Data) {
	for options, pointer := range map[string]string{
		`{"learning_rate": 1000, "epochs": 20}`: "/learning_rate",
		`{"learning_rate": 1e300, "epochs": 2}`: "/learning_rate",
		`{"learning_rate": 0}`:                  "/learning_rate",
		`{"hidden": []}`:                        "/hidden",
		`{"hidden": [1024, 1024, 1024, 1024]}`:  "/hidden",
		`{"batch_size": 0}`:                     "/batch_size",
	} {
		t.Run(options, func(t *testing.T) {
			_, _, err := c.TryFit(t.Context(), t, nil, data, options)
			modeltest.AssertErrorAt(t, err, pointer)
		})
	}
	_, _, err := c.TryFit(t.Context(), t, model, data, shortFitOptions)
	modeltest.AssertErrorAt(t, err, "/hidden")
}

// checkCorruptDocuments replaces, in turn, the first number and the first list of each field.
func (c contract) checkCorruptDocuments(t *testing.T, document string, data *dataset.Data) {
	data = data.Slice(dataset.Span{To: 3})
	for _, pattern := range []string{`:\[*(-?[0-9][0-9.e+-]*)`, `:\[*(\[[^][]*\])`} {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatchIndex(document, -1) {
			for replacement := range strings.FieldsSeq(`0 -1 1e6 -1e6 1e300 1e-300 [] [0.5] [[]] null "x"`) {
				model, err := c.ReadDocument(t, document[:match[2]]+replacement+document[match[3]:])
				if _, isRejected := errors.AsType[*apierror.Error](err); isRejected {
					continue
				}
				if floats.HasNaN(slices.Concat(neuraltest.Score(t, model, data), neuraltest.Sample(t, model, 3)[0])) {
					t.Errorf("NaN with %s after %s", replacement, document[max(match[2]-20, 0):match[2]])
				}
			}
		}
	}
}

// checkContinuous checks the properties of every model of real-valued columns.
func (c contract) checkContinuous(t *testing.T) {
	data := neuraltest.NewRingData(300, 0.1)
	c.checkContract(t, data)
	model, _ := c.Fit(t, data, shortFitOptions)
	scores := neuraltest.Score(t, model, data)
	t.Run("a row scores the same in any batch", func(t *testing.T) {
		for _, span := range []dataset.Span{{From: 0, To: 1}, {From: 77, To: 78}, {From: 13, To: 150}} {
			modeltest.AssertAllNear(t, "scores", neuraltest.Score(t, model, data.Slice(span)), scores[span.From:span.To], 0)
		}
	})
	t.Run("units change a score by their Jacobian alone", func(t *testing.T) {
		rescaledData := &dataset.Data{Values: [][]float64{
			modeltest.Map(data.Values[0], func(x float64) float64 { return 1e6*x + 3e8 }),
			modeltest.Map(data.Values[1], func(x float64) float64 { return 1e-4*x - 0.02 }),
		}}
		scaled, _ := c.Fit(t, rescaledData, shortFitOptions)
		modeltest.AssertAllNear(t, "scores", neuraltest.Score(t, scaled, rescaledData), modeltest.Map(scores, func(s float64) float64 { return s - math.Log(100) }), 1e-3)
	})
	t.Run("outliers score low", func(t *testing.T) {
		for _, score := range neuraltest.Score(t, model, &dataset.Data{Values: [][]float64{{1e3, -1e20, 1e308}, {0, 1e20, -1e308}}}) {
			if !(score < slices.Min(scores)) {
				t.Errorf("score %v", score)
			}
		}
	})
	t.Run("degenerate tables", func(t *testing.T) {
		for _, values := range [][][]float64{{{1}}, {{1, 1, 1}, {0, 0, 0}}, {data.Values[0], data.Values[0], make([]float64, 300)}} {
			table := &dataset.Data{Values: values}
			if model, _ := c.Fit(t, table, shortFitOptions); math.IsInf(floats.Sum(neuraltest.Score(t, model, table)), 0) {
				t.Errorf("infinite scores for %.3v", values)
			}
		}
	})
}

// checkRing fits a noisy ring. Samples must cover all of it, and the center must score below its points.
func (c contract) checkRing(t *testing.T, options string) {
	const noise, sampleCount, arcCount = 0.07, 2000, 20
	data := neuraltest.NewRingData(1500, noise)
	model, _ := c.Fit(t, data, options)
	samples, counts := neuraltest.Sample(t, model, sampleCount), make([]float64, arcCount)
	for i, x := range samples[0] {
		if y := samples[1][i]; math.Abs(math.Hypot(x, y)-1) <= 3*noise {
			counts[int(arcCount*(0.5+math.Atan2(y, x)/(2*math.Pi)))%arcCount]++
		}
	}
	if floats.Sum(counts) < 0.9*sampleCount || slices.Min(counts) < 0.4*sampleCount/arcCount {
		t.Errorf("of %d samples, these lie on each arc: %v", sampleCount, counts)
	}
	centerScore := neuraltest.Score(t, model, &dataset.Data{Values: [][]float64{{0}, {0}}})[0]
	if minRingScore := slices.Min(neuraltest.Score(t, model, data.Slice(dataset.Span{To: 200}))); centerScore >= minRingScore {
		t.Errorf("the center scores %v, and the ring down to %v", centerScore, minRingScore)
	}
}
