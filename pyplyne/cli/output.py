"""A command's product goes to the file that `-o` names, or else to standard output."""

import os
import sys
from pathlib import Path

from pyplyne.diagnostics import UsageError


def write_output(data: bytes, output: str | None, pipeline: str) -> None:
    if not output:
        sys.stdout.buffer.write(data)
        return
    if os.path.exists(output) and os.path.exists(pipeline) and os.path.samefile(output, pipeline):
        raise UsageError(f"{output} is the pipeline itself")
    try:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        Path(output).write_bytes(data)
    except OSError as error:
        raise UsageError(f"can't write {output}: {error.strerror}") from None
