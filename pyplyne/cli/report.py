"""`pyplyne report`."""

from typing import Annotated

import typer

from pyplyne.cli.options import Directory, File, change_directory
from pyplyne.cli.output import write_output


def command(
    file: File,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="OUT.html", help="By default, standard output.")
    ] = None,
    run: Annotated[
        int | None, typer.Option(min=1, max=10**15, metavar="N", help="Its number in `history`. By default the last.")
    ] = None,
    directory: Directory = None,
) -> None:
    """Write one self-contained HTML page about a run."""
    from pyplyne.ui.pages import report

    change_directory(directory)
    write_output(report(file, run).encode(errors="replace"), output, file)
