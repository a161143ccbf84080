"""Lowers the text of a command, and marks the call that each `output(...)` belongs to."""

import ast
from collections.abc import Iterator

from pyplyne.catalogue.commands import refused_command_text
from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler import facts, nodes
from pyplyne.compiler.scopes import FileScope
from pyplyne.diagnostics import hint_of

_REPEATED = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def separate_values(call: facts.VerbCall, scope: FileScope) -> None:
    """Text that is written in place becomes a template, with `{}` for each of its `values=`."""
    if call.keywords or len(call.args) != 1 or isinstance(call.args[0], ast.Starred):
        raise scope.error(call, "sh takes one command", f"write {call.verb.signature}")
    written = call.args[0]
    if not _is_text(written):
        if _builds_text(written):
            error = refused_command_text()
            raise scope.error(written, str(error), hint_of(error))
        return
    template, values = "", []
    for part in written.values if isinstance(written, ast.JoinedStr) else [written]:
        if isinstance(part, ast.FormattedValue):
            is_plain = part.conversion == -1 and part.format_spec is None
            values.append(part.value if is_plain else nodes.at(part, ast.JoinedStr([part])))
            template += "{}"
        else:
            assert isinstance(part, ast.Constant)
            template += str(part.value).replace("{", "{{").replace("}", "}}")
    call.args[0] = nodes.constant(written, template)
    call.keywords.append(nodes.at(written, ast.keyword("values", nodes.at(written, ast.List(values, nodes.LOAD)))))


def _is_text(code: ast.expr) -> bool:
    return isinstance(code, ast.JoinedStr) or (isinstance(code, ast.Constant) and isinstance(code.value, str))


def _builds_text(code: ast.expr) -> bool:
    return isinstance(code, ast.BinOp) and (_is_text(code.left) or _is_text(code.right))


def mark_producers(statement: ast.stmt, scope: FileScope) -> None:
    """Puts each command, and each Python call that is given an output, inside a `Producing`."""
    parents = {part: whole for whole in ast.walk(statement) for part in ast.iter_child_nodes(whole)}
    producers: dict[ast.expr, None] = {}
    for part in parents:
        if isinstance(part, facts.VerbCall) and part.verb.role is StepRole.COMMAND:
            producers[part] = None
        elif isinstance(part, facts.VerbCall) and part.verb.role is StepRole.OUTPUT:
            producers |= dict.fromkeys(_producer_of(part, list(_around(part, parents)), scope))
    for call in producers:
        _replace(parents[call], call, nodes.helper(facts.Producing, call, "producing", nodes.delayed(call)))


def _around(part: ast.AST, parents: dict[ast.AST, ast.AST]) -> Iterator[ast.AST]:
    while part in parents:
        yield (part := parents[part])


def _producer_of(output: facts.VerbCall, around: list[ast.AST], scope: FileScope) -> list[ast.expr]:
    """The command that it is in, or else the outermost call, as `f(str(output(...)))` writes only when `f` does."""
    call: ast.expr | None = None
    builtin: ast.expr | None = None  # `str` or `print`, which is the writer only if nothing else can be
    is_settled = False
    may_be_hidden = isinstance(around[0], ast.IfExp) and isinstance(around[0].test, facts.IsFunction)
    for whole in around:
        if isinstance(whole, facts.CachedExpression):
            break
        if isinstance(whole, facts.VerbCall):
            if whole.verb.role is StepRole.COMMAND:
                return []
            if whole.verb.access and not (call or builtin or may_be_hidden):
                message = f"{whole.verb.name} takes the path itself"
                raise scope.error(output, message, "remove output(...): it is for commands and Python calls")
            is_settled |= bool(call)
        elif isinstance(whole, _REPEATED) and not isinstance(whole, facts.Delayed):
            is_settled |= bool(call)
        elif isinstance(whole, facts.Invocation) and not is_settled:
            if isinstance(whole, facts.PythonCall) and isinstance(whole.callee, facts.BuiltinRead):
                builtin = whole
            else:
                call = whole
    else:
        if not call and any(type(whole) is ast.Lambda for whole in around):
            return []  # it makes a path for whichever command calls it
    if found := call or builtin:
        return [found]
    if may_be_hidden:
        return []
    message = "output(...) belongs among the arguments of the call that writes it"
    raise scope.error(output, message, 'as in save(model, output("model.pkl"))')


def _replace(whole: ast.AST, old: ast.expr, new: ast.expr) -> None:
    for field, value in ast.iter_fields(whole):
        if value is old:
            setattr(whole, field, new)
        elif isinstance(value, list):
            value[:] = [new if each is old else each for each in value]
