"""The accuracy of a default `auto` fit on public data, and its speed. docs/evaluation.md describes the protocols."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

import server
from detection_events import evaluate_hdfs, evaluate_logs
from detection_series import (
    evaluate_healthy_skab,
    evaluate_nab,
    evaluate_skab,
    evaluate_smd,
    evaluate_tennessee_eastman,
    get_flags,
)
from detection_trial import MODEL_NAME, fit_auto, print_splits, run_trial, score_table, wrap_rows
from measure import format_number, print_row, print_table_header, time_best_of
from server import Array, Document, Server, serve

ADBENCH_MAX_ROWS = 5000
SPEED_SHAPES = ((10_000, 1), (10_000, 10), (100_000, 40), (1_000_000, 40))
SCORED_VALUE_COUNT = 1_000_000


def summarize_table(labels: Array, reply: Document) -> tuple[float, float]:
    return roc_auc_score(labels, reply["anomaly_score"]), get_flags(reply)[labels == 0].mean()


def compute_table_figures(outcomes: list[tuple[float, float]]) -> dict[str, str]:
    roc_auc, false_alarm_rate = np.mean(outcomes, axis=0)
    return {"Mean ROC-AUC": f"{roc_auc:.3f}", "False alarms": f"{false_alarm_rate:.2%}"}


def evaluate_adbench(latentd: Server, directory: Path) -> None:
    trials = []
    for file in sorted(directory.glob("*.npz")):
        with np.load(file) as archive:
            rows, labels = archive["X"].astype(float), archive["y"].astype(float)
        random = np.random.default_rng(0)
        normal, anomalous = (random.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
        training, *test_parts = (part[:ADBENCH_MAX_ROWS] for part in (*np.split(normal, [len(normal) // 2]), anomalous))
        test = random.permutation(np.concatenate(test_parts))
        tables = wrap_rows(rows[training]), wrap_rows(rows[test])
        trials.append(run_trial(latentd, *tables, "anomaly,anomaly_score", partial(summarize_table, labels[test])))
    print_splits("ADBench", trials, compute_table_figures)


# The protocol of each subdirectory of the public data.
PROTOCOLS: dict[str, Callable[[Server, Path], None]] = {
    "skab-healthy": evaluate_healthy_skab,
    "skab": evaluate_skab,
    "smd": evaluate_smd,
    "nab": evaluate_nab,
    "tep": evaluate_tennessee_eastman,
    "adbench": evaluate_adbench,
    "logs": evaluate_logs,
    "hdfs": evaluate_hdfs,
}


def run_detection() -> None:
    if server.public_data_directory is None:
        print("\nDetection on public data is skipped: name its directory with --data.")
        return
    with serve() as latentd:
        for name, evaluate in PROTOCOLS.items():
            directory = server.public_data_directory / name
            if directory.is_dir():
                evaluate(latentd, directory)
            else:
                print(f"\n{directory} does not exist, so its protocol is skipped.")


def measure_speed(latentd: Server, autocorrelation: float, row_count: int, column_count: int) -> list[str]:
    random = np.random.default_rng(0)
    noise = random.normal(size=(row_count + SCORED_VALUE_COUNT // column_count, column_count))
    training, test = map(wrap_rows, np.split(lfilter([1], [1, -autocorrelation], noise, axis=0), [row_count]))
    fit_seconds = fit_auto(latentd, training)
    path = f"/v1/score?model={MODEL_NAME}"
    score_seconds = time_best_of(2, partial(latentd.send_bytes, "POST", path, test.body, test.media_type))
    state = score_table(latentd, test, "stream_state")[1]["stream_state"]
    mode = latentd.send_json("GET", f"/v1/models/{MODEL_NAME}")["mode"]
    return [mode, format_number(fit_seconds), format_number(test.rows.size / score_seconds / 1e6), f"{len(state):,}"]


def run_speed() -> None:
    columns = ("Rows × columns", "Mode", "Fit, s", "Score, million values a second", "`stream_state`, bytes")
    print_table_header("A default `auto` fit, and `score` with the default fields, over HTTP", *columns)
    with serve() as latentd:
        for autocorrelation in (0, 0.9):
            for row_count, column_count in SPEED_SHAPES:
                cells = measure_speed(latentd, autocorrelation, row_count, column_count)
                print_row(f"{row_count:,} × {column_count}", *cells)


SUITES = {"detection": run_detection, "detection-speed": run_speed}
