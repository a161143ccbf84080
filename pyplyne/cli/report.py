"""`pyplyne report`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from pyplyne.cli.options import Directory, File, change_directory
from pyplyne.diagnostics import UsageError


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
    from pyplyne.batch.report import page_for

    change_directory(directory)
    if output and os.path.exists(output) and os.path.exists(file) and os.path.samefile(output, file):
        raise UsageError(f"{output} is the pipeline itself")
    page = page_for(file, run).encode(errors="replace")
    if not output:
        sys.stdout.buffer.write(page)
        return
    try:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        Path(output).write_bytes(page)
    except OSError as error:
        raise UsageError(f"can't write {output}: {error.strerror}") from None
