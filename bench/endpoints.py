"""Inference endpoints on generated models. The peer libraries are imported only when a peer is called."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from formats import Format, encode_csv, format_header
from measure import time_best_within
from problems import Hmm, generate_hmm, generate_mixture
from server import Array, Document, Server

BULK_ROW_COUNT, TYPICAL_ROW_COUNT = 300_000, 30_000


@dataclass
class Endpoint:
    """An inference call on a model, with its input rows and the peer's equivalent function, if there is one."""

    model: str
    call: str
    rows: Array
    peer: Callable[[Array], object] | None = None
    options: Document = field(default_factory=dict)

    def format_title(self) -> str:
        return f"{self.model}: `{self.call}`" + "".join(f", {name}" for name in self.options if name != "columns")

    def encode_body(self, data_format: Format, count: int) -> bytes:
        return data_format.write(np.resize(self.rows, (count, self.rows.shape[1])))

    def prepare_request(self, server: Server, data_format: Format, body: bytes) -> Callable[[], bytes]:
        options = {"model": self.model, **self.options}
        column_count = self.rows.shape[1]
        if data_format.write is encode_csv and column_count > 1:
            # A model without column names accepts a CSV header only if `columns` gives the order.
            options.setdefault("columns", format_header(column_count))
        return data_format.prepare_request(server, self.call, options, body)

    def measure_times(self, server: Server, data_format: Format, body: bytes) -> tuple[float, float | None]:
        """Returns the times of latentd and of the peer, in seconds."""
        return time_best_within(self.prepare_request(server, data_format, body)), data_format.time_peer(
            self.peer, body
        ) if self.peer else None


def store_model(server: Server, name: str, document: Document) -> str:
    server.send_json("PUT", f"/v1/models/{name}", json.dumps(document).encode())
    return name


def create_mixture_endpoints(
    server: Server, columns: int, count: int, shape: str, calls: str = "score"
) -> list[Endpoint]:
    random = np.random.default_rng([columns, count])
    ground_truth = generate_mixture(random, columns, count, 3, "diag" if shape in ("diag", "spherical") else "full")
    rows = ground_truth.sample(random, TYPICAL_ROW_COUNT)
    document = ground_truth.build_document() | {
        "covariance_type": shape,
        "covariances": ground_truth.get_covariances(shape).tolist(),
    }
    name = store_model(server, f"gmm-{columns}x{count}-{shape}", document)

    @cache
    def get_peer_method(call: str) -> Callable[[Array], object]:
        from peers import build_scikit_learn_mixture

        model = build_scikit_learn_mixture(ground_truth, shape)
        method: Callable[[Array], object] = {"score": model.score_samples, "predict": model.predict_proba}[call]
        return method

    def call_peer(call: str, data: Array) -> object:
        return get_peer_method(call)(data)

    return [Endpoint(name, call, rows, partial(call_peer, call)) for call in calls.split()]


def create_hmm_endpoints(server: Server, kind: str, width: int, states: int, calls: str) -> list[Endpoint]:
    random = np.random.default_rng([width, states])
    ground_truth = generate_hmm(random, kind, width, states, 3)
    name, rows = (
        store_model(server, f"hmm-{kind}-{width}x{states}", ground_truth.build_document()),
        ground_truth.sample(random, 1, TYPICAL_ROW_COUNT),
    )
    # Only hmmlearn's smoother gives a probability for each state and step, as forward does.
    peer_result = {"score": "score", "forward": "score_samples", "smooth": "score_samples", "viterbi": "decode"}
    endpoints = [
        Endpoint(name, call, rows, partial(call_hmmlearn, ground_truth, peer_result[call])) for call in calls.split()
    ]
    if "forward" in calls:
        endpoints.append(
            Endpoint(name, "forward", rows, partial(call_hmmlearn, ground_truth, "score"), {"fields": "log_likelihood"})
        )
    return endpoints


def call_hmmlearn(hmm: Hmm, method: str, rows: Array) -> object:
    from peers import build_hmmlearn, convert_hmmlearn_rows

    return getattr(build_hmmlearn(hmm), method)(convert_hmmlearn_rows(hmm, rows))


def create_bulk_endpoints(server: Server) -> list[Endpoint]:
    return [
        *create_mixture_endpoints(server, 2, 3, "full"),
        *create_mixture_endpoints(server, 8, 8, "full"),
        *create_mixture_endpoints(server, 20, 5, "diag"),
        *create_hmm_endpoints(server, "gaussian", 1, 3, "forward viterbi"),
        *create_hmm_endpoints(server, "gaussian", 8, 8, "score forward viterbi"),
        *create_hmm_endpoints(server, "categorical", 20, 4, "forward viterbi"),
    ]
