"""`pyplyne test`."""

import sys
from contextlib import chdir
from typing import Annotated

import typer

from pyplyne.cli.options import Directory, change_directory
from pyplyne.cli.reporting import show_refusal
from pyplyne.diagnostics import CompileError, UsageError, with_hint
from pyplyne.secrets import redact


def command(
    path: Annotated[str, typer.Argument(help="A project, a folder of tests or one file.")] = ".",
    keyword: Annotated[
        str, typer.Option("-k", metavar="TEXT", help="Only tests with this in their name or file.")
    ] = "",
    directory: Directory = None,
) -> None:
    """Run the unit tests in tests/**/*.toml. Nothing is written."""
    from pyplyne.testing.files import find_files

    change_directory(directory)
    root, files = find_files(path)
    with chdir(root):
        raise typer.Exit(_run(files, keyword))


def _run(files: list[str], keyword: str) -> int:
    from pyplyne.testing.files import read_tests
    from pyplyne.testing.showing import indented
    from pyplyne.testing.unit_tests import UnitTester

    tester, passed, failed, mistakes = UnitTester(), 0, 0, 0
    for file in files:
        try:
            tests = read_tests(file)
        except (CompileError, UsageError) as mistake:
            show_refusal(mistake)
            tests, mistakes = [], mistakes + 1
        for test in (
            test for test in tests if any(keyword.casefold() in text.casefold() for text in (test.name, file))
        ):
            try:
                lines = tester.run(test)
            except CompileError as mistake:
                show_refusal(mistake)
                mistakes += 1
                continue
            passed, failed = passed + (not lines), failed + bool(lines)
            title = f"{'FAILED' if lines else 'ok':6} {file}:{test.section.first}: {test.name}"
            print(redact("\n".join([title, *indented(lines)])), flush=True)
    if not (passed or failed or mistakes):
        error = UsageError(f"no test matches {keyword!r}" if keyword and files else "there are no tests")
        raise with_hint(error, None if files else "they are [[test]] tables in tests/**/*.toml")
    sys.stderr.flush()
    print(f"{passed} passed, {failed} failed" + f", {mistakes} with a mistake" * bool(mistakes))
    return 2 if mistakes else 1 if failed else 0
