"""The `pyplyne` command. Each subcommand is a module here, and loads only what it needs."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["send"]:  # editors call it at a keystroke, and it takes less time than loading typer does
        from pyplyne.cli.send import command as start
    else:
        from pyplyne.cli.app import main as start
    start()
