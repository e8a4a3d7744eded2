package table

import (
	"cmp"
	"slices"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/numeric"
	"latentd/internal/timestamp"
)

// keyAligner merges the keys of a table in long format whose times differ only in their text, or by jitter.
type keyAligner struct {
	keys rowGroups
	// times and sequences hold the time and the sequence of each key. order sorts the keys that have a time by both.
	times     []int64
	sequences []int32
	order     []int32
}

func estimateAlignmentBytes(keys rowGroups) int64 {
	const bytesPerKey, bytesPerRow = 48, 8
	return int64(bytesPerKey*len(keys.firstRows) + bytesPerRow*len(keys.codes))
}

// alignKeys merges the keys of layout that belong in one wide row. series groups the rows by the name of their series.
func (r *reshaper) alignKeys(layout *longLayout, series rowGroups) error {
	keyCount := len(layout.keys.firstRows)
	if layout.timeColumnCount == 0 || keyCount == 1 || keyCount*len(series.firstRows) <= r.rowCount { // every key has every name
		return nil
	}
	if err := r.reserve(estimateAlignmentBytes(layout.keys)); err != nil {
		return err
	}
	a := keyAligner{keys: layout.keys, times: r.parseWallClockTimes(layout), sequences: make([]int32, keyCount)}
	if a.times == nil {
		return nil
	}
	if len(layout.keyColumns) > layout.timeColumnCount || r.sequenceEnds != nil {
		sequences, err := r.groupKeys(layout.keyColumns[layout.timeColumnCount:])
		if err != nil {
			return err
		}
		for key, row := range a.keys.firstRows {
			a.sequences[key] = sequences.codes[row]
		}
	}
	layout.keys, layout.maxJitter = a.joinScans(series, r.input.Schema)
	return nil
}

// joinScans returns the rows grouped by scan, and the largest difference between the times of one scan. schema, which may
// be nil, gives the sampling interval if series does not. It overwrites a.keys.
func (a *keyAligner) joinScans(series rowGroups, schema *dataset.Schema) (scans rowGroups, maxSpread time.Duration) {
	a.sortKeys()
	interval := a.estimateSeriesInterval(series)
	if interval == 0 && schema != nil {
		interval = schema.SamplingInterval
	}
	clusters, maxSpread, isSeparated := a.clusterKeys(interval / 2)
	if !isSeparated {
		clusters, maxSpread, _ = a.clusterKeys(0)
	}
	return a.mergeKeys(clusters), maxSpread
}

// parseWallClockTimes returns the time of each key of layout, or nil if they are invalid or not timestamps. Clock changes
// are not resolved, because the order of the keys is not that of any one series.
func (r *reshaper) parseWallClockTimes(layout *longLayout) []int64 {
	keys := pivot{source: r.Table, keyColumns: layout.keyColumns[:layout.timeColumnCount]}.gatherKeys(layout.keys.firstRows)
	s, options := selector{Table: keys, input: r.input, missing: r.missing, sequenceColumn: noIndex}, r.selection.time
	options.keepsWallClock = true
	parsed, err := s.parseTimeColumns(numeric.Range(layout.timeColumnCount), &options)
	if err != nil {
		return nil
	}
	return parsed.times
}

func (a *keyAligner) compareKeys(key, other int32) int {
	return cmp.Or(cmp.Compare(a.sequences[key], a.sequences[other]), cmp.Compare(a.times[key], a.times[other]))
}

func (a *keyAligner) sortKeys() {
	a.order = make([]int32, 0, len(a.times))
	for key, instant := range a.times {
		if instant != timestamp.Missing {
			a.order = append(a.order, int32(key))
		}
	}
	slices.SortFunc(a.order, a.compareKeys)
}

// estimateSeriesInterval returns the median step between the times of one series, or 0 if no series has two times. It
// reads the earliest keys of a long table.
func (a *keyAligner) estimateSeriesInterval(series rowGroups) time.Duration {
	const minSampleKeys, sampleKeysPerSeries = 4096, 8
	lastKey := int32(0)
	if len(a.order) > 0 {
		lastKey = a.order[min(len(a.order), max(minSampleKeys, sampleKeysPerSeries*len(series.firstRows)))-1]
	}
	var rows []int32
	for row, key := range a.keys.codes {
		if a.times[key] != timestamp.Missing && a.compareKeys(key, lastKey) <= 0 {
			rows = append(rows, int32(row))
		}
	}
	slices.SortFunc(rows, func(row, other int32) int {
		return cmp.Or(cmp.Compare(series.codes[row], series.codes[other]), a.compareKeys(a.keys.codes[row], a.keys.codes[other]))
	})
	times := make([]int64, 0, len(rows))
	for i, row := range rows {
		key := a.keys.codes[row]
		if i > 0 && (series.codes[row] != series.codes[rows[i-1]] || a.sequences[key] != a.sequences[a.keys.codes[rows[i-1]]]) {
			times = append(times, timestamp.Missing) // there is no step from one series to the next
		}
		times = append(times, a.times[key])
	}
	return timestamp.EstimateInterval(times)
}

// clusterKeys maps each key to the first key of its cluster, in which the times are equal or less than window after the
// first. maxSpread is the largest difference within a cluster. isSeparated reports whether the clusters are scans of one
// clock: nearly all of those with several times are followed by a gap of over twice their spread. Readings at independent
// times fail that in about half of the clusters.
func (a *keyAligner) clusterKeys(window time.Duration) (clusters []int32, maxSpread time.Duration, isSeparated bool) {
	const maxUnseparatedFraction = 0.1
	clusters = make([]int32, len(a.times))
	for key := range clusters {
		clusters[key] = int32(key)
	}
	spreadCount, unseparatedCount := 0, 0
	for remaining := a.order; len(remaining) > 0; {
		first, spread, isCrowded := remaining[0], time.Duration(0), false
		for ; len(remaining) > 0 && a.sequences[remaining[0]] == a.sequences[first]; remaining = remaining[1:] {
			offset := time.Duration(a.times[remaining[0]] - a.times[first])
			if offset > 0 && offset >= window {
				isCrowded = (offset-spread)/2 <= spread
				break
			}
			clusters[remaining[0]], spread = first, offset
		}
		if spread > 0 {
			spreadCount, maxSpread = spreadCount+1, max(maxSpread, spread)
		}
		if spread > 0 && isCrowded {
			unseparatedCount++
		}
	}
	return clusters, maxSpread, float64(unseparatedCount) <= maxUnseparatedFraction*float64(spreadCount)
}

// mergeKeys returns the groups of rows with one of clusters each. It overwrites a.keys.
func (a *keyAligner) mergeKeys(clusters []int32) rowGroups {
	merged := rowGroups{codes: a.keys.codes, firstRows: a.keys.firstRows[:0]}
	codes := slices.Repeat([]int32{noIndex}, len(clusters))
	for row, key := range a.keys.codes {
		cluster := clusters[key]
		if codes[cluster] == noIndex {
			codes[cluster], merged.firstRows = int32(len(merged.firstRows)), append(merged.firstRows, int32(row))
		}
		merged.codes[row] = codes[cluster]
	}
	return merged
}
