package catalog

import (
	"bytes"
	"encoding/json/jsontext"

	"latentd/internal/apierror"
	"latentd/internal/detector/stream"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// EstimateFieldsMemory returns an upper bound on the bytes needed to decode the fields of set.
func EstimateFieldsMemory(set *fields.Set) (totalBytes int64, err error) {
	for name, text := range set.Texts {
		if name == "stream_state" {
			totalBytes += stream.EstimateMemory(len(text))
			continue
		}
		byteCount, err := EstimateValueMemory(text)
		if err != nil {
			return 0, err
		}
		totalBytes += byteCount
	}
	return totalBytes, nil
}

// EstimateValueMemory returns an upper bound on the bytes needed to decode text. It returns an error only for a document that
// expands to more than models.MaxParameters numbers.
func EstimateValueMemory(text jsontext.Value) (int64, error) {
	const (
		minScanLength     = 1 << 10 // a shorter text is bounded by its length alone
		bytesPerItem      = 16      // a float64 in a slice that grows by doubling
		bytesPerList      = 96      // a slice header and its allocation overhead
		bytesPerParameter = 40      // a float64 with derived values, such as its logarithm or a Cholesky factor's element
	)
	if len(text) < minScanLength {
		return int64(bytesPerItem * len(text)), nil
	}
	textBytes := 2*len(text) + bytesPerList*bytes.Count(text, []byte("["))
	if text.Kind() != '{' {
		return int64(textBytes + bytesPerItem*countItems(text)), nil
	}
	implicitCount := countImplicitParameters(text, true)
	if implicitCount > models.MaxParameters {
		return 0, apierror.Errorf(apierror.TooLarge, "with a matrix for each component or state, the model would hold %.0f numbers, "+
			"and the limit is %d: use fewer of them, or fewer columns", implicitCount, models.MaxParameters)
	}
	return int64(textBytes+bytesPerParameter*countItems(text)) + memory.Float64Bytes(implicitCount), nil
}

// EstimateModelMemory returns an upper bound on the bytes that the decoded document retains. It scans only the text, so that a
// caller can reserve the memory, or reject the document, before decoding it.
func EstimateModelMemory(document jsontext.Value) int64 {
	const overheadBytes = 2 << 10
	bytesPerParameter := 32 // each parameter has up to three derived float64 values
	if bytes.Count(document, []byte(`"lags"`)) > bytes.Count(document, []byte(`"lags":0`)) {
		bytesPerParameter = 56 // a lagged model also retains distributions derived from its joint distribution
	}
	stateBytes := 0
	if bytes.Contains(document, []byte(`"auto"`)) { // its state is one string, and each view has a copy of the reference rows
		stateBytes, bytesPerParameter = len(document), 80
	}
	return int64(overheadBytes+stateBytes+bytesPerParameter*countItems(document)) + memory.Float64Bytes(countImplicitParameters(document, true))
}

// countItems returns an upper bound on the number of scalars in a JSON text.
func countItems(text []byte) int { return 1 + bytes.Count(text, []byte(",")) }

// countImplicitParameters returns the number of parameters that decoding adds to those in the text. Each component gets a copy
// of a tied covariance's Cholesky factor. If one HMM state has a full covariance, the diagonal ones are expanded too.
func countImplicitParameters(document jsontext.Value, isTopLevel bool) float64 {
	if !bytes.Contains(document, []byte(`"tied"`)) && !bytes.Contains(document, []byte(`"variance"`)) && bytes.IndexByte(document, '\\') < 0 {
		return 0 // avoids parsing most documents twice
	}
	set, err := fields.Parse(document)
	if err != nil {
		return 0
	}
	var implicitCount float64
	covarianceType, _ := set.ScalarString("covariance_type")
	if covarianceType == "tied" {
		implicitCount = float64(countItems(set.JSON("weights"))) * float64(countItems(set.JSON("covariances"))) / 2
	}
	if !isTopLevel {
		return implicitCount
	}
	var matrixSize, diagonalCount float64
	for _, emission := range set.Values("emissions") {
		state, err := fields.Parse(emission)
		switch {
		case err != nil: // Decode reports it
		case state.Has("variance"):
			diagonalCount++
		case state.Has("covariance"):
			matrixSize = max(matrixSize, float64(countItems(state.JSON("covariance"))))
		default:
			implicitCount += countImplicitParameters(emission, false)
		}
	}
	return implicitCount + 4*diagonalCount*matrixSize
}
