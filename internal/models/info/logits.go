package info

import (
	"cmp"
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/kernel"
	"latentd/internal/parallel"
)

// RowReader returns a row of a table, which the caller may overwrite. It reuses buffer if that has the capacity.
type RowReader func(buffer []float64, row int) ([]float64, error)

// LikelihoodFromLogits returns Σᵢ log softmax(row i)[targets[i]]. targets is not empty. Rows are streamed concurrently
// through read. Error pointers are relative to a request with "logits" and "targets".
func LikelihoodFromLogits(ctx context.Context, read RowReader, targets []int) (Likelihood, error) {
	first, err := read(nil, 0)
	if err != nil {
		return Likelihood{}, apierror.InField("logits", apierror.InItem(0, err))
	}
	vocabularySize, logProbabilities := len(first), make([]float64, len(targets))
	if vocabularySize == 0 {
		return Likelihood{}, apierror.InField("logits", apierror.InvalidItem(0, "the row is empty: give a logit for each token of the vocabulary"))
	}
	if i := slices.IndexFunc(targets, func(target int) bool { return target >= vocabularySize }); i >= 0 {
		return Likelihood{}, apierror.InField("targets", apierror.InvalidItem(i, "a target is an index from 0 to %d into its row of logits, not %d", vocabularySize-1, targets[i]))
	}
	chunkCount := parallel.ChunkCount(float64(len(targets)*(30+4*vocabularySize)), len(targets))
	err = parallel.For(ctx, chunkCount, func(chunkIndex int) (err error) {
		block := &logitBlock{read: read, vocabularySize: vocabularySize, buffer: first}
		if chunkIndex > 0 {
			block.buffer = make([]float64, vocabularySize)
		}
		for from, end := parallel.ChunkRange(len(targets), chunkCount, chunkIndex); from < end && err == nil; from += kernel.Lanes {
			to := min(from+kernel.Lanes, end)
			err = block.logSoftmax(ctx, logProbabilities[from:to], from, targets[from:to])
		}
		return err
	})
	return Likelihood{LogLikelihood: kernel.SliceSum(logProbabilities), Tokens: float64(len(logProbabilities))}, err
}

// maxTransposedLength is the longest row that is transposed into one SIMD lane. A longer row is vectorized directly.
const maxTransposedLength = 128

// logitBlock is one goroutine's memory for a block of rows.
type logitBlock struct {
	read           RowReader
	vocabularySize int
	buffer         []float64 // in the first chunk, it initially holds row 0

	transposed      kernel.Buffer
	maxLogits, sums [kernel.Lanes]float64 // each row's largest logit, and Σ exp(logit − largest)
	scratch         kernel.Scratch
}

// logSoftmax sets the log probability of each target, in the rows that start at from.
func (b *logitBlock) logSoftmax(ctx context.Context, logProbabilities []float64, from int, targets []int) error {
	var transposed kernel.Panel
	if b.vocabularySize <= maxTransposedLength && len(targets) >= kernel.Lanes/4 {
		transposed = b.transposed.Panel(kernel.Lanes, b.vocabularySize)
	}
	for i, target := range targets {
		if err := cmp.Or(ctx.Err(), b.loadRow(from+i)); err != nil {
			return err
		}
		logProbabilities[i] = b.buffer[target]
		if transposed.Values == nil {
			b.maxLogits[i], b.sums[i] = kernel.SliceExpShifted(b.buffer, &b.scratch)
			continue
		}
		for j, logit := range b.buffer {
			transposed.Values[j*transposed.Stride+i] = logit
		}
	}
	if transposed.Values != nil {
		kernel.ExpShifted(transposed, b.maxLogits[:], b.sums[:])
	}
	for i := range logProbabilities {
		if math.IsInf(b.maxLogits[i], -1) {
			return apierror.InField("logits", apierror.InvalidItem(from+i, "every logit of this row is -Infinity: at least one token must be possible"))
		}
		logProbabilities[i] = (logProbabilities[i] - b.maxLogits[i]) - math.Log(b.sums[i])
	}
	return nil
}

func (b *logitBlock) loadRow(row int) (err error) {
	if row > 0 {
		b.buffer, err = b.read(b.buffer, row)
	}
	if err == nil && len(b.buffer) != b.vocabularySize {
		err = apierror.InvalidValue("this row has %d logits and the first has %d: each needs one for every token of the vocabulary", len(b.buffer), b.vocabularySize)
	}
	return apierror.InField("logits", apierror.InItem(row, err))
}
