import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Positions = NDArray[np.int32]

def find_marks(text: _Bytes, separator: int, marks: _Positions) -> int: ...
def measure_cells(
    text: _Bytes, separator: int, marks: _Positions, offsets: _Positions, starts: _Positions
) -> int: ...
def copy_cells(text: _Bytes, starts: _Positions, offsets: _Positions, cells: _Bytes) -> int: ...
