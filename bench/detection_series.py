"""The protocols of the public time series: SKAB, SMD, NAB and Tennessee Eastman."""

import json
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from detection_trial import (
    Table,
    find_file,
    format_speedup,
    print_splits,
    read_lines,
    run_trial,
    score_table,
    wrap_rows,
)
from measure import print_row, print_table_header
from server import Array, Document, Server

SKAB_TRAINING_ROWS = 400
TEP_FAULT_START = 160
DEFAULT_INTERVAL = 10_000
NAB_INTERVALS = (300, 1000, 3000, DEFAULT_INTERVAL, 30_000, 100_000, 1_000_000)
NAB_FALSE_POSITIVE_WEIGHT = 0.11


def wrap_frame(frame: pd.DataFrame) -> Table:
    return Table(frame.to_csv(index=False).encode(), "text/csv", frame.select_dtypes("number").to_numpy(float))


def get_flags(reply: Document) -> Array:
    """Returns 1 for each flagged row, and 0 for one that is normal or has no score."""
    return np.array([bool(flag) for flag in reply["anomaly"]], dtype=float)


def pair_flags(labels: Array, reply: Document) -> Array:
    return np.column_stack([labels, get_flags(reply)])


def compute_pooled_figures(pairs: list[Array]) -> dict[str, str]:
    labels, flags = np.concatenate(pairs).T
    f1 = 2 * (labels @ flags) / (labels.sum() + flags.sum())
    return {"F1": f"{f1:.3f}", "False alarms": f"{flags[labels == 0].mean():.1%}"}


def evaluate_skab(latentd: Server, directory: Path) -> None:
    trials = []
    for file in sorted(directory.rglob("*.csv")):
        frame = pd.read_csv(file, sep=";")
        sensors, labels = frame.drop(columns=["anomaly", "changepoint"]), frame["anomaly"].to_numpy(float)
        training, test = wrap_frame(sensors[:SKAB_TRAINING_ROWS]), wrap_frame(sensors[SKAB_TRAINING_ROWS:])
        trials.append(run_trial(latentd, training, test, "anomaly", partial(pair_flags, labels[SKAB_TRAINING_ROWS:])))
    print_splits("SKAB, faults", trials, compute_pooled_figures)


def evaluate_healthy_skab(latentd: Server, directory: Path) -> None:
    frame = pd.read_csv(directory / "anomaly-free.csv", sep=";")
    print_table_header("SKAB, the healthy run", "Rows fitted", "False alarms", "Speed against IsolationForest")
    for row_count in (1000, 4700):
        trial = run_trial(latentd, wrap_frame(frame[:row_count]), wrap_frame(frame[row_count:]), "anomaly", get_flags)
        print_row(f"{row_count:,}", f"{trial.outcome.mean():.1%}", format_speedup([trial]))


@dataclass
class MachineOutcome:
    average_precision: float
    false_alarm_rate: float
    # For each event that an incident overlaps, whether the first column of the most significant one is labeled.
    attributions: list[bool]


def summarize_machine(labels: Array, events: list[str], reply: Document) -> MachineOutcome:
    """Each of `events` has the form `first-last:column,column`, with columns that count from 1."""
    attributions = []
    for event in events:
        span, _, columns = event.partition(":")
        first, last = (int(row) for row in span.split("-"))
        matches = [item for item in reply["incidents"] if max(first, item["start_row"]) <= min(last, item["end_row"])]
        matches.sort(key=lambda item: item["min_p_value"])
        if matches:
            attributions.append(int(matches[0]["columns"][0]["column"]) + 1 in map(int, columns.split(",")))
    scores = [score or 0 for score in reply["anomaly_score"]]
    return MachineOutcome(average_precision_score(labels, scores), get_flags(reply)[labels == 0].mean(), attributions)


def compute_machine_figures(outcomes: list[MachineOutcome]) -> dict[str, str]:
    attributions = [is_correct for outcome in outcomes for is_correct in outcome.attributions]
    return {
        "Average precision": f"{np.mean([outcome.average_precision for outcome in outcomes]):.3f}",
        "False alarms": f"{np.mean([outcome.false_alarm_rate for outcome in outcomes]):.1%}",
        "First column is labeled": f"{sum(attributions)} of {len(attributions)}",
    }


def evaluate_smd(latentd: Server, directory: Path) -> None:
    trials = []
    for file in sorted((directory / "train").iterdir()):
        name = file.name.removesuffix(".gz")
        training, test = (np.loadtxt(find_file(directory / part, name), delimiter=",") for part in ("train", "test"))
        labels = np.loadtxt(find_file(directory / "test_label", name))
        events = [line for line in read_lines(find_file(directory / "interpretation_label", name)) if line]
        summarize = partial(summarize_machine, labels, events)
        fields = "anomaly,anomaly_score,incidents"
        trials.append(run_trial(latentd, wrap_rows(training), wrap_rows(test), fields, summarize))
    print_splits("Server Machine Dataset", trials, compute_machine_figures)


def compute_nab_sigmoid(position: float) -> float:
    """Weighs a detection at `position` window lengths after a window's end (Lavin and Ahmad, 2015)."""
    return -math.tanh(2.5 * position) if position <= 3 else -1


def compute_nab_score(detections: list[int], windows: list[range]) -> float:
    """Returns the raw score under the standard profile: from −1 to 1 for each window, less the false positives."""
    window_scores, penalty = dict.fromkeys(windows, -1.0), 0.0
    for row in detections:
        latest = max((window for window in windows if window.start <= row), key=lambda w: w.start, default=None)
        if latest is None:
            penalty += 1
        elif row in latest:
            reward = compute_nab_sigmoid((row - latest.stop) / len(latest)) / compute_nab_sigmoid(-1)
            window_scores[latest] = max(window_scores[latest], reward)
        else:
            penalty -= compute_nab_sigmoid((row - latest[-1]) / max(len(latest) - 1, 1))
    return sum(window_scores.values()) - NAB_FALSE_POSITIVE_WEIGHT * penalty


@dataclass
class SeriesOutcome:
    window_count: int
    scores_by_interval: dict[int, float]


def summarize_series(latentd: Server, test: Table, windows: list[range], _: Document) -> SeriesOutcome:
    """`windows` counts rows from the first of `test`."""
    scores = {}
    for interval in NAB_INTERVALS:
        incidents = score_table(latentd, test, "incidents", false_incident_interval=interval)[1]["incidents"]
        scores[interval] = compute_nab_score([item["opened_row"] for item in incidents], windows)
    return SeriesOutcome(len(windows), scores)


def normalize_nab_score(outcomes: list[SeriesOutcome], interval: int) -> float:
    """Maps a detector that never fires to 0, and a perfect one to 100."""
    window_count = sum(outcome.window_count for outcome in outcomes)
    return 100 * (sum(outcome.scores_by_interval[interval] for outcome in outcomes) + window_count) / (2 * window_count)


def evaluate_nab(latentd: Server, directory: Path) -> None:
    trials = []
    for name, periods in sorted(json.loads((directory / "windows.json").read_text()).items()):
        frame = pd.read_csv(directory / name)
        times, training_count = pd.to_datetime(frame["timestamp"]), min(len(frame) * 15 // 100, 750)
        windows = []
        for start, end in periods:
            rows = np.flatnonzero((times >= start) & (times <= end)) - training_count
            windows.append(range(rows[0], rows[-1] + 1))
        training, test = wrap_frame(frame[:training_count]), wrap_frame(frame[training_count:])
        trials.append(
            run_trial(latentd, training, test, "incidents", partial(summarize_series, latentd, test, windows))
        )
    best = max(NAB_INTERVALS, key=partial(normalize_nab_score, [trial.outcome for trial in trials]))
    intervals = {f"Best interval on all files, {best:,}": best, "Default interval": DEFAULT_INTERVAL}
    print_splits(
        "NAB, standard profile",
        trials,
        lambda outcomes: {title: f"{normalize_nab_score(outcomes, value):.1f}" for title, value in intervals.items()},
    )


def evaluate_tennessee_eastman(latentd: Server, directory: Path) -> None:
    training = wrap_rows(np.loadtxt(directory / "d00.dat").T)
    print_table_header("Tennessee Eastman", "Run", "Rows flagged", "Speed against IsolationForest")
    for file in sorted(directory.glob("d*_te.dat")):
        fault = int(file.name[1:3])
        trial = run_trial(latentd, training, wrap_rows(np.loadtxt(file)), "anomaly", get_flags)
        rate = trial.outcome[TEP_FAULT_START if fault else 0 :].mean()
        print_row(f"fault {fault}" if fault else "normal", f"{rate:.1%}", format_speedup([trial]))
