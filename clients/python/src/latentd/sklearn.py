"""Conversion between scikit-learn's GaussianMixture and `gmm` documents."""

from collections.abc import Sequence

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted

from latentd._encoding import JsonObject
from latentd._gaussians import (
    check_exportable,
    compress_covariances,
    create_gmm_document,
    normalize_rows,
    read_gmm_matrices,
)

__all__ = ["export_model", "import_model"]


def import_model(estimator: GaussianMixture, columns: Sequence[str] | None = None) -> JsonObject:
    """Return the document of a fitted estimator. columns defaults to the names of the DataFrame it was fitted to."""
    if not isinstance(estimator, GaussianMixture):
        raise TypeError(f"estimator must be a GaussianMixture, not {type(estimator).__name__}")
    check_is_fitted(estimator)
    document = create_gmm_document(
        estimator.weights_, estimator.means_, estimator.covariances_, estimator.covariance_type
    )
    columns = getattr(estimator, "feature_names_in_", None) if columns is None else columns
    if columns is not None:
        document["columns"] = list(columns)
    return document


def export_model(document: JsonObject) -> GaussianMixture:
    """Return a fitted estimator with the density of a `gmm` document."""
    check_exportable(document, "gmm")
    covariance_type = document.get("covariance_type", "full")
    matrices = read_gmm_matrices(document)
    # scikit-learn factors a precision as U·Uᵀ, with U = L⁻ᵀ for the covariance L·Lᵀ.
    factors = np.triu(np.linalg.inv(np.linalg.cholesky(matrices)).mT)
    estimator = GaussianMixture(len(matrices), covariance_type=covariance_type)
    estimator.weights_ = normalize_rows(document["weights"])
    estimator.means_ = np.array(document["means"], dtype=np.float64)
    estimator.covariances_ = compress_covariances(matrices, covariance_type)
    estimator.precisions_cholesky_ = compress_covariances(factors, covariance_type)
    estimator.precisions_ = compress_covariances(factors @ factors.mT, covariance_type)
    estimator.n_features_in_ = matrices.shape[1]
    if "columns" in document:
        estimator.feature_names_in_ = np.array(document["columns"], dtype=object)
    return estimator
