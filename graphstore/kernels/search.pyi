from graphstore.kernels.arrays import Ids
from graphstore.kernels.lookup import RowReader

class Search:
    def __init__(
        self,
        starts: int | Ids,
        ahead: RowReader,
        behind: RowReader | None = None,
        keep_levels: bool = False,
        both_ways: bool = False,
    ) -> None: ...
    def run(self, depth: int | None = None) -> None: ...
    def ascending(self, include_starts: bool = True) -> Ids: ...
    def distances(self) -> Ids: ...
