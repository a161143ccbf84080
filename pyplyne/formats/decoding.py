"""From a file's bytes, compressed or not and in any encoding, to text."""

import codecs
import io
import os
import shutil
from typing import IO, Any, NamedTuple

from pyplyne.formats.errors import BadFile, bad_file
from pyplyne.formats.inputs import InputFile
from pyplyne.stores.copies import copy_of

UTF8 = "utf-8"
# A compressed text may expand to this many bytes, and further by this factor. Real tables reach about 20.
FREE_EXPANSION, MOST_EXPANSION = 256 << 20, 200
GZIP_START, ZSTD_START = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_CHUNK = 1 << 20
_MOST_COPIED_BYTES = 256 << 20  # of compressed files, so that many or huge ones don't fill the temporary folder
_copied_bytes: dict[str, int] = {}
_WESTERN = "cp1252"
_LIKE_WESTERN = {"cp1250", "cp1254", "cp1257", "mac-roman"}  # so, easily mistaken
_CODE_PAGES = (
    *(f"cp125{last}" for last in range(8)),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "euc-jp", "koi8-r", "mac-roman"),
)
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: UTF8,
}


def check_expansion(expanded: int, stored: int) -> None:
    if expanded > FREE_EXPANSION + MOST_EXPANSION * stored:
        raise ValueError(
            f"it expands to over {FREE_EXPANSION >> 20} MB and {MOST_EXPANSION} times its size, the limit; "
            "if that is right, decompress it first"
        )


class _Expansion(io.RawIOBase):
    """The bytes that `expand` makes of a compressed file, up to the limit."""

    def __init__(self, file: IO[bytes], expand: Any) -> None:
        self.file, self.stream = file, expand(file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self.stream.readinto(buffer)
        check_expansion(self.stream.tell(), self.file.tell())
        return count

    def close(self) -> None:
        self.file.close()
        super().close()


def open_bytes(path: str) -> IO[bytes]:
    """A compressed file is expanded, and isn't seekable."""
    file = open(path, "rb")  # noqa: SIM115 (the caller closes it)
    start = file.peek(4)
    if start.startswith(GZIP_START):
        try:
            from isal import igzip  # over twice as quick as zlib
        except ImportError:  # on Windows for ARM
            import gzip as igzip  # type: ignore[no-redef]
        return io.BufferedReader(_Expansion(file, igzip.open), _CHUNK // 16)
    if start.startswith(ZSTD_START):
        try:
            from compression import zstd
        except ImportError:  # before Python 3.14
            from backports import zstd
        return io.BufferedReader(_Expansion(file, zstd.open), _CHUNK // 16)
    return file


def expanded(path: str) -> str:
    """The file, or an expanded copy if it is compressed and worth one. Each pass would otherwise expand it again."""

    def write(copy_path: str) -> None:
        with open_bytes(path) as source, open(copy_path, "wb") as copy:
            shutil.copyfileobj(source, copy, _CHUNK // 4)

    if path not in _copied_bytes:
        size = os.path.getsize(path)
        if not (_CHUNK <= size <= _MOST_COPIED_BYTES - sum(_copied_bytes.values()) and is_compressed(path)):
            return path
        _copied_bytes[path] = size
    return copy_of(path, "expanded", write)


def is_compressed(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4).startswith((GZIP_START, ZSTD_START))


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


class EncodingGuess(NamedTuple):
    name: str
    rival: str | None = None  # a like code page that gives other text

    def warning(self) -> str:
        return f'read as {self.name}, a guess; encoding="{self.rival}" or another settles it'


def encoding_of_file(path: str) -> EncodingGuess:
    """Going by the first lines that aren't ASCII."""
    with open_bytes(path) as file:
        while (chunk := file.read(_CHUNK) + file.readline(_CHUNK)) and chunk.isascii():
            pass
    if marked := next((encoding for mark, encoding in _MARKS.items() if chunk.startswith(mark)), None):
        return EncodingGuess(marked)
    lines = [line for line in chunk.splitlines(keepends=True) if not line.isascii()][:200]
    try:
        codecs.utf_8_decode(b"".join(lines[:1]))
    except UnicodeDecodeError:
        return _code_page(b"".join(lines))
    return EncodingGuess(UTF8)


def _code_page(sample: bytes) -> EncodingGuess:
    """The library takes all code pages to be equally common, and so reads £5 as Thai. The Western one gets a lead."""
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {codecs.lookup(each["encoding"] or _WESTERN).name: each["confidence"] for each in guesses}
    best = max(scores, key=scores.__getitem__)
    is_open = best in _LIKE_WESTERN and sample.decode(best, "replace") != sample.decode(_WESTERN, "replace")
    if scores[best] > 2 * scores.get(_WESTERN, 0) + 0.005:
        return EncodingGuess(best, _WESTERN if is_open else None)
    return EncodingGuess(_WESTERN, best if is_open else None)


def decode(found: InputFile, data: bytes, encoding: str, whole: bool) -> str:
    name, errors = _codec(encoding)
    try:
        return codecs.getincrementaldecoder(name)(errors).decode(data, whole)
    except UnicodeError:
        raise undecodable(found, encoding) from None


def undecodable(found: InputFile, encoding: str) -> BadFile:
    with open_text(found.path, f"{encoding}-lossy") as file:
        line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), None)
    cause = f"the text isn't valid {encoding}: it is damaged, or mixes encodings"
    return bad_file(found.name, cause, "mend the line, or name the file's true encoding with encoding=", line)


def as_utf8(found: InputFile, encoding: str) -> str:
    """The path of the file, or of a copy, that Polars can read."""

    def write(path: str) -> None:
        try:
            with open_text(plain, encoding) as source, open(path, "w", encoding=UTF8, newline="") as copy:
                shutil.copyfileobj(source, copy, _CHUNK // 16)
        except UnicodeError:
            raise undecodable(found, encoding) from None

    plain = expanded(found.path)
    return plain if encoding == UTF8 else copy_of(found.path, encoding, write)
