"""Complete fits with default options, on problems that are generated per run: their accuracy and time."""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

from measure import format_number, print_row, print_summary, print_table_header, time_call
from peers import build_unfitted_hmmlearn, convert_hmmlearn_rows
from problems import Hmm, Mixture, generate_hmm, generate_mixture, separate_means
from server import Array, Document, Server, encode_npy, serve

SEED = int(os.environ.get("BENCH_SEED", time.time()))
OPTIMUM_TOLERANCE = 0.005  # in log-likelihood, per row
FAMILIES = ["gmm", "hmm gaussian", "hmm poisson", "hmm categorical"]


def sample_log_uniform(random: np.random.Generator, minimum: float, maximum: float) -> int:
    return round(float(minimum * (maximum / minimum) ** random.random()))


def generate_problem(
    family: str, random: np.random.Generator, separation: float, separated: bool = False
) -> tuple[Mixture | Hmm, Array]:
    count, columns = int(random.integers(3, 14)), sample_log_uniform(random, 2, 30)
    rows = sample_log_uniform(random, 30 * count * (columns + 3), 100_000)
    if family == "gmm":
        mixture = generate_mixture(random, columns, count, separation)
        mixture = separate_means(mixture, separation) if separated else mixture
        return mixture, mixture.sample(random, rows)
    kind = family.split()[1]
    if kind == "categorical":
        count, columns = min(count, 8), 3 * count + columns
    hmm = generate_hmm(random, kind, columns, count, separation)
    if separated and isinstance(hmm.emissions, Mixture):
        hmm.emissions = separate_means(hmm.emissions, separation)
    return hmm, hmm.sample(random, 1, max(3000, rows))


def get_size_option(ground_truth: Mixture | Hmm) -> Document:
    if isinstance(ground_truth, Mixture):
        return {"components": len(ground_truth.weights)}
    return {"states": len(ground_truth.initial)}


def fit(server: Server, ground_truth: Mixture | Hmm, body: bytes, **options: object) -> tuple[float, Document]:
    """The time is the client's: it includes the upload, the calibration and storing the model."""
    emission = {} if isinstance(ground_truth, Mixture) else {"emission": ground_truth.kind}
    kind = ground_truth.build_document()["kind"]
    return time_call(lambda: server.fit_npy(kind, body, name="fitted", **emission, **options))


def run_optimum() -> None:
    print_table_header(
        f"Known size: fits within {OPTIMUM_TOLERANCE} per row of the optimum at the true parameters (seed {SEED})",
        *["model", "fits", "reached", "worst shortfall"],
    )
    with serve() as server:
        for f, (family, fits) in enumerate(zip(FAMILIES, (150, 80, 40, 30), strict=True)):
            optimality_gaps = []
            for trial in range(fits):
                random = np.random.default_rng([SEED, f, trial])
                ground_truth, rows = generate_problem(family, random, random.uniform(2.5, 7))
                server.upload("rows", rows)
                document = ground_truth.build_document()
                start = {"start": "occupancy"} if isinstance(ground_truth, Hmm) else {}
                best = server.fit(document["kind"], dataset="rows", init=document, **start)["log_likelihood"]
                log_likelihood = fit(server, ground_truth, encode_npy(rows), **get_size_option(ground_truth))[1][
                    "log_likelihood"
                ]
                optimality_gaps.append((best - log_likelihood) / len(rows))
            print_row(
                family,
                fits,
                f"{np.mean(np.array(optimality_gaps) <= OPTIMUM_TOLERANCE):.1%}",
                f"{max(optimality_gaps):.4f}",
            )


def run_auto_size() -> None:
    print_table_header(
        f"Choosing the size on separated problems (seed {SEED})",
        *["model", "fits", "correct", "cost in fits of known size: geometric mean", "largest"],
    )
    with serve() as server:
        for f, (family, fits) in enumerate([("gmm", 60), ("hmm gaussian", 30)]):
            correct_count, costs = 0, []
            for trial in range(fits):
                ground_truth, rows = generate_problem(
                    family, np.random.default_rng([SEED, f, trial]), 6, separated=True
                )
                fixed_size_seconds, _ = fit(server, ground_truth, encode_npy(rows), **get_size_option(ground_truth))
                seconds, result = fit(server, ground_truth, encode_npy(rows))
                correct_count += any(
                    c["chosen"] and get_size_option(ground_truth).items() <= c.items() for c in result["candidates"]
                )
                costs.append(seconds / fixed_size_seconds)
            print_row(
                family,
                fits,
                f"{correct_count / fits:.0%}",
                f"{statistics.geometric_mean(costs):.1f}",
                f"{max(costs):.1f}",
            )


def compare_default_fits(
    title: str,
    problems: list[tuple[str, Mixture | Hmm, Array]],
    peer: Callable[[Mixture | Hmm, Array, int], tuple[float, float]],
) -> None:
    print_table_header(title, "problem", "peer", "latentd", "ratio", "log-likelihood a row, over the peer's")
    ratios = []
    with serve() as server:
        for name, ground_truth, rows in problems:
            runs = [peer(ground_truth, rows, 0)]
            runs += [peer(ground_truth, rows, seed) for seed in (1, 2) if runs[0][0] < 1]
            time.sleep(0.1)  # let the peer's spin-waiting threads go idle
            body = encode_npy(rows)
            latentd_result = [
                fit(server, ground_truth, body, seed=seed, **get_size_option(ground_truth)) for seed in range(3)
            ]
            peer_result, seconds = (
                statistics.median(r[0] for r in runs),
                statistics.median(r[0] for r in latentd_result),
            )
            gain = min(r[1]["log_likelihood"] for r in latentd_result) - statistics.median(r[1] for r in runs)
            ratios.append(peer_result / seconds)
            print_row(
                name,
                format_number(1e3 * peer_result),
                format_number(1e3 * seconds),
                f"**{ratios[-1]:.1f}×**",
                f"{gain / len(rows):+.5f}",
            )
    print_summary("latentd against the peer", ratios)


def fit_scikit_learn(ground_truth: Mixture | Hmm, rows: Array, seed: int) -> tuple[float, float]:
    model = GaussianMixture(get_size_option(ground_truth)["components"], random_state=seed)
    return time_call(partial(model.fit, rows))[0], model.score(rows) * len(rows)


def fit_hmmlearn(ground_truth: Mixture | Hmm, rows: Array, seed: int) -> tuple[float, float]:
    assert isinstance(ground_truth, Hmm)
    model, values = (
        build_unfitted_hmmlearn(ground_truth, n_iter=300, random_state=seed),
        convert_hmmlearn_rows(ground_truth, rows),
    )
    return time_call(partial(model.fit, values))[0], model.score(values)


def run_default_gmm_fits() -> None:
    problems: list[tuple[str, Mixture | Hmm, Array]] = []
    for count, columns, components, separation in [
        *[(50_000, 2, 3, 3), (50_000, 2, 3, 8), (50_000, 8, 5, 8), (50_000, 30, 10, 8), (50_000, 30, 4, 3)],
        *[(120_000, 5, 13, 4), (200_000, 16, 8, 5), (500_000, 2, 6, 3), (500_000, 10, 3, 8), (500_000, 30, 5, 5)],
    ]:
        random = np.random.default_rng([SEED, count, columns, components])
        ground_truth = generate_mixture(random, columns, components, separation)
        problems.append(
            (
                f"{count:,} × {columns}, K={components}, separation {separation}",
                ground_truth,
                ground_truth.sample(random, count),
            )
        )
    compare_default_fits(
        f"A default gmm fit as its client sees it, and scikit-learn's, in ms (seed {SEED})", problems, fit_scikit_learn
    )


def run_default_hmm_fits() -> None:
    problems: list[tuple[str, Mixture | Hmm, Array]] = []
    for kind, count, width, states, separation in [
        *[("gaussian", 50_000, 1, 2, 6), ("gaussian", 50_000, 2, 3, 3), ("gaussian", 50_000, 30, 4, 6)],
        *[("gaussian", 50_000, 6, 9, 5), ("gaussian", 500_000, 3, 4, 4), ("poisson", 100_000, 2, 4, 4)],
        ("categorical", 50_000, 12, 4, 0),
    ]:
        random = np.random.default_rng([SEED, count, width, states])
        ground_truth = generate_hmm(random, kind, width, states, separation)
        problems.append(
            (f"{kind}, {count:,} × {width}, K={states}", ground_truth, ground_truth.sample(random, 1, count))
        )
    compare_default_fits(
        f"A default hmm fit as its client sees it, and hmmlearn's to convergence, in ms (seed {SEED})",
        problems,
        fit_hmmlearn,
    )


SUITES = {
    "optimum": run_optimum,
    "auto-size": run_auto_size,
    "whole-gmm": run_default_gmm_fits,
    "whole-hmm": run_default_hmm_fits,
}
