"""The functions of `rename` whose results are known without running the program."""

import ast
from collections.abc import Callable
from functools import reduce
from operator import methodcaller

from pyplyne.compiler import facts

# The methods of text that give text, and how many arguments of text each takes.
_METHODS = {
    **dict.fromkeys(("lower", "upper", "casefold", "title", "capitalize"), (0,)),
    **dict.fromkeys(("strip", "lstrip", "rstrip"), (0, 1)),
    **{"removeprefix": (1,), "removesuffix": (1,), "replace": (2,)},
}


def text_function(code: ast.expr) -> Callable[[str], str] | None:
    """For `str.lower`, and for a chain of such methods as in `_.strip().replace(" ", "_")`."""
    match code:
        case facts.RecordFormula(
            calculation=ast.Lambda(body=facts.PlainAttribute(owner=facts.FieldRead(id="str"), name=name)),
            inputs=[facts.FormulaInput(variable=None)],
        ) if 0 in _METHODS.get(name, ()):
            return methodcaller(name)
        case ast.Lambda(args=ast.arguments(args=[parameter]), body=body):
            steps: list[Callable[[str], str]] = []
            while isinstance(body, facts.MethodCall) and not body.keywords:
                given = [each.value if isinstance(each, ast.Constant) else None for each in body.arguments]
                if len(given) not in _METHODS.get(body.name, ()) or not all(isinstance(each, str) for each in given):
                    return None
                steps.insert(0, methodcaller(body.name, *given))
                body = body.receiver
            if isinstance(body, facts.LocalRead) and body.id == parameter.arg:
                return lambda old: reduce(lambda text, step: step(text), steps, old)
    return None
