package regression

import (
	"context"
	"math"
	"slices"

	"latentd/internal/numeric"
)

// maxCenters returns the limit on kernel centers, which bounds the cost of the moments, rowCount × centers². The limit
// is lower for non-sparse methods, whose model size and prediction cost are also quadratic in the center count.
func (t *trainer) maxCenters(rowCount int) int {
	const budget, minLimit = 1e11, 500 // the budget, in multiplications, takes a few seconds
	limit := maxTerms
	if t.Method != methodVariational {
		limit /= 2
	}
	return min(limit, max(minLimit, int(math.Sqrt(budget/float64(max(1, rowCount))))))
}

// chooseCenters returns the relevance vectors of "init" and the distinct input rows, sorted. Above maxCenters, it samples the rows.
func (f *fitState) chooseCenters() (centers [][]float64) {
	limit, order, random := f.maxCenters(len(f.target)), numeric.Range(len(f.target)), numeric.NewRandom(f.Seed, 0)
	row := make([]float64, len(f.inputs))
	if f.init != nil {
		centers = slices.CompactFunc(slices.SortedFunc(slices.Values(f.init.RelevanceVectors), slices.Compare), slices.Equal)
		centers = centers[:min(len(centers), limit)]
	}
	for i := range order {
		swapIndex := i + random.IntN(len(order)-i)
		order[i], order[swapIndex] = order[swapIndex], order[i]
		for j, column := range f.inputs {
			row[j] = column[order[i]]
		}
		index, exists := slices.BinarySearchFunc(centers, row, slices.Compare)
		if exists {
			continue
		}
		if len(centers) == limit {
			f.addNote("the basis holds at most %d kernels, so its centers are a random subset of the %d rows; all rows are fitted", limit, len(order))
			break
		}
		centers = slices.Insert(centers, index, slices.Clone(row))
	}
	return centers
}

// chooseGaussianBasis selects the centers and, unless "width" is set, the bandwidths.
func (f *fitState) chooseGaussianBasis(ctx context.Context) (basis, error) {
	centers := f.chooseCenters()
	if f.Width != nil {
		bandwidth, err := bandwidths(f.Width).broadcastTo(len(f.inputs))
		return newGaussianBasis(centers, bandwidth), err
	}
	search := &bandwidthSearch{fitState: f, inputScales: f.computeInputScales(), bounds: map[float64]float64{}}
	search.orderByFarthestPoint(centers)
	bandwidth, err := search.findBandwidths(ctx)
	if err == nil && f.Method == methodVariational && f.Accelerate && (search.timedOut || len(centers) > smallBasisSize) {
		f.warmStart = new(search.bestTrial.reindexPrecisions(centers)) // a cold start would be too slow
	}
	return newGaussianBasis(centers, bandwidth), err
}
