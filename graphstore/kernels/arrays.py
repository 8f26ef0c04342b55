"""The array types that kernels take, and the index width that a graph needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Contiguous int32 or int64. All the index arrays in one call to a kernel have the same width.
Ids = NDArray[np.signedinteger[Any]]
IndexDType = np.dtype[np.signedinteger[Any]]

LARGEST_INT32_COUNT = 2**31 - 1


def index_dtype_for(num_nodes: int, num_edges: int) -> IndexDType:
    """int32 while nodes and edges fit, else int64."""
    fits = max(num_nodes, num_edges) <= LARGEST_INT32_COUNT
    return np.dtype(np.int32) if fits else np.dtype(np.int64)
