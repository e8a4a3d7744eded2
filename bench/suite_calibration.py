"""False alarms and detection on a grid of kinds, sources and row counts, and on public data."""

import gzip
import io
import json
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import server
from measure import print_row, print_table_header
from server import Array, Server, encode_npy, serve
from suite_anomaly import generate_readings

Generator = Callable[[np.random.Generator, int], Array]

# The largest mean false-alarm rate, as a multiple of each nominal rate.
MAX_RATIOS = {0.01: 1.5, 0.001: 2.0}
# From MIN_DETECTION_ROWS training rows on, MIN_DETECTED_FRACTION of the fits must flag a fault of FAULT_SIGMAS at 1%.
MIN_DETECTION_ROWS, MIN_DETECTED_FRACTION, FAULT_SIGMAS = 100, 0.99, 10
# The number of fits for each row count. Fits to few rows vary the most.
FIT_COUNTS = {10: 30, 100: 40, 1000: 10, 20_000: 1}
QUICK_FIT_COUNTS = {10: 20, 100: 20}
# The number of fresh rows that the fits of one cell score in total.
FRESH_ROW_COUNT = 60_000
# The options of each kind. The sources are stationary, and forward validation would withhold a few fits' p-values.
KINDS: dict[str, dict[str, str]] = {
    "gaussian": {},
    "gmm": {},
    "bayesian-gmm": {},
    "mixture": {"family": "student-t"},
    "kde": {},
    "hmm": {"calibration": "stationary"},
}


@dataclass(frozen=True)
class Source:
    title: str
    generate: Generator
    # If it is not None, it replaces the first cell of every 200th training row.
    outlier: float | None = None


def generate_two_modes(random: np.random.Generator, row_count: int) -> Array:
    return random.normal(size=(row_count, 2)) + 8 * random.integers(2, size=(row_count, 1))


def generate_zero_inflated(random: np.random.Generator, row_count: int) -> Array:
    return random.gamma(2, size=(row_count, 1)) * (random.random((row_count, 1)) < 0.3)


generate_normal = partial(generate_readings, column_count=3)
SOURCES = [
    Source("normal", generate_normal),
    Source("20 columns", partial(generate_readings, column_count=20)),
    Source("two modes", generate_two_modes),
    Source("Student-t(4)", partial(generate_readings, column_count=2, degrees_of_freedom=4)),
    Source("log-normal", lambda random, row_count: random.lognormal(sigma=0.5, size=(row_count, 2))),
    Source("rounded", lambda random, row_count: generate_readings(random, row_count, 2).round()),
    Source("uniform", lambda random, row_count: random.random((row_count, 2))),
    Source("a tenth missing", partial(generate_readings, column_count=3, missing=0.1)),
    Source("zero-inflated", generate_zero_inflated),
    Source("spikes in training", generate_normal, outlier=50),
    Source("error codes in training", generate_normal, outlier=-9999),
]


def compute_p_values(latentd: Server, model_name: str, rows: Array) -> Array:
    path = f"/v1/score?model={model_name}&fields=p_value&record=false"
    body = latentd.send_bytes("POST", path, encode_npy(rows), "application/x-npy", "application/x-npy")
    p_values: Array = np.load(io.BytesIO(body)).astype(float).ravel()
    return p_values


def measure_cell(latentd: Server, kind: str, source: Source, row_count: int, fit_count: int, seed: int) -> str:
    """Returns the mean false-alarm ratios and the fraction of fits that flag the fault, bold if out of limits."""
    random = np.random.default_rng([seed, row_count, zlib.crc32(source.title.encode())])
    model_name = f"cell-{threading.get_ident()}"
    fresh_rows = source.generate(random, FRESH_ROW_COUNT)
    fault_value = np.nanmean(fresh_rows[:, 0]) + FAULT_SIGMAS * np.nanstd(fresh_rows[:, 0])
    normal_p_values, fault_p_values = [], []
    for rows in np.array_split(fresh_rows, fit_count):
        training_rows = source.generate(random, row_count)
        if source.outlier is not None:
            training_rows[50::200, 0] = source.outlier
        latentd.fit_npy(kind, encode_npy(training_rows), name=model_name, promote="true", **KINDS[kind])
        rows[-1, 0] = fault_value
        p_values = compute_p_values(latentd, model_name, rows)
        normal_p_values.append(p_values[:-1])
        fault_p_values.append(p_values[-1])
    pooled = np.concatenate(normal_p_values)
    ratios = {rate: np.mean(pooled[~np.isnan(pooled)] <= rate) / rate for rate in MAX_RATIOS}
    text = ", ".join(f"{ratio:.2f}" for ratio in ratios.values())
    passed = all(ratio <= MAX_RATIOS[rate] for rate, ratio in ratios.items())
    if row_count >= MIN_DETECTION_ROWS:
        detected_fraction = np.mean(np.array(fault_p_values) <= 0.01)
        text, passed = f"{text}, {detected_fraction:.0%}", passed and bool(detected_fraction >= MIN_DETECTED_FRACTION)
    return text if passed else f"**{text}**"


def print_grid(latentd: Server, fit_counts: dict[int, int], kinds: list[str], seed: int) -> None:
    def measure_row(kind: str, source: Source) -> list[str]:
        cells = [measure_cell(latentd, kind, source, *counts, seed) for counts in fit_counts.items()]
        return [f"`{kind}`", source.title, *cells]

    title = f"False alarms at 1% and at 0.1% as multiples of the rate, and fits that flag {FAULT_SIGMAS} sigma"
    print_table_header(title, "Kind", "Source", *(f"{row_count:,} rows" for row_count in fit_counts))
    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(measure_row, kind, source) for kind in kinds for source in SOURCES]:
            print_row(*future.result())


def run_grid(fit_counts: dict[int, int], kinds: list[str]) -> None:
    with serve() as latentd:
        print_grid(latentd, fit_counts, kinds, seed=1)


def read_sequences(file: Path) -> list[list[str]]:
    """Reads lines of the form `id,event event ...`."""
    with gzip.open(file, "rt") as lines:
        return [line.split(",")[-1].split() for line in lines]


def compute_sequence_p_values(latentd: Server, model_name: str, sequences: list[list[str]]) -> Array:
    request = {"model": model_name, "sequences": sequences, "fields": ["sequences"]}
    results = latentd.send_json("POST", "/v1/score", json.dumps(request).encode())["sequences"]
    return np.array([result["p_value"] for result in results], dtype=float)


def print_public_results(latentd: Server, directory: Path) -> None:
    print_table_header("Public data, at a rate of 1%", "Data", "Result")
    rows = np.genfromtxt(directory / "skab" / "3.csv", delimiter=";", skip_header=1)[:400, 1:9]
    latentd.fit_npy("gmm", encode_npy(rows), name="skab")
    p_values = compute_p_values(latentd, "skab", np.median(rows, axis=0) + 16 * np.diag(rows.std(axis=0)))
    print_row("SKAB 3, `gmm`", f"16 sigma in any one column has a p-value of at most {p_values.max():.2g}")

    latentd.fit("language-model", name="bgl", sequences=read_sequences(directory / "logs" / "bgl_train.gz"))
    for part in ("normal", "abnormal"):
        p_values = compute_sequence_p_values(latentd, "bgl", read_sequences(directory / "logs" / f"bgl_test_{part}.gz"))
        flagged = f"{np.mean(p_values <= 0.01):.1%} flagged, and {np.mean(p_values <= 0.02):.1%} at a rate of 2%"
        print_row(f"BGL's {part} sequences, `language-model`", flagged)

    sequences = read_sequences(directory / "logs" / "adfa_train.gz")
    latentd.fit("language-model", name="adfa", sequences=sequences)
    p_value = compute_sequence_p_values(latentd, "adfa", [["unseen"] * 500])[0]
    print_row("ADFA, `language-model`", f"500 unseen events have a p-value of {p_value:.2g}")


def run_public_data() -> None:
    if server.public_data_directory is not None:
        with serve() as latentd:
            print_public_results(latentd, server.public_data_directory)


SUITES: dict[str, Callable[[], None]] = {
    "calibration": partial(run_grid, FIT_COUNTS, list(KINDS)),
    "calibration-quick": partial(run_grid, QUICK_FIT_COUNTS, list(KINDS)),
    "calibration-public": run_public_data,
}
