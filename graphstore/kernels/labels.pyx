"""Reading labels out of Arrow arrays whose offsets may be damaged."""

import numpy as np
import pyarrow as pa

from libc.stdint cimport INT64_MAX, int8_t, int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcmp

from graphstore.kernels.common cimport damaged, index_t, tick

OFFSET_SIZES = {pa.string(): 4, pa.large_string(): 8, pa.int64(): 0}

cdef enum:
    MOST_INT64_DIGITS = 19


cdef Labels view_labels(object array) except *:
    """The view is valid while the caller keeps `array` alive."""
    cdef Labels labels = Labels(len(array), NULL, 0, NULL, OFFSET_SIZES[array.type])
    cdef int64_t first = array.offset
    if labels.count == 0:
        return labels
    buffers = array.buffers()
    data = buffers.pop()
    if data is not None:
        labels.data, labels.data_size = <const uint8_t*><uintptr_t>data.address, data.size
    if labels.offset_size == 0:
        labels.data += 8 * first
        labels.data_size = max(labels.data_size - 8 * first, 0)
        return labels
    offsets = buffers.pop()
    if offsets is None or offsets.size < (first + labels.count + 1) * labels.offset_size:
        damaged("an array of text is cut short")
    labels.offsets = <const uint8_t*><uintptr_t>offsets.address + first * labels.offset_size
    return labels


def check_rows(array, const index_t[::1] rows):
    """Raise CorruptError unless Arrow can safely read these rows of text."""
    cdef Labels labels = view_labels(array)
    cdef Label label
    cdef int64_t i
    with nogil:
        for i in range(rows.shape[0]):
            read_label(&labels, rows[i], &label)


cdef inline bint parse_integer(Label label, int64_t* value) noexcept nogil:
    cdef bint negative = label.size > 0 and label.data[0] == c"-"
    cdef int64_t digits = label.size - negative, i
    cdef uint64_t magnitude = 0
    if not 0 < digits <= MOST_INT64_DIGITS or (label.data[negative] == c"0" and label.size > 1):
        return False
    for i in range(negative, label.size):
        if not c"0" <= label.data[i] <= c"9":
            return False
        magnitude = magnitude * 10 + (label.data[i] - c"0")
    value[0] = <int64_t>(0 - magnitude if negative else magnitude)
    return magnitude <= <uint64_t>INT64_MAX + negative


def parse_integers(array):
    """Each label's value, and whether it is plain: exactly the text that an int64 prints as."""
    cdef Labels labels = view_labels(array)
    values_array, plain_array = np.zeros(labels.count, np.int64), np.empty(labels.count, bool)
    cdef int64_t[::1] values = values_array
    cdef uint8_t[::1] plain = plain_array.view(np.uint8)
    cdef Label label
    cdef int64_t i, steps = 0
    with nogil:
        for i in range(labels.count):
            read_label(&labels, i, &label)
            plain[i] = parse_integer(label, &values[i])
            tick(&steps, 1)
    return values_array, plain_array


cdef inline int letter_pair(uint8_t first, uint8_t second) noexcept nogil:
    # Setting bit 5 folds ASCII case; what else it merges does no harm to a suggestion.
    return (first | 0x20) << 8 | second | 0x20


def resemblance(array, bytes wanted):
    """Score each label by the pairs of letters it shares with `wanted` (Dice)."""
    cdef Labels labels = view_labels(array)
    scores_array = np.empty(labels.count, np.float32)
    cdef float[::1] scores = scores_array
    cdef uint8_t[::1] is_wanted = np.zeros(1 << 16, np.uint8)
    cdef int64_t wanted_size = len(wanted), i, position, shared, steps = 0
    cdef Label label
    cdef const char* start = wanted
    # Also the pairs that the name would have if two of its letters had not been swapped.
    for pairs in zip(wanted, wanted[1:]), zip(wanted[1:], wanted), zip(wanted, wanted[2:]):
        for first, second in pairs:
            is_wanted[letter_pair(first, second)] = True
    with nogil:
        for i in range(labels.count):
            read_label(&labels, i, &label)
            shared = 0
            for position in range(label.size - 1):
                shared += is_wanted[letter_pair(label.data[position], label.data[position + 1])]
            scores[i] = 2.0 * min(shared, wanted_size) / (label.size + wanted_size + 1)
            # The same name with a version, as lockfiles have it.
            if label.size > wanted_size and label.data[wanted_size] in b"@= :":
                scores[i] += memcmp(label.data, start, wanted_size) == 0
            tick(&steps, label.size)
    return scores_array


def compare_naturally(left, right):
    """-1, 0 or 1 for each text of `left` against that of `right`, or against its only one.

    Runs of digits compare as numbers of any length, and come before every other character.
    """
    cdef Labels firsts = view_labels(left), seconds = view_labels(right)
    signs_array = np.empty(firsts.count, np.int8)
    cdef int8_t[::1] signs = signs_array
    cdef int64_t i, steps = 0
    cdef Label first, second
    with nogil:
        for i in range(firsts.count):
            read_label(&firsts, i, &first)
            read_label(&seconds, i if seconds.count > 1 else 0, &second)
            signs[i] = natural_sign(first, second)
            tick(&steps, 1 + first.size)
    return signs_array


cdef inline bint is_digit(Label* text, int64_t at) noexcept nogil:
    return at < text.size and 48 <= text.data[at] <= 57


cdef inline Label take_number(Label* text) noexcept nogil:
    """Move past the digits that a text starts with, and return them less their leading zeros."""
    cdef Label digits
    while is_digit(text, 0) and text.data[0] == 48:
        text.data, text.size = text.data + 1, text.size - 1
    digits.data, digits.size = text.data, 0
    while is_digit(text, digits.size):
        digits.size += 1
    text.data, text.size = text.data + digits.size, text.size - digits.size
    return digits


cdef int natural_sign(Label a, Label b) noexcept nogil:
    cdef int64_t order = 0
    cdef Label x, y
    while a.size and b.size and not order:
        if is_digit(&a, 0) and is_digit(&b, 0):
            x, y = take_number(&a), take_number(&b)
            order = x.size - y.size or memcmp(x.data, y.data, x.size)
        else:
            order = <int>is_digit(&b, 0) - <int>is_digit(&a, 0) or <int>a.data[0] - <int>b.data[0]
            a.data, a.size, b.data, b.size = a.data + 1, a.size - 1, b.data + 1, b.size - 1
    order = order or a.size - b.size
    return (order > 0) - (order < 0)
