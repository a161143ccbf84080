"""From a file's bytes, compressed or not and in any encoding, to text."""

import codecs
import io
import re
import shutil
from typing import IO

from pyplyne.formats.errors import BadFile, bad_file
from pyplyne.formats.inputs import InputFile
from pyplyne.stores.copies import copy_of

UTF8 = "utf-8"
LIKE_CP1252 = {"cp1250", "cp1254", "cp1257", "cp1258", "iso8859-2", "iso8859-4", "iso8859-13"}  # so, easily mistaken
_CHUNK = 1 << 20
_DECLARED = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: UTF8,
}
_HINT = 'name its encoding, as in encoding="cp1252" or "utf-16-le"'


def open_bytes(path: str) -> IO[bytes]:
    file = open(path, "rb")  # noqa: SIM115 (the caller closes it)
    start = file.peek(4)[:4]
    if not start.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        return file
    file.close()
    if start.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open(path)  # type: ignore[return-value]
    try:
        from compression import zstd
    except ImportError:  # before Python 3.14
        from backports import zstd
    stream: IO[bytes] = zstd.open(path)
    return stream


def open_text(path: str, encoding: str) -> IO[str]:
    """Lines keep their own ends."""
    return io.TextIOWrapper(open_bytes(path), *_codec(encoding), newline="")


def _codec(encoding: str) -> tuple[str, str]:
    name = encoding.removesuffix("-lossy")
    return "utf-8-sig" if name == UTF8 else name, "strict" if name == encoding else "replace"


def given_encoding(name: str) -> str:
    """The usual name for an encoding. As in Polars, `-lossy` after it replaces the bytes that don't fit."""
    bare = name.removesuffix("-lossy")
    return codecs.lookup(bare).name.replace("utf-8-sig", UTF8) + name[len(bare) :]


def encoding_of(data: bytes) -> str:
    """Going by some of a file's bytes, which may end in the middle of a character."""
    for mark, encoding in _DECLARED.items():
        if data.startswith(mark):
            return encoding
    try:
        codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError as error:
        # After whole lines of UTF-8, a stray byte is damage rather than another encoding.
        if data[: data.rfind(b"\n", 0, error.start) + 1].isascii():
            from chardetng_py import detect

            return codecs.lookup(detect(data[: data.rfind(b"\n", error.start) + 1 or None])).name
    return UTF8


def encoding_of_file(path: str) -> str:
    """Going by the first stretch of the file that isn't ASCII."""
    with open_bytes(path) as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            if not chunk.isascii():
                return encoding_of(chunk + file.read(_CHUNK))
    return UTF8


def decode(found: InputFile, data: bytes, encoding: str, whole: bool) -> str:
    name, errors = _codec(encoding)
    try:
        text = codecs.getincrementaldecoder(name)(errors).decode(data, whole)
    except UnicodeError:
        raise undecodable(found, encoding) from None
    if len(re.findall("[\0-\x08\x0e-\x1a]", text[:1000])) > 2 + len(text[:1000]) // 50:
        raise bad_file(
            found.name, "it is full of control characters, so it is binary or UTF-16 without its mark", _HINT
        )
    return text


def undecodable(found: InputFile, encoding: str) -> BadFile:
    with open_text(found.path, f"{encoding}-lossy") as file:
        line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), None)
    return bad_file(found.name, f"the text isn't valid {encoding}: it is damaged, or mixes encodings", _HINT, line)


def as_utf8(found: InputFile, encoding: str) -> str:
    """The path of the file, or of a copy, that Polars can read."""

    def write(path: str) -> None:
        try:
            with open_text(found.path, encoding) as source, open(path, "w", encoding=UTF8, newline="") as copy:
                shutil.copyfileobj(source, copy, _CHUNK // 16)
        except UnicodeError:
            raise undecodable(found, encoding) from None

    return found.path if encoding == UTF8 else copy_of(found.path, encoding, write)
