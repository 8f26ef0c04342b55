from typing import TypeVar

from graphstore.kernels.arrays import Ids
from graphstore.kernels.search import Search

_Path = TypeVar("_Path")

def shortest(
    kind: type[_Path], forward: Search, backward: Search, out_edge_ids: Ids, in_edge_ids: Ids
) -> _Path | None: ...
def connects(forward: Search, backward: Search) -> bool: ...
def overlap(forward: Search, backward: Search) -> Ids: ...
