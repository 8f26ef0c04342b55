from graphstore.kernels.arrays import Ids

LARGEST_EXACT: int

def greedy_order(
    indptr: Ids, indices: Ids, back_indptr: Ids, back_indices: Ids, order: Ids
) -> None: ...
def order_exactly(
    indptr: Ids, indices: Ids, starts: Ids, size: int, order: Ids, rank: Ids, edge_counts: Ids
) -> None: ...
def restore_edges(
    indptr: Ids, indices: Ids, src: Ids, dst: Ids, order: Ids, rank: Ids, budget: int
) -> None: ...
