"""One plain EM or CAVI iteration of a Gaussian mixture, compared with scikit-learn, Armadillo and pomegranate."""

import subprocess
from functools import partial

import numpy as np
import torch
from pomegranate.gmm import GeneralMixtureModel
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

from em_cases import OVERLAPPING_SEPARATION, fit_latentd, generate_problems
from measure import (
    check_agreement,
    format_number,
    print_row,
    print_summary,
    print_table_header,
    time_call,
    time_iteration,
)
from peers import build_pomegranate_normals
from problems import Mixture, generate_mixture
from server import AVX2, PORTABLE, WORK_DIRECTORY, Array, Document, Server, encode_npy, serve


def fit_scikit_learn(rows: Array, start: Mixture, iterations: int) -> tuple[float, float]:
    model = GaussianMixture(
        len(start.weights),
        covariance_type=start.covariance_type,
        tol=0,
        reg_covar=0,
        max_iter=iterations,
        init_params="random_from_data",
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances) if start.covariance_type == "full" else 1 / start.covariances,
    )
    seconds, _ = time_call(lambda: model.fit(rows))
    return seconds, model.score(rows) * len(rows)


def fit_armadillo(rows: Array, start: Mixture, iterations: int) -> tuple[float, float]:
    arguments = [WORK_DIRECTORY / "armadillo", start.covariance_type, *rows.shape, len(start.weights), iterations]
    arrays = b"".join(array.tobytes() for array in (rows, start.weights, start.means, start.covariances))
    seconds, log_likelihood = subprocess.check_output([str(a) for a in arguments], input=arrays).split()
    return float(seconds), float(log_likelihood)


def fit_pomegranate(rows: Array, start: Mixture, iterations: int) -> tuple[float, float]:
    model, tensor = (
        GeneralMixtureModel(build_pomegranate_normals(start), torch.tensor(start.weights), check_data=False),
        torch.tensor(rows),
    )

    def fit() -> None:
        for _ in range(iterations):
            model.summarize(tensor)
            model.from_summaries()

    return time_call(fit)[0], float(model.log_probability(tensor).sum())


def count_multiply_adds(rows: int, mixture: Mixture) -> int:
    """Counts the multiply-adds of one EM iteration: whitening, scatter matrix, squared norm and mean."""
    components, columns = mixture.means.shape
    return int(rows * components * (columns * (columns + 1 if mixture.covariance_type == "full" else 2) + 2 * columns))


def run_em() -> None:
    peak = float(subprocess.check_output(WORK_DIRECTORY / "peak"))
    print_table_header(
        f"One EM iteration, in ms (peak: {peak / 1e9:.0f} G multiply-adds a second)",
        *["rows × columns, K", "scikit-learn", "Armadillo", "pomegranate", "latentd", "ratio", "of peak"],
        *["AVX2 ratio", "portable ratio"],
    )
    ratios: dict[str, list[float]] = {"latentd": [], "AVX2": [], "portable": []}
    with serve() as best, serve(AVX2) as avx2, serve(PORTABLE) as portable:
        for title, rows, start in generate_problems():
            peers = {
                fit_peer.__name__.removeprefix("fit_"): time_iteration(partial(fit_peer, rows, start))
                for fit_peer in (fit_scikit_learn, fit_armadillo, fit_pomegranate)
            }
            latentd_result = {}
            for name, server in zip(ratios, (best, avx2, portable), strict=True):
                server.upload("rows", rows)
                latentd_result[name] = time_iteration(
                    partial(fit_latentd, server, start), max_extra_iterations=8 if server is portable else 40
                )
                ratios[name].append(min(peer.seconds for peer in peers.values()) / latentd_result[name].seconds)
            check_agreement({name: timing.log_likelihood for name, timing in (peers | latentd_result).items()})
            fraction = count_multiply_adds(len(rows), start) / latentd_result["latentd"].seconds / peak
            print_row(
                title,
                *[format_number(1e3 * timing.seconds) for timing in (*peers.values(), latentd_result["latentd"])],
                f"**{ratios['latentd'][-1]:.1f}×**",
                f"{fraction:.0%}",
                *[f"{ratios[name][-1]:.1f}×" for name in ("AVX2", "portable")],
            )
    for name, values in ratios.items():
        print_summary(f"{name} against the fastest peer", values)


def fit_scikit_learn_cavi(rows: Array, start: Mixture, iterations: int) -> tuple[float, float]:
    model = BayesianGaussianMixture(
        n_components=len(start.weights),
        covariance_type=start.covariance_type,
        weight_concentration_prior_type="dirichlet_distribution",
        tol=0,
        max_iter=iterations,
        init_params="random_from_data",
        random_state=0,
    )
    return time_call(lambda: model.fit(rows))[0], model.lower_bound_


def fit_latentd_cavi(server: Server, start: Mixture, iterations: int) -> tuple[float, float]:
    options: Document = {"max_iterations": iterations, "tolerance": 0, "accelerate": False, "prune": False}
    result = server.fit("bayesian-gmm", dataset="rows", init=start.build_document(), **options)
    assert result["iterations"] == iterations
    return result["seconds"], result["trace"][-1]


def run_cavi() -> None:
    """The ELBOs are not comparable: scikit-learn accepts no initialization and omits the constant terms."""
    print_table_header("One CAVI iteration, in ms", "rows × columns, K", "scikit-learn", "latentd", "ratio")
    ratios = []
    with serve() as server:
        for title, rows, start in generate_problems():
            server.upload("rows", rows)
            peer_result = time_iteration(partial(fit_scikit_learn_cavi, rows, start), max_extra_iterations=4).seconds
            latentd_result = time_iteration(partial(fit_latentd_cavi, server, start), max_extra_iterations=40).seconds
            ratios.append(peer_result / latentd_result)
            print_row(
                title, format_number(1e3 * peer_result), format_number(1e3 * latentd_result), f"**{ratios[-1]:.1f}×**"
            )
    print_summary("latentd against scikit-learn", ratios)


def run_memory() -> None:
    print_table_header(
        "Peak memory of a server that takes one upload and fits it, in MB", "rows × columns, K", "data", "peak", "bound"
    )
    for count, columns, components in [(100_000, 16, 4), (1_000_000, 16, 4), (1_000_000, 2, 256), (1_000_000, 30, 64)]:
        random = np.random.default_rng(count)
        rows = generate_mixture(random, columns, components, OVERLAPPING_SEPARATION).sample(random, count)
        with serve() as server:
            server.fit_npy("gmm", encode_npy(rows), components=components, restarts=1, max_iterations=20)
            sizes = rows.nbytes, server.read_peak_bytes(), 3 * rows.nbytes + 100e6
        print_row(f"{count:,} × {columns}, {components}", *[f"{size / 1e6:.0f}" for size in sizes])


SUITES = {"em": run_em, "cavi": run_cavi, "em-memory": run_memory}
