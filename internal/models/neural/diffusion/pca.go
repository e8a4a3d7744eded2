package diffusion

import (
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/kernel"
	"latentd/internal/models/neural"
)

// maxPCAColumns is the maximum column count for PCA, whose eigendecomposition takes cubic time and cannot be canceled.
const maxPCAColumns = 128

// minVariance and its reciprocal bound the variance along a principal axis.
const minVariance = 1e-12

// principalAxes is the PCA of the standardized data. It defines a baseline Gaussian, to which the MLP learns a
// correction from PCA-whitened inputs. The rotation does not change the forward process, whose noise is isotropic.
type principalAxes struct {
	directions []float64 // a row for each axis, or nil if the columns are the axes
	variances  []float64
}

// fitPCA returns the principal axes of a subsample of the training rows.
func fitPCA(trainingSet *neural.TrainingSet) principalAxes {
	const maxSampleSize = 4096
	dim := trainingSet.ColumnCount()
	a := principalAxes{variances: slices.Repeat([]float64{1}, dim)}
	if dim > maxPCAColumns {
		return a
	}
	examples := trainingSet.SampleSystematic(trainingSet.Training, max(min(len(trainingSet.Training), maxSampleSize), 2))
	sample := mat.NewDense(len(examples), dim, nil)
	for i, example := range examples {
		sample.SetRow(i, trainingSet.Row(example))
	}
	var covariance mat.SymDense
	stat.CovarianceMatrix(&covariance, sample, nil)
	// The ridge term keeps the covariance of a small dataset nonsingular.
	ridge := float64(dim) / float64(len(examples)*len(examples))
	for j, jitterSD := range trainingSet.JitterSDs {
		covariance.SetSym(j, j, covariance.At(j, j)+jitterSD*jitterSD+ridge)
	}
	var eigen mat.EigenSym
	if eigen.Factorize(&covariance, true) {
		var vectors mat.Dense
		eigen.VectorsTo(&vectors)
		a.directions = mat.DenseCopyOf(vectors.T()).RawMatrix().Data
		for j, variance := range eigen.Values(nil) {
			a.variances[j] = min(max(variance, minVariance), 1/minVariance)
		}
	}
	return a
}

func (a principalAxes) exportDirections() [][]float64 {
	return slices.Collect(slices.Chunk(a.directions, len(a.variances)))
}

// project writes the principal-axis coordinates of the standardized rows x to out.
func (a principalAxes) project(out, x kernel.Panel) { a.applyRotation(out, x, kernel.Dense) }

// unproject is the inverse of project.
func (a principalAxes) unproject(out, x kernel.Panel) {
	a.applyRotation(out, x, kernel.DenseTransposed)
}

func (a principalAxes) applyRotation(out, x kernel.Panel, product func(out, x kernel.Panel, weights []float64, stride int)) {
	if a.directions == nil {
		out.CopyFrom(x)
	} else {
		product(out, x, a.directions, len(a.variances))
	}
}
