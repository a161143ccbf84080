"""Runs a program with `pyplyne run` and as compiled Python, each in its own copy of a folder."""

import contextlib
import io
import os
import runpy
import shutil
import sys
import traceback
import zipfile
from unittest import mock

from pyplyne.runner import imports
from tests.inprocess import command


def run_script(script, *arguments, cwd, env=None):
    """As `python script` would, with `cwd` on PYTHONPATH. Gives its traceback, if any, and what it printed."""
    out, before, failure = io.StringIO(), set(sys.modules), None
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "argv", [str(script), *arguments]),
        mock.patch.object(sys, "path", [str(script.parent), *sys.path, str(cwd)]),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        sys.path_importer_cache.clear()
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as exit:
            failure = f"exit {exit.code}" if exit.code else None
        except Exception:
            failure = traceback.format_exc()
        for name in set(sys.modules) - before:
            spec = getattr(sys.modules[name], "__spec__", None)
            if spec and (spec.origin or str(script.parent)).startswith((str(cwd), str(script.parent))):
                del sys.modules[name]
    return failure, out.getvalue()


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and not {".pyplyne", "__pycache__"} & {*path.parts})
    return {
        str(path.relative_to(folder)): _contents(path)
        for path in paths
        if "_delta_log" not in str(path) and not _in_delta(path)
    }


def _in_delta(path):
    """Delta names its files at random."""
    return any((folder / "_delta_log").is_dir() for folder in path.parents[:4])


def _contents(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as book:  # a workbook holds the time at which it was made
        return {name: book.read(name) for name in book.namelist() if name != "docProps/core.xml"}


def compare(folder, name="p.ply", *, targets=(), params=(), env=None, runs=1):
    """Asserts that both ways fail, or that they print and write the same. Gives the Python and what it printed."""
    twin, script = folder.with_name(f"{folder.name}-twin"), folder.with_name(f"{folder.name}-build") / "main.py"
    shutil.rmtree(twin, ignore_errors=True)
    shutil.rmtree(script.parent, ignore_errors=True)
    shutil.copytree(folder, twin)
    selection = [word for target in targets for word in ("-t", target)]
    compiled = command("compile", name, "-o", script, *selection, cwd=twin)
    python, printed = script.read_text() if script.exists() else None, None
    for _ in range(runs):
        done = command("run", name, "--no-cache", *selection, *(f"-p{each}" for each in params), cwd=folder, env=env)
        if compiled.returncode:
            assert (compiled.returncode, done.returncode) == (2, 2), compiled.stderr
            break
        with imports.beside(str(twin)):  # forgets the modules that the run has imported
            pass
        failure, printed = run_script(script, *(f"--{each}" for each in params), cwd=twin, env=env)
        assert bool(failure) == bool(done.returncode), f"{python}\n{failure}\n{done.stderr}"
        if not failure:
            assert printed == done.stdout, python
            assert files_in(twin) == files_in(folder), python
        printed = None if failure else printed
    return python, printed
