package table

import (
	"cmp"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
	"latentd/internal/timestamp"
)

// resolveTimeColumn sets s.time, and s.extraEpochColumns if the model's columns are still to be chosen.
func (s *selector) resolveTimeColumn(selection *Selection) (err error) {
	if s.isNamed && len(s.columns) == len(s.input.Columns) && selection.time.columnNames == nil { // the model needs every column
		return nil
	}
	s.time, err = s.findAndParseTimes(selection)
	s.data.Notes = append(s.data.Notes, s.time.notes...)
	for column := 0; column < len(s.columns) && s.time.columns != nil && s.input.Columns == nil; column++ {
		if !slices.Contains(s.time.columns, column) && s.isEpochColumn(column, selection, false) {
			s.extraEpochColumns = append(s.extraEpochColumns, column)
		}
	}
	return err
}

// holdsTimes reports whether column holds timestamps, as text or as epochs beside the time column.
func (s *selector) holdsTimes(column int) bool {
	return slices.Contains(s.extraEpochColumns, column) || s.columns[column].containsTimes()
}

// orderByTime sets the times of the data, whose rows are grouped by sequence. If the model is ordered, it sorts each
// sequence by time.
func (s *selector) orderByTime() error {
	data := s.data
	keys, keyColumns := s.time.times, s.time.columns
	if keys == nil && s.input.Ordered {
		keys, keyColumns = s.findElapsedTimes()
	}
	if keys == nil {
		return nil
	}
	if s.input.Ordered {
		order := sortSequences(data, gatherTimes(keys, data.InputPositions))
		if order != nil && s.time.alternative != nil && !slices.Equal(order, sortSequences(data, gatherTimes(s.time.alternative, data.InputPositions))) {
			return apierror.InvalidField("time_format", "the dates in %s are valid both with the day first and with the month first, "+
				"and the order of the rows depends on which: set \"time_format\" to dmy, mdy or ymd", s.formatNames(keyColumns))
		}
		if order != nil {
			s.reorderRows(order)
			s.addNote("the rows are not in time order: they were read in the order of %s, and results are in input order", s.formatNames(keyColumns))
		}
	}
	if s.time.alternative != nil {
		s.addNote("the dates in %s are valid in more than one order, and were read as %s: set \"time_format\" to dmy, mdy or ymd",
			s.formatNames(keyColumns), s.time.order)
	}
	data.Times = gatherTimes(s.time.times, data.InputPositions)
	return nil
}

// findElapsedTimes returns the values, as seconds, of a numeric column that is named as a time, if they show that the
// rows are newest first or shuffled. Otherwise they may be a duration, or restart with each run, and it returns nil.
func (s *selector) findElapsedTimes() (times []int64, columns []int) {
	for column := 0; column < len(s.columns) && s.rowCount > 1; column++ {
		if s.isUsed[column] || s.detectRole(column) != timeRole && !s.isElapsedTime(column) || s.columns[column].containsTimes() {
			continue
		}
		times, _ = s.convertEpochs(column, time.Second)
		forwardCount, backwardCount := 0, 0
		grouped := gatherTimes(times, s.data.InputPositions)
		for sequence := range s.data.SequenceEnds() {
			span := s.data.SequenceSpan(sequence)
			forward, backward := timestamp.CountSteps(grouped[span.From:span.To])
			forwardCount, backwardCount = forwardCount+forward, backwardCount+backward
		}
		// Half of the steps of shuffled rows go back, and nearly all of those of reversed rows.
		if backwardCount > 4*forwardCount || 2*backwardCount > forwardCount && timestamp.IsEvenlySpaced(times) {
			return times, []int{column}
		}
	}
	return nil, nil
}

// gatherTimes returns times at positions, or times itself if either is nil.
func gatherTimes(times []int64, positions []int) []int64 {
	if times == nil || positions == nil {
		return times
	}
	return numeric.Gather(times, positions)
}

// sortSequences returns the permutation that sorts each sequence of data by times, or nil if all are sorted. Rows with
// equal times stay in input order, and a row without a time stays after the row that precedes it.
func sortSequences(data *dataset.Data, times []int64) (order []int) {
	type entry struct {
		time int64
		row  int
	}
	var entries []entry
	for sequence := range max(1, len(data.SequenceOffsets)) {
		span := data.SequenceSpan(sequence)
		_, backwardCount := timestamp.CountSteps(times[span.From:span.To])
		if backwardCount == 0 {
			continue
		}
		for row := len(order); row < len(times); row++ {
			order = append(slices.Grow(order, len(times)-row), row)
		}
		entries = slices.Grow(entries[:0], span.To-span.From)
		for row, key := span.From, int64(timestamp.Missing); row < span.To; row++ {
			if times[row] != timestamp.Missing {
				key = times[row]
			}
			entries = append(entries, entry{key, row})
		}
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.time, b.time), a.row-b.row) })
		for i, sorted := range entries {
			order[span.From+i] = sorted.row
		}
	}
	return order
}

// reorderRows replaces row i of the data by its row order[i].
func (s *selector) reorderRows(order []int) {
	data := s.data
	for i, values := range data.Values {
		data.Values[i] = numeric.Gather(values, order)
	}
	if data.Weights != nil {
		data.Weights = numeric.Gather(data.Weights, order)
	}
	if data.InputPositions != nil {
		order = numeric.Gather(data.InputPositions, order)
	}
	data.InputPositions = order
}

// describeTimes completes the schema of training data with the format, zone and sampling interval of its times. Other
// data gets the model's schema, so that the model's interval defines its gaps.
func (s *selector) describeTimes() {
	data := s.data
	if data.Times == nil {
		return
	}
	if !s.input.IsTraining {
		data.Schema = s.input.Schema
		return
	}
	if data.Schema == nil {
		data.Schema = new(dataset.Schema)
	}
	data.Schema.TimeFormat, data.Schema.Timezone = s.time.format, s.time.timezone
	data.Schema.SamplingInterval = timestamp.EstimateSequenceInterval(data.Times, data.SequenceEnds())
	s.noteRepeatedTimes()
	gapCount := data.CountGaps()
	if gapCount > 0 && s.input.RestartsAtGaps() {
		data.Notes = append(data.Notes, timestamp.DescribeGaps(gapCount, data.Schema.SamplingInterval))
	}
}

// noteRepeatedTimes adds a note if an unused category column may name several series that share their times, which the
// model would pool.
func (s *selector) noteRepeatedTimes() {
	if s.sequenceColumn != noIndex || s.sequenceEnds != nil || s.input.Type == dataset.Symbols || s.data.Symbols != nil {
		return
	}
	nameColumns := filterColumns(numeric.Range(len(s.columns)), func(column int) bool {
		return !s.isUsed[column] && s.detectRole(column) == valueRole && s.isCategory(column) && !s.columns[column].isConstant()
	})
	if len(nameColumns) == 0 {
		return
	}
	distinctCount := timestamp.CountDistinct(s.data.Times)
	if distinctCount > 1 && 3*distinctCount <= 2*s.rowCount {
		s.addNote("%s share %s, and were read as one series: if %s names several, set \"sequence_column\", or \"name_column\" "+
			"and \"value_column\"", formatCount(s.rowCount, "row"), formatCount(distinctCount, "time"), s.formatName(nameColumns[0]))
	}
}
