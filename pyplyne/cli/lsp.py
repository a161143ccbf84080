"""`pyplyne lsp`."""

import gc
from typing import Annotated

import typer


def command(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Start the language server, on standard input and output."""
    from pyplyne.lsp.server import server

    gc.freeze()  # the protocol's many classes would otherwise be scanned again and again while the user types
    server.start_io()
