"""What only a module's source tells: what importing it does to libraries, and which of its dicts are memos."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import ModuleType

from pyplyne import observation
from pyplyne.cache.installed import Namespace, is_local

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SCRIPT_GUARD = "__name__ == '__main__'"


def source_of(namespace: Namespace) -> bytes:
    """As it was imported, if our loader did that. Empty if it has none."""
    if isinstance(source := getattr(namespace.get("__loader__"), "imported_source", None), bytes):
        return source
    with suppress(OSError), observation.unobserved(), open(namespace.get("__file__") or "", "rb") as file:
        return file.read()
    return b""


@lru_cache(maxsize=64)
def parsed(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # such as compiled code
        return ast.Module([], [])


def setup_statements(tree: ast.Module, namespace: Namespace) -> list[ast.stmt]:
    """Those of the top level that may do more than give the module's variables their values."""
    return [statement for statement in tree.body if any(_sets_up(each, namespace) for each in _on_import(statement))]


def calls_on_import(source: bytes, *, bare: bool) -> bool:
    """With `bare`, only a call whose value is dropped counts."""
    nodes = (each for statement in parsed(source).body for each in _on_import(statement))
    if bare:
        nodes = (node.value for node in nodes if isinstance(node, ast.Expr))
    return any(isinstance(node, ast.Call) for node in nodes)


def local_imports(tree: ast.Module, namespace: Namespace) -> Iterator[Namespace]:
    """The user's modules that importing this one has imported."""
    package = str(namespace.get("__package__") or "").split(".")
    names = [".".join(package)]
    for node in (each for statement in tree.body for each in _on_import(statement)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            module = ".".join(filter(None, [*start, node.module]))
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    found = (getattr(sys.modules.get(name), "__dict__", None) for name in names)
    return (each for each in found if each and is_local(each))


def _on_import(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if isinstance(node, ast.If) and ast.unparse(node.test) == _SCRIPT_GUARD:
        inner: list[ast.AST] = [*node.orelse]
    else:
        inner = [] if isinstance(node, (*_DEFINITIONS, ast.Lambda)) else list(ast.iter_child_nodes(node))
    for each in inner:
        yield from _on_import(each)


def _sets_up(node: ast.AST, namespace: Namespace) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    if isinstance(node, _DEFINITIONS):  # a library's decorator may register it
        homes = (_home(decorator, namespace) for decorator in node.decorator_list)
        return any(home and home.partition(".")[0] not in sys.stdlib_module_names for home in homes)
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return _home(node, namespace) not in (None, "builtins")
    return False


def _home(node: ast.expr, namespace: Namespace) -> str | None:
    """The installed module of the value that an expression starts from."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    value = namespace.get(node.id) if isinstance(node, ast.Name) else None
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", type(value).__module__)
    return name if name in sys.modules and not is_local(vars(sys.modules[name])) else None


@lru_cache(maxsize=256)
def is_memo(source: bytes, name: str) -> bool:
    """Whether functions only test it for a key, set a key without looking at it, and return a key's value."""
    functions = [node for node in ast.walk(parsed(source)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    nodes = {node for function in functions for node in ast.walk(function)}

    def is_it(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == name

    def is_entry(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Subscript) and is_it(node.value)

    tests = sum(
        isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn) and is_it(node.comparators[0])
        for node in nodes
    )
    stores = sum(isinstance(node, ast.Assign) and any(map(is_entry, node.targets)) for node in nodes)
    returns = sum(isinstance(node, ast.Return) and is_entry(node.value) for node in nodes)
    all_in_one = sum(
        isinstance(node, ast.Return)
        and isinstance(node.value, ast.Call)
        and ast.unparse(node.value.func) == f"{name}.setdefault"
        for node in nodes
    )
    has_every_step = all_in_one > 0 or all((tests, stores, returns))
    return has_every_step and tests + stores + returns + all_in_one == sum(map(is_it, nodes))
