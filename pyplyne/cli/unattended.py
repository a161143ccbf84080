"""Options that `run` shares with `backfill` and `schedule`."""

from typing import Annotated, Literal

import typer


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise typer.BadParameter("it must be more than 0 seconds")
    return seconds


Force = Annotated[bool, typer.Option("--force", help="Compute everything again, and store it.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write stored results.")]
KeepGoing = Annotated[bool, typer.Option("--keep-going", help="After a failure, finish independent branches.")]
Retries = Annotated[int, typer.Option(min=0, metavar="N", help="Try a failed step again, with back-off.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", callback=_positive, help="Stop a run after this.")]
Memory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Spill to disk beyond this, such as 4GB. The jobs share it.")
]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for a run with the same parameters, rather than exit 75.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Report nothing but errors.")]
LogFormat = Annotated[Literal["text", "json"], typer.Option(help="With json, one event a line.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use a Dask cluster. `local` starts one on this machine.")
]
