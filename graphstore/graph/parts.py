"""Everything that a graph consists of. Graphs that are made from one another share parts."""

from dataclasses import dataclass, field

from graphstore.graph.attributes import Columns
from graphstore.graph.names import Names
from graphstore.graph.once import once
from graphstore.graph.topology import Topology
from graphstore.kernels.arrays import IndexDType
from graphstore.pickles import stable

# The array of `Parts.structure` that gives each node's scope, in a graph that has scopes.
SCOPE_LABELS = "scope_labels"


@stable
@dataclass(frozen=True, eq=False)
class Parts:
    topology: Topology
    names: Names | None = None
    node_attrs: Columns = field(default_factory=dict)
    edge_attrs: Columns = field(default_factory=dict)
    metadata: str = "{}"
    # Opaque bytes by name, such as a model's weights.
    blobs: Columns = field(default_factory=dict)
    # What a subclass of Graph keeps for itself.
    structure: Columns = field(default_factory=dict)

    @once
    def num_nodes(self) -> int:
        return self.topology.num_nodes

    @property
    def num_edges(self) -> int:
        return len(self.topology.src)

    @once
    def index_dtype(self) -> IndexDType:
        dtype: IndexDType = self.topology.src.dtype
        return dtype
