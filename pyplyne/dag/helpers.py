"""Proves Python files beside the pipeline to be self-contained.

Such a file reaches only its arguments and its own state, never files or the environment. It may print.
"""

import ast
import builtins
import sys
from collections.abc import Callable, Iterable
from symtable import SymbolTable, symtable
from typing import Literal

from pyplyne.dag import safe
from pyplyne.dag.values import CHANGER, ENVIRONMENT, HELPER, PATH, UNKNOWN

# The text of the Python module of this name, if that lies beside the pipeline.
PythonLoader = Callable[[str], bytes | Literal["package"] | None]

_MEMBERS = {
    dotted: each
    for dotted, each in safe.LIBRARY.items()
    if not (each.impurity or each.gives & PATH or dotted.startswith(("os.", "sys.", "random.")))
}
_MODULES = {dotted.rpartition(".")[0] for dotted in _MEMBERS}
_METHODS = [each for kinds, table in safe.METHODS.items() if kinds not in (PATH, ENVIRONMENT) for each in table.items()]
_BUILTINS = safe.PURE_BUILTINS | {"print", "__name__"}
_BUILTINS |= {name for name, each in vars(builtins).items() if isinstance(each, type) and issubclass(each, Exception)}

_CHANGING_NAMES = frozenset(name for name, each in _METHODS if each.changes)
_SAFE_NAMES = frozenset(
    {name for dotted in _MEMBERS for name in dotted.split(".")[1:]} | {name for name, _ in _METHODS}
) - {name for name, each in _METHODS if each.impurity or each.gives & UNKNOWN}


def power_of(attribute: str) -> int:
    """What an attribute adds to a helper's reach, whichever of the safe types it is taken from."""
    return UNKNOWN if attribute not in _SAFE_NAMES else CHANGER if attribute in _CHANGING_NAMES else 0


def local_modules(names: Iterable[str], load: PythonLoader) -> dict[str, int]:
    """Those of these modules and their imports that are local, each with the kinds of value that it gives."""
    kinds: dict[str, int] = {}
    imports: dict[str, set[str] | None] = {}  # None where it could import anything
    trees: dict[str, ast.Module] = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in kinds or (text := load(name)) is None:
            continue
        kinds[name], imports[name] = UNKNOWN, None
        try:
            if isinstance(text, bytes) and name not in sys.stdlib_module_names:
                trees[name] = ast.parse(text)
                imports[name] = found = {each.partition(".")[0] for each in _imported(trees[name])}
                waiting += found
                kinds[name] = HELPER if _uses_safe_builtins(symtable(text, name, "exec")) else UNKNOWN  # type: ignore[arg-type]
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # importing it will say so
            continue
    for name, tree in trees.items():
        kinds[name] |= _judged(tree, trees)
    # Files that import one another, either way, share their state and so their verdict.
    pairs = [(name, other) for name, found in imports.items() for other in (kinds if found is None else found)]
    while unequal := [(one, other) for one, other in pairs if other in kinds and kinds[one] != kinds[other]]:
        for one, other in unequal:
            kinds[one] = kinds[other] = kinds[one] | kinds[other]
    return {name: UNKNOWN if each & UNKNOWN else each for name, each in kinds.items()}


def _imported(tree: ast.Module) -> Iterable[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def _uses_safe_builtins(scope: SymbolTable) -> bool:
    names = (each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced())
    unsafe = any(name not in _BUILTINS and (name in vars(builtins) or name.startswith("__")) for name in names)
    return not unsafe and all(map(_uses_safe_builtins, scope.get_children()))


def _judged(tree: ast.Module, local: dict[str, ast.Module]) -> int:
    """UNKNOWN if it could reach further, CHANGER if it could change what it reaches."""
    aliases = [alias for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    others = {alias.asname or alias.name: local[alias.name] for alias in aliases if alias.name in local}
    verdict = 0 if all(alias.name in local or alias.name in _MODULES for alias in aliases) else UNKNOWN
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=module, names=names, level=level):
                known = (module in local or f"{module}.{alias.name}" in _MEMBERS for alias in names)
                verdict |= UNKNOWN if level or not all(known) else 0
            case ast.ClassDef() | ast.MatchClass() | ast.Attribute(ctx=ast.Store() | ast.Del()):
                verdict |= UNKNOWN
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in others:
                verdict |= 0 if name in _defined(others[owner]) else UNKNOWN
            case ast.Attribute(attr=name):
                verdict |= power_of(name)
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.AugAssign() | ast.Global() | ast.Nonlocal():
                verdict |= CHANGER
            case ast.keyword(arg="in_place" | None):
                verdict |= CHANGER
    return verdict


def _defined(tree: ast.Module) -> set[str]:
    targets = (target for each in tree.body if isinstance(each, ast.Assign) for target in each.targets)
    functions = {each.name for each in tree.body if isinstance(each, ast.FunctionDef)}
    return functions | {target.id for target in targets if isinstance(target, ast.Name)}
