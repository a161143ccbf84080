"""What has been found out about a file is kept, so that an unchanged file isn't examined twice."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from pyplyne.stores.versions import is_settled, stamp_of

T = TypeVar("T")
Store = Callable[[str, str, Callable[[], Any]], Any]

VERSION = 4  # of the findings' format and of the rules behind them
_MOST_ENTRIES = 8192
_FEW_FILES = 8
_memo: dict[tuple[object, ...], Any] = {}


def fingerprint(file: str) -> tuple[object, ...] | None:
    """Changes whenever the file does. None if it was changed so lately that a further change could go unseen."""
    stamp = stamp_of(file)
    return (file, *stamp) if is_settled(stamp) else None


def in_memory(file: str, recipe: str, compute: Callable[[], T]) -> T:
    before = fingerprint(file)
    key = before, recipe
    found: T | None = _memo.get(key)
    if found is None:
        found = compute()
        if before and before == fingerprint(file):
            if len(_memo) >= _MOST_ENTRIES:
                _memo.clear()
            _memo[key] = found
    return found


def compute_afresh(file: str, recipe: str, compute: Callable[[], T]) -> T:
    return compute()


store: ContextVar[Store] = ContextVar("findings", default=compute_afresh)


def remembered(file: str, recipe: str, compute: Callable[[], T]) -> T:
    """`compute` gives small JSON data that depends only on the file's contents and the recipe. Don't change it."""
    recipe = f"{VERSION}:{recipe}"
    found: T = in_memory(file, recipe, lambda: store.get()(file, recipe, compute))
    return found


def compute_each(files: Sequence[str], recipe: str, compute: Callable[[int], T]) -> list[T]:
    return list(map(compute, range(len(files))))


store_of_many: ContextVar[Callable[..., list[Any]]] = ContextVar("findings of many", default=compute_each)


def remembered_of_each(files: Sequence[str], recipe: str, compute: Callable[[int], T]) -> list[T]:
    """As `remembered`, in one entry for a glob's thousands of files. `compute` is given a position."""
    return (store_of_many.get() if len(files) > _FEW_FILES else compute_each)(files, f"{VERSION}:{recipe}", compute)


class _Unknown(Exception):
    pass


def is_remembered(file: str, recipe: str) -> bool:
    def refuse() -> None:
        raise _Unknown

    try:
        remembered(file, recipe, refuse)
    except _Unknown:
        return False
    return True
