package series_test

import (
	"fmt"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/detector"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
)

func BenchmarkScore(b *testing.B) {
	const trainingRows, testRows = 3000, 20_000
	options := detector.ScoreOptions{Fields: models.FieldMask{"anomaly"}, FalseAlarmRate: 0.01, Incidents: true}
	for _, columnCount := range []uint64{1, 10} {
		b.Run(fmt.Sprint(columnCount, " columns"), func(b *testing.B) {
			var sources []source
			for seed := range columnCount {
				sources = append(sources, newTraffic(seed))
			}
			data := simulate(trainingRows+testRows, sources...)
			document, _ := catalogtest.Fit(b, "auto", "", sliceRows(data, 0, trainingRows))
			for b.Loop() {
				modeltest.Must(document.Score(b.Context(), sliceRows(data, trainingRows, data.RowCount()), "", options))
			}
			b.ReportMetric(float64(b.N)*testRows*float64(columnCount)/b.Elapsed().Seconds(), "values/s")
		})
	}
}

// BenchmarkScoreOneRow measures what a monitor does for each observation.
func BenchmarkScoreOneRow(b *testing.B) {
	const trainingRows = 1000
	fitted, _ := catalogtest.Fit(b, "auto", "", simulate(trainingRows, newNoise(1)))
	document, s := fitted.DetachState()
	options := detector.ScoreOptions{Fields: models.FieldMask{"anomaly", "stream_state"}, FalseAlarmRate: 0.01, Incidents: true}
	noise, streams := newNoise(2), []*stream.Stream{s}
	data := sliceRows(simulate(trainingRows, noise), trainingRows-1, trainingRows)
	b.ReportAllocs()
	for b.Loop() {
		data.Values[0][0], data.Times[0] = noise(0), data.Times[0]+int64(interval)
		modeltest.Must(document.ScoreStreams(b.Context(), data, streams, options))
	}
}
