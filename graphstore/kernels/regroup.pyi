import numpy as np
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

def count_ends(ends: Ids, counts: Ids) -> None: ...
def deal(
    edges: Ids, field: int, firsts: NDArray[np.int64], guesses: NDArray[np.int32], shift: int
) -> tuple[Ids, NDArray[np.int64]]: ...
def place(edges: Ids, field: int, first: int, cursors: Ids) -> Ids: ...
