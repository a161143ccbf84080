"""Reads the arguments of one call of a table verb."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from pyplyne.analysis.draft import Draft
from pyplyne.analysis.expressions import Evaluate
from pyplyne.analysis.frames import Frame
from pyplyne.analysis.values import Known, Table, Value, as_data, as_table, as_value, made_from, stored
from pyplyne.compiler.program import COLUMNS
from pyplyne.dag.link import UNKNOWN


class VerbCall:
    def __init__(self, evaluate: Evaluate, code: ast.Call, table: Table, frame: Frame) -> None:
        self._evaluate = evaluate
        self.code = code
        self.arguments = code.args[1:]
        self.options = {keyword.arg: keyword.value for keyword in code.keywords}
        self.draft = Draft(table)
        self.outside = frame
        self.frame = frame._replace(draft=self.draft)
        self.inputs = [table]

    def known(self, code: ast.expr) -> Known:
        if isinstance(code, ast.Lambda) and [argument.arg for argument in code.args.args] == [COLUMNS]:
            return self._evaluate(code.body, self.frame)
        return self._evaluate(code, self.outside)

    def value(self, code: ast.expr) -> Value:
        return as_value(self.known(code))

    def option(self, name: str, default: object = None) -> Any:
        """Its plain value, or UNKNOWN."""
        if name in self.options:
            return as_data(self.known(self.options[name]))
        return UNKNOWN if None in self.options else default

    def tables(self) -> list[Table]:
        """The other tables that it is given."""
        for code in self.arguments:
            known = self.known(code.value if isinstance(code, ast.Starred) else code)
            items = known.items if isinstance(known, Value) else None
            self.inputs += map(as_table, [known] if items is None else items)
        return self.inputs[1:]

    def columns(self, codes: Iterable[ast.expr | None]) -> Iterator[Value]:
        """What stands where columns are wanted. One with no `name` may be any number of them."""
        for code in filter(None, codes):
            if isinstance(code, ast.List | ast.Tuple):
                yield from self.columns(code.elts)
                continue
            value = self.value(code.value if isinstance(code, ast.Starred) else code)
            for item in map(as_value, [value] if value.items is None else value.items):
                if isinstance(item.constant, str):
                    yield self.draft.column(item.constant, code, self.frame)
                elif item.constant is not None:
                    yield item

    def named(self, *, takes_names: bool) -> Iterator[tuple[str | None, Value, ast.expr]]:
        """Each argument's name, if that is known, its value and its code."""
        for code in self.arguments:
            if pair := as_pair(code):
                yield pair[0], self.value(pair[1]), pair[1]
            elif takes_names:
                yield from ((value.name, value, code) for value in self.columns([code]))
            else:
                yield None, self.value(code), code

    def window(self) -> None:
        list(self.columns(map(self.options.get, ("by", "order"))))

    def new_table(self, columns: dict[str, Value], unnamed: list[Value]) -> Table:
        rest = made_from(unnamed).origins | as_value(self.draft.table).origins if unnamed else frozenset()
        return Table({name: stored(value) for name, value in columns.items()}, not unnamed, rest)


def as_pair(code: ast.expr) -> tuple[str, ast.expr] | None:
    """`name = argument`."""
    match code:
        case ast.Tuple(elts=[ast.Constant(value=str(name)), ast.Lambda() as argument]):
            return name, argument
    return None
