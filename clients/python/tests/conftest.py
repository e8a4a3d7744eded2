import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from server_process import REPOSITORY, run_server

import latentd

API_KEY = "key-of-the-client-tests"


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    """The URL of a server that is built from the checkout, unless $LATENTD_TEST_BINARY names one."""
    directory = tmp_path_factory.mktemp("server")
    binary = Path(os.environ.get("LATENTD_TEST_BINARY", directory / "latentd")).resolve()
    if "LATENTD_TEST_BINARY" not in os.environ:
        subprocess.run(["go", "build", "-ldflags=-s", "-o", binary, "./cmd/server"], cwd=REPOSITORY, check=True)
    with run_server(binary, directory, LATENTD_API_KEYS=API_KEY) as url:
        yield url


@pytest.fixture
def client(server_url, monkeypatch):
    monkeypatch.setenv("LATENTD_URL", server_url)
    monkeypatch.setenv("LATENTD_API_KEY", API_KEY)
    with latentd.Client() as client:
        yield client


@pytest.fixture
def pump():
    return pd.read_csv(REPOSITORY / "examples/pump.csv", index_col=0, parse_dates=True, float_precision="round_trip")
