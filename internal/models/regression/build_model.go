package regression

import (
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/numeric"
)

// toDataUnits converts the weights, noise precision and covariance of fitted from standardized units to the data's units.
func (s *normalEquations) toDataUnits(fitted solution) (weights linearWeights, noisePrecision float64, u weightCovariance) {
	scale := s.scales[s.targetIndex()]
	scales := numeric.Gather(s.inverseScales, fitted.terms)
	floats.Scale(scale, scales)
	noisePrecision = fitted.beta / scale / scale
	u = weightCovariance{Terms: fitted.terms, TermMeans: numeric.Gather(s.means, fitted.terms), LevelVariance: 1 / noisePrecision / s.totalWeight}
	for _, row := range fitted.covarianceRoot {
		u.CovarianceRoot = append(u.CovarianceRoot, floats.MulTo(make([]float64, len(row)), row, scales[:len(row)]))
	}
	floats.Mul(scales, fitted.mean)
	return linearWeights{scales, s.means[s.targetIndex()] - floats.Dot(scales, u.TermMeans)}, noisePrecision, u
}

// buildModel converts fitted to a Model. names holds the column names, or is nil.
func (f *fitState) buildModel(b basis, s *normalEquations, fitted solution, names []string) (*Model, error) {
	weights, noisePrecision, u := s.toDataUnits(fitted)
	d := &document{Kind: "regression", Basis: f.Basis, Degree: f.Degree, Inputs: len(f.inputs), Weights: weights, NoisePrecision: noisePrecision, Posterior: &u}
	switch concrete := b.(type) {
	case gaussianBasis:
		d.Width, d.RelevanceVectors, u.Terms = concrete.bandwidths, numeric.Gather(concrete.centers, fitted.terms), numeric.Range(len(fitted.terms))
		b = concrete.selectTerms(fitted.terms)
	case polynomialBasis:
		d.Weights.Coefficients = make([]float64, concrete.termCount())
		for i, term := range fitted.terms {
			d.Weights.Coefficients[term] = weights.Coefficients[i]
		}
		if concrete.origin != nil {
			d.Scaled, d.Weights = &scaledPolynomial{concrete.origin, concrete.scale, d.Weights}, concrete.expandPolynomial(d.Weights)
		}
	}
	if !u.setSD() || !allFinite(d.Weights.Coefficients...) || !allFinite(d.Weights.Intercept) || noisePrecision < minVariance || noisePrecision > 1/minVariance {
		return nil, apierror.InvalidField("data", "the coefficients or their variances overflow in the data's units: rescale the columns towards 1")
	}
	if f.Target.column != "" {
		d.Target = strconv.Itoa(f.targetIndex)
		if names != nil {
			d.Target = names[f.targetIndex]
		}
	}
	return &Model{predictor: d.buildPredictor(b), document: d, columnNames: slices.Clone(names), target: Target{column: d.Target}}, nil
}
