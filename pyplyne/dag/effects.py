"""What Python's own functions and methods can do. Anything not listed can do anything."""

import re

from pyplyne.dag.graph import Effect


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They return a new value that can't be changed, or at least shares nothing with their arguments.
SCALAR_BUILTINS = _words(
    "abs all any ascii bin bool bytes callable chr complex divmod float format hex int isinstance issubclass len oct "
    "ord pow range repr round str type hasattr"
)
ONE_SHOT_BUILTINS = _words("enumerate filter iter map reversed zip")
PURE_BUILTINS = (
    SCALAR_BUILTINS | ONE_SHOT_BUILTINS | _words("bytearray dict frozenset list max min set slice sorted sum tuple")
)
READS_EVERY_VARIABLE = _words("eval exec globals locals vars")
_BUILTINS = {"next": Effect.VOLATILE, "id": Effect.VOLATILE, "hash": Effect.VOLATILE, "print": Effect.PRINTS}

# The first match decides.
_LIBRARY = [
    (r"datetime\..*\b(now|today|utcnow|fromtimestamp)", Effect.VOLATILE),
    (r"polars\.((read|scan)_.*|sql|SQLContext|Config.*|set_.*|show_.*|collect_all.*)", Effect.ANYTHING),
    (r"json\.(load|dump)|operator\.(i[a-z]+|setitem|delitem|call|methodcaller)", Effect.ANYTHING),
    (r"os\.path\.(join|basename|dirname|split|splitext|normpath)|pathlib\.(Pure)?(Posix|Windows)?Path", Effect.NONE),
    (r"decimal\.(?!Decimal\b|ROUND_).*", Effect.ANYTHING),
    (
        r"(base64|calendar|cmath|collections|copy|datetime|decimal|fractions|functools|hashlib|itertools|json|math"
        r"|operator|polars|re|statistics|string|textwrap|unicodedata|urllib\.parse|zoneinfo)(\..*)?",
        Effect.NONE,
    ),
    (
        r"(random|secrets|uuid)\..*|time\.(?!sleep).*|os\.(getenv|getcwd|getpid|environ(\.get)?)|sys\.argv",
        Effect.VOLATILE,
    ),
    (r"(glob|pprint|os\.path)\..*|os\.listdir|time\.sleep|sys\.std(out|err)\.(write|flush)", Effect.PRINTS),
    (r"logging\.(debug|info|warning|error)", Effect.PRINTS),
]

MUTATING_METHODS = _words(
    "add append appendleft clear difference_update discard drop_in_place extend extendleft insert insert_column "
    "intersection_update move_to_end pop popitem popleft remove replace_column reverse rotate scatter send setdefault "
    "sort subtract symmetric_difference_update update __setitem__ __delitem__ __next__ __iadd__"
)
TABLE_MUTATING_METHODS = _words("drop_in_place extend hstack insert_column replace_column vstack __setitem__")
PLAIN_METHODS = frozenset(name for kind in (str, list, dict, set, int, float) for name in dir(kind))
VOLATILE_METHODS = _words("fromtimestamp now sample shuffle today utcnow")


def of_builtin(name: str) -> Effect:
    return Effect.NONE if name in PURE_BUILTINS else _BUILTINS.get(name, Effect.ANYTHING)


def of_library(dotted: str) -> Effect:
    if dotted.startswith("builtins."):
        return of_builtin(dotted.removeprefix("builtins."))
    return next((effect for pattern, effect in _LIBRARY if re.fullmatch(pattern, dotted)), Effect.ANYTHING)


def is_harmless(dotted: str) -> bool:
    return of_library(dotted) is Effect.NONE


def of_method(name: str) -> Effect:
    """For a method of a table, a column or a value of Python's own types."""
    if name.startswith(("write_", "sink_")) or name in ("serialize", "sql"):
        return Effect.ANYTHING
    if name in ("show", "glimpse", "inspect", "show_graph"):
        return Effect.PRINTS
    return Effect.VOLATILE if name in VOLATILE_METHODS else Effect.NONE


def changes_when_read(name: str) -> bool:
    """Of what a function or method of this name gives."""
    return name in ("finditer", "defaultdict", "elements") or name.startswith("iter_")


def takes_callback(name: str) -> bool:
    """Whether a harmless function or method may call its arguments."""
    return bool(
        re.search(r"\b(map|filter|reduce|partial|starmap|accumulate|\w+while|groupby|pipe|sub|defaultdict)", name)
    )
