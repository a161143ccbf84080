"""Settings, nulls and decimals."""

import os
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from pyplyne import context, secrets
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.scalars.wrappers import allows_default, null_for_null, or_columns

_REQUIRED: Any = object()


def env(name: str, default: Any = _REQUIRED) -> Any:
    context.observer.get().read_setting(name)
    value = os.environ.get(name, default)
    if value is _REQUIRED:
        error = LookupError(f"the environment variable {name} isn't set")
        raise with_hint(error, f'set it, or give a default: env("{name}", "...")')
    if isinstance(value, str):
        secrets.remember_variable(name, value)
    return value


@or_columns
def coalesce(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


@null_for_null
@allows_default
def decimal(x: Any, scale: int | None = None) -> Decimal | None:
    if isinstance(x, str) and not x.strip():
        return None
    try:
        number = Decimal(str(x))
        return number if scale is None else number.quantize(Decimal(1).scaleb(-scale), context=Context(prec=38))
    except InvalidOperation:
        raise ValueError(f"can't read {x!r} as a decimal") from None
