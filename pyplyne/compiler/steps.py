"""Finds the lambdas that are steps, such as `recent = (t, n) => df t |> where(age < n)`.

A lambda takes and gives DataFrames. Where one hands its table straight to verbs, nothing can tell if it gets a plan, so
a statement that calls it needn't compute the table on the way in or out.
"""

import ast

from pyplyne.catalogue import Mode
from pyplyne.compiler import facts, nodes


def as_step(code: ast.expr) -> tuple[ast.expr, tuple[int, ...] | None]:
    """The code for a variable's value and, if that is a step, the positions of the parameters that may be plans."""
    match code:
        case ast.Lambda(args=signature, body=facts.Boundary(kind="auto", value=facts.VerbCall() as plan)):
            as_plans: list[ast.expr] = [plan]
            for part in as_plans:
                as_plans += _tables_given(part)
            reads = {part for part in ast.walk(plan) if isinstance(part, facts.LocalRead)}
            only_as_plans = {read.id for read in reads} - {read.id for read in reads.difference(as_plans)}
            parameters = (*signature.posonlyargs, *signature.args)
            code.body = plan
            plans = tuple(position for position, each in enumerate(parameters) if each.arg in only_as_plans)
            return nodes.boundary(code, "step", code), plans
    return code, None


def _tables_given(code: ast.expr) -> list[ast.expr]:
    """The arguments that this call would as gladly take as plans."""
    match code:
        case facts.VerbCall(subject=ast.expr() as subject) if code.verb.takes != "seq":
            return [subject, *(each.value for each in code.arguments if each.mode is Mode.TABLE)]
        case facts.Boundary(kind="auto" | "df"):
            return [code.value]
    return []
