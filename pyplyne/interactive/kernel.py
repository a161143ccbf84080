"""The Jupyter kernel. Jupyter starts it as `python -m pyplyne.interactive.kernel -f CONNECTION_FILE`."""

import builtins
import getpass
import os
import sys
from typing import Any, ClassVar

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel
from ipykernel.zmqshell import ZMQInteractiveShell
from IPython.core.pylabtools import print_figure
from traitlets.config import Config

import pyplyne
from pyplyne import observation
from pyplyne.interactive.assist import describe
from pyplyne.interactive.console import Console
from pyplyne.interactive.entries import completeness, is_command
from pyplyne.interactive.outcome import Outcome, attempt, outcome_of
from pyplyne.interactive.showing import text_of
from pyplyne.processes import signals
from pyplyne.runtime.inspection import is_data_frame, is_table


class PyPlyneKernel(Kernel):
    implementation = "pyplyne"
    implementation_version = pyplyne.__version__
    banner = f"PyPlyne {pyplyne.__version__}. Type :help for the commands."
    language_info: ClassVar[dict[str, object]] = {  # type: ignore[misc]
        "name": "pyplyne",
        "version": pyplyne.__version__,
        "mimetype": "text/x-pyplyne",
        "file_extension": ".ply",
        "pygments_lexer": "pyplyne",
        "codemirror_mode": "python",
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        signals.ignore_interrupts()
        observation.allow_kernel()
        self.console = Console()
        self.ipython = self._start_ipython()
        builtins.input, getpass.getpass = self.raw_input, self.getpass  # the process is ours

    def _start_ipython(self) -> Any:
        """It runs no cell. `display()` and matplotlib's inline backend find the notebook through it."""
        os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
        config = Config({"HistoryManager": {"enabled": False}})
        shell: Any = ZMQInteractiveShell.instance(config=config, kernel=self)
        shell.display_pub.session, shell.display_pub.pub_socket = self.session, self.iopub_socket
        shell.display_formatter.formatters["image/png"].for_type_by_name("matplotlib.figure", "Figure", print_figure)
        return shell

    def pre_handler_hook(self) -> None:
        """The default sets a handler for each message, after which no Polars query could be interrupted."""

    post_handler_hook = pre_handler_hook

    def set_parent(self, ident: Any, parent: Any, channel: str = "shell") -> None:
        """What is printed or displayed belongs to the cell that is running."""
        super().set_parent(ident, parent, channel)
        if channel == "shell":
            self.ipython.set_parent(parent)

    async def do_execute(  # type: ignore[override]
        self,
        code: str,
        silent: bool,
        store_history: bool = True,
        user_expressions: object = None,
        allow_stdin: bool = False,
    ) -> dict[str, Any]:
        self._allow_stdin = allow_stdin
        outcome = attempt(self._command, code) if is_command(code) else attempt(self._cell, code, silent)
        reply = {"execution_count": self.execution_count}
        if not (error := outcome.diagnostic):
            return reply | {"status": "ok", "payload": [], "user_expressions": {}}
        problem = {"ename": error.error_type, "evalue": error.message, "traceback": error.display.split("\n")}
        self._publish("error", problem)
        return reply | {"status": "error"} | problem

    def _cell(self, code: str, silent: bool) -> Outcome:
        source, name = self.console.begin(code), f"<cell {self.execution_count}>"
        result = self.console.session.run(
            source, name, capture_output=False, raise_on_error=False, store_result=not silent
        )
        value = result.result
        if value is not None and not silent:
            # A deferred table's own HTML would need Graphviz's `dot`.
            plain = (is_table(value) and not is_data_frame(value)) or type(value).__module__ == "builtins"
            data, metadata = ({}, {}) if plain else self.ipython.display_formatter.format(value, exclude=["text/plain"])
            content = {"data": data | {"text/plain": text_of(value)}, "metadata": metadata}
            self._publish("execute_result", content | {"execution_count": self.execution_count})
        if (pyplot := sys.modules.get("matplotlib.pyplot")) and isinstance(value, pyplot.Figure):
            pyplot.close(value)  # it has just been shown
        self.ipython.events.trigger("post_execute")  # which shows the figures that are open
        return outcome_of(result)

    def _command(self, line: str) -> Outcome:
        data = {"text/plain": self.console.command(line)}
        if line.strip() == ":graph":
            data["image/svg+xml"] = self.console.picture().decode()
        self._publish("display_data", {"data": data, "metadata": {}})
        return Outcome()

    def _publish(self, kind: str, content: dict[str, Any]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self.send_response(self.iopub_socket, kind, content)

    async def do_complete(self, code: str, cursor_pos: int) -> dict[str, Any]:
        with signals.interruptible():
            start, matches = self.console.complete(code[:cursor_pos])
        types = [{"start": start, "end": cursor_pos, "text": text, "type": note} for text, note in matches.items()]
        found = {"matches": list(matches), "metadata": {"_jupyter_types_experimental": types}}
        return found | {"status": "ok", "cursor_start": start, "cursor_end": cursor_pos}

    async def do_inspect(
        self, code: str, cursor_pos: int, detail_level: int = 0, omit_sections: object = ()
    ) -> dict[str, Any]:
        text = describe(self.console.session, code, cursor_pos)
        return {"status": "ok", "found": bool(text), "data": {"text/plain": text} if text else {}, "metadata": {}}

    async def do_is_complete(self, code: str) -> dict[str, Any]:
        status = completeness(code)
        return {"status": status, "indent": "  "} if status == "incomplete" else {"status": status}


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=PyPlyneKernel)
