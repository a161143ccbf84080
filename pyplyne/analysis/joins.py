"""The columns of two tables that are joined."""

import ast
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from pyplyne.analysis import operations
from pyplyne.analysis.arguments import TableCall
from pyplyne.analysis.namespace import ColumnNamespace
from pyplyne.analysis.values import UNKNOWN, Inferred, KnownTable, as_data, as_value, stored
from pyplyne.catalogue import Mode, columns


class _Key(NamedTuple):
    left: Any  # a name, where that is known
    right: Any
    left_code: ast.expr
    right_code: ast.expr
    symbol: Any = "=="


def _keys(call: TableCall, code: ast.expr) -> Iterator[_Key]:
    if isinstance(code, ast.List):
        for item in code.elts:
            if isinstance(item, ast.Tuple) and len(item.elts) in (2, 3):
                left, *symbol, right = (as_data(call.known(part)) for part in item.elts)
                yield _Key(left, right, item.elts[0], item.elts[-1], *symbol)
            else:
                yield from _keys(call, item)
    else:
        value = call.value(code)
        names = (call.namespace.selected(value.selects) or UNKNOWN) if value.selects else as_data(value)
        yield from (_Key(name, name, code, code) for name in (names if isinstance(names, list) else [names]))


def join(call: TableCall) -> KnownTable:
    others = call.tables()
    keys = [key for each in call.options.values() if each.mode is Mode.JOIN_KEYS for key in _keys(call, each.value)]
    how = call.option("how", "inner") if "how" in call.verb.options else "left"
    suffix = call.option("suffix")
    names_known = all(isinstance(key.left, str) and isinstance(key.right, str) for key in keys)
    if len(others) != 1 or not names_known or not isinstance(how, str) or bool(keys) == (how == "cross"):
        return call.unknown()
    ours, theirs = (
        ColumnNamespace(call.namespace.table, " in the left table"),
        ColumnNamespace(others[0], " in the right table"),
    )
    merged = _match_keys(call, keys, ours, theirs, how)
    if merged is None:
        return call.unknown()
    left, right = ours.finish(), theirs.finish()
    if how in ("semi", "anti"):
        return left
    if not (suffix is None or isinstance(suffix, str)):
        return call.unknown()
    clashes = [name for name in right.columns if name in left.columns and name not in merged]
    if clashes and suffix is None and not right.doubtful:
        call.frame.report(columns.on_both_sides(clashes), call.code)
        return call.unknown()
    result = {**left.columns, **merged}
    for name, value in right.columns.items():
        if name in clashes:
            result.setdefault(name + (suffix or ""), value)
        elif name not in merged:
            # With a suffix, this name may belong to a column of the left table that we don't know of.
            result[name] = value if left.complete or suffix is None else value._replace(guessed=True)
    rest = left.rest | right.rest
    if left.rest and right.rest:
        rest = frozenset(origin._replace(certain=False) for origin in rest)
    elif suffix is not None and not (left.complete and right.complete):
        rest |= as_value(right).origins
    return KnownTable(result, left.complete and right.complete, rest, left.doubtful or right.doubtful)


def _match_keys(
    call: TableCall, keys: list[_Key], ours: ColumnNamespace, theirs: ColumnNamespace, how: str
) -> dict[str, Inferred] | None:
    """The keys that the two tables share, each of which becomes one column. None if a key is missing."""
    merged = {}
    on_left, on_right = call.frame._replace(namespace=ours), call.frame._replace(namespace=theirs)
    for a, b, a_code, b_code, symbol in keys:
        if symbol in columns.MIRRORED:
            # Where a table has columns that we don't know of, it may be meant either way round.
            is_known = ours.table.complete and theirs.table.complete
            if not (is_known or (a in ours.visible and b in theirs.visible)):
                continue
            if columns.facing_left(a, symbol, b, ours.visible, theirs.visible)[1] != symbol:
                a, symbol, b, a_code, b_code = b, columns.MIRRORED[symbol], a, b_code, a_code
        swapped = not columns.spelling_of(a, ours.visible) and a in theirs.visible and b in ours.visible
        if swapped and ours.table.complete:
            call.frame.report(columns.swapped_keys(a, b), a_code)
            return None
        left = on_left.column(a, a_code)
        pair = left, on_right.column(b, b_code) if left.name or a != b else left
        if not all(key.name is not None for key in pair):
            return None
        where = f"the key `{a}`" if (a, symbol) == (b, "==") else f"`{a} {symbol} {b}`"
        both = call.frame.guarded(b_code, partial(operations.either, pair, where), *pair)
        if (a, symbol) == (b, "=="):
            origins = {"left": pair[0], "right": pair[1]}.get(how, both).origins
            merged[a] = stored(both._replace(origins=origins))
    return merged
