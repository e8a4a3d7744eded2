package regression

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json/v2"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

const (
	maxTerms = 2000
	// These bounds keep the squares and reciprocals of bandwidths and variances finite.
	minBandwidth, maxBandwidth = 1e-150, 1e150
	minVariance                = 1e-300
)

type document struct {
	Kind             string            `json:"kind"`
	Basis            string            `json:"basis"`
	Degree           int               `json:"degree,omitzero"`
	Width            bandwidths        `json:"width,omitzero"`
	Inputs           int               `json:"inputs"`
	Target           string            `json:"target,omitzero"`
	Weights          linearWeights     `json:",embed"`
	NoisePrecision   float64           `json:"noise_precision"`
	RelevanceVectors [][]float64       `json:"relevance_vectors,omitzero"`
	Scaled           *scaledPolynomial `json:"scaled,omitzero"`
	Posterior        *weightCovariance `json:"posterior,omitzero"`
}

type linearWeights struct {
	Coefficients []float64 `json:"coefficients"`
	Intercept    float64   `json:"intercept"`
}

// scaledPolynomial is a polynomial in (x − origin)/scale. Predictions use it to avoid the cancellation of the expanded form.
type scaledPolynomial struct {
	Origin  []float64     `json:"origin"`
	Scale   []float64     `json:"scale"`
	Weights linearWeights `json:",embed"`
}

// bandwidths holds one kernel bandwidth per input. It is encoded as a single number if all are equal.
type bandwidths []float64

func (w bandwidths) MarshalJSON() ([]byte, error) {
	if slices.Min(w) == slices.Max(w) {
		return json.Marshal(w[0])
	}
	return json.Marshal([]float64(w))
}

// broadcastTo returns inputCount bandwidths, repeating a single value if necessary.
func (w bandwidths) broadcastTo(inputCount int) (bandwidths, error) {
	if len(w) == 1 {
		return slices.Repeat(w, inputCount), nil
	}
	if len(w) != inputCount {
		return nil, apierror.InvalidField("width", "\"width\" has %d numbers for %d inputs: give one number, or one per input", len(w), inputCount)
	}
	return w, nil
}

// UnmarshalField implements fields.Unmarshaler.
func (t *Target) UnmarshalField(set *fields.Set, _ string) { *t = readTarget(set) }

func readWeights(set *fields.Set) linearWeights {
	set.Require("coefficients")
	return linearWeights{set.Floats("coefficients"), set.Float("intercept", 0, math.Inf(-1), math.Inf(1))}
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) { return json.Marshal(m.document) }

// Decode reads a document's parameters.
func Decode(set *fields.Set) models.Model {
	set.Require("noise_precision")
	d := &document{Kind: "regression", Weights: readWeights(set), NoisePrecision: set.Positive("noise_precision", 1)}
	set.Float("noise_precision", 1, minVariance, 1/minVariance)
	options := BasisOptions{Basis: basisLinear}
	set.Decode(&options)
	set.Record(options.validateBasis())
	if set.Err() != nil {
		return nil
	}
	d.Basis, d.Degree, d.Width = options.Basis, options.Degree, options.Width
	var fullBasis basis
	if d.Basis == basisGaussian {
		fullBasis = d.readGaussianBasis(set)
	} else {
		fullBasis = d.readPolynomialBasis(set)
	}
	set.Object("posterior", d.readPosterior)
	m := &Model{document: d, columnNames: set.Strings("columns"), target: readTarget(set)}
	if m.target.values != nil {
		set.Fail("target", "in a document, \"target\" is a column's name or index")
	}
	if len(m.columnNames) == 0 {
		m.columnNames = nil
	}
	d.Target = m.target.column
	if d.Target != "" {
		if _, err := m.target.findColumn(m.columnNames, d.Inputs+1); err != nil {
			set.Fail("target", "%v", err)
		}
	}
	if set.Err() != nil {
		return nil
	}
	m.predictor = d.buildPredictor(fullBasis)
	return m
}

// buildPredictor returns the document's predictor. fullBasis has one term per coefficient.
func (d *document) buildPredictor(fullBasis basis) *predictor {
	termCount, weights := len(d.Weights.Coefficients), d.predictionWeights()
	u := weightCovariance{Terms: numeric.Range(termCount), TermMeans: make([]float64, termCount)}
	if d.Posterior != nil {
		u = *d.Posterior
	}
	return newPredictor(fullBasis.selectTerms(u.Terms), linearWeights{numeric.Gather(weights.Coefficients, u.Terms), weights.Intercept}, d.NoisePrecision, u)
}

// predictionWeights returns the weights that predictions use: those of Scaled, if present.
func (d *document) predictionWeights() linearWeights {
	if d.Scaled != nil {
		return d.Scaled.Weights
	}
	return d.Weights
}

func (d *document) readGaussianBasis(set *fields.Set) basis {
	set.Require("width", "relevance_vectors")
	d.RelevanceVectors = append([][]float64{}, set.Matrix("relevance_vectors")...)
	d.Inputs = len(d.Width)
	if len(d.RelevanceVectors) > 0 {
		d.Inputs = len(d.RelevanceVectors[0])
	}
	d.Inputs = set.Int("inputs", d.Inputs, 1, models.MaxColumns)
	set.Check("relevance_vectors", family.CheckColumnCount(d.Inputs))
	set.Check("relevance_vectors", family.CheckMatrixSize(d.RelevanceVectors, len(d.Weights.Coefficients), d.Inputs))
	if len(d.RelevanceVectors) > maxTerms {
		set.Fail("relevance_vectors", "there are %d kernels, and the limit is %d", len(d.RelevanceVectors), maxTerms)
	}
	var err error
	if d.Width, err = d.Width.broadcastTo(d.Inputs); err != nil {
		set.Fail("width", "%v", err)
	}
	if set.Err() != nil {
		return nil
	}
	return newGaussianBasis(d.RelevanceVectors, d.Width)
}

func (d *document) readPolynomialBasis(set *fields.Set) basis {
	set.RejectIfSet("relevance_vectors", "unless \"basis\" is \"gaussian\"")
	termCount := len(d.Weights.Coefficients)
	p := polynomialBasis{degree: max(1, d.Degree), terms: numeric.Range(termCount)}
	d.Inputs = set.Int("inputs", termCount/p.degree, 1, models.MaxColumns)
	if termCount == 0 || termCount > maxTerms || termCount != d.Inputs*p.degree {
		set.Fail("coefficients", "expected %d coefficients per input and from 1 to %d in total, found %d", p.degree, maxTerms, termCount)
	}
	if d.Basis != basisPolynomial {
		return p
	}
	set.Object("scaled", func(set *fields.Set) {
		d.Scaled = &scaledPolynomial{set.Floats("origin"), set.Floats("scale"), readWeights(set)}
		p.origin, p.scale = d.Scaled.Origin, d.Scaled.Scale
		if len(p.origin) != d.Inputs || len(p.scale) != d.Inputs || len(d.Scaled.Weights.Coefficients) != termCount ||
			slices.ContainsFunc(p.scale, func(scale float64) bool { return scale <= 0 }) {
			set.Fail("scale", "each input needs an origin and a scale above 0, and each term a coefficient")
		}
	})
	if set.Err() == nil && d.Scaled != nil && !p.matchesExpansion(d.Scaled.Weights, d.Weights) {
		set.Fail("coefficients", "the coefficients or the intercept differ from those that \"scaled\" gives: "+
			"to change them, remove \"scaled\" and \"posterior\"")
	}
	return p
}

// matchesExpansion reports whether expanded equals the expansion of scaled, up to rounding.
func (p polynomialBasis) matchesExpansion(scaled, expanded linearWeights) bool {
	const tolerance = 1e-9 // relative; covers the rounding error of the expansion
	withSign := func(sign float64, values []float64) []float64 {
		values = slices.Clone(values)
		for i, value := range values {
			values[i] = math.Copysign(value, sign)
		}
		return values
	}
	expected := p.expandPolynomial(scaled)
	p.origin = withSign(-1, p.origin) // without cancellation, the expansion gives the magnitude of the summands
	magnitudes := p.expandPolynomial(linearWeights{withSign(1, scaled.Coefficients), math.Abs(scaled.Intercept)})
	for i, value := range expanded.Coefficients {
		if !(math.Abs(value-expected.Coefficients[i]) <= tolerance*magnitudes.Coefficients[i]) {
			return false
		}
	}
	return math.Abs(expanded.Intercept-expected.Intercept) <= tolerance*magnitudes.Intercept
}

func allFinite(values ...float64) bool { return numeric.IsFinite(floats.Norm(values, 1)) }

func readTarget(set *fields.Set) Target {
	if set.Depth("target") > 0 {
		values := set.Floats("target")
		if len(values) == 0 {
			set.Fail("target", "\"target\" is empty: give a number for each row, or a column's name")
		}
		return Target{values: values}
	}
	name, isString := set.ScalarString("target")
	if !isString && set.Has("target") {
		name = strconv.Itoa(set.Int("target", 0, 0, models.MaxColumns))
	}
	list := new(fields.Set)
	if strings.Contains(name, ",") && list.AddText("target", name) == nil {
		if values := list.Floats("target"); list.Err() == nil { // a comma-separated list from a query string
			return Target{values: values}
		}
	}
	name = strings.TrimSpace(name)
	if name == "" && set.Has("target") {
		set.Fail("target", "\"target\" is empty: give a column's name, or a number for each row")
	}
	return Target{column: name}
}

func readCovarianceRoot(set *fields.Set) (r covarianceRoot) {
	if set.Depth("covariance_root") != 1 {
		return set.Matrix("covariance_root")
	}
	for i, text := range set.Strings("covariance_root") {
		packed, err := base64.StdEncoding.DecodeString(text)
		if err != nil || len(packed)%8 != 0 {
			set.Check("covariance_root", apierror.InvalidItem(i, "a row must be a list of numbers, or base64 of float64 values"))
			return nil
		}
		row := make([]float64, len(packed)/8)
		for j := range row {
			row[j] = math.Float64frombits(binary.LittleEndian.Uint64(packed[8*j:]))
		}
		r = append(r, row)
	}
	return r
}

func (d *document) readPosterior(set *fields.Set) {
	set.Require("terms", "term_means", "covariance_root")
	coefficients := d.predictionWeights().Coefficients
	u := &weightCovariance{
		Terms: set.Ints("terms", 0, len(coefficients)-1), TermMeans: set.Floats("term_means"),
		LevelVariance: set.Float("level_variance", 0, 0, 1/minVariance), CovarianceRoot: readCovarianceRoot(set),
	}
	set.Floats("sd") // ignored: derived from the covariance root
	if !slices.IsSorted(u.Terms) || len(slices.Compact(slices.Clone(u.Terms))) < len(u.Terms) {
		set.Fail("terms", "\"terms\" must be strictly increasing")
	}
	for term, coefficient := range coefficients {
		if _, isListed := slices.BinarySearch(u.Terms, term); !isListed && coefficient != 0 {
			set.Fail("terms", "coefficient %d is not 0, but \"terms\" lacks it: to change coefficients freely, remove \"posterior\"", term)
		}
	}
	if len(u.TermMeans) != len(u.Terms) {
		set.Fail("term_means", "expected %d numbers, one for each of \"terms\", found %d", len(u.Terms), len(u.TermMeans))
	}
	if len(u.CovarianceRoot) > len(u.Terms) || slices.ContainsFunc(u.CovarianceRoot, func(row []float64) bool { return len(row) > len(u.Terms) }) {
		set.Fail("covariance_root", "the covariance root must have at most %d rows and columns, the length of \"terms\"", len(u.Terms))
	}
	if set.Err() == nil {
		d.Posterior = u
		if !u.setSD() {
			set.Fail("covariance_root", "the elements of the covariance root and their squares must be finite")
		}
	}
}
