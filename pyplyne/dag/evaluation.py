"""Evaluates a statement over kinds of value instead of values, to find its effects.

Each lambda has one set of arguments for each statement, which grows until nothing more is learnt. Methods are
generators that yield the expressions they need, since a long pipeline is deeper than Python's stack.
"""

import ast
import re
from collections.abc import Callable, Generator, Iterable
from typing import Any

from pyplyne.catalogue import FUNCTIONS, Function, Mode, StoreKind
from pyplyne.compiler import facts
from pyplyne.dag import safe
from pyplyne.dag import values as kind
from pyplyne.dag.effects import Effects, Scope
from pyplyne.dag.graph import Access, Node
from pyplyne.dag.helpers import power_of
from pyplyne.dag.safe import Behaviour
from pyplyne.dag.values import NOTHING, Closure, Code, Locals, Member, Method, Pending, Value, joined, words_in
from pyplyne.source import Span

Evaluating = Generator[tuple[ast.AST, Locals], Value, Value]
Keywords = dict[str | None, Value]

DEEPEST_CALLBACK = 3
LONGEST_NAME = 200  # a loop could lengthen a dotted name for ever
_COLUMN, _LITERAL, _SCALAR, _UNKNOWN = map(Value, (kind.EXPRESSION, kind.LITERAL, kind.SCALAR, kind.UNKNOWN))
_DEFAULTS = ""  # among locals, the defaults of a lambda's parameters
_LOCAL_FORMAT = re.compile(r"%[-_0^#]?[^-_0^#%CDFGHIMRSTUVWYZdefgjklmuwyz]|n$")  # names of months, the epoch...


def member(dotted: str, owner: Value) -> Value:
    """`owner` is the import, or the module that it is in."""
    rule = None if owner.kinds & kind.OPAQUE else safe.LIBRARY.get(dotted)
    if rule and rule.is_data:
        return Value(rule.gives, kind.SCALAR)
    kinds = owner.kinds & kind.OPAQUE or (kind.FUNCTION if safe.is_listed(dotted) or _unbound(dotted) else kind.UNKNOWN)
    kinds |= kind.UNKNOWN | kind.SQL if dotted in safe.SQL_ENGINES else 0
    return Value(kinds, 0, frozenset([Member(dotted)]), owner.regions)


def _unbound(dotted: str) -> str | None:
    """`append` for `list.append`."""
    owner, _, name = dotted.rpartition(".")
    is_type = owner in ("builtins.str", "builtins.list", "builtins.dict", "builtins.set", "pathlib.Path")
    return name if is_type and dotted not in safe.LIBRARY else None


class Evaluation(Effects):
    def __init__(self, node: Node, scope: Scope) -> None:
        super().__init__(node, scope)
        self.source = node.source  # of the code in hand, which may be a lambda from a module
        self.checks = False
        self.depth = 0  # of library functions that are calling one another
        self.lazy: set[ast.AST] = set()  # where a plan will do
        self.accesses: dict[ast.Call, list[Access]] = {}
        self.callbacks: set[Code] = set()  # that it gives to Polars and the like
        self.locals: dict[object, Locals] = {}
        self.results: dict[Closure, Value] = {}
        self.called: set[Closure] = set()  # in this round
        self.running: list[Closure] = []
        self.noted: list[set[str]] = []  # the variables that are read, for each call of opaque code in hand

    def run(self, code: ast.expr) -> Value:
        top = Locals({}, None, self.node.index)
        while True:
            self.settled, self.called = True, set()
            value = self._evaluate(code, top)
            if self.settled:
                self.node.accesses = sorted(
                    (a for found in self.accesses.values() for a in found), key=lambda a: a.span
                )
                return value

    def _evaluate(self, code: ast.AST, names: Locals) -> Value:
        stack = [_handler(code)(self, code, names)]
        value: Value | None = None
        while stack:
            try:
                code, names = stack[-1].send(value)  # type: ignore[arg-type]
            except StopIteration as done:
                stack.pop()
                value = done.value
                continue
            if isinstance(code, facts.ColumnRead):
                value = _COLUMN
            elif isinstance(code, ast.Constant):
                value = self._constant(code.value)
            else:
                stack.append(_handler(code)(self, code, names))
                value = None
        assert value
        return value

    def _constant(self, value: object) -> Value:
        words = isinstance(value, str) and words_in(value, self.scope.names)
        return Value(kind.LITERAL, words=words) if words else _LITERAL

    def _all(self, codes: Iterable[ast.AST | None], names: Locals) -> Evaluating:
        value = NOTHING
        for code in filter(None, codes):
            value = value.join((yield code, names))
        return value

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
        return Value(kind.SCALAR | value.kinds & (kind.FRAME | kind.EXPRESSION | kind.OPAQUE))

    ComparisonChain = Compare

    def JoinedStr(self, code: ast.JoinedStr | facts.Interpolation, names: Locals) -> Evaluating:
        value = yield from self._all(code.values if isinstance(code, ast.JoinedStr) else code.args, names)
        if value.deep & kind.SET:
            self.hash_order()
        return Value(kind.SCALAR | value.kinds & kind.EXPRESSION, words=value.words)

    Interpolation = JoinedStr

    def FormattedValue(self, code: ast.FormattedValue, names: Locals) -> Evaluating:
        for part in code.format_spec.values if isinstance(code.format_spec, ast.JoinedStr) else ():
            if isinstance(part, ast.Constant):
                self._format(part)
        return (yield from self._all((code.value, code.format_spec), names))

    def _format(self, spec: ast.expr) -> None:
        if not isinstance(spec, ast.Constant) or _LOCAL_FORMAT.search(str(spec.value).replace("%%", "")):
            self.note(safe.SETTINGS)
            self.slow_steps += self.scope.ran_unknown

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
            return Value(kind.SERIES)
        if isinstance(code.slice, ast.Slice):
            return self.combine(owner)
        return self.items(owner).join(Value(index.kinds & kind.EXPRESSION))

    def ListComp(self, code: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, names: Locals) -> Evaluating:
        self.slow_steps += len(code.generators) > 1 or bool(names.outer) or isinstance(code, ast.GeneratorExp)
        inner = self.locals.setdefault((code, names), Locals({}, names, self.node.index))
        for position, clause in enumerate(code.generators):
            looped = yield clause.iter, inner if position else names
            item = self.loop(looped, ordered=not isinstance(code, ast.SetComp))
            for target in (each for each in ast.walk(clause.target) if isinstance(each, ast.Name)):
                self._bind(inner, target.id, item if target is clause.target else item.join(self.items(item)))
            yield from self._all(clause.ifs, inner)
        value = yield from self._all((code.key, code.value) if isinstance(code, ast.DictComp) else [code.elt], inner)
        if isinstance(code, ast.GeneratorExp):  # its own variable keeps what it loops over alive
            rest = self._closure(code, inner)
            return value.inside(kind.ITERATOR).join(Value(0, 0, frozenset(map(Pending, rest.code)), rest.regions))  # type: ignore[arg-type]
        return value.inside(_HOLDER[type(code).__name__])

    SetComp = DictComp = GeneratorExp = ListComp

    # Names

    def VariableRead(self, code: ast.Name, names: Locals) -> Evaluating:
        if code.id not in self.scope.variables:
            self.slow_steps += 1
            for noted in self.noted:
                noted.add(code.id)
            return _UNKNOWN
        if self.scope.variables[code.id].node.imports:
            self.node.members.add((code.id,))
        is_own = all(each.outer.statement == self.node.index for each in self.running[-1:])
        return (yield from self._variable(code.id, lazy=is_own and code in self.lazy))

    Name = VariableRead

    def _variable(self, name: str, *, lazy: bool = False) -> Evaluating:
        origin, value = self.scope.variables[name]
        self.node.reads[name] = origin.index
        self.node.needs_value.update(() if lazy else [name])
        self.slow_steps += not origin.constant
        for noted in self.noted:
            noted.add(name)
        return (yield from self._use(self.see(value)))

    def _use(self, value: Value) -> Evaluating:
        if value.deep & kind.ENVIRONMENT:
            self.note(safe.READS_ENVIRONMENT)
        if value.deep & kind.ITERATOR:
            self.change(value.regions, surely=True)
        for each in value.code:
            if isinstance(each, Pending):
                yield from self._call_one(each.function, value, [], {None: self.items(value)})
        return value

    def BuiltinRead(self, code: ast.Name, names: Locals) -> Evaluating:
        if code.id in self.scope.variables:
            return (yield from self.VariableRead(code, names))
        return member(f"builtins.{code.id}", NOTHING)

    def LocalRead(self, code: ast.Name, names: Locals) -> Evaluating:
        while code.id not in names.values and names.outer:
            names = names.outer
        value = names.values.get(code.id, _UNKNOWN)
        if names.statement == self.node.index:
            return value
        if value.deep & kind.MUTABLE:  # it may have been new, and is now part of whichever variable holds the lambda
            value = value._replace(regions=value.regions | self.read)
        return (yield from self._use(self.see(value)))

    def ColumnOrVariable(self, code: facts.ColumnOrVariable, names: Locals) -> Evaluating:
        value = yield code.variable, names
        return value if code.variable.id in self.scope.variables else _COLUMN

    def ColumnOrBuiltin(self, code: facts.ColumnOrBuiltin, names: Locals) -> Evaluating:
        yield from ()
        return _COLUMN.join(member(f"builtins.{code.name}", NOTHING))

    def SummaryRead(self, code: facts.SummaryRead, names: Locals) -> Evaluating:
        yield from ()
        return _COLUMN

    def FunctionRead(self, code: facts.FunctionRead, names: Locals) -> Evaluating:
        own = Value(kind.FUNCTION, code=frozenset([Member(f"pyplyne.{code.function.name}")]))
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

    def _one_attribute(self, owner: Value, name: str) -> Value:
        modules = [each.dotted for each in owner.code if isinstance(each, Member) and len(each.dotted) < LONGEST_NAME]
        only_modules = len(modules) == len(owner.code) > 0 and not owner.kinds & ~(kind.FUNCTION | kind.OPAQUE)
        if owner.kinds & kind.HELPER and not (only_modules and all(m in self.scope.local_modules for m in modules)):
            return owner._replace(kinds=owner.kinds | power_of(name), code=owner.code | {Method(name, kind.HELPER)})
        value = NOTHING if only_modules else self._object_attribute(owner, name)
        for dotted in (f"{module}.{name}" for module in modules if owner.kinds & (kind.FUNCTION | kind.OPAQUE)):
            rule = None if owner.kinds & kind.OPAQUE else safe.LIBRARY.get(dotted)
            self.note(rule.impurity if rule and rule.is_data else None, dotted)
            if not (owner.kinds & kind.OPAQUE or safe.is_listed(dotted) or _unbound(dotted)):
                self.note(safe.SETTINGS, dotted)  # such as `time.timezone`
            self.slow_steps += not (rule.quick if rule else safe.is_listed(dotted))
            value = value.join(member(dotted, owner))
        return value

    def _object_attribute(self, owner: Value, name: str) -> Value:
        rules = safe.methods(owner.kinds, name)
        if rules and all(rule.is_data for rule in rules) and not owner.kinds & kind.OPAQUE:
            return joined(Value(rule.gives, kind.SCALAR if rule.gives & kind.HOLDERS else 0) for rule in rules)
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
            self._bind(names, _DEFAULTS, defaults)
        return self._closure(code, names)

    def _closure(self, code: ast.Lambda | ast.GeneratorExp, names: Locals) -> Value:
        captured, outer = NOTHING, names
        while outer.outer:
            captured, outer = joined([captured, *outer.values.values()]), outer.outer
        closure = Closure(code, names, self.source)
        return Value(
            kind.FUNCTION, kind.CONTAINER * bool(captured.deep & kind.MUTABLE), frozenset([closure]), captured.regions
        )

    def _bind(self, names: Locals, name: str, value: Value) -> bool:
        """Whether that tells anything new."""
        before = names.values.get(name)
        names.values[name] = before.join(value) if before else value
        self.settled &= before in (None, names.values[name])
        return names.values[name] != before

    def _enter(self, closure: Closure, given: list[Value], keywords: Keywords) -> Evaluating:
        code, names, is_new = closure.code, closure.outer, False
        body: list[ast.expr]
        if isinstance(code, ast.GeneratorExp):
            body = [code.elt, *(test for each in code.generators for test in each.ifs)]
            body += [each.iter for each in code.generators[1:]]
        else:
            body, names = [code.body], self.locals.setdefault(closure, Locals({}, names, self.node.index))
            anywhere = keywords.get(None, NOTHING)
            if code.args.defaults or any(code.args.kw_defaults):
                anywhere = anywhere.join((yield from self.LocalRead(ast.Name(_DEFAULTS), closure.outer)))
            for position, each in enumerate([*code.args.posonlyargs, *code.args.args, *code.args.kwonlyargs]):
                value = joined([anywhere, *given[position : position + 1], keywords.get(each.arg, NOTHING)])
                is_new |= self._bind(names, each.arg, value)
            for each in filter(None, (code.args.vararg, code.args.kwarg)):
                is_new |= self._bind(names, each.arg, joined([*given, *keywords.values()]).inside(kind.CONTAINER))
        if closure not in self.called or (is_new and closure not in self.running):
            self.called.add(closure)
            self.running.append(closure)
            source, depth, self.source, self.depth = self.source, self.depth, closure.source, 0
            result = yield from self._all(body, names)
            self.source, self.depth = source, depth
            self.running.pop()
            before = self.results.get(closure)
            self.results[closure] = result.join(before or NOTHING)
            self.settled &= before in (None, self.results[closure])
        return self.results.setdefault(closure, NOTHING)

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
        given: list[Value] = []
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

    def _call(
        self, callee: Value, given: list[Value], keywords: Keywords, code: facts.Invocation | None = None
    ) -> Evaluating:
        functions = [each for each in callee.code if not isinstance(each, Pending)]
        if callee.kinds & kind.OPAQUE or (code and not functions):
            return (yield from self._opaque(_name_of(callee, code), callee, given, keywords, code))
        result = NOTHING
        if isinstance(code, facts.MethodCall):  # and not what its receiver holds
            functions = [each for each in functions if _is_named(each, code.name)]
        for each in functions:
            result = result.join((yield from self._call_one(each, callee, given, keywords, code)))
        return result

    def _call_one(
        self,
        function: Member | Method | Closure,
        callee: Value,
        given: list[Value],
        keywords: Keywords,
        code: facts.Invocation | None = None,
    ) -> Evaluating:
        if isinstance(function, Closure):
            self.slow_steps += 1
            return (yield from self._enter(function, given, keywords))
        receiver = NOTHING
        if isinstance(function, Method):
            name, rules = function.name, safe.methods(function.of, function.name)
            receiver = callee._replace(kinds=function.of, code=callee.code - {function})
        elif function.dotted.startswith("pyplyne."):
            return (yield from self._language_call(FUNCTIONS[function.dotted[8:]], given, keywords, None))
        elif method := _unbound(function.dotted):
            receiver, given = joined(given[:1] or keywords.values()), given[1:]
            name, rules = method, [] if receiver.kinds & kind.OPAQUE else safe.methods(receiver.kinds, method)
        else:
            name, rules = function.dotted, [*filter(None, [safe.LIBRARY.get(function.dotted)])]
        writes_to = keywords.get("file", NOTHING).join(
            keywords.get(None, NOTHING) if name == "builtins.print" else NOTHING
        )
        if not rules or writes_to.kinds & kind.OPAQUE or any(r.impurity and not r.impurity.reason for r in rules):
            reached = callee.join(receiver).join(_UNKNOWN)
            return (yield from self._opaque(_name_of(callee, code), reached, given, keywords, code))
        if code and name == "strftime" and receiver.kinds & kind.SCALAR:
            self._format(code.arguments[0] if code.arguments else code)
        result = NOTHING
        for rule in rules:
            result = result.join((yield from self._known(name, rule, receiver, given, keywords)))
            if rule.impurity is safe.RANDOM and not receiver.kinds:
                self.read.add(self.scope.random)
                self.change([self.scope.random], surely=True)
            elif rule.impurity is safe.READS_FILES and code:
                self._given_paths(code)
        return result

    def _known(self, name: str, rule: Behaviour, receiver: Value, given: list[Value], keywords: Keywords) -> Evaluating:
        if receiver.kinds & kind.FRAME and ("in_place" in keywords or None in keywords):
            rule = rule._replace(changes=True)
        key = keywords.get("key", NOTHING)
        arguments = [*given, *(value for word, value in keywords.items() if word != "key" or rule.keeps == "arguments")]
        everything = joined([receiver, *arguments])
        anything: Keywords = {None: everything.join(self.items(everything))}
        if None in keywords:  # it stands for any number of arguments
            arguments.append(keywords[None])
        if self.depth > DEEPEST_CALLBACK:  # as in `map(map, ...)`
            return (yield from self._opaque(name, _UNKNOWN.join(receiver), given, keywords, None))
        self.depth += 1
        if key.kinds:
            rule = rule._replace(ordered=True)
            yield from self._call(key, [], {None: self.items(everything)})
        results, pending = NOTHING, set()
        for callback in arguments if rule.calls else ():
            if callback.kinds & (kind.FUNCTION | kind.OPAQUE) or any(isinstance(c, Method) for c in callback.code):
                results = results.join((yield from self._call(callback, [], anything)))
                if rule.gives == 0:  # it is given its own results
                    yield from self._call(callback, [], {None: results})
                pending |= {Pending(each) for each in callback.code if not isinstance(each, Pending)}
                pending |= {Pending(Member("a function"))} if callback.kinds & kind.OPAQUE else set()
        self.depth -= 1
        result = self.known_call(name.removeprefix("builtins."), rule, receiver, arguments, results)
        if rule.gives == kind.FUNCTION:
            return result._replace(code=frozenset([Member(f"{name}()")]))
        self.callbacks |= pending
        return result.join(Value(code=frozenset(pending))) if rule.gives & (kind.ITERATOR | kind.EXPRESSION) else result

    def _language_call(
        self, function: Function, given: list[Value], keywords: Keywords, code: facts.Invocation | None
    ) -> Evaluating:
        first = code.arguments[0] if code and code.arguments else None
        impurity = None
        if function.volatile:
            self.node.reads_environment |= function.name == "env"
            if function.name == "today":
                self.node.ambient.add("today")
            elif function.name == "env" and isinstance(first, ast.Constant):
                self.node.ambient.add(f"${first.value!s}")
            else:
                impurity = safe.READS_ENVIRONMENT if function.name == "env" else safe.CLOCK
        arguments = joined([*given, *keywords.values()])
        if code and code.in_table and arguments.kinds & kind.EXPRESSION:
            self.slow_steps += 1
            return Value(kind.EXPRESSION, code=frozenset(each for each in arguments.code if isinstance(each, Pending)))
        rule = safe.LIBRARY.get(f"builtins.{function.name}") or Behaviour(
            {"window": kind.DATA}.get(function.kind, kind.SCALAR) | kind.DECIMAL * (function.returns == "decimal"),
            "one" if function.returns in (None, "same") else "nothing",
            impurity,
            loops=function.kind != "value",
            quick=True,
        )
        result = yield from self._known(function.name, rule, NOTHING, given, keywords)
        return result.join(_COLUMN) if code and code.in_table and function.kind != "value" else result

    def _opaque(
        self, name: str, callee: Value, given: list[Value], keywords: Keywords, code: facts.Invocation | None
    ) -> Evaluating:
        arguments = joined([*given, *keywords.values()])
        reached = callee.join(arguments)
        members = [each.dotted for each in callee.code if isinstance(each, Member)]
        variables = self.scope.variables
        if not safe.SEES_EVERY_VARIABLE.isdisjoint(members):
            for each in variables:
                reached = reached.join((yield from self._variable(each)))
        elif callee.kinds & kind.UNKNOWN and all(map(self.may_see_variables, members)):
            is_any_text = callee.kinds & kind.SQL and arguments.deep & (kind.SCALAR | kind.OPAQUE)
            if is_any_text or not safe.SEES_EVERY_TABLE.isdisjoint(members):
                named = [each for each, (_, value) in variables.items() if value.kinds & (kind.TABLE | kind.OPAQUE)]
            else:
                named = sorted(arguments.words & variables.keys())
            for each in named:
                if not variables[each].node.imports:
                    yield from self._variable(each)
        # It may call the lambdas that it reaches, and those that it kept from earlier calls.
        noted: set[str] = set()
        self.noted.append(noted)
        for region in list(reached.regions):
            for each in sorted(region.leader.callback_reads & variables.keys()):
                reached = reached.join((yield from self._variable(each)))
        done: set[Code] = {each for each in callee.code if not isinstance(each, Closure)}
        while waiting := [each for each in reached.code - done if not isinstance(each, Pending)]:
            done.update(waiting)
            passed: Keywords = {None: Value(reached.deep & kind.OPAQUE or kind.UNKNOWN, regions=reached.regions)}
            for function in waiting:
                if isinstance(function, Closure):
                    reached = reached.join((yield from self._enter(function, [], passed)))
                    reached = reached.join(Value(kind.UNKNOWN * bool(reached.deep & kind.CHANGER)))
                elif isinstance(function, Method):
                    reached = reached.join(Value(power_of(function.name)))
                elif isinstance(function, Member) and function.dotted.partition(".")[0] not in self.scope.local_modules:
                    rule = safe.LIBRARY.get(function.dotted)
                    reached = reached.join(NOTHING if rule and not rule.impurity else _UNKNOWN)
        self.noted.pop()
        result = self.opaque_call(name, reached)
        for region in result.regions if result.kinds & kind.UNKNOWN else ():
            region.leader.callback_reads |= noted
        if code:
            self._given_paths(code)
        return result

    def _given_paths(self, code: facts.Invocation) -> None:
        given = [*code.arguments, *(each.value for each in code.keywords)]
        given += [code.receiver] if isinstance(code, facts.MethodCall) else []
        for each in given:
            for part in each.elts if isinstance(each, ast.List | ast.Tuple) else [each]:
                if part in self.node.constant_parts and part not in self.node.given_paths:
                    self.node.given_paths.append(part)

    # The language's own forms

    def ParamValue(self, code: facts.ParamValue, names: Locals) -> Evaluating:
        usual = (yield from self._argument(code.default, names)) if code.default else _LITERAL
        kinds = kind.SCALAR if code.declared or code.default else kind.DATA
        given = Value(
            kinds, kinds & kind.CONTAINER and kind.DATA, words=self.scope.parameter_words.get(code.name, frozenset())
        )
        return given._replace(words=given.words | usual.words) if code.declared else given.join(usual)

    def Boundary(self, code: facts.Boundary, names: Locals) -> Evaluating:
        if code.kind in ("auto", "defer", "df", "cache"):
            self.lazy.add(code.value)
        value = yield code.value, names
        self.slow_steps += code.kind != "auto"
        if code.kind in ("df", "seq"):
            if value.kinds & kind.SET:
                self.hash_order()
            if code.kind == "seq":  # a list stays the same list
                return self.items(value).inside(kind.CONTAINER).join(value._replace(kinds=0, code=frozenset()))
            return Value(kind.TABLE, regions=value.regions if value.kinds & (kind.TABLE | kind.OPAQUE) else frozenset())
        return value.join(Value(code=frozenset(self.callbacks))) if code.kind == "defer" else value

    def TableExpression(self, code: facts.TableExpression, names: Locals) -> Evaluating:
        return (yield code.body, names)

    def VerbCall(self, code: facts.VerbCall, names: Locals) -> Evaluating:
        verb, subject = code.verb, NOTHING
        self.checks |= verb.guards
        if code.subject:
            self.lazy.add(code.subject)
            subject = yield code.subject, names
        item, results = self.items(subject) if verb.takes == "seq" else NOTHING, NOTHING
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
            if verb.takes == "seq":
                callbacks += [value] if mode is not Mode.VALUE or isinstance(argument, ast.Starred) else []
                results = results.join(value if verb.combines or not value.kinds & kind.FUNCTION else NOTHING)
        for callback in callbacks:
            results = results.join((yield from self._callback(callback, item.join(results) if verb.combines else item)))
            if verb.combines:
                results = results.join((yield from self._callback(callback, results)))
        self.slow_steps += 1
        if verb.random_unless and _is_missing(code.option(verb.random_unless)):
            self.note(safe.RANDOM, verb.name)
        if verb.access:
            self.accesses[code] = list(_accesses(code, self.source.span_of(code)))
        if verb.gives == "same":
            return subject if verb.computes or subject.kinds != kind.TABLE else Value(kind.TABLE)
        if verb.gives == "df":
            return Value(kind.TABLE)
        if verb.takes == "df":
            return Value(kind.CONTAINER, kind.DATA)
        if verb.combines:
            return item.join(results)
        if verb.keeps_items:
            return item.inside(kind.CONTAINER)
        if verb.arguments:  # its items are the callback's results, or theirs
            return results.join(self.items(results)).inside(kind.CONTAINER)
        return joined([self.items(item), results, Value(kind.DATA | item.kinds & kind.OPAQUE)]).inside(kind.CONTAINER)

    def _callback(self, callback: Value, item: Value) -> Evaluating:
        is_function = callback.code or callback.kinds & kind.OPAQUE
        return (yield from self._call(callback, [], {None: item})) if is_function else NOTHING

    def _formula(self, code: facts.RecordFormula, record: Value, names: Locals) -> Evaluating:
        field = self.items(record).join(_SCALAR)
        given = []
        for each in code.inputs:
            fallback = yield from self._all((each.variable, each.function), names)
            is_bound = each.function or (each.variable and each.variable.id in self.scope.variables)
            given.append(field if not is_bound else fallback if fallback.code else fallback.join(field))
        result = yield from self._enter(Closure(code.calculation, names, self.source), given, {})
        if any(each is field for each in given):
            return result
        called = yield from self._callback(result, record)  # an expression that names no field may be the callback
        return called.join(field) if result.kinds == kind.FUNCTION else called.join(result).join(field)

    def RecordFormula(self, code: facts.RecordFormula, names: Locals) -> Evaluating:
        return (yield from self._formula(code, Value(kind.DATA, kind.DATA), names))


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


def _is_named(function: Code, name: str) -> bool:
    if isinstance(function, Member):
        return function.dotted.rpartition(".")[2] == name
    return isinstance(function, Method) and function.name == name


def _is_missing(option: ast.expr | None) -> bool:
    return option is None or (isinstance(option, ast.Constant) and option.value is None)


def _name_of(callee: Value, code: facts.Invocation | None) -> str:
    members = sorted(each.dotted for each in callee.code if isinstance(each, Member))
    if members and not any(isinstance(each, Method) for each in callee.code):
        return members[0].removeprefix("builtins.")
    if isinstance(code, facts.MethodCall):
        return f"{code.receiver.id}.{code.name}" if isinstance(code.receiver, facts.VariableRead) else code.name
    return code.callee.id if isinstance(code, facts.PythonCall) and isinstance(code.callee, ast.Name) else "a function"


def _accesses(call: facts.VerbCall, span: Span) -> Iterable[Access]:
    verb, writes = call.verb, call.verb.access == "writes"
    given = [*(each.value for each in call.arguments if not each.is_option), None, None]
    if verb.format and verb.format.store is StoreKind.DATABASE:
        table = given[0] or call.option("query") or call.option("table") or ast.Constant("")
        yield Access(verb.name, writes, given[1] or call.option("uri"), table, span, call)
        return
    path = given[0] or call.option("path")
    for each in path.elts if isinstance(path, ast.List | ast.Tuple) and path.elts else [path]:
        yield Access(verb.name, writes, each, None, span, call)
    side_files = (each.value for each in call.arguments if each.is_option and each.mode is Mode.PATH)
    yield from (Access(verb.name, True, each, None, span, call) for each in side_files)
