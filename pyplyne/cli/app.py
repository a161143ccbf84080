"""Finds the subcommand."""

import os
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import pyplyne
from pyplyne.diagnostics import did_you_mean

COMMANDS = (
    *("run", "check", "test", "diff", "graph", "lineage", "init", "fmt", "compile", "cache"),
    *("ui", "history", "report", "backfill", "schedule", "repl", "serve", "send", "kernel", "lsp"),
)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"pyplyne.cli.{cmd_name}")
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        if hasattr(module, "app"):
            holder.add_typer(module.app, name=cmd_name)
        else:
            holder.command(cmd_name)(module.command)
        return typer.main.get_group(holder).commands[cmd_name]

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        first = args[0]
        if first not in COMMANDS:
            if os.path.isfile(first) or "." in first or os.sep in first:
                args = ["run", *args]
            elif not ctx.resilient_parsing:
                ctx.fail(f"there is no command or file {first!r}; {did_you_mean(first, COMMANDS) or 'see --help'}")
        return super().resolve_command(ctx, args)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pyplyne {pyplyne.__version__}")
        raise typer.Exit


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _pyplyne(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Run data workflows written as left-to-right pipes. `pyplyne FILE` is short for `pyplyne run FILE`."""
