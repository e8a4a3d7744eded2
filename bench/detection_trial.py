"""One default `auto` fit and its scores, timed beside scikit-learn's IsolationForest on the same data."""

import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from sklearn.ensemble import IsolationForest

from measure import print_row, print_table_header, time_call
from server import Array, Document, Server, encode_npy

MODEL_NAME = "detection"


@dataclass
class Table:
    """The same data as a request body, and as the rows that the peer reads."""

    body: bytes
    media_type: str
    rows: Array
    # The time that the peer took to get its rows from text, if they are not numbers.
    conversion_seconds: float = 0


def wrap_rows(rows: Array) -> Table:
    return Table(encode_npy(rows), "application/x-npy", rows)


def read_lines(file: Path) -> list[str]:
    content = file.read_bytes()
    return (gzip.decompress(content) if file.suffix == ".gz" else content).decode().splitlines()


def find_file(directory: Path, name: str) -> Path:
    """Returns the file called `name`, which may be compressed."""
    return directory / name if (directory / name).exists() else directory / f"{name}.gz"


def fit_auto(latentd: Server, training: Table) -> float:
    """Stores a default fit, and returns its seconds."""
    path = f"/v1/fit/auto?name={MODEL_NAME}&promote=true&wait=600"
    seconds, reply = time_call(lambda: latentd.send_bytes("POST", path, training.body, training.media_type))
    status = json.loads(reply)["status"]
    if status != "succeeded":
        raise RuntimeError(f"the fit has the status {status}")
    return seconds


def score_table(latentd: Server, test: Table, fields: str, **options: object) -> tuple[float, Document]:
    path = "/v1/score?" + urlencode({"model": MODEL_NAME, "fields": fields, **options})
    seconds, reply = time_call(lambda: latentd.send_bytes("POST", path, test.body, test.media_type))
    return seconds, json.loads(reply)


@dataclass
class Trial[Outcome]:
    outcome: Outcome
    latentd_seconds: float
    forest_seconds: float


def run_trial[Outcome](
    latentd: Server, training: Table, test: Table, fields: str, summarize: Callable[[Document], Outcome]
) -> Trial[Outcome]:
    """Fits and scores on both sides. `summarize` gets latentd's reply while its model is still current."""
    fit_seconds = fit_auto(latentd, training)
    score_seconds, reply = score_table(latentd, test, fields)
    forest = IsolationForest(random_state=0, n_jobs=-1)
    forest_seconds, _ = time_call(lambda: forest.fit(training.rows).score_samples(test.rows))
    forest_seconds += training.conversion_seconds + test.conversion_seconds
    return Trial(summarize(reply), fit_seconds + score_seconds, forest_seconds)


def format_speedup[Outcome](trials: Sequence[Trial[Outcome]]) -> str:
    return f"{sum(t.forest_seconds for t in trials) / sum(t.latentd_seconds for t in trials):.1f}×"


def print_splits[Outcome](
    title: str, trials: list[Trial[Outcome]], compute_figures: Callable[[list[Outcome]], dict[str, str]]
) -> None:
    """Prints the figures of every second trial from the first, of the others, and of all."""
    names = compute_figures([trial.outcome for trial in trials])
    print_table_header(title, "Part", *names, "Speed against IsolationForest")
    for name, part in (("tuning", trials[::2]), ("held out", trials[1::2]), ("all", trials)):
        if part:
            print_row(name, *compute_figures([trial.outcome for trial in part]).values(), format_speedup(part))
