// Package plots draws fits, models and scored rows as SVG or PNG.
package plots

import (
	"context"
	"math"

	"gonum.org/v1/plot/vg"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// View selects the content of a plot.
type View string

// The views.
const (
	Fit      View = "fit"      // a job's convergence, and its criterion by size
	Model    View = "model"    // the parameters, and any rows among them
	Timeline View = "timeline" // rows in their order
	// modelAndTimeline is Model, with a Timeline under it if there are rows and their order matters.
	modelAndTimeline View = ""
)

// Options holds the options of a plot.
type Options struct {
	View  View
	x, y  string
	width int
	// Detection is the result of catalog.Document.ReadDetectionOptions if the plot has rows.
	Detection detector.ScoreOptions
	// rowRange is the part of a timeline to draw, in the order in which the model reads the rows.
	rowRange dataset.Span
}

// ReadOptions decodes the options of a job's or a stored model's plot, and records any error in set.
func ReadOptions(set *fields.Set, ofJob bool) Options {
	hasRows, views, fallback := set.Has("dataset"), []View{Model, Timeline}, modelAndTimeline
	if ofJob {
		views = append(views, Fit)
		if !hasRows && !set.Has("x") && !set.Has("y") {
			fallback = Fit
		}
	}
	o := Options{
		View: set.Choice("view", fallback, views...), x: set.String("x", ""), y: set.String("y", ""),
		width: set.Int("width", 800, 300, 2000),
	}
	o.rowRange.From = set.Int("from_row", 0, 0, math.MaxInt32-1)
	o.rowRange.To = set.Int("to_row", math.MaxInt32-1, o.rowRange.From, math.MaxInt32-1) + 1
	rowOptions := []string{"from_row", "to_row", "false_alarm_rate", "false_incident_interval", "direction", "min_deviation"}
	switch {
	case o.View == Fit:
		for _, name := range append(rowOptions, "dataset", "x", "y") {
			set.RejectIfSet(name, "to the view \"fit\": choose \"model\" or \"timeline\"")
		}
	case !hasRows && o.View == Timeline:
		set.Fail("dataset", "a timeline is of rows: give \"dataset\", the name of a stored table")
	case !hasRows:
		for _, name := range rowOptions {
			set.RejectIfSet(name, "without \"dataset\"")
		}
	}
	return o
}

// Subject holds the input of a plot.
type Subject struct {
	// Name is how the title refers to the model or the job.
	Name string
	// Report is for the view Fit, and the rest for the others.
	Report   *models.Report
	Document *catalog.Document
	// Data is nil, or a dataset as the model reads it.
	Data    *dataset.Data
	Dataset string
}

// Format is an image format.
type Format struct {
	Extension, MediaType string
	raster               bool
}

// The formats.
var (
	SVG = Format{"svg", "image/svg+xml", false}
	PNG = Format{"png", "image/png", true}
)

// Draw returns the encoded image.
func Draw(ctx context.Context, subject Subject, options Options, format Format) ([]byte, error) {
	d := &drawing{title: subject.Name, ctx: ctx, Subject: subject, Options: options}
	if options.View == Fit {
		d.drawFit(subject.Report)
	} else if err := d.drawDocument(); err != nil {
		return nil, err
	}
	p := d.layOut(newTextHandler(format.raster), vg.Length(options.width))
	encode, bytesPerPixel := p.encodeSVG, vg.Length(8)
	if format.raster {
		encode, bytesPerPixel = p.encodePNG, 10*pngScale*pngScale
	}
	if err := memory.Reserve(ctx, int64(p.width*p.height*bytesPerPixel)); err != nil {
		return nil, err
	}
	return encode()
}

// A drawing holds the state for building a model's figure.
type drawing struct {
	figure
	ctx context.Context
	Subject
	Options

	// names holds the column names, and chosen the one or two selected columns, or nil.
	names           []string
	selectedColumns []int
	// grouping is nil unless the model is made of distributions.
	*componentSet
	rowScores
	// visibleRows is the part of the data that the timeline shows.
	visibleRows dataset.Span
}

func (d *drawing) isCalibratedModel() bool {
	_, isCalibratedModel := d.Document.Model.(detector.CalibratedModel)
	return isCalibratedModel
}

// hasTimeline reports whether the view includes a timeline. A model that calibrates itself has no other view of rows.
func (d *drawing) hasTimeline() bool {
	return d.Data != nil && (d.View == Timeline || d.View == modelAndTimeline && (d.Document.Input().Ordered || d.isCalibratedModel()))
}

func (d *drawing) drawDocument() error {
	d.names, d.componentSet = ColumnNames(d.Document), newComponentSet(d.Document.Model)
	if err := d.chooseColumns(); err != nil {
		return err
	}
	d.title += ": " + d.Document.Kind
	if d.componentSet != nil && d.noun != "" {
		d.title += ", " + FormatCount(len(d.components), d.noun, d.noun+"s")
	}
	if d.Data != nil {
		d.title += ", on " + d.Dataset
		if err := d.scoreRows(); err != nil {
			return err
		}
	}
	if d.View != Timeline && (!d.hasTimeline() || !d.isCalibratedModel()) {
		if err := d.drawModel(); err != nil {
			return err
		}
	}
	if d.hasTimeline() {
		return d.drawTimeline()
	}
	return nil
}

func (d *drawing) drawModel() error {
	if model, ok := d.Document.Model.(Regressor); ok {
		return d.drawRegression(model)
	}
	if d.componentSet != nil {
		return d.drawGroups()
	}
	if d.isCalibratedModel() {
		d.drawSummary()
		return nil
	}
	return d.drawSamples()
}
