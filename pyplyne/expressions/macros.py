"""Lets a lambda find the table expression that is calling it, whose rules then hold in its body."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


class RunningExpression:
    def __init__(self, scope: Any) -> None:
        self.scope = scope
        self.expansions = 0
        self.readings: Any = None  # the `InputReadings`, once it has read a summary that is named like a column


_running: ContextVar[RunningExpression | None] = ContextVar("table expression", default=None)
in_verb = _running.get


def run(code: Callable[..., Any], scope: Any, *arguments: Any) -> Any:
    """Evaluates a verb's argument."""
    token = _running.set(RunningExpression(scope))
    try:
        return code(scope, *arguments)
    finally:
        _running.reset(token)


def expand(body: Callable[[Any], Any]) -> Any:
    running = in_verb()
    assert running
    running.expansions += 1
    return body(running.scope)


def readings() -> Any:
    return running.readings if (running := in_verb()) else None


def expansions() -> int:
    return running.expansions if (running := in_verb()) else 0
