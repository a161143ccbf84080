"""`pyplyne repl`."""

import sys
from typing import Annotated

import typer

from pyplyne.batch.environments import with_environment
from pyplyne.cli.options import Directory, Env, ParamFiles, Params, change_directory, parse_params

Loads = Annotated[list[str] | None, typer.Option("--load", metavar="FILE", help="Run this file first. Repeatable.")]


def params_for(files: list[str] | None, params: dict[str, object], env: str | None) -> dict[str, object]:
    """With no files, they are for snippets still to come."""
    if files and params:
        from pyplyne.runner.loading import load_program
        from pyplyne.session import refuse_unknown

        refuse_unknown(params, [load_program(file) for file in files])
    return with_environment(params, env, files[0] if files else ".")


def command(
    load: Loads = None,
    param: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
) -> None:
    """Try pipelines at a prompt, or run the entries piped in."""
    from pyplyne.interactive.repl import repl

    change_directory(directory)
    sys.exit(repl(load or [], params_for(load, parse_params(param, param_files), env)))
