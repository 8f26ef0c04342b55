"""An embedded store for directed graphs: save once, map from any process, query compiled.

The names here are the public API; the modules behind them are free to change.
"""

from typing import TYPE_CHECKING

from graphstore import pickles as _pickles  # noqa: F401 (old pickles need it to be loaded)
from graphstore.system.imports import export_on_use as _export_on_use

__version__ = "0.2.0"

# A layer is imported when one of its names is first used, so that `graphstore --help` loads no
# NumPy and a worker that is handed a graph loads no SQLAlchemy.
_LAYERS = {
    "dataflow": "Body Dataflow Op Port RefRelations extract outline partition",
    "drawing": "Drawing draw",
    "errors": """ConflictError CorruptError CycleError GraphNotFoundError GraphStoreError
        GraphStoreWarning InputError MapError MissingPackageError NodeNotFoundError StoreError""",
    "formats.read": "read",
    "formats.write": "write",
    "graph": "Adjacency Edges Graph",
    "ingest": "import_files",
    "interop": """from_fx from_networkx from_scipy from_torch pyg_sampler to_networkx to_pyg
        to_scipy to_torch""",
    "query": """Diff FusionChecker Partition Path Sample Subgraph UnionFind ancestor_counts
        ancestors batch collapse condensation critical_path descendant_counts descendants describe
        diff distances dominators edge_subgraph edit feedback_edges find_cycle has_path is_dag
        khop_subgraph sample_neighbors select select_edges shortest_path shortest_paths
        simple_cycles strongly_connected_components subgraph subgraph_between
        topological_generations topological_sort transitive_reduction weakly_connected_components
        where""",
    "rules": "Violation check",
    "store": "Backup Collected Compacted Migration Problem Recovered Store Usage Version recover",
}

if TYPE_CHECKING:
    from graphstore.dataflow import *  # noqa: F403
    from graphstore.drawing import *  # noqa: F403
    from graphstore.errors import *  # noqa: F403
    from graphstore.formats.read import read as read
    from graphstore.formats.write import write as write
    from graphstore.graph import *  # noqa: F403
    from graphstore.ingest import *  # noqa: F403
    from graphstore.interop import *  # noqa: F403
    from graphstore.query import *  # noqa: F403
    from graphstore.rules import *  # noqa: F403
    from graphstore.store import *  # noqa: F403
else:
    __all__, __getattr__ = _export_on_use(__name__, _LAYERS)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
