"""A misspelt parameter must not pass for a program's default."""

from collections.abc import Iterable

from pyplyne.compiler.program import Program
from pyplyne.dag.extract import extract
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint


def refuse_unknown(names: Iterable[str], programs: list[Program]) -> None:
    if any(mistake.phase == "parse" for program in programs for mistake in program.diagnostics):
        return  # running it reports the real cause
    declared = [node.binds[0] for program in programs for node in extract(program) if node.kind == "param"]
    for name in names:
        if name not in declared:
            hint = did_you_mean(name, declared) or f"the parameters are: {', '.join(declared) or 'none'}"
            raise with_hint(UsageError(f"there is no parameter {name!r}"), hint)
