package console

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"latentd/internal/console/plots"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/numeric"
)

const (
	// maxListedAnomalies bounds each list of the score page. The calls beside them return everything.
	maxListedAnomalies = 100
	maxListedReasons   = 3
)

// A rowReference identifies a row by its index in the input, its time or id, and its sequence.
type rowReference struct {
	Row             int
	Label, Sequence string
}

func getSequenceID(data *dataset.Data, sequence int) string {
	if data.SequenceIDs != nil {
		return data.SequenceIDs[sequence]
	}
	return strconv.Itoa(sequence)
}

func newRowReference(data *dataset.Data, row int) rowReference {
	sequence, _ := slices.BinarySearch(data.SequenceEnds(), row+1)
	reference := rowReference{Row: data.GetInputRow(row), Sequence: getSequenceID(data, sequence)}
	if data.RowLabels != nil && data.RowLabels[reference.Row] != strconv.Itoa(reference.Row) {
		reference.Label = plots.FormatRowLabel(data, row)
	}
	return reference
}

type anomaly struct {
	rowReference
	PValue  string
	Reasons []reason
}

// A reason is a responsible column. Value and Expected may be empty. Detail is its z-score or its contribution.
type reason struct{ Column, Value, Expected, Detail string }

type listedIncident struct {
	Start, End rowReference
	Cause      incident.Cause
	IsOpen     bool
	PValue     string
	Reasons    []reason
	// ZoomFields is as zoomButton.Fields.
	ZoomFields string
}

// newIncidentReason describes a responsible column of an incident.
func newIncidentReason(name string, c incident.Column) reason {
	described := reason{Column: name, Value: c.Symbol, Expected: c.ExpectedSymbol, Detail: plots.FormatPercent(c.Contribution)}
	if numeric.IsFinite(c.Value) {
		described.Value = formatNumber(c.Value)
	}
	if numeric.IsFinite(c.Expected) {
		described.Expected = formatNumber(c.Expected)
	}
	return described
}

// addIncidents lists the incidents that have the lowest p-values.
func (page *scorePage) addIncidents(names []string, data *dataset.Data, incidents []incident.Incident) {
	listed := slices.SortedStableFunc(slices.Values(incidents), func(a, b incident.Incident) int { return cmp.Compare(b.MaxScore, a.MaxScore) })
	listed = listed[:min(len(listed), maxListedAnomalies)]
	slices.SortStableFunc(listed, func(a, b incident.Incident) int { return a.Start.Row - b.Start.Row })
	page.OmittedIncidentCount = len(incidents) - len(listed)
	for _, fault := range listed {
		const contextFactor = 4 // the zoom shows normal rows on both sides
		start, end := max(fault.Start.Row, 0), max(fault.End.Row, 0)
		rows := centerSpan((start+end)/2, contextFactor*(end-start+1), data.RowCount())
		item := listedIncident{Start: newRowReference(data, start), End: newRowReference(data, end), Cause: fault.Cause, IsOpen: fault.IsOpen,
			PValue: formatPValue(fault.MinPValue()), ZoomFields: encodeRowRange(rows, data.RowCount())}
		for _, c := range plots.ListResponsibleColumns(fault) {
			item.Reasons = append(item.Reasons, newIncidentReason(names[c.Index], c))
		}
		page.Incidents = append(page.Incidents, item)
	}
}

func (page *scorePage) addAnomalies(names []string, data *dataset.Data, result detector.Result) {
	rows := sortAnomalies(result.Rows)
	page.OmittedCount = max(len(rows)-maxListedAnomalies, 0)
	for _, row := range interleaveFaults(rows, result)[:len(rows)-page.OmittedCount] {
		listed := anomaly{rowReference: newRowReference(data, row), PValue: formatPValue(result.Rows.PValues[row])}
		if i := slices.IndexFunc(result.Explanations, func(e detector.Explanation) bool { return e.Row == row }); i >= 0 {
			listed.Reasons = listReasons(names, data, result.Explanations[i])
		}
		page.Anomalies = append(page.Anomalies, listed)
	}
	slices.SortFunc(page.Anomalies, func(a, b anomaly) int { return a.Row - b.Row })
}

// interleaveFaults reorders rows, which are sorted by p-value, to list the least likely row of every fault before the
// second of any. A fault is a run of rows that are anomalous or within a deviation's incident.
func interleaveFaults(rows []int, result detector.Result) []int {
	isFaulty := slices.Clone(result.Rows.Flags)
	for _, fault := range result.Incidents {
		for row := max(fault.Start.Row, 0); row <= fault.End.Row && fault.Cause != incident.Stuck && fault.Cause != incident.Missing; row++ {
			isFaulty[row] = 1
		}
	}
	faultStarts := numeric.Range(len(isFaulty))
	for row := 1; row < len(isFaulty); row++ {
		if isFaulty[row-1] == 1 {
			faultStarts[row] = faultStarts[row-1]
		}
	}
	ranks, rowCounts := make(map[int]int, len(rows)), map[int]int{}
	for _, row := range rows {
		ranks[row] = rowCounts[faultStarts[row]]
		rowCounts[faultStarts[row]]++
	}
	slices.SortStableFunc(rows, func(a, b int) int { return ranks[a] - ranks[b] })
	return rows
}

func (page *scorePage) addSequences(data *dataset.Data, decisions detector.Decisions) {
	sequences := sortAnomalies(decisions)
	if len(sequences) == 0 {
		return
	}
	page.Sequences = &dataTable{Headings: []string{"rows", "p-value"},
		Caption: strconv.Itoa(len(sequences)) + " of " + plots.FormatCount(len(data.SequenceOffsets), "sequence", "sequences") + " are anomalous, in increasing order of p-value"}
	for _, sequence := range sequences[:min(len(sequences), maxListedAnomalies)] {
		rows := data.SequenceSpan(sequence)
		page.Sequences.Rows = append(page.Sequences.Rows,
			[]string{"sequence " + getSequenceID(data, sequence), strconv.Itoa(rows.To - rows.From), formatPValue(decisions.PValues[sequence])})
	}
}

// sortAnomalies returns the indices of the anomalies, in increasing order of p-value.
func sortAnomalies(decisions detector.Decisions) (indices []int) {
	for i, flag := range decisions.Flags {
		if flag == 1 {
			indices = append(indices, i)
		}
	}
	slices.SortStableFunc(indices, func(a, b int) int { return cmp.Compare(decisions.PValues[a], decisions.PValues[b]) })
	return indices
}

func formatPValue(p float64) string {
	if p < 1e-99 {
		return "< 1e-99"
	}
	return strconv.FormatFloat(p, 'g', 2, 64)
}

// listReasons describes the responsible cells of explanation.
func listReasons(names []string, data *dataset.Data, explanation detector.Explanation) (listed []reason) {
	cells := plots.ListResponsibleCells(explanation)
	for _, cell := range cells[:min(len(cells), maxListedReasons)] {
		value, cellReason := cell.Value, reason{Column: names[cell.Column]}
		symbols := data.GetStrings(cell.Column)
		switch {
		case math.IsNaN(value):
			cellReason.Value = "missing"
		case symbols != nil:
			cellReason.Value, cellReason.Expected = symbols[int(value)], cell.Mode
		default:
			cellReason.Value, cellReason.Detail = strconv.FormatFloat(value, 'g', 12, 64), "z\u00a0=\u00a0"+strconv.FormatFloat(cell.Z, 'f', 1, 64)
			cellReason.Expected, _ = formatWithUncertainty(cell.Expected, math.Abs((value-cell.Expected)/cell.Z), 2)
			if math.Abs(cell.Z) >= 1e5 {
				cellReason.Detail = "z\u00a0=\u00a0" + formatNumber(cell.Z)
			}
		}
		listed = append(listed, cellReason)
	}
	return listed
}
