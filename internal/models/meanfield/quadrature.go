package meanfield

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

const (
	maxGridDim       = 3       // in more dimensions, Monte Carlo is more accurate than a grid with the same node count
	replicateCount   = 16      // independent Monte Carlo estimates, whose variance gives the standard error
	minSamples       = 1024    // ten nodes per axis at maxGridDim
	screeningSamples = 4096    // enough to rank the starts
	maxRuleElements  = 1 << 24 // limits nodes × dimensions, and so a rule to 128 MiB
)

// quadratureRule holds fixed nodes z for expectations under N(0, I): one grid, or replicateCount independent groups of
// Monte Carlo samples. The weights of each group sum to 1.
type quadratureRule []*family.Blocks

func newQuadratureRule(ctx context.Context, dim, samples int, seed uint64) (quadratureRule, error) {
	if dim <= maxGridDim {
		nodes, weights := newTrapezoidGrid(dim, samples)
		blocks, err := family.NewBlocksFromColumns(ctx, nodes, weights)
		return quadratureRule{blocks}, err
	}
	groups, pairCount := make(quadratureRule, replicateCount), samples/replicateCount/2
	weights := slices.Repeat([]float64{0.5 / float64(pairCount)}, 2*pairCount)
	return groups, parallel.For(ctx, replicateCount, func(group int) (err error) {
		groups[group], err = family.NewBlocksFromColumns(ctx, sampleAntitheticNodes(dim, pairCount, seed, group), weights)
		return err
	})
}

// newTrapezoidGrid returns the trapezoid rule with at most samples nodes. Unlike Gauss–Hermite quadrature, it stays
// accurate where log p is nearly non-differentiable, between modes. The error is largest when such a boundary is
// parallel to the grid, and boundaries tend to be axis-aligned, so the grid is tilted by a Householder reflection.
func newTrapezoidGrid(dim, samples int) (nodes [][]float64, weights []float64) {
	const radius, maxAxisNodes = 7.5, 2048 // the density at radius is under 1e-12 of its maximum
	axis := floats.Span(make([]float64, min(int(math.Pow(float64(samples), 1/float64(dim))), maxAxisNodes)), -radius, radius)
	nodes = make([][]float64, dim)
	normal := []float64{1, 2, 3}[:dim]
	var visit func(z []float64)
	visit = func(z []float64) {
		squaredNorm := floats.Dot(z, z)
		switch {
		case squaredNorm > radius*radius:
		case len(z) < dim:
			for _, next := range axis {
				visit(append(z, next))
			}
		default:
			weights = append(weights, math.Exp(-squaredNorm/2))
			projection := 2 * floats.Dot(z, normal) / floats.Dot(normal, normal)
			for j := range nodes {
				nodes[j] = append(nodes[j], z[j]-projection*normal[j])
			}
		}
	}
	visit(make([]float64, 0, dim))
	return nodes, numeric.Normalize(weights)
}

// sampleAntitheticNodes returns pairCount antithetic pairs ±z, orthonormalized by Gram–Schmidt so that their first two
// moments are exact and an isolated mode is integrated without error. If pairCount < 2·dim, the correlations are not removed.
func sampleAntitheticNodes(dim, pairCount int, seed uint64, group int) [][]float64 {
	random, nodes := numeric.NewRandom(seed, uint64(group)), numeric.NewColumns(dim, 2*pairCount)
	for j, column := range nodes {
		half := column[:pairCount]
		for i := range half {
			half[i] = random.NormFloat64()
		}
		for i := 0; i < j && pairCount >= 2*dim; i++ {
			floats.AddScaled(half, -kernel.SliceDot(half, nodes[i])/float64(pairCount), nodes[i][:pairCount])
		}
		floats.Scale(math.Sqrt(float64(pairCount)/kernel.SliceDot(half, half)), half)
		floats.ScaleTo(column[pairCount:], -1, half)
	}
	return nodes
}

// integrateLogDensity returns each group's estimate of E log p(x), for x = m + Lz distributed as q. If withMoments is
// true, it also returns the responsibility-weighted moments of z for each component of p.
func (r quadratureRule) integrateLogDensity(ctx context.Context, p *mixture.GMM, q gaussian.Distribution, withMoments bool) (values, moments []float64, err error) {
	// Translating p by −m avoids cancellation when m is large.
	centered := slices.Clone(p.Gaussians.Distributions)
	for k, component := range centered {
		centered[k].Mean = floats.SubTo(make([]float64, q.Dim), component.Mean, q.Mean)
	}
	components, transform, layout := gaussian.NewComponents(centered, numeric.Logs(p.Weights)), newCholeskyTransform(q.Covariance), newMomentLayout(p)
	origins := slices.Repeat([][]float64{make([]float64, q.Dim)}, len(centered))
	if withMoments {
		moments = make([]float64, len(centered)*layout.Size())
	}
	for _, group := range r {
		sums, err := group.Sum(ctx, len(moments)+1, 2*components.Cost(),
			func(sums []float64, _ int, z kernel.Panel, weights []float64, workspace *family.Workspace) {
				x, responsibilities := workspace.Rows.Panel(z.Rows, z.Columns), workspace.Densities.Panel(z.Rows, len(centered))
				logDensity := workspace.Totals.Panel(z.Rows, 1).Column(0)
				transform(x, z)
				components.LogDensities(responsibilities, x, workspace)
				kernel.Softmax(responsibilities, weights, logDensity, &workspace.Scratch)
				sums[len(moments)] += kernel.Dot(weights, logDensity)
				if withMoments {
					layout.AccumulateEach(sums, z, responsibilities, origins, &workspace.Scratch)
				}
			})
		if err != nil {
			return nil, nil, err
		}
		values = append(values, sums[len(moments)])
		floats.AddScaled(moments, 1/float64(len(r)), sums[:len(moments)])
	}
	return values, moments, nil
}

func newMomentLayout(p *mixture.GMM) kernel.MomentLayout {
	return kernel.MomentLayout{Columns: p.Gaussians.Dim(), Diagonal: p.Gaussians.CovarianceType() == family.Diag}
}

// newCholeskyTransform returns a function that sets x to Lz, where L is the Cholesky factor of c.
func newCholeskyTransform(c *linalg.Covariance) func(x, z kernel.Panel) {
	if !c.Diagonal {
		return kernel.NewAffineMap(c.Dim, c.Dim, func(int) float64 { return 0 }, func(i, j int) float64 { return c.Cholesky[j*c.Dim+i] }).Apply
	}
	return func(x, z kernel.Panel) {
		for j, sd := range c.Cholesky {
			floats.ScaleTo(x.Column(j), sd, z.Column(j))
		}
	}
}

// computeMeanAndStandardError returns the mean of values, and its standard error, which is nil for a single value.
func computeMeanAndStandardError(values []float64) (mean float64, standardError *float64) {
	if len(values) == 1 {
		return values[0], nil
	}
	mean, sd := stat.MeanStdDev(values, nil)
	if !(sd < math.MaxFloat64) {
		sd = math.MaxFloat64
	}
	return mean, new(stat.StdErr(sd, float64(len(values))))
}
