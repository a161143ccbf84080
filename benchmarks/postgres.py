"""A PostgreSQL server on loopback, for benchmarks and tests."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path


def find_initdb() -> str | None:
    return next(iter(sorted(glob("/usr/lib/postgresql/*/bin/initdb"))[-1:]), shutil.which("initdb"))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def server(password: str = "bench") -> Iterator[str]:
    """Gives its URI."""
    if not (initdb := find_initdb()):
        raise FileNotFoundError("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    folder, port = Path(tempfile.mkdtemp(prefix="pyplyne-postgres-")), free_port()
    (folder / "password").write_text(password)
    if user:
        shutil.chown(folder, user)

    def call(program: str, *arguments: str | Path, check: bool = True) -> None:
        command = [Path(initdb).with_name(program), "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=check, capture_output=True)

    try:
        call("initdb", "-U", "tester", "-A", "password", "--pwfile", folder / "password", "-E", "UTF8", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        call("pg_ctl", "start", "--wait", "-l", folder / "log", "-o", settings)
        yield f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"
    finally:
        call("pg_ctl", "stop", "-m", "immediate", check=False)
        shutil.rmtree(folder)
