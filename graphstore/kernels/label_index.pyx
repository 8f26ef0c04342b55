"""A hash table from label to id, in one flat array that can be saved and mapped.

Open addressing with linear probing over a power of two of slots, from slot `hash % len(slots)`.
An empty slot is 0; a used one holds the hash's top 24 bits above `id + 1` in the low 40. The hash
is Austin Appleby's MurmurHash64A with seed 0. Stores hold this table, so a change to any of that
needs a new INDEX_ENCODING. A label costs its length and, on average, O(1) probes.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from graphstore.kernels.common cimport damaged, index_t, outside, prefetch, tick
from graphstore.kernels.labels cimport Label, Labels, read_label, view_labels

INDEX_ENCODING = "murmur64a-linear"

cdef enum:
    ID_BITS = 40
    # Labels are hashed a batch ahead of their probes, so that their cache misses overlap.
    BATCH = 64
    # `find_likely` takes so many labels at a time, and each step trails the last by LAG of them.
    RUN = 512
    LAG = 12

cdef struct Table:
    uint64_t* slots
    uint64_t mask
    Labels labels

cdef struct Key:
    Label label
    uint64_t hash


cdef inline uint64_t tail_of(Label label, int64_t whole) noexcept nogil:
    """The one to seven bytes after the whole words, as a little-endian number."""
    cdef uint64_t word = 0
    cdef int64_t i
    if whole:
        memcpy(&word, label.data + label.size - 8, 8)
        return word >> 8 * (whole + 8 - label.size)
    for i in range(label.size):
        word |= <uint64_t>label.data[i] << 8 * i
    return word


cdef inline uint64_t hash_label(Label label) noexcept nogil:
    cdef uint64_t multiplier = 0xC6A4A7935BD1E995ULL, word
    cdef uint64_t state = <uint64_t>label.size * multiplier
    cdef int64_t whole = label.size & ~7, i
    for i in range(0, whole, 8):
        memcpy(&word, label.data + i, 8)
        word *= multiplier
        state = (state ^ (word ^ word >> 47) * multiplier) * multiplier
    if whole < label.size:
        state = (state ^ tail_of(label, whole)) * multiplier
    state = (state ^ state >> 47) * multiplier
    return state ^ state >> 47


def hash_labels(array):
    """The hash of each label."""
    cdef Labels labels = view_labels(array)
    hashes_array = np.empty(labels.count, np.uint64)
    cdef uint64_t[::1] hashes = hashes_array
    cdef Label label
    cdef int64_t i
    with nogil:
        for i in range(labels.count):
            read_label(&labels, i, &label)
            hashes[i] = hash_label(label)
    return hashes_array


cdef inline int64_t id_in(uint64_t slot) noexcept nogil:
    """-1 for an empty slot."""
    return <int64_t>(slot & ((<uint64_t>1 << ID_BITS) - 1)) - 1


cdef inline uint64_t slot_for(const Key* key, int64_t node) noexcept nogil:
    return key.hash >> ID_BITS << ID_BITS | <uint64_t>(node + 1)


cdef inline int read_key(
    const Table* table, const Labels* labels, int64_t i, Key* key
) except -1 nogil:
    read_label(labels, i, &key.label)
    key.hash = hash_label(key.label)
    prefetch(table.slots + (key.hash & table.mask))
    return 0


cdef inline bint is_same(Label a, Label b) noexcept nogil:
    """Short labels are compared by words, since `memcmp` would read, and wait for, more."""
    if a.size != b.size:
        return False
    if 8 <= a.size <= 16:
        return ends_match(a, b, 8)
    if 4 <= a.size < 8:
        return ends_match(a, b, 4)
    return memcmp(a.data, b.data, a.size) == 0


cdef inline bint ends_match(Label a, Label b, int64_t width) noexcept nogil:
    cdef int64_t last = a.size - width
    return memcmp(a.data, b.data, width) == 0 and memcmp(a.data + last, b.data + last, width) == 0


cdef inline int64_t probe(const Table* table, const Key* key) except -1 nogil:
    """The position of the key's slot, or of the empty one where it belongs."""
    cdef uint64_t step, position, slot
    cdef Label known
    for step in range(table.mask + 1):
        position = (key.hash + step) & table.mask
        slot = table.slots[position]
        if slot == 0:
            return position
        if (slot ^ key.hash) >> ID_BITS == 0:
            read_label(&table.labels, id_in(slot), &known)
            if is_same(known, key.label):
                return position
    return damaged("the name index has no empty slot")


cdef Table view_table(const uint64_t[::1] slots, Labels labels) except *:
    if slots.shape[0] == 0 or slots.shape[0] & (slots.shape[0] - 1):
        damaged("the name index has a wrong size")
    return Table(<uint64_t*>&slots[0], slots.shape[0] - 1, labels)


def build_index(array, int64_t room=0):
    """Index `array`, leaving room for that many more. Also return the first repeat's row, or -1."""
    cdef Labels labels = view_labels(array)
    # At most two slots in three are used.
    slots = np.zeros(1 << int((labels.count + room) * 3 // 2 + 1).bit_length(), np.uint64)
    cdef Table table = view_table(slots, labels)
    cdef Key keys[BATCH]
    cdef int64_t start = 0, size, i, position, repeat = -1, steps = 0
    with nogil:
        while start < labels.count:
            size = min(<int64_t>BATCH, labels.count - start)
            for i in range(size):
                read_key(&table, &labels, start + i, &keys[i])
            for i in range(size):
                position = probe(&table, &keys[i])
                if table.slots[position] == 0:
                    table.slots[position] = slot_for(&keys[i], start + i)
                elif repeat < 0:
                    repeat = start + i
            start += size
            tick(&steps, 4 * size)
    return slots, repeat


def look_up(array, const uint64_t[::1] slots, wanted_array, index_t[::1] ids):
    """Write each wanted label's row in `array` to `ids`; -1 if it is not there."""
    cdef Table table = view_table(slots, view_labels(array))
    cdef Labels wanted = view_labels(wanted_array)
    cdef Key keys[BATCH]
    cdef int64_t start = 0, size, i, steps = 0
    with nogil:
        while start < ids.shape[0]:
            size = min(<int64_t>BATCH, ids.shape[0] - start)
            for i in range(size):
                read_key(&table, &wanted, start + i, &keys[i])
            for i in range(size):
                ids[start + i] = id_in(table.slots[probe(&table, &keys[i])])
            start += size
            tick(&steps, 4 * size)


cdef class LabelFinder:
    """An array and its index, unpacked for one label after another."""

    cdef Table table
    cdef object borrowed

    def __cinit__(self, array, slots):
        self.table, self.borrowed = view_table(slots, view_labels(array)), (array, slots)

    def find(self, bytes wanted not None, /):
        """The row of a label, or -1."""
        cdef Key key
        key.label.data, key.label.size = <const uint8_t*>wanted, len(wanted)
        key.hash = hash_label(key.label)
        return id_in(self.table.slots[probe(&self.table, &key)])


cdef int find_likely(
    const Table* shared, const Labels* wanted, int64_t start, int64_t size, Key* keys, int64_t* ids
) except -1 nogil:
    """Write each label's key, and its id if the first slot with its hash is its own, else -1.

    A hit waits for its slot, then its offset, then its text. One loop takes four labels each a step
    further, so that the waits overlap with each other and with the work.
    """
    cdef Table table = shared[0]  # Copies, which no store can alias.
    cdef Labels labels = wanted[0]
    cdef const int64_t* offsets = <const int64_t*>table.labels.offsets
    cdef Label known[RUN]
    cdef int64_t step, i, first
    for step in range(size + 3 * LAG):
        if step < size:
            read_key(&table, &labels, start + step, &keys[step])
        i = step - LAG
        if not outside(i, size):
            ids[i] = id_in(first_match(&table, keys[i].hash))
            prefetch(offsets + ids[i])
            prefetch(offsets + ids[i] + 1)
        i -= LAG
        if not outside(i, size):
            first = offsets[max(ids[i], 0)]
            known[i].data, known[i].size = table.labels.data + first, offsets[ids[i] + 1] - first
            prefetch(known[i].data)
            prefetch(known[i].data + known[i].size - 1)
        i -= LAG
        if i >= 0 and not is_same(known[i], keys[i].label):
            ids[i] = -1
    return 0


cdef inline uint64_t first_match(const Table* table, uint64_t hash) noexcept nogil:
    """The first slot on a hash's way that has its top bits or is empty."""
    cdef uint64_t position = hash, slot = table.slots[hash & table.mask]
    # One collision is common and cannot be predicted, so it is stepped over without a branch.
    position += (slot != 0) & ((slot ^ hash) >> ID_BITS != 0)
    slot = table.slots[position & table.mask]
    while (slot ^ hash) >> ID_BITS != 0 and slot != 0:
        position += 1
        slot = table.slots[position & table.mask]
    return slot


def find_known(
    wanted_array,
    int64_t count,
    const uint64_t[::1] slots,
    const int64_t[::1] offsets,
    const uint8_t[::1] text,
    index_t[::1] ids,
):
    """`look_up` among the labels that `number_pairs` knows. Threads may do so side by side."""
    cdef Labels wanted = view_labels(wanted_array)
    cdef Table table = view_table(
        slots, Labels(count, &text[0], text.shape[0], &offsets[0], sizeof(int64_t))
    )
    cdef Key keys[RUN]
    cdef int64_t nodes[RUN]
    cdef int64_t start = 0, size, i
    with nogil:
        while start < ids.shape[0]:
            size = min(<int64_t>RUN, ids.shape[0] - start)
            find_likely(&table, &wanted, start, size, keys, nodes)
            for i in range(size):
                if nodes[i] < 0:
                    nodes[i] = id_in(table.slots[probe(&table, &keys[i])])
                ids[start + i] = nodes[i]
            start += size


def number_pairs(
    sources_array,
    targets_array,
    int64_t count,
    uint64_t[::1] slots,
    int64_t[::1] offsets,
    uint8_t[::1] text,
    index_t[::1] src,
    index_t[::1] dst,
):
    """Write each pair's ids to `src` and `dst`, and return how many labels are known now.

    The `count` known labels lie in `offsets` and `text`, and `slots` indexes them. A new label is
    appended and gets the next id. The caller leaves room in all three for every label to be new.
    """
    cdef Labels sources = view_labels(sources_array), targets = view_labels(targets_array)
    cdef Table table = view_table(
        slots, Labels(count, &text[0], text.shape[0], &offsets[0], sizeof(int64_t))
    )
    cdef Key keys[2][RUN]
    cdef int64_t nodes[2][RUN]
    cdef int64_t start = 0, size, i, side, position
    cdef Key* key
    with nogil:
        while start < src.shape[0]:
            size = min(<int64_t>RUN, src.shape[0] - start)
            find_likely(&table, &sources, start, size, keys[0], nodes[0])
            find_likely(&table, &targets, start, size, keys[1], nodes[1])
            for i in range(size):
                for side in range(2):
                    if nodes[side][i] >= 0:
                        continue
                    key = &keys[side][i]
                    position = probe(&table, key)
                    if table.slots[position] == 0:
                        table.slots[position] = slot_for(key, count)
                        memcpy(&text[offsets[count]], key.label.data, key.label.size)
                        offsets[count + 1] = offsets[count] + key.label.size
                        count += 1
                        table.labels.count = count
                    nodes[side][i] = id_in(table.slots[position])
                src[start + i], dst[start + i] = nodes[0][i], nodes[1][i]
            start += size
    return count
