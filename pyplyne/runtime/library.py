"""`__ply__`: everything that lowered code calls."""

import sys
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from types import CellType, FunctionType
from typing import Any

from pyplyne import context
from pyplyne.runtime import parameters

_HELPERS = {
    "as_df": "plan.conversion:as_df",
    "as_seq": "verbs.sequences.convert:as_seq",
    "defer": "executor.boundary:defer",
    "expand": "expressions.macros:expand",
    "in_verb": "expressions.macros:in_verb",
    "functions": "expressions.functions",
    "producing": "verbs.paths:producing",
    "wrappers": "expressions.scalars.wrappers",
    "records": "verbs.sequences.records",
}


class Library:
    """Loads each verb on first use, so that a program without tables never loads Polars."""

    def __init__(self, params: Mapping[str, object]) -> None:
        self.params = params
        self.loading_seconds = 0.0
        self.replays: dict[str, tuple[object, object]] = {}  # by variable: its iterator, and a copy at the start

    def __reduce__(self) -> tuple[Any, ...]:
        """A lambda that goes to a worker takes none of the run with it."""
        return Library, ({},)

    def __getattr__(self, name: str) -> Any:
        home = _HELPERS.get(name)
        if home is None:
            from pyplyne.catalogue import BY_ATTRIBUTE

            if name not in BY_ATTRIBUTE:
                raise AttributeError(name)
            home = BY_ATTRIBUTE[name].implementation
        module, _, attribute = home.partition(":")
        found = self.load(module)
        found = getattr(found, attribute) if attribute else found
        setattr(self, name, found)
        return found

    def load(self, module: str) -> Any:
        start = time.perf_counter()
        found = import_module(f"pyplyne.{module}")
        self.loading_seconds += time.perf_counter() - start
        return found

    def param(self, name: str, declared: str | None, default: Callable[[], object] | None) -> object:
        return parameters.resolve(name, declared, default, self.params)

    def pick(self, name: str, variable: object) -> Any:
        """The program's function of this name if it is one, else the language's."""
        if self.wrappers.hides_function(variable):
            return variable
        return getattr(self.functions, name)

    @staticmethod
    def step(plan: Callable[..., object]) -> "StepFunction":
        return StepFunction(plan)

    def call_step(self, function: Any, /, *given: object, **named: object) -> object:
        """Plans pass through a step. A function that was put in its place from outside gets rows."""
        if isinstance(function, StepFunction):
            return function.__wrapped__(*given, **named)
        return function(*map(self.auto, given), **named)

    @staticmethod
    def cache(
        expression: FunctionType, form: str, receiver: str | None, path_parts: tuple[str, ...], *, is_task: bool = False
    ) -> object:
        if not is_task:
            return context.observer.get().cached(context.CachedCall(expression, form, receiver, path_parts))
        cells = tuple(CellType(cell.cell_contents) for cell in expression.__closure__ or ())  # the loop moves on
        return context.CachedCall(
            FunctionType(expression.__code__, expression.__globals__, closure=cells), form, receiver, path_parts
        )

    @staticmethod
    def gather(calls: Any) -> object:
        """The list, set or dict of a comprehension, with each task's value in its place."""
        if isinstance(calls, dict):
            ordered = sorted(calls.values(), key=lambda call: call.number)
            values = dict(zip(ordered, context.observer.get().tasks(ordered), strict=True))
            return {key: values[call] for key, call in calls.items()}
        return type(calls)(context.observer.get().tasks(sorted(calls, key=lambda call: call.number)))

    @staticmethod
    def auto(value: object) -> object:
        """Computes a plan, where it leaves the verbs. Any other value passes."""
        if "polars" not in sys.modules:
            return value
        from pyplyne.executor.boundary import concrete

        return concrete(value)


class StepFunction:
    """A lambda that ends in a table verb. Python code that calls it gets rows, as from any other lambda."""

    def __init__(self, plan: Callable[..., object]) -> None:
        self.__wrapped__, self.__name__ = plan, plan.__name__  # as `inspect` and other libraries expect of a function

    def __call__(self, /, *given: object, **named: object) -> object:
        return Library.auto(self.__wrapped__(*given, **named))

    def __repr__(self) -> str:
        return repr(self.__wrapped__)
