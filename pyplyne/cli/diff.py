"""`pyplyne diff`."""

import os
import sys
from typing import Annotated

import typer

from pyplyne.batch.environments import with_environment
from pyplyne.cli.options import Directory, Env, File, ParamFiles, Params, Targets, change_directory, parse_params
from pyplyne.cli.output import printing_aside
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner.record import diagnostics_of
from pyplyne.secrets import redact


def command(
    file: File,
    against: Annotated[str, typer.Option(metavar="REVISION_OR_PATH", help="The old version: in git, or a file.")],
    target: Targets = None,
    key: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Match rows by this column, to show what changed.")
    ] = None,
    param: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
) -> None:
    """Compute two versions of a pipeline on today's data, and show what differs. Nothing is written."""
    from pyplyne.runner.loading import read_source
    from pyplyne.testing import diff
    from pyplyne.testing.revisions import other_version

    change_directory(directory)
    if not os.path.isdir(file):
        read_source(file)
    params, results = with_environment(parse_params(param, param_files), env, file), []
    with other_version(file, against) as old:
        try:
            versions = diff.load_versions([old.path, file], params)
            for loaded, own in zip(versions, diff.targets_of(versions, target or ()), strict=True):
                with printing_aside():
                    results.append(diff.compute_version(loaded, own, whole=not target))
                for report in (
                    *(each.display() for each in results[-1].warnings),
                    *(e.display for e in results[-1].errors),
                ):
                    print(old.shown(report), file=sys.stderr)
                if results[-1].errors:
                    raise UsageError(
                        f"the {'old' if len(results) == 1 else 'new'} version failed, so nothing is compared"
                    )
        except (CompileError, UsageError) as refusal:
            print(*(old.shown(each.display()) for each in diagnostics_of(refusal)), sep="\n", file=sys.stderr)
            raise typer.Exit(2) from None
    # A name's value is all that was asked for, whatever is written on the way to it.
    has_paths = not target or any(diff.names_outputs(each, target) for each in versions)
    found = diff.differences(results[0], results[1], list(dict.fromkeys(key or ())), outputs=has_paths)
    if not found:
        raise UsageError("neither version writes or gives anything to compare")
    for difference in found:
        print(redact("\n".join(diff.lines_of(difference))))
    raise typer.Exit(int(any(difference.differs for difference in found)))
