"""A node's id, name and row, for calls so short that unpacking their arguments would be most of it.

A graph makes these objects once. They check what they read, as every kernel does.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t

from graphstore.kernels.columns cimport (
    Column, Span, column_of, find_row, first_slot, item, put, rows_of
)
from graphstore.kernels.common cimport damaged, outside, tick
from graphstore.kernels.labels cimport Label, Labels, read_label, view_labels

import numpy as np

cdef object INT32 = np.int32, INT64 = np.int64, empty = np.empty


@cython.final
cdef class NodeFinder:
    """A node's id. What is not plainly a node's id or name goes to `resolve`, which has the rules.

    `by_name` gives a name's id, or -1.
    """

    cdef object num_nodes, by_name, resolve
    # An int might be meant as a label, of which `resolve` warns the first time.
    cdef bint has_seen_int

    def __cinit__(self, num_nodes, by_name, resolve):
        self.num_nodes, self.by_name, self.resolve = num_nodes, by_name, resolve

    def find(self, node, /):
        kind = type(node)
        if kind is int and self.has_seen_int:
            found = node
        elif kind is INT32 or kind is INT64:
            found = int(node)
        elif kind is str:
            found = self.by_name(node)
        else:
            found = self.resolve(node)
            self.has_seen_int |= kind is int
        return found if 0 <= found < self.num_nodes else self.resolve(node)


@cython.final
cdef class RowReader:
    """The `indptr` and `indices` of an adjacency, unpacked."""

    def __cinit__(self, int64_t num_nodes, adjacency):
        self.rows, self.num_nodes = rows_of(adjacency, num_nodes), num_nodes
        self.indptr, self.indices, self.dtype = adjacency[0], adjacency[1], adjacency[1].dtype

    def row(self, int64_t node, /):
        """A node's neighbours, as a view."""
        cdef Span row
        self.find(node, &row)
        for at in range(row.start, row.stop):
            if outside(item(self.rows.indices, at), self.num_nodes):
                damaged("an edge names a node that does not exist")
        return self.indices[row.start:row.stop]

    def degrees(self, nodes, /):
        cdef Column given = column_of(nodes)
        result = empty(given.size, self.dtype)
        cdef Column degrees = column_of(result)
        cdef Span row
        with nogil:
            for at in range(given.size):
                self.find(item(given, at), &row)
                put(degrees, at, row.stop - row.start)
        return result

    def joins(self, nodes, others, /):
        """Whether each of `others` is in the row of its node."""
        cdef Column given = column_of(nodes), wanted = column_of(others)
        if given.size != wanted.size:
            raise ValueError("the nodes and the others differ in number")
        result = empty(given.size, np.bool_)
        cdef uint8_t[::1] found = result
        cdef int64_t steps = 0
        cdef Span row
        with nogil:
            for at in range(given.size):
                self.find(item(given, at), &row)
                found[at] = first_slot(self.rows, row, item(wanted, at)) >= 0
                tick(&steps, 8)
        return result

    cdef inline int find(self, int64_t node, Span* row) except -1 nogil:
        cdef int64_t unread = self.rows.indices.size
        if outside(node, self.num_nodes):
            return damaged("a row is asked for that the graph does not have")
        return find_row(self.rows, node, row, &unread)


@cython.final
cdef class TextReader:
    """An Arrow array of text, unpacked."""

    cdef Labels labels
    cdef object borrowed

    def __cinit__(self, array):
        self.labels, self.borrowed = view_labels(array), array

    def read(self, ids, /):
        """These rows as a list of str."""
        cdef Column rows = column_of(ids)
        cdef Label label
        cdef list texts = []
        try:
            for at in range(rows.size):
                read_label(&self.labels, item(rows, at), &label)
                texts.append(PyUnicode_DecodeUTF8(<const char*>label.data, label.size, NULL))
        except UnicodeDecodeError:
            damaged("a name is not UTF-8")
        return texts


def are_ids(ids, int64_t limit, /):
    """Whether all of a contiguous array of int32 or int64 are in 0..limit-1."""
    cdef Column values = column_of(ids)
    for at in range(values.size):
        if outside(item(values, at), limit):
            return False
    return True
