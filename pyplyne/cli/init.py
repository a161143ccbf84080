"""`pyplyne init`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from pyplyne.diagnostics import UsageError, with_hint

TEMPLATE = Path(__file__).with_name("template")


def command(folder: Annotated[Path, typer.Argument(help="Where to put it.")] = Path()) -> None:
    """Start a project: a pipeline, sample data, a unit test and a nightly job."""
    names = sorted(path.relative_to(TEMPLATE) for path in TEMPLATE.rglob("*") if path.is_file())
    if taken := [str(folder / name) for name in names if (folder / name).exists()]:
        raise with_hint(UsageError(f"{taken[0]} is there already"), "name a new folder: pyplyne init FOLDER")
    try:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(TEMPLATE / name, folder / name)
            print(f"created {folder / name}")
    except OSError as error:
        raise UsageError(f"can't create {error.filename}: {error.strerror}") from None
    print("\nNext:" + (f"\n  cd {folder}" if folder != Path() else ""))
    print("  pyplyne run pipeline.ply --target totals\n  pyplyne test\n  pyplyne graph pipeline.ply -o graph.svg")
