"""Text in any encoding to UTF-8."""

import codecs

import numpy as np
import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.files import Source
from graphstore.reporting import note, quoted

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ADVICE = "Name the file's encoding with encoding= (--encoding), or save it as UTF-8."


def line_at(data: bytes, position: int) -> int:
    """The number of the line that holds a byte, whichever of LF, CRLF and CR ends lines."""
    breaks = data.count(b"\n", 0, position) + data.count(b"\r", 0, position)
    return 1 + breaks - data.count(b"\r\n", 0, position)


def as_utf8(source: Source, encoding: str | None) -> bytes:
    """The content as valid UTF-8 with no byte-order mark. UTF-8 itself is not copied."""
    data = source.data
    encoding = encoding or _wide_encoding(data)
    if encoding:
        data = _transcode(source, encoding)
    while data.startswith(codecs.BOM_UTF8):
        data = data[len(codecs.BOM_UTF8) :]
    if (position := data.find(b"\0")) >= 0:
        raise InputError(
            f"{source.label}, line {line_at(data, position)}: a NUL byte, so this is not a text "
            f"table\nIf it is text after all, name its encoding with encoding= (--encoding)."
        )
    if _is_utf8(data):
        return data
    # Real Windows-1252 all but never holds a valid UTF-8 sequence; damaged UTF-8 nearly always.
    if source.data.startswith(codecs.BOM_UTF8) or not data.decode(errors="ignore").isascii():
        return _transcode(source, "utf-8")
    data = _transcode(source, "windows-1252")
    note(f"{source.label} is not UTF-8, so it was read as Windows-1252; see encoding= (--encoding)")
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even, odd = data[0:512:2], data[1:512:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) < len(letters) / 16:
            return encoding
    return None


def _is_utf8(data: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _transcode(source: Source, encoding: str) -> bytes:
    try:
        return source.data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        before = source.data[: error.start].decode(encoding, "replace").encode(errors="replace")
        raise InputError(
            f"{source.label}, line {line_at(before, len(before))}: "
            f"{quoted(error.object[error.start : error.end])} is not valid {encoding}\n{_ADVICE}"
        ) from None
    except (LookupError, ValueError):
        raise InputError(
            f"cannot read {source.label} in the encoding {quoted(encoding)}\n"
            "Give encoding= (--encoding) a name such as utf-8, utf-16, cp1252 or shift_jis."
        ) from None
