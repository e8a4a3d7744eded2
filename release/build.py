#!/usr/bin/env python3
"""Build the release archives, the Python client's wheel, and their checksums. Needs Go, Git and flit_core."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
SERVER_PACKAGE = "./cmd/server"
TARGETS = [f"{system}/{processor}" for system in ("linux", "darwin", "windows") for processor in ("amd64", "arm64")]
PACKAGED_PATHS = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "api/openapi.yaml", "examples", ":!*.go"]
LICENSE_PREFIXES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "PATENTS")


def run_command(*arguments: str | Path, directory: Path = REPOSITORY, **variables: str) -> list[str]:
    """Run a command with additional environment variables, and return the lines of its output."""
    return subprocess.check_output(arguments, cwd=directory, env=os.environ | variables, text=True).splitlines()


def copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def copy_licenses(destination: Path, go_variables: dict[str, str]) -> None:
    """Copy the license files of Go and of each module that the binary links."""
    template = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
    modules = run_command("go", "list", "-deps", "-f", template, SERVER_PACKAGE, directory=REPOSITORY, **go_variables)
    for line in {*modules, "go " + run_command("go", "env", "GOROOT")[0]}:
        module_path, module_directory = line.split(" ", 1)
        for path in Path(module_directory).iterdir():
            if path.is_file() and path.name.upper().startswith(LICENSE_PREFIXES):
                copy_file(path, destination / module_path / path.name)


def build_archive(target: str, version: str, output_directory: Path) -> None:
    system, processor = target.split("/")
    name = f"latentd_{version}_{system}_{processor}"
    binary_name, archive_format = ("latentd.exe", "zip") if system == "windows" else ("latentd", "gztar")
    go_variables = {"GOOS": system, "GOARCH": processor, "CGO_ENABLED": "0"}
    with tempfile.TemporaryDirectory() as staging_directory:
        root = Path(staging_directory, name)
        for path in run_command("git", "ls-files", "--", *PACKAGED_PATHS):
            copy_file(REPOSITORY / path, root / path)
        command = [
            "go",
            "build",
            "-buildvcs=true",
            "-trimpath",
            "-ldflags=-s",
            "-o",
            str(root / binary_name),
            SERVER_PACKAGE,
        ]
        run_command(*command, directory=REPOSITORY, **go_variables)
        copy_licenses(root / "licenses", go_variables)
        shutil.make_archive(str(output_directory / name), archive_format, staging_directory, name)


def build_wheel(output_directory: Path) -> None:
    client_directory = REPOSITORY / "clients/python"
    run_command(sys.executable, "-m", "flit_core.wheel", "--outdir", output_directory, directory=client_directory)
    for wheel in output_directory.glob("*.whl"):
        wheel.chmod(0o644)  # flit_core renames a temporary file, which only its owner can read


def write_checksums(output_directory: Path) -> None:
    paths = sorted(output_directory.iterdir())
    checksums = "".join(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in paths)
    (output_directory / "SHA256SUMS").write_text(checksums, newline="\n")
    print(checksums, end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=TARGETS, help="may be repeated; the default is all")
    parser.add_argument("--output-directory", type=Path, help="a new or empty directory; the default is dist/VERSION")
    arguments = parser.parse_args()
    version = run_command("git", "describe", "--tags", "--always", "--dirty")[0]
    output_directory = (arguments.output_directory or REPOSITORY / "dist" / version).resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    if any(output_directory.iterdir()):
        parser.error(f"{output_directory} is not empty: remove it, or set --output-directory")
    build_wheel(output_directory)  # first, so that a missing flit_core fails before the slow steps
    for target in arguments.target or TARGETS:
        print(f"building {target}", file=sys.stderr)
        build_archive(target, version, output_directory)
    write_checksums(output_directory)


if __name__ == "__main__":
    main()
