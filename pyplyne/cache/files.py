"""Writes the cache's own files: whole or not at all, and never as a reason to fail."""

import os
from contextlib import suppress


def staging_name(path: str) -> str:
    return f"{path}.{os.getpid()}-{os.urandom(4).hex()}.tmp"


def write_quietly(path: str, data: bytes) -> bool:
    staging = staging_name(path)
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(staging, "wb") as file:
            file.write(data)
        os.replace(staging, path)
    except OSError:
        remove_quietly(staging)
        return False
    return True


def read_quietly(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def remove_quietly(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
