"""A node's id, name and row, for calls so short that unpacking their arguments would be most of it.

A graph makes these objects once. They check what they read, as every kernel does.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t

from graphstore.kernels.columns cimport Column, Span, column_of, find_row, item, rows_of
from graphstore.kernels.common cimport damaged, outside
from graphstore.kernels.labels cimport Label, Labels, read_label, view_labels

import numpy as np

cdef object INT32 = np.int32, INT64 = np.int64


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
        cdef int64_t at, unread = self.rows.indices.size
        cdef Span row
        if outside(node, self.num_nodes):
            raise IndexError(node)
        find_row(self.rows, node, &row, &unread)
        for at in range(row.start, row.stop):
            if outside(item(self.rows.indices, at), self.num_nodes):
                damaged("an edge names a node that does not exist")
        return self.indices[row.start:row.stop]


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
