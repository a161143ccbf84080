"""The `pyplyne` command. Each subcommand is a module here, and loads only what it needs."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # data can hold any character, whatever locale cron has set
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    if sys.argv[1:2] == ["send"]:  # editors call it at a keystroke, and it takes less time than loading typer does
        from pyplyne.cli.send import command

        return command()
    # Imports make a great many objects that never die, and looking through them is a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from pyplyne.cli.reporting import show_refusal
    from pyplyne.cli.shortcut import read_run
    from pyplyne.diagnostics import CompileError, UsageError

    try:
        if options := read_run(sys.argv[1:]):
            from pyplyne.cli.running import run_command

            sys.exit(run_command(**options))
        from pyplyne.cli.app import app

        app(prog_name="pyplyne")
    except (CompileError, UsageError) as error:
        show_refusal(error)
        sys.exit(2)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
