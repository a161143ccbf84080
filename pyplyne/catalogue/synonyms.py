"""Words that people bring from SQL, dplyr and pandas, and what to write instead."""

import builtins
from collections.abc import Iterable

from pyplyne.catalogue import FUNCTIONS, VERBS
from pyplyne.diagnostics import did_you_mean, with_hint

_INSTEAD = {
    **{"null": "None", "na": "None", "true": "True", "false": "False"},
    **{"avg": "mean(x)", "n": "count()", "nunique": "n_distinct(x)", "asc": "the column by itself"},
    **{"summarise": "summarize(...)", "agg": "summarize(...)", "groupby": "group_by(...)", "limit": "head(n)"},
    **dict.fromkeys(["sort", "sort_by", "order_by"], "arrange(...)"),
    **dict.fromkeys(["ifelse", "if_else", "case_when"], "a if condition else b"),
    **dict.fromkeys(["left_join", "inner_join", "merge"], 'join(other, on=key, how="left")'),
    **dict.fromkeys(["fillna", "ifnull", "nvl"], "coalesce(x, default)"),
    **{name: f"x.{name}()" for name in ("lower", "upper")},
    **{"ln": "log(x)", "log10": "log(x, 10)", "log2": "log(x, 2)", "ceiling": "ceil(x)", "cor": "corr(x, y)"},
    **{"variance": "var(x)", "try_cast": "int(x, default=None)", "generate_series": "date_range(first, last)"},
    "quarter": "d.dt.quarter()",
}
_VALUES = ("null", "na", "true", "false")


def instead_of(word: str, *, called: bool) -> str | None:
    word = word.lower()
    return f"write {_INSTEAD[word]}" if word in _INSTEAD and called != (word in _VALUES) else None


def undefined(
    name: str, known: Iterable[str], *, called: bool, comes_later: bool = False, in_table: bool = False
) -> NameError:
    """For a name that nothing has bound. A module's names may be qualified."""
    name, candidates = name.rpartition(".")[2], [each.rpartition(".")[2] for each in known]
    if called:
        candidates += [*FUNCTIONS, *(each for each in dir(builtins) if each.islower() and each.isalpha())]
        candidates += [] if in_table else VERBS
    hint = "it is bound further down: move that statement up" if comes_later else instead_of(name, called=called)
    return with_hint(NameError(f"name {name!r} is not defined"), hint or did_you_mean(name, candidates))
