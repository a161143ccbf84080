"""Follows calls over kinds of value: of the program's lambdas, of the Python that is known, and of any other.

Each lambda has one set of arguments for each statement, which grows until nothing more is learnt. Methods are
generators that yield the expressions they need, since a long pipeline is deeper than Python's stack.
"""

import ast
import re
from collections.abc import Generator, Iterable

from pyplyne.catalogue import FUNCTIONS, Function
from pyplyne.compiler import facts
from pyplyne.dag import safe
from pyplyne.dag import values as kind
from pyplyne.dag.effects import Effects, Preceding, is_unknown, pending_in
from pyplyne.dag.graph import Node
from pyplyne.dag.helpers import power_of
from pyplyne.dag.safe import Behaviour
from pyplyne.dag.values import NOTHING, Abstract, Captured, Code, Locals, Member, Method, Pending, joined

Evaluating = Generator[tuple[ast.AST, Locals], Abstract, Abstract]
Keywords = dict[str | None, Abstract]

DEEPEST_CALLBACK = 3
LONGEST_CHAIN = 30  # of iterators that read one another. Each reader follows them all, so more count as unknown code
ANY_COLUMN, ANY_LITERAL, ANY_SCALAR, ANY_OBJECT = map(
    Abstract, (kind.EXPRESSION, kind.LITERAL, kind.SCALAR, kind.UNKNOWN)
)
DEFAULTS = ""  # among locals, the defaults of a lambda's parameters
_LOCAL_FORMAT = re.compile(r"%[-_0^#]?[^-_0^#%CDFGHIMRSTUVWYZdefgjklmuwyz]|n$")  # names of months, the epoch...


def unbound(dotted: str) -> str | None:
    """`append` for `list.append`."""
    owner, _, name = dotted.rpartition(".")
    is_type = owner in ("builtins.str", "builtins.list", "builtins.dict", "builtins.set", "pathlib.Path")
    return name if is_type and dotted not in safe.LIBRARY else None


class Calls(Effects):
    def __init__(self, node: Node, scope: Preceding) -> None:
        super().__init__(node, scope)
        self.source = node.source  # of the code in hand, which may be a lambda from a module
        self.depth = 0  # of library functions that are calling one another
        self.callbacks: set[Code] = set()  # that it gives to Polars and the like
        self.locals: dict[object, Locals] = {}
        self.results: dict[Captured, Abstract] = {}
        self.called: set[tuple[Captured, bool]] = set()  # in this round, and whether by a cached call
        self.running: list[Captured] = []
        self.confined: set[ast.expr] = set()  # the calls that touch only the files that they are given
        self.noted: list[set[str]] = []  # the variables that are read, for each call of opaque code in hand

    def _all(self, codes: Iterable[ast.AST | None], names: Locals) -> Evaluating:
        value = NOTHING
        for code in filter(None, codes):
            value = value.join((yield code, names))
        return value

    def _local(self, name: str, names: Locals) -> Evaluating:
        while name not in names.values and names.outer:
            names = names.outer
        value = names.values.get(name, ANY_OBJECT)
        if names.statement == self.node.index:
            return value
        if value.deep & kind.MUTABLE:  # it may have been new, and is now part of whichever variable holds the lambda
            value = value._replace(regions=value.regions | self.read)
        return (yield from self._use(self.see(value)))

    def _variable(self, name: str, *, lazy: bool = False) -> Evaluating:
        origin, value = self.scope.variables[name]
        self.node.reads[name] = origin.index
        self.node.needs_value.update(() if lazy and not self.caching else [name])
        self.slow_steps += not origin.constant
        for noted in self.noted:
            noted.add(name)
        return (yield from self._use(self.see(value)))

    def _use(self, value: Abstract) -> Evaluating:
        if value.deep & kind.ENVIRONMENT:
            self.note(safe.READS_ENVIRONMENT)
        if value.deep & kind.ITERATOR:
            self.change(value.regions, surely=True)
        for region in (
            list(value.regions) if value.deep & kind.OPAQUE else ()
        ):  # as an iterator, it may run a kept lambda
            for name in sorted(region.leader.callback_reads & self.scope.variables.keys()):
                if name not in self.node.reads:
                    yield from self._variable(name)
        functions = [each.function for each in pending_in(value)]
        if len(functions) > LONGEST_CHAIN:
            whole = value._replace(code=value.code.difference(pending_in(value)).union(functions))
            return (yield from self._opaque("a long chain of iterators", ANY_OBJECT, [whole], {}, None))
        for function in functions:
            callee = Abstract(kind.FUNCTION, value.inner, frozenset([function]), value.regions)
            yield from self._call_one(function, callee, [], {None: self.items(value)})
        return value

    def _bind(self, names: Locals, name: str, value: Abstract) -> bool:
        """Whether that tells anything new."""
        before = names.values.get(name)
        names.values[name] = before.join(value) if before else value
        self.settled &= before in (None, names.values[name])
        return names.values[name] != before

    def _enter(self, closure: Captured, given: list[Abstract], keywords: Keywords) -> Evaluating:
        code, names, is_new = closure.code, closure.outer, False
        body: list[ast.expr]
        if isinstance(code, ast.GeneratorExp):
            body = [code.elt, *(test for each in code.generators for test in each.ifs)]
            body += [each.iter for each in code.generators[1:]]
        else:
            body, names = [code.body], self.locals.setdefault(closure, Locals({}, names, self.node.index))
            anywhere = keywords.get(None, NOTHING)
            if code.args.defaults or any(code.args.kw_defaults):
                anywhere = anywhere.join((yield from self._local(DEFAULTS, closure.outer)))
            for position, each in enumerate([*code.args.posonlyargs, *code.args.args, *code.args.kwonlyargs]):
                value = joined([anywhere, *given[position : position + 1], keywords.get(each.arg, NOTHING)])
                is_new |= self._bind(names, each.arg, value)
            for each in filter(None, (code.args.vararg, code.args.kwarg)):
                is_new |= self._bind(names, each.arg, joined([*given, *keywords.values()]).inside(kind.CONTAINER))
        if (closure, self.caching) not in self.called or (is_new and closure not in self.running):
            self.called.add((closure, self.caching))
            self.running.append(closure)
            source, depth, self.source, self.depth = self.source, self.depth, closure.source, 0
            result = yield from self._all(body, names)
            self.source, self.depth = source, depth
            self.running.pop()
            before = self.results.get(closure)
            self.results[closure] = result.join(before or NOTHING)
            self.settled &= before in (None, self.results[closure])
        return self.results.setdefault(closure, NOTHING)

    def _call(
        self, callee: Abstract, given: list[Abstract], keywords: Keywords, code: facts.Invocation | None = None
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
        function: Member | Method | Captured,
        callee: Abstract,
        given: list[Abstract],
        keywords: Keywords,
        code: facts.Invocation | None = None,
    ) -> Evaluating:
        if isinstance(function, Captured):
            self.slow_steps += 1
            return (yield from self._enter(function, given, keywords))
        receiver = NOTHING
        if isinstance(function, Method):
            name, rules = function.name, safe.methods(function.of, function.name)
            receiver = callee._replace(kinds=function.of, code=callee.code - {function})
        elif function.dotted.startswith("pyplyne."):
            return (yield from self._language_call(FUNCTIONS[function.dotted[8:]], given, keywords, None))
        elif method := unbound(function.dotted):
            receiver, given = joined(given[:1] or keywords.values()), given[1:]
            name, rules = method, [] if receiver.kinds & kind.OPAQUE else safe.methods(receiver.kinds, method)
        else:
            name, rules = function.dotted, [*filter(None, [safe.LIBRARY.get(function.dotted)])]
        writes_to = keywords.get("file", NOTHING).join(
            keywords.get(None, NOTHING) if name == "builtins.print" else NOTHING
        )
        if not rules or writes_to.kinds & kind.OPAQUE or any(rule.impurity is safe.UNLISTED for rule in rules):
            reached = callee.join(receiver).join(ANY_OBJECT)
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

    def _known(
        self, name: str, rule: Behaviour, receiver: Abstract, given: list[Abstract], keywords: Keywords
    ) -> Evaluating:
        if receiver.kinds & kind.FRAME and ("in_place" in keywords or None in keywords):
            rule = rule._replace(changes=True)
        key = keywords.get("key", NOTHING)
        arguments = [*given, *(value for word, value in keywords.items() if word != "key" or rule.keeps == "arguments")]
        if rule.loops and rule.keeps == "arguments":  # named ones are kept whole
            arguments[len(given) :] = [each.inside(kind.TUPLE) for each in arguments[len(given) :]]
        everything = joined([receiver, *arguments])
        anything: Keywords = {None: everything.join(self.items(everything))}
        if None in keywords:  # it stands for any number of arguments
            arguments.append(keywords[None])
        if self.depth > DEEPEST_CALLBACK:  # as in `map(map, ...)`
            return (yield from self._opaque(name, ANY_OBJECT.join(receiver), given, keywords, None))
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
                pending |= (
                    {Pending(Member("a function"))} if callback.kinds & kind.OPAQUE and not callback.code else set()
                )
        self.depth -= 1
        result = self.known_call(name.removeprefix("builtins."), rule, receiver, arguments, results)
        if rule.gives == kind.FUNCTION:
            return result._replace(code=frozenset([Member(f"{name}()")]))
        self.callbacks |= pending
        return (
            result.join(Abstract(code=frozenset(pending))) if rule.gives & (kind.ITERATOR | kind.EXPRESSION) else result
        )

    def _language_call(
        self, function: Function, given: list[Abstract], keywords: Keywords, code: facts.Invocation | None
    ) -> Evaluating:
        first = code.arguments[0] if code and code.arguments else None
        impurity = None
        if function.volatile:
            if function.name == "today":
                self.node.reads_date = True
            elif function.name == "env" and isinstance(first, ast.Constant):
                self.node.environment.add(str(first.value))
                self.node.reads_environment = True
            else:
                impurity = safe.READS_ENVIRONMENT if function.name == "env" else safe.CLOCK
        arguments = joined([*given, *keywords.values()])
        if function.finds_columns and (arguments.code or arguments.kinds & kind.OPAQUE):
            callback = joined([*given[1:2], keywords.get("callback", NOTHING), keywords.get(None, NOTHING)])
            if callback.code or callback.kinds & kind.OPAQUE:
                arguments = arguments.join((yield from self._call(callback, [ANY_COLUMN], {})))
        if function.finds_columns or function.selects:
            if arguments.kinds & kind.SET:
                self.hash_order()
            self.slow_steps += 1
            return Abstract(kind.EXPRESSION | arguments.kinds & kind.OPAQUE, code=pending_in(arguments))
        if code and code.in_table and arguments.kinds & kind.EXPRESSION:
            self.slow_steps += 1
            return Abstract(kind.EXPRESSION, code=pending_in(arguments))
        rule = safe.LIBRARY.get(f"builtins.{function.name}") or Behaviour(
            (kind.DATA if function.kind == "window" or function.nested else kind.SCALAR)
            | kind.DECIMAL * (function.returns == "decimal"),
            "one" if function.returns in (None, "same") else "nothing",
            impurity,
            loops=function.kind != "value",
            quick=True,
        )
        result = yield from self._known(function.name, rule, NOTHING, given, keywords)
        return result.join(ANY_COLUMN) if code and (code.in_table or not given) and function.kind != "value" else result

    def _opaque(
        self, name: str, callee: Abstract, given: list[Abstract], keywords: Keywords, code: facts.Invocation | None
    ) -> Evaluating:
        arguments = joined([*given, *keywords.values()])
        reached = callee.join(arguments)
        members = [each.dotted for each in callee.code if isinstance(each, Member)]
        variables = self.scope.variables
        if not safe.SEES_EVERY_VARIABLE.isdisjoint(members):
            self.node.text_reads.update(variables)
            for each in variables:
                reached = reached.join((yield from self._variable(each)))
        elif callee.kinds & kind.UNKNOWN and all(map(self.may_see_variables, members)):
            is_any_text = callee.kinds & kind.SQL and arguments.deep & (kind.SCALAR | kind.OPAQUE)
            if is_any_text or not safe.SEES_EVERY_TABLE.isdisjoint(members):
                named = [each for each, (_, value) in variables.items() if value.kinds & (kind.TABLE | kind.OPAQUE)]
            else:
                prefix = f"{self.node.module}." if self.node.module else ""
                named = sorted({prefix + word for word in arguments.words} & variables.keys())
            for each in named:
                if not variables[each].node.imports and self.node.module in ("", variables[each].node.module):
                    self.node.text_reads.add(each)
                    yield from self._variable(each)
        # It may call the lambdas that it reaches, and those that it kept from earlier calls.
        noted: set[str] = set()
        self.noted.append(noted)
        for region in list(reached.regions):
            for each in sorted(region.leader.callback_reads & variables.keys()):
                reached = reached.join((yield from self._variable(each)))
        done: set[Code] = {each for each in callee.code if not isinstance(each, Captured)}
        while waiting := _callable_in(reached) - done:
            done.update(waiting)
            passed: Keywords = {None: Abstract(reached.deep & kind.OPAQUE or kind.UNKNOWN, regions=reached.regions)}
            for function in waiting:
                if isinstance(function, Captured):
                    reached = reached.join((yield from self._enter(function, [], passed)))
                    reached = reached.join(Abstract(kind.UNKNOWN * bool(reached.deep & kind.CHANGER)))
                elif isinstance(function, Method):
                    reached = reached.join(Abstract(power_of(function.name)))
                elif isinstance(function, Member) and function.dotted.partition(".")[0] not in self.scope.local_modules:
                    rule = safe.LIBRARY.get(function.dotted)
                    reached = reached.join(NOTHING if rule and not rule.impurity else ANY_OBJECT)
        self.noted.pop()
        may_keep = is_unknown(reached) and not self.caching
        # A name that is bound once is settled now. Any other has to be read again by each later call.
        settled = (noted & variables.keys()) - self.scope.rebound if may_keep else set()
        for origin, value in map(variables.__getitem__, settled):
            origin.stays_bound, reached = True, reached.join(value)
        result = self.opaque_call(name, reached, is_confined=bool(code and self._is_confined(members, code)))
        for region in result.regions if may_keep else ():
            region.leader.callback_reads = (region.leader.callback_reads | noted) - settled
        if code:
            self._given_paths(code)
        return result

    def _is_confined(self, members: list[str], code: facts.Invocation) -> bool:
        """So is a method of what such a call gives, as in `open(path).read()`."""
        is_listed = members and not any(each.partition(".")[0] in self.scope.local_modules for each in members)
        if (is_listed and all(map(safe.is_confined, members))) or (
            isinstance(code, facts.MethodCall) and code.receiver in self.confined
        ):
            self.confined.add(code)
        return code in self.confined

    def _given_paths(self, code: facts.Invocation) -> None:
        given = [*code.arguments, *(each.value for each in code.keywords)]
        given += [code.receiver] if isinstance(code, facts.MethodCall) else []
        for each in given:
            for part in each.elts if isinstance(each, ast.List | ast.Tuple) else [each]:
                if part in self.node.constant_parts and part not in self.node.given_paths:
                    self.node.given_paths.append(part)

    def _format(self, spec: ast.expr) -> None:
        if not isinstance(spec, ast.Constant) or _LOCAL_FORMAT.search(str(spec.value).replace("%%", "")):
            self.note(safe.SETTINGS)
            self.slow_steps += self.scope.ran_unknown


def _callable_in(value: Abstract) -> set[Code]:
    """With the program's code that runs when it is read, such as a generator's."""
    pending: set[Code] = {each.function for each in pending_in(value) if isinstance(each.function, Captured)}
    return pending.union(value.code - pending_in(value))


def _is_named(function: Code, name: str) -> bool:
    if isinstance(function, Member):
        return function.dotted.rpartition(".")[2] == name
    return isinstance(function, Method) and function.name == name


def _name_of(callee: Abstract, code: facts.Invocation | None) -> str:
    members = sorted(each.dotted for each in callee.code if isinstance(each, Member))
    if members and not any(isinstance(each, Method) for each in callee.code):
        return members[0].removeprefix("builtins.")
    if isinstance(code, facts.MethodCall):
        return f"{code.receiver.id}.{code.name}" if isinstance(code.receiver, facts.VariableRead) else code.name
    return code.callee.id if isinstance(code, facts.PythonCall) and isinstance(code.callee, ast.Name) else "a function"
