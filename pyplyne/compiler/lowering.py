"""Lowers an expression in which names are Python's, and works out its shape.

`columns` and `rows` derive from `Lowerer` for the expressions inside verbs. Surface nodes are changed in place.
"""

import ast
import builtins
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from pyplyne.catalogue import FUNCTIONS, VERBS, Function, Shape
from pyplyne.catalogue.selectors import ACROSS
from pyplyne.compiler import across, caching, facts, nodes, surface
from pyplyne.compiler.program import Binding, Holds
from pyplyne.compiler.scopes import UNKNOWN_BINDING, FileScope, Suspect
from pyplyne.diagnostics import CompileError


class Role(Enum):
    """What is done with a value, which inside a verb bears on what a bare name means."""

    RESULT = "kept as it is"
    OPERAND = "compared, tested or calculated with"
    OWNER = "asked for an attribute or an item"
    ARGUMENT = "given to Python code"
    MEASURED = "given to len, or the subject of a pipe"


class Flow(NamedTuple):
    """A lowered expression, and what is known of its value."""

    code: ast.expr
    shape: Shape | None = None
    holds: Holds = "unknown"
    plan: bool = False  # it may be a plan that no one has asked to keep lazy
    suspect: Suspect | None = None

    def concrete(self, helper: str = "auto") -> ast.expr:
        return nodes.boundary(self.code, helper, self.code) if self.plan else self.code

    def passed(self, code: ast.expr, suspect: Suspect | None = None) -> "Flow":
        """Through a function or method, which is taken to keep its shape."""
        return Flow(code, self.shape, suspect=self.suspect or suspect)


# Lowers a verb's call, given the piped value if there is one and the helper by which a plan leaves the verbs.
VerbLowering = Callable[["Lowerer", ast.Call, Flow | None, str], Flow]

_VALUES = (
    *(ast.Constant, ast.JoinedStr, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Compare),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_METHODS = {kind: f"lower_{kind.__name__}" for kind in (*ast.expr.__subclasses__(), *surface.EXPRESSIONS)}
_METHODS |= {surface.ShapeWord: "lower_Name", surface.PlaceholderLambda: "lower_Lambda"}


class Lowerer:
    """The method `lower_X` lowers a node of type X. Without one, its parts are lowered and it stays as it is."""

    def __init__(self, scope: FileScope, verb: VerbLowering) -> None:
        self.scope, self.verb = scope, verb

    def lower(self, node: Any, role: Role = Role.RESULT) -> Any:
        """Code for a value that Python code may see."""
        if type(node) is ast.Constant:
            return node
        node = self.settled(node)
        method = getattr(self, _METHODS[type(node)], None)
        return method(node, role) if method else self.parts(node)

    def parts(self, node: Any, role: Role = Role.RESULT) -> Any:
        for field in node._fields:
            part = getattr(node, field)
            if isinstance(part, ast.expr):
                setattr(node, field, self.lower(part, role))
            elif isinstance(part, list):
                part[:] = [self.lower(item, role) if isinstance(item, ast.expr) else item for item in part]
        return node

    # Shapes

    def settled(self, node: Any) -> Any:
        """`df[...]` and `df(...)` annotate, unless there is a variable of that name."""
        return surface.as_annotation(node, self.scope.exists) if self.scope.has_tight_annotation else node

    def flow(self, node: Any, leave: str = "auto", role: Role = Role.MEASURED) -> Flow:
        """Like `lower`, but a plan stays one. `leave` is how a plan reaches Python code between stages."""
        match node := self.settled(node):
            case surface.Pipe():
                flow = self.flow(node.subject, leave)
                for stage in node.stages:
                    flow = self.stage(flow, stage, leave)
                return flow
            case surface.Annotate():
                code = nodes.boundary(node, node.shape, self.flow(node.value, leave).code)
                return Flow(code, "df", "table", plan=True) if node.shape == "df" else Flow(code, "seq", "value")
            case surface.Prefixed(keyword="cache"):
                form = caching.written_form(node.value)
                inner = self.flow(node.value, leave)
                return inner._replace(code=caching.cached(node, inner.code, form))
            case surface.Prefixed():
                inner = self.flow(node.value, "defer")
                return inner._replace(code=nodes.boundary(node, "defer", inner.code), plan=False)
            case ast.Call() if self.calls_verb(node):
                return self.verb(self, node, None, leave)
            case ast.Call() if step := self.step(node, None, leave):
                return step
            case ast.IfExp():
                test = self.lower(node.test, Role.OPERAND)
                yes, no = self.flow(node.body, leave, role), self.flow(node.orelse, leave, role)
                code = nodes.at(node, ast.IfExp(test, yes.concrete(leave), no.concrete(leave)))
                shape = yes.shape if yes.shape == no.shape else None
                holds = yes.holds if yes.holds == no.holds else "unknown"
                return Flow(code, shape, holds, suspect=yes.suspect or no.suspect)
        binding, suspect = self.known(node)
        return Flow(self.lower(node, role), binding.shape, binding.holds, suspect=suspect)

    def known(self, node: ast.expr) -> tuple[Binding, Suspect | None]:
        """Of an expression that is no pipeline."""
        if member := self.module_member(node):
            return member, self.scope.shared.suspects.get(member.stands_for or "")
        match node:
            case ast.Name(id=name) | surface.VariableName(name=name):
                return self.scope.find(name) or UNKNOWN_BINDING, self.scope.suspect(node, name)
            case ast.Call(func=ast.Name()):
                return UNKNOWN_BINDING, self.undefined_callee(node)
            case ast.Attribute(value=owner):  # perhaps of a .ply module that is missing
                return UNKNOWN_BINDING, self.known(owner)[1]
        return Binding(None, holds_by_syntax(node)), None

    def lower_Pipe(self, node: ast.expr, role: Role) -> ast.expr:
        return self.flow(node).concrete()

    lower_Annotate = lower_Prefixed = lower_Pipe

    def stage(self, subject: Flow, stage: Any, leave: str) -> Flow:
        if piped := surface.piped_in(stage):
            piped.code = subject.concrete(leave)
            return subject.passed(self.lower(stage))
        call = surface.as_call(stage)
        if self.is_verb(call.func, of_table=subject.holds == "table" or bool(call.args or call.keywords)):
            return self.verb(self, call, subject, leave)
        return self.step(call, subject, leave) or subject.passed(
            self.call(call, subject.concrete(leave)), self.undefined_callee(call)
        )

    def step(self, call: ast.Call, subject: Flow | None, leave: str) -> Flow | None:
        """Lowers the call of a step, unless it is one that may run later, or whose result has to be rows."""
        function, scope = call.func, self.scope
        binding = scope.find(function.id) if isinstance(function, ast.Name) else self.module_member(function)
        if binding is None or binding.plans is None or scope.in_stored_lambda or type(self) is not Lowerer:
            return None
        if leave != "auto" or (subject and subject.shape == "seq") or any(type(x) is ast.Starred for x in call.args):
            return None
        callee = self.callee(function)
        piped = [subject.concrete()] if subject else []
        given, keywords = self.arguments(call)
        given = [facts.inside(each, "auto") if at in binding.plans else each for at, each in enumerate(piped + given)]
        code = nodes.helper(facts.StepCall, call, "call_step", callee, *given, keywords=keywords)
        code.plans = binding.plans
        return (subject.passed(code) if subject else Flow(code))._replace(plan=True)

    def is_verb(self, function: ast.expr, of_table: bool = False) -> bool:
        """`count` is the function, except as a stage that can only be meant for a table."""
        if type(function) is not ast.Name or function.id not in VERBS or (function.id in FUNCTIONS and not of_table):
            return False
        binding = self.scope.find(function.id)
        return binding is None or binding.holds != "function"

    def calls_verb(self, call: ast.Call) -> bool:
        """Of a call that is no stage. `map(str, xs)` is Python's, as no verb works on a function."""
        if not self.is_verb(call.func):
            return False
        is_builtin = hasattr(builtins, getattr(call.func, "id", ""))
        return not (is_builtin and len(call.args) > 1 and self.is_function(call.args[0]))

    def is_function(self, node: ast.expr) -> bool:
        """Certainly. None stands for one in `filter(None, xs)`."""
        match node:
            case ast.Name(id=name) if self.scope.find(name) is None:
                return is_plain_function(name) or callable(getattr(builtins, name, None))
            case ast.Attribute(value=ast.Name(id=name)) if self.scope.find(name) is None:
                return isinstance(getattr(builtins, name, None), type)
            case ast.Constant(value=None) | ast.Attribute(value=ast.Constant()):
                return True
        return self.known(node)[0].holds == "function"

    def lower_Piped(self, node: surface.Piped, role: Role) -> ast.expr:
        return node.code

    def lower_Bracketed(self, node: surface.Bracketed, role: Role) -> Any:
        return self.callee(node.value)

    # Names

    def lower_Name(self, node: ast.Name, role: Role) -> ast.expr:
        if self.scope.find(node.id) is None:
            if role is Role.ARGUMENT and is_plain_function(node.id):
                return _library_function(node)
            if surface.PLACEHOLDER.fullmatch(node.id):
                message = f"`{node.id}` is a placeholder only in the callback of a sequence verb"
                raise self.scope.error(node, message, "write a lambda here: x => ...")
        return self.scope.read(node, node.id)

    def lower_VariableName(self, node: surface.VariableName, role: Role) -> ast.expr:
        return self.scope.read(node, node.name)

    def lower_ColumnName(self, node: surface.ColumnName, role: Role) -> ast.expr:
        hint = "for text, use quotes; in a lambda or with a placeholder, index the row: row[" + repr(node.name) + "]"
        raise self.scope.error(node, "a name in backticks is a column, and there are no columns here", hint)

    def module_member(self, node: ast.expr) -> Binding | None:
        """What `clean.orders` is, if `clean` is a .ply module."""
        if not isinstance(node, ast.Attribute):
            return None
        owner = self.scope.find(node.value.id) if isinstance(node.value, ast.Name) else self.module_member(node.value)
        if owner is None or owner.members is None:
            return None
        if node.attr not in owner.members and owner.stands_for:
            raise self.scope.no_member(node, owner, node.attr)
        return owner.members.get(node.attr)

    def lower_Attribute(self, node: ast.Attribute, role: Role) -> ast.expr:
        member = self.module_member(node)
        if member is None or member.stands_for is None:
            return self.attribute(node)
        self.scope.refuse_module(node, member)
        span = self.scope.source.span_of(node)
        span = span._replace(line=span.end_line, column=span.end_column - len(node.attr))
        self.scope.refer(span, node.attr, member.stands_for)
        return nodes.name(node, member.stands_for)

    def attribute(self, node: ast.Attribute) -> ast.expr:
        read = facts.PlainAttribute(self.owner(node), node.attr, nodes.LOAD)
        if (written := surface.field_name(node)) != node.attr:
            read.spelling = written
        return nodes.at(node, read)

    def owner(self, node: ast.Attribute | ast.Subscript) -> Any:
        return self.lower(node.value, Role.OWNER)

    def lower_Subscript(self, node: ast.Subscript, role: Role) -> ast.expr:
        node.value, node.slice = self.owner(node), self.lower(node.slice)
        return node

    # Calls

    def lower_Call(self, node: ast.Call, role: Role) -> ast.expr:
        return self.flow(node).concrete() if self.calls_verb(node) else self.call(node)

    def call(self, node: ast.Call, *piped: ast.expr) -> ast.expr:
        function = self.callee(node.func)
        if isinstance(function, facts.BuiltinRead) and _has_default(function, node):
            function = _library_function(function)
        given, keywords = self.arguments(node)
        kind: type[facts.Invocation] = facts.PythonCall
        if isinstance(function, facts.AttributeRead | facts.FunctionRead):
            kind = facts.MethodCall if isinstance(function, facts.AttributeRead) else facts.FunctionCall
        return nodes.at(node, kind(function, [*piped, *given], keywords))

    def callee(self, node: ast.expr) -> Any:
        """The program's function, else the language's, else Python's."""
        if not isinstance(node, ast.Name):
            return self.lower(node, Role.OWNER)
        name, binding = node.id, self.scope.find(node.id)
        if name not in FUNCTIONS or (binding and binding.holds == "function"):
            return self.scope.read(node, name)
        if binding and self.scope.exists(name) and (binding.holds == "unknown" or not is_plain_function(name)):
            variable = self.scope.read(node, name)
            return nodes.helper(facts.PickedFunction, node, "pick", nodes.constant(node, name), variable)
        if not is_plain_function(name) and hasattr(builtins, name):
            return self.scope.builtin(node, name)
        if not (is_plain_function(name) or self.scope.in_stored_lambda or self.scope.in_table):
            hint = f"use it as in {FUNCTIONS[name].example.partition('|> ')[2].splitlines()[0]}"
            raise self.scope.error(node, f"{name} has no meaning here", hint)
        return _library_function(node)

    def argument_role(self, node: ast.Call) -> Role:
        return Role.RESULT if is_language_call(node, self.scope) else Role.ARGUMENT

    def arguments(self, node: ast.Call) -> tuple[list[ast.expr], list[ast.keyword]]:
        unpacked = next((keyword for keyword in node.keywords if keyword.arg is None), None)
        for argument in node.args if node.keywords else ():
            limit = unpacked if isinstance(argument, ast.Starred) else node.keywords[0]
            if limit and nodes.start(argument) > nodes.start(limit):
                message = "a positional argument can't follow a named one"
                raise self.scope.error(argument, message, "move it forward; only verbs take them in any order")
        plain = {keyword.arg for keyword in node.keywords if type(keyword) is ast.keyword}
        for keyword in node.keywords:
            if type(keyword) is surface.ColumnKeyword and keyword.arg in plain:
                raise self.scope.error(keyword, f"the argument `{keyword.arg}` is repeated", "keep one of them")
        role = self.argument_role(node)
        if entry := function_called(node, self.scope):
            across.spell_out(entry, node, lambda name: self.scope.find(name) is not None)
            if entry is ACROSS and len(node.args) > 1 and isinstance(node.args[1], ast.List | ast.Tuple | ast.Dict):
                hint = 'write one for each, as in across(numeric(), min, names="min_{}"), across(numeric(), max, ...)'
                raise self.scope.error(node.args[1], "across takes one function, not several", hint)
        try:
            given = [self.lower(argument, role) for argument in node.args]
            return given, [nodes.at(k, ast.keyword(k.arg, self.lower(k.value, Role.ARGUMENT))) for k in node.keywords]
        except CompileError:  # the arguments may suit the verb that was meant
            if (suspect := self.undefined_callee(node)) and (mistake := suspect()):
                raise CompileError(mistake) from None
            raise

    def undefined_callee(self, call: ast.Call) -> Suspect | None:
        return self.scope.undefined(call.func, call.func.id, called=True) if isinstance(call.func, ast.Name) else None

    # Lambdas and comprehensions

    def lower_Lambda(self, node: ast.Lambda, role: Role, stored: bool = True) -> ast.expr:
        signature = self.parts(node.args)
        parameters = surface.parameters_of(signature)
        with self.scope.inside(stored and type(node) is ast.Lambda):
            if type(node) is ast.Lambda:
                self.scope.declare((each.arg, each) for each in parameters)
            else:
                self.scope.parameters.update(dict.fromkeys(each.arg for each in parameters))
            node = nodes.at(node, ast.Lambda(signature, self.lower(node.body)))
        if stored and not self.scope.in_table:
            self.scope.lambdas.append(node)
        return node

    def lower_ListComp(self, node: Any, role: Role) -> Any:
        first = node.generators[0]
        first.iter = self.lower(first.iter, Role.OWNER)
        with self.scope.inside():
            for clause in node.generators:
                self.scope.declare((each.id, each) for each in surface.names_in(clause.target))
            for clause in node.generators:
                clause.iter = clause.iter if clause is first else self.lower(clause.iter, Role.OWNER)
                clause.ifs = [self.lower(condition, Role.OPERAND) for condition in clause.ifs]
            self.parts(node)
        element = node.value if isinstance(node, ast.DictComp) else node.elt
        has_tasks = not isinstance(node, ast.GeneratorExp) and caching.make_task(element)  # a generator stays lazy
        return nodes.boundary(node, "gather", node) if has_tasks else node

    lower_SetComp = lower_DictComp = lower_GeneratorExp = lower_ListComp


def _has_default(function: ast.Name, call: ast.Call) -> bool:
    """Of a conversion. Python's own `int` and `float` take none."""
    converts = function.id in FUNCTIONS and FUNCTIONS[function.id].converts
    return converts and any(keyword.arg == "default" for keyword in call.keywords)


def _library_function(node: ast.Name) -> ast.expr:
    return nodes.member(node, f"functions.{node.id}", kind=facts.LibraryFunction)


def holds_by_syntax(node: ast.expr) -> Holds:
    return "function" if isinstance(node, ast.Lambda) else "value" if isinstance(node, _VALUES) else "unknown"


def is_plain_function(name: str) -> bool:
    return name in FUNCTIONS and FUNCTIONS[name].outside_verbs


def function_called(node: ast.expr, scope: FileScope) -> Function | None:
    """The language's function, if this is a call of one."""
    is_ours = isinstance(node, ast.Call) and is_language_call(node, scope)
    return FUNCTIONS[node.func.id] if is_ours else None  # type: ignore[attr-defined]


def is_language_call(node: ast.Call, scope: FileScope) -> bool:
    if not isinstance(node.func, ast.Name) or node.func.id not in FUNCTIONS:
        return False
    binding = scope.find(node.func.id)
    return binding is None or binding.holds != "function"
