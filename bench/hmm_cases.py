"""The HMM problems and latentd's fit of them, shared by the suites and the baseline comparison."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from problems import Hmm, generate_hmm
from server import Array, Document, Server

# emission, columns or symbols, states, covariance type, sequences, their length
SHAPES = [
    ("gaussian", 1, 2, "diag", 1, 500_000),
    ("gaussian", 3, 4, "full", 1, 200_000),
    ("gaussian", 16, 7, "full", 1, 50_000),
    ("gaussian", 5, 16, "diag", 1, 50_000),
    ("gaussian", 2, 64, "diag", 1, 20_000),
    ("gaussian", 2, 3, "diag", 5_000, 20),
    ("gaussian", 8, 13, "full", 2_000, 30),
    ("poisson", 1, 2, "", 1, 300_000),
    ("poisson", 6, 9, "", 3_000, 25),
    ("categorical", 6, 2, "", 1, 500_000),
    ("categorical", 30, 8, "", 1, 200_000),
    ("categorical", 50, 33, "", 1, 30_000),
    ("categorical", 20, 5, "", 4_000, 40),
    ("categorical", 100, 64, "", 1_000, 20),
]


@dataclass
class Problem:
    name: str
    start: Hmm
    rows: Array
    lengths: list[int]

    def compute_sequence_ends(self) -> list[int]:
        return [int(end) for end in np.cumsum(self.lengths)]

    def upload(self, server: Server) -> None:
        """Stores the rows as the dataset "rows", with the sequence index as the first column."""
        sequence_indices = np.repeat(np.arange(len(self.lengths)), self.lengths)
        server.upload("rows", np.column_stack([sequence_indices, self.rows]))


def generate_problems() -> Iterator[Problem]:
    for kind, width, states, shape, sequences, length in SHAPES:
        random = np.random.default_rng([width, states, length])
        ground_truth = generate_hmm(random, kind, width, states, 3, shape or "diag")
        name = f"{sequences:,} × {length:,} steps, {states} states, {width} {kind} {shape}".strip()
        yield Problem(
            name, ground_truth.perturb(random), ground_truth.sample(random, sequences, length), [length] * sequences
        )


def fit_latentd(server: Server, problem: Problem, iterations: int) -> tuple[float, float]:
    options: Document = {"max_iterations": iterations, "tolerance": 0, "accelerate": False, "pseudocount": 0}
    options["columns"] = ["unit", *(f"x{j}" for j in range(problem.rows.shape[1]))]
    result = server.fit("hmm", dataset="rows", sequence_column="unit", init=problem.start.build_document(), **options)
    return result["seconds"], result["log_likelihood"]
