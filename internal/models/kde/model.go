// Package kde implements kernel density estimation with a product Gaussian kernel on a bounded set of reference rows:
// p(x) = Σₖ wₖ Πⱼ N(xⱼ; rₖⱼ, hⱼ²).
package kde

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// minBandwidth keeps the reciprocal and the square of a bandwidth within the range of float64.
const minBandwidth = 1e-150

// Model is a kernel density estimate.
type Model struct {
	references          [][]float64
	weights, bandwidths []float64

	// referencePanel and logWeights are padded to whole SIMD lanes with references of weight 0.
	referencePanel kernel.Panel
	logWeights     []float64
	// centers holds the median of each column of the references, and logNormalizers −log(hⱼ√2π).
	centers, logNormalizers []float64
	tiles                   []tile
	// getGrid returns the result of buildGrid, which it calls on first use.
	getGrid func() *grid
}

// newModel returns a model that keeps its arguments. weights must sum to 1.
func newModel(references [][]float64, weights, bandwidths []float64) *Model {
	m := &Model{references: references, weights: weights, bandwidths: bandwidths}
	m.referencePanel = kernel.NewPanel(len(references), len(bandwidths))
	m.logWeights = slices.Repeat([]float64{math.Inf(-1)}, m.referencePanel.Rows)
	copy(m.logWeights, numeric.Logs(weights))
	for j, bandwidth := range bandwidths {
		column := m.referencePanel.Column(j)[:len(references)]
		for k, reference := range references {
			column[k] = reference[j]
		}
		m.centers = append(m.centers, slices.Sorted(slices.Values(column))[len(column)/2])
		m.logNormalizers = append(m.logNormalizers, -math.Log(bandwidth)-numeric.Log2Pi/2)
	}
	for from := 0; from < len(references); from += tileSize {
		m.tiles = append(m.tiles, m.newTile(from, min(from+tileSize, len(references))))
	}
	m.getGrid = sync.OnceValue(m.buildGrid)
	return m
}

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: len(m.bandwidths), AllowsMissing: true}
}

func checkBandwidths(bandwidths []float64) error {
	for j, bandwidth := range bandwidths {
		if bandwidth < minBandwidth || bandwidth > 1/minBandwidth {
			return apierror.InvalidItem(j, "a bandwidth must be from %v to %v, but is %v", minBandwidth, 1/minBandwidth, bandwidth)
		}
	}
	return family.CheckColumnCount(len(bandwidths))
}

// Sample implements models.Sampler.
func (m *Model) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	sampler := numeric.NewCategoricalSampler(m.weights)
	columns, err := family.SampleRows(ctx, options.Count, len(m.bandwidths), options.Seed, func(_ int, random *rand.Rand, row []float64) {
		for j, value := range m.references[sampler.Sample(random)] {
			row[j] = value + m.bandwidths[j]*random.NormFloat64()
		}
	})
	return &models.Samples{Values: columns}, err
}
