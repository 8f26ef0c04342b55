"""Pairing the nodes of two models by their structure alone.

An isomorphism is tried first. Failing that, pairs grow from the models' inputs and outputs, where
the surroundings agree best first. The pairs are only a proposal: `diff` then compares them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.graph.internals import assemble
from graphstore.graph.once import once
from graphstore.kernels.alignment import How, align, spread
from graphstore.kernels.arrays import Ids
from graphstore.kernels.csr import build_csr
from graphstore.kernels.isomorphism import find_isomorphism
from graphstore.query import descendants, is_dag, topological_sort
from graphstore.query.fingerprints import Hashes

# A node's rows of links.
_BACK, _FORWARD, _INSIDE, _OWNER = _WAYS = range(4)
# How many edges away a node's surroundings end.
_CLOSE, _FAR = 3, 12


class Sketch(NamedTuple):
    """A model as hashes, in which no inner name has a part."""

    # What two nodes must share to be paired at all, such as an operator's type.
    sorts: Hashes
    # All that they share if they are equal.
    labels: Hashes
    is_end: NDArray[np.bool_]
    is_fixed: NDArray[np.bool_]
    # The operator whose body each node lies in; -1 at the top.
    owners: Ids
    src: Ids
    dst: Ids
    edge_labels: Hashes


class _Links(NamedTuple):
    indptr: Ids
    others: Ids
    labels: Hashes


def match(old: Sketch, new: Sketch) -> Ids:
    """The new id of each old node, or -1. The owners of a pair are a pair too."""
    split = len(old.labels) + 1
    both = Sketch._make(map(np.concatenate, zip(_rooted(old, 0), _rooted(new, split), strict=True)))
    links = _links(both)
    partners = find_isomorphism(links, both.labels) if len(both.labels) == 2 * split else None
    if partners is None:
        partners = _best_alignment(both, links, split)
    partners = partners[: split - 1]
    # The kernels see to this, but through sums of hashes.
    is_sound = (partners >= 0) & (both.sorts[partners] == old.sorts)
    is_sound &= np.append(partners, len(both.labels) - 1)[old.owners] == both.owners[partners]
    return np.where(is_sound, partners - split, -1)


def _best_alignment(both: Sketch, links: _Links, split: int) -> Ids:
    """What lies before a node and what lies after it may disagree, so each gets to go first."""
    tried, extra = [], abs(len(both.labels) - 2 * split)
    for keys, steps in _plans(both, links):
        partners = align(links, split, keys, steps)
        nodes, edges = _losses(both, partners, split)
        changed = np.count_nonzero((both.labels[partners] != both.labels)[partners >= split])
        tried.append((2 * (nodes + changed) + edges, partners))
        if nodes == 0 and edges <= extra and not (changed and extra):
            break  # Only changes, or only plain insertions or removals.
    return min(tried, key=lambda attempt: attempt[0])[1]


def _losses(both: Sketch, partners: Ids, split: int) -> tuple[int, int]:
    """How many nodes of the smaller model have no partner, and how many edges likewise."""
    size, is_old = len(partners), both.src < split
    ids = np.where(partners >= split, partners, np.arange(size)).astype(np.uint64)
    keys = both.edge_labels + ids[both.src] * np.uint64(size) + ids[both.dst]
    olds, news = keys[is_old], keys[~is_old]
    nodes = min(split, size - split) - np.count_nonzero(partners[:split] >= 0)
    return int(nodes), min(len(olds), len(news)) - int(np.isin(olds, news).sum())


def _rooted(model: Sketch, first: int) -> Sketch:
    """Numbered from `first`, with a last node that owns the top scope."""
    root = len(model.labels)
    hashes = (np.append(values, np.uint64(0)) for values in (model.sorts, model.labels))
    masks = (np.append(values, False) for values in (model.is_end, model.is_fixed))
    owners = np.append(np.where(model.owners < 0, root, model.owners) + first, -1)
    src, dst = (ends.astype(np.int64) + first for ends in (model.src, model.dst))
    return Sketch._make([*hashes, *masks, owners, src, dst, model.edge_labels])


def _links(both: Sketch) -> _Links:
    members = np.flatnonzero(both.owners >= 0)
    owners, plain = both.owners[members], np.zeros(len(members), np.uint64)
    ways = [
        (_BACK, both.dst, both.src, both.edge_labels),
        (_FORWARD, both.src, both.dst, both.edge_labels),
        (_INSIDE, owners, members, plain),
        (_OWNER, members, owners, plain),
    ]
    indptr, others, places = build_csr(
        np.concatenate([nodes * len(_WAYS) + way for way, nodes, _, _ in ways]),
        np.concatenate([others for _, _, others, _ in ways]),
        len(both.labels) * len(_WAYS),
    )
    labels = np.concatenate([labels + np.uint64(way) for way, _, _, labels in ways])
    return _Links(indptr, others, labels[places])


class _Surroundings:
    """Hashes of what lies before or after each node."""

    def __init__(self, both: Sketch, links: _Links) -> None:
        self._both, self._links = both, links
        self._nodes = np.arange(len(both.labels), dtype=np.int64)
        self._graph = assemble(len(both.labels), both.src, both.dst)

    def _one_step(self, way: int, own: Hashes, theirs: Hashes) -> Hashes:
        hashes = np.empty_like(own)
        spread(self._links, way, self._nodes, own, theirs, hashes)
        return hashes

    def close_and_far(self, way: int, own: Hashes) -> Iterator[Hashes]:
        hashes = own
        for distance in range(1, _FAR + 1):
            hashes = self._one_step(way, own, hashes)
            if distance in (_CLOSE, _FAR):
                yield hashes

    def whole(self, way: int, own: Hashes, far: Hashes) -> Hashes:
        """Of all that lies that way; with a cycle, only as far as `far`."""
        if not is_dag(self._graph):
            return far
        order, hashes = topological_sort(self._graph, reverse=way == _FORWARD), own.copy()
        spread(self._links, way, order.astype(np.int64), own, hashes, hashes)
        return hashes

    @once
    def _is_varying(self) -> NDArray[np.bool_]:
        """Of the nodes that depend on more than constants."""
        has_source = np.diff(self._links.indptr)[_BACK :: len(_WAYS)] > 0
        starts = np.flatnonzero(~has_source & ~self._both.is_fixed)
        is_varying = np.zeros(len(has_source), bool)
        is_varying[descendants(self._graph, starts, include_start=True)] = True
        return is_varying

    def gap(self, before: Hashes, after: Hashes) -> Hashes:
        """Of both sides, without the node's own attributes and weights."""
        earlier = self._one_step(_BACK, self._both.sorts, before * self._is_varying)
        return earlier + self._one_step(_FORWARD, self._both.sorts, after)

    def weights(self) -> Hashes:
        """Of each node's operands that follow from constants, which tell repeated blocks apart."""
        both = self._both
        contents = next(self.close_and_far(_BACK, both.labels))
        hashes, edges = np.zeros_like(contents), ~self._is_varying[both.src]
        np.add.at(hashes, both.dst[edges], contents[both.src[edges]])
        return hashes


def _plans(both: Sketch, links: _Links) -> Iterator[tuple[Hashes, NDArray[np.int64]]]:
    """The keys and the steps of each alignment to try."""
    around = _Surroundings(both, links)
    sorts, labels = both.sorts, both.labels
    weighted = labels + around.weights()
    close_before, before = around.close_and_far(_BACK, weighted)
    close_after, after = around.close_and_far(_FORWARD, weighted)
    all_before = around.whole(_BACK, weighted, before)
    all_after = around.whole(_FORWARD, weighted, after)
    # The same without attributes and weights, as after training.
    close_form_before, form_before = around.close_and_far(_BACK, sorts)
    close_form_after, form_after = around.close_and_far(_FORWARD, sorts)
    gap, close_gap = around.gap(before, after), around.gap(close_before, close_after)
    twin, form = all_before + all_after, form_before + form_after
    beside = How.BACK | How.FORWARD
    narrow, anywhere = beside | How.NARROW, beside | How.INSIDE
    short, long = How.SKIP | How.NARROW, How.SKIP

    def skips(earlier: Hashes, later: Hashes, how: How) -> list[tuple[Hashes, How]]:
        """Past an edit, only what lies further on is as it was."""
        return [(earlier, How.BACK | how), (later, How.FORWARD | how)]

    steps = [
        (sorts * both.is_end, How.INSIDE),
        # Up to the first edit from either end.
        *((key, how) for how in (narrow, anywhere) for key in (twin, all_before, all_after)),
        # Between edits. A skip comes only once the pairs have grown right up to one.
        *((key, narrow) for key in (before, after, gap, close_before, close_after, close_gap)),
        *skips(before, after, short),
        *((key, anywhere) for key in (before, after)),
        *skips(close_before, close_after, short),
        *((key, anywhere) for key in (close_before + close_after, weighted)),
        # Where much has changed.
        (form, narrow),
        *skips(before, after, long),
        *((key, narrow) for key in (form_before, form_after)),
        *((key, narrow) for key in (close_form_before, close_form_after)),
        *skips(form_before, form_after, short),
        *skips(close_form_before, close_form_after, short),
        *skips(form_before, form_after, long),
        *((key, beside | How.CONTEXT) for key in (labels, sorts)),
        *((key, beside) for key in (labels, form, sorts)),
        *skips(labels, labels, long),
        *skips(sorts, sorts, long),
        # Duplicates, and dead code.
        (twin, anywhere | How.GUESS | How.CONTEXT),
        *((key, anywhere | How.GUESS) for key in (twin, all_before, all_after, form)),
        *((key, beside | How.GUESS) for key in (labels, sorts)),
    ]
    keys = {id(key): key for key, _ in steps}
    rows = [(list(keys).index(id(key)), how) for key, how in steps]
    table = np.stack(list(keys.values()))
    yield table, np.array(rows, np.int64)
    # From the outputs first. The edit may lie among the constants, so here they are left out.
    ends = [list(keys).index(id(key)) for key in (all_before, all_after)]
    table[ends] = around.whole(_FORWARD, labels, after), all_before
    yield table, np.array(rows, np.int64)
