package evaluation

import (
	"math"
	"slices"
	"sort"

	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
)

// Detection compares incidents with events. An event is a run of anomalous rows in one sequence, up to the next normal row.
type Detection struct {
	// DetectedCount counts the events that an incident overlaps. FalseIncidentCount counts the incidents that overlap a
	// normal row and no event.
	EventCount, DetectedCount, FalseIncidentCount int
	// MedianDelay is the median, over the detected events, of the rows from the first until such an incident opened.
	MedianDelay float64
}

// MatchIncidents returns the Detection of incidents, all of which start in data. labels has one element per row.
func MatchIncidents(data *dataset.Data, labels []float64, incidents []incident.Incident) Detection {
	events := findEvents(data, labels)
	d, delays := Detection{EventCount: len(events), MedianDelay: math.NaN()}, slices.Repeat([]float64{math.Inf(1)}, len(events))
	for _, reported := range incidents {
		first := sort.Search(len(events), func(i int) bool { return events[i].To > reported.Start.Row })
		next := first
		for ; next < len(events) && events[next].From <= reported.End.Row; next++ {
			delays[next] = min(delays[next], float64(max(0, reported.Opened.Row-events[next].From)))
		}
		if next == first && slices.Contains(labels[reported.Start.Row:reported.End.Row+1], 0) {
			d.FalseIncidentCount++
		}
	}
	delays = slices.DeleteFunc(delays, func(delay float64) bool { return math.IsInf(delay, 1) })
	slices.Sort(delays)
	d.DetectedCount = len(delays)
	if len(delays) > 0 {
		d.MedianDelay = (delays[(len(delays)-1)/2] + delays[len(delays)/2]) / 2
	}
	return d
}

func findEvents(data *dataset.Data, labels []float64) (events []dataset.Span) {
	for sequence := range data.SequenceEnds() {
		rows, isOpen := data.SequenceSpan(sequence), false
		for row := rows.From; row < rows.To; row++ {
			switch {
			case labels[row] == 0:
				isOpen = false
			case labels[row] == 1 && isOpen:
				events[len(events)-1].To = row + 1
			case labels[row] == 1:
				events, isOpen = append(events, dataset.Span{From: row, To: row + 1}), true
			}
		}
	}
	return events
}

// LabelSequences returns the largest label of the rows of each sequence, and whether no sequence has both labels.
func LabelSequences(data *dataset.Data, rowLabels []float64) (labels []float64, areUniform bool) {
	labels, areUniform = slices.Repeat([]float64{math.NaN()}, len(data.SequenceEnds())), true
	for sequence := range labels {
		rows := data.SequenceSpan(sequence)
		hasNormal, hasAnomalous := slices.Contains(rowLabels[rows.From:rows.To], 0), slices.Contains(rowLabels[rows.From:rows.To], 1)
		areUniform = areUniform && (!hasNormal || !hasAnomalous)
		if hasAnomalous {
			labels[sequence] = 1
		} else if hasNormal {
			labels[sequence] = 0
		}
	}
	return labels, areUniform
}
