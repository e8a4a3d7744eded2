package incident

import (
	"math"
	"slices"
)

// maxRecoveryRows bounds the rows after a stuck run in which the column's deviation is attributed to that run. It covers
// the decay of a smoothed score, and delays the incident of a sensor that resumes at a wrong level by as many rows.
const maxRecoveryRows = 20

// run is the present run of equal or of missing values in one column.
type run struct {
	value float64
	start Position
	// length is 0 before the stream's first row.
	length int
	// longest is the length of the longest repeat that the stream has shown to be normal.
	longest int
	// recoveryRowCount counts down from maxRecoveryRows after the end of a stuck run.
	recoveryRowCount int
	// isFaulty is set while the run is part of an incident, and isAccepted if it must not become one.
	isFaulty, isAccepted bool
}

// prepareRuns allocates the runs. It resolves the incidents of runs that the model no longer tests.
func (p *pass) prepareRuns() {
	columnCount := 0
	if p.RunLengths != nil {
		columnCount = min(len(p.RunLengths.Idle), p.Data.ColumnCount())
	}
	if len(p.runs) == columnCount {
		return
	}
	for _, g := range p.runGroups {
		p.resolve(g)
	}
	p.runs, p.runGroups = nil, nil
	if columnCount > 0 {
		p.runs = make([]run, columnCount)
	}
}

// trackRuns extends or restarts the run of each column, and opens and resolves their incidents.
func (p *pass) trackRuns(row int) {
	position := p.locate(row)
	for j := range p.runs {
		r, value := &p.runs[j], p.Data.Values[j][row]
		r.recoveryRowCount = max(0, r.recoveryRowCount-1)
		if r.length == 0 || !isSameValue(value, r.value) {
			if r.isFaulty && !math.IsNaN(r.value) {
				r.recoveryRowCount = maxRecoveryRows
			}
			if !r.isFaulty && !math.IsNaN(r.value) && r.value != p.RunLengths.IdleValues[j] {
				r.longest = max(r.longest, r.length)
			}
			r.value, r.start, r.length, r.isFaulty, r.isAccepted = value, position, 0, false, false
		}
		r.length++
		if (r.length > 1 || math.IsNaN(value)) && !r.isAccepted {
			p.testRun(j, row)
		}
	}
	if len(p.runGroups) > 0 {
		p.runGroups = slices.DeleteFunc(p.runGroups, func(g *group) bool {
			hasEnded := position.Row-g.End.Row >= candidateQuietRows
			if hasEnded {
				p.resolve(g)
			}
			return hasEnded
		})
	}
}

// testRun adds the run of a column to an incident if it is improbably long.
func (p *pass) testRun(column, row int) {
	r, cause := &p.runs[column], Missing
	longest := p.RunLengths.getLongest(column, r.value)
	if !math.IsNaN(r.value) {
		cause, longest = Stuck, max(longest, r.longest)
	}
	if r.length <= longest && !r.isFaulty {
		return
	}
	score := p.RunLengths.computeScore(r.length, longest)
	if score < p.Open && !r.isFaulty {
		return
	}
	g := p.findRunGroup(column, cause, row)
	if g.findColumn(column) < 0 {
		g.addColumn(Column{Index: column, Contribution: 1, Value: r.value, Expected: math.NaN()})
	}
	r.isFaulty, g.End, g.MaxScore = true, p.locate(row), max(g.MaxScore, score)
	if p.RaisesScores && !(p.Scores[row] > score) {
		p.Scores[row] = score
	}
}

// findRunGroup returns the incident of a column's faulty run: the one that has the column or that started with the run,
// as when a logger fails; else the open deviation that the run caused; else a new one.
func (p *pass) findRunGroup(column int, cause Cause, row int) *group {
	start := p.runs[column].start
	for _, g := range p.runGroups {
		startsTogether := max(g.Start.Row-start.Row, start.Row-g.Start.Row) <= candidateQuietRows
		if g.Cause == cause && (startsTogether || g.findColumn(column) >= 0) {
			return g
		}
	}
	g := &group{Incident: Incident{Start: start, Cause: cause}}
	if d := p.deviation; d != nil && d.IsOpen && d.End.Row >= start.Row && len(d.Columns) > 0 && d.Columns[d.findMainColumn()].Index == column {
		g.Incident, p.deviation = d.Incident, nil
		g.Cause, g.Columns = cause, nil
		if start.Row < g.Start.Row {
			g.Start = start
		}
	} else {
		p.open(g, p.locate(row))
	}
	p.runGroups = append(p.runGroups, g)
	return g
}
