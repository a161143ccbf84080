"""Digests of plans: equal signatures mean equal tables."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import NamedTuple

import polars as pl

from pyplyne.cache import values
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.plan.frames import as_table
from pyplyne.plan.lowering import bare
from pyplyne.plan.operations import Data, Opaque, Operation, Scan
from pyplyne.plan.polars_internals import serialized
from pyplyne.plan.properties import is_volatile
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.table import Table, ancestry
from pyplyne.secrets import holds_secret

LARGEST_HASHED_BYTES = 256 << 20


class Signature(NamedTuple):
    digest: str
    files: list[str]


class Signer:
    """A plan has no signature if it reads anything but local files and tables in memory."""

    def __init__(self, fingerprints: Fingerprints, largest_data: int = LARGEST_HASHED_BYTES) -> None:
        self.fingerprints, self.largest_data = fingerprints, largest_data
        self._signed: dict[Table, str | None] = {}

    def sign(self, root: Table) -> str | None:
        for table in ancestry([root], lambda table: () if table in self._signed else table.inputs):
            if table not in self._signed:
                parts = [self._signed[parent] for parent in table.inputs]
                own = self._of_operation(table.operation) if all(parts) else None
                self._signed[table] = own and digest(own, parts)
        return self._signed[root]

    def stand_in(self, table: Table, signature: str) -> None:
        self._signed[table] = signature

    def of_source(self, source: TableSource) -> str | None:
        files = [(file, self.fingerprints.of_file(file), source.recipe(file)) for file in source.files]
        return digest(software(), files) if files else None

    def _of_operation(self, operation: Operation) -> str | None:
        match operation:
            case Data(backing=str(kept)):  # a table of the cache's, whose file is never written again
                return digest(kept)
            case Data(frame):
                return values.digest_value(frame, self.largest_data)
            case Scan(source):
                return self.of_source(source)
            case Opaque(label=label, volatile=volatile):
                return None if volatile else digest(label)
        return None if is_volatile(operation) else digest(software(), _described(operation))


def _described(part: object) -> object:
    if isinstance(part, pl.Expr):
        return serialized(part)
    if isinstance(part, Mapping):
        return [(name, _described(value)) for name, value in part.items()]
    if isinstance(part, tuple):
        return list(map(_described, part))
    if is_dataclass(part):
        return type(part).__name__, [_described(getattr(part, field.name)) for field in fields(part)]
    return part


def mentions_secret(table: Table) -> bool:
    """Whether the plan could put one into its rows."""
    operations = [step.operation for step in ancestry([table])]
    parts = [serialized(e) for operation in operations for e in operation.expressions()]
    parts += [values.encode(o.frame, LARGEST_HASHED_BYTES) or b"" for o in operations if isinstance(o, Data)]
    return any(part is None or holds_secret(part) for part in parts)


def sources_of(table: Table) -> list[TableSource]:
    return [step.operation.source for step in ancestry([table]) if isinstance(step.operation, Scan)]


def files_of(table: Table) -> list[str]:
    return [file for source in sources_of(table) for file in source.files]


def signature_of(value: object, fingerprints: Fingerprints) -> Signature | None:
    [table] = bare([as_table(value)])
    found = Signer(fingerprints).sign(table)
    return Signature(found, files_of(table)) if found else None


def is_database(value: object) -> bool:
    """Whether all that it reads without a version is the result of a query, which is fetched whole in any case."""
    remote = [source for source in sources_of(as_table(value)) if not source.files]
    return bool(remote) and all(source.is_fetched for source in remote)
