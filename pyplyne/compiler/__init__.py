"""From a parsed program to Python's AST. `program` can be imported without loading the parser."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyplyne.compiler.modules import compile_ast as compile_ast
    from pyplyne.compiler.modules import compile_program as compile_program

__all__ = ["compile_ast", "compile_program"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pyplyne.compiler import modules

    return getattr(modules, name)
