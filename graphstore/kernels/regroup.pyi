import numpy as np
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

def count_ends(ends: Ids, counts: Ids) -> None: ...
def deal(
    field: int,
    firsts: NDArray[np.int64],
    guesses: NDArray[np.int32],
    shift: int,
    edges: Ids,
    dealt: Ids,
) -> NDArray[np.int64]: ...
def place(field: int, first: int, cursors: Ids, edges: Ids, placed: Ids) -> None: ...
