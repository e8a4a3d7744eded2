"""The information calls, compared with SciPy and scikit-learn."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special, stats
from sklearn.metrics import mutual_info_score

from measure import (
    check_agreement,
    format_number,
    format_timing,
    print_row,
    print_summary,
    print_table_header,
    time_best_of,
    time_best_within,
)
from problems import generate_hmm, generate_mixture
from server import WORK_DIRECTORY, Array, Document, serve


@dataclass
class Problem:
    name: str
    call: str
    rows: Array  # p and q, or logits

    def generate_targets(self) -> list[int]:
        return [i % self.rows.shape[1] for i in range(len(self.rows))]

    def build_request(self) -> Document:
        if self.call == "kl":
            return {"p": self.rows[0].tolist(), "q": self.rows[1].tolist()}
        return {"logits": self.rows.tolist(), "targets": self.generate_targets()}


def generate_kl_problem(name: str, length: int, log_ratio_scale: float, zeros: float = 0) -> Problem:
    random = np.random.default_rng(length)
    q = random.exponential(size=length)
    p = q * np.exp(log_ratio_scale * random.normal(size=length)) * (random.random(length) >= zeros)
    return Problem(f"KL of {length:,}, {name}", "kl", np.array([p / p.sum(), q / q.sum()]))


def generate_logits_problem(tokens: int, vocabulary: int) -> Problem:
    rows = 3 * np.random.default_rng(tokens).normal(size=(tokens, vocabulary))
    return Problem(f"perplexity of {tokens:,} × {vocabulary:,} logits", "perplexity", rows)


def compute_scipy_value(call: str, rows: Array, targets: list[int]) -> float:
    if call == "kl":
        return float(stats.entropy(rows[0], rows[1]))
    return float(np.exp(-special.log_softmax(rows, axis=1)[np.arange(len(rows)), targets].mean()))


def scipy_from_json(call: str, body: bytes) -> float:
    request = json.loads(body)
    rows = np.array([request["p"], request["q"]] if call == "kl" else request["logits"])
    return compute_scipy_value(call, rows, request.get("targets", []))


def time_in_process(problem: Problem) -> tuple[float, float]:
    with tempfile.NamedTemporaryFile(dir=WORK_DIRECTORY) as file:
        problem.rows.tofile(file.name)
        output = subprocess.check_output(
            [WORK_DIRECTORY / "information", problem.call, file.name, str(problem.rows.shape[1])]
        )
    seconds, value = map(float, output.split())
    return seconds, value


def run_computation() -> None:
    print_table_header("KL and perplexity, computation alone, in ms", "problem", "SciPy", "latentd", "ratio")
    ratios = []
    for problem in (
        generate_kl_problem("far apart", 1_000_000, 1),
        generate_kl_problem("nearly equal", 1_000_000, 1e-3),
        generate_kl_problem("half of p zero", 1_000_000, 1, zeros=0.5),
        generate_kl_problem("far apart", 10_000_000, 1),
        generate_logits_problem(2_000, 32_000),
        generate_logits_problem(100_000, 50),
    ):
        peer_result = partial(compute_scipy_value, problem.call, problem.rows, problem.generate_targets())
        peer_seconds, (seconds, value) = time_best_of(3, peer_result), time_in_process(problem)
        check_agreement({"latentd": value, "SciPy": peer_result()})
        ratios.append(peer_seconds / seconds)
        print_row(
            problem.name, format_number(1e3 * peer_seconds), format_number(1e3 * seconds), f"**{ratios[-1]:.1f}×**"
        )
    print_summary("latentd against SciPy", ratios)


def run_long_lists() -> None:
    print_table_header("From JSON, in ms", "problem", "MB", "json.loads and SciPy", "latentd over HTTP", "ratio")
    with serve() as server:
        for problem in (
            generate_kl_problem("far apart", 100_000, 1),
            generate_kl_problem("far apart", 1_000_000, 1),
            generate_logits_problem(100, 32_000),
        ):
            body = json.dumps(problem.build_request()).encode()
            peer_result = partial(scipy_from_json, problem.call, body)
            latentd_result = partial(server.send_json, "POST", f"/v1/{problem.call}", body)
            check_agreement({"latentd": latentd_result()[problem.call], "SciPy": peer_result()})
            times = time_best_of(2, peer_result), time_best_of(5, latentd_result)
            cells = [format_number(len(body) / 1e6), *[format_number(1e3 * seconds) for seconds in times]]
            print_row(problem.name, *cells, f"**{times[0] / times[1]:.1f}×**")


def generate_requests(size: int) -> Iterator[tuple[str, str, Document, Callable[[Document], float] | None]]:
    """Requests that grow with size: a name, the call, its body, and the peer's value from that, if there is a peer."""
    random = np.random.default_rng(size)
    lists = generate_kl_problem("", size, 1).build_request()
    yield "a list", "entropy", {"p": lists["p"]}, lambda r: stats.entropy(r["p"])
    yield "two lists", "cross-entropy", lists, lambda r: -special.xlogy(r["p"], r["q"]).sum()
    yield "a list", "perplexity", {"probabilities": lists["p"]}, lambda r: np.exp(-np.log(r["probabilities"]).mean())
    x = random.integers(30, size=size)
    samples = {"x": x.tolist(), "y": ((x + random.integers(5, size=size)) // 2).tolist()}
    yield "samples", "mutual-information", samples, lambda r: mutual_info_score(r["x"], r["y"])
    joint = {"joint": np.reshape(lists["p"], (-1, 10)).tolist()}
    yield "a joint table", "mutual-information", joint, lambda r: compute_mutual_information(np.array(r["joint"]))
    p, q = (generate_mixture(random, 8, 8, 3).build_document() for _ in range(2))
    yield "draws from 8 × 8 mixtures", "kl", {"p": p, "q": q, "samples": size}, None
    p, q = (generate_hmm(random, "gaussian", 4, 4, 3).build_document() for _ in range(2))
    yield "draws from HMMs", "kl", {"p": p, "q": q, "samples": size}, None


def compute_mutual_information(joint: Array) -> float:
    return float(special.rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum())


def from_json(peer: Callable[[Document], float], body: bytes) -> float:
    return peer(json.loads(body))


def run_other_calls() -> None:
    sizes = 10, 30_000, 300_000
    print_table_header(
        "The other calls as JSON, by size: ms, and the ratio to the peer", "call", *[f"{n:,}" for n in sizes]
    )
    rows: dict[str, list[str]] = defaultdict(list)
    with serve() as server:
        for name, call, request, peer in (each for size in sizes for each in generate_requests(size)):
            body = json.dumps(request).encode()
            latentd_result = partial(server.send_json, "POST", f"/v1/{call}", body)
            if peer:
                check_agreement({"latentd": latentd_result()[call.replace("-", "_")], "the peer": peer(request)})
            peer_result = time_best_within(partial(from_json, peer, body)) if peer else None
            rows[f"`{call}`, {name}"].append(format_timing(time_best_within(latentd_result), peer_result))
        for columns in (2, 8, 80):
            mixture = generate_mixture(np.random.default_rng(columns), columns, 4, 3).build_document()
            seconds = time_best_within(partial(server.fit, "mean-field", distribution=mixture))
            rows["a `mean-field` fit to 4 components of 2, 8 and 80 columns"].append(format_timing(seconds, None))
    for name, cells in rows.items():
        print_row(name, *cells)


SUITES = {"information": run_computation, "information-json": run_long_lists, "information-calls": run_other_calls}
