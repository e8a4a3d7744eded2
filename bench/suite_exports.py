"""Bulk calls on files as historians, spreadsheets and loggers write them."""

import csv
import io
import json
from functools import partial

import numpy as np
import pandas as pd

from endpoints import BULK_ROW_COUNT, TYPICAL_ROW_COUNT, Endpoint, call_hmmlearn, create_mixture_endpoints, store_model
from formats import NPY, Format
from measure import format_number, format_timing, print_row, print_summary, print_table_header
from problems import generate_hmm
from server import Array, Server, encode_npy, serve

SENSORS = [f"sensor_{j}" for j in range(8)]
ALARMS = [
    f"{equipment}_{fault}"
    for equipment in ("PUMP", "VALVE", "FAN", "TANK", "BELT")
    for fault in ("HOT", "LOW", "OK", "TRIP")
]


def add_timestamps(columns: dict[str, object], count: int, time_format: str = "%Y-%m-%dT%H:%M:%SZ") -> pd.DataFrame:
    return pd.DataFrame(
        {"timestamp": pd.date_range("2026-01-01", periods=count, freq="s").strftime(time_format), **columns}
    )


def build_sensor_frame(rows: Array, *time_format: str) -> pd.DataFrame:
    return add_timestamps(dict(zip(SENSORS, rows.round(3).T, strict=True)), len(rows), *time_format)


def build_alarm_frame(rows: Array) -> pd.DataFrame:
    return add_timestamps({"alarm": np.array(ALARMS)[rows[:, 0].astype(int)]}, len(rows))


def encode_frame_csv(frame: pd.DataFrame, **dialect: object) -> bytes:
    return str(frame.to_csv(index=False, **dialect)).encode()


def encode_records(rows: Array, lines: bool) -> bytes:
    return str(build_sensor_frame(rows).to_json(orient="records", lines=lines)).encode()


def encode_savetxt(rows: Array) -> bytes:
    buffer = io.BytesIO()
    np.savetxt(buffer, rows, delimiter=",")
    return buffer.getvalue()


def read_sensors(body: bytes, **dialect: object) -> Array:
    return np.asarray(pd.read_csv(io.BytesIO(body), usecols=SENSORS, **dialect))


def encode_alarms(labels: object) -> Array:
    return np.asarray(pd.Categorical(labels, categories=ALARMS).codes)[:, None]


READINGS = [
    Format(
        "CSV with times and CRLF",
        "text/csv",
        lambda x: encode_frame_csv(build_sensor_frame(x), lineterminator="\r\n"),
        read_sensors,
    ),
    Format(
        "CSV, every cell quoted",
        "text/csv",
        lambda x: encode_frame_csv(build_sensor_frame(x), quoting=csv.QUOTE_ALL),
        read_sensors,
    ),
    Format(
        "CSV with semicolons and decimal commas",
        "text/csv",
        lambda x: encode_frame_csv(build_sensor_frame(x, "%d.%m.%Y %H:%M:%S"), sep=";", decimal=","),
        partial(read_sensors, sep=";", decimal=","),
    ),
    Format(
        "`numpy.savetxt`",
        "text/csv",
        encode_savetxt,
        lambda body: np.asarray(pd.read_csv(io.BytesIO(body), header=None)),
    ),
    Format(
        "JSON records",
        "application/json",
        partial(encode_records, lines=False),
        lambda body: np.asarray(pd.DataFrame(json.loads(body), columns=SENSORS)),
    ),
    Format(
        "NDJSON records",
        "application/x-ndjson",
        partial(encode_records, lines=True),
        lambda body: np.asarray(pd.read_json(io.BytesIO(body), lines=True, convert_dates=False)[SENSORS]),
    ),
    Format(
        "npy of float32, by columns", NPY.media_type, lambda x: encode_npy(np.asfortranarray(x, dtype="f4")), NPY.read
    ),
]
LOGS = [
    Format(
        "CSV of times and alarms",
        "text/csv",
        lambda x: encode_frame_csv(build_alarm_frame(x)),
        lambda body: encode_alarms(pd.read_csv(io.BytesIO(body), usecols=["alarm"], dtype="category")["alarm"]),
    ),
    Format(
        "a JSON list of alarms",
        "application/json",
        lambda x: json.dumps(build_alarm_frame(x)["alarm"].tolist()).encode(),
        lambda body: encode_alarms(json.loads(body)),
    ),
    Format(
        "a line of alarms",
        "text/plain",
        lambda x: " ".join(build_alarm_frame(x)["alarm"]).encode(),
        lambda body: encode_alarms(body.decode().split()),
    ),
]


def create_alarm_endpoint(server: Server) -> Endpoint:
    random = np.random.default_rng(5)
    ground_truth = generate_hmm(random, "categorical", len(ALARMS), 6, 3)
    document = ground_truth.build_document()
    for emission in document["emissions"]:
        emission["symbols"] = ALARMS
    rows = ground_truth.sample(random, 1, TYPICAL_ROW_COUNT)
    return Endpoint(
        store_model(server, "hmm-alarms", document), "viterbi", rows, partial(call_hmmlearn, ground_truth, "decode")
    )


def run_exports() -> None:
    print_table_header(
        f"{BULK_ROW_COUNT:,} rows in common export formats: ms, and the ratio to the peer",
        "model: call",
        "file",
        "MB",
        "time",
    )
    ratios = []
    with serve() as server:
        sensor_endpoint = create_mixture_endpoints(server, len(SENSORS), 8, "full")[0]
        sensor_endpoint.options["columns"] = ",".join(SENSORS)  # the model has no column names
        for endpoint, formats in [(sensor_endpoint, READINGS), (create_alarm_endpoint(server), LOGS)]:
            for data_format in formats:
                body = endpoint.encode_body(data_format, BULK_ROW_COUNT)
                latentd_result, peer_result = endpoint.measure_times(server, data_format, body)
                ratios.append((peer_result or 0) / latentd_result)
                print_row(
                    endpoint.format_title(),
                    data_format.name,
                    format_number(len(body) / 1e6),
                    format_timing(latentd_result, peer_result),
                )
    print_summary("Exports", ratios)


SUITES = {"exports": run_exports}
