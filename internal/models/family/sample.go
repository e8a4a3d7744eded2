package family

import (
	"context"
	"math/rand/v2"

	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// SampleRows returns the columns of rowCount rows, each of which sampleRow sets. Each batch of rows has its own random
// stream, so batches are sampled concurrently, and a shorter sample is a prefix of a longer one.
func SampleRows(ctx context.Context, rowCount, columnCount int, seed uint64, sampleRow func(i int, random *rand.Rand, row []float64)) ([][]float64, error) {
	const batchSize = 1024 // changing it changes the samples of every seed
	const cyclesPerValue = 30
	columns, batchCount := numeric.NewColumns(columnCount, rowCount), (rowCount+batchSize-1)/batchSize
	return columns, ForEachItem(ctx, batchCount, parallel.ChunkCount(float64(cyclesPerValue*rowCount*columnCount), batchCount), func(_, batch int, _ *Workspace) {
		random, row := numeric.NewRandom(seed, uint64(batch)), make([]float64, columnCount)
		for i := batch * batchSize; i < min(rowCount, (batch+1)*batchSize); i++ {
			sampleRow(i, random, row)
			numeric.SetRow(columns, i, row)
		}
	})
}
