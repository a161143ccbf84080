"""Which expressions may be evaluated without running the program: to draw it, to check it, or to order its files."""

import ast
import re

from pyplyne.dag.graph import Node
from pyplyne.dag.lowered import helper_name

_CONTAINERS = (ast.List, ast.Dict, ast.Set)
_SYNTAX = (
    *_CONTAINERS,
    *(ast.Constant, ast.JoinedStr, ast.FormattedValue, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword, ast.arguments),
    *(ast.expr_context, ast.cmpop, ast.boolop, ast.unaryop, ast.Add, ast.Sub, ast.Div, ast.FloorDiv, ast.Mod),
)
_IMPORTED_CALLS = re.compile(
    r"datetime\.(date|datetime|timedelta)(\.(today|now|fromisoformat|strptime))?"
    r"|pathlib\.Path|os\.path\.(join|basename|dirname)|os\.getenv|os\.environ\.get"
)
_IMPORTED_VALUES = frozenset({"os.environ", "datetime.UTC", "datetime.timezone.utc"})
_BUILTINS = frozenset({"str", "int", "float", "bool", "len", "abs", "round", "min", "max", "format"})
_METHODS = re.compile(
    r"isoformat|strftime|format|lower|upper|strip|replace|zfill|removeprefix|removesuffix|date|weekday|with_suffix"
)


def is_constant(value: ast.expr, nodes: list[Node], reads: dict[str, int]) -> bool:
    """Whether it is quick and harmless to evaluate."""
    syntax = (*_SYNTAX, ast.Lambda) if helper_name(value) == "param" else _SYNTAX
    waiting: list[ast.AST] = [value]
    while waiting:
        part = waiting.pop()
        if not isinstance(part, syntax) or (isinstance(part, ast.Attribute) and part.attr.startswith("_")):
            return False
        if isinstance(part, ast.Name) and part.id in reads and not nodes[reads[part.id]].constant:
            return False
        if (dotted := _imported(part.func if isinstance(part, ast.Call) else part, nodes, reads)) is not None:
            if not (_IMPORTED_CALLS.fullmatch(dotted) if isinstance(part, ast.Call) else dotted in _IMPORTED_VALUES):
                return False
            waiting += [*part.args, *part.keywords] if isinstance(part, ast.Call) else []
        elif isinstance(part, ast.Call) and not _is_harmless(part, reads):
            return False
        else:
            waiting += ast.iter_child_nodes(part)
    return True


def is_container(value: ast.expr) -> bool:
    """Such a constant is one only as long as no statement changes it."""
    return any(isinstance(part, _CONTAINERS) for part in ast.walk(value))


def _imported(part: ast.AST, nodes: list[Node], reads: dict[str, int]) -> str | None:
    """Its dotted name in Python; empty if the import itself isn't harmless."""
    attributes: list[str] = []
    while isinstance(part, ast.Attribute):
        attributes.insert(0, part.attr)
        part = part.value
    origin = nodes[reads[part.id]] if isinstance(part, ast.Name) and part.id in reads else None
    if not (origin and origin.imports and isinstance(part, ast.Name)):
        return None
    return ".".join([origin.imports[part.id].dotted, *attributes]) if origin.constant else ""


def _is_harmless(call: ast.Call, reads: dict[str, int]) -> bool:
    if helper := helper_name(call):
        return helper in ("auto", "param", "pick") or helper.startswith("functions.")
    keywords = {keyword.arg for keyword in call.keywords}
    match call.func:
        case ast.Name(id=name):
            return name in _BUILTINS and name not in reads and not keywords
        case ast.Attribute(attr="replace"):  # a path's takes one argument, and moves the file
            return len(call.args) != 1 and keywords.isdisjoint({"target", None})
        case ast.Attribute(attr=method):
            return bool(_METHODS.fullmatch(method))
    return helper_name(call.func) == "pick"
