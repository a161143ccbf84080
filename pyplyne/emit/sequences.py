"""The callbacks of sequence verbs, and comprehensions in place of `map` and `filter`."""

import ast

from pyplyne.catalogue import Verb
from pyplyne.compiler import facts
from pyplyne.emit import build
from pyplyne.emit.context import Translation


def formula(translation: Translation, node: facts.RecordFormula, of_scalars: bool = False) -> ast.expr:
    """Numbers and text have no fields, so for them each name is its variable."""
    calculation, readers = node.calculation, node.inputs
    names, body = translation.names, translation.value(calculation.body)
    parameters: dict[str, ast.expr | None] = {}
    for argument, reader in zip(calculation.args.args, readers, strict=True):
        if not _is_variable(translation, argument.arg, reader, calculation.body, of_scalars):
            parameters[argument.arg] = _default(translation, argument.arg, reader)
    if isinstance(body, ast.Name) and len(parameters) == 1 and body.id in parameters:
        default, quoted = parameters[body.id], ast.Constant(readers[0].name)
        if isinstance(default, ast.Call):
            return default
        return names.call("field_or", quoted, default) if isinstance(default, ast.Name) else names.call("field", quoted)
    if not parameters and _is_function(translation, node):
        return body
    required = [name for name, default in parameters.items() if default is None]
    optional = {name: default for name, default in parameters.items() if default is not None}
    return names.call("fields", ast.Lambda(build.signature(*required, *optional, defaults=[*optional.values()]), body))


def comprehension(verb: Verb, items: ast.expr, callback: ast.expr) -> ast.expr | None:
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
    clause = ast.comprehension(ast.Name(name), items, [body] if verb.conditions else [], 0)
    return ast.ListComp(ast.Name(name) if verb.conditions else body, [clause])


def _is_variable(
    translation: Translation, parameter: str, reader: facts.FormulaInput, body: ast.expr, of_scalars: bool
) -> bool:
    """Whether the parameter can be left out, so that the function reads the variable of its name."""
    variable, knowledge = reader.variable or reader.function, translation.knowledge
    if not isinstance(variable, ast.Name) or getattr(translation.value(variable), "id", None) != parameter:
        return False
    uses = [part for part in ast.walk(body) if isinstance(part, facts.FieldRead) and part.id == parameter]
    attributes = [part.name for part in ast.walk(body) if isinstance(part, facts.AttributeRead) and part.owner in uses]
    if isinstance(variable, facts.BuiltinRead):
        return of_scalars or len(attributes) == len(uses)
    if not translation.is_bound(variable):
        return False
    if len(attributes) == len(uses) and all(knowledge.is_module_with(variable, each) for each in attributes):
        called = sum(isinstance(part, facts.MethodCall) and part.receiver in uses for part in ast.walk(body))
        return knowledge.is_standard(variable) or of_scalars or called == len(uses)
    return of_scalars and knowledge.holds(variable) in ("value", "function")


def _is_function(translation: Translation, node: facts.RecordFormula) -> bool:
    """Whether a formula without fields is certainly one, such as `double` or `str.upper`."""
    body = node.calculation.body
    read = (node.inputs[0].variable or node.inputs[0].function) if node.inputs else body
    if isinstance(body, facts.AttributeRead):
        return isinstance(body.owner, facts.FieldRead) and isinstance(read, facts.BuiltinRead)
    is_function = isinstance(read, facts.BuiltinRead) or translation.knowledge.holds(read or body) == "function"
    return isinstance(body, ast.Name) and is_function


def _default(translation: Translation, parameter: str, reader: facts.FormulaInput) -> ast.expr | None:
    """What says, in the function's signature, how to read this parameter. None for a field that it requires."""
    names, quoted, variable = translation.names, ast.Constant(reader.name), reader.variable or reader.function
    options = {"required": ast.Constant(True)} if reader.is_operand else {}
    if isinstance(variable, ast.Name) and not translation.is_bound(variable):
        return translation.value(reader)
    if variable:
        code = translation.value(variable)
        if isinstance(code, ast.Name) and reader.name == parameter and translation.knowledge.kind(variable):
            return code  # a value of a known kind isn't None, which would mean an optional field
        return names.call("field_or", quoted, code, **options)
    if reader.name != parameter:
        return names.call("field", quoted, **options)
    return None if options else ast.Constant(None)
