package series_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models/modeltest"
)

// source returns the reading of a row. It is called for consecutive rows.
type source func(row int) float64

const (
	interval   = 5 * time.Minute
	rowsPerDay = 288
	// firstTime is a Monday at midnight.
	firstTime = 1772409600 * int64(time.Second)
)

func newNoise(seed uint64) source {
	random := rand.New(rand.NewPCG(seed, 1))
	return func(int) float64 { return random.NormFloat64() }
}

func newAutoregression(seed uint64, coefficient float64) source {
	noise, value := newNoise(seed), 0.0
	return func(row int) float64 {
		value = coefficient*value + noise(row)
		return value
	}
}

// newTraffic returns a drifting daily cycle with unit noise, which is lowest at 3:00.
func newTraffic(seed uint64) source {
	noise := newNoise(seed)
	return func(row int) float64 {
		return 100 + 0.004*float64(row) - 20*math.Cos(2*math.Pi*(float64(row)/rowsPerDay-0.125)) + noise(row)
	}
}

// addOffset adds offset to the rows from up to to.
func addOffset(s source, from, to int, offset float64) source {
	return func(row int) float64 {
		if row >= from && row < to {
			return s(row) + offset
		}
		return s(row)
	}
}

// simulate returns rowCount timed rows with a column for each source.
func simulate(rowCount int, sources ...source) *dataset.Data {
	data := &dataset.Data{Values: make([][]float64, len(sources)), Schema: &dataset.Schema{SamplingInterval: interval}}
	for row := range rowCount {
		data.Times = append(data.Times, firstTime+int64(row)*int64(interval))
		for j, s := range sources {
			data.Values[j] = append(data.Values[j], s(row))
		}
	}
	return data
}

func sliceRows(data *dataset.Data, from, to int) *dataset.Data {
	sliced := &dataset.Data{Schema: data.Schema}
	for _, column := range data.Values {
		sliced.Values = append(sliced.Values, column[from:to])
	}
	if data.Times != nil {
		sliced.Times = data.Times[from:to]
	}
	return sliced
}

var defaultOptions = detector.ScoreOptions{FalseAlarmRate: 0.01, Incidents: true, Band: true}

func score(t testing.TB, document *catalog.Document, data *dataset.Data, state string) detector.Result {
	t.Helper()
	return modeltest.Must(document.Score(t.Context(), data, state, defaultOptions))
}

// fitAndScore fits the first trainingRows rows of data, and scores the others.
func fitAndScore(t testing.TB, data *dataset.Data, trainingRows int) detector.Result {
	t.Helper()
	document, _ := catalogtest.Fit(t, "auto", `"ordered": true`, sliceRows(data, 0, trainingRows))
	return score(t, document, sliceRows(data, trainingRows, data.RowCount()), "")
}

// measureFlagRate returns the fraction of the rows from up to to that are flagged.
func measureFlagRate(result detector.Result, from, to int) (rate float64) {
	for _, flag := range result.Rows.Flags[from:to] {
		rate += flag / float64(to-from)
	}
	return rate
}
