"""Another version of a pipeline: a path, or the project's code at a git revision."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.project import CONFIG, root_of

_CODE = (".ply", ".py")
_NOT_LINKED = (".git", ".pyplyne", "__pycache__")
_LINK_MODE = "120000"


class Version(NamedTuple):
    path: str
    folder: str = ""  # of a revision's files
    revision: str = ""

    def shown(self, text: str) -> str:
        """With `REVISION:` in place of the temporary folder."""
        return text.replace(os.path.join(self.folder, ""), f"{self.revision}:") if self.folder else text


@contextmanager
def other_version(file: str, against: str) -> Iterator[Version]:
    root = os.path.realpath(root_of(file))
    inside = os.path.relpath(os.path.realpath(file), root)
    paths = [against, os.path.normpath(os.path.join(against, inside)), os.path.join(against, file)]
    if os.path.isfile(os.path.join(against, CONFIG)):  # a whole project, of which `file` may be one folder
        paths.append(paths.pop(0))
    for path in paths:
        if os.path.isdir(path) if os.path.isdir(file) else os.path.isfile(path):
            yield Version(path)
            return
    with tempfile.TemporaryDirectory(prefix="pyplyne-") as temporary:
        folder = os.path.realpath(temporary)
        written = _export(root, against, folder)
        if not os.path.lexists(path := os.path.normpath(os.path.join(folder, inside))):
            raise UsageError(f"there is no {file} in {against}")
        _link_data(root, folder, written)
        yield Version(path, folder, against)


def _git(root: str, *arguments: str, input: bytes | None = None) -> bytes:
    try:
        done = subprocess.run(["git", "-C", root, *arguments], input=input, capture_output=True, check=False)
    except FileNotFoundError:
        raise ValueError("git isn't installed") from None
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: "))
    return done.stdout


def _export(root: str, revision: str, folder: str) -> set[Path]:
    """Writes the code under `root` as it was. It asks git only to read, so the index and work tree stay as they are."""
    try:
        tree = (
            _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
        )
        listed = (os.fsdecode(entry).partition("\t") for entry in _git(root, "ls-tree", "-r", "-z", tree).split(b"\0"))
        code = [(name, *about.split()) for about, _, name in listed if _is_code(name) and " blob " in about]
        blobs = _git(root, "cat-file", "--batch", input="".join(f"{entry[3]}\n" for entry in code).encode())
    except ValueError as error:
        refusal = UsageError(f"{revision} is neither a version of this pipeline nor a git revision")
        raise with_hint(refusal, str(error) or "name a file, or a revision such as HEAD or main") from None
    written, start, links = set(), 0, []
    for name, mode, _, _ in code:
        end = blobs.index(b"\n", start) + 1
        size = int(blobs[start:end].split()[2])
        data, start, path = blobs[end : end + size], end + size + 1, Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == _LINK_MODE:
            links.append((path, os.fsdecode(data)))
        else:
            path.write_bytes(data)
        written.add(path)
    for path, target in links:
        path.symlink_to(target)
    return written


def _is_code(name: str) -> bool:
    return (name.endswith(_CODE) or os.path.basename(name) == CONFIG) and os.pardir not in name.split("/")


def _link_data(root: str, folder: str, written: set[Path]) -> None:
    """Python that looks beside its own file finds today's data there, and any module that git doesn't track."""
    tracked = {Path(folder, os.fsdecode(name)) for name in _git(root, "ls-files", "-z").split(b"\0")}
    for copy in {Path(folder), *(above for path in written for above in path.parents if above.is_relative_to(folder))}:
        with suppress(FileNotFoundError, NotADirectoryError):
            for entry in os.scandir(Path(root, copy.relative_to(folder))):
                path = copy / entry.name
                is_newer_code = entry.name.endswith(".ply") or (_is_code(entry.name) and path in tracked)
                is_rival = path.suffix == ".py" and path.with_suffix(".ply") in written
                if not (os.path.lexists(path) or entry.name in _NOT_LINKED or is_newer_code or is_rival):
                    path.symlink_to(entry.path, entry.is_dir())
