"""Short fingerprints of text, bytes and files."""

import os
from functools import cache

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


@cache
def software() -> str:
    """Changes whenever Python, PyPlyne or Polars does. It goes by files, as asking Polars would mean loading it."""
    import sys
    from importlib.util import find_spec

    stamps = []
    for folder, folders, files in os.walk(os.path.dirname(pyplyne.__file__)):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        stamps += [(name, _stamp(os.path.join(folder, name))) for name in sorted(files)]
    polars = find_spec("polars")
    return digest(sys.version, pyplyne.__version__, stamps, polars and polars.origin and _stamp(polars.origin))


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
