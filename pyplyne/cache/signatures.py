"""Digests of plans, column by column: equal signatures mean equal values.

What decides a column follows from `plan.demand`, so a change to one that nothing reads changes no other.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import NamedTuple

import polars as pl

from pyplyne.cache import values
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.plan.candidates import Candidates
from pyplyne.plan.demand import columns_read
from pyplyne.plan.frames import as_table, notations_in
from pyplyne.plan.operations import (
    Aggregate,
    Concat,
    Data,
    Distinct,
    Filter,
    Head,
    Join,
    Opaque,
    Operation,
    Project,
    Scan,
    Sort,
)
from pyplyne.plan.polars_internals import serialized, serialized_over
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.range_join import RangeJoin
from pyplyne.plan.table import PASSING, Table, ancestry
from pyplyne.secrets import holds_secret

LARGEST_HASHED_BYTES = 256 << 20
_SIGNED_BY_COLUMN_BYTES = 8 << 20  # of a table in memory


class Signature(NamedTuple):
    """Two columns are equal, whatever their names, if their own digests and their tables' `rows` are."""

    rows: str  # of which rows it has, in which order
    columns: Mapping[str, str]

    def of(self, names: Iterable[str]) -> str:
        return digest(self.rows, [(name, _column(self, name)) for name in names])


class SignedValue(NamedTuple):
    digest: str
    files: list[str]


class _Unsigned(Exception):
    pass


class Signer:
    """A plan has no signature if it is volatile, or reads anything but local files and tables in memory."""

    def __init__(self, fingerprints: Fingerprints, largest_data: int = LARGEST_HASHED_BYTES) -> None:
        self.fingerprints, self.largest_data = fingerprints, largest_data
        self._signed: dict[Table, Signature | None] = {}

    def sign(self, root: Table) -> str | None:
        """Of the whole table."""
        found = self.by_column(root)
        return found and found.of(root.schema)

    def by_column(self, root: Table) -> Signature | None:
        for table in ancestry([root], lambda table: () if table in self._signed else _inputs(table)):
            if table not in self._signed:
                inputs = [found for parent in _inputs(table) if (found := self._signed[parent])]
                try:
                    self._signed[table] = self._of(table, inputs) if len(inputs) == len(_inputs(table)) else None
                except _Unsigned:
                    self._signed[table] = None
        return self._signed[root]

    def stand_in(self, table: Table, signature: Signature | str) -> None:
        self._signed[table] = _leaf(signature, table) if isinstance(signature, str) else signature

    def note_origin(self, content: str, signature: Signature) -> None:
        """A table in memory with this content is then signed as the plan that gave it, as it was in that run."""
        self.fingerprints.store.put(f"origin:{digest(software(), content)}", signature)

    def _of(self, table: Table, inputs: list[Signature]) -> Signature:
        match operation := table.operation:
            case Data(backing=str(kept)):  # a table of the cache's, whose file is never written again
                return _leaf(kept, table)
            case Data(pl.DataFrame() as frame):
                return self._of_rows(frame, table)
            case Scan(source) if source.files:
                return _leaf(digest(self.fingerprints.of_inputs(source.files), source.recipes()), table)
            case Data() | Scan() | Opaque(volatile=True):
                raise _Unsigned
            case Project():
                return _projected(operation, table, inputs[0])
            case Aggregate():
                return _aggregated(operation, inputs[0])
            case Filter() | Sort() | Head():
                return inputs[0]._replace(rows=digest(inputs[0].rows, _described(operation, inputs[0].columns)))
            case Distinct() | Candidates():
                keys = _described(operation.expressions(), inputs[0].columns)
                return inputs[0]._replace(rows=digest(inputs[0].rows, _described(operation, None), keys))
        return inputs[0] if isinstance(operation, PASSING) else _combined(operation, table, inputs)

    def _of_rows(self, frame: pl.DataFrame, table: Table) -> Signature:
        if not (content := values.digest_value(frame, self.largest_data)):
            raise _Unsigned
        if origin := self.fingerprints.store.get(f"origin:{digest(software(), content)}"):
            return Signature(*origin)
        if frame.estimated_size() > _SIGNED_BY_COLUMN_BYTES:
            return _leaf(content, table)
        notations = notations_in(frame, frame.columns)
        columns = {each.name: values.digest_value((each.to_frame(), notations.get(each.name))) for each in frame}
        return Signature(digest(software(), frame.height), {name: own or content for name, own in columns.items()})


def _inputs(table: Table) -> tuple[Table, ...]:
    return table.inputs[:1] if isinstance(table.operation, PASSING) else table.inputs


def _leaf(identity: str, table: Table) -> Signature:
    rows = digest(software(), identity)
    return Signature(rows, {name: digest(rows, name) for name in table.schema})


def _projected(operation: Project, table: Table, before: Signature) -> Signature:
    plain = {name: each.meta.output_name() for name, each in operation.columns.items() if each.meta.is_column()}
    own = {
        name: _column(before, plain[name]) if name in plain else digest(before.rows, _described(each, before.columns))
        for name, each in operation.columns.items()
    }
    keeps_height = plain or (operation.keep and table.inputs[0].schema)
    rows = before.rows if keeps_height else digest(before.rows, operation.keep, list(own.values()))
    return Signature(rows, {**before.columns, **own} if operation.keep else own)


def _aggregated(operation: Aggregate, before: Signature) -> Signature:
    keys = {name: _column(before, name) for name in operation.keys}
    rows = digest(before.rows, "aggregate", list(keys.values()), operation.complete)
    measures = {name: _described(each.statistic or each, before.columns) for name, each in operation.measures.items()}
    return Signature(rows, {name: digest(rows, own) for name, own in (keys | measures).items()})


def _combined(operation: Operation, table: Table, inputs: list[Signature]) -> Signature:
    """Each column comes from its namesakes, and from those that decide the rows: for an unknown step, all."""
    read: Collection[str] | None = None
    if isinstance(operation, Join):  # its keys may be working columns, whose names follow the table's width
        left, right = inputs
        keys = [_column(left, name) for name in operation.left_keys], [_column(right, n) for n in operation.right_keys]
        step: object = _described(replace(operation, left_keys=(), right_keys=()), {**left.columns, **right.columns})
        step, read = (step, keys), ()
    else:
        step = operation.label if isinstance(operation, Opaque) else _described(operation, None)
        read = columns_read(operation, set()) if isinstance(operation, Opaque | Concat | RangeJoin) else None
    deciding = [
        (each.rows, [(name, each.columns.get(name)) for name in (parent.schema if read is None else sorted(read))])
        for parent, each in zip(table.inputs, inputs, strict=True)
    ]
    rows = digest(step, deciding)
    return Signature(rows, {name: digest(rows, name, [e.columns.get(name) for e in inputs]) for name in table.schema})


def _column(signature: Signature, name: str) -> str:
    return signature.columns.get(name, "")  # a rewrite may have left out one that only unused results mention


def _described(part: object, columns: Mapping[str, str] | None) -> object:
    """With the digests of the `columns` that its expressions read, in place of their names."""
    if isinstance(part, pl.Expr):
        if (found := serialized_over(part, columns)) is None:
            raise _Unsigned
        return found
    if isinstance(part, Mapping):
        return [(name, _described(value, columns)) for name, value in part.items()]
    if isinstance(part, tuple | list):
        return [_described(each, columns) for each in part]
    if isinstance(part, frozenset):
        return sorted(part)
    if is_dataclass(part):
        return type(part).__name__, [_described(getattr(part, field.name), columns) for field in fields(part)]
    if callable(part) and not isinstance(part, type):
        raise _Unsigned
    return part


def mentions_secret(table: Table) -> bool:
    """Whether the plan could put one into its rows."""
    operations = [step.operation for step in ancestry([table])]
    parts = [serialized(e) for operation in operations for e in operation.expressions()]
    parts += [values.encode(o.frame, LARGEST_HASHED_BYTES) or b"" for o in operations if isinstance(o, Data)]
    return any(part is None or holds_secret(part) for part in parts)


def sources_of(*tables: Table) -> list[TableSource]:
    return [step.operation.source for step in ancestry(tables) if isinstance(step.operation, Scan)]


def files_of(*tables: Table) -> list[str]:
    return [file for source in sources_of(*tables) for file in source.files]


def signature_of(value: object, fingerprints: Fingerprints) -> SignedValue | None:
    table = as_table(value)
    found = Signer(fingerprints).sign(table)
    return SignedValue(found, files_of(table)) if found else None


def is_database(value: object) -> bool:
    """Whether all that it reads without a version is the result of a query, which is fetched whole in any case."""
    remote = [source for source in sources_of(as_table(value)) if not source.files]
    return bool(remote) and all(source.is_fetched for source in remote)
