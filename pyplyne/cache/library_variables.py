"""The variables of installed modules that the user's functions may change, found from their text.

The text only says where to look: at what they assign to, and at what the functions that they call for no value can
reach. Watching all of a library would take its own caches for changes.
"""

import ast
import sys
from collections import deque
from collections.abc import Iterator
from contextvars import ContextVar
from dis import get_instructions
from functools import lru_cache
from inspect import CO_COROUTINE, CO_GENERATOR, unwrap
from itertools import islice, pairwise
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from pyplyne.cache.installed import is_local
from pyplyne.cache.library_options import KEEP_NO_DATA
from pyplyne.cache.module_source import is_memo, parsed, source_of
from pyplyne.cache.values import SCALARS

# What their functions change is an option group or a shared generator, or else alters no result.
_KNOWN = KEEP_NO_DATA | {"logging", "os", "random", "re", "shutil", "subprocess", "tempfile", "urllib", "warnings"}
_WATCHED_OTHERWISE = (("os", "environ"), ("sys", "modules"), ("pandas", "options"), ("matplotlib", "rcParams"))
_MOST_ITEMS = 1000  # of a container, that are looked into
_DEPTH = 4


class ChangeTarget(NamedTuple):
    name: str  # dotted
    is_call: bool  # or else it is assigned to
    is_value_used: bool = False  # then it counts only if the function turns out to return nothing

    @property
    def modules(self) -> set[str]:
        """Those that it may be found in."""
        parts = self.name.split(".")
        return {".".join(parts[:end]) for end in range(1, len(parts))}


class LibraryVariable(NamedTuple):
    name: str
    owner: object
    attribute: str

    @property
    def value(self) -> object:
        return sys.modules.get(self.name) or getattr(self.owner, "__dict__", {}).get(self.attribute)

    @property
    def is_memo(self) -> bool:
        is_dict = isinstance(self.owner, ModuleType) and type(self.value) is dict
        return is_dict and is_memo(source_of(vars(self.owner)), self.attribute)


@lru_cache(maxsize=256)
def targets_in(source: bytes) -> frozenset[ChangeTarget]:
    tree, imported = parsed(source), dict[str, str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                imported[alias.asname or package] = alias.name if alias.asname else package
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return frozenset(target for function in functions for target in _targets_of(function, imported))


def _targets_of(function: ast.AST, imported: dict[str, str]) -> Iterator[ChangeTarget]:
    names = {name: ChangeTarget(dotted, False) for name, dotted in imported.items()}
    imported_only = dict(names)
    for node in ast.walk(function):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if found := _start_of(value, names):
                names.setdefault(name, found)
            case ast.Expr(value=ast.Call(func=ast.Name(id="setattr"), args=[owner, ast.Constant(str(name)), _])):
                yield from filter(None, [_start_of(ast.Attribute(owner, name), names)])
            case ast.Expr(value=ast.Call() as call):  # a method of what a library returned is that object's business
                yield from filter(None, [_start_of(call, {n: each for n, each in names.items() if not each.is_call})])
            case ast.Call() if (found := _start_of(node, imported_only)) and not _is_known(found):
                yield found._replace(is_value_used=True)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield from filter(None, [_start_of(node, names)])


def _is_known(target: ChangeTarget) -> bool:
    return target.name.partition(".")[0] in _KNOWN


def target_of(function: object) -> ChangeTarget | None:
    """For a library's function that the pipeline itself calls."""
    if not isinstance(function, FunctionType):
        return None
    target = ChangeTarget(f"{function.__module__}.{function.__qualname__}", True, is_value_used=True)
    return None if _is_known(target) else target


def _start_of(node: ast.expr, names: dict[str, ChangeTarget]) -> ChangeTarget | None:
    """The imported name and its attributes, up to the first call or subscript."""
    attributes, is_call = list[str](), False
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
        else:
            attributes, is_call = [], isinstance(node, ast.Call)
        node = node.func if isinstance(node, ast.Call) else node.value
    if not (isinstance(node, ast.Name) and (start := names.get(node.id))):
        return None
    return start if start.is_call else ChangeTarget(".".join([start.name, *attributes]), is_call)


def variables_behind(target: ChangeTarget) -> list[LibraryVariable]:
    """As far as its modules are loaded."""
    package, *attributes = target.name.split(".")
    value: Any = sys.modules.get(package)
    if value is None or is_local(vars(value)):
        return []
    namespaces = ((getattr(sys.modules.get(module), "__dict__", {}), name) for module, name in _WATCHED_OTHERWISE)
    elsewhere = [namespace[name] for namespace, name in namespaces if name in namespace]  # one may still be loading
    found: list[LibraryVariable] = []
    for position, attribute in enumerate(attributes, 1):
        variable = LibraryVariable(".".join([package, *attributes[:position]]), value, attribute)
        if any(variable.value is each for each in elsewhere):
            return []
        is_callee = target.is_call and position == len(attributes)
        value = getattr(value, attribute, None) if is_callee and found else variable.value
        if isinstance(variable.value, MethodType) or not (is_callee or isinstance(value, ModuleType)):
            found.append(variable)
    if target.is_value_used and not (
        isinstance(value, FunctionType) and _returns_nothing(getattr(unwrap(value), "__code__", None))
    ):
        return []
    if target.is_call and _is_known(target):  # only an object whose method it is, such as a registry
        return [each for each in found if not isinstance(each.value, type | MethodType)]
    return found + list(_named_by(value)) if target.is_call else found


def _named_by(function: object) -> Iterator[LibraryVariable]:
    """The variables that it names, and that the functions of its own module that it calls do."""
    if (
        isinstance(function, BuiltinFunctionType)
        and isinstance(home := function.__self__, ModuleType)
        and home is not sys
    ):
        registries = (name for name, value in vars(home).items() if type(value) in (dict, list))  # it may name any
        yield from (LibraryVariable(f"{home.__name__}.{name}", home, name) for name in registries)
    waiting, seen = [function], set[str]()
    while waiting:
        if isinstance(each := waiting.pop(), MethodType):
            each = each.__func__
        if not (isinstance(each, FunctionType) and isinstance(each := unwrap(each), FunctionType)):
            continue
        module = sys.modules.get(own := each.__globals__.get("__name__", ""))
        for name in _names_in(each.__code__) - seen:
            seen.add(name)
            if isinstance(value := each.__globals__.get(name), FunctionType):
                waiting += [value] * (value.__module__ == own)
            elif not isinstance(value, ModuleType | type):
                yield LibraryVariable(f"{own}.{name}", module, name)


@lru_cache(maxsize=1024)
def _returns_nothing(code: CodeType | None) -> bool:
    if code is None or code.co_flags & (CO_GENERATOR | CO_COROUTINE):
        return False
    for before, step in pairwise(get_instructions(code)):
        constant = before if step.opname == "RETURN_VALUE" else step if step.opname == "RETURN_CONST" else None
        if constant and not (constant.opname.endswith("_CONST") and constant.argval is None):
            return False
    return True


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> frozenset[str]:
    own = (step.argval for step in get_instructions(code) if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"))
    return frozenset(own).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


def outline(value: Any, depth: int = _DEPTH) -> object:
    """Equal until it, or something near the top of it, is changed."""
    if type(value) in SCALARS or isinstance(value, FunctionType | ModuleType):
        return [value]  # in a list, NaN equals itself
    if not depth or type(value).__module__ == "logging" or (isinstance(value, type) and depth < _DEPTH):
        return id(value)
    if isinstance(value, MethodType):
        return outline(value.__self__, depth - 1)
    if isinstance(value, ContextVar):
        return outline(value.get(None), depth - 1)
    if isinstance(value, dict | list | tuple | set | deque):
        items = islice(dict.items(value) if isinstance(value, dict) else enumerate(value), _MOST_ITEMS)
        return len(value), [(outline(key, 1), outline(each, depth - 1)) for key, each in list(items)]
    return id(value), outline(dict(getattr(value, "__dict__", {})), depth)
