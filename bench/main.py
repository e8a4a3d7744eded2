"""Runs the named suites, or all of them, and prints their tables as Markdown."""

import argparse
import importlib
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from sklearn.exceptions import ConvergenceWarning

import server


def main() -> None:
    suites: dict[str, Callable[[], None]] = {}
    for file in sorted(Path(__file__).parent.glob("suite_*.py")):
        suites |= importlib.import_module(file.stem).SUITES
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=suites)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIRECTORY",
        help="the directory of public data; without it, suites that need it are skipped",
    )
    arguments = parser.parse_args()
    server.public_data_directory = arguments.data
    warnings.simplefilter("ignore", ConvergenceWarning)  # iterations are counted on purpose
    torch.set_default_dtype(torch.float64)
    for name in arguments.suites or suites:
        suites[name]()


if __name__ == "__main__":
    main()
