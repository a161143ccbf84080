"""`run --pdb`: Python's debugger, where a run failed."""

import pdb
import sys
from collections.abc import Collection
from types import TracebackType

from pyplyne.cache.digests import is_installed


def post_mortem(error: BaseException, programs: Collection[str]) -> bool:
    """Shows the frames from the first .ply line to the last of the user's own. False if there are none."""
    entries: list[TracebackType] = []
    entry = error.__traceback__
    while entry:
        if entries or entry.tb_frame.f_code.co_filename in programs:
            entries.append(entry)
        entry = entry.tb_next
    while entries and not _is_users(entries[-1], programs):
        entries.pop()
    shown = None
    for entry in reversed(entries):
        shown = TracebackType(shown, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    if shown:
        pdb.post_mortem(shown)
    return shown is not None


def _is_users(entry: TracebackType, programs: Collection[str]) -> bool:
    file, module = entry.tb_frame.f_code.co_filename, entry.tb_frame.f_globals.get("__name__", "")
    is_library = module.partition(".")[0] in (*sys.stdlib_module_names, "pyplyne") or is_installed(file)
    return file in programs or not is_library
