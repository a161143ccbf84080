"""`pyplyne lsp`."""

from typing import Annotated

import typer


def command(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Start the language server, on standard input and output."""
    from pyplyne.lsp.server import server

    server.start_io()
