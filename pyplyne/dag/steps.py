"""Lets plans pass through the program's own steps, such as `recent = (t, n) => df t |> where(age < n)`.

A lambda takes and gives DataFrames. Where one hands its table straight to verbs, nothing can tell if it gets a plan, so
calls of it go to a twin that neither takes nor gives rows.
"""

import ast
from copy import copy
from typing import NamedTuple

from pyplyne.catalogue import Mode
from pyplyne.compiler import nodes
from pyplyne.compiler.program import Program
from pyplyne.dag.lowered import arguments, helper_name, unwrapped, verb_of


class _Step(NamedTuple):
    twin: ast.Lambda
    plans: set[int]  # the positions of the parameters that may be plans


def with_lazy_steps(program: Program) -> dict[int, ast.Lambda]:
    """Changes the calls in place. Gives the twins, by the position of the statement that defines each."""
    steps: dict[str, _Step] = {}
    twins = {}
    for position, statement in enumerate(program.statements):
        code = statement.code
        if isinstance(code, ast.Assign | ast.Expr) and steps and helper_name(code.value) == "auto":
            assert isinstance(code.value, ast.Call)
            _rewrite(code.value, steps)
        for name in _bound(code):
            steps.pop(name, None)
            if isinstance(code, ast.Assign) and (step := _as_step(code.value)):
                steps[name], twins[position] = step, step.twin
    return twins


def _bound(code: ast.stmt) -> list[str]:
    if isinstance(code, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in code.names]
    return [target.id for target in getattr(code, "targets", ()) if isinstance(target, ast.Name)]


def _tables_given(call: ast.expr) -> list[ast.expr]:
    """The arguments that this call would as gladly take as plans."""
    if not isinstance(call, ast.Call):
        return []
    if verb := verb_of(call):
        return [given for given, mode in arguments(call, verb) if mode in (None, Mode.TABLE) and verb.takes != "seq"]
    return call.args[:1] if helper_name(call) in ("auto", "as_df") else []


def _as_step(value: ast.expr) -> _Step | None:
    if not isinstance(value, ast.Lambda) or helper_name(value.body) != "auto":
        return None
    twin = copy(value)
    twin.body = unwrapped(value.body, "auto")
    if not verb_of(twin.body) or not all(isinstance(default, ast.Constant) for default in value.args.defaults):
        return None
    as_plans, waiting = set(), [twin.body]
    while waiting:
        as_plans.add(part := waiting.pop())
        waiting += _tables_given(part)
    otherwise = {part.id for part in ast.walk(twin.body) if isinstance(part, ast.Name) and part not in as_plans}
    used = {part.id for part in as_plans if isinstance(part, ast.Name)} - otherwise
    return _Step(twin, {position for position, name in enumerate(value.args.args) if name.arg in used})


def _rewrite(top: ast.Call, steps: dict[str, _Step]) -> None:
    waiting: list[ast.expr] = [top]
    while waiting:
        for part in _tables_given(waiting.pop()):
            waiting.append(part)
            if not (isinstance(part, ast.Call) and isinstance(part.func, ast.Name) and part.func.id in steps):
                continue
            plans = steps[part.func.id].plans
            part.func = nodes.helper(ast.Call, part.func, "step", part.func)
            for position in plans if not any(isinstance(given, ast.Starred) for given in part.args) else ():
                if position < len(part.args):
                    part.args[position] = nodes.boundary(
                        part.args[position], "df", unwrapped(part.args[position], "auto")
                    )
                    waiting.append(part.args[position])
