"""Options that several commands share."""

import os
from contextlib import suppress
from typing import Annotated, Literal

import typer

from pyplyne.cli.arguments import change_directory as change_directory
from pyplyne.cli.arguments import parse_params as parse_params
from pyplyne.diagnostics import CompileError, UsageError


def _complete(ctx: typer.Context, incomplete: str, *, params: bool) -> list[str]:
    from pyplyne.dag.select import variables_of
    from pyplyne.runner.loading import load

    # The shell's words are parsed leniently, which leaves the file among the extra ones.
    file = ctx.params.get("file") or next((word for word in ctx.args if not word.startswith("-")), "")
    with suppress(CompileError, UsageError):
        graph = load(os.path.join(ctx.params.get("directory") or "", file)).graph
        kinds, ending = (("param",), "=") if params else (("value", "param"), "")
        names = [name + ending for node in graph.nodes if node.kind in kinds for name in variables_of(node)]
        if not params:
            names += [place.label for places in graph.places for place in places if place.writes and place.path]
        return [name for name in dict.fromkeys(names) if name.startswith(incomplete)]
    return []


def _complete_targets(ctx: typer.Context, incomplete: str) -> list[str]:
    return _complete(ctx, incomplete, params=False)


def _complete_params(ctx: typer.Context, incomplete: str) -> list[str]:
    return _complete(ctx, incomplete, params=True)


Files = Annotated[list[str], typer.Argument(metavar="FILE", help="Files, or folders whose .ply files are meant.")]
File = Annotated[str, typer.Argument(metavar="FILE", help="The pipeline, or a folder of them.")]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        "-t",
        metavar="NAME",
        help="A name, a pattern or an output's path, with what it needs. NAME+ adds all that is downstream.",
        autocompletion=_complete_targets,
    ),
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="Set a parameter.", autocompletion=_complete_params),
]
ParamFiles = Annotated[
    list[str] | None, typer.Option("--params", metavar="FILE.toml", help="Set the parameters in this file.")
]
Env = Annotated[str | None, typer.Option("--env", metavar="NAME", help="Set the parameters of [env.NAME].")]
Ranges = Annotated[
    list[str],
    typer.Option(
        metavar="NAME=VALUES",
        help="A list such as 0.1,0.01, or FROM..TO for dates or integers, ends included.",
        autocompletion=_complete_params,
    ),
]
Directory = Annotated[str | None, typer.Option("-C", metavar="DIR", help="Change to this directory first.")]
ListFormat = Annotated[Literal["text", "json"], typer.Option(help="A table, or JSON.")]
