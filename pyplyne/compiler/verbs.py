"""Lowers the call of a verb: checks the shape of its subject, and reads each argument as the catalogue says."""

import ast
import builtins
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pyplyne.catalogue import FUNCTIONS, VERBS, Mode, Verb
from pyplyne.catalogue.columns import MIRRORED
from pyplyne.catalogue.entry import ColumnRule, StepRole
from pyplyne.catalogue.selectors import COL
from pyplyne.compiler import commands, facts, nodes, surface
from pyplyne.compiler.columns import ANY_SUMMARY, TableExprRewriter
from pyplyne.compiler.lowering import Flow, Lowerer, Role, function_called, is_language_call
from pyplyne.compiler.names import is_builtin
from pyplyne.compiler.nodes import constant, helper
from pyplyne.compiler.operators import SYMBOLS
from pyplyne.compiler.program import COLUMNS
from pyplyne.compiler.rows import lower_callback
from pyplyne.diagnostics import CompileError, did_you_mean

MAX_DOUBTS = 4  # each such call within another's arguments doubles the code
_SUBJECT = f"{COLUMNS}subject"


def lower_verb(lowerer: Lowerer, call: ast.Call, subject: Flow | None, leave: str) -> Flow:
    assert isinstance(call.func, ast.Name)
    name = call.func.id
    binding = lowerer.scope.find(name)
    if binding and binding.holds == "unknown" and binding.shape is None and lowerer.scope.exists(name):
        return _verb_or_function(lowerer, call, subject, leave)
    return _VerbLowerer(lowerer, call, name).lower(subject, leave)


def _verb_or_function(lowerer: Lowerer, call: ast.Call, subject: Flow | None, leave: str) -> Flow:
    """A variable has the verb's name. If both readings make sense, the run shows whether it is a function."""
    scope, name = lowerer.scope, getattr(call.func, "id", "")
    if scope.doubts >= MAX_DOUBTS:
        raise scope.error(call.func, f"`{name}` is both a verb and a variable", "rename the variable")
    references, known = scope.shared.references, len(scope.shared.references)
    piped = subject and subject._replace(code=nodes.name(call, _SUBJECT, facts.LocalRead))
    as_function = as_verb = None
    scope.doubts += 1
    with suppress(CompileError):
        code = lowerer.call(deepcopy(call), *([piped.code] if piped else []))
        if all(each.definition or each.name in scope.given for each in references[known:]):  # no name is a column's
            as_function, known = code, len(references)
            as_verb = _VerbLowerer(lowerer, deepcopy(call), name).lower(piped, leave)
    scope.doubts -= 1
    del references[known:]
    if as_function is None:
        return _VerbLowerer(lowerer, call, name).lower(subject, leave)
    if as_verb:
        test = helper(facts.IsFunction, call, "records.is_function", scope.read(call.func, name))
        del references[known:]
        code = nodes.at(call, ast.IfExp(test, as_function, as_verb.concrete(leave)))
    if subject:
        code = nodes.at(call, facts.PythonCall(nodes.function(code, _SUBJECT), [subject.concrete(leave)], []))
    return Flow(code, as_verb.shape if as_verb else subject.shape if subject else None)


class _VerbLowerer:
    def __init__(self, lowerer: Lowerer, call: ast.Call, name: str) -> None:
        self.lowerer, self.scope, self.call, self.name = lowerer, lowerer.scope, call, name
        self.verb = VERBS[name][0]
        self.summaries: set[str] = set()

    def lower(self, subject: Flow | None, leave: str) -> Flow:
        call, given, written = self.call, self.call.args, None
        if self.verb.takes is None:
            if subject:  # "sales.csv" |> read_csv
                given = [nodes.at(subject.code, surface.Piped()), *given]
                given[0].code = subject.concrete()  # type: ignore[attr-defined]
            if self.verb.role:
                return self.path_or_command(given)
            return Flow(self.build([], given), "df", "table", plan=True)
        if subject is None and self.verb.rest is Mode.TABLE and given and isinstance(given[0], ast.Starred):
            nothing = surface.Annotate("df", nodes.at(call, ast.List([], nodes.LOAD)))
            subject = self.lowerer.flow(nodes.at(call, nothing), leave)
        if subject is None:
            if not given or isinstance(given[0], ast.Starred):
                raise self.error(call, f"{self.name} has nothing to work on", f"write data |> {self.verb.signature}")
            written, given = self.scope.text(given[0]), given[1:]
            subject = self.lowerer.flow(call.args[0], leave)
        self.verb = verb = self.choose(subject, written)
        code = self.build([_streamlined(subject.code, verb)], given)
        if verb.gives == "same":
            plan = subject.shape != "seq" and not verb.computes
            return subject._replace(code=code, plan=plan)
        if verb.gives == "df":
            return Flow(code, "df", "table", plan=True)
        return Flow(code, verb.gives, "value" if verb.gives else "unknown")

    def path_or_command(self, given: list[ast.expr]) -> Flow:
        code = self.build([], given)
        assert isinstance(code, facts.VerbCall)
        if self.verb.role is StepRole.COMMAND:
            commands.separate_values(code, self.scope)
        self.scope.has_producers |= self.verb.role is not StepRole.INPUT
        return Flow(code, "seq" if self.verb.gives else None, "value")

    def choose(self, subject: Flow, written: str | None) -> Verb:
        name, verbs = self.name, VERBS[self.name]
        for verb in verbs:
            if verb.takes in ("any", subject.shape):
                return verb
        if subject.suspect and self.scope.shared.blame(subject.suspect):
            return verbs[0]  # the program won't run, but it may have other mistakes to report
        wanted = " or ".join(str(verb.takes) for verb in verbs)
        if subject.shape is None:
            shown = written or (self.scope.text(subject.code) if not isinstance(subject.code, ast.Call) else "...")
            hint = f"say what it is: {verbs[0].takes} {shown} |> {name}(...)"
            if written and Mode.CALLBACK in verbs[0].arguments and len(self.call.args) > 1:
                hint = f"the sequence comes first, with its shape: seq items |> {name}(function)"
                if hasattr(builtins, name):
                    hint += f"; for Python's {name}, write {name}(x => {shown}(x), items)"
            raise self.error(self.call, f"{name} requires a known {wanted} pipeline", hint)
        hint = f"add |> {'to_table' if wanted == 'df' else 'to_rows'}() before it"
        hint += f", or use {verbs[0].counterpart}" if verbs[0].counterpart else ""
        hint = "remove it" if verbs[0].gives == subject.shape else hint
        if subject.holds == "unknown":
            hint += f"; if a function or method has changed the shape, restate it: {wanted} (...) |> {name}(...)"
        raise self.error(self.call, f"{name} is a {wanted} verb, but the current pipeline is {subject.shape}", hint)

    def error(self, node: Any, message: str, hint: str | None = None) -> CompileError:
        return self.scope.error(node, message, hint or f"write {self.verb.signature}")

    def build(self, arguments: list[ast.expr], given: list[ast.expr]) -> ast.expr:
        verb, keywords, position = self.verb, [], 0
        modes: list[Mode] = []
        written: list[Any] = sorted([*given, *self.call.keywords], key=nodes.start) if self.call.keywords else given
        for argument in written:
            if not isinstance(argument, ast.keyword):
                mode = verb.arguments[position] if position < len(verb.arguments) else verb.rest
                if isinstance(argument, ast.Starred) and _spreads_expressions(argument, verb):
                    arguments.append(self.expression(argument.value, is_condition=verb.conditions, is_spread=True))
                    modes.append(verb.rest or Mode.EXPRESSION)
                    position += 1
                    continue
                is_message = verb.guards and position and argument is given[-1] and not self.is_condition(argument)
                if is_message or isinstance(argument, ast.Starred):
                    mode = Mode.VALUE
                elif mode is None and verb.named not in (None, Mode.VALUE):
                    raise self.error(argument, f"each argument of {verb.name} needs a name")
                elif mode is None:
                    raise self.error(argument, f"too many arguments for {verb.name}")
                if mode is Mode.EXPRESSION:
                    arguments.append(self.expression(argument, is_condition=verb.conditions))
                    self.note_summary(ANY_SUMMARY)
                else:
                    arguments.append(self.argument(argument, mode))
                modes.append(mode)
                position += 1
            elif option := self.option(argument):
                keywords.append(nodes.at(argument, ast.keyword(argument.arg, self.argument(argument.value, option))))
            elif argument.arg is None and verb.named is Mode.EXPRESSION and not _is_variable(argument.value):
                spread = self.spread_columns(argument.value)
                arguments += spread
                modes += [Mode.EXPRESSION] * len(spread)
            else:
                arguments.append(self.named(argument))
                modes.append(verb.named if argument.arg and verb.named else Mode.VALUE)
        by_name = sum(keyword.arg not in verb.options for keyword in keywords)
        if position + by_name < verb.required and not any(isinstance(each, ast.Starred) for each in given):
            raise self.error(self.call, f"{verb.name} needs {'an argument' if not position else 'more arguments'}")
        call = helper(facts.VerbCall, self.call, verb.attribute, *arguments, keywords=keywords)
        call.modes = tuple(modes)
        return call

    def is_condition(self, node: ast.expr) -> bool:
        """Rather than a message, which is plain Python and names no column."""
        match node:
            case ast.Compare() | ast.UnaryOp() | surface.ColumnName():
                return True
            case ast.Name(id=name):
                return not (name in self.scope.parameters or self.scope.find(name) or is_builtin(name))
            case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS and FUNCTIONS[name].returns == "bool":
                return True
            case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS and FUNCTIONS[name].finds_columns:
                return True
            case ast.Call(func=callee, args=given):
                names = (each for each in given if isinstance(each, ast.Name | surface.ColumnName | ast.Call))
                owners = [callee.value] if isinstance(callee, ast.Attribute) else []
                return any(map(self.is_condition, [*owners, *names]))
            case ast.BoolOp(values=parts):
                return self.is_condition(parts[-1])
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                return True
            case ast.IfExp(body=part) | ast.Attribute(value=part) | ast.Subscript(value=part):
                return self.is_condition(part)
        return False

    def option(self, keyword: ast.keyword) -> Mode | None:
        """How to read a named argument that stays a keyword. None if it names a column."""
        verb, name = self.verb, keyword.arg
        if name in verb.options and not isinstance(keyword, surface.ColumnKeyword):
            return verb.options[name or ""]
        if verb.named is Mode.VALUE or (name is None and verb.named is None):
            return Mode.VALUE
        if verb.named is None:
            usual = f"to compare, write {name} == ..." if verb.conditions else None
            hint = did_you_mean(name or "", verb.options) or usual
            raise self.error(keyword, f"{verb.name} has no option `{name}`", hint)
        return None

    def named(self, keyword: ast.keyword) -> ast.expr:
        if keyword.arg is None:
            pairs = helper(facts.SpreadFields, keyword, "records.named", self.argument(keyword.value, Mode.VALUE))
            return nodes.at(keyword, ast.Starred(pairs, nodes.LOAD))
        value = self.argument(keyword.value, self.verb.named or Mode.VALUE)
        self.note_summary(name := surface.column_name(keyword))
        return nodes.pair(keyword, constant(keyword, name), value, kind=facts.NamedArgument)

    def note_summary(self, name: str) -> None:
        if self.verb.columns is ColumnRule.SUMMARIZE:
            self.summaries.add(name)

    def spread_columns(self, node: ast.expr) -> list[ast.expr]:
        """`**node`. Names that are written out make ordinary named arguments, each of which sees the earlier ones."""
        names = [getattr(key, "value", None) for key in node.keys] if isinstance(node, ast.Dict) else [None]
        if isinstance(node, ast.Dict) and all(type(name) is str for name in names) and len({*names}) == len(names):
            pairs = zip(names, node.values, strict=True)
            return [self.named(nodes.at(value, ast.keyword(name, value))) for name, value in pairs]
        mapping = node if isinstance(node, ast.Dict | ast.DictComp) else nodes.at(node, ast.Dict([None], [node]))
        lowered = self.expression(mapping, is_spread=True)
        self.note_summary(ANY_SUMMARY)
        return [lowered]

    def expression(self, node: ast.expr, **kind: bool) -> ast.expr:
        if isinstance(node, ast.Lambda):
            hint = "name the columns themselves, as in amount > 0; or use to_rows() and the sequence verbs"
            raise self.error(node, f"{self.name} takes an expression over columns, not a lambda", hint)
        return TableExprRewriter(self.lowerer, self.summaries).rewrite(node, **kind)

    def argument(self, node: ast.expr, mode: Mode) -> Any:
        match mode:
            case Mode.TABLE:
                return self.lowerer.flow(node).code
            case Mode.EXPRESSION:
                return self.expression(node)
            case Mode.COLUMN:
                return self.names(node) or self.column_expression(node)
            case Mode.FIELD:
                return self.names(node) or self.field_expression(node)
            case Mode.JOIN_KEYS:
                return self.join_keys(node)
            case Mode.CALLBACK:
                is_name = isinstance(node, ast.Name | ast.Compare | surface.ColumnName) and self.is_condition(node)
                if self.verb.takes == "df" and (is_name or isinstance(node, ast.Constant)):
                    raise self.error(node, f"each argument of {self.name} needs a name", "write rename(new = old)")
                return lower_callback(self.lowerer, node, self.verb)
        return self.lowerer.lower(node)

    def names(self, node: ast.expr) -> Any:
        """Lowers what names columns outright. None for any other expression."""
        match node:
            case ast.Name(id="_") if self.verb.takes == "seq":
                return None
            case ast.Name(id=name) if name not in self.scope.parameters:
                return constant(node, surface.column_name(node))
            case surface.ColumnName():
                return constant(node, node.name)
            case ast.Name() | ast.Constant() | ast.Starred() | surface.VariableName():
                return self.lowerer.lower(node)
            case ast.List() | ast.Tuple():
                mode = Mode.FIELD if self.verb.takes == "seq" else Mode.COLUMN
                return nodes.at(node, ast.List([self.argument(item, mode) for item in node.elts], nodes.LOAD))
        return None

    def descending_key(self, node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Call(func=ast.Name(id="desc"), args=[key], keywords=[]) if is_language_call(node, self.scope):
                return key
        return None

    def column_expression(self, node: ast.expr) -> ast.expr:
        key = self.descending_key(node)
        if isinstance(node, ast.Call) and isinstance(key, ast.Name | ast.Constant):
            name = self.names(key)
            if isinstance(name, ast.Constant) and isinstance(name.value, str):
                node.args = [nodes.at(key, surface.ColumnName(name.value))]
        return TableExprRewriter(self.lowerer).rewrite(node)

    def field_expression(self, node: ast.expr) -> Any:
        if not self.verb.keys:
            return self.lowerer.lower(node)
        if key := self.descending_key(node):
            return helper(facts.DescendingKey, node, "records.ReversedKey", self.argument(key, Mode.FIELD))
        return lower_callback(self.lowerer, node, self.verb)

    def join_keys(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            parts = node.values
        elif isinstance(node, ast.List | ast.Tuple):
            parts = node.elts
        elif isinstance(node, ast.Compare):
            parts = [node]
        else:
            return self.join_key(node)
        return nodes.at(node, ast.List([key for part in parts for key in self.join_conditions(part)], nodes.LOAD))

    def join_conditions(self, node: ast.expr) -> list[Any]:
        """An inequality is (column, symbol, column). `low <= x < high` is two, both with `x` first."""
        symbols = [SYMBOLS[type(each)] for each in node.ops] if isinstance(node, ast.Compare) else []
        if not (isinstance(node, ast.Compare) and len(symbols) <= 2 and MIRRORED.keys() >= set(symbols)):
            return [self.join_key(node)]
        if "how" not in self.verb.options:
            hint = 'write on=time, and direction="backward" or "forward"; join takes ranges'
            raise self.error(node, f"{self.name} takes the names of its keys, not a comparison of order", hint)
        first, middle, *last = node.left, *node.comparators
        links = [(first, symbols[0], middle)]
        if last:
            links = [(deepcopy(middle), MIRRORED[symbols[0]], first), (middle, symbols[1], last[0])]
        return [nodes.pair(node, self.join_key(a), constant(node, symbol), self.join_key(b)) for a, symbol, b in links]

    def join_key(self, node: ast.expr) -> Any:
        match node:
            case ast.Compare(ops=[ast.Eq()], comparators=[right]):
                return nodes.pair(node, self.join_key(node.left), self.join_key(right))
            case ast.Call(args=[text], keywords=[]) if function_called(node, self.scope) is COL:
                return self.lowerer.lower(text)
            case ast.Call() if (entry := function_called(node, self.scope)) and entry.selects:
                return self.lowerer.lower(node)
            case (
                ast.Compare() | ast.BoolOp() | ast.BinOp() | ast.Call() | ast.UnaryOp() | ast.Constant(int() | float())
            ):
                hint = "write on=id or on = a == b and c <= d; compute a key with mutate first, and test with where"
                raise self.error(node, "tables are joined on columns, with ==, <, <=, > or >=", hint)
            case ast.List() | ast.Tuple():
                return nodes.pair(node, *map(self.join_key, node.elts))
        return self.names(node) or self.lowerer.lower(node, Role.RESULT)


def _spreads_expressions(argument: ast.Starred, verb: Verb) -> bool:
    return verb.rest in (Mode.COLUMN, Mode.EXPRESSION) and isinstance(argument.value, ast.ListComp | ast.GeneratorExp)


def _is_variable(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | surface.VariableName | ast.Attribute)


def _streamlined(subject: ast.expr, verb: Verb) -> ast.expr:
    """Spares a sequence the work that the next verb would throw away."""
    match subject:
        case facts.VerbCall(verb=Verb(name="set_fields")) if verb.name == "keep_fields":
            subject.keywords.append(
                nodes.at(subject, ast.keyword("pending", nodes.at(subject, facts.RuntimeFlag(True))))
            )
        case facts.Boundary(kind="seq") if verb.stops_early:
            return subject.value  # it may never end
    return subject
