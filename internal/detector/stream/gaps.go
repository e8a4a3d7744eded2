package stream

import (
	"latentd/internal/dataset"
	"latentd/internal/timestamp"
)

// resetAtGap discards what must not reach across a gap in time: the history rows and the window.
func (s *Stream) resetAtGap() { s.Rows, s.WindowScores, s.Phase = nil, nil, 0 }

// ApplyWindowBetweenGaps calls ApplyWindow on scores, which belong to the given rows of one sequence of data. The lags
// and the window restart after each gap.
func (s *Stream) ApplyWindowBetweenGaps(scores []float64, data *dataset.Data, rows dataset.Span, missingLags, lags, window int) {
	for run := range data.SplitAtGaps(rows) {
		if run.From > rows.From {
			s.WindowScores, s.Phase, missingLags = nil, 0, lags
		}
		s.ApplyWindow(scores[run.From-rows.From:run.To-rows.From], missingLags, window)
	}
}

// resetStreamsAtGaps resets each stream whose first row in the data follows a gap, and notes these gaps and those within
// the data.
func (s *Session) resetStreamsAtGaps() {
	interval := s.data.GapInterval()
	if interval == 0 || !s.spec.RestartsAtGaps() {
		return
	}
	gapCount := s.data.CountGaps()
	for i, stream := range s.Streams {
		if stream.hasLastTime && timestamp.IsGap(stream.lastTime, s.data.Times[s.data.SequenceSpan(i).From], interval) {
			stream.resetAtGap()
			gapCount++
		}
	}
	if gapCount > 0 {
		s.Notes = append(s.Notes, timestamp.DescribeGaps(gapCount, interval))
	}
}

// recordLastTime stores the time of the last of rows in stream, for finding a gap before the next call's rows.
func (s *Session) recordLastTime(stream *Stream, rows dataset.Span) {
	stream.hasLastTime = s.data.GapInterval() > 0 && s.spec.RestartsAtGaps()
	if stream.hasLastTime {
		stream.lastTime = s.data.Times[rows.To-1]
	}
}
