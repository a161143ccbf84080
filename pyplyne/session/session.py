"""Compiles each snippet against what earlier ones left, and runs its statements top to bottom."""

import ast
import os
import re
import threading
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pyplyne import context
from pyplyne.catalogue import Shape
from pyplyne.compiler import compile_program
from pyplyne.compiler.facts import UnpackingTarget
from pyplyne.compiler.program import LIBRARY, Program, Statement
from pyplyne.diagnostics import CompileError, Diagnostic, Phase, did_you_mean, with_hint
from pyplyne.runner.errors import diagnose
from pyplyne.runner.imports import beside
from pyplyne.runner.loading import read_source
from pyplyne.runner.outputs import Matches
from pyplyne.runner.search import ModuleSearch
from pyplyne.runtime import runtime_globals
from pyplyne.runtime.inspection import is_data_frame, is_table, shape_of
from pyplyne.secrets import redact_error
from pyplyne.session.capture import Buffer, Output, captured
from pyplyne.session.modules import Modules, main_statements
from pyplyne.session.observer import Caching, SnippetObserver
from pyplyne.session.origins import Filename, source_of, traceback_of
from pyplyne.session.variables import Variables, binding_of
from pyplyne.source import Source
from pyplyne.syntax import parse_source

if TYPE_CHECKING:
    import polars

_NO_DEFAULT: Any = object()


@dataclass(frozen=True)
class PyPlyneExecutionResult:
    """What running a snippet gives back."""

    filename: str
    result: Any = None  # the final expression's value
    stdout: str = ""
    stderr: str = ""
    error: BaseException | None = None
    phase: Phase | None = None  # in which it failed
    traceback: str = field(default="", repr=False)
    shapes: dict[str, Shape] = field(default_factory=dict)
    diagnostic: Diagnostic | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return self.error is None


class PyPlyneSession:
    """Keeps imports, values and shapes from one snippet to the next.

    It starts with the variables in `globals_dict`, and `params` set any `param` that a snippet declares.
    With `cache`, the results of cached calls are stored and shared with runs.
    """

    def __init__(
        self,
        globals_dict: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, object] | None = None,
        cache: bool = True,
    ) -> None:
        self.variables = Variables({**(globals_dict or {}), **runtime_globals(params)})
        self.modules = Modules(self.env[LIBRARY])
        self.on_statement: Callable[[Statement, bool], None] | None = None  # hears of each, and whether it succeeded
        self.on_input: Callable[[str], object] | None = None  # hears of each local file before a reader opens it
        self.last_traceback = ""  # of the last snippet that failed
        self._lock = threading.RLock()
        self._snippets = 0
        self._matches: dict[str, Matches] = {}
        self._earlier: dict[str, Statement] | None = {} if cache else None
        self._folder = ""  # of the last file loaded
        self._running: Statement | None = None

    @property
    def env(self) -> dict[str, Any]:
        """The variables themselves, which may be changed between runs."""
        return self.variables.env

    @property
    def symbol_kinds(self) -> dict[str, Shape]:
        with self._lock:
            return {name: binding.shape for name, binding in self.variables.all_bindings().items() if binding.shape}

    def run(
        self,
        source: str,
        filename: str | None = None,
        *,
        capture_output: bool = True,
        raise_on_error: bool = True,
        store_result: bool = True,
    ) -> PyPlyneExecutionResult:
        """Runs a snippet. With `store_result`, the value of a final expression becomes `_`."""
        if not isinstance(source, str):
            raise with_hint(TypeError(f"source must be text, got {type(source).__name__}"), "load_file takes a path")
        with self._lock:
            self._snippets += 1
            snippet = Source(source, os.fspath(filename or f"<pyplyne-session:{self._snippets}>"))
            output = Output(Buffer(), Buffer())
            value = error = diagnostic = None
            outer, self._running = self._running, None  # a snippet may call Python that runs another
            try:
                with captured(output) if capture_output else nullcontext():
                    value = self._run(snippet, store_result)
            except KeyboardInterrupt:
                raise
            except BaseException as caught:  # also SystemExit, and a panic in Polars
                error, diagnostic = caught, self._diagnose(caught).masked()
                redact_error(error)
            finally:
                self._running = outer
            result = PyPlyneExecutionResult(
                snippet.name,
                value,
                output.stdout.text(),
                output.stderr.text(),
                error,
                diagnostic and diagnostic.phase,
                "" if error is None else traceback_of(error),
                self.variables.shapes(),
                diagnostic,
            )
            self.last_traceback = result.traceback or self.last_traceback
        if error is not None and diagnostic and raise_on_error:
            if not isinstance(error, CompileError):
                error.add_note(diagnostic._replace(hint=None).display())
            raise error
        return result

    def load_file(
        self,
        path: str | os.PathLike[str],
        *,
        capture_output: bool = True,
        raise_on_error: bool = True,
        store_result: bool = True,
    ) -> PyPlyneExecutionResult:
        """Runs a file. Later snippets find their imports beside it too."""
        os.stat(path)  # Python code expects FileNotFoundError
        source = read_source(path)
        with self._lock:
            self._folder = os.path.dirname(os.path.abspath(path))
            return self.run(
                source.text,
                source.name,
                capture_output=capture_output,
                raise_on_error=raise_on_error,
                store_result=store_result,
            )

    def get(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        with self._lock:
            self.execute(self.modules.needed_for([name]))
            if name not in self.env and default is _NO_DEFAULT:
                raise with_hint(KeyError(f"no value named {name!r}"), did_you_mean(name, self.env))
            return self.env.get(name, default)

    def get_df(self, name: str) -> "polars.DataFrame":
        """A deferred table is computed."""
        value = self.get(name)
        frame: polars.DataFrame = self.env[LIBRARY].auto(value) if is_table(value) else value
        if not is_data_frame(frame):
            raise TypeError(f"{name!r} is not a Polars DataFrame")
        return frame

    def get_seq(self, name: str) -> list[Any]:
        """Any other kind of sequence is made a list."""
        value = self.get(name)
        declared = self.symbol_kinds.get(name) == "seq" and hasattr(value, "__iter__")
        if is_table(value) or isinstance(value, str | bytes | Mapping) or not (declared or shape_of(value) == "seq"):
            raise TypeError(f"{name!r} is not a sequence")
        return value if isinstance(value, list) else list(value)

    def compile(self, source: Source) -> Program:
        """Changes nothing. The compiler hears only of names that the text mentions, so a long session is no slower."""
        loader = ModuleSearch(self._import_folder(source)).loader
        words = set(re.findall(r"\w+", unicodedata.normalize("NFKC", source.text)))
        program = compile_program(
            source, loader, self.variables.bindings(words) | self.modules.bindings, in_session=True
        )
        if errors := program.diagnostics:
            if unparsed := next((error for error in errors if error.phase == "parse"), None):
                parse_source(unparsed.source or source)  # raises the error that knows whether it is incomplete
            raise CompileError(*errors)
        return program

    def execute(self, statements: Sequence[Statement]) -> object:
        """Runs compiled statements. If the last is an expression, gives its value."""
        if not statements:
            return None
        folder = self._import_folder(statements[-1].source)
        caching = None if self._earlier is None else Caching(os.path.abspath(folder), self._earlier)
        observer = SnippetObserver(self.env, statements, self.on_input, caching, self._matches)
        token = context.observer.set(observer)
        try:
            with beside(*map(os.path.abspath, ModuleSearch(folder).python_folders(statements))):
                for observer.position, statement in enumerate(statements):
                    value = self._execute(statement)
            return value
        finally:
            context.observer.reset(token)
            observer.close()

    def _run(self, source: Source, store_result: bool) -> object:
        program = self.compile(source)
        if program.modules:
            self.modules.add(program)
        statements = main_statements(program)
        final = statements[-1].code if statements else None
        if is_stored := store_result and isinstance(final, ast.Expr):
            statements[-1] = _assigned_to("_", statements[-1], final.value)
        try:
            value = self.execute(self.modules.needed_by(statements) + statements)
        finally:
            self.drop_unpacked(statements)
        return self.env["_"] if is_stored else value

    def drop_unpacked(self, statements: Iterable[Statement]) -> None:
        """Once the names have their parts, nothing else is to keep those alive."""
        for statement in statements:
            match statement.code:
                case ast.Assign(targets=[UnpackingTarget(id=name)]) if not statement.module:
                    self.env.pop(name, None)

    def _execute(self, statement: Statement) -> object:
        code, filename = statement.code, Filename.of(statement.source)
        self._running, value, succeeded = statement, None, False
        try:
            if isinstance(code, ast.Expr):
                value = eval(compile(ast.Expression(code.value), filename, "eval"), self.env)
            elif statement.binding.members is None:
                exec(compile(ast.Module([code], []), filename, "exec"), self.env)
            if isinstance(code, ast.Assign) and isinstance(code.targets[0], UnpackingTarget):
                self.variables.declare(code.targets[0].id, statement.binding)  # or the tuple would show as a seq
            for name in bound_names(statement):
                self._bind(name, statement)
            if statement.module:
                self.modules.done.add(code)
            succeeded = True
        finally:
            if self.on_statement:
                self.on_statement(statement, succeeded)
        return value

    def _bind(self, name: str, statement: Statement) -> None:
        self.modules.bindings.pop(name, None)
        if statement.binding.members is not None:
            self.modules.bindings[name] = statement.binding
            if statement.binding.stands_for:
                self.env.pop(name, None)
        elif isinstance(statement.code, ast.Assign) and name != "_":
            self.variables.declare(name, statement.binding)
        else:
            self.variables.declare(name, binding_of(self.env[name]))

    def _import_folder(self, source: Source) -> str:
        is_file = not source.name.startswith("<") and os.path.isfile(source.name)
        return os.path.dirname(source.name) if is_file else self._folder

    def _diagnose(self, error: BaseException) -> Diagnostic:
        statement = self._running
        found = diagnose(error, source_of, statement and (statement.source, statement.span), self.env)
        if statement is None:
            return found._replace(error_type="PyPlyneParseError") if found.phase == "parse" else found
        named = isinstance(statement.code, ast.Assign) and bound_names(statement) not in ([], ["_"])
        return found._replace(phase="runtime", node=bound_names(statement)[0] if named else None)


def bound_names(statement: Statement) -> list[str]:
    match statement.code:
        case ast.Assign(targets=[ast.Name(id=name) as target]) if not isinstance(target, UnpackingTarget):
            return [name]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
    return []


def _assigned_to(name: str, statement: Statement, value: ast.expr) -> Statement:
    target = ast.copy_location(ast.Name(name, ast.Store()), statement.code)
    return statement._replace(code=ast.copy_location(ast.Assign([target], value), statement.code))
