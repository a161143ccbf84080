"""Short fingerprints of text, bytes and our own code."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec

from xxhash import xxh3_128, xxh3_128_hexdigest

import pyplyne
from pyplyne.stores.versions import digest as digest

Digester = Callable[[object], str | None]  # None for a value that can't be compared


def digest_bytes(data: bytes) -> str:
    return xxh3_128_hexdigest(data)


def sealed(data: bytes) -> bytes:
    """With a checksum in front, so that damage can't pass for data."""
    return xxh3_128(data).digest() + data


def unsealed(data: bytes) -> bytes | None:
    return data[16:] if xxh3_128(data[16:]).digest() == data[:16] else None


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


@cache
def software() -> str:
    """Of our own code, and of Python's and Polars' versions. Asking Polars would mean loading it."""
    hasher = xxh3_128()
    for name, path in _files_in(os.path.dirname(pyplyne.__file__)):
        hasher.update(name.encode())
        file = os.open(path, os.O_RDONLY)  # `open` takes twice as long
        while block := os.read(file, 1 << 16):
            hasher.update(block)
        os.close(file)
    polars = find_spec("polars")
    installed = os.listdir(os.path.dirname(os.path.dirname(polars.origin))) if polars and polars.origin else []
    return digest(sys.version, hasher.hexdigest(), sorted(name for name in installed if name.startswith("polars-")))


def _files_in(folder: str) -> Iterator[tuple[str, str]]:
    for name, path, is_folder in sorted((entry.name, entry.path, entry.is_dir()) for entry in os.scandir(folder)):
        if not is_folder:
            yield name, path
        elif name != "__pycache__":
            yield from _files_in(path)
