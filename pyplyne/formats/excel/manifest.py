"""A sheet has no types, blank last rows or empty text, so `write_excel` notes them in a part of its own.

Spreadsheets ignore the part, and leave it out when they save. It holds only while the cells are as we wrote them.
"""

import json
from base64 import b64decode, b64encode
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring, tostring
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import polars as pl

_PART, _VERSION = "pyplyne/table.xml", "1"


class Manifest(NamedTuple):
    schema: pl.Schema
    header_line: int
    height: int
    empty_texts: dict[str, list[int]]  # by column, the rows from 0


def _checksums(archive: ZipFile) -> str:
    return " ".join(str(entry.CRC) for entry in archive.infolist() if entry.filename.startswith("xl/"))


def add_manifest(archive: ZipFile, manifest: Manifest) -> None:
    schema = b64encode(pl.DataFrame(schema=manifest.schema).write_ipc(None).getvalue()).decode()
    element = Element("table", version=_VERSION, checksums=_checksums(archive), schema=schema)
    element.text = json.dumps(manifest[1:])
    archive.writestr(ZipInfo(_PART), tostring(element), ZIP_DEFLATED)


def read_manifest(archive: ZipFile) -> Manifest | None:
    if _PART not in archive.namelist():
        return None
    element = fromstring(archive.read(_PART))
    if (element.get("version"), element.get("checksums")) != (_VERSION, _checksums(archive)):
        return None
    return Manifest(pl.read_ipc(b64decode(element.attrib["schema"])).schema, *json.loads(element.text or ""))
