"""Text without quotes, cut into columns.

`find_marks` lists the separators and line breaks, 64 bytes at a time so that it seldom branches
(Langdale and Lemire, 2019). `measure_cells` makes rows of them, and `copy_cells` fills a column.
O(bytes). Positions have 32 bits, so the caller gives a block of whole lines at a time.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from graphstore.kernels.bits cimport lowest_bit

cdef enum:
    LF = 10
    CR = 13
    # A cell up to this long is copied with what follows it, which takes no call and no loop.
    SHORT = 16


cdef inline uint64_t marks_in(const uint8_t* text, uint8_t separator) noexcept nogil:
    """A bit for each of 64 bytes. The compiler turns the first loop into vector code."""
    cdef uint8_t is_mark[64]
    cdef uint64_t bits = 0, word
    cdef int i
    for i in range(64):
        is_mark[i] = (text[i] == separator) | (text[i] == <uint8_t>LF) | (text[i] == <uint8_t>CR)
    for i in range(8):
        memcpy(&word, is_mark + 8 * i, 8)
        bits |= (word * 0x0102040810204080ULL >> 56) << 8 * i
    return bits


def find_marks(const uint8_t[::1] text, uint8_t separator, int32_t[::1] marks):
    """Write the position of each separator and line break, then the text's end. Return how many.

    `marks` is longer than `text`.
    """
    cdef int64_t size = text.shape[0], start = 0, count = 0, at
    cdef uint64_t bits
    with nogil:
        while start + 64 <= size:
            bits = marks_in(&text[start], separator)
            while bits:
                marks[count] = start + lowest_bit(bits)
                count += 1
                bits &= bits - 1
            start += 64
        for at in range(start, size):
            marks[count] = at
            count += text[at] == separator or text[at] == LF or text[at] == CR
        marks[count] = size
    return count + 1


def measure_cells(
    const uint8_t[::1] text,
    uint8_t separator,
    const int32_t[::1] marks,
    int32_t[:, ::1] offsets,
    int32_t[::1] starts,
):
    """Write each column's offsets and where each row starts, and return the number of rows.

    It is -1 unless each line is empty or has a cell for each column. `starts` has room for
    `len(marks) // columns` rows, and `offsets` for one more.
    """
    cdef int64_t width = offsets.shape[0], rows = 0, at = 0, start = 0, column, stop
    cdef bint is_break
    with nogil:
        for column in range(width):
            offsets[column, 0] = 0
        while at < marks.shape[0]:
            if marks[at] == start and (start == text.shape[0] or text[start] != separator):
                at, start = at + 1, start + 1
                continue
            if at + width > marks.shape[0]:
                rows = -1
                break
            starts[rows] = start
            for column in range(width):
                stop = marks[at + column]
                is_break = stop == text.shape[0] or text[stop] != separator
                if is_break != (column == width - 1):
                    with gil:
                        return -1
                offsets[column, rows + 1] = offsets[column, rows] + (stop - start)
                start = stop + 1
            at, rows = at + width, rows + 1
    return rows


def copy_cells(
    const uint8_t[::1] text, int32_t[::1] starts, const int32_t[::1] offsets, uint8_t[::1] cells
):
    """Copy the cell at each of `starts`, move that on to the next, and count the empty cells."""
    cdef int64_t row, start, size, empty = 0
    with nogil:
        for row in range(starts.shape[0]):
            start, size = starts[row], offsets[row + 1] - offsets[row]
            if (
                size <= SHORT
                and start + SHORT <= text.shape[0]
                and offsets[row] + SHORT <= cells.shape[0]
            ):
                memcpy(&cells[offsets[row]], &text[start], SHORT)
            elif size:
                memcpy(&cells[offsets[row]], &text[start], size)
            starts[row] = start + size + 1
            empty += size == 0
    return empty
