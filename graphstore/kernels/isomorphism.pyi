from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

def find_isomorphism(links: tuple[NDArray[Any], ...], labels: NDArray[np.uint64]) -> Ids | None: ...
