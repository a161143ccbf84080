"""`and`, `or`, `not` and `if ... else` on columns. A condition shields a branch from the rows that it fails on."""

from typing import Any

import polars as pl

from pyplyne.expressions.column import Column
from pyplyne.expressions.comparison import truth
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import from_literals, unify


def branch_on(draft: Draft, condition: Any, word: str) -> Column:
    """Comes before the branches are evaluated. `connect` or `choose` comes after."""
    test = Column(draft, truth(draft.lift(condition), word), pl.Boolean())
    draft.open_branch(test.expr if word == "if" else test.expr.ne_missing(word == "or"))
    return test


def connect(draft: Draft, word: str, left: Column, right: Any) -> Column:
    right = draft.lift(right)
    may_fail = draft.close_branch()
    first, second = left.expr, truth(right, word)
    if may_fail:
        first = draft.reusable(left).expr
        second = pl.when(first.ne_missing(word == "or")).then(second)
    result = Column(draft, first & second if word == "and" else first | second, pl.Boolean())
    return draft.guarded(result) if may_fail else result


def choose(draft: Draft, test: Column, then: Any, otherwise: Any) -> Column:
    branches = draft.lift(then), draft.lift(otherwise)
    may_fail = draft.close_branch()

    def build(*choices: Column) -> Column:
        yes, no = unify(choices, "`if ... else`")
        result = Column(draft, pl.when(test.expr).then(yes).otherwise(no))
        return draft.guarded(result) if may_fail else result

    return from_literals(build, *branches)


def negate(draft: Draft, value: Any) -> Column:
    return Column(draft, ~truth(draft.lift(value), "not"), pl.Boolean())
