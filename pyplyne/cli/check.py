"""`pyplyne check`."""

import json
import os
import sys
from typing import Annotated, Literal

import typer

from pyplyne.batch.environments import with_environment
from pyplyne.cli.options import Directory, Env, Files, ParamFiles, Params, change_directory, parse_params
from pyplyne.cli.reporting import show_diagnostic
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, did_you_mean, with_hint
from pyplyne.runner.loading import Loaded, require_params
from pyplyne.runner.project import programs_in
from pyplyne.runner.record import diagnostics_of


def command(
    files: Files,
    format: Annotated[Literal["text", "json"], typer.Option(help="With json, one object on standard output.")] = "text",
    connect: Annotated[bool, typer.Option("--connect", help="Also ask databases and buckets for columns.")] = False,
    params: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
) -> None:
    """Report every mistake that shows without running anything."""
    change_directory(directory)
    given = parse_params(params, param_files)
    paths = [path for file in files for path in programs_in(file)]
    declared: set[str] = set()
    checked = (each for path in files for each in _check(path, with_environment(given, env, path), declared, connect))
    # A module that several files import is reported once.
    found = list({each.display(): each for each in checked}.values())
    errors = sum(each.severity == "error" for each in found)
    for name in () if errors else given.keys() - declared:
        raise with_hint(UsageError(f"there is no parameter {name!r}"), did_you_mean(name, declared))
    if format == "json":
        listed = [each.as_dict() | _extent(each) for each in found]
        print(json.dumps({"ok": not errors, "diagnostics": listed}, indent=2))
    else:
        for each in found:
            show_diagnostic(each)
        print(f"{_counted(errors, 'error')} in {_counted(len(paths), 'file')}", file=sys.stderr)
    raise typer.Exit(2 if errors else 0)


def _check(path: str, params: dict[str, object], declared: set[str], connect: bool) -> list[Diagnostic]:
    from pyplyne.runner.schemas import analyze_file

    found: list[Diagnostic] = []
    try:
        analysis, given = analyze_file(path, params, connect)
        found += analysis.diagnostics
        nodes = [node for node in analysis.graph.nodes if node.kind == "param"]
        declared.update(params.keys() - given.keys(), (node.binds[0] for node in nodes))
        loaded = Loaded(path, os.path.dirname(path), analysis.program, analysis.graph, {}, given)
        require_params(loaded, [node for node in nodes if node.binds[0] in given])
    except (CompileError, UsageError) as refusal:
        found += diagnostics_of(refusal)
    return found


def _extent(diagnostic: Diagnostic) -> dict[str, object]:
    _, _, end_line, end_column = diagnostic.span or (None,) * 4
    return {"severity": diagnostic.severity, "node": diagnostic.node, "end_line": end_line, "end_column": end_column}


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
