"""`default=` on a conversion, for the values that it can't convert."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import unify
from pyplyne.expressions.scalars.wrappers import no_default
from pyplyne.plan.polars_internals import lenient


def takes_default(convert: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    """Null and blank text are no failures, so they stay null."""

    @wraps(convert)
    def function(draft: Draft, *arguments: Any, **options: Any) -> pl.Expr:
        if "default" not in options or not arguments:
            return convert(draft, *arguments, **options)
        if len(arguments) > 2:
            raise no_default()
        x, default = draft.reusable(draft.lift(arguments[0])), draft.lift(options.pop("default"))
        result = draft.wrap(lenient(convert(draft, x, *arguments[1:], **options), spared=x.expr))
        if default.kind == "null":
            return result
        filled = draft.wrap(pl.coalesce(unify([result, default], "default=")))
        if filled.kind != result.kind:
            raise TypeError(f"default= must be {types.describe(result.kind)}, not {types.describe(default.kind)}")
        return pl.when(x.text.str.strip_chars() != "" if x.kind == "str" else x.expr.is_not_null()).then(filled.expr)

    return function
