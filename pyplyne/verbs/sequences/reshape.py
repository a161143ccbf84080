"""The verbs that give records other fields. They make new dicts, whatever kind of record they are given."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.verbs.sequences.fields import ABSENT, Rows
from pyplyne.verbs.sequences.loops import picker
from pyplyne.verbs.sequences.records import apply

MAX_UNROLLED = 100


def set_fields(items: Any, *pairs: tuple[str, Any], pending: bool = False) -> list[dict[Any, Any]] | Rows:
    """With `pending`, the next verb is `keep_fields`, which can do without whole copies of the rows."""
    rows = Rows(items)
    rows.records("set_fields")
    for position, (name, callback) in enumerate(pairs, 1):
        values = apply(callback, rows, "set_fields")
        if position < len(pairs) and rows.has(name):
            rows.overwritten.add(name)
        rows.added[name] = values
    rows.overwritten.clear()
    return rows if pending else rows.merged("set_fields")


def drop_fields(items: Any, *fields: Any) -> list[dict[Any, Any]]:
    rows = Rows(items)
    copies = rows.merged("drop_fields")
    for name in _names(fields, "drop_fields"):
        rows.warn_if_absent(name)
        for row in copies:
            row.pop(name, None)
    return copies


def keep_fields(items: Any, *fields: Any) -> list[dict[Any, Any]]:
    rows = items if isinstance(items, Rows) else Rows(items)
    names = list(dict.fromkeys(_names(fields, "keep_fields")))
    if rows.all_dicts and len(names) <= MAX_UNROLLED:
        pick: Callable[..., list[dict[Any, Any]]] = picker(tuple(name in rows.added for name in names))
        try:
            return pick(rows.items, *names, *(rows.added[name] for name in names if name in rows.added))
        except KeyError:
            pass
    kept: list[dict[Any, Any]] = [{} for _ in rows.records("keep_fields")]
    for name in names:
        rows.warn_if_absent(name)
        for row, value in zip(kept, rows.column(name, ABSENT), strict=True):
            if value is not ABSENT:
                row[name] = value
    return kept


def _names(fields: Iterable[Any], verb: str) -> Iterator[Any]:
    for field in fields:
        if isinstance(field, list | tuple | set):
            yield from _names(field, verb)
        elif isinstance(field, str | int):
            yield field
        else:
            raise with_hint(TypeError(f"{verb} takes fields' names, not {field!r}"), f'write {verb}(a, "b", *names)')
