# A checked view of an Arrow array of labels: string, large_string, or int64 read as 8 bytes each.

from libc.stdint cimport int32_t, int64_t, uint8_t

from graphstore.kernels.common cimport bad_span, damaged, outside

cdef struct Labels:
    int64_t count
    const uint8_t* data
    int64_t data_size
    const void* offsets
    int offset_size  # 4 or 8; 0 for integers, which need no offsets

cdef struct Label:
    const uint8_t* data
    int64_t size


cdef Labels view_labels(object array) except *


cdef inline int read_label(const Labels* labels, int64_t i, Label* label) except -1 nogil:
    cdef int64_t start, stop
    if outside(i, labels.count):
        return damaged("a name is asked for that the graph does not have")
    if labels.offset_size == 4:
        start, stop = (<const int32_t*>labels.offsets)[i], (<const int32_t*>labels.offsets)[i + 1]
    elif labels.offset_size == 8:
        start, stop = (<const int64_t*>labels.offsets)[i], (<const int64_t*>labels.offsets)[i + 1]
    else:
        start, stop = 8 * i, 8 * i + 8
    if bad_span(start, stop, labels.data_size):
        return damaged("a piece of text lies outside its array")
    label.data, label.size = labels.data + start, stop - start
    return 0
