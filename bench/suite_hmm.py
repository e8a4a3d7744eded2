"""Baum–Welch, forward and Viterbi, compared with hmmlearn's fast mode and pomegranate."""

import json
import subprocess
from functools import partial

import numpy as np
import torch
from pomegranate.distributions import Categorical, Poisson
from pomegranate.hmm import DenseHMM

from hmm_cases import Problem, fit_latentd, generate_problems
from measure import (
    check_agreement,
    format_number,
    print_row,
    print_summary,
    print_table_header,
    time_best_of,
    time_call,
    time_iteration,
)
from peers import build_hmmlearn, build_pomegranate_normals, convert_hmmlearn_rows
from problems import Mixture, generate_hmm
from server import WORK_DIRECTORY, Document, encode_npy, serve

# pomegranate loops over time steps in Python, so it is timed on only a prefix of a long sequence.
POMEGRANATE_STEPS = 1_000


def build_batch(problem: Problem) -> torch.Tensor:
    rows = torch.tensor(convert_hmmlearn_rows(problem.start, problem.rows))
    return rows.reshape(len(problem.lengths), problem.lengths[0], -1)[:, :POMEGRANATE_STEPS]


def count_batch_steps(problem: Problem) -> int:
    return len(problem.lengths) * min(problem.lengths[0], POMEGRANATE_STEPS)


def build_dense_hmm(problem: Problem) -> DenseHMM:
    """pomegranate also fits end probabilities, so its likelihood is checked before fitting, with those set to 1."""
    hmm = problem.start
    if isinstance(hmm.emissions, Mixture):
        emissions = build_pomegranate_normals(hmm.emissions)
    elif hmm.kind == "poisson":
        emissions = [Poisson(torch.tensor(rates), check_data=False) for rates in hmm.emissions]
    else:
        emissions = [Categorical(torch.tensor(parameters[None]), check_data=False) for parameters in hmm.emissions]
    count = len(hmm.initial)
    model = DenseHMM(emissions, torch.tensor(hmm.transition), torch.tensor(hmm.initial), check_data=False)
    model.ends = torch.nn.Parameter(torch.zeros(count), requires_grad=False)
    model._initialize()
    batch = build_batch(problem)
    reference = build_hmmlearn(hmm).score(batch.flatten(0, 1).numpy(), [batch.shape[1]] * len(batch))
    check_agreement({"hmmlearn": reference, "pomegranate": float(model.log_probability(batch).sum())}, 1e-6)
    return model


def fit_hmmlearn(problem: Problem, iterations: int) -> tuple[float, float]:
    model, rows = (
        build_hmmlearn(problem.start, n_iter=iterations, tol=-np.inf),
        convert_hmmlearn_rows(problem.start, problem.rows),
    )
    return time_call(partial(model.fit, rows, problem.lengths))[0], model.score(rows, problem.lengths)


def run_baum_welch() -> None:
    print_table_header(
        "One Baum–Welch iteration, in ns a step", "problem", "hmmlearn", "pomegranate", "latentd", "ratio"
    )
    ratios = []
    with serve() as server:
        for problem in generate_problems():
            steps = len(problem.rows)
            problem.upload(server)
            peer_result = time_iteration(partial(fit_hmmlearn, problem), max_extra_iterations=3)
            torch_seconds = time_best_of(
                2, partial(build_dense_hmm(problem).summarize, build_batch(problem))
            )  # its E-step alone
            latentd_result = time_iteration(partial(fit_latentd, server, problem), max_extra_iterations=40)
            check_agreement({"latentd": latentd_result.log_likelihood, "hmmlearn": peer_result.log_likelihood})
            step_seconds = (
                peer_result.seconds / steps,
                torch_seconds / count_batch_steps(problem),
                latentd_result.seconds / steps,
            )
            ratios.append(min(step_seconds[:2]) / step_seconds[2])
            print_row(
                problem.name, *[format_number(1e9 * seconds) for seconds in step_seconds], f"**{ratios[-1]:.1f}×**"
            )
    print_summary("latentd against the faster peer", ratios)


def time_in_process(problem: Problem) -> list[tuple[float, float]]:
    """Returns the time and the log probability of latentd's forward pass, and of its Viterbi pass."""
    request: Document = {
        "model": problem.start.build_document(),
        "columns": problem.rows.T.tolist(),
        "ends": problem.compute_sequence_ends(),
    }
    if problem.start.kind == "categorical":
        request["symbols"] = [str(symbol) for symbol in range(int(problem.rows.max()) + 1)]
    lines = subprocess.check_output(WORK_DIRECTORY / "chain", input=json.dumps(request).encode()).splitlines()
    return [(float(line.split()[0]), float(line.split()[1])) for line in lines]


def run_inference() -> None:
    print_table_header(
        "Forward and Viterbi, computation alone, in ns a step",
        *["problem", "forward: faster peer", "latentd", "ratio", "Viterbi: hmmlearn", "latentd", "ratio"],
    )
    ratios: dict[str, list[float]] = {"forward": [], "Viterbi": []}
    for problem in generate_problems():
        model, steps, cells = build_hmmlearn(problem.start), len(problem.rows), []
        data = convert_hmmlearn_rows(problem.start, problem.rows), problem.lengths
        totals = model.score(*data), model.decode(*data)[0]
        torch_forward = time_best_of(
            2, partial(build_dense_hmm(problem).log_probability, build_batch(problem))
        ) / count_batch_steps(problem)
        forward = min(time_best_of(3, partial(model.score, *data)) / steps, torch_forward)
        viterbi = time_best_of(3, partial(model.decode, *data)) / steps  # pomegranate 1.0 has none
        latentd_result = time_in_process(problem)
        for name, peer_result, expected, (seconds, total) in zip(
            ratios, (forward, viterbi), totals, latentd_result, strict=True
        ):
            check_agreement({"latentd": total, "hmmlearn": expected})
            ratios[name].append(peer_result * steps / seconds)
            cells += [
                format_number(1e9 * peer_result),
                format_number(1e9 * seconds / steps),
                f"**{ratios[name][-1]:.1f}×**",
            ]
        print_row(problem.name, *cells)
    for name, values in ratios.items():
        print_summary(f"{name} against the faster peer", values)


def run_memory() -> None:
    print_table_header(
        "Peak memory of Baum–Welch on one column, in MB", "steps, states", "data", "T×K", "peak", "bound"
    )
    random = np.random.default_rng(8)
    ground_truth = generate_hmm(random, "gaussian", 1, 8, 3)
    for repeats in (1, 10):
        rows = np.tile(ground_truth.sample(random, 1, 1_000_000), (repeats, 1))
        with serve() as server:
            server.fit_npy("hmm", encode_npy(rows), states=8, max_iterations=10)
            sizes = rows.nbytes, 8 * rows.nbytes, server.read_peak_bytes(), 11 * rows.nbytes + 100e6
        print_row(f"{len(rows):,}, 8", *[f"{size / 1e6:.0f}" for size in sizes])


SUITES = {"baum-welch": run_baum_welch, "hmm-inference": run_inference, "hmm-memory": run_memory}
