"""Runs programs inside the test's own process, which is far quicker than starting one."""

import contextlib
import io
import os
import sys
import time
from subprocess import CompletedProcess
from unittest import mock

from pyplyne.cli import main


def command(*arguments, cwd, env=None):
    """As the `pyplyne` command would."""
    out, err, status = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.TextIOWrapper(io.BytesIO(), "utf-8"), 0
    with (
        contextlib.ExitStack() as afterwards,
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "argv", ["pyplyne", *map(str, arguments)]),
        mock.patch("pyplyne.observation.allow_kernel"),  # its filter would stay on all later tests
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        time.tzset()
        afterwards.callback(time.tzset)
        try:
            main()
        except SystemExit as exit:
            status = exit.code or 0
    return CompletedProcess(arguments, status, *(stream.detach().getvalue().decode() for stream in (out, err)))
