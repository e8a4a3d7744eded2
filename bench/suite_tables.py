"""Reading timestamps, long format and Parquet. latentd's time is that of a whole `score` request."""

import io
from functools import partial

import numpy as np
import pandas as pd

from measure import format_number, print_row, print_table_header, time_best_of
from server import Server, encode_npy, serve

ROW_COUNT = 300_000
COLUMNS = [f"sensor_{j}" for j in range(8)]
TIME_FORMATS = {"ISO 8601": "%Y-%m-%d %H:%M:%S", "month first": "%m/%d/%Y %H:%M:%S"}
CSV, NPY, PARQUET = "text/csv", "application/x-npy", "application/vnd.apache.parquet"


def time_score(server: Server, body: bytes, media_type: str, fit_options: str = "") -> float:
    server.send_json("POST", f"/v1/fit/gaussian?name=table&promote=true&wait=600{fit_options}", body, media_type)
    path = "/v1/score?model=table&fields=log_likelihood"
    return time_best_of(5, partial(server.send_bytes, "POST", path, body, media_type))


def read_wide(body: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(body), parse_dates=["time"])


def read_long(body: bytes) -> pd.DataFrame:
    return read_wide(body).pivot(index="time", columns="tag", values="value")


def print_comparison(title: str, reference_name: str, reference_seconds: float, seconds: float) -> None:
    times = [format_number(1e3 * value) for value in (reference_seconds, seconds)]
    print_row(title, reference_name, *times, f"**{reference_seconds / seconds:.2f}×**")


def run_tables() -> None:
    print_table_header("Reading a table", "input", "reference", "its ms", "latentd, ms", "reference over latentd")
    values = np.random.default_rng(0).normal(50, 10, (ROW_COUNT, len(COLUMNS)))
    times = pd.date_range("2026-01-10", periods=ROW_COUNT, freq="5s", name="time")
    frame = pd.DataFrame(values.round(3), index=times, columns=COLUMNS)
    ordered_options = "&window=2&calibration=stationary"  # an ordered model parses the time of every row
    with serve() as server:
        for name, time_format in TIME_FORMATS.items():
            body = frame.to_csv(date_format=time_format).encode()
            peer_seconds = time_best_of(2, partial(read_wide, body))
            print_comparison(f"CSV, {name}", "pandas", peer_seconds, time_score(server, body, CSV, ordered_options))
        long_frame = frame[: ROW_COUNT // 3].rename_axis(columns="tag").stack().rename("value")
        body = long_frame.to_csv().encode()
        peer_seconds = time_best_of(2, partial(read_long, body))
        print_comparison("long format", "pandas", peer_seconds, time_score(server, body, CSV, ordered_options))
        for name, rows in (("all digits", values), ("three decimals", values.round(3))):
            npy_seconds = time_score(server, encode_npy(rows), NPY)
            parquet_seconds = time_score(server, pd.DataFrame(rows, columns=COLUMNS).to_parquet(), PARQUET)
            print_comparison(f"Parquet, {name}", "latentd on npy", npy_seconds, parquet_seconds)


SUITES = {"tables": run_tables}
