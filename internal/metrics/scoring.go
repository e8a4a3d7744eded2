package metrics

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"latentd/internal/catalog"
)

const (
	// maxScoredModels bounds the "model" label. Further models are counted under otherModels.
	maxScoredModels = 1000
	// No stored name can begin with an underscore.
	inlineModel, otherModels = "inline", "_other"
)

// pValueBounds are the histogram's upper bounds. On normal data, the fraction of p-values up to each bound is at most that bound.
var pValueBounds = [...]float64{1e-6, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1}

// bucketLowerBounds holds at index i the lowest bucket index of any p-value with ⌊255p⌋ = i, where a linear search starts.
var bucketLowerBounds = func() (buckets [256]uint8) {
	for i := range buckets {
		bucket, _ := slices.BinarySearch(pValueBounds[:], (float64(i)-1e-9)/255)
		buckets[i] = uint8(bucket)
	}
	return buckets
}()

func newModelDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"model"}, nil)
}

// resultDescs describes the counters of one resultCounts.
type resultDescs struct{ scored, anomalous, expected *prometheus.Desc }

var (
	rowDescs = resultDescs{
		scored:    newModelDesc("latentd_scored_rows_total", "Rows that got a p-value, or a density in a call that computes no p-values."),
		anomalous: newModelDesc("latentd_anomalies_total", "Rows with a p-value of at most the call's false_alarm_rate."),
		expected:  newModelDesc("latentd_expected_anomalies_total", "Sum of false_alarm_rate over the rows that got a p-value."),
	}
	sequenceDescs = resultDescs{
		scored:    newModelDesc("latentd_scored_sequences_total", "Sequences that got a p-value and were not already anomalous."),
		anomalous: newModelDesc("latentd_anomalous_sequences_total", "Scored sequences with a p-value of at most the call's false_alarm_rate."),
		expected:  newModelDesc("latentd_expected_anomalous_sequences_total", "Sum of false_alarm_rate over the scored sequences."),
	}
	unscoredRowsDesc = newModelDesc("latentd_unscored_rows_total", "Rows whose requested p-value is null.")
	pValueDesc       = newModelDesc("latentd_p_value", "P-values of scored rows: uniform on normal data, or larger if scores are tied.")
	windowDesc       = newModelDesc("latentd_scoring_window_rows", "Row scores that one p-value averaged in the latest score call.")
	startTimeDesc    = newModelDesc("latentd_scoring_start_time_seconds", "Unix time at which the model's scoring counters started from 0.")
)

// Scoring collects the scoring metrics. It aggregates a call's rows locally and adds them under one lock, because
// a prometheus.Histogram would need atomic operations for each row.
type Scoring struct {
	totalsByModel sync.Map // of *scoreTotals
	modelCount    atomic.Int64
}

type scoreTotals struct {
	startTime time.Time

	mutex sync.Mutex
	scoreCounts
}

type scoreCounts struct {
	rows, sequences resultCounts
	unscoredRows    uint64
	pValues         pValueHistogram
	window          int
}

// resultCounts counts the results of rows or of sequences.
type resultCounts struct {
	scored, anomalous uint64
	// expected is the sum of the false alarm rates, which bounds the mean of anomalous on normal data.
	expected float64
}

// countResults ignores the pValues that are NaN.
func countResults(pValues []float64, falseAlarmRate float64) (counts resultCounts) {
	for _, p := range pValues {
		if !math.IsNaN(p) {
			counts.scored++
		}
		if p <= falseAlarmRate {
			counts.anomalous++
		}
	}
	counts.expected = falseAlarmRate * float64(counts.scored)
	return counts
}

func (c *resultCounts) add(other resultCounts) {
	c.scored += other.scored
	c.anomalous += other.anomalous
	c.expected += other.expected
}

func (c *resultCounts) collect(samples chan<- prometheus.Metric, descs resultDescs, model string) {
	samples <- prometheus.MustNewConstMetric(descs.scored, prometheus.CounterValue, float64(c.scored), model)
	samples <- prometheus.MustNewConstMetric(descs.anomalous, prometheus.CounterValue, float64(c.anomalous), model)
	samples <- prometheus.MustNewConstMetric(descs.expected, prometheus.CounterValue, c.expected, model)
}

// pValueHistogram has one bucket, not cumulative, for each of pValueBounds.
type pValueHistogram struct {
	buckets [len(pValueBounds)]uint64
	sum     float64
}

// newPValueHistogram ignores the pValues that are NaN.
func newPValueHistogram(pValues []float64) (histogram pValueHistogram) {
	for _, p := range pValues {
		if math.IsNaN(p) {
			continue
		}
		bucket := int(bucketLowerBounds[uint8(255*p)])
		for bucket < len(pValueBounds)-1 && p > pValueBounds[bucket] {
			bucket++
		}
		histogram.buckets[bucket]++
		histogram.sum += p
	}
	return histogram
}

func (h *pValueHistogram) add(other *pValueHistogram) {
	h.sum += other.sum
	for i, count := range &other.buckets {
		h.buckets[i] += count
	}
}

func (h *pValueHistogram) collect(samples chan<- prometheus.Metric, model string) {
	cumulativeCounts, total := map[float64]uint64{}, uint64(0)
	for i, count := range &h.buckets {
		total += count
		cumulativeCounts[pValueBounds[i]] = total
	}
	samples <- prometheus.MustNewConstHistogram(pValueDesc, total, h.sum, cumulativeCounts, model)
}

// Observe records the results of a score call. It does nothing if scored is nil.
func (s *Scoring) Observe(scored *catalog.ScoreMetrics) {
	if scored == nil {
		return
	}
	rows := countResults(scored.PValues, scored.FalseAlarmRate)
	if scored.PValues == nil { // the call computed only densities
		rows.scored = uint64(scored.RowCount)
	}
	sequences := countResults(scored.SequencePValues, scored.FalseAlarmRate)
	histogram := newPValueHistogram(scored.PValues)

	totals := s.getOrCreateTotals(scored.Model)
	totals.mutex.Lock()
	defer totals.mutex.Unlock()
	totals.rows.add(rows)
	totals.sequences.add(sequences)
	totals.unscoredRows += uint64(scored.RowCount) - rows.scored
	totals.pValues.add(&histogram)
	totals.window = scored.Window
}

func (s *Scoring) getOrCreateTotals(name string) *scoreTotals {
	if name == "" {
		name = inlineModel
	}
	totals, exists := s.totalsByModel.Load(name)
	if !exists {
		if name != inlineModel && s.modelCount.Load() >= maxScoredModels {
			name = otherModels
		}
		if totals, exists = s.totalsByModel.LoadOrStore(name, &scoreTotals{startTime: time.Now()}); !exists {
			s.modelCount.Add(1)
		}
	}
	return totals.(*scoreTotals)
}

// DeleteModel removes the series of a deleted model.
func (s *Scoring) DeleteModel(name string) {
	if _, exists := s.totalsByModel.LoadAndDelete(name); exists {
		s.modelCount.Add(-1)
	}
}

// Describe implements prometheus.Collector.
func (*Scoring) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		rowDescs.scored, rowDescs.anomalous, rowDescs.expected, sequenceDescs.scored, sequenceDescs.anomalous, sequenceDescs.expected,
		unscoredRowsDesc, pValueDesc, windowDesc, startTimeDesc,
	} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (s *Scoring) Collect(samples chan<- prometheus.Metric) {
	for key, value := range s.totalsByModel.Range {
		name, totals := key.(string), value.(*scoreTotals)
		totals.mutex.Lock()
		counts := totals.scoreCounts
		totals.mutex.Unlock()
		counts.rows.collect(samples, rowDescs, name)
		counts.sequences.collect(samples, sequenceDescs, name)
		counts.pValues.collect(samples, name)
		samples <- prometheus.MustNewConstMetric(unscoredRowsDesc, prometheus.CounterValue, float64(counts.unscoredRows), name)
		samples <- prometheus.MustNewConstMetric(windowDesc, prometheus.GaugeValue, float64(max(1, counts.window)), name)
		samples <- prometheus.MustNewConstMetric(startTimeDesc, prometheus.GaugeValue, float64(totals.startTime.UnixMicro())/1e6, name)
	}
}
