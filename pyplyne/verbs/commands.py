"""`sh`: runs a command."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from pyplyne import observation
from pyplyne.catalogue.commands import refused_command_text
from pyplyne.dag.command_words import whole_words
from pyplyne.diagnostics import with_hint
from pyplyne.processes.trees import ProcessTree
from pyplyne.secrets import redact, shorten
from pyplyne.verbs.paths import production
from pyplyne.verbs.shell import script_of

_LONGEST_ARGUMENT = 100_000  # bytes. Linux takes 128 KiB.
_LINES_SHOWN, _WIDEST_LINE = 20, 400
_BROKEN_PIPE = 141


class CommandResult(NamedTuple):
    stdout: str
    outputs: list[Path]


class CommandFailed(RuntimeError):
    pass


def sh(command: object, values: Sequence[object] | None = None) -> CommandResult:
    """With `values`, the command is text that was written in place, with `{}` for each."""
    with ExitStack() as stack:
        inherits = []
        if values is None:
            words = _listed(command)
        else:
            given = [list(_words(value)) for value in values]
            script = script_of(str(command), given)
            observation.mention([list(whole_words(str(command), given))])
            shell = _bash(os.environ.get("PATH")), "-o", "pipefail"
            words = [*shell, "-c", script]
            if len(encoded := os.fsencode(script)) > _LONGEST_ARGUMENT:
                with observation.unobserved():
                    file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
                file.write(encoded)
                file.seek(0)
                words, inherits = [*shell, f"/dev/fd/{file.fileno()}"], [file.fileno()]
        printed = _run(words, inherits)
    current = production.get()
    return CommandResult(printed, current.outputs if current else [])


@cache
def _bash(search_path: str | None) -> str:
    with observation.unobserved():
        return os.path.abspath(found) if (found := shutil.which("bash", path=search_path)) else "bash"


def _listed(command: object) -> list[str]:
    if not isinstance(command, list | tuple):
        raise refused_command_text()
    if not (words := list(_words(command))):
        raise ValueError("the command is empty")
    if isinstance(command[0], PurePath):  # a path drops its `./`, and would be searched for
        words[0] = os.path.join(os.curdir, words[0])
    return words


def _words(value: object) -> Iterator[str]:
    if isinstance(value, CommandResult):
        raise with_hint(TypeError("a command's result isn't a word"), "take its .stdout or its .outputs")
    if value is None or callable(value) or isinstance(value, Mapping) or hasattr(value, "columns"):
        kind = "None" if value is None else f"a {type(value).__name__}"
        raise with_hint(TypeError(f"{kind} can't be a word of a command"), "for no word at all, give []")
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        for each in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            yield from _words(each)
        return
    word = os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)
    if "\0" in word:
        raise ValueError("a word of a command can't hold a NUL character")
    is_like_an_option = isinstance(value, os.PathLike) and word.startswith("-")
    yield os.path.join(os.curdir, word) if is_like_an_option else word


def _run(words: list[str], inherits: list[int]) -> str:
    pipe = subprocess.PIPE
    try:
        tree = ProcessTree(words, inherits=inherits, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    except FileNotFoundError:
        hint = "each word is an item of the list" if " " in words[0] else None
        raise with_hint(FileNotFoundError(f"there is no program {words[0]}"), hint) from None
    with tree:
        printed, complaints = tree.communicate()
        if not tree.returncode:
            tree.wait_for_all()
    # Masked while it is whole, as half a secret wouldn't be recognised.
    said = redact(complaints.decode(errors="replace")) if complaints else ""
    if tree.returncode:
        end = [shorten(line, _WIDEST_LINE) for line in said.strip().splitlines()[-_LINES_SHOWN:]]
        error = CommandFailed("\n".join([f"the command {tree.ending()}" + ":" * bool(end), *end]))
        was_cut_off = tree.returncode in (_BROKEN_PIPE, -getattr(signal, "SIGPIPE", 0))
        hint = "a part of the pipe stopped reading early, as head does; to allow that, start with set +o pipefail;"
        raise with_hint(error, hint if was_cut_off else None)
    sys.stderr.write(said)
    return printed.decode(errors="surrogateescape")
