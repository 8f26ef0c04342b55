"""PyTorch Geometric's remote backend: a FeatureStore, a GraphStore and a sampler over one graph.

PyG is optional and slow to import, so the classes here get its base classes on first use.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.arguments import untensored
from graphstore.graph.features import column_named
from graphstore.graph.graph import ColumnLike
from graphstore.graph.internals import parts_of, resolve_nodes
from graphstore.graph.nested import item_positions
from graphstore.graph.resolve import is_single
from graphstore.kernels.gather import check_ids
from graphstore.pickles import stable
from graphstore.query.sample import checked_fanouts, sample_neighbors
from graphstore.system.optional import require
from graphstore.system.reporting import counted, note, quoted

# Columns by their own names, or by the names that they are to have in a batch.
Chosen = str | Iterable[str] | Mapping[str, str] | None

_PURPOSE = "training with PyG"
# What a loader sets in each batch.
_TAKEN = """batch batch_size e_id edge_index input_id n_id num_nodes num_sampled_edges
    num_sampled_nodes seed_time""".split()  # noqa: SIM905


def to_pyg(g: Graph, *, node_attrs: Chosen = None, edge_attrs: Chosen = None) -> tuple[Any, Any]:
    """A read-only `FeatureStore` and `GraphStore`, as the `data` of PyG's `NodeLoader`.

    A batch gets its rows of every attribute of numbers or tensors, under the attribute's name.
    `node_attrs` and `edge_attrs` choose some instead, and as a dict rename them: `{"y": "label"}`.
    Nothing is copied, and for a stored graph both pickle as references.
    """
    parts_of(g)
    columns: dict[str, tuple[str, str]] = {}
    for noun, chosen in (("node", node_attrs), ("edge", edge_attrs)):
        for key, name in _choose(g, noun, chosen).items():
            if key in columns or key in _TAKEN or not isinstance(key, str):
                raise InputError(
                    f"the {noun} attribute {quoted(name)} cannot be called {quoted(key)} in a "
                    f"batch\nGive it a name of its own, as in {noun}_attrs={{'other': "
                    f"{quoted(name)}}}, or leave it out of {noun}_attrs."
                )
            columns[key] = noun, name
    return pyg_object("FeatureStore", g, columns), pyg_object("GraphStore", g)


def pyg_sampler(
    g: Graph, fanouts: int | Iterable[int], *, replace: bool = False, weights: ColumnLike = None
) -> Any:
    """`sample_neighbors` over in-edges, as the `node_sampler` of PyG's `NodeLoader`.

    It draws its seeds from torch's generator, so `torch.manual_seed` makes a run repeatable.
    """
    fanouts = checked_fanouts(fanouts)
    sample_neighbors(g, [], fanouts, weights=weights)  # A mistake shows here, not in a worker.
    return pyg_object("BaseSampler", g, fanouts, replace, weights)


def _choose(g: Graph, noun: str, chosen: Any) -> dict[str, str]:
    columns = getattr(parts_of(g), f"{noun}_attrs")
    if not isinstance(chosen, Mapping | None):
        names = [chosen] if is_single(chosen) else list(chosen)
        for name in names:
            column_named(columns, name, noun)
        chosen = dict(zip(names, names, strict=True))
    usable = {}
    for key, name in ({name: name for name in columns} if chosen is None else chosen).items():
        try:
            _features(g, noun, name, [])
            usable[key] = name
        except InputError as error:
            if chosen is not None:
                raise
            note(f"{error.cause}, so batches will not have it")
    return usable


def _features(g: Graph, noun: str, name: str, rows: Any) -> NDArray[Any]:
    return (g.node_features if noun == "node" else g.edge_features)(name, rows)


def _tensor(values: NDArray[Any]) -> Any:
    return require("torch", _PURPOSE).from_numpy(values)


def _read_only(*_: object) -> NoReturn:
    raise InputError(
        "a graph cannot be changed through PyG\n"
        "Make a new one with g.with_attrs or graphstore.edit, and pass that to to_pyg."
    )


@stable
class _Backend:
    """One of PyG's abstract classes, which pickles as its arguments."""

    MODULE: ClassVar[str] = "data"
    _arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return pyg_object, (type(self).__name__, *self._arguments)


class _FeatureStore(_Backend):
    _put_tensor = _remove_tensor = _read_only

    def __init__(self, g: Graph, columns: dict[str, tuple[str, str]]) -> None:
        super().__init__()
        self._g, self._columns = self._arguments = g, columns

    def get_all_tensor_attrs(self) -> list[Any]:
        attr = _module("data").TensorAttr
        return [attr(group_name=None, attr_name=key) for key in self._columns]

    def _get_tensor(self, attr: Any) -> Any:
        noun, name = self._column(attr)
        rows = attr.index if noun == "node" else self._edges_with(attr.index, name)
        if isinstance(rows, slice):
            rows = range(self._g.num_nodes)[rows]
        values = _tensor(_features(self._g, noun, name, rows))
        return values[0] if rows is not None and is_single(rows) else values

    def _get_tensor_size(self, attr: Any) -> tuple[int, ...]:
        if attr.index is not None:
            return tuple(self._get_tensor(attr).shape)
        noun, name = self._column(attr)
        return getattr(self._g, f"num_{noun}s"), *_features(self._g, noun, name, []).shape[1:]

    def _column(self, attr: Any) -> tuple[str, str]:
        _check_untyped(attr.group_name)
        if attr.attr_name not in self._columns:
            raise InputError(
                f"the feature store has no attribute {quoted(attr.attr_name)}\n"
                f"Pass one of {quoted(list(self._columns))}."
            )
        return self._columns[attr.attr_name]

    def _edges_with(self, nodes: Any, name: str) -> Any:
        if nodes is None:
            return None
        if not hasattr(nodes, "sampled_edges"):
            raise InputError(
                f"the edge attribute {quoted(name)} is asked for without the edges of a sample\n"
                "Sample with graphstore.pyg_sampler, or pass edge_attrs=[] to to_pyg. For any "
                "edges, use g.edge_features."
            )
        edges, num_edges = nodes.sampled_edges
        if num_edges != self._g.num_edges:
            raise InputError(
                f"the sampler's graph has {counted(num_edges, 'edge')} but that of the edge "
                f"attribute {quoted(name)} has {self._g.num_edges:,}\n"
                "Pass the same graph to to_pyg and pyg_sampler."
            )
        return edges


class _GraphStore(_Backend):
    """It offers the COO alone, so that PyG's `csr()` and `csc()` lead back to the edges' ids."""

    _put_edge_index = _remove_edge_index = _read_only

    def __init__(self, g: Graph) -> None:
        super().__init__()
        (self._g,) = self._arguments = (g,)

    def get_all_edge_attrs(self) -> list[Any]:
        return [_module("data").EdgeAttr(None, "coo", size=(self._g.num_nodes,) * 2)]

    def _get_edge_index(self, attr: Any) -> Any:
        _check_untyped(attr.edge_type)
        if attr.layout.value != "coo":
            return None
        ends = np.stack(self._g.coo(), dtype=np.int64)
        check_ids(ends.reshape(-1), self._g.num_nodes)
        return tuple(map(_tensor, ends))


class _Sampler(_Backend):
    MODULE = "sampler"

    def __init__(self, g: Graph, fanouts: list[int], replace: bool, weights: Any) -> None:
        self._arguments = g, fanouts, replace, weights

    def sample_from_nodes(self, index: Any, **_: object) -> Any:
        _check_untyped(index.input_type)
        if index.time is not None:
            raise InputError(
                "input_time is given, but this sampler knows nothing of time\n"
                "Leave it out, and filter the edges with graphstore.where first."
            )
        g, fanouts, replace, weights = self._arguments
        seeds = resolve_nodes(g, untensored(index.node))
        # PyG lets seeds repeat, as its ImbalancedSampler does. Each has its row and its own edges.
        distinct, firsts, places = np.unique(seeds, return_index=True, return_inverse=True)
        seed = int(require("torch", _PURPOSE).randint(2**62, (), device="cpu"))
        sample = sample_neighbors(g, distinct, fanouts, replace=replace, weights=weights, seed=seed)
        (src, dst), first_hop = sample.graph.coo(), sum(sample.num_sampled_edges[:1])
        degrees = np.bincount(dst[:first_hop], minlength=len(distinct))
        drawn = item_positions((degrees.cumsum() - degrees)[places], degrees[places])
        kept = np.concatenate([drawn, np.arange(first_hop, len(src))])
        nodes = np.concatenate([seeds, sample.nodes[len(distinct) :]], dtype=np.int64)
        rows = np.concatenate([firsts, np.arange(len(seeds), len(nodes))])
        targets = [np.repeat(np.arange(len(seeds)), degrees[places]), rows[dst[first_hop:]]]
        fields = {
            "node": _tensor(nodes),
            "row": _tensor(rows[src[kept]]),
            "col": _tensor(np.concatenate(targets)),
            "edge": _tensor(sample.edges[kept].astype(np.int64)),
            "num_sampled_nodes": [len(seeds), *sample.num_sampled_nodes[1:]],
            "num_sampled_edges": [len(drawn), *sample.num_sampled_edges[1:]][: len(fanouts)],
            "metadata": (index.input_id, None),
        }
        return pyg_object("SamplerOutput", g.num_edges, fields)

    def sample_from_edges(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            "this sampler starts from nodes, so it cannot serve a LinkLoader\n"
            "Use graphstore.sample_neighbors, with the links' ends as its seeds."
        )


class _Output(_Backend):
    """A loader shows a FeatureStore only `node`, so that carries the edges for their features."""

    MODULE = "sampler"
    edge: Any

    def __init__(self, num_edges: int, fields: dict[str, Any]) -> None:
        super().__init__(**fields)
        self._num_edges = num_edges

    @property
    def node(self) -> Any:
        # Anew each time, since a transform may change the edges, and pickling drops the mark.
        node = vars(self)["node"][:]
        node.sampled_edges = self.edge, self._num_edges
        return node

    @node.setter
    def node(self, node: Any) -> None:
        vars(self)["node"] = node

    def __reduce__(self) -> tuple[Any, ...]:
        fields = dict(vars(self))
        return pyg_object, ("SamplerOutput", fields.pop("_num_edges"), fields)


def _check_untyped(kind: object) -> None:
    if kind is not None:
        raise InputError(
            f"the graph has no types of nodes or edges, and so none called {quoted(kind)}\n"
            "Pass input_nodes as a tensor alone, and None where PyG asks for a type."
        )


_CLASSES: dict[str, type[_Backend]] = {
    "FeatureStore": _FeatureStore,
    "GraphStore": _GraphStore,
    "BaseSampler": _Sampler,
    "SamplerOutput": _Output,
}


def _module(name: str) -> Any:
    require("torch", _PURPOSE, "'arrow-graphstore[pyg]'")
    return require(f"torch_geometric.{name}", _PURPOSE, "'arrow-graphstore[pyg]'")


@cache
def _with_base(name: str) -> type:
    ours = _CLASSES[name]
    return type(name, (ours, getattr(_module(ours.MODULE), name)), {"__module__": __name__})


def pyg_object(name: str, *arguments: Any) -> Any:
    """Our instance of PyG's class of this name."""
    return _with_base(name)(*arguments)
