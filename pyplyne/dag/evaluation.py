"""Evaluates a statement over kinds of value instead of values, to find its effects. Each form has its method."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from pyplyne.catalogue import Mode, StoreKind
from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler import facts
from pyplyne.dag import safe
from pyplyne.dag import values as kind
from pyplyne.dag.calls import (
    ANY_COLUMN,
    ANY_LITERAL,
    ANY_OBJECT,
    ANY_SCALAR,
    DEFAULTS,
    Calls,
    Evaluating,
    Keywords,
    unbound,
)
from pyplyne.dag.effects import Preceding, pending_in
from pyplyne.dag.graph import Access, Node
from pyplyne.dag.helpers import power_of
from pyplyne.dag.values import NOTHING, Abstract, Captured, Locals, Member, Method, Pending, joined, words_in
from pyplyne.source import Span

LONGEST_NAME = 200  # a loop could lengthen a dotted name for ever


def member(dotted: str, owner: Abstract) -> Abstract:
    """`owner` is the import, or the module that it is in."""
    rule = None if owner.kinds & kind.OPAQUE else safe.LIBRARY.get(dotted)
    if rule and rule.is_data:
        return Abstract(rule.gives, kind.SCALAR)
    kinds = owner.kinds & kind.OPAQUE or (kind.FUNCTION if safe.is_listed(dotted) or unbound(dotted) else kind.UNKNOWN)
    kinds |= kind.UNKNOWN | kind.SQL if dotted in safe.SQL_ENGINES else 0
    return Abstract(kinds, 0, frozenset([Member(dotted)]), owner.regions)


class Evaluation(Calls):
    def __init__(self, node: Node, scope: Preceding) -> None:
        super().__init__(node, scope)
        self.checks = False
        self.lazy: set[ast.AST] = set()  # where a plan will do
        self.accesses: dict[ast.Call, list[Access]] = {}

    def run(self, code: ast.expr) -> Abstract:
        top = Locals({}, None, self.node.index)
        while True:
            self.settled, self.called = True, set()
            value = self._evaluate(code, top)
            if self.settled:
                self.node.accesses = sorted(
                    (a for found in self.accesses.values() for a in found), key=lambda a: a.span
                )
                return value

    def _evaluate(self, code: ast.AST, names: Locals) -> Abstract:
        stack = [_handler(code)(self, code, names)]
        value: Abstract | None = None
        while stack:
            try:
                code, names = stack[-1].send(value)  # type: ignore[arg-type]
            except StopIteration as done:
                stack.pop()
                value = done.value
                continue
            if isinstance(code, facts.ColumnRead):
                value = ANY_COLUMN
            elif isinstance(code, ast.Constant):
                value = self._constant(code.value)
            else:
                stack.append(_handler(code)(self, code, names))
                value = None
        assert value
        return value

    def _constant(self, value: object) -> Abstract:
        words = isinstance(value, str) and words_in(value, self.scope.names)
        return Abstract(kind.LITERAL, words=words) if words else ANY_LITERAL

    def _argument(self, code: ast.expr, names: Locals) -> Evaluating:
        """Also notes whether it is a constant, as it may be a path."""
        before = self.slow_steps
        value = yield code, names
        if self.slow_steps == before and not (
            names.outer and any(isinstance(p, facts.LocalRead) for p in ast.walk(code))
        ):
            self.node.constant_parts.add(code)
        return value

    # Literals and operators

    def Constant(self, code: ast.Constant, names: Locals) -> Evaluating:
        yield from ()
        return self._constant(code.value)

    def expr(self, code: ast.expr, names: Locals) -> Evaluating:
        """Any other form is an operator, or stands for one of its parts."""
        value = yield from self._all((part for part in facts.parts(code) if isinstance(part, ast.expr)), names)
        if isinstance(code, ast.BinOp | ast.UnaryOp):
            self.slow_steps += isinstance(code.op, ast.Mult | ast.Pow | ast.LShift)
            if value.deep & kind.DECIMAL and self.scope.ran_unknown:
                self.note(safe.SETTINGS)
            if isinstance(code.op, ast.Mod) and value.deep & kind.SET:
                self.hash_order()
            return self.combine(value)
        return value

    def IfExp(self, code: ast.IfExp, names: Locals) -> Evaluating:
        yield code.test, names
        return (yield from self._all((code.body, code.orelse), names))

    def Compare(self, code: ast.Compare | facts.ComparisonChain, names: Locals) -> Evaluating:
        is_plain = isinstance(code, ast.Compare)
        value = yield from self._all([code.left, *code.comparators] if is_plain else code.operands, names)  # type: ignore[union-attr]
        if isinstance(code, ast.Compare) and any(isinstance(each, ast.In | ast.NotIn) for each in code.ops):
            self.loop(value, ordered=False)
        return Abstract(kind.SCALAR | value.kinds & (kind.FRAME | kind.EXPRESSION | kind.OPAQUE))

    ComparisonChain = Compare

    def JoinedStr(self, code: ast.JoinedStr | facts.Interpolation, names: Locals) -> Evaluating:
        value = yield from self._all(code.values if isinstance(code, ast.JoinedStr) else code.args, names)
        if value.deep & kind.SET:
            self.hash_order()
        self.as_text(value)
        return Abstract(kind.SCALAR | value.kinds & kind.EXPRESSION, words=value.words)

    Interpolation = JoinedStr

    def FormattedValue(self, code: ast.FormattedValue, names: Locals) -> Evaluating:
        for part in code.format_spec.values if isinstance(code.format_spec, ast.JoinedStr) else ():
            if isinstance(part, ast.Constant):
                self._format(part)
        return (yield from self._all((code.value, code.format_spec), names))

    def List(self, code: ast.List | ast.Tuple | ast.Set, names: Locals) -> Evaluating:
        value = NOTHING
        for item in code.elts:
            value = value.join((yield from self._argument(item, names)))
        return value.inside(_HOLDER[type(code).__name__])

    Tuple = Set = List

    def Dict(self, code: ast.Dict, names: Locals) -> Evaluating:
        return (yield from self._all([*code.keys, *code.values], names)).inside(kind.CONTAINER)

    def Starred(self, code: ast.Starred, names: Locals) -> Evaluating:
        return self.loop((yield code.value, names))

    def Subscript(self, code: ast.Subscript, names: Locals) -> Evaluating:
        owner = yield code.value, names
        index = yield code.slice, names
        if not owner.kinds & ~kind.FRAME and isinstance(code.slice, ast.Constant) and isinstance(code.slice.value, str):
            return Abstract(kind.SERIES)
        if isinstance(code.slice, ast.Slice):
            return self.combine(owner)
        return self.items(owner).join(Abstract(index.kinds & kind.EXPRESSION))

    def Unpacked(self, code: facts.Unpacked, names: Locals) -> Evaluating:
        parts, waiting = NOTHING, [(code.written, (yield code.whole, names))]
        while waiting:
            target, value = waiting.pop()
            if isinstance(target, ast.Tuple | ast.List):
                item = self.loop(value)
                waiting += [(each, item) for each in target.elts]
            elif isinstance(target, ast.Starred):
                waiting.append((target.value, value.inside(kind.CONTAINER)))
            else:
                parts = parts.join(value)
        return parts.inside(kind.TUPLE)

    def UnpackedPart(self, code: facts.UnpackedPart, names: Locals) -> Evaluating:
        return self.items((yield code.value, names))

    def ListComp(self, code: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, names: Locals) -> Evaluating:
        self.slow_steps += len(code.generators) > 1 or bool(names.outer) or isinstance(code, ast.GeneratorExp)
        inner = self.locals.setdefault((code, names), Locals({}, names, self.node.index))
        sources = NOTHING
        for position, clause in enumerate(code.generators):
            looped = yield clause.iter, inner if position else names
            sources = sources.join(looped)
            item = self.loop(looped, ordered=not isinstance(code, ast.SetComp))
            for target in (each for each in ast.walk(clause.target) if isinstance(each, ast.Name)):
                self._bind(inner, target.id, item if target is clause.target else item.join(self.items(item)))
            yield from self._all(clause.ifs, inner)
        value = yield from self._all((code.key, code.value) if isinstance(code, ast.DictComp) else [code.elt], inner)
        if isinstance(code, ast.GeneratorExp):
            rest = frozenset([Pending(Captured(code, inner, self.source))]) | pending_in(sources)
            return value.inside(kind.ITERATOR).join(
                Abstract(0, 0, rest, sources.regions | self._closure(code, inner).regions)
            )
        return value.inside(_HOLDER[type(code).__name__])

    SetComp = DictComp = GeneratorExp = ListComp

    # Names

    def VariableRead(self, code: ast.Name, names: Locals) -> Evaluating:
        if code.id not in self.scope.variables:
            self.slow_steps += 1
            for noted in self.noted:
                noted.add(code.id)
            return ANY_OBJECT
        if self.scope.variables[code.id].node.imports:
            self.node.members.add((code.id,))
        is_own = all(each.outer.statement == self.node.index for each in self.running[-1:])
        return (yield from self._variable(code.id, lazy=is_own and code in self.lazy))

    Name = VariableRead

    def BuiltinRead(self, code: ast.Name, names: Locals) -> Evaluating:
        if code.id in self.scope.variables:
            return (yield from self.VariableRead(code, names))
        return member(f"builtins.{code.id}", NOTHING)

    def LocalRead(self, code: ast.Name, names: Locals) -> Evaluating:
        return (yield from self._local(code.id, names))

    def ColumnOrVariable(self, code: facts.ColumnOrVariable, names: Locals) -> Evaluating:
        value = yield code.variable, names
        return value if code.variable.id in self.scope.variables else ANY_COLUMN

    def ColumnOrBuiltin(self, code: facts.ColumnOrBuiltin, names: Locals) -> Evaluating:
        yield from ()
        return ANY_COLUMN.join(member(f"builtins.{code.name}", NOTHING))

    def SummaryRead(self, code: facts.SummaryRead, names: Locals) -> Evaluating:
        yield from ()
        return ANY_COLUMN

    def FunctionRead(self, code: facts.FunctionRead, names: Locals) -> Evaluating:
        own = Abstract(kind.FUNCTION, code=frozenset([Member(f"pyplyne.{code.function.name}")]))
        return own.join((yield from self._all([code.variable], names)))

    def AttributeRead(self, code: facts.AttributeRead, names: Locals) -> Evaluating:
        return (yield from self._attribute(code.owner, code.name, names))

    def _attribute(self, code: ast.expr, name: str, names: Locals) -> Evaluating:
        chain = [name]
        while isinstance(code, facts.AttributeRead):
            chain.insert(0, code.name)
            code = code.owner
        root = code.variable if isinstance(code, facts.ColumnOrVariable) else code
        origin = self.scope.variables.get(root.id) if isinstance(root, facts.VariableRead) else None
        if origin and origin.node.imports and isinstance(root, ast.Name):
            self.node.members.add((root.id, *chain))
            value = yield from self._variable(root.id)
        else:
            value = yield from self._argument(code, names)
        for step in chain:
            value = self._one_attribute(value, step)
        return value

    def _one_attribute(self, owner: Abstract, name: str) -> Abstract:
        modules = [each.dotted for each in owner.code if isinstance(each, Member) and len(each.dotted) < LONGEST_NAME]
        only_modules = len(modules) == len(owner.code) > 0 and not owner.kinds & ~(kind.FUNCTION | kind.OPAQUE)
        if owner.kinds & kind.HELPER and not (only_modules and all(m in self.scope.local_modules for m in modules)):
            return owner._replace(kinds=owner.kinds | power_of(name), code=owner.code | {Method(name, kind.HELPER)})
        value = NOTHING if only_modules else self._object_attribute(owner, name)
        for dotted in (f"{module}.{name}" for module in modules if owner.kinds & (kind.FUNCTION | kind.OPAQUE)):
            rule = None if owner.kinds & kind.OPAQUE else safe.LIBRARY.get(dotted)
            self.note(rule.impurity if rule and rule.is_data else None, dotted)
            if not (owner.kinds & kind.OPAQUE or safe.is_listed(dotted) or unbound(dotted)):
                self.note(safe.SETTINGS, dotted)  # such as `time.timezone`
            self.slow_steps += not (rule.quick if rule else safe.is_listed(dotted))
            value = value.join(member(dotted, owner))
        return value

    def _object_attribute(self, owner: Abstract, name: str) -> Abstract:
        rules = safe.methods(owner.kinds, name)
        if rules and all(rule.is_data for rule in rules) and not owner.kinds & kind.OPAQUE:
            return joined(Abstract(rule.gives, kind.SCALAR if rule.gives & kind.HOLDERS else 0) for rule in rules)
        kinds = owner.kinds & (kind.OPAQUE | kind.EXPRESSION)  # a column may have a field of any name
        if not (rules or (kinds and not name.startswith("_"))):
            kinds |= kind.UNKNOWN
            self.slow_steps += 1
        for rule in rules:  # it may be data, as `year` and `dt` are
            kinds |= rule.gives & (kind.SCALAR | kind.FRAME)
        return owner._replace(kinds=kinds or kind.FUNCTION, code=owner.code | {Method(name, owner.kinds)})

    # Lambdas

    def Lambda(self, code: ast.Lambda, names: Locals) -> Evaluating:
        self.slow_steps += 1
        defaults = yield from self._all([*code.args.defaults, *code.args.kw_defaults], names)
        if defaults.kinds:
            names = self.locals.setdefault((code, names), Locals({}, names, self.node.index))
            self._bind(names, DEFAULTS, defaults)
        return self._closure(code, names)

    def _closure(self, code: ast.Lambda | ast.GeneratorExp, names: Locals) -> Abstract:
        captured, outer = NOTHING, names
        while outer.outer:
            captured, outer = joined([captured, *outer.values.values()]), outer.outer
        closure = Captured(code, names, self.source)
        return Abstract(
            kind.FUNCTION, kind.CONTAINER * bool(captured.deep & kind.MUTABLE), frozenset([closure]), captured.regions
        )

    # Calls

    def Invocation(self, code: facts.Invocation, names: Locals) -> Evaluating:
        if isinstance(code, facts.StepCall):
            self.lazy.update(each for position, each in enumerate(code.arguments) if position in code.plans)
        if isinstance(code, facts.MethodCall):
            callee = yield from self._attribute(code.receiver, code.name, names)
        elif isinstance(code, facts.FunctionCall):
            callee = yield from self._all([code.variable], names)
        else:
            assert isinstance(code, facts.PythonCall)
            callee = yield code.callee, names
        given: list[Abstract] = []
        keywords: Keywords = {}  # under None, what may be any argument
        for argument in code.arguments:
            value = yield from self._argument(argument, names)
            if isinstance(argument, ast.Starred) or None in keywords:
                keywords[None] = value.join(keywords.get(None, NOTHING))
            else:
                given.append(value)
        for each in code.keywords:
            value = yield from self._argument(each.value, names)
            keywords[each.arg] = (value if each.arg else self.items(value)).join(keywords.get(each.arg, NOTHING))
            if not each.arg and value.deep & (kind.FUNCTION | kind.OPAQUE):
                keywords["key"] = keywords[None]
        if isinstance(code, facts.FunctionCall):
            own = yield from self._language_call(code.function, given, keywords, code)
            is_hidden = callee.kinds & (kind.FUNCTION | kind.OPAQUE) and code.variable.id in self.scope.variables  # type: ignore[union-attr]
            return own.join((yield from self._call(callee, given, keywords, code))) if is_hidden else own
        return (yield from self._call(callee, given, keywords, code))

    # The language's own forms

    def ParamValue(self, code: facts.ParamValue, names: Locals) -> Evaluating:
        usual = (yield from self._argument(code.default, names)) if code.default else ANY_LITERAL
        kinds = kind.SCALAR if code.declared or code.default else kind.DATA
        given = Abstract(
            kinds, kinds & kind.CONTAINER and kind.DATA, words=self.scope.parameter_words.get(code.name, frozenset())
        )
        if code.declared == "path":
            given = given._replace(kinds=kind.PATH)
        elif code.declared and code.declared.startswith("list"):
            return given.join(Abstract(kind.PATH * (code.declared == "list[path]"))).inside(kind.CONTAINER).join(usual)
        return given._replace(words=given.words | usual.words) if code.declared else given.join(usual)

    def CachedExpression(self, code: facts.CachedExpression, names: Locals) -> Evaluating:
        """It may change its receiver. The run refuses a change to anything else."""
        if code not in self.node.cached_calls:
            self.node.cached_calls.append(code)
        outer, self.caching, self.spared = (self.caching, self.spared), True, set()
        value = yield code.value, names
        receiver = yield from self._all([facts.receiver_of(code.value)], names)
        spared, (self.caching, self.spared) = {region.leader for region in self.spared}, outer
        self.slow_steps += 1
        is_imported = any(isinstance(each, Member) for each in receiver.code)
        if is_imported or not (changed := frozenset(each for each in receiver.regions if each.leader in spared)):
            return value
        (self.spared if self.caching else self.changed).update(changed)
        return value._replace(regions=value.regions | changed)

    def Boundary(self, code: facts.Boundary, names: Locals) -> Evaluating:
        if code.kind in ("auto", "defer", "df"):
            self.lazy.add(code.value)
        value = yield code.value, names
        self.slow_steps += code.kind != "auto"
        if code.kind in ("df", "seq"):
            self.replay(value)
            if code.kind == "seq":  # a list stays the same list
                return self.items(value).inside(kind.CONTAINER).join(value._replace(kinds=0, code=frozenset()))
            return Abstract(
                kind.TABLE, regions=value.regions if value.kinds & (kind.TABLE | kind.OPAQUE) else frozenset()
            )
        return value.join(Abstract(code=frozenset(self.callbacks))) if code.kind == "defer" else value

    def MacroBody(self, code: facts.MacroBody, names: Locals) -> Evaluating:
        """The rules change what it computes, but not what it reads and calls."""
        return (yield code.plain, names)

    def TableExpression(self, code: facts.TableExpression, names: Locals) -> Evaluating:
        return (yield code.body, names)

    def VerbCall(self, code: facts.VerbCall, names: Locals) -> Evaluating:
        verb, subject = code.verb, NOTHING
        sets_aside = verb.guards and not _is_missing(code.option("rejects"))
        self.checks |= verb.guards and not sets_aside
        if code.subject:
            self.lazy.add(code.subject)
            subject = yield code.subject, names
            if verb.takes != "df":
                self.replay(subject)
        item, results = self.items(subject) if verb.takes == "seq" else ANY_SCALAR, NOTHING  # a column's name
        callbacks = []
        for argument, mode, _, _ in code.arguments:
            if mode is Mode.TABLE:
                self.lazy.add(argument)
            if isinstance(argument, facts.RecordFormula):
                results = results.join((yield from self._formula(argument, item, names)))
                continue
            value = yield from self._argument(argument, names)
            if value.kinds & kind.SET:
                self.hash_order()
            if verb.takes == "seq" or mode is Mode.CALLBACK:
                callbacks += [value] if mode is not Mode.VALUE or isinstance(argument, ast.Starred) else []
                results = results.join(value if verb.combines or not value.kinds & kind.FUNCTION else NOTHING)
        for callback in callbacks:
            results = results.join((yield from self._callback(callback, item.join(results) if verb.combines else item)))
            if verb.combines:
                results = results.join((yield from self._callback(callback, results)))
        self.slow_steps += 1
        if verb.random_unless and _is_missing(code.option(verb.random_unless)):
            self.note(safe.RANDOM, verb.name)
        if verb.access or sets_aside:
            cached = self.caching and all(each.cached for each in self.accesses.get(code, ()))
            self.accesses[code] = [each._replace(cached=cached) for each in _accesses(code, self.source.span_of(code))]
        if verb.role is StepRole.COMMAND:
            self.note(safe.COMMAND, verb.name)
            self.node.commands.append(code)
            return ANY_OBJECT
        if verb.role:
            return Abstract(kind.PATH).inside(kind.CONTAINER) if verb.gives else Abstract(kind.PATH)
        if verb.gives == "same":
            return subject if verb.computes or subject.kinds != kind.TABLE else Abstract(kind.TABLE)
        if verb.gives == "df":
            return Abstract(kind.TABLE)
        if verb.takes == "df":
            return Abstract(kind.CONTAINER, kind.DATA)
        if verb.combines:
            return item.join(results)
        if verb.keeps_items:
            return item.inside(kind.CONTAINER)
        if verb.arguments:  # its items are the callback's results, or theirs
            return results.join(self.items(results)).inside(kind.CONTAINER)
        return joined([self.items(item), results, Abstract(kind.DATA | item.kinds & kind.OPAQUE)]).inside(
            kind.CONTAINER
        )

    def _callback(self, callback: Abstract, item: Abstract) -> Evaluating:
        is_function = callback.code or callback.kinds & kind.OPAQUE
        return (yield from self._call(callback, [], {None: item})) if is_function else NOTHING

    def _formula(self, code: facts.RecordFormula, record: Abstract, names: Locals) -> Evaluating:
        field = self.items(record).join(ANY_SCALAR)
        given = []
        for each in code.inputs:
            fallback = yield from self._all((each.variable, each.function), names)
            is_bound = each.function or (each.variable and each.variable.id in self.scope.variables)
            given.append(field if not is_bound else fallback if fallback.code else fallback.join(field))
        result = yield from self._enter(Captured(code.calculation, names, self.source), given, {})
        if any(each is field for each in given):
            return result
        called = yield from self._callback(result, record)  # an expression that names no field may be the callback
        return called.join(field) if result.kinds == kind.FUNCTION else called.join(result).join(field)

    def RecordFormula(self, code: facts.RecordFormula, names: Locals) -> Evaluating:
        return (yield from self._formula(code, Abstract(kind.DATA, kind.DATA), names))


_HOLDER = {"Tuple": kind.TUPLE, "Set": kind.SET, "SetComp": kind.SET}
_HOLDER |= dict.fromkeys(("List", "ListComp", "DictComp"), kind.CONTAINER)


_HANDLERS: dict[type, Callable[[Evaluation, Any, Locals], Evaluating]] = {}


def _handler(code: ast.AST) -> Callable[[Evaluation, Any, Locals], Evaluating]:
    """A fact without a method of its own stands for its parts, whichever node of Python's it is built on."""
    form = type(code)
    if form not in _HANDLERS:
        bases = (each for each in form.__mro__ if issubclass(each, facts.Fact) or not issubclass(form, facts.Fact))
        found = filter(None, (getattr(Evaluation, each.__qualname__, None) for each in bases))
        _HANDLERS[form] = next(found, Evaluation.expr)
    return _HANDLERS[form]


def _is_missing(option: ast.expr | None) -> bool:
    return option is None or (isinstance(option, ast.Constant) and option.value is None)


def _accesses(call: facts.VerbCall, span: Span) -> Iterable[Access]:
    verb, writes = call.verb, call.verb.access == "writes"
    given = [*(each.value for each in call.arguments if not each.is_option), None, None]
    if verb.format and verb.format.store is StoreKind.DATABASE:
        table = given[0] or call.option("query") or call.option("table") or call.option("sql") or ast.Constant("")
        yield Access(writes, given[1] or call.option("uri"), table, span, call)
        return
    path = given[0] or call.option("path")
    paths = path.elts if isinstance(path, ast.List | ast.Tuple) and path.elts else [path]
    yield from (Access(writes, each, None, span, call) for each in paths if verb.access)
    side_files = (each.value for each in call.arguments if each.is_option and each.mode is Mode.PATH)
    yield from (Access(True, each, None, span, call) for each in side_files)
