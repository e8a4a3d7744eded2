package family

// CovarianceType is a constraint on the covariances of several Gaussians.
type CovarianceType string

// The covariance types, which have the meanings of scikit-learn's covariance_type.
const (
	Full      CovarianceType = "full"
	Tied      CovarianceType = "tied"
	Diag      CovarianceType = "diag"
	Spherical CovarianceType = "spherical"
)

// CovarianceTypes lists every covariance type.
var CovarianceTypes = []CovarianceType{Full, Tied, Diag, Spherical}

// AutoCovariance makes a fit select one of CovarianceTypes.
const AutoCovariance CovarianceType = "auto"

// Candidates returns the covariance types that a fit compares: all for AutoCovariance, and otherwise only t.
func (t CovarianceType) Candidates() []CovarianceType {
	if t == AutoCovariance {
		return CovarianceTypes
	}
	return []CovarianceType{t}
}

// IsDiagonal reports whether the covariances between columns are 0.
func (t CovarianceType) IsDiagonal() bool { return t == Diag || t == Spherical }

// ParameterCount returns the number of free parameters in the covariances of count Gaussians of dimension dim.
func (t CovarianceType) ParameterCount(count, dim int) int {
	switch t {
	case Full:
		return count * dim * (dim + 1) / 2
	case Tied:
		return dim * (dim + 1) / 2
	case Diag:
		return count * dim
	}
	return count
}

// LagParameterCount returns how many of those parameters involve only the lagColumnCount columns of lags.
func (t CovarianceType) LagParameterCount(count, lagColumnCount int) int {
	if t == Spherical {
		return 0
	}
	return t.ParameterCount(count, lagColumnCount)
}
