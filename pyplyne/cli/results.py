"""What a run prints on standard output, and the record that it writes."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout

from pyplyne.runner.record import RunRecord
from pyplyne.secrets import redact


@contextmanager
def printing_aside() -> Iterator[None]:
    """Sends what the program and its child processes print to standard error."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def print_values(values: Mapping[str, object], format: str) -> None:
    if not values and format != "json":
        return
    from pyplyne.runtime import display

    if format == "json":
        print(display.as_json(values))
    elif format == "csv":
        print("\n\n".join(display.as_csv(value, name) for name, value in values.items()))
    else:
        width = os.get_terminal_size().columns if sys.stdout.isatty() else None
        print(display.as_listing(values, width))


def print_plan(record: RunRecord) -> None:
    width = min(40, max((len(node.name) for node in record.nodes), default=0))
    for node in record.nodes:
        print(f"{node.status.replace('_', ' '):9}  {node.name:{width}}  {redact(node.reason)}")
