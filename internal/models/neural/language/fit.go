package language

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// defaultContextLengths holds the candidates if "context" is unset. An unnecessarily long context overfits.
var defaultContextLengths = []int{16, 4, 2, 1}

// Options holds the options of a "language-model" fit.
type Options struct {
	neural.Options
	// Context is the number of preceding tokens that the model reads. If it is 0, held-out data selects it.
	Context int `option:"context" min:"1" max:"256"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options { return Options{Options: neural.DefaultOptions()} }

// Validate checks the options against init, which may be nil.
func (o Options) Validate(init models.Model) error {
	return o.ValidateFor[Model]("language-model", init, "context")
}

type trainer struct {
	neural.Options
	contextLengths []int // longest first
	init           *Model
}

// NewTrainer returns a trainer that fits a language model. init may be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	t := &trainer{Options: options.Options, contextLengths: defaultContextLengths}
	t.init, _ = init.(*Model)
	if t.init != nil {
		t.contextLengths = []int{t.init.contextLength}
	} else if options.Context > 0 {
		t.contextLengths = []int{options.Context}
	}
	return t, options.Validate(init)
}

func (t *trainer) Input() dataset.InputSpec {
	return dataset.InputSpec{Type: dataset.Symbols, ColumnCount: 1, Ordered: true}
}

// newArchitecture returns the model to fit, without parameters.
func (t *trainer) newArchitecture(data *dataset.Data, contextLength int) (*Model, error) {
	if m := t.init; m != nil {
		return newModel(m.vocabulary, m.contextLength, m.embedding.ColumnCount, m.network.HiddenSizes(), m.hasEndToken), nil
	}
	if len(data.Symbols) > maxSymbols {
		return nil, apierror.Errorf(apierror.TooLarge, "there are %d distinct symbols, and a language model takes up to %d: merge the rare ones",
			len(data.Symbols), maxSymbols)
	}
	vocabulary, err := family.NewVocabulary(data.Symbols)
	if err != nil {
		return nil, err
	}
	// About 2√tokenCount, rounded up to a multiple of 4.
	embeddingDim := min(4*int(math.Ceil(math.Sqrt(float64(len(data.Symbols)+2))/2)), 24)
	m := newModel(vocabulary, contextLength, embeddingDim, t.HiddenOr([]int{64, 64}), len(data.SequenceOffsets) > 1)
	return m, apierror.InField("hidden", m.layout.CheckSize("lower \"hidden\" or \"context\""))
}

func (t *trainer) Check(data *dataset.Data) error {
	_, err := t.newArchitecture(data, t.contextLengths[0])
	return err
}

// EstimateMemory returns the sizes of the training buffers and of the parameters, in float64s.
func (t *trainer) EstimateMemory(data *dataset.Data) (bufferSize, parameters float64) {
	m, _ := t.newArchitecture(data, t.contextLengths[0]) // Check has passed
	return m.layout.EstimateMemory(t.Options)
}

func (t *trainer) Fit(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (models.Model, *models.Report, error) {
	run := t.StartRun(onProgress)
	largestModel, err := t.newArchitecture(data, t.contextLengths[0])
	if err != nil {
		return nil, nil, err
	}
	c := newCorpus(largestModel, data, t.Window)
	m, trained, err := t.selectContextLength(ctx, run, c)
	if err != nil {
		return nil, nil, err
	}
	report := trained.Report
	report.Notes = describeUnknownSymbols(c.unknownCount)
	if c.validationSpans == nil {
		report.Notes = append(report.Notes, neural.NoValidationSetNote)
	}
	if m.contextLength < largestModel.contextLength {
		report.Notes = append(report.Notes, fmt.Sprintf("held-out rows were predicted better with a \"context\" of %d than of %d", m.contextLength, largestModel.contextLength))
	}
	err = run.SetLogLikelihood(ctx, report, func(ctx context.Context) (float64, error) {
		scores, err := m.Score(ctx, data, models.InferenceOptions{})
		return scores.LogLikelihood(), err
	})
	if err == nil && c.validationSpans != nil {
		report.HeldOut, err = t.crossValidate(ctx, run.WithoutProgress(), c, m, trained.BestEpoch)
	}
	return m, report, err
}

// selectContextLength trains with decreasing context lengths until the validation objective decreases, and returns the
// best model. A large corpus overfits little, so only the longest context is trained on it.
func (t *trainer) selectContextLength(ctx context.Context, run neural.Run, c *corpus) (*Model, neural.TrainResult, error) {
	const maxSearchTokens, minImprovement = 500_000, 0.002 // tokens; nats for each
	var bestModel *Model
	var best neural.TrainResult
	for _, contextLength := range t.contextLengths {
		m, trained, err := t.trainModel(ctx, run, c, contextLength, 0)
		if err != nil {
			return nil, best, err
		}
		if bestModel == nil || trained.ValidationObjective > best.ValidationObjective+minImprovement {
			bestModel, best = m, trained
		}
		if trained.Report.Stop == models.TimeLimitReached || trained.ValidationObjective < best.ValidationObjective-minImprovement || c.validationSpans == nil || len(c.tokens) > maxSearchTokens {
			break
		}
	}
	return bestModel, best, nil
}

func (t *trainer) trainModel(ctx context.Context, run neural.Run, c *corpus, contextLength, epochLimit int) (*Model, neural.TrainResult, error) {
	m, err := t.newArchitecture(c.data, contextLength)
	if err != nil {
		return nil, neural.TrainResult{}, err
	}
	if t.init != nil {
		m.parameters, m.unigramWeights = t.init.parameters, t.init.unigramWeights
	} else {
		m.initializeParameters(c.tokens, t.Seed)
	}
	// A few long sequences have too few starts to learn from, and a scored window may start at any row of such a
	// stream, so training truncates some contexts.
	truncationRate := 0.1
	if c.splitsBySequence {
		truncationRate = 0
	}
	trained, err := run.Train(ctx, &neural.Task{
		Examples: c.Examples, Objective: models.LogLikelihood, TotalWeight: c.targetCount,
		InitialParameters: m.parameters, ParameterCount: m.layout.ParameterCount(), WeightDecay: 0.1, EpochLimit: epochLimit,
		NewObjectiveFunc: func() neural.ObjectiveFunc { return m.newObjectiveFunc(c.tokens, truncationRate) },
	})
	m.parameters = trained.Parameters
	return m, trained, err
}

// initializeParameters initializes the model to the smoothed unigram distribution of tokens.
func (m *Model) initializeParameters(tokens []int32, seed uint64) {
	random := numeric.NewRandom(seed, 0)
	m.parameters = m.layout.NewParameters()
	m.network.Initialize(m.parameters, 0, random)
	for token := range m.unknownToken() { // the unknown symbol's embedding stays 0
		neural.AddNoise(m.embedding.Row(m.parameters, int(token)), 0.3, random)
	}
	counts := slices.Repeat([]float64{0.5}, m.network.OutputCount())
	for _, token := range tokens {
		counts[token]++
	}
	// The unknown symbol counts as seen once. It then scores like one that only held-out rows have, so that calibration
	// knows how often normal data brings a new symbol.
	counts[m.unknownToken()]++
	const unigramFraction = 0.01
	m.unigramWeights = slices.Clone(counts)
	m.unigramWeights[m.endToken()] = 0
	floats.Scale(unigramFraction/kernel.SliceSum(m.unigramWeights), m.unigramWeights)
	for token, count := range counts {
		*m.network.OutputBias(m.parameters, token) = math.Log(count * float64(len(counts)) / float64(len(tokens)))
	}
}
