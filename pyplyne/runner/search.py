"""Finds the modules that a pipeline, or a folder of them, imports."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from pyplyne.compiler.program import FoundModule, Loader, Program, Statement
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, did_you_mean, with_hint
from pyplyne.runner import modules
from pyplyne.runner.project import CONFIG, folders_from, module_name, pipelines_in, root_of, split
from pyplyne.source import Source

if TYPE_CHECKING:
    from pyplyne.dag.helpers import PythonLoader


def read_source(path: str | os.PathLike[str]) -> Source:
    path = os.fspath(path)
    try:
        with open(path, encoding="utf-8", newline="") as file:
            return Source(file.read(), path)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise with_hint(UsageError(f"{path}:{line}: this file isn't UTF-8 text"), "save it as UTF-8") from None
    except OSError as error:
        folder, name = os.path.split(path)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        hint = did_you_mean(name, (other for other in beside if other.endswith(".ply") and other != name))
        raise with_hint(UsageError(f"can't read {path}: {error.strerror}"), hint) from None


class ModuleFiles(NamedTuple):
    """All that compiling a program has to know of one place where a module could be."""

    source: tuple[str, str] | None  # the text and name of the .ply file
    python: bytes | Literal["package"] | None
    error: str | None = None
    is_root: bool = False  # it is a folder with a pyplyne.toml


def module_state(stem: str) -> ModuleFiles:
    """`stem` is a path without its ending."""
    python: bytes | Literal["package"] | None = None
    try:
        with open(f"{stem}.py", "rb") as file:
            python = file.read()
    except OSError:
        pass
    text = None
    if os.path.isfile(f"{stem}.ply"):
        try:
            text = read_source(f"{stem}.ply").text, f"{stem}.ply"
        except UsageError as error:
            return ModuleFiles(None, None, str(error))
        if python is not None:  # it can still run, but can't be imported
            return ModuleFiles(text, None, f"{os.path.basename(stem)} could be {stem}.py or {stem}.ply")
    python = "package" if os.path.isfile(os.path.join(stem, "__init__.py")) else python
    return ModuleFiles(text, python, None, os.path.isfile(os.path.join(stem, CONFIG)))


class ModuleSearch:
    """A file's imports are looked for in its folder, and then in each one above it as far as the project's root.

    The main file's folder comes first for all the files beneath it. Each file is read once, so that what was compiled
    is what `states` describes.
    """

    def __init__(self, folder: str, *, whole: bool = False, unsaved: Mapping[str, Source] = {}) -> None:
        """`folder` is the main file's, or with `whole` the one whose pipelines all run."""
        self.folder, self.whole, self.unsaved = os.path.normpath(folder), whole, unsaved
        self.root = root_of(os.path.join(self.folder, ""))
        self.states: dict[str, ModuleFiles] = {}  # by stem
        self.loader: Loader = partial(self._find, "")
        self._found: dict[str, FoundModule] = {}  # by absolute path
        self._names: set[str] = set()
        self._imports: dict[str, dict[str, str]] = {}  # for each file, the .ply files that it imports, by name

    @classmethod
    def of(cls, path: str) -> "ModuleSearch":
        return cls(split(path)[0], whole=os.path.isdir(path))

    def pipeline_files(self) -> list[str]:
        files = list(pipelines_in(self.folder))
        if not files:
            hint = "hidden folders, virtual environments and tests/ are left out"
            raise with_hint(UsageError(f"there are no .ply files in {self.folder}"), hint)
        return files

    def pipeline(self, file: str) -> FoundModule:
        state = self._state(file.removesuffix(".ply"))
        source = Source(*state.source) if state.source else read_source(file)  # which says what is wrong
        return self._module(source, module_name(file, self.root))

    def folders_for(self, importer: str) -> list[str]:
        """With no importer, those of the main file."""
        own = os.path.normpath(os.path.dirname(importer)) if importer else self.folder
        folders, root = [], os.path.abspath(self.root)
        for folder in folders_from(own):
            folders.append(folder)
            if os.path.abspath(folder) == root or self._state(os.path.join(folder, "")).is_root:
                break
        return sorted(folders, key=lambda folder: self.whole or not _same(folder, self.folder))

    def _state(self, stem: str) -> ModuleFiles:
        return self.states.get(stem) or self.states.setdefault(stem, module_state(stem))

    def _state_in(self, folder: str, name: str) -> ModuleFiles:
        return self._state(os.path.normpath(os.path.join(folder, *name.split("."))))

    def _find(self, importer: str, name: str) -> FoundModule | None:
        folders, itself = self.folders_for(importer), None
        for folder in folders[: 1 if name.partition(".")[0] in sys.stdlib_module_names else None]:
            source, python, error, _ = self._state_in(folder, name)
            if error:
                raise ImportError(error)
            if source:
                is_beside = not self.whole and _same(folder, self.folder)
                found = self._module(Source(*source), name if is_beside else module_name(source[1], self.root))
                if found.source.name != importer:
                    self._imports.setdefault(importer, {})[name] = found.source.name
                    return found
                itself = found
            elif python is not None:
                return None
        if not (itself or any(modules.exists(name, folder, look_inside=True) for folder in folders)):
            raise modules.not_found(name, folders)
        return itself

    def _module(self, source: Source, name: str) -> FoundModule:
        """A file is one module, by whichever names it is imported."""
        path = os.path.abspath(source.name)
        if path not in self._found:
            while name in self._names:
                name += "_"
            self._names.add(name)
            self._found[path] = FoundModule(name, self.unsaved.get(path, source), partial(self._find, source.name))
        return self._found[path]

    def refuse_two_meanings(self) -> None:
        """In a folder a module runs once, so its imports must be the same for each pipeline that it runs for."""
        for pipeline, imported in self._imports.items():
            home, waiting = os.path.normpath(os.path.dirname(pipeline)), list(imported.values())
            reached = set(waiting)
            while waiting:
                module = waiting.pop()
                for name, file in self._imports.get(module, {}).items():
                    other = home in self.folders_for(module) and self._state_in(home, name).source
                    if other and other[1] != file:
                        message = f"in {module}, {name} is {file}, but it is {other[1]} when {pipeline} runs"
                        raise with_hint(UsageError(message), "rename one of the two")
                    waiting += {file} - reached
                    reached.add(file)

    def python_folders(self, statements: Iterable[Statement]) -> list[str]:
        """Where Python is to look. It keeps one module for a name, so two files can't mean different ones by it."""
        wanted = [
            (statement, name, self._holder(name, self.folders_for(statement.source.name if statement.module else "")))
            for statement in statements
            for name in _python_imports(statement.code)
        ]
        holders = {holder for _, _, holder in wanted if holder}
        above = {folder for holder in holders for folder in self.folders_for(os.path.join(holder, ""))}
        folders = sorted({*above, *self.folders_for("")}, key=lambda folder: (-len(os.path.abspath(folder)), folder))
        folders.sort(key=lambda folder: self.whole or not _same(folder, self.folder))
        for statement, name, holder in wanted:
            if (other := self._holder(name, folders)) and not (holder and _same(holder, other)):
                meant = f"the one in {holder}" if holder else "not in the project"
                message = f"the Python module {name.partition('.')[0]} is {meant} here, but {other} has one too"
                hint = "rename one of them, or import it by its name from the project's root"
                raise CompileError(Diagnostic(message, "compile", statement.source, statement.span, hint))
        return folders

    def python_loader(self, program: Program) -> "PythonLoader":
        return partial(self._python_text, self.python_folders(program.statements))

    def _python_text(self, folders: list[str], name: str) -> bytes | Literal["package"] | None:
        holders = [folder for folder in folders if self._state_in(folder, name).python is not None]
        if unrelated := [each for each in holders[1:] if each not in self.folders_for(os.path.join(holders[0], ""))]:
            message = f"both {holders[0]} and {unrelated[0]} have a Python module {name}"
            raise with_hint(UsageError(message), "rename one of them, or import it by its name from the project's root")
        return self._state_in(holders[0], name).python if holders else None

    def _holder(self, name: str, folders: list[str]) -> str | None:
        parts = name.split(".")
        names = [] if parts[0] in sys.stdlib_module_names else [".".join(parts[: n + 1]) for n in range(len(parts))]
        return next((f for f in folders if any(self._state_in(f, each).python is not None for each in names)), None)


def _python_imports(code: ast.stmt) -> Iterator[str]:
    if isinstance(code, ast.Import):
        yield from (alias.name for alias in code.names)
    elif isinstance(code, ast.ImportFrom):
        yield from (f"{code.module}.{alias.name}" for alias in code.names)


def _same(folder: str, other: str) -> bool:
    return os.path.abspath(folder) == os.path.abspath(other)
