package catalog_test

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
)

// measureLiveBytes returns the size of the reachable heap. It collects twice, which also empties every sync.Pool.
func measureLiveBytes() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// measurePeakBytes returns the largest growth of the reachable heap that it samples in the progress callback of
// run. That is a lower bound on the true peak.
func measurePeakBytes(run func(onProgress func(models.Progress))) (peakBytes int64) {
	const maxSampleCount = 10 // each sample costs two collections
	baseline, sampleCount := measureLiveBytes(), 0
	run(func(models.Progress) {
		sampleCount++
		if sampleCount <= maxSampleCount {
			peakBytes = max(peakBytes, measureLiveBytes()-baseline)
		}
	})
	return peakBytes
}

// newDataForKind returns data in the support of the kind.
func newDataForKind(kind string) *dataset.Data {
	const rowCount, symbolCount = 2000, 30
	data := newNormalData(rowCount, 12)
	var transform func(float64) float64
	switch kind {
	case "poisson", "bernoulli":
		transform = func(x float64) float64 { return min(1, math.Floor(math.Abs(x))) }
	case "categorical", "language-model":
		transform = func(x float64) float64 { return math.Floor(math.Mod(1000*math.Abs(x), symbolCount)) }
		data.Values = data.Values[:1]
		for i := range symbolCount {
			data.Symbols = append(data.Symbols, strconv.Itoa(100+i))
		}
	default:
		return data
	}
	for j, column := range data.Values {
		data.Values[j] = modeltest.Map(column, transform)
	}
	return data
}

func TestMemoryEstimatesBoundMeasuredHeap(t *testing.T) {
	tests := []struct{ kind, options string }{
		{"auto", `{}`},
		{"auto", `{"seasons": [300]}`},
		{"auto on categorical", `{}`},
		{"gaussian", `{}`},
		{"gaussian", `{"lags": 3}`},
		{"gaussian", `{"lags": 12}`},
		{"gmm", `{"lags": 3, "components": 2, "restarts": 1, "max_iterations": 5}`},
		{"hmm", `{"lags": 3, "states": 2, "restarts": 1, "max_iterations": 5}`},
		{"poisson", `{}`},
		{"bernoulli", `{}`},
		{"categorical", `{}`},
		{"gmm", `{"components": 8, "restarts": 1, "max_iterations": 5}`},
		{"gmm", `{"components": 8, "restarts": 1, "max_iterations": 5, "covariance_type": "tied"}`},
		{"bayesian-gmm", `{"components": 4, "restarts": 1, "max_iterations": 5}`},
		{"hmm", `{"states": 4, "restarts": 1, "max_iterations": 5}`},
		{"mixture", `{"family": "student-t", "components": 8, "restarts": 1, "max_iterations": 5}`},
		{"student-t", `{}`},
		{"mixed", `{}`},
		{"kde", `{}`},
		{"kde", `{}`},
		{"regression", `{"target": 0}`},
		{"language-model", `{"epochs": 2}`},
		{"vae", `{"epochs": 2}`},
		{"diffusion", `{"epochs": 2}`},
	}
	untestedKinds := catalog.Kinds()
	for _, test := range tests {
		fitKind, dataKind, _ := strings.Cut(test.kind, " on ")
		untestedKinds = slices.DeleteFunc(untestedKinds, func(kind string) bool { return kind == fitKind })
		t.Run(test.kind, func(t *testing.T) {
			data, set := newDataForKind(cmp.Or(dataKind, fitKind)), modeltest.Fields(t, "%s", test.options)
			fit := modeltest.Must(catalog.PrepareFit(fitKind, set, nil))
			for _, err := range []error{set.Done(), fit.Check(data)} {
				if err != nil {
					t.Fatal(err)
				}
			}
			var text []byte
			fitBytes := int64(8*data.RowCount()*data.ColumnCount()) + measurePeakBytes(func(onProgress func(models.Progress)) {
				document, _, err := fit.Run(t.Context(), data, onProgress)
				if err != nil {
					t.Fatal(err)
				}
				text = modeltest.Must(document.MarshalJSON())
			})
			assertAtMost(t, "fit", fitBytes, fit.EstimateMemory(data))

			// Averaging over several copies reduces the effect of unrelated allocations.
			documents, baseline := make([]*catalog.Document, 10), measureLiveBytes()
			for i := range documents {
				documents[i] = modeltest.Must(catalog.Decode(text))
			}
			assertAtMost(t, "model", (measureLiveBytes()-baseline)/int64(len(documents)), catalog.EstimateModelMemory(text))
			runtime.KeepAlive(documents)
			runtime.KeepAlive(data)
			runtime.KeepAlive(text)
		})
	}
	if len(untestedKinds) > 0 {
		t.Errorf("the kinds %q have no test case", untestedKinds)
	}
}

func assertAtMost(t *testing.T, label string, measuredBytes, estimatedBytes int64) {
	t.Helper()
	t.Logf("%s: measured %d bytes, estimated %d", label, measuredBytes, estimatedBytes)
	if measuredBytes > estimatedBytes {
		t.Errorf("the estimate for the %s is too low", label)
	}
}
