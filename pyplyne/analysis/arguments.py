"""Reads the arguments of one call of a table verb."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from pyplyne.analysis.frames import Evaluate, Frame
from pyplyne.analysis.namespace import ColumnNamespace
from pyplyne.analysis.values import (
    SAME_NAME,
    UNKNOWN,
    Inferred,
    Known,
    KnownTable,
    Origins,
    as_data,
    as_table,
    as_value,
    made_from,
    stored,
)
from pyplyne.catalogue import Mode
from pyplyne.compiler.facts import TableExpression, VerbCall


class TableCall:
    def __init__(self, evaluate: Evaluate, code: VerbCall, table: KnownTable, frame: Frame) -> None:
        self._evaluate = evaluate
        self.code, self.verb = code, code.verb
        given = code.arguments
        self.arguments = [each for each in given if not each.is_option]
        self.options = {each.name: each for each in given if each.is_option}
        self.namespace = ColumnNamespace(table)
        self.outside = frame
        self.frame = frame._replace(namespace=self.namespace, site=None)
        self.inputs = [table]
        self.read: dict[ast.expr, Origins] = {}  # by expression

    def known(self, code: ast.expr) -> Known:
        if isinstance(code, TableExpression):
            known = self._evaluate(code.body, self.frame._replace(site=code))
            value = as_value(known)
            if selects := value.selects:  # whatever it may choose
                visible = self.namespace.visible.items()
                value = made_from(each for name, each in visible if selects(name, each.sure_type) is not False)
            self.read[code] = value.origins
            return known
        return self._evaluate(code, self.outside)

    def value(self, code: ast.expr) -> Inferred:
        return as_value(self.known(code))

    def option(self, name: str, default: object = None) -> Any:
        """Its plain value, or UNKNOWN."""
        if name in self.options:
            return as_data(self.known(self.options[name].value))
        return UNKNOWN if None in self.options else default

    def read_options(self) -> list[Inferred]:
        """Checks them all, and gives the columns that they name."""
        for option in self.options.values():
            if option.mode is not Mode.COLUMN:
                self.known(option.value)
        named = {
            name: list(self.columns([each.value])) for name, each in self.options.items() if each.mode is Mode.COLUMN
        }
        self.namespace.keys.update(value.name or SAME_NAME for value in named.get("by", ()))
        return [value for values in named.values() for value in values]

    def tables(self) -> list[KnownTable]:
        """The other tables that it is given."""
        for code, *_ in self.arguments:
            known = self.known(code.value if isinstance(code, ast.Starred) else code)
            items = known.items if isinstance(known, Inferred) else None
            self.inputs += map(as_table, [known] if items is None else items)
        return self.inputs[1:]

    def listed(self) -> list[Inferred]:
        """The columns that its arguments name."""
        return list(self.columns(each.value for each in self.arguments))

    def columns(self, codes: Iterable[ast.expr]) -> Iterator[Inferred]:
        """What stands where columns are wanted. One with no `name` may be any number of them."""
        for code in codes:
            if isinstance(code, ast.List | ast.Tuple):
                yield from self.columns(code.elts)
                continue
            value = self.value(code.value if isinstance(code, ast.Starred) else code)
            yield from self.frame.columns(value, code)

    def named(self) -> Iterator[tuple[str | None, Inferred, ast.expr]]:
        """Each argument's name, if that is known, its value and its code."""
        for code, _, name, _ in self.arguments:
            if name is None and self.verb.rest is Mode.COLUMN:
                yield from ((value.name, value, code) for value in self.columns([code]))
            elif name is None and isinstance(code, TableExpression):
                fields = (value := self.value(code)).fields
                yield from [(None, value, code)] if fields is None else ((n, as_value(fields[n]), code) for n in fields)
            else:
                yield name, self.value(code), code

    def new_table(self, columns: dict[str, Inferred], unnamed: list[Inferred]) -> KnownTable:
        rest = made_from(unnamed).origins | as_value(self.namespace.table).origins if unnamed else frozenset()
        return KnownTable({name: stored(value) for name, value in columns.items()}, not unnamed, rest)

    def unknown(self) -> KnownTable:
        return as_table(made_from(self.inputs))
