"""`pyplyne lineage`."""

import json
from typing import Annotated, Literal

import typer

from pyplyne.analysis.lineage import find_column, lineage_of
from pyplyne.batch.environments import with_environment
from pyplyne.cli.options import Directory, Env, File, ParamFiles, Params, change_directory, parse_params
from pyplyne.dag.render.picture import one_line
from pyplyne.runner.loading import load


def command(
    file: File,
    column: Annotated[str, typer.Argument(metavar="NODE.COLUMN", help="A table or an output's path, and a column.")],
    format: Annotated[Literal["text", "json"], typer.Option(help="How to print it.")] = "text",
    params: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
) -> None:
    """Show the source files and columns that a column comes from."""
    from pyplyne.runner.schemas import findings_of

    change_directory(directory)
    loaded = load(file, with_environment(parse_params(params, param_files), env, file))
    node, name = find_column(loaded.graph, column)
    found = lineage_of(loaded.graph, findings_of(loaded, loaded.graph.nodes[: node.index + 1]), node, name)
    if format == "json":
        sources = [origin._asdict() for origin in found.origins]
        print(
            json.dumps({"node": found.node, "column": found.column, "type": found.type, "sources": sources}, indent=2)
        )
        return
    print(one_line(f"{found.node}.{found.column}" + (f": {found.type}" if found.type else "")))
    for source, source_column, certain in found.origins:
        part = source_column or ("(its rows)" if certain else "(any column)")
        print(f"  {'from' if certain else 'perhaps from'} {one_line(source)}: {one_line(part)}")
    if not found.origins:
        print("  from no file that can be known without running")
