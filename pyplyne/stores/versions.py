"""Whether a local file has changed: quickly by its stamp, or for certain by a digest of its bytes."""

import os
import time
from collections.abc import Callable, Mapping

from xxhash import xxh3_128, xxh3_128_hexdigest

Stamp = tuple[int, int, int, int]  # size, times of last write and of last change, inode

_BLOCK = 1 << 22  # large, as a thread that hashes waits for the interpreter after each


def stamp_of(path: str) -> Stamp:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_settled(stamp: Stamp) -> bool:
    """Whether the file is old enough that any further change must alter its stamp."""
    # Some file systems count in whole seconds, or in twos.
    resolution = 3_000_000_000 if stamp[2] % 1_000_000_000 == 0 else 50_000_000
    return time.time_ns() - max(stamp[1:3]) > resolution


def digest(*parts: object) -> str:
    """Of parts whose repr says all there is to say of them."""
    return xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))


def digest_file(path: str) -> str:
    hasher, block = xxh3_128(), bytearray(min(_BLOCK, os.path.getsize(path) + 4096))
    with open(path, "rb", buffering=0) as file:
        while size := file.readinto(block):
            hasher.update(memoryview(block)[:size])
    return hasher.hexdigest()


def digest_tree(path: str, of_file: Callable[[str], str] = digest_file) -> str:
    """Of a file, or of a folder and everything in it, wherever it is."""
    if not os.path.isdir(path):
        return of_file(path)
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    start = len(os.path.join(path, ""))
    return digest_listing({file[start:]: of_file(file) for file in files})


def digest_listing(files: Mapping[str, str]) -> str:
    """`digest_tree`, given the digest of each file by its name within the folder."""
    return digest(sorted((os.sep + name.replace("/", os.sep), own) for name, own in files.items()))
