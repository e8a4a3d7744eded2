package series

import (
	"context"
	"math"

	"latentd/internal/parallel"
)

// calibrate fits the views to the features of the recent training rows, and the initial distributions to their held-out
// distances.
func (m *Model) calibrate(ctx context.Context, fits []*columnFit) error {
	distances := make([][]float64, len(m.Views))
	err := parallel.For(ctx, len(m.Views), func(i int) error {
		v := &m.Views[i]
		if v.Smoothing != nil {
			return nil
		}
		distances[i] = v.fit(gatherFeature(fits, v.Feature))
		m.initial.distributions[i].fit(v, distances[i])
		if i+1 < len(m.Views) && m.Views[i+1].Smoothing != nil {
			distances[i+1] = m.Views[i+1].Smoothing.fit(distances[i])
			m.initial.distributions[i+1].fit(&m.Views[i+1], distances[i+1])
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	surprisals := make([]float64, len(distances[0]))
	for row := range surprisals {
		var combination combination
		for i := range m.Views {
			distance := distances[i][row]
			combination.add(i, m.Views[i].Weight*m.initial.distributions[i].computeSurprisal(&m.Views[i], distance, findPosition(distance)))
		}
		surprisals[row] = combination.getSurprisal()
	}
	m.initial.distributions[len(m.Views)].fit(&combinedView, surprisals)
	return nil
}

// gatherFeature returns a feature of each recent row that has one, or a single row of zeros if there is no such row.
func gatherFeature(fits []*columnFit, feature int) (rows [][]float64) {
	rowCount := len(fits[0].features[feature])
	cells := make([]float64, (rowCount+1)*len(fits))
	for i := range rowCount {
		row, isEmpty := cells[:len(fits):len(fits)], true
		for j, fit := range fits {
			row[j] = fit.features[feature][i]
			isEmpty = isEmpty && math.IsNaN(row[j])
		}
		if !isEmpty {
			rows, cells = append(rows, row), cells[len(fits):]
		}
	}
	if rows == nil {
		return [][]float64{make([]float64, len(fits))}
	}
	return rows
}

// fit adds distances to an empty distribution. Consecutive outliers count as one, as they do in a stream.
func (d *distribution) fit(v *view, distances []float64) {
	var counts [binCount]float32
	for _, distance := range distances {
		counts[int(findPosition(distance))]++
	}
	d.add(&counts, 0)
	d.fitTail(v)
	clear(counts[d.tail.outlierBin:])
	peakBin, quietRowCount := 0, 0
	for i, distance := range distances {
		quietRowCount++
		bin := int(findPosition(distance))
		if bin >= d.tail.outlierBin {
			peakBin, quietRowCount = max(peakBin, bin), 0
		}
		if peakBin > 0 && (quietRowCount == excursionQuietRows || i == len(distances)-1) {
			counts[peakBin]++
			peakBin = 0
		}
	}
	d.add(&counts, 0)
	d.fitTail(v)
}

// fit estimates the parameters of v from rows, in which NaN is missing, and returns their held-out distances.
func (v *view) fit(rows [][]float64) []float64 {
	const originQuantile = 0.25
	missing := make([][]int, len(rows))
	for i, row := range rows {
		for j, value := range row {
			if math.IsNaN(value) {
				row[j], missing[i] = 0, append(missing[i], j)
			}
		}
	}
	var distances []float64
	dim := len(rows[0])
	if v.Sign == 0 && dim > 1 && dim <= maxWhitenedColumns {
		distances = v.fitCovariance(rows, missing)
	} else {
		distances = v.measureRows(nil, rows, missing)
	}
	v.Origin = getQuantile(sortSample(distances), originQuantile)
	for i := range distances {
		distances[i] = max(0, distances[i]-v.Origin)
	}
	return distances
}

// measureRows appends the distance of each of rows.
func (v *view) measureRows(distances []float64, rows [][]float64, missing [][]int) []float64 {
	var workspace viewWorkspace
	for i, row := range rows {
		distances = append(distances, v.convertToDistance(v.measure(row, missing[i], &workspace), len(missing[i])))
	}
	return distances
}
