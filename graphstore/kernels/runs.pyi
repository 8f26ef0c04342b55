from enum import IntFlag

import numpy as np
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

class Role(IntFlag):
    SUPPORTED = 1
    VARYING = 2
    ELSEWHERE = 4

def number_runs(adjacency: tuple[Ids, ...], order: Ids, roles: NDArray[np.uint8]) -> Ids: ...
