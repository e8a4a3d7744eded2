package catalog

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/calibration"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/lagged"
)

// documentFormat is the document format that this build writes, and the newest that it reads.
const documentFormat = 1

// Document is a model with its input schema and calibration. It is immutable.
type Document struct {
	Kind string
	// TrainingRows is the result of countTrainingRows, or 0 if it is unknown.
	TrainingRows int
	// StateNames is nil unless a component or state has a name.
	StateNames StateNames
	// Validation is nil unless the fit was validated forward in time.
	Validation *models.Validation
	detector.Detector

	// digest returns the memoized result of computeDigest. Decode sets it.
	digest func() parameterDigest
}

// parameterDigest holds the hash and the length in bytes of a model's encoded parameters.
type parameterDigest struct {
	fingerprint uint64
	byteCount   int
}

func (d *Document) computeDigest() parameterDigest {
	parameters, _ := d.Model.MarshalJSON() // cannot fail: the model was decoded from JSON
	hash := fnv.New64a()
	hash.Write(fmt.Appendf(parameters, "%d %d", d.Lags, d.Window))
	return parameterDigest{hash.Sum64(), len(parameters)}
}

// Calibrate returns a copy of d that is calibrated on samples from the model, unless d has a calibration or failed
// validation.
func (d *Document) Calibrate(ctx context.Context) (_ *Document, err error) {
	calibrated := *d
	if !d.IsCalibrated() && !d.HasFailedValidation() {
		calibrated.Calibration, err = d.CalibrateOnSamples(ctx, d.digest().byteCount)
	}
	return &calibrated, err
}

// DetachState returns a stream at the end of the training data, and a document that can continue it. The document of an
// adaptive model is smaller than d: it supports only ScoreStreams and Rebaseline on existing streams.
func (d *Document) DetachState() (*Document, *stream.Stream) {
	model, isAdaptive := d.Model.(detector.AdaptiveModel)
	if !isAdaptive {
		return d, new(stream.Stream)
	}
	detached, initial := *d, new(stream.Stream)
	detached.Model, initial.ModelState = model.DetachState()
	detached.digest, detached.Fingerprint = nil, nil // they would retain d, and computing them encodes the model
	return &detached, initial
}

// Decode decodes and validates a model document. The JSON pointers in its errors are relative to the document.
func Decode(value jsontext.Value) (*Document, error) {
	if len(value) == 0 { // only the result of a job whose version was deleted lacks its document
		return nil, apierror.Errorf(apierror.NotFound, "there is no model document: the model has been deleted")
	}
	set, err := fields.Parse(value)
	if err != nil {
		return nil, err
	}
	set.Require("kind")
	document := &Document{Kind: set.Choice("kind", "", Kinds()...)}
	version := set.Int("format", documentFormat, 1, 1<<30)
	if version > documentFormat {
		set.Fail("format", "the document has format %d, and this release reads up to %d: upgrade latentd", version, documentFormat)
	}
	if set.Err() != nil {
		return nil, set.Err()
	}
	kind, _ := findKind(document.Kind)
	document.Model = kind.decode(set)
	document.StateNames = readStateNames(set, document.Model)
	document.Columns = set.Strings("columns")
	document.MissingTokens = set.Strings("missing")
	document.Schema = readSchema(set)
	document.Lags = set.Int("lags", 0, 0, lagged.MaxLags)
	document.Window = set.Int("window", 1, 1, detector.MaxWindow)
	document.TrainingRows = set.Int("training_rows", 0, 1, maxExactInteger)
	document.Validation = readValidation(set)
	document.Calibration = calibration.Read(set)
	if set.Err() == nil {
		document.RunLengths = incident.ReadRunLengths(set, document.Model.Input().ColumnCount/(1+document.Lags))
	}
	document.digest = sync.OnceValue(document.computeDigest)
	document.Fingerprint = func() uint64 { return document.digest().fingerprint }
	if err := set.Done(); err != nil {
		return nil, err
	}
	if document.Lags > 0 {
		if document.Model, err = lagged.New(document.Model, document.Lags); err != nil {
			return nil, err
		}
	}
	return document, document.checkColumns()
}

func (d *Document) checkColumns() error {
	if len(d.Columns) == 0 {
		d.Columns = nil
		return nil
	}
	columnCount := d.Model.Input().ColumnCount
	if len(d.Columns) != columnCount {
		return apierror.InvalidAt("/columns", "\"columns\" has %d names for a model of %d columns", len(d.Columns), columnCount)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(d.Columns)))) < len(d.Columns) {
		return apierror.InvalidAt("/columns", "\"columns\" repeats a name: column names must be unique")
	}
	return nil
}

// MarshalJSON encodes the document so that Decode returns a bit-identical model. The kind and parameters come first.
func (d *Document) MarshalJSON() ([]byte, error) {
	parameters, err := d.Model.MarshalJSON()
	if err != nil {
		return nil, err
	}
	metadata, err := json.Marshal(struct {
		StateNames   StateNames               `json:"state_names,omitzero"`
		Format       int                      `json:"format"`
		Columns      []string                 `json:"columns,omitempty"`
		Missing      []string                 `json:"missing"`
		Schema       *dataset.Schema          `json:"schema,omitzero"`
		Lags         int                      `json:"lags"`
		Window       int                      `json:"window"`
		TrainingRows int                      `json:"training_rows,omitzero"`
		Validation   *models.Validation       `json:"validation,omitzero"`
		Calibration  *calibration.Calibration `json:"calibration,omitzero"`
		RunLengths   *incident.RunLengths     `json:"run_lengths,omitzero"`
	}{d.StateNames, documentFormat, d.Columns, d.MissingTokens, d.Schema, d.Lags, max(1, d.Window), d.TrainingRows, d.Validation, d.Calibration, d.RunLengths})
	if err != nil {
		return nil, err
	}
	// The two objects are concatenated manually, because the encoder would put embedded members last.
	return slices.Concat(parameters[:len(parameters)-1], []byte{','}, metadata[1:]), nil
}
