package info

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/memory"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// estimateByScoring compares any two models through models.Sampler and models.Scorer.
func (c *comparison) estimateByScoring(ctx context.Context) (estimate Estimate, err error) {
	pTable := toProbabilityTable(c.p)
	if c.p, err = c.convertTableToModel(c.p, pTable, "p", c.q); err != nil {
		return estimate, err
	}
	if c.q, err = c.convertTableToModel(c.q, toProbabilityTable(c.q), "q", c.p); err != nil {
		return estimate, err
	}
	if c.p.IsLowerBound || c.q.IsLowerBound {
		c.notes = append(c.notes, "a model's score is a lower bound on its log density, and replaces it here: the standard error excludes that bias")
	}
	switch {
	case c.p.widestSupport() == countSupport && c.q.widestSupport() == finiteSupport && c.q.Model.Input().Type != dataset.Symbols:
		err = errOutsideSupport
	case c.canSampleWindows():
		c.notes = append(c.notes, "the value is per step, given lags sampled from the joint distribution of \"p\"")
		estimate, err = c.estimatePerRow(ctx)
	case c.p.Model.Input().Ordered || c.q.Model.Input().Ordered:
		estimate, err = c.estimatePerStep(ctx)
	case pTable != nil:
		estimate.Value, err = c.sumOverOutcomes(ctx, pTable)
	default:
		estimate, err = c.estimatePerRow(ctx)
	}
	if errors.Is(err, errOutsideSupport) {
		c.notes = append(c.notes, "\"p\" has outcomes to which \"q\" gives no probability")
		return Estimate{Value: math.Inf(1)}, nil
	}
	if c.isKL {
		estimate.Value = max(0, estimate.Value)
	}
	return estimate, err
}

// convertTableToModel names the outcomes of a distribution that is a table, and returns it as a model.
func (c *comparison) convertTableToModel(d *Distribution, t *probabilityTable, field string, other *Distribution) (*Distribution, error) {
	if t == nil {
		return d, nil
	}
	var symbols []string
	if symbolic, ok := getEmissions(other.Model).(family.Symbolic); ok {
		symbols = symbolic.SymbolVocabulary().Symbols
	}
	if err := c.nameOutcomes(t, field, symbols); err != nil {
		return nil, err
	}
	model, err := t.toModel()
	return &Distribution{Model: model}, apierror.InField(field, err)
}

// estimatePerRow averages over independent rows.
//
// A KL between densities is sampled from both distributions, as multiple importance sampling with the balance heuristic.
// With f = p·log(p/q) − p + q ≥ 0, KL = ∫f = E_p[f/(p+q)] + E_q[f/(p+q)]. Unlike the mean of log(p/q), this keeps a
// bounded relative error as the KL approaches 0, and it covers regions where only q has mass.
func (c *comparison) estimatePerRow(ctx context.Context) (Estimate, error) {
	twoSided := c.isKL && c.p.widestSupport() == continuousSupport && !c.p.IsLowerBound && !c.q.IsLowerBound && !c.canSampleWindows()
	const maxBatchRows, maxBatchCells = 1 << 13, 1 << 18 // keep a batch in the CPU cache
	batchSize := max(kernel.BlockRows, min(maxBatchRows, maxBatchCells/c.p.columnCount()/(1+c.p.Model.Input().HistoryLength)))
	batchCount := (c.Samples + batchSize - 1) / batchSize
	sizes, means, scatters := make([]float64, batchCount), make([]float64, batchCount), make([]float64, batchCount)
	err := c.forEachRun(ctx, batchCount, min(batchSize, c.Samples)*(1+c.p.Model.Input().HistoryLength), func(ctx context.Context, batch int) error {
		from, to := parallel.ChunkRange(c.Samples, batchCount, batch)
		terms, err := c.sampleTerms(ctx, c.p, to-from, 2*batch)
		if err == nil && twoSided {
			var qTerms []float64
			qTerms, err = c.sampleTerms(ctx, c.q, to-from, 2*batch+1)
			for i, qTerm := range qTerms {
				terms[i] = computeBalancedTerm(terms[i]) + computeBalancedTerm(qTerm)
			}
		}
		if err != nil {
			return err
		}
		sizes[batch], means[batch] = float64(to-from), kernel.SliceSum(terms)/float64(to-from)
		floats.AddConst(-means[batch], terms)
		scatters[batch] = kernel.SliceDot(terms, terms)
		return nil
	})
	n := float64(c.Samples)
	mean, scatter := kernel.SliceDot(sizes, means)/n, kernel.SliceSum(scatters)
	for batch, batchMean := range means {
		scatter += sizes[batch] * (batchMean - mean) * (batchMean - mean)
	}
	return newEstimate(mean, scatter/(n-1)/n), err
}

// forEachRun reserves memory for runCount runs of up to rowCount rows, and calls work for each concurrently.
func (c *comparison) forEachRun(ctx context.Context, runCount, rowCount int, work func(ctx context.Context, run int) error) error {
	const valuesPerRow = 8 // scores and temporary values
	if err := memory.Reserve(ctx, memory.Float64Bytes(min(runCount, parallel.ThreadCount())*rowCount*(2*c.p.columnCount()+valuesPerRow))); err != nil {
		return err
	}
	ctx = memory.WithoutReservation(ctx)
	return parallel.For(ctx, runCount, func(run int) error { return work(ctx, run) })
}

// computeBalancedTerm returns f/(p+q), given log(p/q).
func computeBalancedTerm(logRatio float64) float64 {
	switch {
	case logRatio < -40: // p/q is below the rounding error of 1
		return 1
	case math.Abs(logRatio) < 0.1:
		return computeExpRemainder(logRatio) / (2 - logRatio + computeExpRemainder(logRatio))
	}
	ratio := math.Exp(-logRatio)
	return (logRatio - 1 + ratio) / (1 + ratio)
}

// computeExpRemainder returns x − 1 + e⁻ˣ, which is about x²/2.
func computeExpRemainder(x float64) float64 {
	if math.Abs(x) >= 0.1 {
		return x - 1 + math.Exp(-x)
	}
	return x * x * (1.0/2 - x*(1.0/6-x*(1.0/24-x*(1.0/120-x*(1.0/720-x*(1.0/5040-x*(1.0/40320-x*(1.0/362880))))))))
}

func newEstimate(mean, variance float64) Estimate {
	if math.IsInf(mean, 0) {
		return Estimate{Value: mean}
	}
	if math.IsNaN(variance) { // it overflowed
		variance = math.Inf(1)
	}
	return Estimate{Value: mean, StandardError: new(math.Sqrt(max(0, variance)))}
}
