"""A verb's arguments, turned into Polars expressions that follow the language's rules."""

from pyplyne.runtime.expressions.dtypes import coarse_type

__all__ = ["coarse_type"]
