"""The columns that each table verb gives. A verb with no rule here gives unknown ones."""

import ast
from collections.abc import Callable

from pyplyne.analysis import joins, operations
from pyplyne.analysis.arguments import VerbCall
from pyplyne.analysis.expressions import guarded, require_condition
from pyplyne.analysis.values import SAME_NAME, Origin, Table, Value, as_table, as_value, made_from, stored
from pyplyne.catalogue import columns


def _where(call: VerbCall, verb: str = "where") -> Table:
    call.window()
    for position, code in enumerate(call.arguments):
        value = call.value(code)
        if (verb == "where" or position == 0) and not isinstance(code, ast.Starred):
            require_condition(value, verb, code, call.frame)
    return call.draft.finish()


def _check(call: VerbCall) -> Table:
    return _where(call, "check")


def _by_keys(call: VerbCall) -> Table:
    list(call.columns(call.arguments))
    return call.draft.finish()


def _some_rows(call: VerbCall) -> Table:
    for code in (*call.arguments, *call.options.values()):
        call.known(code)
    return call.draft.table


def _mutate(call: VerbCall) -> Table:
    draft = call.draft
    call.window()
    for name, value, _ in call.named(takes_names=False):
        if name is None:  # it may add or replace any column
            draft.table = draft.table._replace(complete=False, rest=draft.table.rest | value.origins)
            draft.visible = {name: value._replace(guessed=True) for name, value in draft.visible.items()}
            continue
        if name in draft.visible:
            draft.overwritten.add(name)
        draft.visible[name] = stored(value)
    return draft.finish()


def _select(call: VerbCall) -> Table:
    results, unnamed = call.draft.results, []
    for name, value, _ in call.named(takes_names=True):
        if name is None:
            unnamed.append(value)
        else:
            results[name] = stored(value)
    return call.new_table(results, unnamed)


def _rename(call: VerbCall) -> Table:
    new_names: dict[str, tuple[str, Value]] = {}
    for code in call.arguments:
        pair = code.elts if isinstance(code, ast.Tuple) and len(code.elts) == 2 else None
        old = list(call.columns(pair[1:] if pair else [code]))
        if not (pair and isinstance(pair[0], ast.Constant) and len(old) == 1 and old[0].name):
            return _unknown(call)
        new_names[old[0].name] = str(pair[0].value), stored(old[0])
    table = call.draft.finish()
    renamed = [new_names.pop(name, (name, value)) for name, value in table.columns.items()]
    result = dict([*renamed, *new_names.values()])
    if len(result) < len(renamed):
        names = [name for name, _ in renamed]
        call.frame.report(columns.repeated(next(name for name in names if names.count(name) > 1), "rename"), call.code)
    return table._replace(columns=result)


def _drop(call: VerbCall) -> Table:
    dropped = {value.name for value in call.columns(call.arguments)}
    table = call.draft.finish()
    kept = {name: value for name, value in table.columns.items() if name not in dropped}
    return _unknown(call) if None in dropped else table._replace(columns=kept)


def _group_by(call: VerbCall) -> Table:
    keys: dict[str, Value] = {}
    all_named = True
    for name, value, _ in call.named(takes_names=True):
        if name is None:
            all_named = False
        else:
            keys[name] = stored(value)
            call.draft.visible.setdefault(name, keys[name])
    # SAME_NAME marks that there are further keys, whose names aren't known.
    return call.draft.finish()._replace(keys=keys if all_named else keys | {SAME_NAME: Value()})


def _summarize(call: VerbCall) -> Table:
    draft = call.draft
    keys = dict(draft.table.keys or {})
    unnamed = [keys.pop(SAME_NAME)] if SAME_NAME in keys else []
    for name, value, code in call.named(takes_names=False):
        if name is None:
            unnamed.append(value)
            continue
        if value.ungrouped and not unnamed:
            call.frame.report(columns.not_aggregated(value.ungrouped), code)
        draft.results[name] = stored(value)
    return call.new_table(keys | draft.results, unnamed)


def _concat(call: VerbCall) -> Table:
    tables = [call.draft.table, *call.tables()]
    complete, doubtful = all(table.complete for table in tables), any(table.doubtful for table in tables)
    result = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        parts = [
            table.columns.get(name) or table.other_column(name)
            for table in tables
            if name in table.columns or not table.complete
        ]
        result[name] = _common(call, parts, f"the column `{name}`")
    return Table(result, complete, frozenset().union(*(table.rest for table in tables)), doubtful)


def _pivot(call: VerbCall) -> Table:
    """The new columns' names are in the data."""
    given = list(call.columns(map(call.options.get, ("names", "values"))))
    if not all(value.is_column for value in given):
        return _unknown(call)
    table = call.draft.finish()
    index = {name: value for name, value in table.columns.items() if name not in call.draft.read}
    # Polars' own expressions read columns without our seeing it, and those leave the table too.
    doubtful = table.doubtful or not all(value.name or value.type for value in given)
    return Table(index, False, table.rest | made_from(given).origins, doubtful)


def _unpivot(call: VerbCall) -> Table:
    melted = list(call.columns(call.arguments))
    label, cell = call.option("names", "name"), call.option("values", "value")
    names = {value.name for value in melted}
    if not (melted and None not in names and isinstance(label, str) and isinstance(cell, str)):
        return _unknown(call)
    table, values = call.draft.finish(), _common(call, melted, "unpivot")
    index = {name: value for name, value in table.columns.items() if name not in names}
    return table._replace(columns=index | {label: Value("str", values.origins, is_column=True), cell: values})


def _explode(call: VerbCall) -> Table:
    names = {value.name for value in call.columns(call.arguments)}
    table = call.draft.finish()
    items = {name: value._replace(type=None) for name, value in table.columns.items() if names & {name, None}}
    return table._replace(columns={**table.columns, **items})


def _common(call: VerbCall, parts: list[Value], where: str) -> Value:
    return stored(guarded(call.frame, call.code, lambda: operations.either(parts, where), *parts))


def _unknown(call: VerbCall) -> Table:
    return as_table(as_value(call.draft.table))


def literal_table(data: Value, source: str) -> Table:
    """`df` of rows or columns that the program spells out."""
    cells: dict[str, list[Value]] = {}
    guessed = False
    if data.fields:
        fields = {name: as_value(field) for name, field in data.fields.items()}
        is_record = any(field.type not in ("list", None) for field in fields.values())
        guessed = not is_record and any(field.type is None for field in fields.values())  # it may yet be one
        for name, field in fields.items():
            cells[name] = [field] if is_record else list(map(as_value, field.items or [Value(origins=field.origins)]))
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
        result[name] = Value(kind, whole.origins | {Origin(source, name)}, guessed or whole.guessed, True)
    return Table(result)


RULES: dict[str, Callable[[VerbCall], Table]] = {
    "where": _where,
    "check": _check,
    "mutate": _mutate,
    "select": _select,
    "rename": _rename,
    "drop": _drop,
    "group_by": _group_by,
    "summarize": _summarize,
    **dict.fromkeys(("arrange", "distinct"), _by_keys),
    **dict.fromkeys(("head", "tail", "sample"), _some_rows),
    "join": joins.join,
    "join_asof": joins.join_asof,
    "concat": _concat,
    "pivot": _pivot,
    "unpivot": _unpivot,
    "explode": _explode,
}
