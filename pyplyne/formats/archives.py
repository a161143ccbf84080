"""The delimited files in a zip archive, which are unpacked into scratch files."""

import re
import shutil
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from os.path import getsize
from typing import TYPE_CHECKING, NamedTuple

from pyplyne.formats import decoding
from pyplyne.formats.errors import BadFile, bad_file, naming
from pyplyne.formats.inputs import InputFile, of_each_input
from pyplyne.stores.copies import copy_of

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

_STARTS = (b"PK\x03\x04", b"PK\x05\x06")  # a member; the end of an archive that has none
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|(Thumbs\.db|desktop\.ini|_SUCCESS)$)|/$", re.IGNORECASE)
_PACKED = r"(\.(gz|zst|bz2|xz|zip))?$"  # such a member is refused rather than overlooked
_TABLES = re.compile(rf"\.(csv|tsv|tab|psv){_PACKED}", re.IGNORECASE)
_TEXTS = re.compile(rf"^(?!(.*/)?(read.?me|licen[cs]e)\.txt$).*\.(txt|dat){_PACKED}", re.IGNORECASE)
_MOST_NAMED = 12


class ArchiveMembers(NamedTuple):
    inputs: list[InputFile]
    unchosen: dict[str, list[InputFile]]  # by archive, several members that nobody said are one table
    warnings: list[str]


def unpack(inputs: list[InputFile], member: object) -> ArchiveMembers:
    """With each archive's members in its place. `member` is a name, a pattern, a list of those, or None."""
    unpacked = ArchiveMembers([], {}, [])
    patterns = None if member is None else list(map(str, member if isinstance(member, list | tuple) else [member]))
    for found, is_archive in zip(inputs, of_each_input(inputs, "is an archive", _is_archive), strict=True):
        if is_archive:
            with naming("read", found.name):
                _unpack_archive(found, patterns, unpacked)
        elif patterns is not None:
            raise bad_file(found.name, "it is no zip archive, so member= has nothing to choose from")
        else:
            unpacked.inputs.append(found)
    return unpacked


def _is_archive(found: InputFile) -> bool:
    with open(found.path, "rb", buffering=0) as file:
        return file.read(4) in _STARTS


def _unpack_archive(found: InputFile, patterns: list[str] | None, unpacked: ArchiveMembers) -> None:
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(found.path) as archive:
            if not _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                raise bad_file(found.name, "it is a workbook, which read_csv can't read", "try read_excel")
            entries = sorted((each for each in archive.infolist() if not _CLUTTER.search(_name(each))), key=_name)
            chosen = _likely(found, entries) if patterns is None else _matching(found, entries, patterns)
            # No more is ever unpacked than a member declares.
            decoding.check_expansion(sum(entry.file_size for entry in chosen), getsize(found.path))
            members = [_extracted(found, archive, entry) for entry in chosen]
    except (BadZipFile, EOFError):
        raise bad_file(found.name, "the archive is cut off or damaged") from None
    unpacked.inputs.extend(members)
    if patterns is None and len(members) > 1:
        unpacked.unchosen[found.name] = members
    if patterns is None and (others := [each for each in _named_like(_TEXTS, entries) if each not in chosen]):
        unpacked.warnings.append(f"{found.name}: left out {_listed(map(_name, others))}; member= chooses")


def _name(entry: "ZipInfo") -> str:
    return entry.filename.replace("\\", "/").removeprefix("./")


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED))


def _named_like(kind: re.Pattern[str], entries: list["ZipInfo"]) -> list["ZipInfo"]:
    return [each for each in entries if kind.search(_name(each))]


def _likely(found: InputFile, entries: list["ZipInfo"]) -> list["ZipInfo"]:
    if chosen := _named_like(_TABLES, entries) or _named_like(_TEXTS, entries) or entries * (len(entries) == 1):
        return chosen
    raise _no_member(found, "that is named like a table", entries)


def _matching(found: InputFile, entries: list["ZipInfo"], patterns: list[str]) -> list["ZipInfo"]:
    """A pattern may leave out the folders. A member's own name is never a pattern."""
    chosen: list[ZipInfo] = []
    for pattern in patterns or [""]:
        matches = [each for each in entries if _name(each) == pattern] or [
            each for each in entries if any(fnmatchcase(_name(each), start + pattern) for start in ("", "*/"))
        ]
        if not matches:
            raise _no_member(found, pattern, entries)
        chosen += matches
    return list(dict.fromkeys(chosen))


def _no_member(found: InputFile, wanted: str, entries: list["ZipInfo"]) -> BadFile:
    hint = f"member= chooses among {_listed(map(_name, entries))}" if entries else None
    return bad_file(found.name, f"the archive has no member {wanted}", hint)


def _extracted(found: InputFile, archive: "ZipFile", entry: "ZipInfo") -> InputFile:
    name = f"{found.name}/{_name(entry)}"
    if entry.flag_bits & 1:
        raise bad_file(name, "it is protected by a password", "unpack the archive first")
    return InputFile(
        name, copy_of(found.path, f"member at {entry.header_offset}", partial(_write, name, archive, entry)), False
    )


def _write(name: str, archive: "ZipFile", entry: "ZipInfo", path: str) -> None:
    """Only with deflate, and only in one layer, can what a member expands to be kept within the limit."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED

    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise bad_file(name, "it is packed by a method other than deflate", "unpack the archive first")
    with archive.open(entry) as member, open(path, "wb") as copy:
        if (start := member.read(4)).startswith((decoding.GZIP_START, decoding.ZSTD_START, *_STARTS)):
            raise bad_file(name, "it is compressed itself", "unpack the archive first")
        copy.write(start)
        shutil.copyfileobj(member, copy, 1 << 20)


def different_tables(archive: str, members: list[InputFile]) -> BadFile:
    names = _listed(member.name.removeprefix(f"{archive}/") for member in members)
    hint = f'member= chooses among {names}; a pattern such as member="*.csv" reads several as one'
    return bad_file(archive, "its members have different columns", hint)
