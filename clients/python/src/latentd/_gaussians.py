"""Gaussian parameters in the layouts of scikit-learn and hmmlearn."""

from typing import Literal

import numpy as np
import numpy.typing as npt

from latentd._encoding import JsonObject

type Array = npt.NDArray[np.float64]
type CovarianceType = Literal["full", "tied", "diag", "spherical"]


def normalize_rows(probabilities: npt.ArrayLike) -> Array:
    """Rescale the last axis to a sum of 1 in float64, which removes the rounding error of float32."""
    values = np.asarray(probabilities, dtype=np.float64)
    normalized: Array = values / values.sum(axis=-1, keepdims=True)
    return normalized


def expand_covariances(covariances: npt.ArrayLike, covariance_type: CovarianceType, shape: tuple[int, ...]) -> Array:
    """Return K×d×d matrices for means of the given K×d shape.

    The upper triangle is a copy of the lower one, which is all that scikit-learn and hmmlearn read.
    """
    component_count, dimension = shape
    values = np.asarray(covariances, dtype=np.float64)
    if covariance_type in ("diag", "spherical"):
        return values.reshape(component_count, -1, 1) * np.eye(dimension)
    matrices = np.broadcast_to(values, (component_count, dimension, dimension))
    return np.tril(matrices) + np.tril(matrices, -1).mT


def compress_covariances(matrices: Array, covariance_type: CovarianceType) -> Array:
    """Invert expand_covariances."""
    variances = matrices.diagonal(axis1=1, axis2=2)
    return np.array(
        {"full": matrices, "tied": matrices[0], "diag": variances, "spherical": variances[:, 0]}[covariance_type]
    )


def satisfies_type(matrices: Array, covariance_type: CovarianceType) -> bool:
    restored = expand_covariances(compress_covariances(matrices, covariance_type), covariance_type, matrices.shape[:2])
    return np.allclose(restored, matrices, rtol=1e-12, atol=0)


def create_gmm_document(
    weights: npt.ArrayLike, means: npt.ArrayLike, covariances: npt.ArrayLike, covariance_type: CovarianceType
) -> JsonObject:
    means = np.asarray(means, dtype=np.float64)
    matrices = expand_covariances(covariances, covariance_type, means.shape)
    return {
        "kind": "gmm",
        "covariance_type": covariance_type,
        "weights": normalize_rows(weights).tolist(),
        "means": means.tolist(),
        "covariances": compress_covariances(matrices, covariance_type).tolist(),
    }


def read_gmm_matrices(document: JsonObject) -> Array:
    covariance_type = document.get("covariance_type", "full")
    return expand_covariances(document["covariances"], covariance_type, np.shape(document["means"]))


def check_exportable(document: JsonObject, kind: str) -> None:
    if document.get("kind") != kind:
        raise ValueError(f"the document's kind must be {kind!r}, not {document.get('kind')!r}")
    if document.get("lags"):
        raise ValueError(f"a model with lags={document['lags']} is conditional on earlier rows, and cannot be exported")
