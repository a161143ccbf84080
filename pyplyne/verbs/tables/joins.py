"""`join` and `join_asof`."""

from datetime import timedelta
from typing import Any, get_args

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions import names
from pyplyne.expressions.draft import is_formless, pick, project, renamed
from pyplyne.expressions.literals import plain_text
from pyplyne.plan.dtypes import coarse_type, common_type, converted
from pyplyne.plan.frames import as_table
from pyplyne.plan.operations import (
    Aggregate,
    Data,
    Filter,
    Guard,
    Head,
    Join,
    JoinKind,
    Measure,
    Opaque,
    column,
)
from pyplyne.plan.table import Table, refuse_grouping
from pyplyne.verbs.tables.arguments import one_of, refuse_repeats
from pyplyne.verbs.tables.checks import SHOWN_ROWS, show_rows
from pyplyne.verbs.tables.decorator import table_verb

Pairs = list[tuple[str, str]]
_ROWS = "__rows"


def other_table(value: object) -> Table:
    table = as_table(value)
    refuse_grouping(table)
    return table


class Sides:
    """Two tables made ready to join: their keys have equal types, and only merged keys share a name."""

    def __init__(self, left: Table, right: Table, pairs: Pairs, suffix: Any, keeps_right: bool = True) -> None:
        left, right = _with_keys(left, [a for a, _ in pairs]), _with_keys(right, [b for _, b in pairs])
        _check_sides(left, right, pairs)
        ours = _spelt_as([a for a, _ in pairs], left, " in the left table")
        theirs = _spelt_as([b for _, b in pairs], right, " in the right table")
        self.left, self.right = renamed(left, ours), renamed(right, theirs)
        merged = {a for a, b in pairs if a == b}
        new_names = _right_names(list(ours), list(theirs), merged, suffix) if keeps_right else {}
        self.columns = list(dict.fromkeys([*ours, *new_names.values()]))

        left_columns = {name: column(name) for name in ours}
        right_columns = {new: column(name) for name, new in new_names.items()}
        self.keys: Pairs = []
        for position, (a, b) in enumerate(pairs):
            ours_type, theirs_type = self.left.schema[a], self.right.schema[b]
            dtype = common_type((ours_type, theirs_type), f"the key `{a}`" if a == b else f"`{a} == {b}`")
            # A key that stays in the result keeps its type, unless it is merged with the other.
            shared, spare = keeps_right and a == b, f"__key{position}"
            key = (
                a if shared or ours_type == dtype else f"{spare}_left",
                new_names[b] if keeps_right and (shared or theirs_type == dtype) else f"{spare}_right",
            )
            left_columns[key[0]] = converted(column(a), ours_type, dtype)
            right_columns[key[1]] = converted(column(b), theirs_type, dtype)
            self.keys.append(key)
        self.inputs = project(self.left, left_columns), project(self.right, right_columns)


def _with_keys(table: Table, keys: list[str]) -> Table:
    return Table(Data(pl.DataFrame(schema=dict.fromkeys(keys, pl.Null)))) if is_formless(table) else table


def _check_sides(left: Table, right: Table, pairs: Pairs) -> None:
    for a, b in pairs:
        if a not in left.schema and a in right.schema and b in left.schema and a.casefold() != b.casefold():
            raise rules.swapped_keys(a, b, names.ColumnNotFoundError)


def _spelt_as(keys: list[str], table: Table, where: str) -> dict[str, str]:
    spelling = {names.resolve(key, table.schema, where): key for key in keys}
    return {spelling.get(name, name): name for name in table.schema}


def _right_names(left: list[str], right: list[str], merged: set[str], suffix: Any) -> dict[str, str]:
    taken = set(left) - merged
    clashes = [name for name in right if name in taken]
    if clashes and suffix is None:
        raise rules.on_both_sides(clashes)
    new_names = {name: name + plain_text(suffix, "suffix=") if name in clashes else name for name in right}
    refuse_repeats([*left, *(new for name, new in new_names.items() if name not in merged)], "join")
    return new_names


def _pairs(keys: Any) -> Pairs:
    items = [] if keys is None else [keys] if isinstance(keys, str) else list(keys)
    pairs = [item if isinstance(item, tuple) else (item, item) for item in items]
    return list(dict.fromkeys((plain_text(a, "a key's name"), plain_text(b, "a key's name")) for a, b in pairs))


@table_verb
def join(
    table: Table, other: Any, on: Any = None, how: Any = "inner", validate: Any = None, suffix: Any = None
) -> Table:
    right, pairs = other_table(other), _pairs(on)
    if how == "outer":
        raise with_hint(ValueError('there is no how="outer"'), 'write how="full", or "left" or "right"')
    one_of(how, get_args(JoinKind), "how")
    if how == "cross" and (pairs or validate):
        raise TypeError("a cross join pairs all rows, so it takes no on= or validate=")
    if how != "cross" and not pairs:
        shared = next((name for name in table.schema if name in right.schema), "id")
        raise with_hint(TypeError("join needs its keys"), f"add on={shared}, or on = a == b where the names differ")
    sides = Sides(table, right, pairs, suffix, keeps_right=how not in ("semi", "anti"))
    if is_formless(table) and how not in ("right", "full"):
        return table
    if is_formless(right) and how in ("inner", "right", "cross"):
        return right
    step = Join(tuple(a for a, _ in sides.keys), tuple(b for _, b in sides.keys), how)
    joined = pick(Table(step, *sides.inputs), sides.columns)
    if validate is not None:
        one_of(validate, ("1:1", "m:1", "1:m", "m:m"), "validate")
        if validate[0] == "1":
            joined = _guard_unique(joined, sides.left, [a for a, _ in pairs], "left", validate)
        if validate[-1] == "1":
            joined = _guard_unique(joined, sides.right, [b for _, b in pairs], "right", validate)
    return joined


def _guard_unique(result: Table, side: Table, keys: list[str], which: str, rule: str) -> Table:
    keys = list(dict.fromkeys(keys))
    counts = Table(Aggregate(tuple(keys), {_ROWS: Measure("rows", pl.len())}), side)
    repeated = pl.all_horizontal(column(_ROWS) > 1, *(column(key).is_not_null() for key in keys))

    def judge(found: pl.DataFrame) -> None:
        if found.height:
            rows = show_rows(found.rename({_ROWS: "(rows)"}))
            error = ValueError(f'validate="{rule}" failed: the {which} table has a duplicated key\n{rows}')
            raise with_hint(error, f"keep one row for each key with distinct({', '.join(keys)})")

    return Table(Guard(judge), result, Table(Head(SHOWN_ROWS), Table(Filter(repeated), counts)))


@table_verb
def join_asof(
    table: Table,
    other: Any,
    on: Any = None,
    by: Any = None,
    direction: Any = "backward",
    tolerance: Any = None,
    suffix: Any = None,
) -> Table:
    one_of(direction, ("backward", "forward", "nearest"), "direction")
    if len(_pairs(on)) != 1:
        raise with_hint(TypeError("join_asof needs exactly one on= key"), "keys that must be equal go in by=")
    sides = Sides(table, other_table(other), _pairs(on) + _pairs(by), suffix)
    if is_formless(table):
        return table
    (left_key, right_key), *groups = sides.keys
    kind = coarse_type(sides.inputs[0].schema[left_key])
    if kind not in (*types.NUMBERS, *types.MOMENTS, "time", "duration"):
        error = TypeError(f"join_asof needs a number or a date for on=, not {types.describe(kind)}")
        raise with_hint(error, types.PARSE_DATE if kind == "str" else None)
    if tolerance is not None and not isinstance(tolerance, int | float if kind in types.NUMBERS else timedelta):
        raise TypeError(f"tolerance= must be {'a number' if kind in types.NUMBERS else 'a duration, such as days(1)'}")

    def match(left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
        # The keys are copied, since Polars drops the right table's.
        copies = [f"__match{position}" for position in range(len(sides.keys))]
        left = left.with_row_index(_ROWS).with_columns(
            column(a).alias(c) for (a, _), c in zip(sides.keys, copies, strict=True)
        )
        right = right.with_columns(column(b).alias(c) for (_, b), c in zip(sides.keys, copies, strict=True))
        if kind == "float":  # NaN is neither before nor after anything
            left, right = (side.with_columns(column(copies[0]).fill_nan(None)) for side in (left, right))
        right = right.drop_nulls(copies).drop(a for a, b in sides.keys if a == b)
        joined = left.sort(copies[0]).join_asof(
            right.sort(copies[0], maintain_order=True),
            on=copies[0],
            by=copies[1:] or None,
            strategy=direction,
            tolerance=tolerance,
            check_sortedness=False,
        )
        return joined.sort(_ROWS).select(map(column, sides.columns))

    label = f"join_asof({left_key!r}, {right_key!r}, {groups}, {direction}, {tolerance!r}, {sides.columns})"
    return Table(Opaque(label, match, copies={name: [name] for name in sides.columns}), *sides.inputs)
