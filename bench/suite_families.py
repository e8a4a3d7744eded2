"""One EM iteration of the kind `mixture`: Student-t against Gaussian, and discrete families against pomegranate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from pomegranate.distributions import Bernoulli, Categorical, Poisson
from pomegranate.gmm import GeneralMixtureModel

from em_cases import fit_latentd, generate_problems
from measure import (
    check_agreement,
    format_number,
    print_row,
    print_summary,
    print_table_header,
    time_call,
    time_iteration,
)
from server import Array, Document, Server, serve

# rows, columns, components
DISCRETE_SHAPES = [(200_000, 4, 3), (100_000, 16, 8), (30_011, 50, 20)]
CATEGORY_COUNT = 5
MAX_EXTRA_ITERATIONS = 40


def fit_mixture(server: Server, init: Document, options: Document, iterations: int) -> tuple[float, float]:
    result = server.fit(
        "mixture", dataset="rows", init=init, max_iterations=iterations, tolerance=0, accelerate=False, **options
    )
    assert result["iterations"] == iterations
    return result["seconds"], result["log_likelihood"]


def build_document(family: str, weights: Array, components: list[Document]) -> Document:
    return {"kind": "mixture", "family": family, "weights": weights.tolist(), "components": components}


def run_student_t() -> None:
    print_table_header("One EM iteration, in ms", "rows × columns, K", "Gaussian", "Student-t", "ratio")
    ratios = []
    with serve() as server:
        for title, rows, start in generate_problems():
            server.upload("rows", rows)
            components = [
                {"mean": mean.tolist(), "scale": scale.tolist(), "degrees_of_freedom": 10}
                for mean, scale in zip(start.means, start.covariances, strict=True)
            ]
            init = build_document("student-t", start.weights, components)
            gaussian = time_iteration(partial(fit_latentd, server, start), MAX_EXTRA_ITERATIONS).seconds
            student_t = time_iteration(partial(fit_mixture, server, init, {}), MAX_EXTRA_ITERATIONS).seconds
            ratios.append(student_t / gaussian)
            print_row(title, format_number(1e3 * gaussian), format_number(1e3 * student_t), f"**{ratios[-1]:.2f}×**")
    print_summary("Student-t time over Gaussian time", ratios)


@dataclass
class DiscreteFamily:
    """How to generate one family's problems. A component's parameters have one item for each column."""

    name: str
    generate_parameters: Callable[[np.random.Generator, tuple[int, int]], Array]
    sample_rows: Callable[[np.random.Generator, Array], Array]
    build_component: Callable[[Array], Document]
    peer: type


def build_categorical_component(probabilities: Array) -> Document:
    symbols = [str(index) for index in range(CATEGORY_COUNT)]
    return {
        "categories": [
            {"column": column, "symbols": symbols, "probabilities": row.tolist()}
            for column, row in enumerate(probabilities)
        ]
    }


DISCRETE_FAMILIES = [
    DiscreteFamily(
        "poisson",
        lambda random, shape: random.uniform(4, 8, shape),
        lambda random, rates: random.poisson(rates).astype(float),
        lambda rates: {"rates": rates.tolist()},
        Poisson,
    ),
    DiscreteFamily(
        "bernoulli",
        lambda random, shape: random.uniform(0.2, 0.8, shape),
        lambda random, p: random.binomial(1, p).astype(float),
        lambda p: {"p": p.tolist()},
        Bernoulli,
    ),
    DiscreteFamily(
        "categorical",
        lambda random, shape: random.dirichlet(np.full(CATEGORY_COUNT, 3), shape),
        lambda random, probabilities: random.multinomial(1, probabilities).argmax(axis=-1).astype(float),
        build_categorical_component,
        Categorical,
    ),
]


def fit_pomegranate(family: DiscreteFamily, rows: Array, start: Array, iterations: int) -> tuple[float, float]:
    model = GeneralMixtureModel(
        [family.peer(torch.tensor(parameters), check_data=False) for parameters in start],
        torch.full([len(start)], 1 / len(start)),
        check_data=False,
    )
    tensor = torch.tensor(rows.astype(int) if family.peer is Categorical else rows)

    def fit() -> None:
        for _ in range(iterations):
            model.summarize(tensor)
            model.from_summaries()

    return time_call(fit)[0], float(model.log_probability(tensor).sum())


def run_discrete() -> None:
    print_table_header("One EM iteration, in ms", "family", "rows × columns, K", "pomegranate", "latentd", "ratio")
    ratios = []
    with serve() as server:
        for family in DISCRETE_FAMILIES:
            for row_count, column_count, component_count in DISCRETE_SHAPES:
                random = np.random.default_rng([row_count, column_count, component_count])
                ground_truth, start = (
                    family.generate_parameters(random, (component_count, column_count)) for _ in range(2)
                )
                rows = family.sample_rows(random, ground_truth[random.integers(component_count, size=row_count)])
                server.upload("rows", rows)
                weights = np.full(component_count, 1 / component_count)
                init = build_document(family.name, weights, [family.build_component(p) for p in start])
                peer = time_iteration(partial(fit_pomegranate, family, rows, start), max_extra_iterations=2)
                latentd_timing = time_iteration(
                    partial(fit_mixture, server, init, {"pseudocount": 0}), MAX_EXTRA_ITERATIONS
                )
                check_agreement({"pomegranate": peer.log_likelihood, "latentd": latentd_timing.log_likelihood})
                ratios.append(peer.seconds / latentd_timing.seconds)
                print_row(
                    family.name,
                    f"{row_count:,} × {column_count}, {component_count}",
                    format_number(1e3 * peer.seconds),
                    format_number(1e3 * latentd_timing.seconds),
                    f"**{ratios[-1]:.1f}×**",
                )
    print_summary("latentd against pomegranate", ratios)


SUITES = {"student-t": run_student_t, "discrete-mixtures": run_discrete}
