from enum import IntFlag
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

class How(IntFlag):
    BACK = 1
    FORWARD = 2
    INSIDE = 4
    NARROW = 8
    SKIP = 16
    CONTEXT = 32
    GUESS = 64

def spread(
    links: tuple[NDArray[Any], ...],
    way: int,
    order: Ids,
    own: NDArray[np.uint64],
    before: NDArray[np.uint64],
    after: NDArray[np.uint64],
) -> None: ...
def align(
    links: tuple[NDArray[Any], ...],
    num_old: int,
    keys: NDArray[np.uint64],
    steps: NDArray[np.int64],
) -> Ids: ...
