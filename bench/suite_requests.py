"""Small requests: throughput, latency during fits, and the latency of small fits."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from measure import format_number, print_row, print_table_header, time_call
from problems import generate_hmm, generate_mixture
from server import WORK_DIRECTORY, Document, Server, encode_npy, serve, serve_empty_handler


def run_wrk(server: Server, call: str, request: Document, *options: str) -> str:
    with tempfile.NamedTemporaryFile("w", dir=WORK_DIRECTORY) as script:
        print(f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(request)}]==]', file=script, flush=True)
        address = f"http://127.0.0.1:{server.port}/v1/{call}"
        output = subprocess.check_output(["wrk", "-t1", *options, "-s", script.name, address], text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(output)
    return output


def parse_rate(output: str) -> float:
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", output)[0])


def parse_latency_ms(output: str, percentile: int) -> float:
    value, unit = re.findall(rf" {percentile}%\s+([\d.]+)(\w+)", output)[0]
    return float(value) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]


def create_small_requests(server: Server) -> list[tuple[str, str, Document]]:
    """Stores a mixture and an HMM of 8 columns and 8 components or states. The first request is the one-row score."""
    random, columns = np.random.default_rng(8), [f"sensor{j}" for j in range(8)]
    mixture, hmm = generate_mixture(random, 8, 8, 4), generate_hmm(random, "gaussian", 8, 8, 4)
    server.fit_npy(
        "gmm", encode_npy(mixture.sample(random, 20_000)), components=8, name="gmm", columns=",".join(columns)
    )
    server.fit_npy("hmm", encode_npy(hmm.sample(random, 1, 20_000)), states=8, name="hmm", columns=",".join(columns))
    single_row = mixture.sample(random, 1).round(4).tolist()
    step = {"model": "hmm", "data": hmm.sample(random, 1, 1).round(4).tolist()}
    step["stream_state"] = server.send_json("POST", "/v1/forward", json.dumps(step).encode())["stream_state"]
    gaussian = {"kind": "gaussian", "mean": [0, 1], "covariance": [[1, 0.5], [0.5, 2]]}
    return [
        ("one row, stored mixture", "score", {"model": "gmm", "data": single_row}),
        (
            "one record, stored mixture",
            "score",
            {"model": "gmm", "data": dict(zip(columns, single_row[0], strict=True))},
        ),
        ("one row of a stream", "forward", step),
        ("two lists of 4", "kl", {"p": [0.1, 0.2, 0.3, 0.4], "q": [0.25] * 4}),
        ("two inline Gaussians", "kl", {"p": gaussian, "q": {"kind": "gaussian", "mean": [1, 1], "variance": [2, 3]}}),
        ("20 probabilities", "perplexity", {"probabilities": [1 / (i + 2) for i in range(20)]}),
        ("3 × 5 logits", "perplexity", {"logits": [[2.5, 0.1, -1, 0.7, 3]] * 3, "targets": [0, 4, 1]}),
        ("one row, inline 8 × 8 mixture", "score", {"model": mixture.build_document(), "data": single_row}),
    ]


def measure_request_rate(server: Server, call: str, request: Document) -> float:
    """Returns the requests per second on 32 connections over one second."""
    return parse_rate(run_wrk(server, call, request, "-c32", "-d1s"))


def run_throughput() -> None:
    print_table_header("Small requests a second, on 32 connections", "request", "empty handler", "latentd", "fraction")
    with serve() as server, serve_empty_handler() as empty:
        for name, call, request in create_small_requests(server):
            rounds = [[measure_request_rate(s, call, request) for s in (empty, server)] for _ in range(7)]
            empty_rate, latentd_rate = np.median(rounds, axis=0)
            print_row(
                f"`{call}`, {name}",
                format_number(empty_rate),
                format_number(latentd_rate),
                f"**{latentd_rate / empty_rate:.0%}**",
            )


def run_latency_during_fits() -> None:
    print_table_header(
        "One-row score while fits fill every core, in ms", "connections", "a second", "p50", "p99", "/metrics"
    )
    random = np.random.default_rng(0)
    with serve() as server:
        _, call, request = create_small_requests(server)[0]
        server.upload("rows", generate_mixture(random, 16, 16, 3).sample(random, 300_000))
        long_fit_options = {
            "dataset": "rows",
            "components": 16,
            "tolerance": 0,
            "max_iterations": 10**6,
            "time_limit": 60,
        }
        jobs = [server.send_json("POST", "/v1/fit/gmm", json.dumps(long_fit_options).encode())["id"] for _ in range(4)]
        time.sleep(1)
        for connections in (1, 4, 16):
            output = run_wrk(server, call, request, f"-c{connections}", "-d4s", "--latency")
            scrape = max(time_call(partial(server.send_bytes, "GET", "/metrics"))[0] for _ in range(10))
            p50, p99 = parse_latency_ms(output, 50), parse_latency_ms(output, 99)
            print_row(
                connections,
                format_number(parse_rate(output)),
                format_number(p50),
                f"**{format_number(p99)}**",
                format_number(1e3 * scrape),
            )
        assert server.send_json("GET", f"/v1/jobs/{jobs[0]}")["status"] == "running"


def run_small_fits() -> None:
    print_table_header("Default fits of 1,000 × 2 rows with 3 components, waited for and stored", "measure", "time")
    random = np.random.default_rng(3)
    tables = [generate_mixture(random, 2, 3, random.uniform(2.5, 7)).sample(random, 1000) for _ in range(500)]
    bodies = [json.dumps({"data": t.tolist(), "components": 3, "name": f"m{i}"}).encode() for i, t in enumerate(tables)]
    with serve() as server:
        fit = partial(server.send_bytes, "POST", "/v1/fit/gmm?wait=60")
        seconds = sorted(time_call(partial(fit, body))[0] for body in bodies[:100])
        print_row("median of 100, one at a time", f"**{format_number(1e3 * statistics.median(seconds))} ms**")
        print_row("slowest of them", f"{format_number(1e3 * seconds[-1])} ms")
        with ThreadPoolExecutor(16) as clients:
            print_row(
                "500, from 16 clients", f"**{format_number(time_call(lambda: list(clients.map(fit, bodies)))[0])} s**"
            )


SUITES = {"requests": run_throughput, "beside-fits": run_latency_during_fits, "small-fits": run_small_fits}
