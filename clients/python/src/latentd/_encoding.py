"""Encoding of tables and options as a request."""

import datetime
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

type JsonObject = dict[str, Any]
type Data = pd.DataFrame | pd.Series[Any] | npt.NDArray[Any] | Sequence[object] | Mapping[str, object] | Path

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".txt": "text/plain",
    ".json": "application/json",
    ".jsonl": "application/x-ndjson",
    ".ndjson": "application/x-ndjson",
    ".npy": "application/x-npy",
    ".parquet": "application/vnd.apache.parquet",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# Longer options go in a JSON body, because proxies limit the request line (nginx to 8 KiB).
_MAX_QUERY_LENGTH = 2048


@dataclass(frozen=True)
class Payload:
    """The body and the query parameters of a request."""

    body: bytes | None = None
    media_type: str = "application/json"
    query: dict[str, str] = field(default_factory=dict)


def encode_request(data: Data | None, options: Mapping[str, object]) -> Payload:
    """Encode a file as it is, a numeric array as npy, and anything else as JSON. Options that are None are omitted."""
    fields = {name: convert_to_json(value) for name, value in options.items() if value is not None}
    if isinstance(data, Path):
        return Payload(data.read_bytes(), _get_media_type(data), encode_query(fields))
    if isinstance(data, str | bytes):
        raise TypeError(f"data must be a table or a pathlib.Path, not {type(data).__name__}")
    if type(data) is np.ndarray and data.dtype.kind in "biuf" and _fits_in_query(fields):
        buffer = io.BytesIO()
        np.save(buffer, data)
        return Payload(buffer.getvalue(), _MEDIA_TYPES[".npy"], encode_query(fields))
    if data is not None:
        fields["data"] = convert_to_json(data)
    return Payload(json.dumps(fields, separators=(",", ":"), allow_nan=False).encode())


def encode_query(options: Mapping[str, object]) -> dict[str, str]:
    """Encode options as query parameters: lists comma-separated, and objects as JSON."""
    return {name: _encode_parameter(convert_to_json(value)) for name, value in options.items() if value is not None}


def _encode_parameter(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_encode_parameter, value))
    return value if isinstance(value, str) else json.dumps(value)


def _fits_in_query(fields: JsonObject) -> bool:
    """Report whether fields is short, and has no list that the comma-separated form could change."""
    lists = [value for value in fields.values() if isinstance(value, list)]
    return len(json.dumps(fields)) <= _MAX_QUERY_LENGTH and all(
        len(items) > 0 and all(isinstance(item, str) and re.fullmatch(r"\w+", item) for item in items)
        for items in lists
    )


def _get_media_type(path: Path) -> str:
    media_type = _MEDIA_TYPES.get(path.suffix.lower())
    if media_type is None:
        raise ValueError(f"the suffix of {path} must be one of {', '.join(_MEDIA_TYPES)}")
    return media_type


def convert_to_json(value: object) -> object:
    """Convert NumPy, pandas and datetime values to JSON types. NaN, NaT and NA become null."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() | np.floating():
            if math.isnan(value):
                return None
            return float(value) if math.isfinite(value) else ("Infinity" if value > 0 else "-Infinity")
        case _ if value is pd.NA or value is pd.NaT:
            return None
        case datetime.date() | datetime.time():
            return value.isoformat()
        case datetime.timedelta():
            return value.total_seconds()
        case np.datetime64():
            return convert_to_json(pd.Timestamp(value))
        case np.timedelta64():
            return convert_to_json(pd.Timedelta(value))
        case pd.Period():
            return value.start_time.isoformat()
        case np.generic():
            return value.item()
        case pd.DataFrame():
            return _convert_frame(value)
        case pd.Series():
            return _convert_frame(value.to_frame())
        case np.ma.MaskedArray():
            return convert_to_json(value.tolist())
        case np.ndarray() if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()
        case Mapping():
            return {str(key): convert_to_json(item) for key, item in value.items()}
        case np.ndarray() | pd.Index() | Sequence() if not isinstance(value, bytes):
            return [convert_to_json(item) for item in value]
    raise TypeError(f"cannot send a value of type {type(value).__name__}")


def _convert_frame(frame: pd.DataFrame) -> object:
    """Convert frame to one list for each column, or to rows if its columns have the default labels 0, 1, ….

    An index level is sent as a column if it holds times, or if it is named and not numeric.
    """
    columns: dict[str, object] = {}
    for level_index in range(frame.index.nlevels):
        level = frame.index.get_level_values(level_index)
        is_time = isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)
        if is_time or (level.name is not None and not pd.api.types.is_numeric_dtype(level)):
            name = "timestamp" if level.name is None else str(level.name)
            if name not in frame.columns:
                columns[name] = convert_to_json(level)
    if not columns and frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        return convert_to_json(frame.to_numpy())
    for label, column in frame.items():
        if str(label) in columns:
            raise ValueError(f"column names must be unique, but {str(label)!r} is repeated")
        # to_numpy() alone would convert a nullable integer column with missing values to floats.
        is_numpy = isinstance(column.dtype, np.dtype)
        columns[str(label)] = convert_to_json(column.to_numpy() if is_numpy else column.tolist())
    return columns
