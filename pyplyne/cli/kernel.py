"""`pyplyne kernel`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from pyplyne.diagnostics import UsageError, hint_of, with_hint
from pyplyne.stores.extras import require

app = typer.Typer(help="Use PyPlyne in Jupyter.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def install(
    name: Annotated[str, typer.Option(help="The kernel's name.")] = "pyplyne",
    prefix: Annotated[str | None, typer.Option(metavar="DIR", help="Install under DIR/share/jupyter.")] = None,
    sys_prefix: Annotated[bool, typer.Option("--sys-prefix", help="Install into this Python environment.")] = False,
    user: Annotated[bool, typer.Option("--user", help="Install for this user, which is the default.")] = False,
) -> None:
    """Register the kernel with Jupyter."""
    if user + sys_prefix + bool(prefix) > 1:
        raise UsageError("give only one of --user, --sys-prefix and --prefix")

    try:
        require("ipykernel", "jupyter")
    except ImportError as error:
        raise with_hint(UsageError(str(error)), hint_of(error)) from None
    from jupyter_client.kernelspec import KernelSpecManager

    prefix = sys.prefix if sys_prefix else prefix
    # -P keeps a notebook's folder from hiding the libraries that the kernel itself needs.
    command = [sys.executable, "-P", "-m", "pyplyne.interactive.kernel", "-f", "{connection_file}"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "kernel")  # its mode is copied, and the outer one's is private
        folder.mkdir()
        (folder / "kernel.json").write_text(
            json.dumps({"argv": command, "display_name": "PyPlyne", "language": "pyplyne"})
        )
        try:
            place = KernelSpecManager().install_kernel_spec(str(folder), name, user=not prefix, prefix=prefix)
        except (OSError, ValueError) as error:
            raise UsageError(f"can't install the kernel: {error}") from None
    print(f"installed the kernel in {place}")
