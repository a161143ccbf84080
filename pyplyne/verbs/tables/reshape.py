"""Verbs that stack tables, or turn rows into columns and back."""

from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.executor.boundary import collect
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft, is_formless, pick, project
from pyplyne.expressions.formatting import spell
from pyplyne.expressions.literals import plain_text, unify
from pyplyne.plan.dtypes import coarse_type, common_type, kept_exactly
from pyplyne.plan.frames import as_table, notations_in, with_notations
from pyplyne.plan.operations import Concat, Measure, Opaque, Project, column
from pyplyne.plan.polars_internals import columns_of
from pyplyne.plan.table import Table
from pyplyne.verbs.tables import arguments as read
from pyplyne.verbs.tables.checks import SHOWN_ROWS, show_rows
from pyplyne.verbs.tables.decorator import table_verb
from pyplyne.verbs.tables.groups import aggregated
from pyplyne.verbs.tables.joins import other_table

MAX_PIVOT_COLUMNS = 10_000
_NAME, _VALUE, _ROWS = "__name", "__value", "__rows"


@table_verb
def concat(table: Table, *others: Any) -> Table:
    listed = [each for other in others for each in (other if isinstance(other, list | tuple) else [other])]
    tables = [table, *map(other_table, listed)]
    tables = [each for each in tables if each.schema] or [table]
    dtypes = {
        name: common_type((each.schema[name] for each in tables if name in each.schema), f"the column `{name}`")
        for name in dict.fromkeys(name for each in tables for name in each.schema)
    }

    def conform(part: Table) -> Table:
        changes = {
            name: kept_exactly(column(name), part.schema[name], dtype) if name in part.schema else pl.lit(None, dtype)
            for name, dtype in dtypes.items()
            if part.schema.get(name) != dtype
        }
        return pick(Table(Project(changes, keep=True), part) if changes else part, dtypes)

    return Table(Concat(), *map(conform, tables))


@table_verb
def pivot(table: Table, names: Any = None, values: Any = None, fill: Any = None) -> Table:
    if names is None or values is None:
        raise with_hint(TypeError("pivot needs names= and values="), "write pivot(names=month, values=amount)")
    if is_formless(table):
        return table
    draft = Draft(table)
    labels, given = ([draft.column_or_value(x) for x in read.flatten(draft, each)] for each in (names, values))
    if len(labels) != 1 or not given:
        raise TypeError("pivot takes one column for names=, and at least one for values=")
    prefixes = _prefixes(draft, given) if len(given) > 1 else [""]
    index = [name for name in draft.visible if name not in draft.read]
    # Each has a spelling of its own, and they group faster as they are.
    is_spelt_late = labels[0].kind in ("int", "date")
    draft.add({_NAME: draft.per_row(labels[0] if is_spelt_late else draft.wrap(spell(labels[0])))})
    draft.by = [*index, _NAME]
    is_plain = [draft.measures.keys().isdisjoint(columns_of(value.expr)) for value in given]
    cells, empties = {}, {}
    for position, (value, plain) in enumerate(zip(given, is_plain, strict=True)):
        value = draft.measure(Measure("first", column(read.store(draft, value)))) if plain else value
        either, empties[f"{_VALUE}{position}"] = unify([value, draft.lift(fill)], "fill=")
        cells[f"{_VALUE}{position}"] = aggregated(draft, draft.wrap(either))
    counted = {_ROWS: draft.measure(Measure("rows", pl.len())).expr}
    long = collect(draft.summarize({**{name: column(name) for name in draft.by}, **cells, **counted}))
    notations = notations_in(long, [*index, *cells])
    if long[_NAME].has_nulls() and (long[_NAME].cast(pl.String) == "null").any():
        error = ValueError('pivot would make two columns called `null`, for null and for the text "null"')
        raise with_hint(error, 'give the first a name, as in names=coalesce(x, "missing")')
    long = long.with_columns(column(_NAME).cast(pl.String).fill_null("null"))

    if any(is_plain) and (repeated := long.filter(column(_ROWS) > 1)).height:
        rows = show_rows(repeated.head(SHOWN_ROWS).drop(*cells).rename({_NAME: "(column)", _ROWS: "(rows)"}))
        error = ValueError(f"pivot found duplicate rows for one cell\n{rows}")
        raise with_hint(error, "say how to combine them, as in values=sum(x), or use distinct first")
    headers = long[_NAME].unique(maintain_order=True).to_list()
    if (width := len(headers) * len(cells)) > MAX_PIVOT_COLUMNS:
        error = ValueError(f"pivot would make {width:,} columns, and the limit is {MAX_PIVOT_COLUMNS:,}")
        raise with_hint(error, "names= should be a column with few different values")
    read.refuse_repeats([*index, *(prefix + header for prefix in prefixes for header in headers)], "pivot")
    wide, positions = _cell_positions(long, index)
    filled, sources = dict[str, pl.Expr](), {name: name for name in index}
    for prefix, cell in zip(prefixes, cells, strict=True):
        made = [prefix + header for header in headers]
        wide += (long[cell].gather(rows).alias(name) for name, rows in zip(made, positions, strict=True))
        filled |= {name: column(name) if fill is None else column(name).fill_null(empties[cell]) for name in made}
        sources |= dict.fromkeys(made, cell)
    frame = pl.DataFrame({values.name: values for values in wide})
    with_notations(frame, {name: notations[source] for name, source in sources.items() if source in notations})
    return project(as_table(frame), {**{name: column(name) for name in index}, **filled})


def _cell_positions(long: pl.DataFrame, index: list[str]) -> tuple[list[pl.Series], list[pl.Series]]:
    """The wide table's index columns, and for each name the rows of `long` that fill its cells.

    Polars' own pivot goes through all the rows once for each name.
    """
    position = column(_ROWS)
    first = position.min().over(list(map(column, index))) if index else position * 0
    rows = long.drop(_ROWS).with_row_index(_ROWS).select(name=column(_NAME), position=position, first=first)
    is_first = rows["first"] == rows["position"]
    rows = rows.with_columns(row=is_first.cum_sum().gather(rows["first"]) - 1)
    empty = rows["position"].clear(int(is_first.sum()))
    parts = rows.partition_by("name", include_key=False)
    positions = [empty.clone().scatter(part["row"], part["position"]) for part in parts]
    return [long[name].filter(is_first) for name in index], positions


def _prefixes(draft: Draft, values: list[Column]) -> list[str]:
    """Each value is called after its column, and after its aggregate too if that doesn't tell them apart."""
    spellings = {stored: name for name, stored in draft.visible.items()}
    named = []
    for value in values:
        stored = columns_of(value.expr)
        measures = [name for name in stored if name in draft.measures]
        stored += [inner for name in measures for inner in columns_of(draft.measures[name].argument)]
        function = draft.labels.get(measures[0], "") if measures else ""
        named.append((function, next((spellings[name] for name in stored if name in spellings), "")))
    plain = [name or function for function, name in named]
    names = plain if len(set(plain)) == len(plain) else ["_".join(filter(None, parts)) for parts in named]
    if len(set(names)) < len(names) or not all(names):
        raise with_hint(ValueError("pivot can't tell these values apart by name"), "name them with summarize first")
    return [f"{name}_" for name in names]


@table_verb
def unpivot(table: Table, *columns: Any, names: Any = "name", values: Any = "value") -> Table:
    draft = Draft(table)
    melted = read.column_names(draft, columns, "unpivot")
    if not melted:
        raise with_hint(TypeError("unpivot needs the columns to turn into rows"), "write unpivot(jan, feb, mar)")
    if is_formless(table):
        return table
    table = draft.finish()
    index = [name for name in table.schema if name not in melted]
    read.refuse_repeats([*index, plain_text(names, "names="), plain_text(values, "values=")], "unpivot")
    dtype = common_type((table.schema[name] for name in melted), "unpivot")
    cells = {name: kept_exactly(column(name), table.schema[name], dtype) for name in melted}
    pairs = [pl.struct(pl.lit(name).alias(_NAME), cell.alias(_VALUE)) for name, cell in cells.items()]

    def lengthen(frame: pl.LazyFrame) -> pl.LazyFrame:
        """Row by row, where Polars' own goes column by column."""
        frame = frame.select(*map(column, index), pl.concat_list(pairs).alias(_ROWS)).explode(_ROWS)
        pair = column(_ROWS).struct
        return frame.select(*map(column, index), pair.field(_NAME).alias(names), pair.field(_VALUE).alias(values))

    copies = {**{name: [name] for name in index}, values: melted}
    return Table(Opaque(f"unpivot({melted}, {names!r}, {values!r})", lengthen, copies=copies, row_by_row=True), table)


@table_verb
def explode(table: Table, *columns: Any) -> Table:
    draft = Draft(table)
    names = read.column_names(draft, columns, "explode")
    if not names:
        raise TypeError("explode needs a column of lists")
    if is_formless(table):
        return table
    table = draft.finish()
    for name in names:
        if (kind := coarse_type(table.schema[name])) not in ("list", "null"):
            error = TypeError(f"explode needs a list, but `{name}` is {types.describe(kind)}")
            raise with_hint(error, f'split it first: mutate({name} = {name}.split(","))' if kind == "str" else None)
    names = [name for name in names if table.schema[name] != pl.Null]
    step = Opaque(
        f"explode({names})",
        lambda frame: frame.explode(pl.selectors.by_name(names), empty_as_null=True),
        reads=frozenset(names),
        row_by_row=True,
    )
    return Table(step, table) if names else table


@table_verb
def unnest(table: Table, *columns: Any, separator: Any = None) -> Table:
    draft = Draft(table)
    names = read.column_names(draft, columns, "unnest")
    if not names:
        raise TypeError("unnest needs a column of structs or lists")
    if is_formless(table):
        return table
    table = draft.finish()
    for name in names:
        if (kind := coarse_type(table.schema[name])) not in ("struct", "list", "null"):
            raise TypeError(f"unnest needs a struct or a list, but `{name}` is {types.describe(kind)}")
    if lists := [name for name in names if coarse_type(table.schema[name]) == "list"]:
        table = explode.__wrapped__(table, *lists)
    result: dict[str, pl.Expr] = {}
    for name, dtype in table.schema.items():
        parts = {name: column(name)}
        if name in names and isinstance(dtype, pl.Struct):
            prefix = "" if separator is None else name + plain_text(separator, "separator=")
            # Polars would take a field's name like `*` for a pattern.
            numbered = column(name).struct.rename_fields([str(at) for at in range(len(dtype.fields))]).struct
            parts = {prefix + field.name: numbered.field(str(at)) for at, field in enumerate(dtype.fields)}
        if clash := next((name for name in parts if name in result), None):
            hint = "add separator=\"_\" to put the column's name before its fields'" if separator is None else None
            raise with_hint(ValueError(f"unnest would give two columns named `{clash}`"), hint)
        result |= parts
    return project(table, result)
