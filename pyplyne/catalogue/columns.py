"""Which column a name means, and what is said when it means none. The runtime and the static checker share these."""

from collections.abc import Collection, Iterable

from pyplyne.catalogue.synonyms import instead_of
from pyplyne.diagnostics import did_you_mean, with_hint

SHOWN_COLUMNS = 20
COUNT, SUBTOTAL = "n", "subtotal"  # the columns that `count` and `group_by(subtotals=True)` add
DESCRIPTION = {
    **{"column": "str", "type": "str", "count": "int", "nulls": "int", "distinct": "int"},
    **{"mean": "float", "std": "float", "min": "str", "median": "float", "max": "str"},
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def spelling_of(name: str, columns: Collection[str]) -> str | None:
    """The column of exactly this name, else the only one that differs in case."""
    if name in columns:
        return name
    alike = [known for known in columns if known.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def unknown(name: str, columns: Collection[str], where: str = "", kind: type[NameError] = NameError) -> NameError:
    listed = ", ".join(list(columns)[:SHOWN_COLUMNS]) + (", ..." if len(columns) > SHOWN_COLUMNS else "")
    hint = instead_of(name, called=False) or did_you_mean(name, columns)
    hint = hint or (f"the columns are {listed}" if columns else "the table has no columns")
    return with_hint(kind(f"there is no column `{name}`{where}"), hint)


def swapped_keys(left: str, right: str, kind: type[NameError] = NameError) -> NameError:
    error = kind(f"there is no column `{left}` in the left table")
    return with_hint(error, f"the piped table goes on the left: on = {right} == {left}")


def facing_left(a: str, symbol: str, b: str, left: Collection[str], right: Collection[str]) -> tuple[str, str, str]:
    """A join's inequality with the left table's column first. It is taken as written wherever that makes sense."""
    as_written = spelling_of(a, left) and spelling_of(b, right)
    if as_written or not (spelling_of(a, right) and spelling_of(b, left)):
        return a, symbol, b
    return b, MIRRORED[symbol], a


def also_a_variable(name: str) -> NameError:
    error = NameError(f"`{name}` is both a column and a variable")
    return with_hint(error, f"write `{name}` in backticks for the column, or @{name} for the variable")


def overwritten(name: str) -> NameError:
    error = NameError(f"`{name}` is read after an earlier argument overwrote it")
    return with_hint(error, "read it first for the old value, or in a second mutate(...) for the new one")


def not_aggregated(name: str) -> TypeError:
    error = TypeError(f"`{name}` isn't aggregated, so it has many values in each group")
    return with_hint(error, f"wrap it, as in sum({name}) or first({name}), or add it to group_by")


def text_for_column(function: str, text: str) -> TypeError:
    error = TypeError(f"{function} was given the text {text!r}, not a column")
    if text == "*":
        return with_hint(error, "count() counts rows")
    return with_hint(
        error, f"name a column bare or in backticks: {function}(`{text}`); for a name in a variable, col(c)"
    )


def text_compared(text: str) -> TypeError:
    error = TypeError(f"this tests the text {text!r}, not the column of that name")
    return with_hint(error, f"name a column bare or in backticks: `{text}`; for a name in a variable, col(c)")


def text_for_values(name: str) -> TypeError:
    error = TypeError(f"this would replace the values of `{name}` with the column's name")
    return with_hint(error, "a name in a variable is text; for the column, write col(c)")


def no_callback() -> TypeError:
    error = TypeError("across needs a function to apply to each column")
    return with_hint(error, "write _ for the column, as in across(numeric(), _ * 2)")


def not_a_name(selector: str) -> TypeError:
    error = TypeError(f"{selector} takes parts of columns' names, as text")
    return with_hint(error, f'to test the values of a column, write x.{selector.replace("_", "")}("a")')


def filled_in(template: str, names: Collection[str]) -> list[str]:
    """The names of the results of `across`."""
    if "{}" not in template and len(names) > 1:
        error = TypeError(f"across would give {len(names)} columns named `{template}`")
        raise with_hint(error, 'write {} for each column\'s name, as in names="mean_{}"')
    return [template.replace("{}", name) for name in names]


def not_one_column(count: int) -> TypeError:
    error = TypeError(f"this stands for {'several' if count else 'no'} columns, where one is needed")
    return with_hint(
        error, "calculate with each in across(columns, _ * 2), or join them in any(...), all(...) or sum(...)"
    )


def on_both_sides(names: Iterable[str]) -> ValueError:
    error = ValueError(f"both tables have {', '.join(f'`{name}`' for name in names)}")
    return with_hint(error, 'add suffix="_right" to keep both, or drop or rename one')


def shared_rejects(path: str) -> ValueError:
    error = ValueError(f"the rejected rows would replace what this run has already written to {path}")
    return with_hint(error, "give each check a file of its own, or put all the conditions in one check")


def repeated(name: str, verb: str) -> ValueError:
    return with_hint(ValueError(f"{verb} would give two columns named `{name}`"), "rename or drop one of them")
