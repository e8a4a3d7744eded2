"""Anomaly scoring through HTTP: false alarms on simulated sources, detection on public data, and timings."""

import csv
import io
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import server
from measure import format_number, print_row, print_table_header, time_best_of
from server import Array, Server, encode_npy, serve

Source = Callable[[np.random.Generator, int], Array]


def generate_readings(
    random: np.random.Generator,
    count: int,
    column_count: int,
    degrees_of_freedom: int = 0,
    autocorrelation: float = 0,
    missing: float = 0,
) -> Array:
    """Correlated columns, with Student-t noise (if `degrees_of_freedom` > 0), AR(1) dependence and missing values."""
    burn_in_steps = 100
    rows = random.normal(size=(count + burn_in_steps, column_count)) + random.normal(size=(count + burn_in_steps, 1))
    if degrees_of_freedom:
        rows *= np.sqrt(degrees_of_freedom / random.chisquare(degrees_of_freedom, size=(len(rows), 1)))
    for step in range(1, len(rows) if autocorrelation else 0):
        rows[step] += autocorrelation * rows[step - 1]
    rows[random.random(rows.shape) < missing] = np.nan
    return rows[burn_in_steps:]


# title, source, rows to fit, options of a Gaussian
SIMULATIONS: list[tuple[str, Source, int, dict[str, int]]] = [
    ("400 × 20", partial(generate_readings, column_count=20), 400, {}),
    ("400 × 20, a tenth missing", partial(generate_readings, column_count=20, missing=0.1), 400, {}),
    ("2,000 × 4, Student-t(3)", partial(generate_readings, column_count=4, degrees_of_freedom=3), 2000, {}),
    ("2,000 × 4, autocorrelation 0.9", partial(generate_readings, column_count=4, autocorrelation=0.9), 2000, {}),
    ("the same, lags=2", partial(generate_readings, column_count=4, autocorrelation=0.9), 2000, {"lags": 2}),
    (
        "the same, lags=2, window=10",
        partial(generate_readings, column_count=4, autocorrelation=0.9),
        2000,
        {"lags": 2, "window": 10},
    ),
    (
        "20,000 × 4, Student-t(5), window=10",
        partial(generate_readings, column_count=4, degrees_of_freedom=5),
        20_000,
        {"window": 10},
    ),
]


def get_p_values(latentd: Server, data: str) -> Array:
    request = {"model": "plant", "dataset": data, "fields": ["p_value"]}
    return np.array(latentd.send_json("POST", "/v1/score", json.dumps(request).encode())["p_value"], dtype=float)


def run_false_alarms() -> None:
    fits, rates = 30, (0.01, 0.001)
    columns = [f"{rate:.1%}: {statistic}" for rate in rates for statistic in ("mean", "fits within 0.5× to 2×")]
    print_table_header(f"False alarms as a multiple of the rate asked for, over {fits} fits", "Source", *columns)
    with serve() as latentd:
        for title, source, count, options in SIMULATIONS:
            random = np.random.default_rng(count)
            latentd.upload("fresh", source(random, 100_000))
            multiples = []
            for _ in range(fits):
                rows = encode_npy(source(random, count))
                latentd.fit_npy("gaussian", rows, name="plant", promote="true", calibration="stationary", **options)
                scores = get_p_values(latentd, "fresh")
                multiples.append([np.mean(scores[~np.isnan(scores)] <= rate) / rate for rate in rates])
            cells = [(f"{np.mean(m):.2f}", f"{np.mean((m >= 0.5) & (m <= 2)):.0%}") for m in np.transpose(multiples)]
            print_row(title, *cells[0], *cells[1])


def evaluate_skab(latentd: Server, directory: Path) -> None:
    """Fits each file's first 400 rows as they are written, scores the whole file, and counts the rest."""
    print_table_header("SKAB, valve1", "Gaussian", "F1", "False alarms", "Missed")
    for query in ("lags=0", "lags=3", "lags=3&window=10"):
        flags: list[bool] = []
        labels: list[bool] = []
        for file in sorted(directory.glob("*.csv")):
            text = file.read_bytes()
            first = b"\n".join(text.splitlines()[:401])
            path = f"/v1/fit/gaussian?name=pump&promote=true&calibration=stationary&wait=60&{query}"
            latentd.send_json("POST", path, first, "text/csv")
            flags += latentd.send_json("POST", "/v1/score?model=pump", text, "text/csv")["anomaly"][400:]
            records = csv.DictReader(io.StringIO(text.decode()), delimiter=";")
            labels += [float(record["anomaly"]) == 1 for record in records][400:]
        alarm, fault = np.array(flags), np.array(labels)
        f1 = 2 * np.sum(alarm & fault) / (alarm.sum() + fault.sum())
        print_row(f"`{query}`", f"{f1:.3f}", f"{alarm[~fault].mean():.1%}", f"{1 - alarm[fault].mean():.1%}")


def evaluate_tennessee_eastman(latentd: Server, directory: Path) -> None:
    names = [f"XMEAS({number})" for number in range(1, 42)] + [f"XMV({number})" for number in range(1, 12)]
    latentd.fit_npy("gaussian", encode_npy(np.loadtxt(directory / "d00.dat").T), name="plant", columns=",".join(names))
    print_table_header("Tennessee Eastman, a default Gaussian", "Run", "Rows flagged", "Most often the worst column")
    for file in sorted(directory.glob("d*_te.dat")):
        fault = int(file.name[1:3])
        start = 160 if fault else 0
        response = latentd.send_json(
            "POST", "/v1/score?model=plant&explain=true", encode_npy(np.loadtxt(file)), "application/x-npy"
        )
        top_columns = [item["columns"][0]["column"] for item in response["explanations"] if item["row"] >= start]
        most_frequent = sorted(set(top_columns), key=lambda name: (-top_columns.count(name), name))[:3]
        attribution = ", ".join(f"{name} {top_columns.count(name) / len(top_columns):.0%}" for name in most_frequent)
        print_row(f"fault {fault}" if fault else "normal", f"{np.mean(response['anomaly'][start:]):.1%}", attribution)


def evaluate_nile(latentd: Server, file: Path) -> None:
    latentd.send_json("POST", "/v1/fit/hmm?name=nile&states=2&wait=60", file.read_bytes(), "text/csv")
    response = latentd.send_json("POST", "/v1/viterbi?model=nile", file.read_bytes(), "text/csv")
    years = [response["row_labels"][step + 1] for step in np.flatnonzero(np.diff(response["path"]))]
    print(f"\nA two-state HMM of the Nile changes state in {', '.join(years)}.")


def run_explicit_detection() -> None:
    if server.public_data_directory is None:
        print("\nDetection on public data is skipped: name its directory with --data.")
        return
    with serve() as latentd:
        evaluate_skab(latentd, server.public_data_directory / "skab")
        evaluate_tennessee_eastman(latentd, server.public_data_directory / "tep")
        evaluate_nile(latentd, server.public_data_directory / "classic" / "Nile.csv")


def run_lags_and_missing_values() -> None:
    """Measures the overhead of lags and missing values in a fit, and in a score that returns only the total."""
    print_table_header("Lags and missing values: 100,000 × 8", "Model", "Data", "Fit, ms", "Score, ms")
    with serve() as latentd:
        random = np.random.default_rng(0)
        for kind, options in (("gaussian", {}), ("gmm", {"components": 4}), ("hmm", {"states": 4})):
            for title, lags, missing in (("complete", 0, 0), ("lags=3", 3, 0), ("5% missing", 0, 0.05)):
                groups = np.repeat(6 * random.normal(size=(4, 8))[random.integers(4, size=500)], 200, axis=0)
                latentd.upload("rows", groups + generate_readings(random, len(groups), 8, missing=missing))
                fit = partial(latentd.fit, kind, dataset="rows", name="plant", lags=lags, **options)
                request = json.dumps({"model": "plant", "dataset": "rows", "fields": ["log_likelihood"]}).encode()
                score = partial(latentd.send_json, "POST", "/v1/score", request)
                print_row(
                    kind,
                    title,
                    format_number(1000 * time_best_of(2, fit)),
                    format_number(1000 * time_best_of(5, score)),
                )


SUITES = {
    "false-alarms": run_false_alarms,
    "detection-explicit": run_explicit_detection,
    "troubles": run_lags_and_missing_values,
}
