"""Short fingerprints of text, bytes and files."""

import os
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from xxhash import xxh3_128, xxh3_128_hexdigest

import pyplyne

_BLOCK = 1 << 22  # large, as a thread that hashes waits for the interpreter after each


def digest(*parts: object) -> str:
    """Of parts whose repr says all there is to say of them."""
    return xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))


def digest_bytes(data: bytes) -> str:
    return xxh3_128_hexdigest(data)


def digest_file(path: str) -> str:
    hasher, block = xxh3_128(), bytearray(min(_BLOCK, os.path.getsize(path) + 4096))
    with open(path, "rb", buffering=0) as file:
        while size := file.readinto(block):
            hasher.update(memoryview(block)[:size])
    return hasher.hexdigest()


def sealed(data: bytes) -> bytes:
    """With a checksum in front, so that damage can't pass for data."""
    return xxh3_128(data).digest() + data


def unsealed(data: bytes) -> bytes | None:
    return data[16:] if xxh3_128(data[16:]).digest() == data[:16] else None


def digest_tree(path: str, of_file: Callable[[str], str] = digest_file) -> str:
    """Of a file, or of a folder and everything in it, wherever it is."""
    if not os.path.isdir(path):
        return of_file(path)
    files = sorted(os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return digest([(file[len(path) :], of_file(file)) for file in files])


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


@cache
def software() -> str:
    """Of our own code, and of Python's and Polars' versions. Asking Polars would mean loading it."""
    hasher = xxh3_128()
    for folder, folders, files in os.walk(os.path.dirname(pyplyne.__file__)):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(files):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                hasher.update(name.encode() + file.readall())
    polars = find_spec("polars")
    installed = os.listdir(os.path.dirname(os.path.dirname(polars.origin))) if polars and polars.origin else []
    return digest(sys.version, hasher.hexdigest(), sorted(name for name in installed if name.startswith("polars-")))
