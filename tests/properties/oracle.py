"""Holds each run of a history to plain execution: top to bottom, with no planner, no cache and no lowered size."""

import ast
import io
import os
import re
import shutil
import sys
import tempfile
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import polars as pl

from pyplyne import compile_ast, parse_source, runtime_globals
from pyplyne.diagnostics import CompileError
from pyplyne.runner import imports
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.run import run
from pyplyne.source import Source
from tests.properties import inputs, shortcuts
from tests.properties.programs import NAMES, mended, program


class Effects(NamedTuple):
    printed: str
    calls: tuple  # of the helpers
    files: dict


class Outcome(NamedTuple):
    error: BaseException | None  # the first
    effects: Effects  # up to that error
    values: dict
    steps: tuple = ()  # of plain execution: the effects before each statement, and after the last
    earlier: tuple = ()  # with their names: what its final tables held before Python changed them in place


def _comparable(value):
    return repr((value.schema, value.rows()) if isinstance(value, pl.DataFrame) else value)


def _effects(printed):
    files = {}
    for path in (
        *(path for folder in (".", "in", "parts") for path in Path(folder).glob("*")),
        *Path("out").rglob("*"),
    ):
        if path.is_file() and path.suffix not in (".py", ".ply"):
            data = path.read_bytes()
            if path.suffix == ".parquet" and data not in _parquet:
                _parquet[data] = _comparable(pl.read_parquet(data))
            files[str(path)] = _parquet.get(data) or data.decode()
    return Effects(printed.getvalue(), tuple(getattr(sys.modules.get("helper"), "CALLS", ())), files)


_parquet = {}


@contextmanager
def _as_a_new_process(folder):
    sys.modules.pop("helper", None)
    with (
        chdir(folder),
        mock.patch.dict(os.environ),
        redirect_stderr(io.StringIO()),
        redirect_stdout(io.StringIO()) as printed,
    ):
        yield printed


def _module(name):
    path = Path(f"{name}.ply")
    return Source(path.read_text(), str(path)) if path.exists() else None


def run_plainly(original, source, params, keep_going):
    """To keep going, what a failed statement binds or checks is taken away, so that its readers fail too."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(original, folder, ignore=shutil.ignore_patterns(".pyplyne"), dirs_exist_ok=True)
        with _as_a_new_process(folder) as printed, imports.beside(folder):
            variables, error, steps = runtime_globals(params), None, [_effects(printed)]
            tables = []
            for statement in compile_ast(parse_source(source, "p.ply"), loader=_module).body:
                try:
                    exec(compile(ast.Module([statement], []), "p.ply", "exec"), variables)
                except Exception as failure:
                    error = error or failure
                    if not keep_going:
                        break
                    for target in getattr(statement, "targets", ()):
                        variables.pop(getattr(target, "id", None), None)
                    if checked := re.match(r"__ply__.auto\(__ply__.check\(([\w.]+),", ast.unparse(statement)):
                        variables.pop(checked[1], None)
                finally:
                    steps.append(_effects(printed))
                    held = [(name, variables.get(name)) for name in NAMES if keep_going]
                    tables += [(name, t, _comparable(t)) for name, t in held if isinstance(t, pl.DataFrame)]
            values = {name: _comparable(variables[name]) for name in NAMES if name in variables}
            earlier = tuple((name, rows) for name, table, rows in tables if table is variables.get(name))
            return Outcome(error, steps[-1], values, tuple(steps), earlier)


def run_planned(folder, params, options, taken):
    with _as_a_new_process(folder) as printed:
        try:
            record = run(loaded := load("p.ply", params), options)
        except CompileError as refusal:
            return Outcome(refusal, _effects(printed), {})
        taken.update(shortcuts.in_record(record, loaded.graph))
        values = {name: _comparable(value) for name, value in record.values.items() if name in NAMES}
        return Outcome(record.failures[0][0] if record.failures else None, _effects(printed), values)


def _hold_whole(found, plain):
    assert bool(found.error) == bool(plain.error), f"planned: {found.error!r}, plain: {plain.error!r}"
    if isinstance(found.error, CompileError):  # a mistake is caught before anything runs
        assert found.effects == plain.steps[0]
        return
    assert type(found.error) is type(plain.error), f"planned: {found.error!r}, plain: {plain.error!r}"
    assert found.effects == plain.effects
    if not found.error:
        assert found.values == {name: plain.values[name] for name in found.values}


def _hold_targets(found, plain, targets):
    """A failure that the targets don't rest on may or may not be met, nor a later call that is given their table."""
    assert plain.error or not found.error, f"planned: {found.error!r}"
    if not found.error:
        for name in targets:
            assert found.values[name] == plain.values.get(name) or (name, found.values[name]) in plain.earlier, name
        for name, contents in found.effects.files.items():
            assert any(step.files.get(name) == contents for step in plain.steps), name


def _hold_late_failure(found, plain):
    """A bad cell may be met only when it is used. What was done until then is what plain execution does."""

    def stopped_between(before, after):
        files = found.effects.files
        return found.effects.printed == before.printed and all(
            files.get(name) in (before.files.get(name), after.files.get(name)) for name in {*files, *after.files}
        )

    assert isinstance(found.error, OverflowError | ValueError) or type(found.error) is type(plain.error), found.error
    assert any(map(stopped_between, plain.steps, plain.steps[1:]))


def hold_run(folder, source, change, lowered, taken):
    params, targets = {"limit": change.limit} if "param limit" in source else {}, change.targets
    with tempfile.TemporaryDirectory() as before:
        shutil.copytree(folder, before, ignore=shutil.ignore_patterns(".pyplyne"), dirs_exist_ok=True)
        plain = run_plainly(before, source, params, bool(targets))
        with shortcuts.watched(lowered, taken):
            options = Options(targets, cache=change.cache, from_python=change.from_python)
            found = run_planned(folder, params, options, taken)
        taken.add("failure" if found.error else "success")
        try:
            _hold_targets(found, plain, targets) if targets else _hold_whole(found, plain)
        except AssertionError:
            if not plain.error or source == mended(source, 0):
                raise
            # Bad data in a cell that nothing uses may go unreported. Then any value would do in its place.
            for fill in (1, 400):
                twin = run_plainly(before, mended(source, fill), params, bool(targets))
                if targets:
                    _hold_targets(found, twin, targets)
                else:
                    (_hold_late_failure if found.error else _hold_whole)(found, twin)
            taken.add("unused bad cell")


def _write(path, data):
    """An edit keeps the file's modification time, and often its size."""
    before = path.stat() if path.exists() else None
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _harm_cache(folder, how, position):
    for file in filter(Path.is_file, (folder / ".pyplyne" / "cache").glob("*")):
        data = file.read_bytes()
        cut = position % max(1, len(data))
        file.write_bytes(data[:cut] + (b"\x07" * 300 + data[cut + 300 :] if how == "garble" else b""))
        if how == "delete":
            file.unlink()


def hold(history):
    """Gives the shortcuts that each run took."""
    lines, taken = list(history.lines), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "out").mkdir()
        for name, text in inputs.CODE.items():
            _write(folder / name, text.encode())
        for change in history.runs:
            lines = [change.lines.get(position, line) for position, line in enumerate(lines)]
            source = program(lines, change.targets)
            for name, text in (change.texts | {"p.ply": source}).items():
                _write(folder / name, text.encode())
            for name, contents in change.tables.items():
                if contents:
                    _write(folder / name, inputs.table(name, *contents))
                else:
                    (folder / name).unlink(missing_ok=True)
            if change.harm:
                _harm_cache(folder, *change.harm)
            taken.append(set())
            hold_run(folder, source, change, history.lowered, taken[-1])
    return taken
