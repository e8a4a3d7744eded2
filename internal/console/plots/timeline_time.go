package plots

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"latentd/internal/dataset"
	"latentd/internal/timestamp"
)

// newTimeAxis returns the horizontal axis of the visible rows. It has times or row labels if those rows are of one sequence.
func (d *drawing) newTimeAxis() axis {
	rows := d.visibleRows
	timeAxis := axis{label: "row", interval: interval{float64(rows.From) - 0.5, float64(rows.To) - 0.5}, isInteger: true}
	sequence, _ := slices.BinarySearch(d.Data.SequenceEnds(), rows.From+1)
	if d.Data.SequenceEnds()[sequence] < rows.To {
		timeAxis.label = "row, one sequence after another"
		return timeAxis
	}
	if d.Data.RowLabels != nil {
		timeAxis.label, timeAxis.name = "time", func(position float64) string { return FormatRowLabel(d.Data, int(position)) }
	}
	if d.Data.Times == nil || d.Data.RowLabels == nil {
		return timeAxis
	}
	times, location := d.Data.Times[rows.From:rows.To], time.UTC
	if hasDate, _ := timestamp.Classify([]byte(FormatRowLabel(d.Data, rows.From))); !hasDate || !slices.IsSorted(times) || slices.Contains(times, timestamp.Missing) {
		return timeAxis
	}
	if d.Data.Schema != nil {
		zone, _ := timestamp.LoadLocation(d.Data.Schema.Timezone)
		location = cmp.Or(zone, location)
	}
	timeAxis.label = "time, from " + time.Unix(0, times[0]).In(location).Format("2006-01-02 15:04 MST")
	timeAxis.listCustomTicks = func(length vg.Length) []plot.Tick {
		const tickSpacing = 64 // fits a label such as "Mar 2026"
		return listCalendarTicks(times, rows.From, location, max(int(length/tickSpacing), 2))
	}
	return timeAxis
}

// FormatRowLabel returns the label of a row, or its time in UTC if the label is an epoch. data must have RowLabels.
func FormatRowLabel(data *dataset.Data, row int) string {
	label := data.RowLabels[data.GetInputRow(row)]
	number, err := strconv.ParseFloat(label, 64)
	if err != nil || timestamp.InferEpochUnit(number) == 0 || data.Times == nil || data.Times[row] == timestamp.Missing {
		return label
	}
	return time.Unix(0, data.Times[row]).UTC().Format(time.DateTime)
}

// markGaps adds a dashed vertical line to p at each gap in time.
func (d *drawing) markGaps(p *panel) {
	const maxMarkedGaps = 60 // more lines would hide the data
	gapCount := d.Data.CountGaps()
	if gapCount == 0 || gapCount > maxMarkedGaps {
		return
	}
	d.addNote("Dashed vertical lines mark gaps in time.")
	p.add(func(s surface) {
		for sequence := range d.Data.SequenceEnds() {
			rows := d.Data.SequenceSpan(sequence)
			for run := range d.Data.SplitAtGaps(rows) {
				if run.From > rows.From {
					s.drawVerticalLine(float64(run.From)-0.5, newDashedStyle(grey, 0.5))
				}
			}
		}
	})
}
