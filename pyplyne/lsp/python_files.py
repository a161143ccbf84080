"""What a `.py` file beside the pipeline defines, read from its text and never by running it."""

import ast
import os
import re
import sys
import tokenize
from collections.abc import Sequence
from typing import NamedTuple

from pyplyne.source import Source, Span

MAX_REEXPORTS = 10


class PythonDefinition(NamedTuple):
    source: Source
    span: Span  # of its name
    heading: str  # such as `def fee(amount, rate=0.1) -> float`
    doc: str = ""
    parameters: Sequence[str] | None = None  # of what can be called


def find_definition(dotted: str, folders: Sequence[str], reexports: int = 0) -> PythonDefinition | None:
    """Of a module, or of a name in one."""
    parts = dotted.split(".")
    if parts[0] in sys.stdlib_module_names or reexports > MAX_REEXPORTS:
        return None
    for length in range(len(parts), 0, -1):
        stems = [os.path.join(folder, *parts[:length]) for folder in folders]
        paths = (path for stem in stems for path in (os.path.join(stem, "__init__.py"), f"{stem}.py"))
        if path := next(filter(os.path.isfile, paths), None):
            break
    else:
        return None
    try:
        with tokenize.open(path) as file:
            source = Source(file.read(), path)
        found: ast.AST | None = ast.parse(source.text)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None
    for position, name in enumerate(parts[length:], length + 1):
        found = _binding(found, name) if isinstance(found, ast.Module | ast.ClassDef) else None
        if isinstance(found, ast.ImportFrom):
            package = parts[: length - found.level + path.endswith("__init__.py")] if found.level else []
            original = next(each.name for each in found.names if (each.asname or each.name) == name)
            target = [*package, *filter(None, [found.module]), original, *parts[position:]]
            return find_definition(".".join(target), folders, reexports + 1)
    return _described(source, found, parts[-1]) if found else None


def _parameter_texts(signature: ast.arguments) -> list[str]:
    """As they are written, with any `/` or `*` between them."""
    return split_parameters(ast.unparse(signature))


def split_parameters(text: str) -> list[str]:
    parts, depth = [""], 0
    for piece in re.findall(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", text):
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]


def _binding(owner: ast.Module | ast.ClassDef, name: str) -> ast.stmt | None:
    """The last statement that gives it a value."""
    for statement in reversed(owner.body):
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if statement.name == name:
                return statement
            case ast.Assign(targets=[ast.Name(id=bound)]) | ast.AnnAssign(target=ast.Name(id=bound)) if bound == name:
                return statement
            case ast.ImportFrom(names=names) if any((each.asname or each.name) == name for each in names):
                return statement
    return None


def _described(source: Source, node: ast.AST, name: str) -> PythonDefinition:
    if not isinstance(node, ast.stmt):
        assert isinstance(node, ast.Module)
        return PythonDefinition(source, Span(1, 1, 1, 1), f"module {name}", ast.get_docstring(node) or "")
    written = re.search(rf"\b{re.escape(name)}\b", source.line(node.lineno))
    start, end = written.span() if written else (0, 0)
    span = Span(node.lineno, start + 1, node.lineno, end + 1)
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            parameters, doc = _parameter_texts(node.args), ast.get_docstring(node)
            heading = f"def {name}({', '.join(parameters)})" + (
                f" -> {ast.unparse(node.returns)}" if node.returns else ""
            )
        case ast.ClassDef():
            maker, doc = _binding(node, "__init__"), ast.get_docstring(node)
            parameters = _parameter_texts(maker.args)[1:] if isinstance(maker, ast.FunctionDef) else []
            heading = f"class {name}({', '.join(parameters)})" if maker else f"class {name}"
        case ast.Assign(value=ast.Lambda(args=signature)):
            parameters, doc = _parameter_texts(signature), None
            heading = f"def {name}({', '.join(parameters)})"
        case _:  # its value may be a secret
            return PythonDefinition(source, span, name)
    return PythonDefinition(source, span, heading, doc or "", parameters)
