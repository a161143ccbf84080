"""`pyplyne compile`."""

from pathlib import Path
from typing import Annotated

import typer

from pyplyne.analysis import analyze
from pyplyne.cli.options import Directory, Targets, change_directory
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.loading import read_source
from pyplyne.runner.search import ModuleSearch


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The pipeline.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.py", help="Write here, and imported .ply modules beside it."),
    ] = None,
    targets: Targets = None,
    directory: Directory = None,
) -> None:
    """Translate a pipeline into readable Python."""
    from pyplyne.emit import python_modules

    change_directory(directory)
    search = ModuleSearch.of(file)
    analysis = analyze(read_source(file), loader=search.loader, python=search.python_loader)
    modules = python_modules(analysis, targets or ())
    if output is None:
        typer.echo(modules.pop("").encode(), nl=False)
        if modules:
            typer.echo(f"note: this imports {', '.join(modules)}; -o writes those modules too", err=True)
        return
    paths = {name: _path_of(name, output, list(modules)) for name in modules}
    _refuse_damage(paths)
    try:
        for name, path in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(modules[name].encode())
    except OSError as error:
        raise UsageError(f"can't write {error.filename}: {error.strerror}") from None
    typer.echo(f"wrote {', '.join(map(str, paths.values()))}", err=True)
    imported = {each.module.partition(".")[0] for node in analysis.graph.nodes for each in node.imports.values()}
    for folder in map(Path, search.python_folders(analysis.program.statements)):
        beside = sorted(name for name in imported if (folder / f"{name}.py").exists() or (folder / name).is_dir())
        if beside and not output.parent.samefile(folder):
            typer.echo(f"note: it imports {', '.join(beside)}, so run it with {folder} on PYTHONPATH", err=True)


def _path_of(module: str, output: Path, modules: list[str]) -> Path:
    is_package = any(other.startswith(f"{module}.") for other in modules)
    *folders, name = [*module.split("."), "__init__"] if is_package else module.split(".")
    return output.parent.joinpath(*folders, f"{name}.py") if module else output


def _refuse_damage(paths: dict[str, Path]) -> None:
    """Nothing that a person wrote is replaced, and no .ply module gets a .py file of its name beside it."""
    from pyplyne.emit import HEADER

    elsewhere = "write to a folder of its own: -o build/main.py"
    for name, path in paths.items():
        if name and path == paths[""]:
            raise with_hint(UsageError(f"{path} is needed for the module {name}"), "choose another name")
        if name and path.with_suffix(".ply").exists():
            raise with_hint(UsageError(f"{path} would clash with {path.with_suffix('.ply')}"), elsewhere)
        if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(HEADER.encode()):
            raise with_hint(UsageError(f"{path} exists, and isn't the output of compile"), f"delete it, or {elsewhere}")
