package catalog

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/evaluation"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// maxEvaluatedModels bounds "models", each of which selects and scores the data.
const maxEvaluatedModels = 20

// The values of "unit".
const rowUnit, sequenceUnit = "rows", "sequences"

// evaluationMetrics names the numbers of evaluator.evaluate, in order.
var evaluationMetrics = []string{
	"precision", "recall", "f1", "false_alarm_rate", "average_precision", "roc_auc", "events", "events_detected", "median_delay_rows", "false_incidents",
}

var evaluationOperations = []Operation{{"evaluate", evaluationMetrics, prepareEvaluate}}

// evaluator compares one model with the labels.
type evaluator struct {
	document *Document
	version  string
	options  detector.ScoreOptions
	// unit is empty if the data decides it. labels is nil if they are in a column.
	unit   string
	labels []float64
}

func prepareEvaluate(request *resolver, fieldMask models.FieldMask) *PreparedOperation {
	request.Require("models")
	template, labelColumn := evaluator{unit: request.Choice("unit", "", rowUnit, sequenceUnit)}, ""
	switch requireOneOf(request, `"label_column", or "labels" with a 1 or a 0 for each row or sequence`, "label_column", "labels") {
	case "label_column":
		labelColumn = strings.Join(request.ColumnName("label_column"), "")
		if labelColumn == "" {
			request.Fail("label_column", `"label_column" must name a column, but is empty`)
		}
	case "labels":
		for _, label := range request.Ints("labels", 0, 1) {
			template.labels = append(template.labels, float64(label))
		}
	}
	items := request.Strings("models")
	if request.Err() == nil && (len(items) < 1 || len(items) > maxEvaluatedModels) {
		request.Fail("models", `"models" must list 1 to %d models, but lists %d`, maxEvaluatedModels, len(items))
	}
	operation := &PreparedOperation{}
	for i := 0; i < len(items) && request.Err() == nil; i++ {
		e := template
		if err := e.resolveModel(request.lookup, items[i]); err != nil {
			request.Check("models", apierror.InItem(i, err))
			break
		}
		e.options = e.document.ReadDetectionOptions(request.Set)
		e.options.Fields, e.options.AnomalyScores, e.options.Incidents = models.FieldMask{"anomaly"}, true, true
		input := e.document.Input()
		input.LabelColumn = labelColumn
		operation.Parts = append(operation.Parts, &PreparedOperation{Input: &input, run: func(ctx context.Context, data *dataset.Data) (*Result, error) {
			return e.evaluate(ctx, data, fieldMask)
		}})
	}
	return operation
}

// resolveModel sets the document from an item of "models".
func (e *evaluator) resolveModel(lookup Lookup, reference string) (err error) {
	if e.document, e.version, err = lookup(reference); err != nil {
		return err
	}
	if !e.document.IsCalibrated() {
		return apierror.InvalidValue("evaluate does not apply %s", e.document.describeMissingCalibration())
	}
	return nil
}

// evaluate returns a result with one record.
func (e *evaluator) evaluate(ctx context.Context, data *dataset.Data, fieldMask models.FieldMask) (*Result, error) {
	const valuesPerRow = 5 // the labels, the sorted items and the events
	if err := memory.Reserve(ctx, memory.Float64Bytes(valuesPerRow*data.RowCount())); err != nil {
		return nil, err
	}
	labels, err := e.readRowLabels(data)
	if err != nil {
		return nil, err
	}
	scored, err := e.document.Score(ctx, data, "", e.options)
	if err != nil {
		return nil, err
	}
	unit, c, err := e.classify(data, labels, &scored)
	if err != nil {
		return nil, err
	}
	d, result := evaluation.MatchIncidents(data, labels, scored.Incidents), &Result{RecordsName: "models"}
	if unlabeledCount := floats.Count(math.IsNaN, labels); unlabeledCount > 0 {
		result.Notes = []string{fmt.Sprintf("%d rows have no label, and were left out of the metrics", unlabeledCount)}
	}
	result.Records = []models.Series{newTextSeries("model", e.version), newTextSeries("unit", unit)}
	for i, value := range []float64{
		c.Precision, c.Recall, c.F1, c.FalseAlarmRate, c.AveragePrecision, c.ROCAUC,
		float64(d.EventCount), float64(d.DetectedCount), d.MedianDelay, float64(d.FalseIncidentCount),
	} {
		if fieldMask.Has(evaluationMetrics[i]) {
			result.Records = append(result.Records, models.Series{Name: evaluationMetrics[i], Values: [][]float64{{value}}, Unaligned: true})
		}
	}
	return result, nil
}

// classify tests sequences if the request says so or, by default, if the model tests them and each has one label.
func (e *evaluator) classify(data *dataset.Data, rowLabels []float64, scored *detector.Result) (unit string, _ evaluation.Classification, _ error) {
	sequenceLabels, areUniform := evaluation.LabelSequences(data, rowLabels)
	canTestSequences := data.SequenceOffsets != nil && scored.Sequences.PValues != nil
	switch {
	case e.unit == sequenceUnit && !canTestSequences:
		return "", evaluation.Classification{}, apierror.InvalidField("unit", `"unit" %q needs data in sequences, and a model that gives each a "p_value"`, sequenceUnit)
	case e.unit == sequenceUnit || (e.unit == "" && canTestSequences && areUniform && len(sequenceLabels) > 1):
		floats.Scale(-1, scored.Sequences.PValues)
		return sequenceUnit, evaluation.Classify(sequenceLabels, scored.Sequences.Flags, scored.Sequences.PValues), nil
	}
	return rowUnit, evaluation.Classify(rowLabels, scored.Rows.Flags, scored.AnomalyScores), nil
}

// readRowLabels returns the label of each row of data, as package evaluation takes them.
func (e *evaluator) readRowLabels(data *dataset.Data) ([]float64, error) {
	labels := make([]float64, data.RowCount())
	switch {
	case data.Labels != nil:
		return labels, parseLabels(labels, data.Labels)
	case len(e.labels) == len(labels):
		for row := range labels {
			labels[row] = e.labels[data.GetInputRow(row)]
		}
	case data.SequenceOffsets != nil && len(e.labels) == len(data.SequenceOffsets):
		for sequence, label := range e.labels {
			rows := data.SequenceSpan(sequence)
			floats.AddConst(label, labels[rows.From:rows.To])
		}
	default:
		return nil, apierror.InvalidField("labels", `"labels" has %d items, but the data has %d rows in %d sequences`, len(e.labels), len(labels), len(data.SequenceOffsets))
	}
	return labels, nil
}

var labelWords = map[string]float64{
	"false": 0, "no": 0, "off": 0, "normal": 0, "true": 1, "yes": 1, "on": 1, "anomaly": 1, "anomalous": 1, "abnormal": 1, "fault": 1,
}

// parseLabels sets labels from a label column. It rejects negative numbers, because −1 means "normal" in some conventions and
// "anomalous" in others.
func parseLabels(labels []float64, column *dataset.Labels) error {
	values := make([]float64, len(column.Names))
	for i, name := range column.Names {
		value, isWord := labelWords[strings.ToLower(name)]
		number, err := strconv.ParseFloat(name, 64)
		switch {
		case isWord:
			values[i] = value
		case err != nil || !(number >= 0):
			return apierror.InvalidField("label_column", `a label must be 0, "false" or "normal", or else a positive number, "true", "anomaly" or "fault", but one is %.40q`, name)
		case number > 0:
			values[i] = 1
		}
	}
	for row, index := range column.Indices {
		labels[row] = math.NaN()
		if !math.IsNaN(index) {
			labels[row] = values[int(index)]
		}
	}
	return nil
}

func newTextSeries(name, text string) models.Series {
	return models.Series{Name: name, Values: [][]float64{{0}}, Symbols: []string{text}, Unaligned: true}
}
