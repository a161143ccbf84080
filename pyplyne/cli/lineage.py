"""`pyplyne lineage`."""

import json
from typing import Annotated, Literal

import typer

from pyplyne.analysis.checker import Checker
from pyplyne.analysis.impact import Impact, impact_of
from pyplyne.analysis.lineage import find_column, in_words, lineage_of
from pyplyne.batch.environments import with_environment
from pyplyne.cli.options import Directory, Env, File, ParamFiles, Params, change_directory, parse_params
from pyplyne.dag.render.labels import one_line
from pyplyne.runner.loading import load


def command(
    file: File,
    column: Annotated[str, typer.Argument(metavar="NODE.COLUMN", help="A table or an output's path, and a column.")],
    downstream: Annotated[
        bool, typer.Option("--downstream", help="Show what it affects instead. NODE may be an input's path.")
    ] = False,
    format: Annotated[Literal["text", "json"], typer.Option(help="How to print it.")] = "text",
    params: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
) -> None:
    """Show the source files and columns that a column comes from, or what it affects."""
    from pyplyne.runner.schemas import findings_of, read_header

    change_directory(directory)
    loaded = load(file, with_environment(parse_params(params, param_files), env, file))
    if downstream:
        _show_impact(impact_of(Checker(loaded.graph, read_header), column), format)
        return
    node, name = find_column(loaded.graph, column)
    found = lineage_of(loaded.graph, findings_of(loaded, loaded.graph.nodes[: node.index + 1]), node, name)
    if format == "json":
        sources = [origin._asdict() for origin in found.origins]
        print(
            json.dumps({"node": found.node, "column": found.column, "type": found.type, "sources": sources}, indent=2)
        )
        return
    print(one_line(f"{found.node}.{found.column}" + (f": {found.type}" if found.type else "")))
    for origin in found.origins:
        print(f"  {in_words(origin)}")
    if not found.origins:
        print("  from no file that can be known without running")


def _show_impact(impact: Impact, format: str) -> None:
    if format == "json":
        affected = [each._asdict() for each in impact.affected]
        print(json.dumps({"node": impact.origin, "column": impact.column, "affects": affected}, indent=2))
        return
    print(one_line(f"{impact.origin}.{impact.column}"))
    for node, column, certain, through in impact.affected:
        part = f"(its rows, through {through})" if through else column or "(any part)"
        print(f"  {'into' if certain else 'perhaps into'} {one_line(node)}: {one_line(part)}")
    if not impact.affected:
        print("  into nothing")
