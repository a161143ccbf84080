"""Tells a file's format from its first bytes, for when it was given to the wrong reader."""

import re

from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import InputFile

_FORMATS = {
    b"PAR1\x15": ("a Parquet file", "read_parquet"),
    b"ARROW1\0": ("an Arrow IPC file", "read_ipc"),
    b"PK\x03\x04": ("an Excel workbook or a zip archive", "read_excel or read_csv"),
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
        if start.startswith(magic) and verb not in (reader or "").split():
            raise bad_file(found.name, f"it is {description}, which {verb} can't read", reader and f"try {reader}")


def refuse_other_text(found: InputFile, text: str) -> None:
    """For `read_csv`, to which anything would otherwise be a table. `text` is the file's start."""
    if len(re.findall("[\0-\x08\x0e-\x1a]", text[:1000])) > 2 + len(text[:1000]) // 50:
        cause = "it is full of control characters, so it is binary or UTF-16 without its mark"
        raise bad_file(found.name, cause, "if it is text, name its encoding with encoding=")
    if re.match(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', text):
        raise bad_file(found.name, "it holds JSON, which read_csv can't read", "try read_json or read_jsonl")
    if re.match(r"\s*<(?:!doctype|html|\?xml)", text, re.IGNORECASE):
        raise bad_file(found.name, "it holds HTML or XML, which read_csv can't read")
