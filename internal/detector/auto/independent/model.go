// Package independent is the mode of "auto" for independent numeric rows. It tests a row by its distances to the nearest of
// a bounded set of reference rows and by its most extreme cell, and explains it with a Gaussian mixture.
package independent

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/calibration"
	"latentd/internal/detector/stream"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/models/mixture"
	"latentd/internal/parallel"
)

// Model implements detector.CalibratedModel. It keeps no state for a stream.
type Model struct {
	// references holds the reference rows by column.
	references [][]float64
	index      *referenceIndex
	mixture    *mixture.GMM
	ensemble   *calibration.Ensemble
}

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: len(m.references), AllowsMissing: true}
}

// Assess implements detector.CalibratedModel. The log densities are the mixture's.
func (m *Model) Assess(ctx context.Context, data *dataset.Data, _ []*stream.Stream, options detector.AssessOptions) (*detector.Assessment, error) {
	const calibrationCycles = 500 // per row
	const valuesPerRow = 13       // the statistics, and the temporary slices of the ensemble
	if err := memory.Reserve(ctx, memory.Float64Bytes(valuesPerRow*data.RowCount())); err != nil {
		return nil, err
	}
	statistics, err := m.index.computeStatistics(ctx, data.Values)
	if err != nil {
		return nil, err
	}
	densities, err := m.mixture.Score(ctx, data, models.InferenceOptions{Fields: models.FieldMask{"log_density"}})
	if err != nil {
		return nil, err
	}
	assessment := &detector.Assessment{LogDensities: densities.LogDensities, Scores: make([]float64, data.RowCount())}
	err = parallel.ForEachRange(ctx, data.RowCount(), calibrationCycles, func(from, to int) error {
		copy(assessment.Scores[from:], m.ensemble.ComputeAnomalyScores(sliceRows(statistics, from, to)))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return assessment, m.explain(ctx, assessment, data, options)
}

// sliceRows returns a view of the rows [from, to) of columns.
func sliceRows(columns [][]float64, from, to int) [][]float64 {
	return (&dataset.Data{Values: columns}).Slice(dataset.Span{From: from, To: to}).Values
}
