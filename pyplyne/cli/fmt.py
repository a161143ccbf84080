"""`pyplyne fmt`."""

import errno
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from pyplyne.cli.options import Files
from pyplyne.diagnostics import CompileError
from pyplyne.runner.project import programs_in


def command(
    files: Files,
    check: Annotated[bool, typer.Option("--check", help="Change nothing; exit with 1 if a file would change.")] = False,
) -> None:
    """Format programs in place, keeping their comments."""
    paths = [Path(path) for file in files for path in programs_in(file, with_tests=True)]
    raise typer.Exit(max([_format_file(path, check) for path in paths], default=0))


def _format_file(path: Path, check: bool) -> int:
    """Gives the exit status, so that one bad file doesn't hold up the others."""
    from pyplyne.syntax.formatter import format_source

    try:
        text = path.read_bytes().decode()
        formatted = format_source(text, str(path))
        if formatted == text:
            return 0
        if not check:
            _replace(path.resolve(), formatted.encode())
    except CompileError as error:
        problem = error.diagnostic.display()
    except UnicodeDecodeError:
        problem = f"{path}: error: this file isn't UTF-8 text\n  hint: save it as UTF-8"
    except OSError as error:
        problem = f"{path}: error: {error.strerror}"
    else:
        typer.echo(f"{'would format' if check else 'formatted'} {path}", err=True)
        return int(check)
    typer.echo(problem, err=True)
    return 2


def _replace(path: Path, data: bytes) -> None:
    if not os.access(path, os.W_OK):  # a rename would get past this
        raise PermissionError(errno.EACCES, "this file is read-only")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pyplyne-fmt-") as folder:
        staged = Path(folder, path.name)
        with staged.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(path, staged)
        staged.replace(path)
