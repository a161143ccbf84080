"""`pyplyne serve`."""

from typing import Annotated

import typer

from pyplyne.cli.options import Directory, Env, ParamFiles, Params, change_directory, parse_params
from pyplyne.cli.repl import Loads, params_for
from pyplyne.interactive.client import DEFAULT_HOST, DEFAULT_PORT


def command(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = DEFAULT_PORT,
    load: Loads = None,
    param: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name that requests may give as their Host.")
    ] = None,
    no_token: Annotated[
        bool, typer.Option("--no-token", help="Let every user of this machine run code. Loopback only.")
    ] = False,
) -> None:
    """Keep a session that editors and `pyplyne send` reach over HTTP."""
    from pyplyne.interactive.server import serve

    change_directory(directory)
    raise typer.Exit(
        serve(
            host,
            port,
            load or [],
            params_for(load, parse_params(param, param_files), env),
            allow_host or [],
            open_=no_token,
        )
    )
