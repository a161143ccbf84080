"""Values as a person at a prompt wants to see them."""

from collections.abc import Sized

from pyplyne.diagnostics import counted
from pyplyne.runtime.display import as_text
from pyplyne.runtime.inspection import columns_of, is_data_frame, is_table
from pyplyne.secrets import shorten

MOST_ITEMS = 100
SUMMARY_WIDTH = 70
LONGEST_LOOKED_AT = 100_000  # far enough to see the end of any secret that starts in the summary


def text_of(value: object, width: int = 100) -> str:
    if is_data_frame(value):
        return as_text(value, width)
    if is_table(value):
        return f"{summary_of(value)}\nadd |> collect() to see its rows"
    if isinstance(value, list | tuple | set | frozenset | dict):
        from rich.pretty import pretty_repr

        return pretty_repr(value, max_width=width, max_length=MOST_ITEMS)
    return repr_of(value)


def repr_of(value: object) -> str:
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__} whose repr raised {type(error).__name__}>"


def summary_of(value: object) -> str:
    """One short line, which takes no time however large the value."""
    if is_table(value):
        size = f"table of {counted(len(value), 'row')}" if isinstance(value, Sized) else "deferred table"
        text = f"{size}: {', '.join(columns_of(value))}"
    elif isinstance(value, list | tuple | set | frozenset | dict):
        text = f"{type(value).__name__} of {counted(len(value), 'item')}"
    elif callable(value):
        text = "function"
    else:
        text = repr_of(value[:LONGEST_LOOKED_AT] if isinstance(value, str | bytes) else value)
    return " ".join(shorten(text, SUMMARY_WIDTH).split())
