"""Follows lowered statements in order, with what is known of each value in place of the value."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from pyplyne.analysis import operations, selectors
from pyplyne.analysis.arguments import TableCall
from pyplyne.analysis.expressions import ColumnChecker, require_condition
from pyplyne.analysis.frames import Findings, Frame, Stage
from pyplyne.analysis.inputs import HeaderReader, KnownFiles
from pyplyne.analysis.values import (
    ANY,
    UNKNOWN,
    Imported,
    Inferred,
    Known,
    KnownLambda,
    KnownTable,
    Unread,
    as_table,
    as_value,
    made_from,
    of_constant,
)
from pyplyne.analysis.verbs import RULES, literal_table
from pyplyne.catalogue import BY_ATTRIBUTE, ColumnRule, Mode
from pyplyne.catalogue.columns import shared_rejects
from pyplyne.catalogue.commands import refused_command_text
from pyplyne.catalogue.entry import StepRole
from pyplyne.catalogue.synonyms import undefined
from pyplyne.compiler import facts
from pyplyne.compiler.operators import ARITHMETIC, SYMBOLS
from pyplyne.compiler.surface import names_in, parameters_of
from pyplyne.dag.graph import Effect, Graph, Node, Place
from pyplyne.dag.safe import SEES_EVERY_VARIABLE
from pyplyne.dag.select import variables_of

MAX_COLUMNS = 5_000  # a wider table counts as unknown
MAX_LAMBDA_CALLS = 50  # that are followed in one statement
MAX_MACRO_CALLS = 2_000  # the same for those in table expressions, and for the items of comprehensions there
MAX_NAME = 1_000  # characters of a text that is followed, as it may name a column
MAX_SUGGESTED = 300  # of the latest names

_BUILTIN_RESULTS = {"len": "int", "int": "int", "float": "float", "str": "str", "bool": "bool"}


class Checker:
    def __init__(self, graph: Graph, read_header: HeaderReader, *, before_run: bool = False) -> None:
        """`before_run`, a file is opened only once a verb needs its columns."""
        self.graph = graph
        self.before_run = before_run
        self.inputs = KnownFiles(graph, read_header)
        self.findings = Findings()
        self.names = Counter(name for node in graph.nodes for name in node.binds)  # how often each is bound
        self.given: Mapping[str, Known] = {}  # bound before the first statement
        self.lost: set[str] = set()  # names whose latest binding didn't compile
        self._any_name = False  # something like `exec` may have bound it
        self._calls_left = self._macros_left = 0
        self._expanding: list[ast.Lambda] = []
        self._rejects: set[str] = set()  # the files in which checks set rows aside

    def check(self, node: Node) -> None:
        if isinstance(node.code, ast.Assign | ast.Expr):
            self._calls_left, self._macros_left = MAX_LAMBDA_CALLS, MAX_MACRO_CALLS
            try:
                known = self.evaluate(node.code.value, Frame(self.findings, node, node.source))
            except RecursionError:
                known = ANY
            constant = self.graph.constants.get(node.index, UNKNOWN)
            if constant is not UNKNOWN and not (self.inputs.disturbed and node.kind != "param"):
                exact = of_constant(constant)
                known = known if isinstance(known, Inferred) and known.type in ("list", "duration") else exact
            if isinstance(known, Inferred) and node.precedes_change:
                known = Inferred(origins=known.origins)
            self.findings.values[node.index] = known
        self.lost.difference_update(node.binds)
        self._note_python(node)
        self._forget_changed(node)

    def pass_over(self, names: Iterable[str], text: str) -> None:
        """For a statement that didn't compile. What it was meant to do must not be missed by later ones."""
        self.lost.update(names)
        if any(word in BY_ATTRIBUTE and BY_ATTRIBUTE[word].access == "writes" for word in re.findall(r"\w+", text)):
            self.inputs.disturb()

    def _note_python(self, node: Node) -> None:
        """A run that we stopped wrongly could never bring its files up to date, so before one we trust no Python."""
        if node.effect is Effect.ANYTHING and not node.imports:
            takes_table = node.accesses or any(self.graph.nodes[index].holds_table for index in node.reads.values())
            is_harmless = takes_table or not node.may_write_anywhere
            self.inputs.disturb(distrust=self.before_run or not is_harmless)
        elif self.before_run and any(imported.local for imported in node.imports.values()):
            self.inputs.disturb()

    def _forget_changed(self, node: Node) -> None:
        values = self.findings.values
        for changed in [values.get(index) for index in node.mutates]:
            if isinstance(changed, KnownTable | Unread):
                values.update({index: as_value(changed) for index, known in values.items() if known is changed})

    def evaluate(self, code: ast.expr, frame: Frame) -> Known:
        known = self._evaluate(code, frame)
        self.findings.known.setdefault(code, known)  # a lambda is looked at first where it is written
        return known

    def _evaluate(self, code: ast.expr, frame: Frame) -> Known:
        match code:
            case ast.Constant():
                return of_constant(code.value)
            case ast.Call():
                return self._call(code, frame)
            case facts.ColumnRead() if frame.namespace:
                return frame.column(code.name, code)
            case facts.MacroBody():
                return self.evaluate(code.expansion.body if frame.namespace else code.plain, frame)
            case facts.VariableRead():
                return self._variable(code, frame, is_called=False) or ANY
            case facts.LocalRead():
                return frame.locals.get(code.id, ANY)
            case ast.Name():
                self._any_name |= f"builtins.{code.id}" in SEES_EVERY_VARIABLE
                return ANY
            case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
                return self._binary(code, self._value(left, frame), self._value(right, frame), frame)
            case ast.UnaryOp():
                return self._unary(code, self._value(code.operand, frame))
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                items = tuple(self.evaluate(part, frame) for part in parts)
                spread = any(isinstance(part, ast.Starred) for part in parts)
                return made_from(items, "list")._replace(items=None if spread else items, is_column=False)
            case ast.Dict():
                return self._dict(code, frame)
            case facts.Unpacked():
                return self._walk([code.whole], frame)
            case ast.Subscript():
                return self._subscript(code, frame)
            case ast.Lambda():
                self._walk([code.args], frame)
                parameters = (each.arg for each in parameters_of(code.args))
                self.evaluate(code.body, _with_locals(frame, parameters)._replace(runs_later=True, may_not_run=True))
                return KnownLambda(code, frame.source, frame.locals)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                inner = _with_locals(frame, (each.id for clause in code.generators for each in names_in(clause.target)))
                whole = self._walk(ast.iter_child_nodes(code), inner._replace(runs_later=True, may_not_run=True))
                return (frame.namespace and self._item_by_item(code, frame)) or whole
            case ast.IfExp() | ast.BoolOp():
                return self._walk(ast.iter_child_nodes(code), frame._replace(may_not_run=True))
        result = self._walk(facts.parts(code), frame)
        return result._replace(type="str") if isinstance(code, ast.JoinedStr) else result

    def _value(self, code: ast.expr, frame: Frame) -> Inferred:
        return as_value(self.evaluate(code, frame))

    def _options(self, code: ast.Call, frame: Frame) -> dict[str, Known]:
        return {keyword.arg or "**": self.evaluate(keyword.value, frame) for keyword in code.keywords}

    def _walk(self, parts: Iterable[ast.AST], frame: Frame) -> Inferred:
        """Checks the parts of something that we can't follow."""
        found = [
            self.evaluate(part, frame) if isinstance(part, ast.expr) else self._walk(ast.iter_child_nodes(part), frame)
            for part in parts
        ]
        return Inferred(origins=made_from(found).origins)

    def _variable(self, code: ast.Name, frame: Frame, *, is_called: bool) -> Known | None:
        """None if nothing binds it."""
        name = code.id
        if name in self.lost or (frame.runs_later and frame.may_not_run and self.names[name] > 1):
            return ANY
        if name in frame.node.reads:
            origin = self.graph.nodes[frame.node.reads[name]]
            if name in origin.imports:
                return Imported(origin.imports[name].dotted)
            return self.findings.values.get(origin.index, ANY)
        if name in self.given:
            return self.given[name]
        if name.endswith("__") or self._any_name or (frame.runs_later and name in self.names):
            return ANY
        if self.findings.wants(name):
            earlier = self.graph.nodes[max(0, frame.node.index - MAX_SUGGESTED) : frame.node.index]
            known = [*self.given][-MAX_SUGGESTED:] + [bound for each in earlier for bound in variables_of(each)]
            in_table = bool(frame.namespace)
            error = undefined(
                name, known, called=is_called or in_table, comes_later=name in self.names, in_table=in_table
            )
            frame.report_always(error, code, name)
        return None

    # Operators and collections

    def _binary(self, code: ast.BinOp | ast.Compare, left: Inferred, right: Inferred, frame: Frame) -> Inferred:
        if isinstance(code, ast.BinOp) and left.selects and right.selects:
            return selectors.combined(code.op, left.selects, right.selects)
        texts = [each.constant for each in (left, right) if isinstance(each.constant, str)]
        if frame.namespace and len(texts) == 2 and isinstance(getattr(code, "op", None), ast.Add):
            return of_constant("".join(texts)) if sum(map(len, texts)) <= MAX_NAME else Inferred("str")
        if isinstance(code, ast.Compare):
            symbol = SYMBOLS[type(code.ops[0])]
            rule = partial(operations.comparison, "is" if symbol in ("in", "not in") else symbol)  # Python's own `in`
        elif (symbol := SYMBOLS[type(code.op)]) in ARITHMETIC:
            is_pythons = not frame.namespace and symbol in "+-" and any(map(_counts_time, (code.left, code.right)))
            rule = partial(operations.plain_time_shift if is_pythons else operations.arithmetic, symbol)
        else:
            return operations.bitwise(left, right)
        return frame.guarded(code, lambda: rule(left, right), left, right)

    def _unary(self, code: ast.UnaryOp, operand: Inferred) -> Inferred:
        if isinstance(code.op, ast.Invert) and operand.selects:
            return selectors.inverted(operand.selects)
        if isinstance(code.op, ast.Not):
            return made_from([operand], "bool")
        if isinstance(code.op, ast.USub) and type(operand.constant) in (int, float):
            return of_constant(-operand.constant)
        inverts_column = isinstance(code.op, ast.Invert) and operand.is_column
        keeps_type = operand.type != "null" and (operand.type != "bool" or inverts_column)
        return made_from([operand], operand.type if keeps_type else None)

    def _dict(self, code: ast.Dict, frame: Frame) -> Inferred:
        keys = [self._value(key, frame).constant if key else None for key in code.keys]
        values = [self.evaluate(value, frame) for value in code.values]
        if code.keys == [None] and (fields := as_value(values[0]).fields) is not None:
            return _mapping(list(fields), list(fields.values()))
        return _mapping(keys, values)

    def _item_by_item(
        self, code: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, frame: Frame
    ) -> Inferred | None:
        """A comprehension in a table expression, if it plainly goes through a known list."""
        match code.generators:
            case [ast.comprehension(target=ast.Name(id=name), iter=source, ifs=[])] if not isinstance(
                code, ast.SetComp
            ):
                items = self._value(source, frame).items
            case _:
                return None
        if items is None or len(items) > self._macros_left:
            return None
        self._macros_left -= len(items)
        frames = [frame._replace(locals={**frame.locals, name: item}) for item in items]
        if isinstance(code, ast.DictComp):
            return _mapping(
                [self._value(code.key, each).constant for each in frames],
                [self.evaluate(code.value, each) for each in frames],
            )
        values = tuple(self.evaluate(code.elt, each) for each in frames)
        return made_from(values, "list")._replace(items=values, is_column=False)

    def _subscript(self, code: ast.Subscript, frame: Frame) -> Inferred:
        subject, index = self.evaluate(code.value, frame), self._value(code.slice, frame)
        if isinstance(subject, KnownTable) and isinstance(index.constant, str) and index.constant in subject.columns:
            return Inferred(origins=subject.columns[index.constant].origins)
        value = as_value(subject)
        return made_from([value, index], "str" if value.type == "str" else None)._replace(ungrouped=None)

    # Calls

    def _call(self, code: ast.Call, frame: Frame) -> Known:
        if frame.namespace and (
            known := ColumnChecker(self.evaluate, self._follow_macro, frame, frame.namespace).result(code)
        ):
            return known
        # A long pipeline is a deep tree, so its stages are gathered without recursion.
        stages: list[facts.Boundary | facts.VerbCall] = []
        subject: ast.expr | None = code
        while isinstance(subject, facts.Boundary | facts.VerbCall):
            stages.append(subject)
            subject = subject.value if isinstance(subject, facts.Boundary) else subject.subject
        if not stages:
            return self._other_call(code, frame)
        known = self.evaluate(subject, frame) if subject else ANY
        for stage in reversed(stages):
            if isinstance(stage, facts.VerbCall):
                known = self._verb(stage, known, frame)
            elif stage.kind == "df":
                known = _as_df(known, stage, frame)
            elif stage.kind in ("seq", "lasting"):
                known = as_value(known)
            self.findings.known.setdefault(stage, known)
        return known

    def _other_call(self, code: ast.Call, frame: Frame) -> Known:
        if not isinstance(code, facts.Invocation):
            parts = self._walk(facts.parts(code), frame._replace(runs_later=True, may_not_run=True))
            if not isinstance(code, facts.ParamValue):
                return parts
            declared = code.declared and code.declared.partition("[")[0]
            return Inferred(None if declared == "path" else declared, guessed=True)  # it may be None
        callee = code.callee if isinstance(code, facts.PythonCall) else code.func
        if not isinstance(callee, facts.VariableRead):
            function = self.evaluate(callee, frame)
        elif found := self._variable(callee, frame, is_called=True):
            function = found
        else:  # it may be a misspelt verb, in which only the subject would be plain Python
            self._note_python(frame.node)
            return self._walk(code.arguments[:1], frame)
        given = [self.evaluate(argument, frame) for argument in code.arguments]
        options = self._options(code, frame)
        spelt_out = code.is_spelt_out
        if not (isinstance(code, facts.FunctionCall) and code.variable is None):
            if isinstance(function, KnownLambda) and spelt_out and self._calls_left:
                self._calls_left -= 1
                return self._follow(function, given, options, frame.calling(code)._replace(namespace=None))
            self._note_python(frame.node)
        elif (entry := code.function).selects or entry.finds_columns:
            return selectors.selector(entry.selects, given) if spelt_out and not options else ANY
        elif entry.kind == "value" and spelt_out:
            arguments = list(map(as_value, given))
            plain = {name: as_value(value) for name, value in options.items()}
            return frame.guarded(code, lambda: operations.function(entry, arguments, plain), *arguments)
        kind = _BUILTIN_RESULTS.get(callee.id) if isinstance(callee, facts.BuiltinRead) else None
        return Inferred(kind, made_from([function, *given, *options.values()]).origins)

    def _follow_macro(
        self, function: Known, given: list[Known], options: Mapping[str, Known], frame: Frame
    ) -> Known | None:
        if not (isinstance(function, KnownLambda) and self._macros_left and function.code not in self._expanding):
            return None
        self._macros_left -= 1
        self._expanding.append(function.code)
        try:
            return self._follow(function, given, options, frame)
        finally:
            self._expanding.pop()

    def _follow(self, function: KnownLambda, given: list[Known], options: Mapping[str, Known], frame: Frame) -> Known:
        """A reusable step is checked with the table that it is given, and a macro with its columns."""
        signature = function.code.args
        positional = (argument.arg for argument in (*signature.posonlyargs, *signature.args))
        parameters = {each.arg: ANY for each in parameters_of(signature)}
        passed = dict(zip(positional, given, strict=False)) | {n: v for n, v in options.items() if n in parameters}
        usual = zip(reversed([*signature.posonlyargs, *signature.args]), reversed(signature.defaults), strict=False)
        defaults = {each.arg: of_constant(value.value) for each, value in usual if isinstance(value, ast.Constant)}
        bound = {**function.locals, **parameters, **defaults, **passed}
        inner = frame._replace(source=function.source, locals=bound, runs_later=True)
        return self.evaluate(function.code.body, inner)

    def _verb(self, code: facts.VerbCall, subject: Known, frame: Frame) -> Known:
        verb, inputs, read = code.verb, [], {}
        result: Known
        if verb.role:
            result = self._path_or_command(code, frame)
        elif verb.access:
            result = self._access(code, subject, frame)
        elif verb.takes == "df" and verb.gives in ("df", "same"):
            call = TableCall(self.evaluate, code, as_table(subject), frame)
            result, inputs, read = RULES[verb.columns](call), call.inputs, call.read
            result = result if len(result.columns) <= MAX_COLUMNS else call.unknown()
            self._note_writes(code, frame)
        else:
            given = self._walk((each.value for each in code.arguments), frame)
            if verb.columns is ColumnRule.KEEP:
                result = _as_df(subject, code, frame) if verb.gives == "df" else subject
            else:
                result = Inferred("list" if verb.gives == "seq" else None, as_value(subject).origins | given.origins)
        self.findings.stages.append(Stage(frame.source, code, verb, tuple(inputs), result, read))
        return result

    def _path_or_command(self, code: facts.VerbCall, frame: Frame) -> Known:
        given = [self._value(each.value, frame) for each in code.arguments]
        if code.verb.role is StepRole.COMMAND:
            if given[0].type == "str" and not given[0].guessed and code.option("values") is None:
                frame.report(refused_command_text(), code.args[0])
            self.inputs.disturb()
        self._note_writes(code, frame)
        return Inferred("list" if code.verb.gives else None, made_from(given).origins)

    def _note_writes(self, code: facts.VerbCall, frame: Frame) -> None:
        for access, place in zip(frame.node.accesses, self.graph.places[frame.node.index], strict=True):
            if access.call is code and place.writes:
                self.inputs.write(place, None, None)
                self._claim_rejects(code, place, frame)

    def _claim_rejects(self, code: facts.VerbCall, place: Place, frame: Frame) -> None:
        if code.verb.guards and place.path and not frame.may_not_run:
            if place.path in self._rejects:
                frame.report(shared_rejects(place.label), code.option("rejects") or code)
            self._rejects.add(place.path)

    def _access(self, code: facts.VerbCall, subject: Known, frame: Frame) -> Known:
        verb, is_table = code.verb, isinstance(subject, KnownTable | Unread)
        options: dict[str, Known] = {}
        for argument, mode, name, is_option in code.arguments:
            if mode is Mode.COLUMN and is_table:
                list(TableCall(self.evaluate, code, as_table(subject), frame).columns([argument]))
            if mode is Mode.EXPRESSION:
                call = TableCall(self.evaluate, code, as_table(subject if is_table else ANY), frame)
                require_condition(call.value(argument), name or verb.name, argument, call.frame)
            known = ANY if mode is Mode.EXPRESSION else self.evaluate(argument, frame)
            options |= {name or "**": known} if is_option else {}
        result, node = subject, frame.node
        for access, place in zip(node.accesses, self.graph.places[node.index], strict=True):
            if access.call is code and place.writes:
                as_it_is = verb.takes and not options and not frame.may_not_run and is_table
                self.inputs.write(place, verb.format, subject if as_it_is else None, options)
            elif access.call is code:
                result = self.inputs.read(verb, access, place, options, frame)
        return as_table(result) if isinstance(result, Unread) and not self.before_run else result


def _mapping(keys: list[Any], values: list[Known]) -> Inferred:
    fields = dict(zip(keys, values, strict=True)) if all(isinstance(key, str) for key in keys) else None
    return made_from(values, "struct")._replace(fields=fields, is_column=False)


def _as_df(known: Known, code: ast.expr, frame: Frame) -> Known:
    return literal_table(known, f"{frame.source.name}:{code.lineno}") if isinstance(known, Inferred) else known


def _with_locals(frame: Frame, names: Iterable[str]) -> Frame:
    return frame._replace(locals={**frame.locals, **dict.fromkeys(names, ANY)})


def _counts_time(code: ast.expr) -> bool:
    """As `hours(n)` does, and `days(n)` doesn't."""
    code = facts.inside(code, "auto")
    if not isinstance(code, facts.FunctionCall) or code.variable:
        return False
    return code.function.returns == "duration" and not code.function.whole_days
