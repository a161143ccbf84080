"""Data workflows as left-to-right pipes, run as fused Polars plans."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from pyplyne.analysis import analyze as analyze
    from pyplyne.compiler import compile_ast as compile_ast
    from pyplyne.diagnostics import PyPlyneParseError as PyPlyneParseError
    from pyplyne.emit import to_python as to_python
    from pyplyne.pipeline import Pipeline as Pipeline
    from pyplyne.runtime import runtime_globals as runtime_globals
    from pyplyne.session import PyPlyneExecutionResult as PyPlyneExecutionResult
    from pyplyne.session import PyPlyneSession as PyPlyneSession
    from pyplyne.session import run as run
    from pyplyne.session import run_file as run_file
    from pyplyne.syntax import parse_source as parse_source

__version__ = "0.1.0"

# Loaded on first use, so that importing the package costs next to nothing.
_HOMES = {
    "analyze": "analysis",
    "compile_ast": "compiler",
    "to_python": "emit",
    "PyPlyneParseError": "diagnostics",
    "Pipeline": "pipeline",
    "runtime_globals": "runtime",
    "PyPlyneExecutionResult": "session",
    "PyPlyneSession": "session",
    "run": "session",
    "run_file": "session",
    "parse_source": "syntax",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pyplyne' has no attribute {name!r}")
    return getattr(import_module(f"pyplyne.{_HOMES[name]}"), name)


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext pyplyne`."""
    import_module("pyplyne.interactive.magic").register(shell)
