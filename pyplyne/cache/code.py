"""A digest of values together with all the code that they can reach, as that is in memory.

A function reaches the module variables that its bytecode names. Each variable is digested once, and names others in
turn. Whatever is installed counts by its name and its install, and is not looked into.
"""

import ast
import copyreg
import io
import marshal
import os
import pickle
import re
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.util import resolve_name
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from pyplyne import observation
from pyplyne.cache.bytecode import CodeSummary, InnerImport, summary_of, words_in
from pyplyne.cache.connections import held_by
from pyplyne.cache.digests import digest, digest_bytes, is_installed
from pyplyne.cache.installed import Namespace, exporter, is_local, is_named_in, namespace_of, versions
from pyplyne.cache.module_files import code_digest, modules_in, whereabouts
from pyplyne.cache.module_source import is_memo, local_imports, parsed, setup_statements, source_of
from pyplyne.cache.values import SCALARS, digest_value
from pyplyne.cache.variables import Chain
from pyplyne.runtime.library import Library
from pyplyne.stores.versions import digest_file

_VariableKey = tuple[int, str]  # the identity of a namespace, and a name in it

_MEMO = type(cache(int))
# What they hold says nothing about what the code will do.
_STATELESS = (
    *(Library, os._Environ, type(threading.Lock()), type(threading.RLock()), GetSetDescriptorType),
    *(MemberDescriptorType, weakref.WeakKeyDictionary, weakref.WeakSet),
)
_BOOKKEEPING = frozenset({
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"),
})  # fmt: skip
_REACH_OWN_MODULE = frozenset({"globals", "eval", "exec"})
_REACH_ANY_MODULE = frozenset({"__import__", "eval", "exec"})
_REACH_ANY_BY_ATTRIBUTE = frozenset({"import_module", "run_module", "__globals__", "f_globals"})
_READ_ENVIRONMENT = frozenset({"environ", "getenv", "env", "expandvars"})
_READ_TIMES = frozenset({"getmtime", "getctime", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns", "ST_MTIME"})
_ADDRESS = re.compile(r"[0-9]{8,}")
_ABSENT = "<absent>"
_SETUP = "<setup>"  # stands among a module's variables for what importing it does besides setting them
_MOST_TEXTS = 200  # in a variable, that are searched for names. More are data.


class Code(NamedTuple):
    digest: str | None
    doubt: str | None = None  # why there is none
    memos: tuple[Any, ...] = ()  # the `functools.cache` functions that it reaches
    files: frozenset[str] = frozenset()  # of the local modules that it takes into account
    variables: tuple[tuple[Namespace, str], ...] = ()  # of those modules, which it may read
    own: tuple[object, ...] = ()  # describes the values themselves, without those variables
    reads_any_variable: bool = False  # of the environment
    is_seeded: bool = False  # one of those modules seeds a shared random generator when it is imported
    reads_times: bool = False  # of files
    connections: tuple[tuple[object, str], ...] = ()  # to databases, each with what it holds in memory

    def clear_memos(self) -> None:
        """Before the call is made. An answer from one would hide the files that were read for it."""
        for memo in self.memos:
            memo.cache_clear()


class DescribedVariable(NamedTuple):
    namespace: Namespace
    name: str
    described: object


class _Undigestible(Exception):
    pass


class _Dependencies:
    """What is met on the way through some values."""

    def __init__(self) -> None:
        self.variables: dict[_VariableKey, Namespace] = {}
        self.in_modules: list[tuple[Namespace, str]] = []  # the variables that have been followed
        self.memos: list[Any] = []
        self.files: set[str] = set()
        self.settings: set[str] = set()  # texts that are names of environment variables
        self.reads_environment = False
        self.reads_any_variable = False
        self.is_seeded = False
        self.reads_times = False
        self.connections: list[tuple[object, str]] = []
        self.is_opaque = False  # a variable that can't be compared, and is known by its module's text

    def add(self, other: "_Dependencies") -> None:
        self.in_modules += other.in_modules
        self.memos += other.memos
        self.connections += other.connections
        self.files |= other.files
        self.settings |= other.settings
        self.reads_environment |= other.reads_environment
        self.reads_any_variable |= other.reads_any_variable
        self.is_seeded |= other.is_seeded
        self.reads_times |= other.reads_times


class CodeDigests:
    """`loaded` has the digest of each source file that we imported."""

    def __init__(self, folder: str, loaded: Mapping[str, str]) -> None:
        self.folder, self.loaded = folder, loaded
        self.environment = dict(os.environ)
        self._summaries: dict[int, tuple[CodeType, CodeSummary]] = {}
        self._wholes: dict[str, str | None] = {}
        self._variables: dict[_VariableKey, tuple[object, _Dependencies, Namespace]] = {}
        self._closures: dict[tuple[_VariableKey, ...], tuple[str, _Dependencies]] = {}

    def forget(self) -> None:
        """After anything that may have changed a module's variables."""
        self.environment = dict(os.environ)
        self._variables.clear()
        self._closures.clear()

    def of(self, values: Iterable[object]) -> Code:
        walk = _Walk(self)
        try:
            with observation.unobserved():
                found, needs = [walk.value(value) for value in values], walk.dependencies
                own = tuple(found)
                if needs.variables:
                    variables, further = self._closure(needs.variables)
                    found.append(variables)
                    needs.add(further)
        except _Undigestible as error:
            return Code(None, str(error), connections=tuple(walk.dependencies.connections))
        except RecursionError:
            return Code(None, "it is nested too deeply")
        if needs.reads_environment:
            found.append([(name, self.environment[name]) for name in sorted(needs.settings)])
        reached = tuple(needs.memos), frozenset(needs.files), tuple(needs.in_modules)
        uses = needs.reads_any_variable, needs.is_seeded, needs.reads_times
        return Code(digest(found), None, *reached, own, *uses, tuple(needs.connections))

    def of_setup(self, module: ModuleType) -> dict[str, Code]:
        """What importing it did to libraries, by each local module that did anything."""
        found, seen = {}, set()
        waiting: list[Namespace] = [vars(module)] if is_local(vars(module)) else []
        while waiting:
            if id(namespace := waiting.pop()) not in seen:
                seen.add(id(namespace))
                waiting += local_imports(tree := parsed(source := source_of(namespace)), namespace)
                if setup_statements(tree, namespace):
                    found[namespace["__name__"]] = Code(digest_bytes(source))
                    with suppress(_Undigestible, RecursionError):
                        version, needs = self._closure({(id(namespace), _SETUP): namespace})
                        found[namespace["__name__"]] = Code(version, is_seeded=needs.is_seeded)
        return found

    def variables_of(self, code: Code) -> list[DescribedVariable]:
        """As they were when `code` was made, without those that can't be compared."""
        known = ((namespace, name, self._variables.get((id(namespace), name))) for namespace, name in code.variables)
        return [
            DescribedVariable(namespace, name, found[0])
            for namespace, name, found in known
            if found and name != _SETUP and not found[1].is_opaque
        ]

    def first_changed(self, variables: Iterable[DescribedVariable]) -> str | None:
        """Its name. A memo doesn't count."""
        for namespace, name, described in variables:
            value = namespace.get(name, _ABSENT)
            if self.differs(value, described) and not (type(value) is dict and is_memo(source_of(namespace), name)):
                return f"{namespace['__name__']}.{name}"
        return None

    def differs(self, value: object, described: object) -> bool:
        try:
            return _Walk(self).value(value) != described
        except (_Undigestible, RecursionError):
            return True

    def summary(self, code: CodeType) -> CodeSummary:
        if id(code) not in self._summaries:
            self._summaries[id(code)] = code, summary_of(code)
        return self._summaries[id(code)][1]

    def whole(self, module: str) -> str:
        """By its package's files, or its install."""
        package = module.partition(".")[0]
        if package not in self._wholes:
            found = code_digest(package, self.folder, self.loaded)
            self._wholes[package] = found and digest(found, versions(package))
        if found := self._wholes[package]:
            return found
        raise _Undigestible(f"the files of {package} have changed since it was imported")

    def _closure(self, first: Mapping[_VariableKey, Namespace]) -> tuple[str, _Dependencies]:
        if (key := tuple(first)) not in self._closures:
            found, total, waiting = {}, _Dependencies(), list(first.items())
            while waiting:
                variable, namespace = waiting.pop()
                if variable not in found:
                    if variable not in self._variables:
                        self._variables[variable] = *self._variable(namespace, variable[1]), namespace
                    described, dependencies, _ = self._variables[variable]
                    found[variable] = digest(namespace.get("__name__"), variable[1], described)
                    total.add(dependencies)
                    if namespace.get("__spec__"):  # and not the pipeline's own
                        total.in_modules.append((namespace, variable[1]))
                    waiting += dependencies.variables.items()
            self._closures[key] = digest(sorted(found.values())), total
        return self._closures[key]

    def _variable(self, namespace: Namespace, name: str) -> tuple[object, _Dependencies]:
        walk = _Walk(self)
        try:
            if name == _SETUP:
                return walk.setup(namespace), walk.dependencies
            described = walk.value(value := namespace.get(name, _ABSENT))
            if type(value) in (str, dict, list, tuple):  # such as a query, which is kept apart from its function
                walk.read_named(namespace, words_in(walk.texts))
            return described, walk.dependencies
        except _Undigestible as error:
            walk.dependencies.is_opaque = True
            if namespace.get("__file__") not in self.loaded:
                raise _Undigestible(f"{name}: {error}") from None
            held = [contents for _, contents in walk.dependencies.connections]
            return (self._made_on_import(namespace, name, error), held), walk.dependencies

    def _made_on_import(self, namespace: Namespace, name: str, error: _Undigestible) -> object:
        """Such as a connection. It follows from the module's text, and from the files that this names."""
        whole = self.whole(namespace["__name__"])
        with open(namespace["__file__"], "rb") as file:
            nodes = list(ast.walk(ast.parse(file.read())))
        if any(isinstance(node, ast.Global) and name in node.names for node in nodes):
            raise _Undigestible(f"{namespace['__name__']}.{name}: {error}")
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        folders = "", os.path.dirname(namespace["__file__"])
        paths = [os.path.join(folder, text.rpartition(":///")[2]) for text in texts for folder in folders]
        paths += [f"{path}-wal" for path in paths]  # where SQLite keeps its latest changes
        files = [digest_file(path) for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
        return whole, files, [self.environment.get(text) for text in texts]


class _Walk:
    """Describes values in terms whose repr says all. Which equal parts are the same object doesn't show."""

    def __init__(self, digests: CodeDigests) -> None:
        self.digests, self.dependencies = digests, _Dependencies()
        self._seen: dict[int, tuple[object, object]] = {}  # holds each value, so that no other takes its identity
        self.texts: list[str] = []
        self._depth = 0
        self._addresses: set[str] = set()  # of the user's classes, by which libraries such as pydantic name them

    def value(self, value: Any) -> object:
        if type(value) in SCALARS:
            if type(value) is str and value in self.digests.environment:
                self.dependencies.settings.add(value)
            if type(value) is str and len(self.texts) < _MOST_TEXTS:
                self.texts.append(value)
            if self._addresses and type(value) is str:
                value = _ADDRESS.sub(lambda number: "" if number[0] in self._addresses else number[0], value)
            return marshal.dumps(value, 2)
        if isinstance(value, PurePath) and type(value).__module__.startswith("pathlib"):
            return type(value).__name__, str(value)
        if id(value) not in self._seen:
            self._depth += 1
            self._seen[id(value)] = value, ("the one around it", self._depth)
            self._seen[id(value)] = value, digest(self._described(value))
            self._depth -= 1
        return self._seen[id(value)][1]

    def _each(self, values: Iterable[object]) -> object:
        values = list(values)
        if len(values) > 50 and SCALARS.issuperset(map(type, values)):
            return digest_bytes(marshal.dumps(values, 2))
        return list(map(self.value, values))

    def _described(self, value: Any) -> object:
        kind = type(value)
        if issubclass(kind, os._Environ) or value is os.getenv or value is os.path.expandvars:
            self.dependencies.reads_any_variable = True
        self.dependencies.reads_times |= value is os.path.getmtime or value is os.path.getctime
        if kind in (list, tuple):
            return kind.__name__, self._each(value)
        if kind in (dict, MappingProxyType):
            return kind.__name__, self._each(value), self._each(value.values())
        if isinstance(value, set | frozenset):
            members = sorted(repr(self.value(member)) for member in value)
            return self.value(kind), members, self.value(getattr(value, "__dict__", None))
        if kind in (bytearray, memoryview, pickle.PickleBuffer):
            return kind.__name__, digest_bytes(value.raw() if kind is pickle.PickleBuffer else bytes(value))
        if isinstance(value, ModuleType):
            return self._module(value, ())
        if isinstance(value, type):
            return self._class(value)
        if kind in (FunctionType, MethodType, BuiltinFunctionType, _MEMO) and (home := exporter(value)):
            return home, value.__name__, self.digests.whole(home)
        return self._function(value) if kind is FunctionType else self._object(value)

    def _object(self, value: Any) -> object:
        kind = type(value)
        if kind is MethodType:
            return "method", self._each([value.__func__, value.__self__])
        if kind is _MEMO:
            self.dependencies.memos.append(value)
        if kind in (_MEMO, staticmethod, classmethod):
            return kind.__name__, self.value(value.__wrapped__)
        if isinstance(value, property):
            return self._each([kind, value.fget, value.fset, value.fdel])
        if isinstance(value, cached_property):
            return self._each([kind, value.func])
        if kind is CodeType:
            return self.digests.summary(value).digest
        if isinstance(value, _STATELESS) or (isinstance(value, io.IOBase) and _is_for_writing(value)):
            return kind.__name__
        if kind is weakref.ref:
            return "reference", self.value(value())
        if isinstance(value, threading.local):
            return self._each([kind, vars(value)])
        if polars := sys.modules.get("polars"):
            if kind is polars.DataFrame or kind is polars.Series:
                if found := digest_value(value if kind is polars.DataFrame else value.to_frame()):
                    return kind.__name__, found
                raise _Undigestible("a table of Python objects can't be compared")
            table = getattr(sys.modules.get("pyplyne.plan.table"), "Table", polars.LazyFrame)
            if isinstance(value, polars.LazyFrame | table):
                raise _Undigestible("a lazy table can't be compared")
        if held := held_by(value):
            self.dependencies.connections.append((value, held))
        return self._pickled(value)

    def _pickled(self, value: Any) -> object:
        """By the parts that it would be put together from."""
        kind = type(value)
        attributes = getattr(value, "__dict__", {})  # first, as asking may create it
        reducer: Callable[[Any], Any] | None = copyreg.dispatch_table.get(kind)
        try:
            parts = reducer(value) if reducer else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except RecursionError:
            raise
        except Exception:  # an object's own pickling may raise anything
            raise _Undigestible(f"a {kind.__name__} can't be compared") from None
        if isinstance(parts, str):
            module = getattr(value, "__module__", None) or kind.__module__
            return parts, self.digests.whole(module), self._each([kind, attributes.get("__wrapped__")])
        parts = [list(part) if at in (3, 4) and part is not None else part for at, part in enumerate(parts)]
        # Its own `__getstate__` may leave out what its methods use, and a wrapper's what it wraps.
        own = attributes if is_local(namespace_of(kind)) else attributes.get("__wrapped__")
        return self._each([kind, own, *parts])

    def _class(self, value: type) -> object:
        namespace = namespace_of(value)
        is_in_c = not value.__flags__ & (1 << 9) or value.__flags__ & (1 << 8)  # not a heap type, or immutable
        if is_in_c or (not is_local(namespace) and is_named_in(namespace, value)):
            return value.__module__, value.__qualname__, self.digests.whole(value.__module__)
        self._count_file(namespace)
        self._addresses.add(str(id(value)))
        members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
        subclasses: list[type] = type.__subclasses__(value) if self._names_subclasses(members) else []
        return value.__qualname__, self._each([type(value), value.__bases__, members, subclasses])

    def _names_subclasses(self, members: Namespace) -> bool:
        functions = (getattr(member, "__func__", member) for member in members.values())
        return any(
            "__subclasses__" in self.digests.summary(each.__code__).names
            for each in functions
            if type(each) is FunctionType
        )

    def _function(self, value: FunctionType) -> object:
        namespace, summary = value.__globals__, self.digests.summary(value.__code__)
        cells = []
        for cell in value.__closure__ or ():
            try:
                cells.append(cell.cell_contents)
            except ValueError:
                cells.append(_ABSENT)
        held = [value.__defaults__, value.__kwdefaults__, value.__dict__ or None, value.__doc__, *cells]
        found = [value.__qualname__, summary.digest, self._each(held)]
        if not is_local(namespace):  # such as the wrapper from an installed decorator
            return found, self.digests.whole(namespace.get("__name__", "builtins"))
        self._count_file(namespace)
        return found + self._reached(namespace, summary)

    def setup(self, namespace: Namespace) -> object:
        """A library that was given a function or a setting on import can use it in any call."""
        tree = parsed(source_of(namespace))
        for imported in local_imports(tree, namespace):
            self._count_setup(imported)
        found: list[object] = []
        for statement in setup_statements(tree, namespace):
            summary = summary_of(compile(ast.Module([statement], []), "", "exec", dont_inherit=True))
            found += [ast.dump(statement), self._reached(namespace, summary)]
            self.dependencies.is_seeded |= any("seed" in name for name in summary.names)
        return found

    def read_named(self, namespace: Namespace, words: Iterable[Chain]) -> list[object]:
        """pandas, DuckDB and others look up the names in a text among their caller's variables."""
        named = [chain for chain in words if chain[0] in namespace and not chain[0].startswith("__")]
        return [
            self._read(namespace, chain)
            for chain in (named if namespace.get("__spec__") else ())
            if chain[1:] or not isinstance(namespace[chain[0]], ModuleType)
        ]

    def _reached(self, namespace: Namespace, summary: CodeSummary) -> list[object]:
        found = [self._read(namespace, chain) for chain in summary.globals]
        found += self.read_named(namespace, summary.words)
        self.dependencies.reads_any_variable |= summary.reads_any_variable
        self.dependencies.reads_times |= not _READ_TIMES.isdisjoint(summary.names)
        found += [self._import(namespace, each) for each in summary.imports]
        self.dependencies.settings |= self.digests.environment.keys() & (summary.texts | summary.shell_variables)
        self.dependencies.reads_environment |= bool(summary.shell_variables or summary.names & _READ_ENVIRONMENT)
        builtins = {chain[0] for chain in summary.globals if chain[0] not in namespace}
        if builtins & _REACH_OWN_MODULE:
            self._read_all(namespace)
        by_name = summary.names & _REACH_ANY_BY_ATTRIBUTE or {"sys", "modules"} <= summary.names
        if by_name or builtins & _REACH_ANY_MODULE:
            self._read_all(namespace)
            found += [(name, self.digests.whole(name)) for name in modules_in(self.digests.folder)]
        if "__subclasses__" in summary.names and "__file__" in namespace:
            self._read_all(namespace)
        return found

    def _read(self, namespace: Namespace, chain: Chain) -> object:
        name, value = chain[0], namespace.get(chain[0])
        if isinstance(value, ModuleType):
            return self._module(value, chain[1:])
        if name not in namespace and "__getattr__" in namespace:
            self._read_all(namespace)
        self.dependencies.variables[id(namespace), name] = namespace
        return None

    def _read_all(self, namespace: Namespace) -> None:
        self.dependencies.variables |= {
            (id(namespace), name): namespace for name in namespace if name not in _BOOKKEEPING
        }

    def _module(self, module: ModuleType, attributes: Chain) -> object:
        """With no attributes, the module itself is handed on, and anything in it may be used."""
        namespace = vars(module)
        is_native = str(namespace.get("__file__")).endswith((".so", ".pyd"))
        if is_native or not is_local(namespace):
            return module.__name__, self.digests.whole(module.__name__)
        self._count_file(namespace)
        if attributes and (attributes[0] in namespace or not hasattr(ModuleType, attributes[0])):
            return module.__name__, self._read(namespace, attributes)
        self._read_all(namespace)
        return module.__name__

    def _import(self, namespace: Namespace, statement: InnerImport) -> object:
        """A local module is imported now, as a key mustn't depend on whether an earlier call has done so."""
        name = statement.module
        try:
            name = resolve_name(name, namespace.get("__package__"))
            package = name.partition(".")[0]
            places = whereabouts(package)[1]
            if not places or any(map(is_installed, places)):
                return self.digests.whole(package)
            module = __import__(name, fromlist=statement.members)
        except _Undigestible:
            raise
        except (Exception, SystemExit):  # the call will meet the same, if it gets there
            return self.digests.whole(name.lstrip(".") or "builtins")
        if statement.members:
            return [self._module(module, (member,)) for member in statement.members]
        if statement.uses is None:
            return self._module(import_module(name), ())
        return [self._module(module, chain) for chain in statement.uses]

    def _count_file(self, namespace: Namespace) -> None:
        if file := namespace.get("__file__"):
            self.dependencies.files.add(file)
            self._count_setup(namespace)

    def _count_setup(self, namespace: Namespace) -> None:
        if namespace.get("__spec__"):
            self.dependencies.variables[id(namespace), _SETUP] = namespace


def _is_for_writing(file: io.IOBase) -> bool:
    return file.closed or not file.readable() or file in (sys.stdout, sys.stderr)
