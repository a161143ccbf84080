"""Lowers the callback of a sequence verb: a lambda, an expression with placeholders, or one over a record's fields."""

import ast
from keyword import iskeyword
from typing import Any, NamedTuple
from unicodedata import normalize

from pyplyne.catalogue import FUNCTIONS, VERBS, Mode, Verb
from pyplyne.catalogue.selectors import ACROSS
from pyplyne.compiler import caching, facts, nodes, surface
from pyplyne.compiler.lowering import Lowerer, Role, function_called, is_language_call, is_plain_function
from pyplyne.compiler.names import VerbExpression, is_builtin
from pyplyne.compiler.nodes import constant, function, helper

_TAKES_CALLBACKS = {name for name, verbs in VERBS.items() if any(v.takes == "seq" and not v.stops_early for v in verbs)}
# Any other builtin is true of every row or fails on it, so in `filter` its name is a field.
_PREDICATES = {"bool", "len", "any", "all", "callable", "abs", "int", "float", "str", "sum", "min", "max", "list"}
_OPERATIONS = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.List, ast.Tuple, ast.Set)
_SEARCHES = (ast.In, ast.NotIn)
MAX_INLINED = 100  # nodes


def lower_callback(outer: Lowerer, node: ast.expr, verb: Verb) -> ast.expr:
    code = _lower_callback(outer, node, verb)
    callback = code.calculation if isinstance(code, facts.RecordFormula) else code
    if isinstance(callback, ast.Lambda) and not verb.combines:
        caching.make_task(callback.body)
    return code


def _lower_callback(outer: Lowerer, node: ast.expr, verb: Verb) -> ast.expr:
    if isinstance(node, ast.Lambda):
        return outer.lower_Lambda(node, Role.ARGUMENT, stored=False)
    search = _PlaceholderSearch(outer)
    search.visit(node, frozenset())
    if search.placeholders:
        parameters = _parameters(outer, search.placeholders)
        if len(parameters) != (2 if verb.combines else 1):
            gives = "two values, _1 and _2" if verb.combines else "one item, _"
            hint = "to leave one unused, write a lambda" if verb.combines else "for its parts, write _[0] and _[1]"
            raise outer.scope.error(node, f"{verb.name} gives its callback {gives}", hint)
        with outer.scope.inside():
            outer.scope.parameters.update(dict.fromkeys(parameters))
            return nodes.at(node, function(outer.lower(node), *parameters))
    if verb.conditions and isinstance(node, ast.Constant) and not isinstance(node.value, bool):
        hint = "write a field's name bare or in backticks; filter(_) keeps the items that are true"
        raise outer.scope.error(node, f"filter needs a test, and {node.value!r} is the same for every item", hint)
    if verb.combines:
        return outer.lower(node, Role.ARGUMENT)  # type: ignore[no-any-return]
    rewriter = RowExprRewriter(outer, variables_win=search.has_lambda)
    bare = node.id if isinstance(node, ast.Name) else ""
    applies = verb.named is not Mode.CALLBACK and (not verb.conditions or bare in _PREDICATES)
    return rewriter.rewrite(node, Role.ARGUMENT if bare and applies else Role.RESULT)


class _PlaceholderSearch:
    """Finds a callback's own placeholders. Those in the callbacks of verbs inside it are theirs."""

    def __init__(self, lowerer: Lowerer) -> None:
        self.lowerer = lowerer
        self.placeholders: list[ast.Name] = []
        self.has_lambda = False

    def visit(self, node: ast.AST, hidden: frozenset[str]) -> None:
        parts: Any = ast.iter_child_nodes(node)
        if isinstance(node, ast.Name):
            if node.id not in hidden and surface.PLACEHOLDER.fullmatch(node.id):
                self.placeholders.append(node)
            return
        if isinstance(node, ast.Lambda):
            self.has_lambda = True
            self.visit(node.args, hidden)
            parts, hidden = [node.body], hidden.union(each.arg for each in surface.parameters_of(node.args))
        elif clauses := getattr(node, "generators", None):
            self.visit(clauses[0].iter, hidden)
            parts = [*clauses[0].ifs, *(part for part in parts if part is not clauses[0])]
            hidden = hidden.union(each.id for clause in clauses for each in surface.names_in(clause.target))
        elif isinstance(node, surface.Pipe):
            parts = [node.subject, *(part for stage in node.stages for part in self.shared_parts(stage, 0))]
        elif isinstance(node, ast.Call) and function_called(node, self.lowerer.scope) is ACROSS:
            parts = node.args[:1]
        elif isinstance(node, ast.Call):
            parts = (
                self.shared_parts(node, 1) if self.takes_callbacks(node) and self.lowerer.calls_verb(node) else parts
            )
        for part in parts:
            self.visit(part, hidden)

    def takes_callbacks(self, node: ast.Call) -> bool:
        return isinstance(node.func, ast.Name) and node.func.id in _TAKES_CALLBACKS and self.lowerer.is_verb(node.func)

    def shared_parts(self, node: ast.expr, subjects: int) -> list[ast.expr]:
        if not (isinstance(node, ast.Call) and self.takes_callbacks(node)):
            return [node]
        initial = [*node.args[subjects + 1 :], *(keyword.value for keyword in node.keywords)]
        return node.args[:subjects] + (initial if VERBS[getattr(node.func, "id", "")][0].combines else [])


def _parameters(lowerer: Lowerer, placeholders: list[ast.Name]) -> list[str]:
    names = {node.id for node in placeholders}
    if names == {"_"}:
        return ["_"]
    if "_" in names:
        lone = next(node for node in placeholders if node.id == "_")
        raise lowerer.scope.error(lone, "cannot mix _ with numbered placeholders", "write _1 for the first argument")
    expected = [f"_{number + 1}" for number in range(len(names))]
    for node in placeholders:
        if node.id not in expected:
            message = "numbered placeholders must start at _1 and be consecutive"
            raise lowerer.scope.error(node, message, "to leave an argument unused, write a lambda: (a, b) => b")
    return expected


def _is_repeatable(part: ast.AST) -> bool:
    """Whether evaluating it twice is harmless. `in` could use up an iterator."""
    if isinstance(part, ast.Compare):
        searched = (right for op, right in zip(part.ops, part.comparators, strict=True) if isinstance(op, _SEARCHES))
        return all(isinstance(right, ast.List | ast.Tuple | ast.Set) for right in searched)
    return not isinstance(part, ast.expr) or isinstance(part, _OPERATIONS)


class _FormulaParameter(NamedTuple):
    """One parameter of a formula, which is a record's field unless the runtime finds that no record has it."""

    name: str
    reader: str  # `operand` gives a marker for a missing field, and `value` gives None
    otherwise: str = ""  # "variable" or "function"


class RowExprRewriter(VerbExpression):
    """Makes a function of the fields that an expression names, so that they are looked up once for all rows."""

    def __init__(self, outer: Lowerer, variables_win: bool) -> None:
        super().__init__(outer.scope, outer.verb)
        self.variables_win = variables_win  # with a lambda in it, a name that Python would know is Python's
        self.inputs: dict[_FormulaParameter, list[ast.Name]] = {}
        self.fallbacks: dict[_FormulaParameter, ast.expr] = {}

    def rewrite(self, node: ast.expr, role: Role) -> ast.expr:
        body = self.lower(node, role)
        own = {id(use) for uses in self.inputs.values() for use in uses}
        parts = [part for part in ast.walk(body) if id(part) not in own]
        taken = {p.id if isinstance(p, ast.Name) else p.arg for p in parts if isinstance(p, ast.Name | ast.arg)}
        readers = []
        for source, uses in self.inputs.items():
            name = source.name
            usable = (
                name.isidentifier() and not iskeyword(name) and name[:2] != "__" and normalize("NFKC", name) == name
            )
            parameter = name if usable else "field"
            while parameter in taken:
                parameter += "_"
            taken.add(parameter)
            for use in uses:
                use.id = parameter
            fallback = self.fallbacks.get(source)
            keywords = [nodes.at(fallback, ast.keyword(source.otherwise, nodes.delayed(fallback)))] if fallback else []
            reader = f"records.{source.reader}"
            readers.append(helper(facts.FormulaInput, uses[0], reader, constant(uses[0], name), keywords=keywords))
        calculation = function(body, *(uses[0].id for uses in self.inputs.values()))
        inlines = own and len(parts) <= MAX_INLINED and all(map(_is_repeatable, parts))
        inline = [nodes.at(node, ast.keyword("inline", constant(node, ast.unparse(body))))] if inlines else []
        return helper(facts.RecordFormula, node, "records.formula", calculation, *readers, keywords=inline)

    def field(self, node: ast.expr, name: str, role: Role, otherwise: str = "", fallback: Any = None) -> ast.expr:
        source = _FormulaParameter(name, "operand" if role in (Role.OPERAND, Role.OWNER) else "value", otherwise)
        use = nodes.name(node, name, facts.FieldRead)
        self.inputs.setdefault(source, []).append(use)
        if fallback:
            self.fallbacks[source] = fallback
        return use

    def builtin(self, node: ast.Name, role: Role) -> ast.expr:
        return self.field(node, node.id, role, "function", self.callee(node))

    def lower_ColumnName(self, node: surface.ColumnName, role: Role) -> ast.expr:
        return self.field(node, node.name, role)

    def lower_Name(self, node: ast.Name, role: Role) -> ast.expr:
        name, field = node.id, surface.column_name(node)
        if name in self.scope.parameters or (self.variables_win and self.scope.exists(name)):
            return self.scope.read(node, name)
        if self.variable(name, role):
            return self.field(node, field, role, "variable", self.scope.read(node, name, True))
        if role is Role.ARGUMENT and self.scope.find(name) is None and (is_builtin(name) or is_plain_function(name)):
            return self.builtin(node, role)
        return self.field(node, field, role)

    def lower_Call(self, node: ast.Call, role: Role) -> ast.expr:
        match node:
            case ast.Call(ast.Name(name), [ast.Constant(str(text))], []) if is_language_call(node, self.scope):
                if FUNCTIONS[name].kind == "aggregate":
                    hint = f"name a field bare or in backticks: {name}(`{text}`)"
                    raise self.scope.error(node, f"{name} was given the text {text!r}, not a field", hint)
        return super().lower_Call(node, role)

    # A missing field is a marker only where it is used up, so it never gets into a result.

    def lower_BinOp(self, node: ast.expr, role: Role) -> Any:
        return self.parts(node, Role.OPERAND)

    lower_UnaryOp = lower_BinOp

    def lower_Compare(self, node: ast.Compare, role: Role) -> Any:
        by_identity = any(isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops)
        return self.parts(node, Role.RESULT if by_identity else Role.OPERAND)

    def lower_BoolOp(self, node: ast.expr, role: Role) -> Any:
        return self.parts(node, Role.OPERAND if role in (Role.OPERAND, Role.OWNER) else Role.RESULT)

    lower_IfExp = lower_BoolOp
