"""What running a snippet gives back."""

from dataclasses import dataclass, field
from typing import Any

from pyplyne.catalogue import Shape
from pyplyne.diagnostics import Diagnostic, Phase


@dataclass(frozen=True)
class PyPlyneExecutionResult:
    filename: str
    result: Any = None  # the final expression's value
    stdout: str = ""
    stderr: str = ""
    error: BaseException | None = None
    phase: Phase | None = None  # in which it failed
    traceback: str = field(default="", repr=False)
    shapes: dict[str, Shape] = field(default_factory=dict)
    diagnostic: Diagnostic | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return self.error is None
