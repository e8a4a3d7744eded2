package independent

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

const (
	// explanationCells is the number of cells that are explained at once, which bounds the memory.
	explanationCells = 1 << 15
	// A cell is a cause if its extremeness exceeds minCauseExtremeness, or if it is the most deviant of its row and its
	// z-score exceeds minCauseZ. The second test is repeated at most maxCauseRounds times.
	minCauseExtremeness, minCauseZ, maxCauseRounds = 3, 4, 2
)

// explain adds the evidence and the band that options request.
func (m *Model) explain(ctx context.Context, assessment *detector.Assessment, data *dataset.Data, options detector.AssessOptions) (err error) {
	if options.BandPValue > 0 {
		if assessment.Band, err = detector.NewBand(ctx, data.RowCount(), data.ColumnCount()); err != nil {
			return err
		}
	}
	var rows []int
	for row, score := range assessment.Scores {
		if assessment.Band != nil || score >= options.MinEvidenceScore {
			rows = append(rows, row)
		}
	}
	bandZ, columns := -distuv.UnitNormal.Quantile(options.BandPValue/2), make([]incident.Column, 0, data.ColumnCount())
	for batch := range slices.Chunk(rows, max(1, explanationCells/data.ColumnCount())) {
		expected, err := m.computeExpectation(ctx, numeric.GatherRows(data.Values, batch))
		if err != nil {
			return err
		}
		for i, row := range batch {
			columns = columns[:0]
			for j, values := range data.Values {
				mean, sd := expected.Mean[j][i], expected.SD[j][i]
				if assessment.Band != nil {
					assessment.Band.Expected[j][row], assessment.Band.Lower[j][row], assessment.Band.Upper[j][row] = mean, mean-bandZ*sd, mean+bandZ*sd
				}
				z := min(math.Abs(values[row]-mean)/sd, maxCoordinate)
				if !math.IsNaN(z) {
					columns = append(columns, incident.Column{Index: j, Contribution: z * z, Value: values[row], Expected: mean})
				}
			}
			if !(assessment.Scores[row] >= options.MinEvidenceScore) {
				continue
			}
			if err := assessment.AddEvidence(ctx, row, incident.Deviation, columns); err != nil {
				return err
			}
		}
	}
	return nil
}

// computeExpectation returns the distribution of each cell given the other cells of its row that are not causes, so that a
// faulty column does not distort the expected values of the others. It overwrites the causes in columns with NaN.
func (m *Model) computeExpectation(ctx context.Context, columns [][]float64) (*models.Expectation, error) {
	for j, column := range columns {
		for row, value := range column {
			if m.index.scales[j].computeExtremeness(value) >= minCauseExtremeness {
				column[row] = math.NaN()
			}
		}
	}
	data, rows := &dataset.Data{Values: columns}, numeric.Range(len(columns[0]))
	expected, err := m.mixture.Explain(ctx, data, models.InferenceOptions{}, rows)
	if err != nil {
		return nil, err
	}
	for range min(maxCauseRounds, len(columns)-1) {
		if rows = maskCauses(columns, expected, rows); len(rows) == 0 {
			break
		}
		revised, err := m.mixture.Explain(ctx, data, models.InferenceOptions{}, rows)
		if err != nil {
			return nil, err
		}
		for j := range columns {
			for i, row := range rows {
				expected.Mean[j][row], expected.SD[j][row] = revised.Mean[j][i], revised.SD[j][i]
			}
		}
	}
	return expected, nil
}

// maskCauses replaces the most deviant cell of each of rows by NaN if it is a cause, and returns the rows that it changed.
func maskCauses(columns [][]float64, expected *models.Expectation, rows []int) (changedRows []int) {
	for _, row := range rows {
		cause, maxZ := -1, float64(minCauseZ)
		for j, column := range columns {
			z := math.Abs(column[row]-expected.Mean[j][row]) / expected.SD[j][row]
			if z > maxZ {
				cause, maxZ = j, z
			}
		}
		if cause >= 0 {
			columns[cause][row], changedRows = math.NaN(), append(changedRows, row)
		}
	}
	return changedRows
}
