package events

import (
	"bytes"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/fields"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// newSequences returns the data of lines of symbols, in which "?" is a missing value.
func newSequences(lines ...string) *dataset.Data {
	tokens := strings.Fields(strings.Join(lines, " "))
	data := &dataset.Data{Values: make([][]float64, 1), Symbols: slices.Compact(slices.Sorted(slices.Values(tokens)))}
	for _, line := range lines {
		for token := range strings.FieldsSeq(line) {
			index, _ := slices.BinarySearch(data.Symbols, token)
			data.Values[0] = append(data.Values[0], float64(index))
			if token == "?" {
				data.Values[0][data.RowCount()-1] = math.NaN()
			}
		}
		data.SequenceOffsets = append(data.SequenceOffsets, data.RowCount())
	}
	return data
}

func newStream(line string) *dataset.Data {
	data := newSequences(line)
	data.SequenceOffsets = nil
	return data
}

// generateSessions returns sessions in which each open has a close, with random numbers of reads and writes.
func generateSessions(count int, seed uint64) (lines []string) {
	random := numeric.NewRandom(seed, 0)
	for range count {
		fileCount := 1 + random.IntN(3)
		line := "login " + strings.Repeat("open ", fileCount) + "lock "
		for random.Float64() < 0.85 {
			line += []string{"read ", "write "}[random.IntN(2)]
		}
		lines = append(lines, line+"unlock "+strings.Repeat("close ", fileCount)+"logout")
	}
	return lines
}

// generateStream returns count requests, each of which is retried with a probability of 0.3.
func generateStream(count int, random *rand.Rand) string {
	var text strings.Builder
	for range count {
		text.WriteString("get" + strconv.Itoa(random.IntN(8)) + " ")
		for random.Float64() < 0.3 {
			text.WriteString("retry ")
		}
		text.WriteString("done ")
	}
	return text.String()
}

func fitModel(t *testing.T, data *dataset.Data) *Model {
	t.Helper()
	if err := Check(data); err != nil {
		t.Fatal(err)
	}
	m, _, err := Fit(t.Context(), data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func scoreData(t *testing.T, m *Model, data *dataset.Data, state string) detector.Result {
	d := &detector.Detector{Model: m, Window: 1, Fingerprint: func() uint64 { return 1 }}
	return modeltest.Must(d.Score(t.Context(), data, state, detector.ScoreOptions{FalseAlarmRate: 0.01, Incidents: true}))
}

func TestTrigramProbabilities(t *testing.T) {
	m := fitModel(t, newStream("a b a b a c a b a b a"))
	a, b, c := firstSymbol, firstSymbol+1, firstSymbol+2
	// There are 11 events, 4 of them b. a precedes b 4 times and c once, and "b a" precedes b twice and c once.
	unigram := 4 / 11.5
	bigram := (4 + 2*unigram) / (5 + 2)
	for p, want := range map[prefix]float64{{unknown, unknown}: unigram, {unknown, a}: bigram, {a, a}: bigram, {b, a}: (2 + 2*bigram) / (3 + 2)} {
		got, _ := m.trigrams.computeProbability(transition{p, b})
		modeltest.AssertNear(t, "P(b)", got, want, 1e-15)
		total := 0.0
		for _, e := range []event{a, b, c, unknown} {
			probability, _ := m.trigrams.computeProbability(transition{p, e})
			total += probability
		}
		modeltest.AssertNear(t, "total probability", total, 1, 1e-15)
	}
}

func TestPredictEvents(t *testing.T) {
	m := fitModel(t, newStream("x a y x b y x b y x c y x c y x c y x d y"))
	var got []string
	for _, prediction := range m.trigrams.predictEvents(prefix(m.encodeSymbols([]string{"y", "x"}))) {
		got = append(got, m.getSymbol(prediction.event))
	}
	if want := []string{"c", "b", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFullTransitionTableStillCountsEvents(t *testing.T) {
	m := newTrigramModel()
	for i := range maxTransitions {
		m.transitions[transition{prefix{firstSymbol, event(i)}, firstSymbol}] = 1
	}
	extra := transition{prefix{firstSymbol + 1, firstSymbol}, firstSymbol}
	m.add(extra, 1)
	if probability, _ := m.computeProbability(extra); m.transitions[extra] != 0 || probability != 1/1.5 {
		t.Errorf("the count is %d and the probability %v, want only the event counted", m.transitions[extra], probability)
	}
}

func TestFalseAlarmRate(t *testing.T) {
	generateUniform := func(symbolCount int) func(uint64) *dataset.Data {
		return func(seed uint64) *dataset.Data {
			random, tokens := numeric.NewRandom(seed, 0), make([]string, 10_000)
			for i := range tokens {
				tokens[i] = strconv.Itoa(random.IntN(symbolCount))
			}
			return newStream(strings.Join(tokens, " "))
		}
	}
	for name, c := range map[string]struct {
		generate func(seed uint64) *dataset.Data
		minRate  float64
	}{
		"sessions":              {func(seed uint64) *dataset.Data { return newSequences(generateSessions(2000, seed)...) }, 0.003},
		"stream":                {func(seed uint64) *dataset.Data { return newStream(generateStream(5000, numeric.NewRandom(seed, 0))) }, 0.003},
		"two symbols":           {generateUniform(2), 0},
		"common unseen symbols": {generateUniform(5000), 0},
	} {
		t.Run(name, func(t *testing.T) {
			result := scoreData(t, fitModel(t, c.generate(0)), c.generate(1), "")
			for _, flags := range [][]float64{result.Rows.Flags, result.Sequences.Flags} {
				rate := floats.Sum(flags) / float64(len(flags))
				if flags != nil && (rate < c.minRate || rate > 0.02) {
					t.Errorf("false-alarm rate of %d items = %v, want %v to 0.02", len(flags), rate, c.minRate)
				}
			}
		})
	}
}

func TestSequenceAnomalies(t *testing.T) {
	m := fitModel(t, newSequences(generateSessions(1000, 0)...))
	for name, c := range map[string]struct {
		line          string
		flag          float64
		index         int
		observed, top string
	}{
		"normal":          {line: "login open lock read write ? read unlock close logout"},
		"unbalanced":      {line: "login open open open lock read unlock close close logout", flag: 1},
		"early end":       {"login open lock read unlock close", 1, 6, "<end>", ""},
		"wrong order":     {"login open lock read unlock logout close", 1, -1, "", ""},
		"unseen event":    {"login panic open lock read unlock close logout", 1, 1, "panic", "open"},
		"only its length": {line: "login open lock " + strings.Repeat("read write write read ", 500) + "unlock close logout", flag: 1},
	} {
		t.Run(name, func(t *testing.T) {
			result := scoreData(t, m, newSequences(c.line), "")
			step := result.WorstSteps[0]
			if result.Sequences.Flags[0] != c.flag {
				t.Errorf("p-value = %v, want the flag %v", result.Sequences.PValues[0], c.flag)
			}
			if (c.observed != "" && (step.Index != c.index || step.Observed != c.observed)) || (c.top != "" && step.Expected[0].Symbol != c.top) {
				t.Errorf("worst step = %+v, want %+v", step, c)
			}
		})
	}
}

func TestStreamIncidents(t *testing.T) {
	random := numeric.NewRandom(0, 0)
	for name, c := range map[string]struct {
		training, line string
		cause          incident.Cause
		maxStartRow    int
	}{
		"unseen event after ten events": {"a b a b c a b a b a", "a b z", incident.UnseenEvent, 2},
		"retry loop":                    {generateStream(5000, random), "get1 " + strings.Repeat("retry ", 40), incident.Deviation, 30},
		"wrong order":                   {generateStream(5000, random), "get1 done get2 get3 done", incident.Deviation, 3},
	} {
		t.Run(name, func(t *testing.T) {
			result := scoreData(t, fitModel(t, newStream(c.training)), newStream(c.line), "")
			if len(result.Incidents) != 1 || result.Incidents[0].Cause != c.cause || result.Incidents[0].Start.Row > c.maxStartRow || floats.Sum(result.Rows.Flags[:2]) != 0 {
				t.Errorf("incidents = %+v with scores %v, want one %q by row %d", result.Incidents, result.AnomalyScores, c.cause, c.maxStartRow)
			}
		})
	}
}

func TestChunksScoreAsTheWholeStream(t *testing.T) {
	random := numeric.NewRandom(0, 0)
	for name, training := range map[string]*dataset.Data{"sequences": newSequences(generateSessions(200, 0)...), "stream": newStream(strings.Join(generateSessions(200, 0), " "))} {
		t.Run(name, func(t *testing.T) {
			m, tokens := fitModel(t, training), strings.Fields(strings.Join(generateSessions(30, 1), " "))
			tokens[70], tokens[90] = "panic", "?"
			want := scoreData(t, m, newSequences(strings.Join(tokens, " ")), "")
			var last detector.Result
			var scores []float64
			for len(tokens) > 0 {
				count := min(len(tokens), 1+random.IntN(9))
				last, tokens = scoreData(t, m, newSequences(strings.Join(tokens[:count], " ")), last.StreamState), tokens[count:]
				scores = append(scores, last.AnomalyScores...)
			}
			if !floats.Same(scores, want.AnomalyScores) || !floats.Same(last.Sequences.PValues, want.Sequences.PValues) || last.StreamState != want.StreamState {
				t.Errorf("chunks gave %v and %v, want %v and %v, and the same state", scores, last.Sequences, want.AnomalyScores, want.Sequences)
			}
		})
	}
}

func TestStateIsBoundedAndValidated(t *testing.T) {
	m, s := fitModel(t, newSequences(generateSessions(100, 0)...)), new(stream.Stream)
	options := detector.AssessOptions{MinEvidenceScore: math.Inf(1), Sequences: true}
	modeltest.Must(m.Assess(t.Context(), newStream(strings.Join(generateSessions(2000, 1), " ")), []*stream.Stream{s}, options))
	content := stream.EncodeState(s.ModelState).Content
	if len(content) > 150 {
		t.Errorf("the state has %d bytes, want at most 150", len(content))
	}
	rejectedCount := 0
	for i := range content {
		corrupt := slices.Clone(content)
		corrupt[i] ^= 0x70
		assessment, err := m.Assess(t.Context(), newStream("read"), []*stream.Stream{{ModelState: &stream.EncodedState{Content: corrupt}}}, options)
		if err != nil {
			rejectedCount++
		} else if !numeric.IsFinite(assessment.SequenceScores[0]) {
			t.Errorf("a change of byte %d gave the score %v", i, assessment.SequenceScores[0])
		}
	}
	if rejectedCount < windowLength {
		t.Errorf("%d corrupt states were rejected, want at least one for each event of the window", rejectedCount)
	}
}

func TestCheck(t *testing.T) {
	modeltest.AssertErrorAt(t, Check(newStream("a b a b a b a b a ?")), "/data")
	weighted := newStream("a b")
	weighted.Weights = []float64{1, 2}
	modeltest.AssertErrorAt(t, Check(weighted), "/weights")
}

func TestDocument(t *testing.T) {
	training, data := newSequences(generateSessions(100, 0)...), newSequences(generateSessions(100, 1)...)
	m := fitModel(t, training)
	document := modeltest.Must(m.MarshalJSON())
	t.Run("round trip", func(t *testing.T) {
		decoded := Decode(modeltest.Must(fields.Parse(document))).(*Model)
		if !bytes.Equal(modeltest.Must(decoded.MarshalJSON()), document) || !bytes.Equal(modeltest.Must(fitModel(t, training).MarshalJSON()), document) {
			t.Error("the document changed after decoding, or in a second fit")
		}
		got, want := scoreData(t, decoded, data, ""), scoreData(t, m, data, "")
		modeltest.AssertAllNear(t, "scores", slices.Concat(got.AnomalyScores, got.Sequences.PValues), slices.Concat(want.AnomalyScores, want.Sequences.PValues), 0)
	})
	for name, c := range map[string]struct{ insertion, pointer string }{
		"symbols":       {`"zz",`, "/symbols"},
		"trigrams":      {`0,0,99,1,`, "/trigrams"},
		"bursts":        {`[1,0,0],`, "/bursts"},
		"event_weights": {`1,`, "/sequence_test/event_weights"},
		"count_vectors": {`99,1,0,0,`, "/sequence_test/count_vectors"},
	} {
		t.Run(name, func(t *testing.T) {
			set := modeltest.Must(fields.Parse(regexp.MustCompile(`"`+name+`":\[`).ReplaceAll(document, []byte("${0}"+c.insertion))))
			if Decode(set) != nil {
				t.Error("Decode returned a model")
			}
			modeltest.AssertErrorAt(t, set.Err(), c.pointer)
		})
	}
}
