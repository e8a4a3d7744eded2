"""Times this checkout's server and another latentd binary in alternation, without the peers."""

import argparse
import statistics
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import em_cases
import hmm_cases
from endpoints import BULK_ROW_COUNT, create_bulk_endpoints
from formats import FORMATS, SYMMETRIC_FORMATS
from measure import Fitter, format_number, print_row, print_table_header, time_best_within, time_iteration
from server import Document, Server, serve
from suite_requests import create_small_requests, measure_request_rate

# A case is a title and one timer per server. A timer returns seconds.
Case = tuple[str, list[Callable[[], float]]]

# Shorter than the peer comparison's 0.25 s, because each bulk case is timed four times.
BULK_TIME_BUDGET_SECONDS = 0.1


def time_fit_iteration(fit: Fitter) -> float:
    return time_iteration(fit).seconds


def time_request(server: Server, call: str, request: Document) -> float:
    return 1 / measure_request_rate(server, call, request)


def generate_em_cases(servers: list[Server]) -> Iterator[Case]:
    for title, rows, start in em_cases.generate_problems():
        for server in servers:
            server.upload("rows", rows)
        yield title, [partial(time_fit_iteration, partial(em_cases.fit_latentd, server, start)) for server in servers]


def generate_baum_welch_cases(servers: list[Server]) -> Iterator[Case]:
    for problem in hmm_cases.generate_problems():
        for server in servers:
            problem.upload(server)
        fits = [partial(hmm_cases.fit_latentd, server, problem) for server in servers]
        yield problem.name, [partial(time_fit_iteration, fit) for fit in fits]


def generate_bulk_cases(servers: list[Server]) -> Iterator[Case]:
    # create_bulk_endpoints stores the same models on each server.
    for endpoint, *_ in zip(*map(create_bulk_endpoints, servers), strict=True):
        for data_format in FORMATS + SYMMETRIC_FORMATS:
            body = endpoint.encode_body(data_format, BULK_ROW_COUNT)
            requests = [endpoint.prepare_request(server, data_format, body) for server in servers]
            timers = [partial(time_best_within, request, BULK_TIME_BUDGET_SECONDS) for request in requests]
            yield f"{endpoint.format_title()}, {data_format.name}", list(timers)


def generate_request_cases(servers: list[Server]) -> Iterator[Case]:
    # Each server gets its own requests, because a stream_state belongs to the model that produced it.
    for variants in zip(*map(create_small_requests, servers), strict=True):
        name, call, _ = variants[0]
        pairs = zip(servers, variants, strict=True)
        yield f"`{call}`, {name}", [partial(time_request, server, call, request) for server, (_, _, request) in pairs]


def print_comparison(suite: str, cases: Iterable[Case]) -> None:
    """Times each case in two rounds. The second round reverses the order, which cancels a linear drift."""
    print_table_header(
        f"{suite}: this checkout's time over the baseline's (under 1 is faster)",
        *["case", "checkout, ms", "baseline, ms", "ratio", "noise: checkout", "noise: baseline"],
    )
    ratios, noise_ratios = [], []
    for title, (time_checkout, time_baseline) in cases:
        checkout, baseline = [time_checkout()], [time_baseline()]
        baseline.append(time_baseline())
        checkout.append(time_checkout())
        if min(checkout + baseline) <= 0:
            print_row(title, *["–"] * 2, "not measurable: a time difference was not positive", *["–"] * 2)
            continue
        means = [statistics.geometric_mean(rounds) for rounds in (checkout, baseline)]
        noise = [second / first for first, second in (checkout, baseline)]
        ratios.append(means[0] / means[1])
        noise_ratios += noise
        print_row(
            title, *[format_number(1e3 * mean) for mean in means], f"**{ratios[-1]:.2f}**", *[f"{n:.2f}" for n in noise]
        )
    for name, values in (("Ratio", ratios), ("Noise (round 2 over round 1 of one binary)", noise_ratios)):
        if values:
            mean = statistics.geometric_mean(values)
            print(f"\n{name}: geometric mean {mean:.2f}, minimum {min(values):.2f}, maximum {max(values):.2f}.")


SUITES = {
    "em": generate_em_cases,
    "baum-welch": generate_baum_welch_cases,
    "bulk": generate_bulk_cases,
    "requests": generate_request_cases,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--baseline", type=Path, required=True, metavar="BINARY", help="the latentd to compare with")
    parser.add_argument("suites", nargs="*", choices=SUITES)
    arguments = parser.parse_args()
    if not arguments.baseline.is_file():
        parser.error(f"--baseline {arguments.baseline} is not a file")
    for name in arguments.suites or SUITES:
        with serve() as checkout, serve(binary=arguments.baseline.resolve()) as baseline:
            print_comparison(name, SUITES[name]([checkout, baseline]))


if __name__ == "__main__":
    main()
