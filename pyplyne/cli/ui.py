"""`pyplyne ui`."""

import os
from typing import Annotated

import typer

from pyplyne.cli.options import Directory, change_directory
from pyplyne.runner.project import root_of

USUAL_PORT = 8766


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = USUAL_PORT,
    directory: Directory = None,
) -> None:
    """Show the project's jobs, runs and outputs in a browser. It runs and changes nothing."""
    from pyplyne.ui.server import serve

    change_directory(directory)
    change_directory(root_of(os.getcwd()))
    serve(os.getcwd(), port)
