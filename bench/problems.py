"""Synthetic problems, generated from a seed."""

from bisect import bisect
from dataclasses import dataclass

import numpy as np

from server import Array, Document


@dataclass
class Mixture:
    weights: Array
    means: Array
    covariances: Array  # K×d×d, or K×d for diagonal ones

    @property
    def covariance_type(self) -> str:
        return "full" if self.covariances.ndim == 3 else "diag"

    def build_document(self) -> Document:
        parameters = {name: value.tolist() for name, value in vars(self).items()}
        return {"kind": "gmm", "covariance_type": self.covariance_type, **parameters}

    def get_covariances(self, shape: str) -> Array:
        """Returns the covariances in the array layout of the given covariance type."""
        return np.asarray(
            {"tied": self.covariances[0], "spherical": self.covariances[:, 0]}.get(shape, self.covariances)
        )

    def sample_components(self, random: np.random.Generator, components: np.ndarray) -> Array:
        rows = random.standard_normal((len(components), self.means.shape[1]))
        for k, (mean, covariance) in enumerate(zip(self.means, self.covariances, strict=True)):
            cholesky = np.linalg.cholesky(covariance if self.covariance_type == "full" else np.diag(covariance))
            rows[components == k] = mean + rows[components == k] @ cholesky.T
        return rows

    def sample(self, random: np.random.Generator, count: int) -> Array:
        return self.sample_components(random, random.choice(len(self.weights), count, p=self.weights))

    def perturb(self, random: np.random.Generator) -> "Mixture":
        """Returns a perturbed initialization: equal weights, displaced means and isotropic covariances."""
        count, columns = self.means.shape
        identity = np.eye(columns) if self.covariance_type == "full" else np.ones(columns)
        means = self.means + random.standard_normal(self.means.shape) / np.sqrt(columns)
        return Mixture(np.full(count, 1 / count), means, np.array([1.5 * identity] * count))


def generate_mixture(
    random: np.random.Generator, columns: int, count: int, separation: float, shape: str = "full"
) -> Mixture:
    """Unequal weights and rotated components of about unit variance, about `separation` from their neighbors."""
    means = random.standard_normal((count, columns))
    if count > 1:
        distances = np.linalg.norm(means[:, None] - means, axis=2) + np.diag(np.full(count, np.inf))
        means *= separation / np.median(distances.min(axis=1))
    variances = np.exp(random.uniform(-1, 1, (count, columns)) * (1 if shape == "full" else 0.5))
    weights = random.dirichlet(np.full(count, 3.0))
    if shape == "diag":
        return Mixture(weights, means, variances)
    rotations = np.linalg.qr(random.standard_normal((count, columns, columns)))[0]
    covariances = (rotations * variances[:, None, :]) @ rotations.transpose(0, 2, 1)
    return Mixture(weights, means, (covariances + covariances.transpose(0, 2, 1)) / 2)


def separate_means(mixture: Mixture, separation: float) -> Mixture:
    """Spreads the means until no two are nearer than `separation`."""
    count = len(mixture.weights)
    distances = np.linalg.norm(mixture.means[:, None] - mixture.means, axis=2) + np.diag(np.full(count, np.inf))
    return Mixture(
        mixture.weights,
        mixture.means * separation / distances.min() if count > 1 else mixture.means,
        mixture.covariances,
    )


@dataclass
class Hmm:
    """An HMM. `emissions` is Gaussians, or a row of rates or of symbols' probabilities for each state."""

    kind: str
    initial: Array
    transition: Array
    emissions: Mixture | Array

    def build_document(self) -> Document:
        if isinstance(self.emissions, Mixture):
            field = "covariance" if self.emissions.covariance_type == "full" else "variance"
            pairs = zip(self.emissions.means.tolist(), self.emissions.covariances.tolist(), strict=True)
            emissions = [{"kind": self.kind, "mean": mean, field: covariance} for mean, covariance in pairs]
        else:
            field = "rates" if self.kind == "poisson" else "probabilities"
            emissions = [{"kind": self.kind, field: parameters} for parameters in self.emissions.tolist()]
        hmm = {"initial": self.initial.tolist(), "transition": self.transition.tolist()}
        return {"kind": "hmm", **hmm, "emissions": emissions}

    def sample(self, random: np.random.Generator, sequences: int, length: int) -> Array:
        """Returns `sequences` concatenated sequences of `length` steps each."""
        path: list[int] = []
        first, cumulative_transition = (
            np.cumsum(self.initial)[:-1].tolist(),
            np.cumsum(self.transition, axis=1)[:, :-1].tolist(),
        )
        for step, uniform in enumerate(random.random(sequences * length).tolist()):
            path.append(bisect(cumulative_transition[path[-1]] if step % length else first, uniform))
        states = np.array(path)
        if isinstance(self.emissions, Mixture):
            return self.emissions.sample_components(random, states)
        if self.kind == "poisson":
            return np.asarray(random.poisson(self.emissions[states]), dtype=float)
        symbols = np.empty((len(states), 1))
        for k, parameters in enumerate(self.emissions):
            symbols[states == k, 0] = random.choice(len(parameters), np.count_nonzero(states == k), p=parameters)
        return symbols

    def perturb(self, random: np.random.Generator) -> "Hmm":
        """Returns a perturbed initialization."""
        count = len(self.initial)
        if isinstance(self.emissions, Mixture):
            emissions: Mixture | Array = self.emissions.perturb(random)
        else:
            emissions = (self.emissions + self.emissions.mean(axis=0)) / 2
        return Hmm(self.kind, np.full(count, 1 / count), (self.transition + 1 / count) / 2, emissions)


def generate_hmm(
    random: np.random.Generator, kind: str, width: int, count: int, separation: float, shape: str = "full"
) -> Hmm:
    """Generates an HMM with unequal self-transition probabilities. `width` is the number of columns, or of symbols."""
    transition = random.dirichlet(np.ones(count), count)
    self_transition = random.uniform(0.6, 0.97, (count, 1))
    emissions: Mixture | Array = generate_mixture(
        random, width, count, separation, shape if kind == "gaussian" else "diag"
    )
    if kind == "poisson" and isinstance(emissions, Mixture):
        emissions = (
            1.5 + (emissions.means - emissions.means.min(axis=0)) / 2
        ) ** 2  # the square root of a Poisson count has a standard deviation of ½
    elif kind == "categorical":
        emissions = 0.98 * random.dirichlet(np.full(width, 0.3), count) + 0.02 / width
    return Hmm(
        kind, np.full(count, 1 / count), self_transition * np.eye(count) + (1 - self_transition) * transition, emissions
    )
