"""Text written for the eye: code fences, tables with ruled lines, and `a -> b`.

Each is known from the first lines and taken off line by line, so the lines keep their numbers.
"""

import re
from dataclasses import replace

from graphstore.formats.sheet import Request
from graphstore.reporting import note

_HEAD = 1 << 14
_OPENING_FENCE = re.compile(rb"(\s*+)```[\w-]*+[ \t]*+(?=[\r\n])")
# Markdown's |---|---|, psql's ---+---, MySQL's +---+---+ and sqlite3's ---  ---
_RULE = rb"[ |+:]*+-{2,}+:?+(?:[ |+]++:?+-++:?+)++[ |+]*+"
_RULED_HEADER = re.compile(rb"\s*+(?:%s\r?\n)?+[^#%%\r\n][^\r\n]*+\r?\n%s\r?\n" % (_RULE, _RULE))
_FURNITURE = re.compile(rb"(?m)^(?:%s|\([0-9]+ rows?\))(?=\r?$)" % _RULE)
_BORDERS = re.compile(rb"(?m)^ *+\|(.*)\| *+(?=\r?$)")
_COMMENT_LINES = rb"(?:\s*+[#%][^\r\n]*+)*+\s*+"
_NAME = rb'(?:(?!->)[^,;|\t"\r\n])++'
_ARROW_LINE = rb"%s->%s(?:[\r\n]\s*+|\Z)" % (_NAME, _NAME)
_ARROW_LINES = re.compile(rb"%s%s(?:%s|\Z)" % (_COMMENT_LINES, _ARROW_LINE, _ARROW_LINE))


def undecorated(data: bytes, request: Request, label: str) -> tuple[bytes, Request]:
    """The plain table, and the request with what the decoration has told about it."""
    if data.endswith(b"\n\x1a"):  # DOS's mark for the end of a file
        data = data[:-1]
    if fence := _OPENING_FENCE.match(data, 0, _HEAD):
        data = fence[1] + data[fence.end() :].rstrip().removesuffix(b"```")
        note(f"{label}: skipped the code fence round the table")
    if request.header is not False and _RULED_HEADER.match(data, 0, _HEAD):
        note(f"{label}: skipped the lines that are drawn round the cells")
        data = _BORDERS.sub(rb"\1", _FURNITURE.sub(b"", data))
        return data, replace(request, header=True)
    if not request.separator and request.linked is None and _has_arrows(data[:_HEAD]):
        note(f"{label}: each '->' is read as a tab")
        data = data.replace(b"-->", b"\t").replace(b"->", b"\t")
        return data, replace(request, separator="\t", header=bool(request.header))
    return data, request


def _has_arrows(head: bytes) -> bool:
    """Whether the first two rows are like `a -> b` or `a->b`, and not like `p->next q`."""
    rows = _ARROW_LINES.match(head)
    last = rows[0].strip().splitlines()[-1].strip() if rows else b" "
    return b"-> " in last or b" " not in last
