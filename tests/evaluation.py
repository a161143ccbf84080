"""Runs snippets in this process, top to bottom."""

import polars as pl

from pyplyne import compile_ast, parse_source, runtime_globals
from pyplyne.diagnostics import hint_of


def execute(source, **variables):
    """The program's names afterwards."""
    shapes = {name: "df " * isinstance(value, pl.DataFrame) for name, value in variables.items()}
    prelude = "".join(f"{name} = {shape}given[{name!r}]\n" for name, shape in shapes.items())
    names = runtime_globals() | {"given": variables}
    exec(compile(compile_ast(parse_source(prelude + source)), "<test>", "exec"), names)
    return names


def table(steps, t, **variables):
    """What the verbs make of `t`."""
    return execute(f"result = df t |> {steps}", t=t, **variables)["result"]


def columns(steps, t, **variables):
    return table(steps, t, **variables).to_dict(as_series=False)


def values(expression, dtype=None, **given):
    """The expression's value in each row of a table with the given columns."""
    t = given if dtype is None else pl.DataFrame(given, schema=dict.fromkeys(given, dtype))
    return table(f"select(answer = {expression})", t)["answer"].to_list()


def complaint(steps, t, **variables):
    """The error that the verbs must raise, with its hint."""
    try:
        result = table(steps, t, **variables)
    except Exception as error:
        return f"{type(error).__name__}: {error}\n{hint_of(error)}"
    raise AssertionError(f"expected an error, got {result}")


def assert_as_python(expressions, rows, fails=(), **variables):
    """Each expression gives in a table what Python gives for each row, and null where Python raises one of `fails`."""
    arguments = ", ".join(f"y{position} = {expression}" for position, expression in enumerate(expressions))
    result = table(f"select({arguments})", rows, **variables)
    differences = []
    for expression, column in zip(expressions, result, strict=True):
        code = compile(expression, "<python>", "eval")
        for row, found in zip(rows, column.to_list(), strict=True):
            try:
                wanted = eval(code, variables | row)
            except fails:
                wanted = None
            wanted = list(wanted) if isinstance(wanted, tuple) else wanted
            same = found == wanted or (found != found and wanted != wanted)
            if not same or type(found) is not type(wanted):
                differences.append(f"{expression} with {row}: {found!r}, not {wanted!r}")
    assert not differences, "\n".join(differences[:40])
