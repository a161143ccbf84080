"""The callbacks of sequence verbs, and comprehensions in place of `map` and `filter`."""

import ast
from typing import TYPE_CHECKING, Any

from pyplyne.dag.lowered import helper_name
from pyplyne.emit import build

if TYPE_CHECKING:
    from pyplyne.emit.translator import Translator


def formula(translator: "Translator", node: Any, of_scalars: bool = False) -> ast.expr:
    """`records.formula(...)`. Numbers and text have no fields, so for them each name is its variable."""
    calculation, *readers = node.args
    names, body = translator.names, translator.value(calculation.body)
    parameters: dict[str, ast.expr | None] = {}
    for argument, reader in zip(calculation.args.args, readers, strict=True):
        if not _is_variable(translator, argument.arg, reader, calculation.body, of_scalars):
            parameters[argument.arg] = _default(translator, argument.arg, reader)
    if isinstance(body, ast.Name) and len(parameters) == 1 and body.id in parameters:
        default, quoted = parameters[body.id], readers[0].args[0]
        if isinstance(default, ast.Call):
            return default
        return names.call("field_or", quoted, default) if isinstance(default, ast.Name) else names.call("field", quoted)
    if not parameters and _is_function(translator, calculation.body):
        return body
    required = [name for name, default in parameters.items() if default is None]
    optional = {name: default for name, default in parameters.items() if default is not None}
    return names.call("fields", ast.Lambda(build.signature(*required, *optional, defaults=[*optional.values()]), body))


def comprehension(verb: str, items: ast.expr, callback: ast.expr) -> ast.expr | None:
    """`callback` is translated already. None where a comprehension would mean something else."""
    if isinstance(callback, ast.Name | ast.Attribute):
        name = build.unused("item", set(build.identifiers(callback)))
        body: ast.expr = build.call(callback, ast.Name(name))
    elif (
        isinstance(callback, ast.Lambda)
        and len(list(ast.iter_child_nodes(callback.args))) == len(callback.args.args) == 1
    ):
        name, body = callback.args.args[0].arg, callback.body
    else:
        return None
    if any(isinstance(part, ast.Lambda | ast.GeneratorExp) for part in ast.walk(body)):
        return None  # it could read the loop's variable when the loop has moved on
    clause = ast.comprehension(ast.Name(name), items, [body] if verb == "filter" else [], 0)
    return ast.ListComp(ast.Name(name) if verb == "filter" else body, [clause])


def _fallback(reader: Any) -> Any:
    return reader.keywords[0].value.body if reader.keywords else None


def _is_variable(translator: "Translator", parameter: str, reader: Any, body: ast.expr, of_scalars: bool) -> bool:
    """Whether the parameter can be left out, so that the function reads the variable of its name."""
    variable, facts = _fallback(reader), translator.facts
    if not isinstance(variable, ast.Name) or getattr(translator.value(variable), "id", None) != parameter:
        return False
    uses = [part for part in ast.walk(body) if getattr(part, "id", None) == parameter]
    attributes = [part.attr for part in ast.walk(body) if isinstance(part, ast.Attribute) and part.value in uses]
    if facts.is_builtin(variable.id):
        return of_scalars or len(attributes) == len(uses)
    if not translator.is_bound(variable.id):
        return False
    if len(attributes) == len(uses) and all(facts.is_module_with(variable.id, each) for each in attributes):
        return facts.is_standard(variable.id) or of_scalars or _are_called(body, uses)
    return of_scalars and facts.holds(variable.id) in ("value", "function")


def _are_called(body: ast.expr, modules: list[ast.AST]) -> bool:
    calls = [part.func for part in ast.walk(body) if isinstance(part, ast.Call)]
    return sum(getattr(function, "value", None) in modules for function in calls) == len(modules)


def _is_function(translator: "Translator", body: ast.expr) -> bool:
    """Whether a formula without fields is certainly one, such as `double` or `str.upper`."""
    if isinstance(body, ast.Attribute):
        return getattr(body.value, "id", "") in ("str", "bytes", "int", "float", "list", "dict")
    name = translator.names.prefix + getattr(body, "id", "")
    return isinstance(body, ast.Name) and (
        translator.facts.holds(name) == "function" or translator.facts.is_builtin(name)
    )


def _default(translator: "Translator", parameter: str, reader: Any) -> ast.expr | None:
    """What says, in the function's signature, how to read this parameter. None for a field that it requires."""
    names, quoted, variable = translator.names, reader.args[0], _fallback(reader)
    options = {"required": ast.Constant(True)} if helper_name(reader) == "records.operand" else {}
    if isinstance(variable, ast.Name) and not (
        translator.is_bound(variable.id) or translator.facts.is_builtin(variable.id)
    ):
        return translator.value(reader)
    if variable:
        code = translator.value(variable)
        if isinstance(code, ast.Name) and quoted.value == parameter and translator.facts.kind_of(variable):
            return code  # a value of a known kind isn't None, which would mean an optional field
        return names.call("field_or", quoted, code, **options)
    if quoted.value != parameter:
        return names.call("field", quoted, **options)
    return None if options else ast.Constant(None)
