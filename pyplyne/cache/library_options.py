"""The options that Python and well-known libraries keep for all their callers, and how to read and set each group."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from pyplyne.cache.connections import held_by

Values = dict[str, Any]

FOR_CHILDREN = "the environment of child processes"

# They give data back as values, and keep none for later callers.
KEEP_NO_DATA = frozenset({
    *("numpy", "pandas", "polars", "pyarrow", "scipy", "sklearn", "joblib", "matplotlib", "seaborn", "PIL"),
    *("openpyxl", "yaml", "requests", "httpx", "tqdm"),
})  # fmt: skip


class OptionGroup(NamedTuple):
    module: str  # which `read` and `write` are given, once something else has imported it
    read: Callable[[Any], Values]
    write: Callable[[Any, Values], object] | None = None  # sets those that it is given
    functions: tuple[str, ...] = ()  # if there are any, it is read only for code that calls one for its effect


def _decimal_context(decimal: Any) -> Values:
    context = decimal.getcontext()
    values = {name: getattr(context, name) for name in ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")}
    return values | {"traps": dict(context.traps)}


def _set_decimal_context(decimal: Any, values: Values) -> None:
    for name, value in values.items():
        setattr(decimal.getcontext(), name, value)


def _flattened(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        yield from _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _plot_style(matplotlib: Any) -> Values:
    """Without what the first plot settles by itself."""
    values = {name: [*value] if type(value) is list else value for name, value in dict.items(matplotlib.rcParams)}
    return values | dict.fromkeys(("backend", "backend_fallback", "interactive"))


def current_umask() -> int:
    """It can be read only by setting it."""
    os.umask(umask := os.umask(0o077))
    return umask


@cache
def _hear_putenv() -> Values:
    """`os.environ` doesn't show these, though child processes get them."""
    variables: Values = {}

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv") and sys._getframe(1).f_globals is not vars(os):
            variables[os.fsdecode(arguments[0])] = arguments[1:]

    sys.addaudithook(hear)
    return variables


OPTION_GROUPS = {
    "the decimal context": OptionGroup("decimal", _decimal_context, _set_decimal_context),
    "NumPy's print options": OptionGroup(
        "numpy", lambda np: np.get_printoptions(), lambda np, values: np.set_printoptions(**values)
    ),
    "NumPy's handling of errors": OptionGroup("numpy", lambda np: np.geterr(), lambda np, values: np.seterr(**values)),
    "the options of pandas": OptionGroup(
        "pandas",
        lambda pd: dict(_flattened(pd.options.d)),
        lambda pd, values: [pd.set_option(*each) for each in values.items()],
    ),
    "the options of scikit-learn": OptionGroup(
        "sklearn", lambda sklearn: sklearn.get_config(), lambda sklearn, values: sklearn.set_config(**values)
    ),
    "matplotlib's style": OptionGroup("matplotlib", _plot_style, lambda mpl, values: mpl.rcParams.update(values)),
    "the options of Polars": OptionGroup(  # the rest are variables of the environment
        "polars",
        lambda pl: {name: value for name, value in pl.Config.state().items() if hasattr(pl.Config, name)},
        lambda pl, values: [getattr(pl.Config, name)(value) for name, value in values.items()],
    ),
    "the locale": OptionGroup(
        "_locale",
        lambda locale: {"all": locale.setlocale(locale.LC_ALL)},
        lambda locale, values: locale.setlocale(locale.LC_ALL, values["all"]),
    ),
    "the umask": OptionGroup(
        "os", lambda os: {"umask": current_umask()}, lambda os, values: os.umask(values["umask"]), ("os.umask",)
    ),
    "the recursion limit": OptionGroup(
        "sys",
        lambda sys: {"limit": sys.getrecursionlimit()},
        lambda sys, values: sys.setrecursionlimit(values["limit"]),
    ),
    "the limit on digits": OptionGroup(
        "sys",
        lambda sys: {"limit": sys.get_int_max_str_digits()},
        lambda sys, values: sys.set_int_max_str_digits(values["limit"]),
    ),
    "the limit on CSV fields": OptionGroup(
        "csv",
        lambda csv: {"limit": csv.field_size_limit()},
        lambda csv, values: csv.field_size_limit(values["limit"]),
        ("csv.field_size_limit",),
    ),
    "which warnings are errors": OptionGroup(
        "warnings",
        lambda warnings: {repr(each): True for each in warnings.filters if each[0] == "error"},
        functions=("warnings.simplefilter", "warnings.filterwarnings"),
    ),
    "the time zone": OptionGroup(
        "time", lambda time: {"zone": (time.tzname, time.timezone)}, functions=("time.tzset",)
    ),
    FOR_CHILDREN: OptionGroup("os", lambda os: dict(_hear_putenv()), functions=("os.putenv", "os.unsetenv")),
    "DuckDB's default connection": OptionGroup(
        "duckdb",
        lambda duckdb: {"contents": held_by(duckdb.default_connection())},
        functions=tuple(f"duckdb.{name}" for name in ("sql", "query", "execute", "executemany", "register")),
    ),
}
