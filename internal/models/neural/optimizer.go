package neural

import (
	"context"
	"math"
	"math/rand/v2"

	"latentd/internal/kernel"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// An ObjectiveFunc returns the objective summed over at most BlockSize examples, and adds its gradient to gradient
// unless that is nil. It samples all noise from random, and is not safe for concurrent use.
type ObjectiveFunc func(parameters, gradient []float64, examples []int32, random *rand.Rand) float64

// chunkState is the state of one chunk of every minibatch. Each chunk has its own random stream and gradient, so
// results do not depend on the thread that runs it.
type chunkState struct {
	objective ObjectiveFunc
	source    rand.PCG
	random    *rand.Rand
	sum       float64
	_         [64]byte // prevents false sharing
}

// optimizer is Adam (Kingma and Ba, 2015) with decoupled weight decay. The chunks of a minibatch depend only on its
// size.
type optimizer struct {
	stepper          parallel.Stepper
	chunks           []chunkState
	state, gradients kernel.Panel
	minibatches      minibatchSampler
	seed             uint64
	stepCount        int
	adam             kernel.Adam

	// The arguments of evaluateFunc and updateFunc, which are bound once to avoid allocating closures at each step.
	ctx                      context.Context
	parameters               []float64
	examples                 []int32
	needsGradient            bool
	evaluateFunc, updateFunc func(chunk int) error
}

// countChunks returns the number of chunks in a minibatch of batchSize examples. Each chunk clears and sums a full
// gradient, so more than two are used only if each has at least four blocks.
func countChunks(batchSize int) int {
	const maxChunkCount = 8
	return parallel.ChunkCount(math.Inf(1), min((batchSize+BlockSize-1)/BlockSize, max(2, batchSize/(4*BlockSize)), maxChunkCount))
}

func newOptimizer(task *Task, initialParameters []float64, options Options) *optimizer {
	batchSize := min(options.BatchSize, len(task.Training))
	chunkCount := countChunks(batchSize)
	o := &optimizer{
		chunks: make([]chunkState, chunkCount), seed: options.Seed,
		state: kernel.NewPanel(len(initialParameters), kernel.AdamColumnCount), gradients: kernel.NewPanel(len(initialParameters), chunkCount),
		minibatches: task.newMinibatchSampler(batchSize, numeric.NewRandom(options.Seed, 1)),
	}
	for i := range o.chunks {
		chunk := &o.chunks[i]
		chunk.objective, chunk.random = task.NewObjectiveFunc(), rand.New(&chunk.source)
	}
	o.evaluateFunc, o.updateFunc = o.evaluateChunk, o.updateChunk
	copy(o.state.Column(kernel.AdamParameters), initialParameters)
	copy(o.averagedParameters(), initialParameters)
	return o
}

// averagedParameters returns the moving average of the iterates (Polyak averaging), which has less minibatch noise.
func (o *optimizer) averagedParameters() []float64 { return o.state.Column(kernel.AdamAverage) }

// evaluateSum returns the objective summed over examples and, if needsGradient, sets o.gradients. Its noise depends
// only on the seed and stream.
func (o *optimizer) evaluateSum(ctx context.Context, parameters []float64, examples []int32, stream int, needsGradient bool) (float64, error) {
	o.ctx, o.parameters, o.examples, o.needsGradient = ctx, parameters, examples, needsGradient
	for i := range o.chunks {
		// Odd multipliers decorrelate consecutive seeds, as in numeric.NewRandom.
		o.chunks[i].source.Seed((o.seed+1)*0x94d049bb133111eb, uint64(stream*len(o.chunks)+i+1)*0xbf58476d1ce4e5b9)
	}
	if err := o.stepper.For(ctx, len(o.chunks), o.evaluateFunc); err != nil {
		return 0, err
	}
	total := 0.0
	for i := range o.chunks {
		total += o.chunks[i].sum
	}
	return total, nil
}

func (o *optimizer) evaluateChunk(i int) error {
	chunk := &o.chunks[i]
	var gradient []float64
	chunk.sum = 0
	if o.needsGradient {
		gradient = o.gradients.Column(i)
		clear(gradient)
		// Prefetch the parameters, which other cores have just written: a sequential read is faster than the layers' access pattern.
		kernel.SliceSum(o.parameters)
	}
	for from, to := parallel.ChunkRange(len(o.examples), len(o.chunks), i); from < to && o.ctx.Err() == nil; from += BlockSize {
		chunk.sum += chunk.objective(o.parameters, gradient, o.examples[from:min(from+BlockSize, to)], chunk.random)
	}
	return o.ctx.Err()
}

// evaluateMean returns the mean objective of examples, with the same noise at every call.
func (o *optimizer) evaluateMean(ctx context.Context, parameters []float64, examples []int32) (float64, error) {
	sum, err := o.evaluateSum(ctx, parameters, examples, 0, false)
	return sum / float64(len(examples)), err
}

// takeStep updates the parameters on the next minibatch, and returns its summed objective before the update.
func (o *optimizer) takeStep(ctx context.Context, learningRate, weightDecay float64) (float64, error) {
	const oneMinusBeta1, oneMinusBeta2, epsilon = 0.1, 0.01, 1e-8
	o.stepCount++
	sum, err := o.evaluateSum(ctx, o.state.Column(kernel.AdamParameters), o.minibatches.nextBatch(), o.stepCount, true)
	if err != nil {
		return 0, err
	}
	// The bias correction of the moments is folded into the learning rate and epsilon.
	stepCount := float64(o.stepCount)
	biasCorrection1, sqrtBiasCorrection2 := 1-math.Pow(1-oneMinusBeta1, stepCount), math.Sqrt(1-math.Pow(1-oneMinusBeta2, stepCount))
	o.adam = kernel.Adam{
		GradientScale: 1 / float64(cap(o.minibatches.batch)), OneMinusBeta1: oneMinusBeta1, OneMinusBeta2: oneMinusBeta2,
		AverageRate:  max(10/(stepCount+9), 0.002), // about the last tenth of the steps, and at most 500
		LearningRate: learningRate * sqrtBiasCorrection2 / biasCorrection1, Epsilon: epsilon * sqrtBiasCorrection2, DecayFactor: 1 - learningRate*weightDecay,
	}
	return sum, o.stepper.For(ctx, len(o.chunks), o.updateFunc)
}

func (o *optimizer) updateChunk(i int) error {
	if from, to := parallel.ChunkRange(o.state.Rows/kernel.Lanes, len(o.chunks), i); from < to {
		from, to = from*kernel.Lanes, to*kernel.Lanes
		o.adam.Step(o.state.SliceRows(from, to), o.gradients.SliceRows(from, to))
	}
	return nil
}
