"""A latentd process on loopback, and a client for it."""

import http.client
import io
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
from numpy.typing import NDArray

WORK_DIRECTORY = Path(__file__).parent / ".work"
Array = NDArray[np.float64]
Document = dict[str, Any]

# The directory of public data, if the command line named one.
public_data_directory: Path | None = None

# GODEBUG settings that hide the wider instruction sets.
BEST, AVX2, PORTABLE = "", "cpu.avx512f=off", "cpu.avx512f=off,cpu.avx2=off"


def encode_npy(rows: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, rows)
    return buffer.getvalue()


@dataclass
class Server:
    port: int
    pid: int

    def send_bytes(
        self, method: str, path: str, body: bytes = b"", media_type: str = "application/json", accept: str = "*/*"
    ) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request(method, path, body, {"Content-Type": media_type, "Accept": accept})
            response = connection.getresponse()
            text = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path[:80]}: {response.status} {text.decode()}")
        return text

    def send_json(self, method: str, path: str, body: bytes = b"", media_type: str = "application/json") -> Document:
        document: Document = json.loads(self.send_bytes(method, path, body, media_type) or "{}")
        return document

    def upload(self, name: str, rows: Array) -> None:
        self.send_json("PUT", f"/v1/datasets/{name}", encode_npy(rows), "application/x-npy")

    def fit(self, kind: str, **options: object) -> Document:
        result: Document = self.send_json("POST", f"/v1/fit/{kind}?wait=600", json.dumps(options).encode())["result"]
        return result

    def fit_npy(self, kind: str, body: bytes, **options: object) -> Document:
        path = f"/v1/fit/{kind}?" + urlencode({"wait": 600, **options})
        result: Document = self.send_json("POST", path, body, "application/x-npy")["result"]
        return result

    def read_peak_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])


@contextmanager
def run_process(command: list[str | Path], port: int, settings: dict[str, str]) -> Iterator[Server]:
    process = subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL)
    try:
        server = Server(port, process.pid)
        wait_until_ready(server)
        yield server
    finally:
        process.terminate()
        process.wait()


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def serve_empty_handler() -> AbstractContextManager[Server]:
    """Serves an empty net/http handler, whose throughput is the upper bound for the server."""
    port = find_free_port()
    return run_process([WORK_DIRECTORY / "empty", f"127.0.0.1:{port}"], port, {})


@contextmanager
def serve(instructions: str = BEST, binary: Path = WORK_DIRECTORY / "latentd") -> Iterator[Server]:
    port = find_free_port()
    with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as data:
        settings = {
            "LATENTD_ADDR": f"127.0.0.1:{port}",
            "LATENTD_DATA_DIR": data,
            "LATENTD_MAX_BODY_BYTES": str(2**31),
            "GODEBUG": instructions,
        }
        with run_process([binary], port, settings) as server:
            yield server


def wait_until_ready(server: Server) -> None:
    for _ in range(200):
        try:
            server.send_json("GET", "/v1/jobs")
            return
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise RuntimeError("the server did not start")
