"""A temporary PostgreSQL server with default durability, on a Unix socket."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def find_program_directory() -> Path | None:
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def serve_postgres(programs: Path) -> Iterator[str]:
    """Yields the URL of an empty database."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:  # /tmp may be in memory
        if user:
            shutil.chown(directory, user)
        initdb: list[str | Path] = [programs / "initdb", "--no-sync", "--auth=trust", "-U", "latentd", "-EUTF8", "data"]
        subprocess.run(initdb, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)
        command: list[str | Path] = [programs / "postgres", "-D", "data", "-k", directory, "-h", ""]
        process = subprocess.Popen(command, cwd=directory, user=user, stderr=subprocess.DEVNULL)
        try:
            while subprocess.run([programs / "pg_isready", "-q", "-h", directory], check=False).returncode:
                if process.poll() is not None:
                    raise RuntimeError(f"postgres exited with {process.returncode}")
                time.sleep(0.1)
            yield f"postgres://latentd@/postgres?host={directory}"
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
