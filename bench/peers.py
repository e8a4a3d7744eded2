"""The peers' models, set up as latentd's are."""

from typing import Any

import numpy as np
import torch
from hmmlearn.hmm import CategoricalHMM, GaussianHMM, PoissonHMM
from pomegranate.distributions import Normal
from sklearn.mixture import GaussianMixture

from problems import Hmm, Mixture
from server import Array


def build_pomegranate_normals(start: Mixture) -> list[Normal]:
    return [
        Normal(torch.tensor(mean), torch.tensor(covariance), covariance_type=start.covariance_type, check_data=False)
        for mean, covariance in zip(start.means, start.covariances, strict=True)
    ]


def build_scikit_learn_mixture(mixture: Mixture, shape: str) -> GaussianMixture:
    """Returns the mixture as a scikit-learn model with the given covariance type."""
    covariances = mixture.get_covariances(shape)
    model = GaussianMixture(len(mixture.weights), covariance_type=shape)
    model.weights_, model.means_, model.covariances_ = mixture.weights, mixture.means, covariances
    if mixture.covariance_type == "full":
        model.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(covariances)).swapaxes(-1, -2)
    else:
        model.precisions_cholesky_ = covariances**-0.5
    return model


def build_unfitted_hmmlearn(hmm: Hmm, **options: object) -> Any:  # noqa: ANN401 (hmmlearn has no types)
    """Returns an unfitted model with the state count and emission family of `hmm`, in scaling mode."""
    options |= {"n_components": len(hmm.initial), "implementation": "scaling"}
    if isinstance(hmm.emissions, Mixture):
        return GaussianHMM(covariance_type=hmm.emissions.covariance_type, **options)
    if hmm.kind == "poisson":
        return PoissonHMM(**options)
    return CategoricalHMM(n_features=hmm.emissions.shape[1], **options)


def build_hmmlearn(hmm: Hmm, **options: object) -> Any:  # noqa: ANN401
    """Returns a model with the parameters of `hmm` and maximum-likelihood updates without priors."""
    model = build_unfitted_hmmlearn(hmm, init_params="", **options)
    model.startprob_, model.transmat_ = hmm.initial, hmm.transition
    if isinstance(hmm.emissions, Mixture):
        model.covars_prior, model.n_features = 0, hmm.emissions.means.shape[1]
        model.means_, model.covars_ = hmm.emissions.means, hmm.emissions.covariances
    elif hmm.kind == "poisson":
        model.lambdas_ = hmm.emissions
    else:
        model.emissionprob_ = hmm.emissions
    return model


def convert_hmmlearn_rows(hmm: Hmm, rows: Array) -> Any:  # noqa: ANN401
    return rows if hmm.kind == "gaussian" else rows.astype(int)
