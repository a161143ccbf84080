"""Names for `key=value` folders that stay apart on every system. Readers undo the `%XX` escapes."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import quote, unquote

import polars as pl
from polars.io.partition import FileProviderArgs

from pyplyne.diagnostics import with_hint
from pyplyne.formats.partitions import NULL_PARTITION
from pyplyne.stores.staging import files_under
from pyplyne.stores.versions import digest

_CAPITAL = re.compile("%(?:4[1-9A-F]|5[0-9A])")
_SAFE_IN_VALUES = "!#$&'()+,;@[]^`{}"
# What a folder's name can't hold, and what would make it hidden, a lock file or one of Windows' devices.
_UNSAFE_IN_KEYS = re.compile(r'[\x00-\x1f%=/\\:*?"<>|]|^[.~]|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *\.).', re.IGNORECASE)


def partitioned(folder: str, keys: list[str], schema: pl.Schema) -> pl.PartitionBy:
    """Each partition is written apart from the others, until `arrange_partitions`."""
    for key in keys:
        if schema[key].is_nested() or schema[key] in (pl.Duration, pl.Object):
            error = TypeError(f"the column {key} is {schema[key]}, which can't name a folder")
            raise with_hint(error, "make a key of text, numbers or dates with mutate")
    return pl.PartitionBy(folder, key=keys, include_key=True, file_path_provider=_first_path)


def arrange_partitions(folder: str, kept: Mapping[str, str] = {}) -> None:
    """Where names differ only in case, which macOS and Windows ignore, their capitals are escaped.

    `kept` has the name and path of each file to bring along from an arranged folder.
    """
    paths = {file: file.split("/")[1:] for file in files_under(folder)}
    paths |= {name: [*partition_of(name), name.rpartition("/")[2]] for name in kept}
    spellings: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in paths.values():
        for depth, name in enumerate(parts):
            spellings[*parts[:depth], name.lower()].add(name)
    for file, parts in paths.items():
        clashes = (len(spellings[*parts[:depth], name.lower()]) > 1 for depth, name in enumerate(parts))
        names = [_without_capitals(name) if clash else name for name, clash in zip(parts, clashes, strict=True)]
        (link_or_copy if file in kept else os.renames)(kept.get(file) or f"{folder}/{file}", "/".join([folder, *names]))


def partition_of(name: str) -> tuple[str, ...]:
    """The folders of a file in an arranged folder, as they were named before that."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return tuple(f"{key}={_CAPITAL.sub(lambda found: unquote(found[0]), value)}" for key, _, value in pairs)


def link_or_copy(source: str, path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        os.link(source, path)
    except OSError:  # not every file system can
        shutil.copy2(source, path)


def _first_path(file: FileProviderArgs) -> str:
    names = [f"{_UNSAFE_IN_KEYS.sub(_escape, key.name)}={_value_name(key)}" for key in file.partition_keys]
    return "/".join([digest(names), *names, f"{file.index_in_partition:08x}.parquet"])


def _value_name(key: pl.Series) -> str:
    if key.dtype == pl.Time:  # a cast drops the fraction of a second
        key = key.dt.to_string("%T%.f")
    value = (key if key.dtype == pl.Binary else key.cast(pl.String)).item()
    if value is None:
        return NULL_PARTITION
    name = quote(value, _SAFE_IN_VALUES)
    return re.sub("^_" if name.upper() == NULL_PARTITION else r"\.$", _escape, name)  # Windows drops a last dot


def _without_capitals(name: str) -> str:
    key, _, value = name.partition("=")
    return f"{key}={re.sub('%..|[A-Z]', lambda found: found[0] if found[0][1:] else _escape(found), value)}"


def _escape(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"
