import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.kernels.arrays import Ids

INDEX_ENCODING: str

def hash_labels(array: pa.Array) -> NDArray[np.uint64]: ...
def build_index(array: pa.Array, room: int = 0) -> tuple[NDArray[np.uint64], int]: ...
def look_up(
    array: pa.Array, slots: NDArray[np.uint64], wanted_array: pa.Array, ids: Ids
) -> None: ...

class LabelFinder:
    def __init__(self, array: pa.Array, slots: NDArray[np.uint64]) -> None: ...
    def find(self, wanted: bytes, /) -> int: ...

def find_known(
    wanted_array: pa.Array,
    count: int,
    slots: NDArray[np.uint64],
    offsets: NDArray[np.int64],
    text: NDArray[np.uint8],
    ids: Ids,
) -> None: ...
def number_pairs(
    sources_array: pa.Array,
    targets_array: pa.Array,
    count: int,
    slots: NDArray[np.uint64],
    offsets: NDArray[np.int64],
    text: NDArray[np.uint8],
    src: Ids,
    dst: Ids,
) -> int: ...
