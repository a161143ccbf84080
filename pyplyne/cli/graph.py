"""`pyplyne graph`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pyplyne.batch.environments import with_environment
from pyplyne.cli.options import Directory, Env, File, ParamFiles, Params, Targets, change_directory, parse_params
from pyplyne.cli.output import write_output
from pyplyne.dag.render import render
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.fan_outs import task_counts
from pyplyne.runner.loading import load
from pyplyne.runner.undeclared import selected_nodes

Format = Literal["svg", "png", "dot", "mermaid", "json", "html"]
_EXTENSIONS = {
    "svg": "svg",
    "png": "png",
    "dot": "dot",
    "gv": "dot",
    "mmd": "mermaid",
    "mermaid": "mermaid",
    "json": "json",
    "html": "html",
}


def command(
    file: File,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, in the extension's format.")
    ] = None,
    format: Annotated[Format | None, typer.Option(help="By default the extension's, or svg.")] = None,
    targets: Targets = None,
    params: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    columns: Annotated[bool, typer.Option("--columns", help="List each table's columns and types.")] = False,
    status: Annotated[
        bool, typer.Option("--status", help="Colour nodes by whether they would run, and say why.")
    ] = False,
    directory: Directory = None,
) -> None:
    """Draw the pipeline without running any of it."""
    change_directory(directory)
    chosen = format or _format_of(output)
    if chosen == "png" and not output and sys.stdout.isatty():
        raise with_hint(UsageError("a PNG can't be shown in a terminal"), "add -o graph.png")
    loaded = load(file, with_environment(parse_params(params, param_files), env, file))
    nodes = selected_nodes(loaded, targets or ())
    statuses, tables = {}, {}
    if status:
        from pyplyne.runner.run import dry_run

        statuses = {node.index: (node.status, node.reason) for node in dry_run(loaded, targets or ()).nodes}
    if columns or chosen == "html":
        from pyplyne.analysis.lineage import described_tables
        from pyplyne.runner.schemas import findings_of

        tables = described_tables(loaded.graph, findings_of(loaded, nodes))
    drawing = render(loaded.graph, chosen, nodes, statuses, tables, task_counts(loaded, nodes), file)
    write_output(drawing, output, file)


def _format_of(output: str | None) -> str:
    extension = Path(output).suffix[1:].lower() if output else "svg"
    if extension not in _EXTENSIONS:
        hint = f"end its name with {', '.join(f'.{known}' for known in _EXTENSIONS)}, or add --format"
        raise with_hint(UsageError(f"can't tell which format {output} should have"), hint)
    return _EXTENSIONS[extension]
