"""The formats that rows are sent in, and how a peer in Python would read each."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlencode

import numpy as np

from measure import time_best_within
from server import Array, Document, Server, encode_npy


@dataclass(frozen=True)
class Format:
    name: str
    media_type: str
    write: Callable[[Array], bytes]
    read: Callable[[bytes], Array]
    accept: str = "application/json"

    def prepare_request(self, server: Server, call: str, options: Document, body: bytes) -> Callable[[], bytes]:
        query = urlencode({k: json.dumps(v) if isinstance(v, dict) else v for k, v in options.items()})
        return partial(server.send_bytes, "POST", f"/v1/{call}?{query}", body, self.media_type, self.accept)

    def time_peer(self, call: Callable[[Array], object], body: bytes) -> float:
        """Returns the peer's in-process time in seconds, which excludes encoding a response."""
        return time_best_within(lambda: call(self.read(body)))


def encode_json(rows: Array) -> bytes:
    values = cast_to_int_if_exact(rows).round(10).tolist()
    return b'{"data": ' + json.dumps(values, separators=(",", ":")).replace("NaN", "null").encode() + b"}"


def format_header(column_count: int) -> str:
    return ",".join(f"x{j}" for j in range(column_count))


def parse_csv(body: bytes) -> Array:
    import pandas as pd  # only the peers need pandas

    return np.asarray(pd.read_csv(io.BytesIO(body)))


def encode_csv(rows: Array) -> bytes:
    header = format_header(rows.shape[1]).encode()
    lines = encode_json(rows).removeprefix(b'{"data": [[').removesuffix(b"]]}").replace(b"],[", b"\n")
    return header + b"\n" + lines.replace(b"null", b"NA") + b"\n"


def cast_to_int_if_exact(rows: Array) -> Array:
    return rows.astype(int) if (rows == rows.round()).all() else rows


# Text has ten decimals.
NPY = Format("npy", "application/x-npy", encode_npy, lambda body: np.load(io.BytesIO(body)))
CSV = Format("CSV", "text/csv", encode_csv, parse_csv)
JSON = Format("JSON", "application/json", encode_json, lambda body: np.array(json.loads(body)["data"], dtype=float))
FORMATS = [NPY, CSV, JSON]
SYMMETRIC_FORMATS = [
    replace(data_format, name=f"{data_format.name} both ways", accept=data_format.media_type)
    for data_format in (NPY, CSV)
]
