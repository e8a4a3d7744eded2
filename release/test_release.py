"""Installs a release for the host as a user would, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from server_process import REPOSITORY, extract_code_blocks, run_server


def run_command(*arguments, directory=REPOSITORY, **variables):
    return subprocess.check_output(arguments, cwd=directory, env=os.environ | variables, text=True)


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    host_target = "/".join(run_command("go", "env", "GOHOSTOS", "GOHOSTARCH").split())
    run_command(sys.executable, "release/build.py", "--target", host_target, "--output-directory", directory)
    return directory


@pytest.fixture
def unpacked_directory(output_directory, tmp_path):
    (archive,) = output_directory.glob("latentd_*")
    shutil.unpack_archive(archive, tmp_path / "unpacked", filter="data")
    (directory,) = (tmp_path / "unpacked").iterdir()
    return directory


def assert_readme_example_runs(directory: Path):
    blocks = [block for block in extract_code_blocks(directory / "README.md", "sh") if "curl " in block]
    prelude = "set -euo pipefail\ncurl() { command curl --disable --silent --fail-with-body --noproxy '*' \"$@\"; }\n"
    with run_server(directory / "latentd", directory) as url:
        script = prelude + "\n".join(blocks).replace("localhost:8080", url.removeprefix("http://"))
        output = run_command("bash", "-c", script, directory=directory)
    assert '"status":"succeeded"' in output
    assert re.search(r'"cause":"stuck"', output)


def test_checksums_cover_archive_and_wheel(output_directory):
    report = run_command("sha256sum", "--check", "SHA256SUMS", directory=output_directory)
    assert re.fullmatch(r"latentd-\S+\.whl: OK\nlatentd_\S+\.tar\.gz: OK\n", report)


def test_archive_runs_readme_example(unpacked_directory):
    assert_readme_example_runs(unpacked_directory)
    assert re.match(r"latentd v\d", run_command(unpacked_directory / "latentd", "--version"))
    assert (unpacked_directory / "licenses/gonum.org/v1/gonum/LICENSE").is_file()


def test_build_from_git_url_runs_readme_example(tmp_path):
    run_command("git", "clone", "--quiet", "--depth=1", REPOSITORY.as_uri(), tmp_path)
    command = ["go", "build", "-trimpath", "-ldflags=-s", "-o", "latentd", "./cmd/server"]
    run_command(*command, directory=tmp_path, CGO_ENABLED="0")
    assert_readme_example_runs(tmp_path)


def test_wheel_installs_and_calls_archived_server(output_directory, unpacked_directory, tmp_path):
    # The dependencies come from this interpreter, and pip checks them against the wheel's requirements.
    run_command(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run_command(python, "-m", "pip", "install", "--no-index", *output_directory.glob("*.whl"))
    (package_directory,) = tmp_path.glob("venv/lib/python*/site-packages/latentd/")
    assert (package_directory / "py.typed").is_file()
    script = """
import json, pathlib, latentd
client = latentd.Client()
fit = client.fit("gmm", pathlib.Path("examples/pump.csv"))
readings = {"pressure": [2.9, 2.9], "temperature": [78.7, 200], "vibration": [2.6, 2.6]}
print(json.dumps(client.score(fit, readings)["anomaly"].tolist()))
"""
    with run_server(unpacked_directory / "latentd", unpacked_directory) as url:
        output = run_command(python, "-I", "-c", script, directory=unpacked_directory, LATENTD_URL=url)
    assert json.loads(output) == [False, True]
