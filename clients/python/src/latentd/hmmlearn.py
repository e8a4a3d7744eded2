"""Conversion between hmmlearn's estimators and `hmm` documents."""

from collections.abc import Sequence

import numpy as np
from hmmlearn.hmm import GMMHMM, CategoricalHMM, GaussianHMM, PoissonHMM
from sklearn.utils.validation import check_is_fitted

from latentd._encoding import JsonObject
from latentd._gaussians import (
    Array,
    CovarianceType,
    check_exportable,
    compress_covariances,
    create_gmm_document,
    expand_covariances,
    normalize_rows,
    read_gmm_matrices,
    satisfies_type,
)

__all__ = ["export_model", "import_model"]

type Estimator = GaussianHMM | GMMHMM | CategoricalHMM | PoissonHMM

# A start probability under this fraction of the state's occupancy costs a stream that begins there over 6.9 nats.
_MIN_START_RATIO = 1e-3
# A state with a lower stationary probability is treated as transient.
_MIN_STATIONARY_PROBABILITY = 1e-6


def import_model(estimator: Estimator, columns: Sequence[str] | None = None, *, keep_start: bool = False) -> JsonObject:
    """Return the document of an estimator.

    A fit to few sequences leaves `startprob_` near 0 for most states, so a stream that begins in one of them would be
    anomalous. Unless keep_start is true, such a vector is replaced by the stationary distribution, or by the uniform
    one if a state is transient. A vector that the estimator did not fit is always kept.
    """
    if not isinstance(estimator, GaussianHMM | GMMHMM | CategoricalHMM | PoissonHMM):
        raise TypeError(
            f"estimator must be a GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM, not {type(estimator).__name__}"
        )
    check_is_fitted(estimator, "startprob_")
    initial, transition = normalize_rows(estimator.startprob_), np.asarray(estimator.transmat_, dtype=np.float64)
    if not transition.any(axis=1).all():
        raise ValueError("transmat_ has a row of zeros, for a state without transitions: fit fewer n_components")
    transition = normalize_rows(transition)
    document = {"kind": "hmm", "initial": initial.tolist(), "transition": transition.tolist()}
    document |= _import_emissions(estimator)
    occupancy = _estimate_occupancy(transition)
    is_start_fitted = "s" in estimator.params and estimator.monitor_.iter > 0
    if not keep_start and is_start_fitted and (initial < _MIN_START_RATIO * occupancy).any():
        document |= {"initial": occupancy.tolist(), "start": "occupancy"}
    if columns is not None:
        document["columns"] = list(columns)
    return document


def _estimate_occupancy(transition: Array) -> Array:
    """Solve π·A = π with Σπ = 1. Return the uniform distribution if a state is transient."""
    state_count = len(transition)
    system = np.vstack([transition.T - np.eye(state_count), np.ones(state_count)])
    stationary = np.linalg.lstsq(system, np.eye(state_count + 1)[-1])[0]
    return normalize_rows(stationary if stationary.min() >= _MIN_STATIONARY_PROBABILITY else np.ones(state_count))


def _import_emissions(estimator: Estimator) -> JsonObject:
    if isinstance(estimator, CategoricalHMM):
        rows = normalize_rows(estimator.emissionprob_).tolist()
        return {"emissions": [{"kind": "categorical", "probabilities": row} for row in rows]}
    if isinstance(estimator, PoissonHMM):
        return {"emissions": [{"kind": "poisson", "rates": row} for row in np.asarray(estimator.lambdas_).tolist()]}
    covariance_type = estimator.covariance_type
    if isinstance(estimator, GMMHMM):
        states = zip(estimator.weights_, estimator.means_, estimator.covars_, strict=True)
        emissions = [create_gmm_document(*state, covariance_type) for state in states]
        return {"covariance_type": covariance_type, "emissions": emissions}
    means = np.asarray(estimator.means_, dtype=np.float64)
    # The public covars_ is no use here: it needs n_features, which only a fit or a score sets, and after a spherical
    # fit it has one matrix for each state and column.
    matrices = expand_covariances(estimator._covars_, covariance_type, means.shape)
    if covariance_type in ("diag", "spherical"):
        field, covariances = "variance", compress_covariances(matrices, "diag")
    else:
        field, covariances = "covariance", matrices
    pairs = zip(means.tolist(), covariances.tolist(), strict=True)
    emissions = [{"kind": "gaussian", "mean": mean, field: covariance} for mean, covariance in pairs]
    return {"covariance_type": covariance_type, "emissions": emissions}


def export_model(document: JsonObject) -> Estimator:
    """Return an estimator with the likelihood of an `hmm` document. Calling its `fit` continues from these parameters.

    A CategoricalHMM reads indices into the list that is set as its attribute `symbols_`.
    """
    check_exportable(document, "hmm")
    emissions = document["emissions"]
    match sorted({emission["kind"] for emission in emissions}):
        case ["gaussian"]:
            estimator = _export_gaussians(emissions, document.get("covariance_type", "full"))
        case ["gmm"]:
            estimator = _export_mixtures(emissions)
        case ["categorical"]:
            estimator = _export_categoricals(emissions)
        case ["poisson"]:
            estimator = PoissonHMM(len(emissions))
            estimator.lambdas_ = _stack_field(emissions, "rates")
            estimator.n_features = estimator.lambdas_.shape[1]
        case kinds:
            raise ValueError(f"the emissions must be all gaussian, gmm, categorical or poisson, not {kinds}")
    estimator.init_params = ""
    estimator.startprob_ = normalize_rows(document["initial"])
    estimator.transmat_ = normalize_rows(document["transition"])
    return estimator


def _stack_field(emissions: list[JsonObject], name: str) -> Array:
    return np.array([emission[name] for emission in emissions], dtype=np.float64)


def _export_gaussians(emissions: list[JsonObject], covariance_type: CovarianceType) -> GaussianHMM:
    matrices = np.array(
        [state["covariance"] if "covariance" in state else np.diag(state["variance"]) for state in emissions],
        dtype=np.float64,
    )
    if not satisfies_type(matrices, covariance_type):  # the document's type constrains only a later fit
        covariance_type = "full"
    estimator = GaussianHMM(len(emissions), covariance_type)
    estimator.n_features = matrices.shape[1]
    estimator.means_ = _stack_field(emissions, "mean")
    estimator.covars_ = compress_covariances(matrices, covariance_type)
    return estimator


def _export_mixtures(emissions: list[JsonObject]) -> GMMHMM:
    component_counts = [len(state["weights"]) for state in emissions]
    if len(set(component_counts)) > 1:
        raise ValueError(f"a GMMHMM needs the same number of components in each state, not {component_counts}")
    covariance_types = {state.get("covariance_type", "full") for state in emissions}
    covariance_type: CovarianceType = covariance_types.pop() if len(covariance_types) == 1 else "full"
    estimator = GMMHMM(len(emissions), component_counts[0], covariance_type=covariance_type)
    estimator.weights_ = normalize_rows(_stack_field(emissions, "weights"))
    estimator.means_ = _stack_field(emissions, "means")
    estimator.covars_ = np.array(
        [compress_covariances(read_gmm_matrices(state), covariance_type) for state in emissions]
    )
    estimator.n_features = estimator.means_.shape[2]
    return estimator


def _export_categoricals(emissions: list[JsonObject]) -> CategoricalHMM:
    tables = [
        dict(
            zip(map(str, state.get("symbols", range(len(state["probabilities"])))), state["probabilities"], strict=True)
        )
        for state in emissions
    ]
    symbols = list(dict.fromkeys(symbol for table in tables for symbol in table))
    indices = [str(index) for index in range(len(symbols))]
    if set(symbols) == set(indices):  # a fit sorts symbols as text, so that "10" precedes "2"
        symbols = indices
    estimator = CategoricalHMM(len(emissions), n_features=len(symbols))
    estimator.emissionprob_ = normalize_rows([[table.get(symbol, 0) for symbol in symbols] for table in tables])
    estimator.symbols_ = symbols
    return estimator
