package mixture

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// covarianceLayouts gives the array depth and a description of a document's "covariances" for each covariance type.
var covarianceLayouts = map[family.CovarianceType]struct {
	depth       int
	description string
}{
	family.Full:      {3, "one matrix for each component"},
	family.Tied:      {2, "one matrix"},
	family.Diag:      {2, "one list of variances for each component"},
	family.Spherical: {1, "one variance for each component"},
}

// readCovariances returns count covariances of dimension dim. If they are invalid, it records an error in document.
func readCovariances(document *fields.Set, covarianceType family.CovarianceType, count, dim int) []*linalg.Covariance {
	const field = "covariances"
	if document.Depth(field) != covarianceLayouts[covarianceType].depth {
		document.Fail(field, "with \"covariance_type\" %q, %q must be %s", covarianceType, field, covarianceLayouts[covarianceType].description)
		return nil
	}
	var actualCount int
	var readCovariance func(k int) (*linalg.Covariance, error)
	switch covarianceType {
	case family.Tied:
		shared, err := gaussian.ReadMatrix(document.Matrix(field), dim)
		document.Check(field, err)
		return slices.Repeat([]*linalg.Covariance{shared}, count)
	case family.Full:
		matrices := document.Matrices(field)
		actualCount, readCovariance = len(matrices), func(k int) (*linalg.Covariance, error) { return gaussian.ReadMatrix(matrices[k], dim) }
	case family.Diag:
		lists := document.Matrix(field)
		actualCount, readCovariance = len(lists), func(k int) (*linalg.Covariance, error) { return gaussian.ReadVariances(lists[k], dim) }
	case family.Spherical:
		variances := document.Floats(field)
		actualCount, readCovariance = len(variances), func(k int) (*linalg.Covariance, error) {
			if variances[k] <= 0 {
				return nil, apierror.InvalidValue("a variance must be above 0, not %v", variances[k])
			}
			return gaussian.ReadVariances(slices.Repeat(variances[k:k+1], dim), dim)
		}
	}
	if actualCount != count {
		document.Fail(field, "there are %d covariances for %d components", actualCount, count)
		return nil
	}
	covariances := make([]*linalg.Covariance, count)
	for k := range covariances {
		var err error
		if covariances[k], err = readCovariance(k); err != nil {
			document.Check(field, apierror.InItem(k, err))
			return nil
		}
	}
	return covariances
}

func marshalCovariances(covarianceType family.CovarianceType, distributions []gaussian.Distribution) ([]byte, error) {
	switch covarianceType {
	case family.Tied:
		return json.Marshal(distributions[0].Rows())
	case family.Diag:
		return marshalEach(distributions, func(g gaussian.Distribution) []float64 { return g.Values })
	case family.Spherical:
		return marshalEach(distributions, func(g gaussian.Distribution) float64 { return g.Values[0] })
	default:
		return marshalEach(distributions, gaussian.Distribution.Rows)
	}
}

func marshalEach[Item any](distributions []gaussian.Distribution, toItem func(gaussian.Distribution) Item) ([]byte, error) {
	items := make([]Item, len(distributions))
	for k, distribution := range distributions {
		items[k] = toItem(distribution)
	}
	return json.Marshal(items)
}

// DecodeBayesian decodes a "bayesian-gmm" document. If that is invalid, it records an error in document and returns nil.
func DecodeBayesian(document *fields.Set) models.Model {
	document.Require("mean_precision", "degrees_of_freedom")
	expected, _ := DecodeGMM(document).(*GMM)
	if expected == nil {
		return nil
	}
	count, minDegreesOfFreedom := len(expected.Weights), 0.0
	if !expected.covarianceType.IsDiagonal() {
		minDegreesOfFreedom = float64(expected.Gaussians.Dim() - 1)
	}
	// readPerComponent reads one number for each component, or one that they all share.
	readPerComponent := func(name string, lowerBound float64) []float64 {
		const upperBound = 1e20
		values := document.Floats(name)
		if len(values) == 1 {
			values = slices.Repeat(values, count)
		}
		if len(values) != count || slices.Min(values) <= lowerBound || slices.Max(values) > upperBound {
			document.Fail(name, "%q must have a number in (%v, %v] for each of the %d components", name, lowerBound, upperBound, count)
		}
		return values
	}
	posterior := gaussian.Posterior{
		CovarianceType: expected.covarianceType, Distributions: expected.Gaussians.Distributions,
		MeanPrecisions: readPerComponent("mean_precision", 1e-200), DegreesOfFreedom: readPerComponent("degrees_of_freedom", minDegreesOfFreedom),
	}
	weights := weightPosterior{document.Choice("weight_prior", "", weightPriors...), document.Positive("concentration", 0), document.Floats("counts")}
	if document.Err() != nil {
		return nil
	}
	return newBayesian(expected, posterior, weights)
}

// DecodeGMM decodes a "gmm" document. If that is invalid, it records an error in document and returns nil.
func DecodeGMM(document *fields.Set) models.Model {
	document.Require("weights", "means", "covariances")
	weights, means := document.Floats("weights"), document.Matrix("means")
	covarianceType := document.Choice("covariance_type", family.Full, family.CovarianceTypes...)
	document.Check("weights", family.CheckProbabilities(weights))
	if len(weights) > models.MaxComponents {
		document.Fail("weights", "a mixture has at most %d components, not %d", models.MaxComponents, len(weights))
	}
	if len(means) != len(weights) {
		document.Fail("means", "there are %d means for %d weights: provide one row for each component", len(means), len(weights))
	}
	if document.Err() != nil {
		return nil
	}
	dim := len(means[0])
	document.Check("means", family.CheckColumnCount(dim))
	document.Check("means", family.CheckMatrixSize(means, len(weights), dim))
	if document.Err() != nil {
		return nil
	}
	distributions := make([]gaussian.Distribution, len(weights))
	for k, covariance := range readCovariances(document, covarianceType, len(weights), dim) {
		distributions[k] = gaussian.Distribution{Mean: means[k], Covariance: covariance}
	}
	if document.Err() != nil {
		return nil
	}
	return NewGMM(weights, covarianceType, distributions)
}

// Decode implements family.Family.
func (GMMFamily) Decode(document *fields.Set) family.Components {
	components, _ := DecodeGMM(document).(family.Components)
	return components
}

// NewSingleDecoder converts the decoder of a distribution into the decoder of a Single model.
func NewSingleDecoder(decode func(*fields.Set) family.Components) func(*fields.Set) models.Model {
	return func(document *fields.Set) models.Model { return Single{decode(document)} }
}

// MarshalJSON implements models.Model.
func (m *Generic) MarshalJSON() ([]byte, error) {
	components := make([]jsontext.Value, len(m.Weights))
	for k := range components {
		var err error
		if components[k], err = m.Components.MarshalComponent(k); err != nil {
			return nil, err
		}
	}
	return json.Marshal(struct {
		Kind           string                `json:"kind"`
		Family         string                `json:"family"`
		CovarianceType family.CovarianceType `json:"covariance_type,omitzero"`
		Weights        []float64             `json:"weights"`
		Components     []jsontext.Value      `json:"components"`
	}{"mixture", m.familyName, m.covarianceType, m.Weights, components})
}

// NewGenericDecoder returns the decoder of a "mixture" document.
func NewGenericDecoder(families family.Registry) func(*fields.Set) models.Model {
	return func(document *fields.Set) models.Model {
		document.Require("family", "weights", "components")
		name, covarianceType := document.Choice("family", "", listFamilyNames(families)...), document.Choice("covariance_type", "", family.CovarianceTypes...)
		weights, items := document.Floats("weights"), document.Values("components")
		document.Check("weights", family.CheckProbabilities(weights))
		if len(weights) > models.MaxComponents {
			document.Fail("weights", "a mixture has at most %d components, not %d", models.MaxComponents, len(weights))
		}
		if len(items) != len(weights) {
			document.Fail("components", "the component count must equal the weight count: got %d components for %d weights", len(items), len(weights))
		}
		if document.Err() != nil {
			return nil
		}
		componentFamily, valueType := resolveFamily(families, name)
		components, err := decodeComponents(componentFamily, items)
		if err == nil && valueType == dataset.Categories && components.Input().Type != valueType {
			err = apierror.InvalidValue(`the components have numeric columns: set "family" to "mixed"`)
		}
		if err != nil {
			document.Check("components", err)
			return nil
		}
		return &Generic{New(weights, components), name, covarianceType}
	}
}

// decodeComponents decodes and joins documents of componentFamily, in which "kind" is optional.
func decodeComponents(componentFamily family.Family, items []jsontext.Value) (family.Components, error) {
	distributions := make([]family.Components, len(items))
	for k, item := range items {
		set, err := fields.Parse(item)
		if err == nil {
			set.Choice("kind", "", componentFamily.Traits().Kind)
			distributions[k] = componentFamily.Decode(set)
			err = set.Done()
		}
		if err != nil {
			return nil, apierror.InItem(k, err)
		}
	}
	return family.Join(distributions)
}
