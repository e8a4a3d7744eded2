package incident

import (
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/timestamp"
)

const (
	// candidateQuietRows is the number of quiet rows after which anomalous rows that opened no incident are forgotten.
	candidateQuietRows = 3
	// levelShiftRows is the number of rows for which a column must deviate in one direction to be a level shift.
	levelShiftRows = 100
)

// Tracker holds the incident state of one stream. The zero value is a stream with no rows.
type Tracker struct {
	// rowCount and incidentCount count the rows and the opened incidents so far.
	rowCount, incidentCount int
	// deviation groups the recent anomalous rows, or is nil. It is an incident once it is open.
	deviation *group
	// runGroups holds the open incidents of stuck and missing columns.
	runGroups []*group
	// runs has one element per column, or is nil if runs are not tested.
	runs []run
	// followsFilteredDeviation and followsStuckRun are set while the scores may include an excluded deviation of earlier rows.
	followsFilteredDeviation, followsStuckRun bool
}

// group is an incident whose rows count from the start of the stream, and whose columns are not yet ranked.
type group struct {
	Incident
	// totals is parallel to Columns, each of which holds its largest contribution in one row.
	totals []columnTotal
}

// columnTotal sums a column's contributions, and the signs of its deviations, over the rows of a group.
type columnTotal struct{ contribution, sign float64 }

// Input holds the rows of one call.
type Input struct {
	Thresholds
	Data *dataset.Data
	// Scores holds the anomaly score of each row, or NaN.
	Scores []float64
	// Evidence has an element for each row whose score is at least Extend, and may have others. It is sorted by row.
	Evidence []Evidence
	// RunLengths is nil if stuck and missing columns are not detected.
	RunLengths *RunLengths
	// RaisesScores makes Track raise the score of each row of a stuck or a missing column to that of its run.
	RaisesScores bool
}

// pass is one call of Track.
type pass struct {
	*Tracker
	*Input
	sequence int
	rows     dataset.Span
	// firstRow is the index in the stream of the first of rows.
	firstRow  int
	incidents []Incident
}

// Track advances t by one sequence of input.Data, and appends the incidents that were open at any of its rows.
func (t *Tracker) Track(incidents []Incident, input *Input, sequence int) []Incident {
	p := pass{t, input, sequence, input.Data.SequenceSpan(sequence), t.rowCount, incidents}
	p.prepareRuns()
	next := findEvidence(input.Evidence, p.rows.From)
	for row := p.rows.From; row < p.rows.To; row++ {
		var evidence *Evidence
		if next < len(input.Evidence) && input.Evidence[next].Row == row {
			evidence = &input.Evidence[next]
			next++
		}
		score := input.Scores[row]
		if t.runs != nil {
			p.trackRuns(row)
		}
		if len(t.runGroups) > 0 || t.followsStuckRun {
			score = p.excludeFaultyRuns(score, evidence)
		}
		if evidence != nil || t.deviation != nil {
			p.trackDeviation(row, score, evidence)
		}
	}
	t.rowCount += p.rows.To - p.rows.From
	if t.deviation != nil && t.deviation.IsOpen {
		p.report(t.deviation)
	}
	for _, g := range t.runGroups {
		p.report(g)
	}
	slices.SortFunc(p.incidents[len(incidents):], func(a, b Incident) int { return a.Ordinal - b.Ordinal })
	return p.incidents
}

// HasOpenIncident reports whether the stream has an open incident.
func (t *Tracker) HasOpenIncident() bool {
	return len(t.runGroups) > 0 || (t.deviation != nil && t.deviation.IsOpen)
}

// Reset forgets the open incidents without reporting them, and keeps the ordinals unique. The present runs become normal.
func (t *Tracker) Reset() {
	t.deviation, t.runGroups = nil, nil
	for j := range t.runs {
		if t.runs[j].isFaulty {
			t.runs[j].isFaulty, t.runs[j].isAccepted = false, true
		}
	}
}

// locate returns the position in the stream of a row of the data.
func (p *pass) locate(row int) Position {
	position := Position{p.firstRow + row - p.rows.From, timestamp.Missing}
	if p.Data.Times != nil {
		position.Time = p.Data.Times[row]
	}
	return position
}

// trackDeviation adds an anomalous row to the current group, or ends that group after enough quiet rows.
func (p *pass) trackDeviation(row int, score float64, evidence *Evidence) {
	position, g := p.locate(row), p.deviation
	if evidence == nil || !(score >= p.Extend) {
		if g != nil {
			p.expireDeviation(position.Row - g.End.Row)
		}
		return
	}
	if g == nil {
		g = &group{Incident: Incident{Start: position, Cause: Deviation}}
		p.deviation = g
	}
	g.End, g.MaxScore = position, max(g.MaxScore, score)
	if evidence.Cause != Deviation {
		g.Cause = evidence.Cause
	}
	for _, column := range evidence.Columns {
		g.addColumn(column)
	}
	if !g.IsOpen && score >= p.Open {
		p.open(g, position)
	}
}

func (p *pass) expireDeviation(quietRowCount int) {
	switch {
	case p.deviation.IsOpen && quietRowCount >= p.QuietRows:
		p.resolve(p.deviation)
		p.deviation = nil
	case !p.deviation.IsOpen && quietRowCount >= candidateQuietRows:
		p.deviation = nil
	}
}

func (p *pass) open(g *group, position Position) {
	g.IsOpen, g.Opened, g.Ordinal = true, position, p.incidentCount
	p.incidentCount++
}

func (p *pass) resolve(g *group) {
	g.IsOpen = false
	p.report(g)
}

// report appends g to the result, with its rows relative to the call and its columns ranked.
func (p *pass) report(g *group) {
	incident := g.Incident
	incident.Sequence, incident.Columns = p.sequence, slices.Clone(g.Columns)
	for _, position := range [...]*Position{&incident.Start, &incident.Opened, &incident.End} {
		position.Row -= p.firstRow
		if position.Row >= 0 {
			position.Row += p.rows.From
		}
	}
	for i, total := range g.totals {
		incident.Columns[i].Contribution = total.contribution
	}
	if sum := sumContributions(incident.Columns); sum > 0 {
		for i := range incident.Columns {
			incident.Columns[i].Contribution /= sum
		}
	}
	incident.Columns = SelectColumns(incident.Columns)
	if g.Cause == Deviation && g.isLevelShift() {
		incident.Cause = LevelShift
	}
	p.incidents = append(p.incidents, incident)
}

func (g *group) findColumn(index int) int {
	return slices.IndexFunc(g.Columns, func(c Column) bool { return c.Index == index })
}

func (g *group) addColumn(column Column) {
	i := g.findColumn(column.Index)
	if i < 0 {
		i, g.Columns, g.totals = len(g.Columns), append(g.Columns, column), append(g.totals, columnTotal{})
	}
	if column.Contribution > g.Columns[i].Contribution {
		g.Columns[i] = column
	}
	g.totals[i].contribution += column.Contribution
	if deviation := column.Value - column.Expected; !math.IsNaN(deviation) {
		g.totals[i].sign += math.Copysign(1, deviation)
	}
}

// findMainColumn returns the index in g.Columns of the largest total contribution, or −1 if there is no column.
func (g *group) findMainColumn() int {
	best := -1
	for i, total := range g.totals {
		if best < 0 || total.contribution > g.totals[best].contribution {
			best = i
		}
	}
	return best
}

// isLevelShift reports whether the main column has deviated in one direction for most of a long group.
func (g *group) isLevelShift() bool {
	main := g.findMainColumn()
	return main >= 0 && math.Abs(g.totals[main].sign) >= max(levelShiftRows, float64(g.End.Row-g.Start.Row)/2)
}
