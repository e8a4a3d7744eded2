package table

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/memory"
)

// envelopeFields are the members of a Prometheus reply besides "data".
var envelopeFields = []string{"status", "errorType", "error", "warnings", "infos", "isPartial", "stats"}

// envelopeMember is a top-level member that is named in envelopeFields.
type envelopeMember struct {
	name  string
	value jsontext.Value
}

// resolveEnvelope interprets members if the body is a Prometheus reply, and otherwise adds them to set.
func (r *jsonReader) resolveEnvelope(members []envelopeMember, set *fields.Set) error {
	isReply := r.table != nil && r.table.format == formatPrometheus ||
		slices.ContainsFunc(members, func(member envelopeMember) bool { return member.name == "errorType" })
	for _, member := range members {
		switch {
		case !isReply:
			if err := set.AddJSON(member.name, member.value); err != nil {
				return err
			}
		case member.name == "error":
			return apierror.InvalidField("error", "the body is a Prometheus reply to a query that failed: %.300s", member.value)
		case member.name == "warnings" && r.table != nil:
			r.table.notes = append(r.table.notes, fmt.Sprintf("the Prometheus reply has warnings: %.300s", member.value))
		}
	}
	return nil
}

// isPrometheusReply reports whether the keys that readRecord has consumed are those of a Prometheus reply, or of its
// "data". The value of the last key is nested.
func (r *jsonReader) isPrometheusReply() bool {
	columns := r.table.columns
	switch key := columns[len(columns)-1].key; {
	case key == "data":
		return len(columns) > 1 && columns[0].key == "status" && r.decoder.PeekKind() == '{'
	case key != "result" || r.decoder.PeekKind() != '[':
		return false
	case len(columns) > 1:
		return columns[0].key == "resultType"
	}
	// With sorted keys, "result" comes first. Unlike a column of that name, it is a list of objects.
	const lookaheadBytes = 256
	next := strings.Join(strings.Fields(string(r.peekBufferedValue()[:min(lookaheadBytes, len(r.peekBufferedValue()))])+
		string(r.input.peek(lookaheadBytes))), "")
	return strings.HasPrefix(next, "[{")
}

// prometheusReader collects the samples of a reply in long format.
type prometheusReader struct {
	*jsonReader
	times, values column
	seriesIndices []int32 // per sample
	seriesLabels  []map[string]string
	resultPointer string
}

// readPrometheusReply reads the rest of the object that isPrometheusReply recognized, as a table with a time column and
// one column per series.
func (r *jsonReader) readPrometheusReply() error {
	t := r.table
	p := prometheusReader{jsonReader: r, times: newNamedColumn("timestamp")}
	key := t.columns[len(t.columns)-1].key
	for {
		if err := p.readReplyMember(key); err != nil {
			return err
		}
		if r.decoder.PeekKind() == '}' {
			break
		}
		nextKey, err := r.readKey()
		if err != nil {
			return err
		}
		key = string(nextKey)
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	if len(p.seriesIndices) == 0 {
		return apierror.InvalidValue("the Prometheus reply has no samples: check the query and its time range")
	}
	wide, err := p.buildTable()
	if err != nil {
		return err
	}
	wide.format, wide.pointer, wide.origin = formatPrometheus, t.pointer+p.resultPointer, nil
	t.Table = *wide
	return nil
}

func (p *prometheusReader) readReplyMember(key string) error {
	switch {
	case key == "data" && p.resultPointer == "":
		p.resultPointer = "/data"
		return p.locateError("/data", p.readMemberValues(p.readReplyMember))
	case key == "result":
		return p.locateError("/result", p.readItems(p.readSeries))
	}
	return p.decoder.SkipValue()
}

// readMemberValues calls read with each key of the next object. read must consume the value.
func (p *prometheusReader) readMemberValues(read func(key string) error) error {
	if p.decoder.PeekKind() != '{' {
		return p.rejectNextValue("expected an object, as in a Prometheus reply whose resultType is matrix or vector")
	}
	return p.forEachItem('}', func(int) error {
		key, err := p.readKey()
		if err != nil {
			return err
		}
		return read(string(key))
	})
}

// readItems calls read for each item of the next list.
func (p *prometheusReader) readItems(read func() error) error {
	if p.decoder.PeekKind() != '[' {
		return p.rejectNextValue("expected a list, as in a Prometheus reply")
	}
	return p.forEachItem(']', func(i int) error {
		if err := read(); err != nil {
			return p.locateError(apierror.IndexPointer(i), err)
		}
		return nil
	})
}

func (p *prometheusReader) readSeries() error {
	if len(p.seriesLabels)+1 == maxColumnCount {
		return newColumnLimitError(apierror.Location{})
	}
	p.seriesLabels = append(p.seriesLabels, nil)
	return p.readMemberValues(func(key string) error {
		return p.locateError(fields.Pointer(key), p.readSeriesMember(key))
	})
}

func (p *prometheusReader) readSeriesMember(key string) error {
	switch key {
	case "metric":
		value, err := p.decoder.ReadValue()
		if err == nil && json.Unmarshal(value, &p.seriesLabels[len(p.seriesLabels)-1]) != nil {
			return apierror.InvalidValue("\"metric\" must be an object with one string for each label")
		}
		return err
	case "values":
		return p.readItems(p.readSample)
	case "value":
		return p.readSample()
	case "histogram", "histograms":
		return apierror.InvalidValue("a native histogram is not a number: query histogram_quantile, histogram_count or histogram_sum of it")
	}
	return p.decoder.SkipValue()
}

// readSample reads [time, "value"]. An infinite value, which PromQL gives for a division by zero, is missing.
func (p *prometheusReader) readSample() error {
	row, pair := len(p.seriesIndices), [2]*column{&p.times, &p.values}
	errInvalid := func() error { return apierror.InvalidValue(`a sample must be [time in seconds, "value"]`) }
	err := p.readItems(func() error {
		index := len(p.times.cells) + len(p.values.cells) - 2*row
		if index == len(pair) || p.isNestedValueNext() {
			return errInvalid()
		}
		return p.readCell(pair[index])
	})
	if err != nil {
		return err
	}
	if len(p.values.cells) == row || p.times.isEmpty(row) {
		return errInvalid()
	}
	if token := string(p.values.token(row)); token == "+Inf" || token == "-Inf" {
		p.values.cells[row] = math.NaN()
	}
	p.seriesIndices = append(p.seriesIndices, int32(len(p.seriesLabels)-1))
	return nil
}

// buildTable pivots the samples. The key of a column is the full selector of its series, and its name is the metric
// name alone if no other series has it.
func (p *prometheusReader) buildTable() (*Table, error) {
	seriesCounts := make(map[string]int)
	for _, labels := range p.seriesLabels {
		seriesCounts[labels["__name__"]]++
	}
	columns := make([]column, len(p.seriesLabels))
	for i, labels := range p.seriesLabels {
		columns[i] = newNamedColumn(formatSelector(labels))
		if name := labels["__name__"]; seriesCounts[name] == 1 {
			columns[i].name = cmp.Or(name, "value")
		}
	}
	long := &Table{columns: []column{p.times, p.values}, rowCount: len(p.seriesIndices), isNamed: true, numberFormat: p.table.numberFormat}
	reserve := func(byteCount int64) error { return memory.Reserve(p.input.ctx, byteCount) }
	keys, err := long.groupRows([]int{0}, reserve)
	if err != nil {
		return nil, err
	}
	return pivot{
		source: long, keyColumns: []int{0}, keys: keys, valueColumn: 1, columns: columns, columnIndices: p.seriesIndices,
		reserve: reserve, parseTimes: parseEpochSeconds,
	}.buildTable()
}

// formatSelector returns labels in PromQL notation: name{label="value",…}.
func formatSelector(labels map[string]string) string {
	var matchers []string
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		if label != "__name__" {
			matchers = append(matchers, fmt.Sprintf("%s=%q", label, labels[label]))
		}
	}
	if matchers == nil {
		return cmp.Or(labels["__name__"], "value")
	}
	return labels["__name__"] + "{" + strings.Join(matchers, ",") + "}"
}

// matchSeriesNames returns t with the full selector as the name of each series that names lists in that form, because a
// model's training data may have had more series of one metric than t has.
func (t *Table) matchSeriesNames(names []string) *Table {
	renamed := *t
	renamed.columns = slices.Clone(t.columns)
	for i := range renamed.columns {
		if c := &renamed.columns[i]; c.key != c.name && slices.Contains(names, c.key) {
			c.name = c.key
		}
	}
	return &renamed
}
