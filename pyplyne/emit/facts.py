"""What is certain about a program's variables, which decides how plainly it can be written."""

import ast
import sys
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from pyplyne.catalogue import FUNCTIONS
from pyplyne.compiler.program import Statement
from pyplyne.dag.lowered import helper_name, unwrapped, verb_of
from pyplyne.source import Source

_ATTRIBUTES_OF_VALUES = {*dir(str), *dir(datetime), "dt", "str", "list", "struct", "cast"}
_BUILTIN_RESULTS = {"len": "int", "int": "int", "float": "float", "str": "str", "bool": "bool", "range": "scalars"}


class Columns(NamedTuple):
    """What is known of the table that a verb is given."""

    types: Mapping[str, str | None]
    complete: bool  # it has no other columns


KnownColumns = Mapping[tuple[Source, int, int], Columns]  # by where the verb starts


class Facts:
    """A fact about a name holds for all its bindings, so it doesn't depend on when a lambda is called."""

    def __init__(self, statements: list[Statement], plans: Collection[str], columns: KnownColumns) -> None:
        """`plans` are the tables that aren't collected."""
        self.plans, self.columns = plans, columns
        self.first_bound: dict[str, int] = {}
        self._holds: dict[str, set[tuple[str, str | None]]] = {}
        self._kinds: dict[str, set[str | None]] = {}
        self._origins: dict[str, set[str | None]] = {}
        self._parameters = {name for statement in statements for name in _parameters_in(statement.code)}
        for index, statement in enumerate(statements):
            code = statement.code
            for name, origin in bound_by(code):
                self.first_bound.setdefault(name, index)
                kind = self.kind_of(code.value) if isinstance(code, ast.Assign) else None
                self._holds.setdefault(name, set()).add((statement.binding.holds, statement.binding.shape))
                self._kinds.setdefault(name, set()).add(kind)
                self._origins.setdefault(name, set()).add(origin)
        self._lazy: set[str] = set()
        self._find_lazy(statements)

    def holds(self, name: str) -> str:
        found = _only({holds for holds, _ in self._holds.get(name, ())}) or "unknown"
        return "value" if found == "unknown" and self.kind(name) else found

    def is_sequence(self, name: str) -> bool:
        return self._holds.get(name) == {("value", "seq")} and name not in self._parameters

    def is_table(self, name: str) -> bool:
        return self.holds(name) == "table" and self.is_global(name)

    def kind(self, name: str) -> str | None:
        """The type of a plain value, with "scalars" for a sequence of numbers or text, and "number" for any."""
        return _only(self._kinds.get(name, set()))

    def origin(self, name: str) -> str | None:
        """What an import has bound it to, such as "datetime.date"."""
        return _only(self._origins.get(name, set()))

    def is_global(self, name: str) -> bool:
        """No lambda or comprehension has a parameter of this name."""
        return name not in self._parameters

    def is_builtin(self, name: str) -> bool:
        return name not in self.first_bound and self.is_global(name)

    def hides_function(self, name: str) -> bool | None:
        """Whether the variable takes the place of the language's function of its name. None if only a run can tell."""
        if not self.is_global(name):
            return None
        if self.origin(name) in ("datetime.date", "datetime.datetime") or self.holds(name) in ("value", "module"):
            return False
        return True if self.origin(name) and self.is_standard(name) else None

    def is_module_with(self, name: str, attribute: str) -> bool:
        """Whether `name.attribute` can only mean a module, as `time.hour` can't."""
        is_module = self.holds(name) == "module" and self.is_global(name)
        return is_module and (attribute not in _ATTRIBUTES_OF_VALUES or self.origin(name) == "polars")

    def is_standard(self, name: str) -> bool:
        """It is one of Python's builtins, or comes from its standard library."""
        origin = self.origin(name)
        return origin.partition(".")[0] in sys.stdlib_module_names if origin else self.is_builtin(name)

    def kind_of(self, node: ast.expr) -> str | None:
        node = unwrapped(node, "auto", "as_seq")
        helper = helper_name(node) or ""
        match node:
            case ast.Constant(value=value):
                return None if value is None else type(value).__name__
            case ast.JoinedStr():
                return "str"
            case ast.Name(id=name):
                return None if name in self._parameters else self.kind(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.kind_of(operand)
            case ast.BinOp(left=left, right=right):
                return "number" if self.kind_of(left) and self.kind_of(right) else None
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return "scalars" if all(self.kind_of(item) in ("int", "float", "str") for item in items) else None
            case ast.Call(args=[_, ast.Constant(value=declared), default]) if helper == "param":
                usual = self.kind_of(default.body) if isinstance(default, ast.Lambda) else declared
                return str(declared or usual) if usual else None
            case ast.Call(args=[subject, *_]) if helper in ("filter_items", "head_items"):
                return self.kind_of(subject)
            case ast.Call() if helper.startswith("functions."):
                return FUNCTIONS[helper.removeprefix("functions.")].returns if _is_total(node) else None
        return _BUILTIN_RESULTS.get(self.builtin_called(node))

    def builtin_called(self, node: ast.AST) -> str:
        name = node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""
        return name if self.is_builtin(name) else ""

    def may_be_lazy(self, node: ast.AST) -> bool:
        """Whether a `LazyFrame` could come out of it."""
        pending = [node]
        while pending:
            part = pending.pop()
            helper, verb = helper_name(part), verb_of(part)
            if helper == "defer" or (isinstance(part, ast.Attribute) and part.attr == "lazy"):
                return True
            if isinstance(part, ast.Name) and part.id in self._lazy:
                return True
            if not (verb and verb.gives == "df") and self.builtin_called(part) not in _BUILTIN_RESULTS:
                pending += ast.iter_child_nodes(part)
        return False

    def _find_lazy(self, statements: list[Statement]) -> None:
        self._lazy |= {
            name for name, origins in self._origins.items() if origins != {None} and not self.is_standard(name)
        }
        count = -1
        while count < len(self._lazy):  # a lambda may read a name that is bound further down
            count = len(self._lazy)
            for code in (statement.code for statement in statements):
                if isinstance(code, ast.Assign | ast.Expr) and self.may_be_lazy(code.value):
                    self._lazy |= {name for name, _ in bound_by(code)} | set(_changed_by(code))


def bound_by(code: ast.stmt) -> list[tuple[str, str | None]]:
    """The names that a statement binds, each with what it imports under that name."""
    if isinstance(code, ast.ImportFrom):
        return [(alias.asname or alias.name, f"{code.module}.{alias.name}") for alias in code.names]
    if isinstance(code, ast.Import):
        packages = ((alias, alias.name.partition(".")[0]) for alias in code.names)
        return [(alias.asname, alias.name) if alias.asname else (package, package) for alias, package in packages]
    return [(target.id, None) for target in getattr(code, "targets", ())]


def _parameters_in(code: ast.stmt) -> Iterable[str]:
    """Less those of a record expression, which the lowering keeps apart from the variables that it reads."""
    parts: list[Any] = list(ast.walk(getattr(code, "value", code)))
    formulas = [part.args[0] for part in parts if helper_name(part) == "records.formula"]
    fields = {argument for formula in formulas for argument in formula.args.args}
    yield from (part.arg for part in parts if isinstance(part, ast.arg) and part not in fields)
    yield from (part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store))


def _changed_by(code: ast.stmt) -> Iterable[str]:
    """The containers that it may add to."""
    for part in ast.walk(code):
        if isinstance(part, ast.Attribute) and part.attr in ("append", "extend", "insert", "update", "setdefault"):
            yield from (each.id for each in ast.walk(part.value) if isinstance(each, ast.Name))


def _is_total(call: ast.Call) -> bool:
    """Given a variable, a function of the language could give None."""
    return all(isinstance(argument, ast.Constant) and argument.value for argument in call.args)


def _only(found: Collection[str | None]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None
