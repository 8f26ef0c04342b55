from graphstore.kernels.arrays import Ids

class Search:
    def __init__(
        self,
        num_nodes: int,
        starts: Ids,
        ahead: tuple[Ids, ...],
        behind: tuple[Ids, ...] | None = None,
        *,
        both_ways: bool = False,
        keep_levels: bool = False,
    ) -> None: ...
    def run(self, depth: int | None = None) -> None: ...
    def ascending(self, include_starts: bool = True) -> Ids: ...
    def distances(self) -> Ids: ...
