"""Client-side latency of every endpoint on every kind, compared with the peer's equivalent in-process call."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats
from sklearn.linear_model import BayesianRidge
from sklearn.mixture import BayesianGaussianMixture

from endpoints import (
    BULK_ROW_COUNT,
    TYPICAL_ROW_COUNT,
    Endpoint,
    create_bulk_endpoints,
    create_hmm_endpoints,
    create_mixture_endpoints,
    store_model,
)
from formats import FORMATS, NPY, SYMMETRIC_FORMATS, Format
from measure import format_number, format_timing, print_row, print_summary, print_table_header, time_best_within
from peers import build_hmmlearn
from problems import generate_hmm
from server import Array, Document, Server, encode_npy, serve, serve_empty_handler


def run_bulk() -> None:
    ratios: dict[Format, list[float]] = {data_format: [] for data_format in FORMATS + SYMMETRIC_FORMATS}
    print_table_header(
        f"{BULK_ROW_COUNT:,} rows: ms, the ratio to the peer, and (ms to and from an empty handler)",
        *["model: call", *[data_format.name for data_format in ratios]],
    )
    with serve() as server, serve_empty_handler() as empty:
        for endpoint in create_bulk_endpoints(server):
            cells = []
            for data_format, format_ratios in ratios.items():
                body = endpoint.encode_body(data_format, BULK_ROW_COUNT)
                latentd_result, peer_result = endpoint.measure_times(server, data_format, body)
                response = endpoint.prepare_request(server, data_format, body)()
                transfer = time_best_within(partial(empty.send_bytes, "POST", f"/?{len(response)}", body))
                format_ratios.append((peer_result or 0) / latentd_result)
                cells.append(f"{format_timing(latentd_result, peer_result)} ({format_number(1e3 * transfer)})")
            print_row(endpoint.format_title(), *cells)
    print_summary("With replies in JSON", [ratio for data_format in FORMATS for ratio in ratios[data_format]])
    for data_format in SYMMETRIC_FORMATS:
        print_summary(f"With {data_format.name}", ratios[data_format])


def create_fitted_endpoints(server: Server) -> Iterator[Endpoint]:
    """The kinds and options that have no synthetic generator."""
    random = np.random.default_rng(0)
    hmm = generate_hmm(random, "gaussian", 6, 4, 4)
    rows, counts = hmm.sample(random, 1, TYPICAL_ROW_COUNT), random.poisson(3, (TYPICAL_ROW_COUNT, 4)).astype(float)
    symbols = generate_hmm(random, "categorical", 30, 4, 0).sample(random, 1, TYPICAL_ROW_COUNT)
    incomplete = np.where(random.random(rows.shape) < 0.05, np.nan, rows)
    column_options: Document = {"columns": ",".join(f"x{j}" for j in range(6))}

    def fit(name: str, kind: str, table: Array, **options: object) -> str:
        server.fit_npy(kind, encode_npy(table[:5000]), name=name, **options)
        return name

    normal = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T))
    yield Endpoint(fit("gaussian", "gaussian", rows), "score", rows, normal.logpdf)
    yield Endpoint("gaussian", "score", rows + 3 * (random.random(rows.shape) < 0.01), options={"explain": "true"})
    yield Endpoint(fit("gaussian-lags-window", "gaussian", rows, lags=3, window=10), "score", rows)
    yield Endpoint(fit("poisson", "poisson", counts), "score", counts, lambda x: stats.poisson.logpmf(x, 3).sum(axis=1))
    yield Endpoint(
        fit("bernoulli", "bernoulli", counts % 2), "score", counts % 2, lambda x: stats.bernoulli.logpmf(x, 0.5)
    )
    yield Endpoint(fit("categorical", "categorical", symbols), "score", symbols)
    yield Endpoint(fit("gmm-missing", "gmm", incomplete, components=4), "score", incomplete)
    yield Endpoint("gmm-missing", "impute", incomplete)
    yield Endpoint(fit("hmm-missing", "hmm", incomplete, states=4), "forward", incomplete)
    yield Endpoint(fit("hmm-lags", "hmm", rows, states=4, lags=2), "score", rows)
    yield Endpoint("hmm-lags", "forecast", rows, options={"horizon": 10})
    bayesian = BayesianGaussianMixture(n_components=4).fit(rows[:5000])
    yield Endpoint(fit("bayesian-gmm", "bayesian-gmm", rows, components=4), "score", rows, bayesian.score_samples)
    yield Endpoint("bayesian-gmm", "elbo", rows)
    ridge = BayesianRidge().fit(rows[:, 1:], rows[:, 0])
    regression = fit("regression", "regression", rows, target="x0", **column_options)
    yield Endpoint(regression, "predict", rows, lambda x: ridge.predict(x[:, 1:], return_std=True), column_options)
    yield Endpoint(regression, "score", rows, options=column_options)
    for kind in ("vae", "diffusion"):
        yield Endpoint(fit(kind, kind, rows, epochs=2), "score", rows)
    yield Endpoint("vae", "predict", rows)
    yield Endpoint("diffusion", "diffuse", rows, options={"step": 10})
    yield Endpoint(fit("language-model", "language-model", symbols, epochs=2), "score", symbols)
    yield Endpoint("language-model", "perplexity", symbols)


def measure_cell(server: Server, endpoint: Endpoint, data_format: Format, size: int) -> str:
    if data_format.accept == NPY.media_type and "explain" in endpoint.options:
        return "–"  # npy cannot encode explanations
    return format_timing(*endpoint.measure_times(server, data_format, endpoint.encode_body(data_format, size)))


def run_calls() -> None:
    sizes = 1, TYPICAL_ROW_COUNT // 10, TYPICAL_ROW_COUNT
    trials = [(size, data_format) for size in sizes for data_format in FORMATS] + [
        (TYPICAL_ROW_COUNT, data_format) for data_format in SYMMETRIC_FORMATS
    ]
    formats = [f"{size:,} as {data_format.name}" for size, data_format in trials]
    print_table_header("Every call, by rows and format: ms, and the ratio to the peer's time", "model: call", *formats)
    with serve() as server:
        for endpoint in [
            *create_mixture_endpoints(server, 1, 4, "full", "score predict"),
            *create_mixture_endpoints(server, 8, 8, "tied", "score predict"),
            *create_mixture_endpoints(server, 8, 8, "spherical"),
            *create_mixture_endpoints(server, 200, 4, "full"),
            *create_hmm_endpoints(server, "gaussian", 3, 4, "score smooth"),
            *create_hmm_endpoints(server, "gaussian", 2, 200, "score viterbi"),
            *create_hmm_endpoints(server, "poisson", 4, 6, "score viterbi"),
            *create_hmm_endpoints(server, "categorical", 5000, 10, "score viterbi"),
            *create_fitted_endpoints(server),
        ]:
            print_row(
                endpoint.format_title(),
                *[measure_cell(server, endpoint, data_format, size) for size, data_format in trials],
            )
        print_table_header("Drawing samples, in ms", "model", *[f"{size:,}" for size in sizes])
        for model in server.send_json("GET", "/v1/models")["models"]:
            if model["kind"] != "regression":
                paths = [f"/v1/sample?model={model['name']}&count={size}" for size in sizes]
                print_row(
                    model["name"],
                    *[
                        format_timing(time_best_within(partial(server.send_bytes, "POST", p, b"{}")), None)
                        for p in paths
                    ],
                )


def run_short_sequences() -> None:
    print_table_header(
        "100,000 sequences of 3 steps as JSON: ms, and the ratio to hmmlearn's time", "call", "4 states, 2 columns"
    )
    random = np.random.default_rng(4)
    ground_truth = generate_hmm(random, "gaussian", 2, 4, 3)
    body = json.dumps(
        {"sequences": ground_truth.sample(random, 100_000, 3).round(10).reshape(-1, 3, 2).tolist()}
    ).encode()

    def call_peer(method: str) -> None:
        sequences = json.loads(body)["sequences"]
        getattr(build_hmmlearn(ground_truth), method)(np.concatenate(sequences), [len(s) for s in sequences])

    with serve() as server:
        store_model(server, "hmm", ground_truth.build_document())
        for call, method in (("score", "score"), ("viterbi", "decode")):
            latentd_result = time_best_within(partial(server.send_bytes, "POST", f"/v1/{call}?model=hmm", body))
            print_row(f"`{call}`", format_timing(latentd_result, time_best_within(partial(call_peer, method))))


SUITES = {"bulk": run_bulk, "calls": run_calls, "tiny-sequences": run_short_sequences}
