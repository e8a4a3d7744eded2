"""Time and memory of complete fits and bulk calls of every kind, at a typical size and at ten times that."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

import numpy as np

from formats import CSV, JSON, NPY, Format
from measure import format_number, print_row, print_table_header, time_call
from problems import generate_hmm, generate_mixture
from server import Array, Document, serve


@dataclass
class Job:
    """A fit and then a call on ten times the typical row count, and on a tenth of them."""

    kind: str
    options: Document
    rows: Array
    data_format: Format = NPY
    call: str = "score"

    def format_title(self) -> str:
        options = "".join(f", {name}={value}" for name, value in self.options.items() if name != "columns")
        suffix = ", 5% missing" if np.isnan(self.rows).any() else ""
        return f"`{self.kind}`{options}{suffix}: {len(self.rows):,} × {self.rows.shape[1]} as {self.data_format.name}"

    def measure_run(self, count: int) -> tuple[float, float, int]:
        """Returns the fit time and the call time in seconds, and the server's peak bytes."""
        body = self.data_format.write(self.rows[:count])
        split = urlencode({name: value for name, value in self.options.items() if name == "sequence_column"})
        fit = f"/v1/fit/{self.kind}?" + urlencode({"wait": 600, "name": "m", **self.options})
        with serve() as server:
            seconds = [
                time_call(partial(server.send_bytes, "POST", path, body, self.data_format.media_type))[0]
                for path in (fit, f"/v1/{self.call}?model=m&{split}")
            ]
            return seconds[0], seconds[1], server.read_peak_bytes()

    def compute_memory_limit(self) -> float:
        return float(3 * self.rows.nbytes + 100e6 + 8 * len(self.rows) * self.options.get("states", 0))


def generate_jobs() -> Iterator[Job]:
    random = np.random.default_rng(10)
    clusters = generate_mixture(random, 8, 6, 5).sample(random, 1_000_000)
    hmm = generate_hmm(random, "gaussian", 4, 5, 4).sample(random, 1, 1_000_000)
    symbols = generate_hmm(random, "categorical", 30, 4, 0).sample(random, 1, 1_000_000)

    def add_missing_values(rows: Array) -> Array:
        return np.where(random.random(rows.shape) < 0.05, np.nan, rows)

    yield Job("gaussian", {}, clusters, CSV)
    yield Job("gaussian", {"lags": 3, "window": 10}, hmm)
    yield Job("gaussian", {}, add_missing_values(clusters))
    yield Job("poisson", {}, random.poisson(4, (1_000_000, 8)).astype(float), CSV)
    yield Job("categorical", {}, symbols, JSON)
    yield Job("gmm", {}, clusters, JSON)
    for shape in ("tied", "spherical"):
        yield Job("gmm", {"components": 6, "covariance_type": shape}, clusters)
    yield Job("gmm", {"components": 4}, generate_mixture(random, 1, 4, 4).sample(random, 1_000_000))
    yield Job("gmm", {"components": 4}, generate_mixture(random, 200, 4, 10).sample(random, 100_000))
    yield Job("gmm", {"components": 6}, add_missing_values(clusters), call="impute")
    yield Job("gmm", {"components": 5, "lags": 1}, hmm)
    yield Job("bayesian-gmm", {}, clusters)
    yield Job("hmm", {"states": 5}, hmm, CSV, "viterbi")
    yield Job("hmm", {"states": 5}, add_missing_values(hmm))
    yield Job("hmm", {"states": 5, "lags": 1}, hmm)
    yield Job("hmm", {"states": 4, "emission": "categorical"}, symbols)
    categorical_rows = generate_hmm(random, "categorical", 5000, 8, 0).sample(random, 1, 300_000)
    yield Job("hmm", {"states": 8, "emission": "categorical"}, categorical_rows, CSV)
    yield Job("hmm", {"states": 200, "max_iterations": 10}, hmm[:20_000])
    units = np.column_stack([np.arange(300_000) // 3, hmm[:300_000]])
    yield Job("hmm", {"states": 5, "sequence_column": "x0"}, units, CSV)
    fleet = np.column_stack([np.arange(len(hmm)) // 500, hmm])
    for kind, size in (("gaussian", {}), ("gmm", {"components": 5}), ("hmm", {"states": 5})):
        yield Job(kind, {**size, "lags": 3, "sequence_column": 0}, fleet)
    yield Job("regression", {"target": "x0"}, clusters, CSV, "predict")
    for kind in ("vae", "diffusion"):
        yield Job(kind, {"epochs": 3}, clusters[:200_000])
    yield Job("language-model", {"epochs": 3}, symbols[:300_000])


def run_growth() -> None:
    print_table_header(
        "A fit and a call as their client sees them, and how many times as long they take as on a tenth of the rows",
        *["job", "fit, ms", "growth", "call", "ms", "growth", "peak MB", "bound"],
    )
    for job in generate_jobs():
        small_run, (fit, call, peak) = job.measure_run(len(job.rows) // 10), job.measure_run(len(job.rows))
        times = (
            format_number(1e3 * fit),
            f"{fit / small_run[0]:.1f}×",
            job.call,
            format_number(1e3 * call),
            f"{call / small_run[1]:.1f}×",
        )
        print_row(job.format_title(), *times, f"{peak / 1e6:.0f}", f"{job.compute_memory_limit() / 1e6:.0f}")


SUITES = {"growth": run_growth}
