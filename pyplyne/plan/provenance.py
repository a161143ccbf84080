"""Follows a column's notation through the steps that pass its values on unchanged."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import polars as pl

from pyplyne.plan.frames import notations_in
from pyplyne.plan.notations import Notation, NoValues, UnreadValues, common_notation
from pyplyne.plan.operations import Aggregate, Concat, Data, Distinct, Filter, Head, Join, Opaque, Project, Scan, Sort
from pyplyne.plan.range_join import RangeJoin
from pyplyne.plan.table import PASSING, Table, ancestry


def notations_of(root: Table, columns: Iterable[str]) -> dict[str, Notation]:
    """For those that have one. It is the same whichever of the plan's tables have been computed."""
    dtypes = ((name, root.schema[name]) for name in columns)
    found: dict[str, Notation | None] = {
        name: NoValues() for name, dtype in dtypes if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.String
    }
    # For each table, the root's columns, each with a column of that table which gives it values.
    sought = defaultdict(set, {root: {(name, name) for name in found}})
    for table in reversed(ancestry([root])):
        pairs = sought.pop(table, set())
        known = _at_source(table, {here for _, here in pairs}) if pairs else {}
        for name, here in pairs:
            origins = _origins(table, here)
            for parent, there in origins:
                sought[parent].add((name, there))
            if not origins:
                found[name] = common_notation(found[name], known.get(here))
    return {name: notation for name, notation in found.items() if notation}


def _at_source(table: Table, columns: set[str]) -> Mapping[str, Notation]:
    match table.operation:
        case Scan(source):
            return source.notations(columns)
        case Data(frame):
            return notations_in(frame, columns)
        case Project(computed):
            made = (name for name in columns & computed.keys() if not computed[name].meta.is_column())
            return {name: NoValues() for name in made if computed[name].meta.eq(pl.lit(None, table.schema[name]))}
    return {}


def _origins(table: Table, name: str) -> list[tuple[Table, str]]:
    """The inputs' columns whose values it holds. None, if it is computed."""
    names, inputs = [name], table.inputs
    match table.operation:
        case Project(columns) if name in columns:
            names = _if_column(columns[name])
        case Aggregate(_, measures) if name in measures:
            names = _if_column(measures[name].argument) if measures[name].kind in ("first", "last") else []
        case Opaque(reads=None, copies=copies):
            names = list(copies.get(name, ()))
        case Join(how="right"):
            inputs = inputs[1:] if name in inputs[1].schema else inputs
        case Join(how="full") | Concat():
            pass
        case Join() | RangeJoin():
            inputs = inputs[:1] if name in inputs[0].schema else inputs
        case step if isinstance(step, (Project, Aggregate, Opaque, Filter, Sort, Distinct, Head, *PASSING)):
            inputs = inputs[:1]
        case _:
            return []
    origins = [(parent, there) for parent in inputs for there in names if there in parent.schema]
    return origins if all(parent.schema[there] == table.schema[name] for parent, there in origins) else []


def _if_column(expression: pl.Expr) -> list[str]:
    return expression.meta.root_names() if expression.meta.is_column() else []


def why_unread(table: Table, name: str) -> str | None:
    """If the column holds numbers or dates that a reader left as text."""
    notation = notations_of(table, [name]).get(name) if table.schema.get(name) == pl.String else None
    return notation.reason if isinstance(notation, UnreadValues) else None
