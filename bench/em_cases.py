"""The EM problems and latentd's fit of them, shared by the suites and the baseline comparison."""

from collections.abc import Iterator

import numpy as np

from problems import Mixture, generate_mixture
from server import Array, Server

# rows, columns, components, covariance type
SHAPES = [
    (20_000, 2, 2, "full"),
    (1_000_000, 2, 4, "full"),
    (100_003, 5, 7, "full"),
    (50_000, 3, 64, "full"),
    (200_000, 16, 16, "full"),
    (30_011, 37, 13, "full"),
    (50_000, 64, 8, "full"),
    (20_000, 64, 2, "full"),
    (20_000, 64, 32, "full"),
    (20_000, 2, 2, "diag"),
    (1_000_000, 3, 5, "diag"),
    (200_000, 16, 16, "diag"),
    (70_001, 29, 11, "diag"),
    (100_000, 64, 2, "diag"),
    (50_000, 64, 64, "diag"),
]
OVERLAPPING_SEPARATION = 3.0


def generate_problems() -> Iterator[tuple[str, Array, Mixture]]:
    """A title, rows and a start for each shape."""
    for count, columns, components, shape in SHAPES:
        random = np.random.default_rng([count, columns, components])
        ground_truth = generate_mixture(random, columns, components, OVERLAPPING_SEPARATION, shape)
        yield (
            f"{count:,} × {columns}, {components} {shape}",
            ground_truth.sample(random, count),
            ground_truth.perturb(random),
        )


def fit_latentd(server: Server, start: Mixture, iterations: int) -> tuple[float, float]:
    result = server.fit(
        "gmm", dataset="rows", init=start.build_document(), max_iterations=iterations, tolerance=0, accelerate=False
    )
    return result["seconds"], result["log_likelihood"]
