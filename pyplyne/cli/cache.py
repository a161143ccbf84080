"""`pyplyne cache`."""

import os

import typer

from pyplyne.cache.store import Store
from pyplyne.cli.options import Directory, File, change_directory
from pyplyne.diagnostics import UsageError
from pyplyne.runner.loading import read_source
from pyplyne.runner.project import split

app = typer.Typer(help="Show or remove stored results.", no_args_is_help=True, rich_markup_mode=None)

_KINDS = {
    "call": "results of cached calls",
    "returned": "values of cached calls",
    "result": "results of nodes",
    "value": "small values",
    "table": "large tables and parsed columns",
    "part": "per-file partial results",
    "input": "copies of inputs that Python calls could change",
    "file": "fingerprints of files",
}


@app.command()
def info(file: File, directory: Directory = None) -> None:
    """Show the size and contents of a pipeline's cache."""
    store = _store_of(file, directory)
    groups: dict[str, tuple[int, int]] = {}
    for kind, entries, size in store.usage():
        label = _KINDS.get(kind, "notes on files and earlier runs")
        before = groups.get(label, (0, 0))
        groups[label] = before[0] + entries, before[1] + size
    total = sum(size for _, size in groups.values())
    print(f"{os.path.relpath(store.folder)}: {_size(total)} of at most {_size(store.bound)}")
    for label, (entries, size) in groups.items():
        print(f"{_size(size):>10}  {entries:>6} {label}")


@app.command()
def clean(file: File, directory: Directory = None) -> None:
    """Remove the stored results of the pipelines in this one's folder. History and outputs stay."""
    store = _store_of(file, directory)
    total = sum(usage.size for usage in store.usage())
    try:
        store.clear()
    except OSError as error:
        raise UsageError(f"can't remove {error.filename}: {error.strerror}") from None
    print(f"removed {_size(total)}")


def _store_of(file: str, directory: str | None) -> Store:
    change_directory(directory)
    if not os.path.isdir(file):
        read_source(file)
    return Store(split(os.path.abspath(file))[0], writable=False)


def _size(count: int) -> str:
    unit = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**unit:.1f} {('B', 'kB', 'MB', 'GB')[unit]}".replace(".0 ", " ")
