from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

def sort_condensation(
    src: Ids, dst: Ids, labels: Ids, count: int, with_ids: bool
) -> tuple[Ids, Ids, Ids, Ids]: ...
def weigh_ancestors(
    indptr: Ids, sources: Ids, indices: Ids, weights: Ids, advance: Callable[[int], None]
) -> Ids: ...
def mark_needed(
    indptr: Ids,
    sources: Ids,
    indices: Ids,
    edge_ids: Ids,
    kept: NDArray[np.uint8],
    advance: Callable[[int], None],
) -> None: ...
