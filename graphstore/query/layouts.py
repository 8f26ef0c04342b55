"""Lets a query use a layout that is at hand without paying to build one."""

from typing import Literal

from graphstore.graph import Adjacency, Graph
from graphstore.graph.internals import parts_of


def layout_if_built(g: Graph, name: Literal["csr", "csc"]) -> Adjacency | None:
    """`g.csr()` or `g.csc()` if it is stored or has been built, else None."""
    topology = parts_of(g).topology
    layout = topology.outgoing if name == "csr" else topology.incoming
    return layout.adjacency() if layout._stored or "columns" in vars(layout) else None
