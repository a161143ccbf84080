"""A command's product, on standard output or in the file that `-o` names."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout

from pyplyne.diagnostics import UsageError
from pyplyne.runner.record import RunRecord
from pyplyne.secrets import redact


def write_output(data: bytes, output: str | None, pipeline: str) -> None:
    if not output:
        sys.stdout.buffer.write(data)
        return
    if os.path.exists(output) and os.path.exists(pipeline) and os.path.samefile(output, pipeline):
        raise UsageError(f"{output} is the pipeline itself")
    try:
        os.makedirs(os.path.dirname(output) or ".", exist_ok=True)
        with open(output, "wb") as file:
            file.write(data)
    except OSError as error:
        raise UsageError(f"can't write {output}: {error.strerror}") from None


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


def print_rows(rows: Sequence[Mapping[str, object]], if_none: str) -> None:
    """In aligned columns under their keys, with a line for each row whatever its text holds."""
    from pyplyne.dag.render.labels import one_line

    if not rows:
        return print(if_none, file=sys.stderr)
    lines = [list(rows[0]), *([one_line(str(cell)) if cell else "-" for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
