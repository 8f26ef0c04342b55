"""Small multigraphs for Hypothesis, each beside the same graph in NetworkX."""

import atexit
import functools
import os
import shutil
import tempfile

import networkx as nx
import numpy as np
from hypothesis import strategies as st

import graphstore as gs


@functools.cache
def _store():
    folder = tempfile.mkdtemp(
        prefix="graphstore-tests-", dir=os.environ.get("PYTEST_DEBUG_TEMPROOT")
    )
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return gs.Store(folder)


def stored(graph):
    """The same graph, mapped from a temporary store."""
    return _store().load(_store().save("graph", graph).ref)


def from_pairs(pairs, num_nodes=None):
    """A graph from a list of (source, target) ids."""
    src, dst = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return gs.Graph.from_edges(src, dst, num_nodes)


def as_networkx(graph):
    """The same graph as a MultiDiGraph whose edge keys are the edge ids."""
    src, dst = graph.coo()
    model = nx.MultiDiGraph()
    model.add_nodes_from(range(graph.num_nodes))
    model.add_edges_from(zip(src.tolist(), dst.tolist(), range(graph.num_edges), strict=True))
    return model


@st.composite
def multigraphs(draw, acyclic=False, max_nodes=12, max_edges=30):
    """(graph, MultiDiGraph): maybe empty, with self-loops and parallel edges, of either width.

    Some are stored, but not half: a save waits for the disk.
    """
    num_nodes = draw(st.integers(0, max_nodes))
    pairs = []
    if num_nodes:
        node = st.integers(0, num_nodes - 1)
        num_edges = draw(st.integers(0, max_edges))
        pairs = draw(st.lists(st.tuples(node, node), min_size=num_edges, max_size=num_edges))
    if acyclic:
        ids = draw(st.permutations(range(num_nodes)))
        pairs = [(ids[min(pair)], ids[max(pair)]) for pair in pairs if pair[0] != pair[1]]
    graph = from_pairs(pairs, num_nodes).astype(draw(st.sampled_from(["int32", "int64"])))
    model = as_networkx(graph)
    if draw(st.integers(0, 5)) == 3:
        graph = stored(graph)
    return graph, model
