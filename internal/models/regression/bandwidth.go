package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models"
)

// computeInputScales returns the unit of each input's bandwidth: the largest standard deviation if all are similar,
// and otherwise the input's standard deviation.
func (f *fitState) computeInputScales() []float64 {
	scales, minSD, maxSD := make([]float64, len(f.inputs)), math.Inf(1), 0.0
	for j, column := range f.inputs {
		mean, sd := computeMeanAndSD(column, f.weights)
		if sd > roundingTolerance*math.Abs(mean) {
			scales[j], minSD, maxSD = sd, min(minSD, sd), max(maxSD, sd)
		}
	}
	const maxSDRatio = 2 // within this ratio, the inputs are assumed to have the same units
	if maxSD > maxSDRatio*minSD {
		f.addNote("the inputs' standard deviations differ, so each input has a \"width\" proportional to its standard deviation")
	}
	for j, scale := range scales {
		if maxSD == 0 {
			scales[j] = 1
		} else if scale == 0 || maxSD <= maxSDRatio*minSD {
			scales[j] = maxSD
		}
	}
	return scales
}

// bandwidthSearch finds the bandwidths 2^logBandwidth · inputScales that maximize the bound.
type bandwidthSearch struct {
	*fitState
	inputScales []float64
	// centers is in farthest-point order. distances holds each center's scaled distance to the nearest earlier one.
	centers   [][]float64
	distances []float64
	bounds    map[float64]float64
	// timedOut and isExpensive describe the most recent trial.
	timedOut, isExpensive bool
	bestTrial             *bandwidthTrial // highest bound so far
}

// bandwidthTrial is a fit at one bandwidth. Its terms are indices into its centers.
type bandwidthTrial struct {
	centers [][]float64
	precisions
	bound float64
}

// reindexPrecisions returns the precisions with terms indexed into centers, a sorted superset of t.centers.
func (t *bandwidthTrial) reindexPrecisions(centers [][]float64) precisions {
	terms := make([]int, len(t.terms))
	for i, term := range t.terms {
		terms[i], _ = slices.BinarySearchFunc(centers, t.centers[term], slices.Compare)
	}
	return precisions{terms, t.alpha, t.beta}
}

// orderByFarthestPoint sets centers and distances by farthest-point traversal.
func (search *bandwidthSearch) orderByFarthestPoint(centers [][]float64) {
	scaled, nearest := make([][]float64, len(centers)), slices.Repeat([]float64{math.Inf(1)}, len(centers))
	for k, center := range centers {
		scaled[k] = floats.SubTo(make([]float64, len(center)), center, centers[0])
		floats.Div(scaled[k], search.inputScales)
	}
	for range centers {
		next := floats.MaxIdx(nearest)
		search.centers, search.distances, nearest[next] = append(search.centers, centers[next]), append(search.distances, math.Sqrt(nearest[next])), -1
		for k, point := range scaled {
			sumOfSquares := 0.0
			for j := 0; j < len(point) && sumOfSquares < nearest[k]; j++ {
				sumOfSquares += (point[j] - scaled[next][j]) * (point[j] - scaled[next][j])
			}
			nearest[k] = min(nearest[k], sumOfSquares)
		}
	}
}

func (search *bandwidthSearch) bandwidthsAt(logBandwidth float64) bandwidths {
	result := floats.ScaleTo(make([]float64, len(search.inputScales)), math.Exp2(logBandwidth), search.inputScales)
	for j, bandwidth := range result {
		result[j] = min(max(bandwidth, minBandwidth), maxBandwidth)
	}
	return result
}

// findBandwidths halves the bandwidth from above the data's diameter to the spacing of the centers, and then refines
// around the best value. The bound can be multimodal, so the scan stops early only after a large decrease in an expensive trial.
func (search *bandwidthSearch) findBandwidths(ctx context.Context) (bandwidths, error) {
	upper := math.Ceil(math.Log2(float64(len(search.inputScales)))/2) + 2
	lower, best := max(min(math.Log2(search.distances[len(search.distances)/2]*0.7), upper), upper-24), upper
	maxDecrease := 20 + search.toData().TotalWeight()/20
	evaluate := func(logBandwidth float64) (err error) {
		if _, tried := search.bounds[logBandwidth]; tried {
			return nil
		}
		search.bounds[logBandwidth], err = search.fitBandwidth(ctx, logBandwidth)
		if search.bounds[logBandwidth] > search.bounds[best] {
			best = logBandwidth
		}
		return err
	}
	for logBandwidth, stride := upper, 1.0; logBandwidth >= lower && !search.timedOut; logBandwidth -= stride {
		if err := evaluate(logBandwidth); err != nil {
			return nil, err
		}
		if search.isExpensive && search.bounds[logBandwidth] < search.bounds[best]-maxDecrease {
			break
		} else if search.isExpensive {
			stride = 0.5 // halving the bandwidth may cost ten times as much
		}
	}
	minStep := 0.125
	if len(search.centers) > smallBasisSize {
		minStep = 0.5
	}
	for step := 0.5; step >= minStep; step /= 2 {
		for _, logBandwidth := range []float64{best + step, best - step} {
			if search.timedOut {
				break
			}
			if err := evaluate(logBandwidth); err != nil {
				return nil, err
			}
		}
	}
	search.addNote("chose the \"width\" with the best bound, of %d tried", len(search.bounds))
	return search.bandwidthsAt(best), nil
}

// fitBandwidth returns the optimized bound at logBandwidth. Large problems use a subset of the centers and of the rows.
func (search *bandwidthSearch) fitBandwidth(ctx context.Context, logBandwidth float64) (float64, error) {
	const (
		centersPerBandwidth = 3    // denser centers add little
		budget              = 1e10 // limits rows × centers²
		coarseTolerance     = 0.02 // suffices to rank bandwidths
	)
	centerCount := len(search.centers)
	for centerCount > smallBasisSize && search.distances[centerCount-1] < math.Exp2(logBandwidth)/centersPerBandwidth {
		centerCount--
	}
	centers := slices.SortedFunc(slices.Values(search.centers[:centerCount]), slices.Compare)
	sums, err := computeMoments(ctx, newGaussianBasis(centers, search.bandwidthsAt(logBandwidth)), search.subsampleRows(int(budget)/len(search.centers)/len(search.centers)))
	if err != nil {
		return 0, err
	}
	s, optimizer := search.buildEquations(sums, sums), search.optimizer.NewSubOptimizer()
	if len(search.centers) > smallBasisSize {
		optimizer.Restarts, optimizer.Tolerance = 1, max(optimizer.Tolerance, coarseTolerance)
	}
	best, err := optimizeWithRestarts(ctx, optimizer, search.newLearner(optimizer, s, len(search.centers), true), s.totalWeight)
	if err != nil {
		return 0, err
	}
	if search.bestTrial == nil || best.Objective > search.bestTrial.bound {
		search.bestTrial = &bandwidthTrial{centers, best.Parameters.precisions, best.Objective}
	}
	search.isExpensive = centerCount > 4*smallBasisSize || best.Parameters.effectiveParameters > smallBasisSize || (centerCount > smallBasisSize && search.Method == methodVariational && len(best.Parameters.terms) > smallBasisSize/2)
	const maxParameterFraction = 0.75 // with more effective parameters per row, the kernels fit noise
	search.timedOut = best.Stop == models.TimeLimitReached
	if search.Method != methodVariational && best.Parameters.effectiveParameters > maxParameterFraction*s.totalWeight {
		return math.Inf(-1), nil
	}
	return best.Objective, nil
}
