"""Tells a file's format from its first bytes, for when it was given to the wrong reader."""

from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import InputFile

_FORMATS = {
    b"PAR1\x15": ("a Parquet file", "read_parquet"),
    b"ARROW1\0": ("an Arrow IPC file", "read_ipc"),
    b"PK\x03\x04": ("an Excel workbook or a zip archive", "read_excel"),
    b"\xd0\xcf\x11\xe0": ("an Excel workbook", "read_excel"),
    b"SQLite format 3": ("a SQLite database", "read_database"),
    b"%PDF-": ("a PDF document", None),
    b"\xfd7zXZ\0": ("an xz archive", None),
}


def refuse_other_format(found: InputFile, verb: str) -> None:
    with open(found.path, "rb") as file:
        start = file.read(16)
    if not start and verb != "read_jsonl":
        raise bad_file(found.name, "the file is empty")
    for magic, (description, reader) in _FORMATS.items():
        if start.startswith(magic) and reader != verb:
            raise bad_file(found.name, f"it is {description}, which {verb} can't read", reader and f"try {reader}")
