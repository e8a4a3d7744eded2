package hmm

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// listLabeledPaths returns every path over stateCount states that agrees with labels.
func listLabeledPaths(stateCount int, labels []float64) [][]float64 {
	paths := [][]float64{nil}
	for _, label := range labels {
		var extended [][]float64
		for _, path := range paths {
			for state := range stateCount {
				if math.IsNaN(label) || int(label) == state {
					extended = append(extended, append(slices.Clip(path), float64(state)))
				}
			}
		}
		paths = extended
	}
	return paths
}

// One copy of a short sequence runs in log space, and 97 copies run in SIMD lanes.
func TestLabeledEMStepMatchesEnumeration(t *testing.T) {
	const stateCount, rowCount = 3, 7
	for trial := range uint64(20) {
		random := numeric.NewRandom(trial, 0)
		model := newRandomModel(random, stateCount, []int{dense, sparse}[trial%2], 1)
		samples := Must(model.Sample(t.Context(), models.InferenceOptions{Count: rowCount, Seed: trial}))
		x, labels := samples.Values[0], samples.States
		for _, row := range random.Perm(rowCount)[:4] {
			labels[row] = math.NaN()
		}
		paths := listLabeledPaths(stateCount, labels)
		logJoints := make([]float64, len(paths))
		for i, path := range paths {
			logJoints[i] = computeLogJoint(model, path, x)
		}
		logLikelihood := floats.LogSumExp(logJoints)
		transitions, occupancies, sums := numeric.NewColumns(stateCount, stateCount), make([]float64, stateCount), make([]float64, stateCount)
		for i, path := range paths {
			probability := math.Exp(logJoints[i] - logLikelihood)
			for row, state := range path {
				occupancies[int(state)] += probability
				sums[int(state)] += probability * x[row]
				if row > 0 {
					transitions[int(path[row-1])][int(state)] += probability
				}
			}
		}
		for _, copyCount := range []int{1, 97} {
			t.Run(fmt.Sprintf("trial %d/%d copies", trial, copyCount), func(t *testing.T) {
				data := newColumnData(slices.Repeat(x, copyCount)...)
				data.Labels = &dataset.Labels{Names: []string{"a", "b", "c"}, Indices: slices.Repeat(labels, copyCount)}
				for i := range copyCount {
					data.SequenceOffsets = append(data.SequenceOffsets, (i+1)*rowCount)
				}
				fitted, report := fitModel(t, data, model, `{"max_iterations": 1, "pseudocount": 0, "start": "estimated"}`)
				AssertNear(t, "log-likelihood", report.Trace[0]/float64(copyCount), logLikelihood, 1e-9)
				for k := range stateCount {
					if floats.Sum(transitions[k]) > 1e-6 {
						mean, _ := fitted.Emissions.Moments(k)
						AssertNear(t, "mean", mean[0], sums[k]/occupancies[k], 1e-8)
						AssertAllNear(t, "transition row", fitted.Transition[k], numeric.Normalize(transitions[k]), 1e-8)
					}
				}
			})
		}
	}
}
