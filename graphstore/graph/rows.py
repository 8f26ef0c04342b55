"""Reading edges out of an `Adjacency`, whose arrays may be mapped and damaged."""

from typing import NamedTuple

import numpy as np

from graphstore.errors import InputError
from graphstore.graph.topology import Adjacency
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import check_ids, edges_in_spans, pair_spans, row_spans
from graphstore.pickles import stable


@stable
class Edges(NamedTuple):
    """Some edges: `ids[i]` goes from `src[i]` to `dst[i]`."""

    src: Ids
    dst: Ids
    ids: Ids


def checked(edges: Edges, num_nodes: int, num_edges: int) -> Edges:
    """Damage must not be handed on as ids, which would pass for the caller's own mistake."""
    for ids, limit in zip(edges, (num_nodes, num_nodes, num_edges), strict=True):
        check_ids(ids, limit)
    return edges


def edges_at(adjacency: Adjacency, nodes: Ids) -> Edges:
    """The rows of `nodes`, one after another, with each row's own node as `src`."""
    spans = row_spans(adjacency.indptr, len(adjacency.indices), nodes)
    return Edges(*edges_in_spans(adjacency, nodes, *spans))


def multiplicities(adjacency: Adjacency, src: Ids, dst: Ids) -> Ids:
    return pair_spans(adjacency.indptr, adjacency.indices, *paired(src, dst))[1]


def edges_between(adjacency: Adjacency, src: Ids, dst: Ids) -> Edges:
    src, dst = paired(src, dst)
    return Edges(*edges_in_spans(adjacency, src, *pair_spans(*adjacency[:2], src, dst)))


def paired(src: Ids, dst: Ids) -> tuple[Ids, Ids]:
    if len(src) == len(dst):
        return src, dst
    if len(src) == 1:
        return np.repeat(src, len(dst)), dst
    if len(dst) == 1:
        return src, np.repeat(dst, len(src))
    raise InputError(
        f"src has length {len(src):,} but dst has length {len(dst):,}\n"
        "Pass as many sources as targets, or a single node on one side."
    )
