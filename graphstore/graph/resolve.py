"""From the nodes and edges that a caller mentions to ids. An `int` is an id, a `str` a name."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.errors import InputError, NodeNotFoundError
from graphstore.graph.arguments import (
    Items,
    as_integers,
    as_items,
    first_outside,
    is_integer,
    is_scalar_array,
    unwrapped,
)
from graphstore.graph.buffers import is_text, joined, to_numpy
from graphstore.graph.labels import as_labels
from graphstore.graph.names import Names, find_labels, find_name
from graphstore.graph.parts import Parts
from graphstore.kernels.arrays import Ids
from graphstore.kernels.lookup import NodeFinder, are_ids
from graphstore.system.reporting import counted, quoted, warn

NodeLike = int | np.integer[Any] | str
NodesLike = NodeLike | Iterable[NodeLike] | NDArray[Any]
EdgesLike = int | np.integer[Any] | Iterable[int] | NDArray[Any]

ONE_NODE: frozenset[type] = frozenset({int, str, np.int32, np.int64})
_FEW = 4096

_warned: WeakSet[Names] = WeakSet()


def is_single(value: object) -> bool:
    if type(value) in ONE_NODE:
        return True
    return isinstance(value, str) or not isinstance(value, Iterable) or is_scalar_array(value)


def _one_or_many(values: Any, name: str) -> Items:
    return [unwrapped(values)] if is_single(values) else as_items(values, name)


def node_finder(parts: Parts) -> Callable[[Any], int]:
    """`node_id`, compiled for a plain id or name."""
    by_name = partial(find_name, parts.names, parts.num_nodes)
    return NodeFinder(parts.num_nodes, by_name, partial(node_id, parts)).find


def node_id(parts: Parts, node: Any, ambiguous: bool = True) -> int:
    if not is_single(node):
        raise InputError(f"one node is needed here, not {quoted(node)}\nPass one id or one name.")
    if type(node) not in ONE_NODE:
        node = unwrapped(node)
    if isinstance(node, str):
        found = find_name(parts.names, parts.num_nodes, node)
        if found < 0:
            raise _no_name(parts, node)
        return found
    if not is_integer(node):
        node = as_integers([node], "nodes")[0]
    if not 0 <= node < parts.num_nodes:
        raise _no_id(parts, int(node))
    if ambiguous and type(node) is int:
        _warn_of_plain_ints(parts, [node])
    return int(node)


def node_ids(parts: Parts, nodes: Any, *, ambiguous: bool = True) -> Ids:
    """Pass `ambiguous=False` where the caller plainly means ids, so an int draws no warning."""
    if type(nodes) is np.ndarray and _are_few_ids(parts, nodes):
        return nodes
    if type(nodes) in ONE_NODE or (ambiguous and is_single(nodes)):
        return np.array([node_id(parts, nodes, ambiguous)], parts.index_dtype)
    items = _one_or_many(nodes, "nodes")
    if (chosen := _mask_positions(items, parts.num_nodes, "node")) is not None:
        return chosen.astype(parts.index_dtype)
    ids = _unchecked_node_ids(parts, items)
    if (row := first_outside(ids, parts.num_nodes)) is not None:
        node = items[row].as_py() if isinstance(items, pa.ChunkedArray) else items[row]
        raise _no_name(parts, node) if isinstance(node, str) else _no_id(parts, int(node))
    if ambiguous:
        _warn_of_plain_ints(parts, items)
    return np.ascontiguousarray(ids, parts.index_dtype)


def _are_few_ids(parts: Parts, ids: NDArray[Any]) -> bool:
    """As a query gives them. For so few, NumPy's calls would take longer than the check."""
    is_plain = ids.dtype == parts.index_dtype and ids.ndim == 1 and ids.flags.c_contiguous
    return is_plain and len(ids) <= _FEW and are_ids(ids, parts.num_nodes)


def has_nodes(parts: Parts, nodes: Any) -> NDArray[np.bool_]:
    if type(nodes) is str:
        return np.array([find_name(parts.names, parts.num_nodes, nodes) >= 0])
    items = _one_or_many(nodes, "nodes")
    ids = _unchecked_node_ids(parts, items)
    _warn_of_plain_ints(parts, items)
    return np.asarray((ids >= 0) & (ids < parts.num_nodes), bool)


def label_ids(parts: Parts, labels: Any) -> Ids:
    """The ids of names, where an int is a label too."""
    if type(labels) is str:
        return node_ids(parts, labels)
    wanted = as_labels(_one_or_many(labels, "names"), "names", errors="surrogatepass")
    ids = find_labels(parts.names, parts.num_nodes, wanted, parts.index_dtype)
    if (row := first_outside(ids, parts.num_nodes)) is not None:
        label = wanted[row]
        raw = label.as_buffer().to_pybytes() if is_text(wanted.type) else b"%d" % label.as_py()
        raise _no_name(parts, raw.decode("utf-8", "surrogatepass"))
    return ids


def edge_ids(parts: Parts, edges: Any) -> Ids:
    items = _one_or_many(edges, "edges")
    if (chosen := _mask_positions(items, parts.num_edges, "edge")) is not None:
        return chosen.astype(parts.index_dtype)
    ids = as_integers(items, "edges")
    if (row := first_outside(ids, parts.num_edges)) is not None:
        raise InputError(
            f"there is no edge {ids[row]}: the graph has {counted(parts.num_edges, 'edge')}\n"
            "Edge ids count from 0; g.edge_ids(src, dst) finds them."
        )
    return np.ascontiguousarray(ids, parts.index_dtype)


def _unchecked_node_ids(parts: Parts, items: Items) -> NDArray[Any]:
    """An unknown name gives -1, and an id stays as it is."""
    if isinstance(items, pa.ChunkedArray) and is_text(items.type):
        return _find(parts, items)
    if not isinstance(items, list):
        return as_integers(items, "nodes")
    kinds = set(map(type, items))
    if not any(issubclass(kind, str) for kind in kinds):
        return as_integers(items, "nodes")
    if kinds == {str}:
        return _find(parts, items)
    is_name = np.array([isinstance(item, str) for item in items])
    ids = as_integers([0 if isinstance(item, str) else item for item in items], "nodes")
    ids[is_name] = _find(parts, [item for item in items if isinstance(item, str)])
    return ids


def _find(parts: Parts, names: Items) -> Ids:
    # Text that is not valid Unicode is looked up like any other, and names no node.
    wanted = as_labels(names, "nodes", errors="surrogatepass")
    return find_labels(parts.names, parts.num_nodes, wanted, parts.index_dtype)


def _mask_positions(items: Items, size: int, noun: str) -> Ids | None:
    """The positions that are true, if the items are a mask."""
    if isinstance(items, pa.ChunkedArray) and pa.types.is_boolean(items.type):
        items = to_numpy(joined(items.chunks, items.type))
    elif isinstance(items, list) and items and set(map(type, items)) <= {bool, np.bool_}:
        items = np.array(items)
    if not isinstance(items, np.ndarray) or items.dtype != bool:
        return None
    if len(items) != size:
        raise InputError(
            f"the mask has length {len(items):,} but the graph has {counted(size, noun)}\n"
            f"Pass one bool for each {noun}."
        )
    return np.flatnonzero(items)


def _warn_of_plain_ints(parts: Parts, items: Items) -> None:
    """NumPy integers come from our own results, but a plain int may be meant as a label."""
    names = parts.names
    if names is None or not isinstance(items, list) or int not in map(type, items):
        return
    if names not in _warned and names.misleading:
        node = next(item for item in items if type(item) is int)
        _warned.add(names)
        warn(
            f"{node} is read as an id, and this graph's integer labels differ from its ids. "
            f"For the node labelled {node}, pass '{node}' or g.ids_of({node})."
        )


def _no_id(parts: Parts, node: int) -> NodeNotFoundError:
    message = f"there is no node with id {node}: the graph has {counted(parts.num_nodes, 'node')}\n"
    if parts.names is not None and _find(parts, [str(node)])[0] >= 0:
        return NodeNotFoundError(f"{message}For the node labelled {node}, pass '{node}'.")
    return NodeNotFoundError(f"{message}Ids count from 0.")


def _no_name(parts: Parts, name: str) -> NodeNotFoundError:
    if parts.names is None:
        count = counted(parts.num_nodes, "node")
        advice = f"The graph has no names: its {count} answer to their ids, counted from 0."
    elif near := parts.names.near(name):
        advice = f"Did you mean {' or '.join(map(quoted, near))}?"
    else:
        advice = "No name is close to it. Check the spelling, and that this is the right graph."
    return NodeNotFoundError(f"there is no node named {quoted(name)}\n{advice}")
