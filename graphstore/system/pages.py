"""Reading a large file whole, where most of the cost is that of fresh pages."""

import mmap
import os
from io import BytesIO
from typing import BinaryIO

from graphstore.system.threads import split, thread_map

_HUGE_PAGE = 2 << 20
_BYTES_PER_THREAD = 16 << 20


def read_whole(file: BinaryIO, size: int) -> bytes:
    """What `file.read()` gives from the start of a regular file of about `size` bytes."""
    if size < _BYTES_PER_THREAD:
        return file.read()
    # Zeros are not touched until they are written, and a BytesIO hands them on without a copy.
    content = BytesIO(bytes(size))
    with content.getbuffer() as view:
        _ask_for_huge_pages(view)
        shares = split(size, least=_BYTES_PER_THREAD)
        filled = thread_map(lambda share: fill(file, view[slice(*share)], share[0]), shares)
    if all(filled) and not os.pread(file.fileno(), 1, size):
        return content.getvalue()
    del content
    return file.read()  # Its size has changed.


def fill(file: BinaryIO, view: memoryview, position: int) -> bool:
    """Read into all of `view`, and release it. False if the file ends first."""
    with view:
        done = 0
        while done < len(view):
            if not (count := os.preadv(file.fileno(), [view[done:]], position + done)):
                return False
            done += count
    return True


def _ask_for_huge_pages(view: memoryview) -> None:
    """As NumPy does for its arrays. It is only advice, so a refusal does not matter."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        import ctypes

        address = ctypes.addressof(ctypes.c_char.from_buffer(view))
        skipped = -address % _HUGE_PAGE
        start, size = ctypes.c_void_p(address + skipped), max(len(view) - skipped, 0)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
