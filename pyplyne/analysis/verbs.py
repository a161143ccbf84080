"""The catalogue's column rules: the columns that a table verb gives."""

import ast
from collections.abc import Callable

from pyplyne.analysis import joins, operations
from pyplyne.analysis.arguments import TableCall
from pyplyne.analysis.expressions import require_condition
from pyplyne.analysis.renaming import text_function
from pyplyne.analysis.values import SAME_NAME, Inferred, KnownTable, SourceColumn, as_table, as_value, made_from, stored
from pyplyne.catalogue import ColumnRule, Mode, columns
from pyplyne.compiler import facts


def _unknown(call: TableCall) -> KnownTable:
    """Nor is it known which columns its arguments can see."""
    call.frame = call.frame._replace(may_not_run=True)
    for code, mode, _, _ in (*call.arguments, *call.options.values()):
        known = call.known(code)
        call.inputs += [as_table(known)] if mode is Mode.TABLE else []
    return call.unknown()


def _keep(call: TableCall) -> KnownTable:
    call.read_options()
    for code, mode, _, _ in call.arguments:
        if Mode.COLUMN in (mode, call.verb.rest):
            list(call.columns([code]))
        elif mode is Mode.EXPRESSION and call.verb.conditions:
            require_condition(call.value(code), call.verb.name, code, call.frame)
        else:
            call.known(code)
    return call.namespace.finish()


def _add(call: TableCall) -> KnownTable:
    namespace = call.namespace
    call.read_options()
    for name, value, _ in call.named():
        if name is None:  # it may add or replace any column
            namespace.table = namespace.table._replace(complete=False, rest=namespace.table.rest | value.origins)
            namespace.visible = {name: value._replace(guessed=True) for name, value in namespace.visible.items()}
            continue
        if name in namespace.visible:
            namespace.overwritten.add(name)
        namespace.visible[name] = stored(value)
    return namespace.finish()


def _select(call: TableCall) -> KnownTable:
    results, unnamed = call.namespace.results, []
    for name, value, _ in call.named():
        if name is None:
            unnamed.append(value)
        else:
            results[name] = stored(value)
    return call.new_table(results, unnamed)


def _rename(call: TableCall) -> KnownTable:
    new_names: dict[str, tuple[str, Inferred]] = {}
    others: Callable[[str], str] | None = str
    for code, mode, name, _ in call.arguments:
        if mode is Mode.CALLBACK:
            call.known(code)
            others = text_function(code)
            continue
        old = list(call.columns([code]))
        if not (name is not None and len(old) == 1 and old[0].name):
            call.listed()
            return call.unknown()
        new_names[old[0].name] = name, stored(old[0])
    table = call.namespace.finish()
    if others is None or (others is not str and not table.complete):
        return call.unknown()._replace(columns=dict(new_names.values()))
    renamed = [new_names.pop(name, (others(name), value)) for name, value in table.columns.items()]
    result = dict([*renamed, *new_names.values()])
    if len(result) < len(renamed):
        names = [name for name, _ in renamed]
        twice = next(name for name in names if names.count(name) > 1)
        call.frame.report(columns.repeated(twice, call.verb.name), call.code)
        return call.unknown()
    return table._replace(columns=result)


def _drop(call: TableCall) -> KnownTable:
    dropped = {value.name for value in call.listed()}
    table = call.namespace.finish()
    kept = {name: value for name, value in table.columns.items() if name not in dropped}
    return call.unknown() if None in dropped else table._replace(columns=kept)


def _group(call: TableCall) -> KnownTable:
    keys: dict[str, Inferred] = {}
    all_named = True
    for name, value, _ in call.named():
        if name is None:
            all_named = False
        else:
            keys[name] = stored(value)
            call.namespace.visible.setdefault(name, keys[name])
    level = call.option("subtotals", False) if "subtotals" in call.verb.options else False
    if level is True or (level and isinstance(level, str)):
        marked = columns.SUBTOTAL if level is True else level
        keys[marked] = Inferred("int", made_from(keys.values()).origins, is_column=True)
        call.namespace.visible.setdefault(marked, keys[marked])
    all_named &= isinstance(level, bool | str)
    # SAME_NAME marks that there are further keys, whose names aren't known.
    return call.namespace.finish()._replace(keys=keys if all_named else keys | {SAME_NAME: Inferred()})


def _summarize(call: TableCall) -> KnownTable:
    namespace = call.namespace
    keys = dict(namespace.table.keys or {})
    unnamed = [keys.pop(SAME_NAME)] if SAME_NAME in keys else []
    for name, value, code in call.named():
        if name is None:
            unnamed.append(value)
            continue
        if value.ungrouped and not unnamed:
            call.frame.report_once(columns.not_aggregated(value.ungrouped), code)
        namespace.results[name] = stored(value)
    return call.new_table(keys | namespace.results, unnamed)


def _count(call: TableCall) -> KnownTable:
    keys = dict(_group(call).keys or {})
    unnamed = [keys.pop(SAME_NAME)] if SAME_NAME in keys else []
    rows = frozenset(SourceColumn(origin.source, None) for origin in as_value(call.inputs[0]).origins)
    return call.new_table(keys | {columns.COUNT: Inferred("int", rows)}, unnamed)


def _describe(call: TableCall) -> KnownTable:
    table = call.namespace.table
    described = (
        call.listed() if call.arguments else [*table.columns.values(), *[as_value(table)] * (not table.complete)]
    )
    origins = made_from(described).origins
    return call.new_table({name: Inferred(kind, origins) for name, kind in columns.DESCRIPTION.items()}, [])


def _unnest(call: TableCall) -> KnownTable:
    """Only a run knows the fields, or whether a list's items have any."""
    call.read_options()
    nested = call.listed()
    names, table = {value.name for value in nested}, call.namespace.finish()
    if None in names:
        return call.unknown()
    kept = {name: value for name, value in table.columns.items() if name not in names}
    rest = frozenset(origin._replace(certain=False) for origin in table.rest) | made_from(nested).origins
    return table._replace(columns=kept, complete=False, rest=rest)


def _stack(call: TableCall) -> KnownTable:
    tables = [call.namespace.table, *call.tables()]
    match call.code.subject:
        case facts.Boundary(value=ast.List(elts=[])) if len(tables) > 1:  # as in concat(*tables)
            del tables[0]
    complete, doubtful = all(table.complete for table in tables), any(table.doubtful for table in tables)
    result = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        parts = [
            table.columns.get(name) or table.other_column(name)
            for table in tables
            if name in table.columns or not table.complete
        ]
        result[name] = _common(call, parts, f"the column `{name}`")
    return KnownTable(result, complete, frozenset().union(*(table.rest for table in tables)), doubtful)


def _widen(call: TableCall) -> KnownTable:
    """The new columns' names are in the data."""
    given = call.read_options()
    if not all(value.is_column for value in given):
        return call.unknown()
    table = call.namespace.finish()
    index = {name: value for name, value in table.columns.items() if name not in call.namespace.read}
    # Polars' own expressions read columns without our seeing it, and those leave the table too.
    doubtful = table.doubtful or not all(value.name or value.type for value in given)
    return KnownTable(index, False, table.rest | made_from(given).origins, doubtful)


def _lengthen(call: TableCall) -> KnownTable:
    melted = call.listed()
    label, cell = call.option("names", "name"), call.option("values", "value")
    names = {value.name for value in melted}
    if not (melted and None not in names and isinstance(label, str) and isinstance(cell, str)):
        return call.unknown()
    table, values = call.namespace.finish(), _common(call, melted, call.verb.name)
    index = {name: value for name, value in table.columns.items() if name not in names}
    return table._replace(columns=index | {label: Inferred("str", values.origins, is_column=True), cell: values})


def _retype(call: TableCall) -> KnownTable:
    names = {value.name for value in call.listed()}
    table = call.namespace.finish()
    items = {name: value._replace(type=None) for name, value in table.columns.items() if names & {name, None}}
    return table._replace(columns={**table.columns, **items})


def _common(call: TableCall, parts: list[Inferred], where: str) -> Inferred:
    return stored(call.frame.guarded(call.code, lambda: operations.either(parts, where), *parts))


def literal_table(data: Inferred, source: str) -> KnownTable:
    """`df` of rows or columns that the program spells out."""
    cells: dict[str, list[Inferred]] = {}
    guessed = False
    if data.fields:
        fields = {name: as_value(field) for name, field in data.fields.items()}
        is_record = any(field.type not in ("list", None) for field in fields.values())
        guessed = not is_record and any(field.type is None for field in fields.values())  # it may yet be one
        for name, field in fields.items():
            cells[name] = (
                [field] if is_record else list(map(as_value, field.items or [Inferred(origins=field.origins)]))
            )
    for row in map(as_value, data.items or ()):
        if row.fields is None:
            return as_table(data)
        for name, cell in row.fields.items():
            cells.setdefault(name, []).append(as_value(cell))
    if not cells:
        return as_table(data)
    result = {}
    for name, values in cells.items():
        kinds = {value.type for value in values} - {"null"} or {"null"}
        kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else None
        whole = made_from(values)
        result[name] = Inferred(kind, whole.origins | {SourceColumn(source, name)}, guessed or whole.guessed, True)
    return KnownTable(result)


RULES: dict[ColumnRule, Callable[[TableCall], KnownTable]] = {
    ColumnRule.UNKNOWN: _unknown,
    ColumnRule.KEEP: _keep,
    ColumnRule.ADD: _add,
    ColumnRule.SELECT: _select,
    ColumnRule.RENAME: _rename,
    ColumnRule.DROP: _drop,
    ColumnRule.GROUP: _group,
    ColumnRule.SUMMARIZE: _summarize,
    ColumnRule.COUNT: _count,
    ColumnRule.DESCRIBE: _describe,
    ColumnRule.UNNEST: _unnest,
    ColumnRule.JOIN: joins.join,
    ColumnRule.STACK: _stack,
    ColumnRule.WIDEN: _widen,
    ColumnRule.LENGTHEN: _lengthen,
    ColumnRule.RETYPE: _retype,
}
