"""Runs a latentd binary, and reads the documented examples to run against it."""

import contextlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

REPOSITORY = Path(__file__).parents[3]
STARTUP_TIMEOUT_SECONDS = 60


@contextlib.contextmanager
def run_server(binary: Path, directory: Path, **settings: str) -> Iterator[str]:
    """Start binary in directory on a free loopback port, and yield its URL."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LATENTD_")}
    environment |= {"LATENTD_ADDR": "127.0.0.1:0", "LATENTD_LOG_FORMAT": "json", **settings}
    log_path = directory / "server.log"
    with log_path.open("wb") as log, subprocess.Popen([binary], cwd=directory, env=environment, stderr=log) as process:
        try:
            yield wait_for_url(process, log_path)
        finally:
            process.kill()


def wait_for_url(process: subprocess.Popen[bytes], log_path: Path) -> str:
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        for line in log_path.read_text().split("\n")[:-1]:
            record = json.loads(line) if line.startswith("{") else {}
            if record.get("msg") == "listening":
                return record["url"]
        time.sleep(0.02)
    raise RuntimeError(f"the server did not start: {log_path.read_text()}")


def extract_code_blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())
