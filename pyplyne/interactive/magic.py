"""`%%ply`, for a Python notebook that has run `%load_ext pyplyne`."""

from typing import Any

from pyplyne.diagnostics import Diagnostic
from pyplyne.interactive.outcome import error_record
from pyplyne.runtime import runtime_globals
from pyplyne.session import PyPlyneSession
from pyplyne.session.variables import Variables


class PyPlyneError(Exception):
    """Stops the notebook, which shows the diagnostic instead of a traceback through the magic."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic, error = diagnostic, error_record(diagnostic)
        super().__init__(f"{error.error_type}: {error.message}")

    def _render_traceback_(self) -> list[str]:
        return self.diagnostic.display().split("\n")


def register(shell: Any) -> None:
    session = PyPlyneSession()
    session.variables = Variables(shell.user_ns, shell.user_ns_hidden)  # the same names, for both languages

    def ply(line: str, cell: str | None = None) -> object:
        """Runs PyPlyne on the notebook's variables: `%%ply` for a cell, `%ply` for a line."""
        for name, value in runtime_globals().items():  # %reset takes them away
            shell.user_ns.setdefault(name, value)
        source = line if cell is None else f"{line}\n{cell}"  # so that line numbers are the cell's
        # IPython keeps `_` by itself, and stops doing so once anything else has set it.
        result = session.run(source, capture_output=False, raise_on_error=False, store_result=False)
        if result.diagnostic:
            raise PyPlyneError(result.diagnostic) from result.error
        return result.result

    shell.register_magic_function(ply, "line_cell")
