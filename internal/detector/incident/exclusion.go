package incident

import (
	"cmp"
	"math"
	"slices"

	"latentd/internal/dataset"
)

// exclude removes the columns for which isExcluded is true, and returns the part of the row's score that remains. Without
// the main column, or if isContaminated says that the score includes excluded deviations of earlier rows, that is at
// most the score of a Gaussian deviation of the largest remaining column's size.
func (e *Evidence) exclude(score float64, isContaminated bool, isExcluded func(Column) bool) float64 {
	if len(e.Columns) == 0 || (!isContaminated && !slices.ContainsFunc(e.Columns, isExcluded)) {
		return score
	}
	total, hasMain := sumContributions(e.Columns), !isExcluded(e.Columns[0])
	e.Columns = slices.DeleteFunc(e.Columns, isExcluded)
	switch {
	case total == 0 || len(e.Columns) == 0:
		return 0
	case hasMain && !isContaminated:
		return score * (sumContributions(e.Columns) / total)
	}
	return min(score, e.Columns[0].Contribution/(2*math.Ln10))
}

// Filter holds the rows of one call, and selects the deviations that do not count.
type Filter struct {
	// Scores and Evidence are as in Input. ApplyFilter modifies them.
	Scores     []float64
	Evidence   []Evidence
	IsExcluded func(Column) bool
	// HasMemory is set if a row's score depends on earlier rows, as with a window or lags.
	HasMemory bool
}

// ApplyFilter reduces the score of each of rows that has evidence to the part that comes from the deviations that count.
// With f.HasMemory, a significant excluded deviation contaminates the scores up to the next row without evidence.
func (t *Tracker) ApplyFilter(f *Filter, rows dataset.Span) {
	isSignificant := func(c Column) bool { return c.Contribution >= significantContribution && f.IsExcluded(c) }
	nextRow := rows.From
	for i := findEvidence(f.Evidence, rows.From); i < len(f.Evidence) && f.Evidence[i].Row < rows.To; i++ {
		evidence := &f.Evidence[i]
		isContaminated := f.HasMemory && t.followsFilteredDeviation && evidence.Row == nextRow
		t.followsFilteredDeviation, nextRow = isContaminated || slices.ContainsFunc(evidence.Columns, isSignificant), evidence.Row+1
		f.Scores[evidence.Row] = evidence.exclude(f.Scores[evidence.Row], isContaminated, f.IsExcluded)
	}
	t.followsFilteredDeviation = t.followsFilteredDeviation && nextRow == rows.To
}

// findEvidence returns the index of the first element of evidence that is at row or after it.
func findEvidence(evidence []Evidence, row int) int {
	index, _ := slices.BinarySearchFunc(evidence, row, func(e Evidence, row int) int { return cmp.Compare(e.Row, row) })
	return index
}

// excludeFaultyRuns returns the part of a row's score that is not due to a stuck or a missing column, which has its own
// incident. A stuck column contaminates the scores, through any window or lags, up to the next row without evidence
// after its run.
func (p *pass) excludeFaultyRuns(score float64, evidence *Evidence) float64 {
	isStuck := slices.ContainsFunc(p.runGroups, func(g *group) bool { return g.Cause == Stuck })
	p.followsStuckRun = isStuck || (p.followsStuckRun && evidence != nil)
	if evidence == nil {
		return score
	}
	return evidence.exclude(score, p.followsStuckRun, func(c Column) bool {
		return c.Index < len(p.runs) && (p.runs[c.Index].isFaulty || (p.followsStuckRun && p.runs[c.Index].recoveryRowCount > 0))
	})
}
