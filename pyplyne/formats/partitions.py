"""The columns that `key=value` folders give to the files below them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import polars as pl

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def partition_texts(path: object, files: Sequence[str], wanted: bool | None) -> dict[str, list[str | None]]:
    """For each key, its text for every file. Folders that the path itself names count only if they are `wanted`."""
    if wanted is False or not any("=" in file for file in files):
        return {}
    roots = [] if wanted else path if isinstance(path, list | tuple) else [path]
    named = set.intersection(*(set(_parts(str(root))) for root in roots)) if roots else set()
    pairs = ((part.split("=", 1) for part in _parts(file)[:-1] if "=" in part and part not in named) for file in files)
    folders = [{unquote(key): text for key, text in own if key} for own in pairs]
    return {
        key: [None if own.get(key, NULL_PARTITION) == NULL_PARTITION else unquote(own[key]) for own in folders]
        for key in dict.fromkeys(key for own in folders for key in own)
    }


def _parts(path: str) -> list[str]:
    return path.replace(os.sep, "/").split("/")


def partition_values(key: str, texts: Sequence[str | None], types: Mapping[str, Any]) -> pl.Series:
    """Typed as cells are, unless that would merge two folders or respell a number, as with `v=1.1` and `v=1.10`."""
    from pyplyne.formats.cells.readings import typed_texts

    written, values = pl.Series(texts, dtype=pl.String), typed_texts(texts, types.get(key))
    if key in types:
        return values
    respelled = values.dtype.is_numeric() and any(
        text is not None and text not in (str(value), str(value).removesuffix(".0"))
        for text, value in zip(texts, values, strict=True)
    )
    return written if respelled or values.n_unique() < written.n_unique() else values
