"""`join` and `join_asof`."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from math import inf
from typing import Any, get_args

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions import names
from pyplyne.expressions.draft import is_formless, pick, project, renamed
from pyplyne.expressions.file_text import refuse_unread_in
from pyplyne.expressions.literals import plain_text
from pyplyne.plan.dtypes import coarse_type, common_type, converted, kept_exactly, ordered_type, scale_of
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
    Project,
    column,
)
from pyplyne.plan.range_join import COMPARISONS, Inequality, RangeJoin
from pyplyne.plan.table import Table, refuse_grouping
from pyplyne.verbs.tables.arguments import listed, one_of, refuse_repeats
from pyplyne.verbs.tables.checks import SHOWN_ROWS, show_rows
from pyplyne.verbs.tables.decorator import table_verb

Pairs = list[tuple[str, str]]
_ROWS, _NUMBER = "__rows", "__number"


def other_table(value: object) -> Table:
    table = as_table(value)
    refuse_grouping(table)
    return table


class Sides:
    """Two tables made ready to join: their keys have equal types, and only merged keys share a name."""

    def __init__(
        self,
        left: Table,
        right: Table,
        pairs: Pairs,
        suffix: Any,
        keeps_right: bool = True,
        inequalities: Sequence[Inequality] = (),
    ) -> None:
        named = [*pairs, *((a, b) for a, _, b in inequalities)]
        left, right = _with_keys(left, [a for a, _ in named]), _with_keys(right, [b for _, b in named])
        _check_sides(left, right, pairs)
        ours = _spelt_as([a for a, _ in named], left, " in the left table")
        theirs = _spelt_as([b for _, b in named], right, " in the right table")
        self.left, self.right = renamed(left, ours), renamed(right, theirs)
        merged = {a for a, b in pairs if a == b}
        new_names = _right_names(list(ours), list(theirs), merged, suffix) if keeps_right else {}
        self.columns = list(dict.fromkeys([*ours, *new_names.values()]))
        self.merged = [name for name in ours if name in merged and keeps_right]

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
            left_columns[key[0]] = kept_exactly(column(a), ours_type, dtype)
            right_columns[key[1]] = kept_exactly(column(b), theirs_type, dtype)
            self.keys.append(key)
        self.inequalities: list[Inequality] = []
        compared: dict[object, str] = {}  # one name for both ends of a range, which makes it quicker to search
        for a, symbol, b in inequalities:
            ours_type, theirs_type = self.left.schema[a], self.right.schema[b]
            refuse_unread_in(self.left, a, a)
            refuse_unread_in(self.right, b, b)
            dtype = ordered_type((ours_type, theirs_type), f"`{a} {symbol} {b}`")
            first = compared.setdefault(("left", a, dtype), f"__compared{len(compared)}")
            second = compared.setdefault(("right", b, dtype), f"__compared{len(compared)}")
            left_columns[first] = _comparable(kept_exactly(column(a), ours_type, dtype), dtype, a)
            right_columns[second] = _comparable(kept_exactly(column(b), theirs_type, dtype), dtype, b)
            self.inequalities.append(Inequality(first, symbol, second))
        self.inputs = project(self.left, left_columns), project(self.right, right_columns)

    def with_levels(self, joined: Table, how: str) -> Table:
        """A merged key is an enum again, and so keeps its order, if all its values come from one."""
        sources = {"left": [self.left], "inner": [self.right, self.left], "right": [self.right]}.get(how, [])
        enums = {
            name: converted(column(name), joined.schema[name], side.schema[name])
            for side in sources
            for name in self.merged
            if isinstance(side.schema[name], pl.Enum) and not isinstance(joined.schema[name], pl.Enum)
        }
        return Table(Project(enums, keep=True), joined) if enums else joined

    def joined(self, how: JoinKind, nulls_equal: bool) -> Table:
        (left, right), keys = self.inputs, self.keys
        if not (nulls_equal or self.inequalities):
            step = Join(tuple(a for a, _ in keys), tuple(b for _, b in keys), how)
            return pick(Table(step, left, right), self.columns)
        right_names = {a: f"__right_key{position}" for position, (a, b) in enumerate(keys) if a == b}
        right = renamed(right, {right_names.get(name, name): name for name in right.schema})
        keys = [(a, right_names.get(b, b)) for a, b in keys]
        if nulls_equal and keys:  # a struct of nulls is no null, so this is an ordinary join for the optimiser too
            left = _with_struct(left, "__keys_left", [a for a, _ in keys])
            right = _with_struct(right, "__keys_right", [b for _, b in keys])
            keys = [("__keys_left", "__keys_right")]
        if self.inequalities:
            table = Table(RangeJoin(tuple(keys), tuple(self.inequalities), how), left, right)
        else:
            table = Table(Join(keys[0][:1], keys[0][1:], how), left, right)
        columns = {name: column(name) for name in self.columns}
        for name, right_name in right_names.items() if how in ("right", "full") else ():
            columns[name] = column(right_name) if how == "right" else pl.coalesce(column(name), column(right_name))
        return project(table, columns)


def _with_struct(table: Table, name: str, keys: list[str]) -> Table:
    fields = (column(key).alias(str(position)) for position, key in enumerate(keys))
    return Table(Project({name: pl.struct(fields)}, keep=True), table)


def _comparable(key: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    kind = coarse_type(dtype)
    if kind in ("list", "struct"):
        raise TypeError(f"a join can't compare the order of `{name}`, which is {types.describe(kind)}")
    if kind in ("bool", "null"):
        return key.cast(pl.Int8)
    if kind == "str":  # categories go alphabetically, and an enum by its levels
        return key.to_physical() if dtype == pl.Enum else key.cast(pl.String)
    return key.fill_nan(None) if kind == "float" else key  # NaN is neither less nor greater than anything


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


def _conditions(on: Any) -> list[tuple[str, ...]]:
    items = [] if on is None else [on] if isinstance(on, str) else list(on)
    found = (item if isinstance(item, tuple) else (item, item) for item in items)
    return list(dict.fromkeys(tuple(plain_text(part, "a key's name") for part in each) for each in found))


def _pairs(on: Any) -> Pairs:
    return [(a, b) for a, b in _conditions(on)]


@table_verb
def join(
    table: Table,
    other: Any,
    on: Any = None,
    how: Any = "inner",
    validate: Any = None,
    suffix: Any = None,
    nulls_equal: Any = False,
) -> Table:
    right, conditions = other_table(other), _conditions(listed(table, on, "on"))
    if how == "outer":
        raise with_hint(ValueError('there is no how="outer"'), 'write how="full", or "left" or "right"')
    one_of(how, get_args(JoinKind), "how")
    if not isinstance(nulls_equal, bool):
        raise TypeError("nulls_equal= is True or False")
    if how == "cross" and (conditions or validate or nulls_equal):
        raise TypeError("a cross join pairs all rows, so it takes no on=, validate= or nulls_equal=")
    if how != "cross" and not conditions:
        shared = next((name for name in table.schema if name in right.schema), "id")
        raise with_hint(TypeError("join needs its keys"), f"add on={shared}, or on = a == b where the names differ")
    pairs = _pairs([each for each in conditions if len(each) == 2])
    inequalities = [_inequality(each, table, right) for each in conditions if len(each) != 2]
    sides = Sides(table, right, pairs, suffix, how not in ("semi", "anti"), inequalities)
    if is_formless(table) and how not in ("right", "full"):
        return table
    if is_formless(right) and how in ("inner", "right", "cross"):
        return right
    joined = table if is_formless(right) and how in ("left", "full") else sides.joined(how, nulls_equal)
    joined = joined if joined is table else sides.with_levels(joined, how)
    if validate is None:
        return joined
    one_of(validate, ("1:1", "m:1", "1:m", "m:m"), "validate")
    for end, side, which in ((0, sides.left, "left"), (-1, sides.right, "right")):
        if validate[end] != "1":
            continue
        if inequalities:  # no key need be repeated for two ranges to overlap
            joined = _guard_one_match(joined, sides, -1 - end, pairs, inequalities, nulls_equal, validate)
        else:
            joined = _guard_unique(joined, side, [pair[end] for pair in pairs], which, nulls_equal, validate)
    return joined


def _inequality(condition: tuple[str, ...], left: Table, right: Table) -> Inequality:
    if len(condition) != 3 or condition[1] not in COMPARISONS:
        raise with_hint(TypeError(f"{condition!r} is no pair of keys"), "write on = a == b and c <= d")
    a, symbol, b = condition
    # A table with no form has every name that the other lacks.
    ours = {a, b} - right.schema.keys() if is_formless(left) else left.schema
    theirs = {a, b} - left.schema.keys() if is_formless(right) else right.schema
    return Inequality(*rules.facing_left(a, symbol, b, ours, theirs))


def _guard_unique(result: Table, side: Table, keys: list[str], which: str, nulls_equal: bool, rule: str) -> Table:
    keys = list(dict.fromkeys(keys))
    counts = Table(Aggregate(tuple(keys), {_ROWS: Measure("rows", pl.len())}), side)
    repeated = pl.all_horizontal(column(_ROWS) > 1, *(column(key).is_not_null() for key in keys if not nulls_equal))
    fault = f'validate="{rule}" failed: the {which} table has a duplicated key'
    hint = f"keep one row for each key with distinct({', '.join(keys)})"
    return _guard_none(result, Table(Filter(repeated), counts), fault, hint)


def _guard_one_match(
    result: Table, sides: Sides, end: int, pairs: Pairs, inequalities: list[Inequality], nulls_equal: bool, rule: str
) -> Table:
    """No row of the table at this end may match two of the other's."""
    keys = [each[end] for each in (*pairs, *inequalities)]
    shown = {name: f"__shown{position}" for position, name in enumerate(dict.fromkeys(keys))}
    added = {_NUMBER: pl.int_range(pl.len()), **{spare: column(name) for name, spare in shown.items()}}
    named = Table(Project(added, keep=True), sides.right if end else sides.left)
    tables = (sides.left, named) if end else (named, sides.right)
    matches = Sides(*tables, pairs, "__other", inequalities=inequalities).joined("inner", nulls_equal)
    counts = Table(Aggregate(tuple(added), {_ROWS: Measure("rows", pl.len())}), matches)
    found = renamed(Table(Filter(column(_ROWS) > 1), counts), {**shown, _ROWS: _ROWS})
    fault = f'validate="{rule}" failed: a row of the {"right" if end else "left"} table matches several'
    return _guard_none(result, found, fault, "look for ranges that overlap, also at their ends")


def _guard_none(result: Table, faulty: Table, fault: str, hint: str) -> Table:
    def judge(found: pl.DataFrame) -> None:
        if found.height:
            raise with_hint(ValueError(f"{fault}\n{show_rows(found.rename({_ROWS: '(rows)'}))}"), hint)

    return Table(Guard(judge), result, Table(Head(SHOWN_ROWS), faulty))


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
    on, by = listed(table, on, "on"), listed(table, by, "by")
    if len(_pairs(on)) != 1:
        raise with_hint(TypeError("join_asof needs exactly one on= key"), "keys that must be equal go in by=")
    sides = Sides(table, right := other_table(other), _pairs(on) + _pairs(by), suffix)
    if is_formless(table) or is_formless(right):
        return table
    (left_key, right_key), *groups = sides.keys
    kind = coarse_type(dtype := sides.inputs[0].schema[left_key])
    if kind not in (*types.NUMBERS, *types.MOMENTS, "time", "duration"):
        error = TypeError(f"join_asof needs a number or a date for on=, not {types.describe(kind)}")
        raise with_hint(error, types.PARSE_DATE if kind == "str" else None)
    limit = None if tolerance is None else _greatest_distance(tolerance, dtype)

    def match(left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
        # The keys are copied, since Polars drops the right table's.
        copies = [f"__match{position}" for position in range(len(sides.keys))]
        left = left.with_row_index(_ROWS).with_columns(
            column(a).alias(c) for (a, _), c in zip(sides.keys, copies, strict=True)
        )
        right = right.with_columns(column(b).alias(c) for (_, b), c in zip(sides.keys, copies, strict=True))
        if kind == "float":  # NaN is neither before nor after anything
            left, right = (side.with_columns(column(copies[0]).fill_nan(None)) for side in (left, right))
        if kind == "decimal":
            left, right = (side.with_columns(column(copies[0]).to_physical()) for side in (left, right))
        right = right.drop_nulls(copies).drop(a for a, b in sides.keys if a == b)
        joined = left.sort(copies[0]).join_asof(
            right.sort(copies[0], maintain_order=True),
            on=copies[0],
            by=copies[1:] or None,
            strategy=direction,
            tolerance=limit,
            check_sortedness=False,
        )
        return joined.sort(_ROWS).select(map(column, sides.columns))

    label = f"join_asof({left_key!r}, {right_key!r}, {groups}, {direction}, {limit!r}, {sides.columns})"
    step = Opaque(label, match, copies={name: [name] for name in sides.columns}, looks_up_by=tuple(groups))
    return sides.with_levels(Table(step, *sides.inputs), "left")


def _greatest_distance(tolerance: Any, key: pl.DataType) -> Any:
    """Between decimals, it is counted in their last digit."""
    is_number = key.is_numeric()
    if not isinstance(tolerance, int | float | Decimal if is_number else timedelta):
        raise TypeError(f"tolerance= must be {'a number' if is_number else 'a duration, such as days(1)'}")
    if abs(tolerance) != tolerance:
        raise ValueError(f"tolerance= must be zero or more, not {tolerance}")
    if isinstance(tolerance, timedelta):
        return tolerance
    if tolerance == inf:
        return None
    return float(tolerance) if key.is_float() else int(Fraction(str(+tolerance)) * 10 ** scale_of(key))
