"""Computes two versions of a pipeline, and says what differs in their results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from pyplyne.cache.values import is_plain
from pyplyne.dag.select import select, variables_of
from pyplyne.diagnostics import UsageError, counted, did_you_mean, with_hint
from pyplyne.plan.conversion import as_df
from pyplyne.runner.loading import Loaded, load
from pyplyne.secrets import redact
from pyplyne.stores.locations import Location
from pyplyne.stores.preview import Setting, WrittenTable
from pyplyne.testing.comparison import RowChanges, compare_rows, same_value
from pyplyne.testing.computing import Computed, FileContents, compute
from pyplyne.testing.showing import SHOWN_ROWS, aligned, cell, indented, sample

_ABSENT = object()


class Difference(NamedTuple):
    """Of one name or output."""

    name: str
    differs: bool
    summary: str
    details: Sequence[str] = ()


def load_versions(paths: Sequence[str], params: Mapping[str, object]) -> list[Loaded]:
    """Each gets the parameters that it declares, so one may have a parameter that the other lacks."""
    bare = [load(path) for path in paths]
    declared = [{node.binds[0] for node in each.graph.nodes if node.kind == "param"} for each in bare]
    unknown = params.keys() - set().union(*declared)  # left for `load` to resolve or refuse
    own = ({name: value for name, value in params.items() if name in names | unknown} for names in declared)
    return [load(each.path, given) if given else each for each, given in zip(bare, own, strict=True)]


def targets_of(versions: Sequence[Loaded], targets: Sequence[str]) -> list[list[str]]:
    """For each version, those that it has. With none, the results of either."""
    wanted = targets or list(dict.fromkeys(name for each in versions for name in _results(each)))
    found: list[list[str]] = [[] for _ in versions]
    for target in wanted:
        refusals = []
        for each, own in zip(versions, found, strict=True):
            try:
                select(each.graph, [target])
                own.append(target)
            except UsageError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(versions):
            raise refusals[-1]
    return found


def _results(loaded: Loaded) -> Iterator[str]:
    """The names that feed no other name or writer."""
    graph = loaded.graph
    writers = {node.index for node in graph.nodes if graph.writes(node)}
    feeding = {i for node in graph.nodes if node.binds or node.index in writers for i in node.reads.values()}
    own = (node for node in graph.nodes if node.module in graph.pipelines and node.kind == "value")
    last = {name: node for node in own for name in variables_of(node)}
    return (name for name, node in last.items() if node.index not in feeding)


def compute_version(loaded: Loaded, targets: Sequence[str], *, whole: bool) -> Computed:
    """With `whole`, all its writers run too."""
    places = zip(loaded.graph.nodes, loaded.graph.places, strict=True)
    writers = [node for node, own in places if whole and any(place.writes for place in own)]
    wanted = [*targets, *(node.name for node in writers if node.module in loaded.graph.pipelines)]
    computed = compute(loaded, wanted) if wanted else Computed({}, {}, [], [])
    shown = select(loaded.graph, targets).shown
    return computed._replace(values={name: value for name, value in computed.values.items() if name in shown})


def differences(old: Computed, new: Computed, keys: Sequence[str], *, outputs: bool) -> list[Difference]:
    sides: list[tuple[Mapping[str, object], Mapping[str, object]]] = [(old.values, new.values)]
    sides += [(old.outputs, new.outputs)] if outputs else []
    pairs = [
        (name, _as_table(before.get(name, _ABSENT)), _as_table(after.get(name, _ABSENT)))
        for before, after in sides
        for name in {**after, **before}
    ]
    schemas = [(a.schema, b.schema) for _, a, b in pairs if isinstance(a, pl.DataFrame) and isinstance(b, pl.DataFrame)]
    for key in (key for key in keys if not any(key in a and key in b for a, b in schemas)):
        error = UsageError(f"no table has the key {key} in both versions")
        raise with_hint(error, did_you_mean(key, {name for a, b in schemas for name in a if name in b}))
    named = len({**old.values, **new.values})  # a name and a database's table may be spelt alike
    found = [_difference(*pair, keys) for pair in pairs[:named] if not (callable(pair[1]) or callable(pair[2]))]
    return found + [_with_settings(_difference(*pair, keys), old, new) for pair in pairs[named:]]


def _with_settings(rows: Difference, old: Computed, new: Computed) -> Difference:
    """Adds what has changed in how or where an output is written."""
    if not (rows.name in old.writes and rows.name in new.writes):
        return rows
    before, after = (_settings(each.writes[rows.name], each.slices) for each in (old, new))
    lines = []
    for name in {**before, **after}:
        sides = before.get(name, []), after.get(name, [])
        if [each.identity for each in sides[0]] != [each.identity for each in sides[1]]:
            was, now = (", then ".join(each.shown for each in side) or "not set" for side in sides)
            lines.append(f"{name} changed" + (f": {was} -> {now}" if was != now else ""))
    if not lines:
        return rows
    summary = rows.summary if rows.differs else "the same rows, written differently"
    return Difference(rows.name, True, summary, [*lines, *rows.details])


def _settings(writes: Sequence[WrittenTable], slices: Mapping[str, str]) -> dict[str, list[Setting]]:
    """Each one's values, in the order of the writes."""
    location = writes[0].location
    assert isinstance(location, Location)
    found = {"destination": [Setting(redact(location.name), location.identity)]}
    for write in writes:
        for name, setting in write.settings().items():
            if found.setdefault(name, [])[-1:] != [setting]:
                found[name].append(setting)
    if "replace_where" in found and (text := slices.get(location.identity)):
        found["replace_where"] = [Setting(text, [each.identity for each in found["replace_where"]])]
    return found


def _as_table(value: object) -> object:
    if isinstance(value, list | tuple) and value and all(isinstance(row, dict) for row in value):
        with suppress(TypeError, ValueError, pl.exceptions.PolarsError):
            return as_df(value)
    return as_df(value) if hasattr(value, "columns") and hasattr(value, "__arrow_c_stream__") else value


def _difference(name: str, old: object, new: object, keys: Sequence[str]) -> Difference:
    if old is _ABSENT or new is _ABSENT:
        return Difference(name, True, f"only in the {'new' if old is _ABSENT else 'old'} version")
    if isinstance(old, pl.DataFrame) and isinstance(new, pl.DataFrame):
        return _table_difference(name, old, new, keys)
    if isinstance(old, FileContents) or isinstance(new, FileContents):
        is_same = type(old) is type(new) and old == new
        return Difference(name, not is_same, "same" if is_same else "its bytes differ")
    old, new = (each.tolist() if hasattr(each, "tolist") else each for each in (old, new))  # NumPy's
    if not (is_plain(old) and is_plain(new)):
        with suppress(Exception):  # an object's own equality may do anything
            if same_value(old, new):
                return Difference(name, False, "same")
        return Difference(name, False, f"not compared, as a {type(new).__name__} isn't plain data")
    if same_value(old, new):
        return Difference(name, False, "same")
    return Difference(name, True, f"{_shown(old)} -> {_shown(new)}")


def _shown(value: object) -> str:
    return "a table" if isinstance(value, pl.DataFrame) else cell(repr(value) if isinstance(value, str) else value)


def _table_difference(name: str, old: pl.DataFrame, new: pl.DataFrame, keys: Sequence[str]) -> Difference:
    before, after = old.schema, new.schema
    shared = [column for column in after if column in before]
    columns = [f"column added: {each} ({after[each]})" for each in after if each not in before]
    columns += [f"column removed: {each} ({before[each]})" for each in before if each not in after]
    columns += [
        f"type changed: {each} ({before[each]} -> {after[each]})" for each in shared if before[each] != after[each]
    ]
    if shared != [column for column in before if column in after]:
        columns.append(f"columns reordered: {', '.join(shared)}")
    has_keys = all(key in shared for key in keys)
    sides = (pl.DataFrame([side[column] for column in shared]) for side in (old, new))
    changes = compare_rows(next(sides), next(sides), keys if has_keys else ())
    if not (columns or changes.total):
        return Difference(name, False, f"same, {counted(new.height)}")
    notes = [] if has_keys or not changes.total else [f"matched by whole rows, as it lacks the key {', '.join(keys)}"]
    if keys and has_keys and changes.total and any(side[list(keys)].is_duplicated().any() for side in (old, new)):
        notes.append("the key is repeated, so its differing rows are paired in order")
    counts = f"{changes.added.height:,} added, {changes.removed.height:,} removed"
    counts += f", {changes.before.height:,} changed" if keys and has_keys else ""
    details = [*columns, *notes, *sample("added", changes.added), *sample("removed", changes.removed)]
    return Difference(
        name, True, f"{old.height:,} -> {counted(new.height)}, {counts}", details + _changed(changes, keys)
    )


def _changed(changes: RowChanges, keys: Sequence[str]) -> list[str]:
    if not (total := changes.before.height):
        return []
    counts = {flags.name: int(flags.sum()) for flags in changes.changed if flags.any()}
    olds, news, flags = (
        each.head(SHOWN_ROWS).rows(named=True) for each in (changes.before, changes.after, changes.changed)
    )
    rows = (
        [f"{cell(old[name])} -> {cell(new[name])}" if changed[name] else cell(new[name]) for name in (*keys, *counts)]
        for old, new, changed in zip(olds, news, flags, strict=True)
    )
    where = ", ".join(f"{name} in {count:,}" for name, count in counts.items())
    return [f"{counted(total)} changed: {where}", *aligned([*keys, *counts], rows, total)]


def lines_of(difference: Difference) -> list[str]:
    return [f"{difference.name}: {difference.summary}", *indented(difference.details)]


def names_outputs(loaded: Loaded, targets: Sequence[str]) -> bool:
    """Whether a target stands for a bare writer or a path, and not only for names."""
    for target in targets:
        with suppress(UsageError):
            selection = select(loaded.graph, [target])
            if selection.roots - {node.index for node in selection.shown.values()}:
                return True
    return False
