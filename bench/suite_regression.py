"""Complete regression fits compared with scikit-learn.

The fit is the job's own time, calibration included. A request also checks the rows and commits the job and its result.
The first on a dataset reads it from its file, and those that follow within seconds find it in memory.
"""

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import ARDRegression, BayesianRidge

from measure import format_number, print_row, print_summary, print_table_header, time_best_of, time_call
from server import Array, encode_npy, serve

# rows, columns, the fraction of columns that matter
SHAPES = [(100_000, 20, 0.5), (50_000, 50, 1.0), (20_000, 150, 0.2), (5_000, 500, 0.1), (5_000, 500, 1.0)]
PEERS = {"evidence": BayesianRidge, "variational": ARDRegression}


def generate_problem(count: int, columns: int, fraction: float) -> tuple[Array, Array, Array]:
    """Correlated inputs, a target with noise of variance 1, and the true coefficients."""
    random = np.random.default_rng([count, columns])
    inputs = random.normal(size=(count, columns)) + 0.5 * random.normal(size=(count, 1))
    ground_truth = random.normal(size=columns) * (random.permutation(columns) < fraction * columns)
    return inputs, inputs @ ground_truth + random.normal(size=count), ground_truth


def run_linear() -> None:
    for method, peer in PEERS.items():
        print_table_header(
            f"`{method}` compared with {peer.__name__}, in ms",
            *["rows × columns, relevant", "scikit-learn", "the fit", "ratio"],
            *[
                "first request on a dataset",
                "later ones",
                "with upload",
                "error in coefficients: scikit-learn",
                "latentd",
            ],
        )
        ratios: dict[str, list[float]] = {"the fit": [], "a first request": [], "a later request": []}
        with serve() as server:
            for count, columns, fraction in SHAPES:
                inputs, target, ground_truth = generate_problem(count, columns, fraction)
                table, options = np.column_stack([inputs, target]), {"target": columns, "method": method}
                fit = partial(server.fit, "regression", dataset="rows", **options)
                time.sleep(0.2)  # let the peer's spin-waiting threads go idle
                first = math.inf
                for _ in range(3):
                    server.upload("rows", table)
                    first = min(first, time_call(fit)[0])
                runs = [time_call(fit) for _ in range(5)]
                request, result = min(runs, key=lambda run: run[0])
                latentd_result = min(run[1]["seconds"] for run in runs)
                uploading = time_best_of(3, partial(server.fit_npy, "regression", encode_npy(table), **options))
                model = peer()
                peer_result = time_best_of(3, partial(model.fit, inputs, target))
                errors = [
                    np.linalg.norm(coefficients - ground_truth)
                    for coefficients in (model.coef_, result["model"]["coefficients"])
                ]
                for values, seconds in zip(ratios.values(), (latentd_result, first, request), strict=True):
                    values.append(peer_result / seconds)
                print_row(
                    f"{count:,} × {columns}, {fraction:.0%}",
                    *[format_number(1e3 * seconds) for seconds in (peer_result, latentd_result)],
                    f"**{peer_result / latentd_result:.1f}×**",
                    *[format_number(1e3 * seconds) for seconds in (first, request, uploading)],
                    *[format_number(float(error)) for error in errors],
                )
        for name, values in ratios.items():
            print_summary(f"{name} against {peer.__name__}", values)


def run_kernels() -> None:
    print_table_header(
        "Gaussian kernels on 2,000 rows, with noise of sd 0.1",
        *["signal", "method", "width", "seconds", "kernels kept", "error on new rows"],
    )
    random = np.random.default_rng(0)
    signals: dict[str, tuple[int, float, Callable[[Array], Array]]] = {
        "sinc": (1, 1.5, lambda x: np.sinc(x[:, 0] / np.pi)),
        "chirp": (1, 0.2, lambda x: np.sin((x[:, 0] + 10) ** 2 / 4)),
        "3 inputs": (3, 5.0, lambda x: np.sin(x[:, 0] / 2) * np.cos(x[:, 1] / 3) + x[:, 2] ** 2 / 100),
    }
    with serve() as server:
        for name, (columns, width, signal) in signals.items():
            inputs, test_inputs = random.uniform(-10, 10, size=(2, 2000, columns))
            body = encode_npy(np.column_stack([inputs, signal(inputs) + 0.1 * random.normal(size=len(inputs))]))
            for method in PEERS:
                for width_options in ({"width": width}, {}):
                    options = {
                        "target": columns,
                        "basis": "gaussian",
                        "method": method,
                        "name": "curve",
                        **width_options,
                    }
                    seconds, result = time_call(partial(server.fit_npy, "regression", body, **options))
                    mean = server.send_json(
                        "POST", "/v1/predict?model=curve", encode_npy(test_inputs), "application/x-npy"
                    )["mean"]
                    print_row(
                        name,
                        method,
                        format_number(result["model"]["width"]) + ("" if width_options else ", chosen"),
                        format_number(seconds),
                        len(result["model"]["relevance_vectors"]),
                        format_number(float(np.sqrt(np.mean((mean - signal(test_inputs)) ** 2)))),
                    )


SUITES = {"regression": run_linear, "regression-kernels": run_kernels}
