"""PyG takes seconds to import, so no test does that before it runs, and only one in a child."""

import logging
import pickle
import re
import runpy
import sys
from importlib import import_module

import numpy as np
import pytest

import graphstore as gs
from graphstore.interop import pyg
from tests.support.examples import ROOT
from tests.support.strategies import stored

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore:This DataLoader will", "error:.*not writable"
)

NODES, EDGES = 300, 3000
SRC, DST = np.random.default_rng(0).integers(NODES - 1, size=(2, EDGES))
X = np.random.default_rng(1).random((NODES, 64), np.float32)
EDGE_X = np.random.default_rng(2).random((EDGES, 2))


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip(
        "torch_geometric", reason="it is not in the test extra; .ci/run installs it"
    )
    return import_module("torch")


@pytest.fixture(scope="module")
def loaders(torch):
    return import_module("torch_geometric.loader")


@pytest.fixture(scope="module")
def g():
    nodes = {"x": X, "y": np.arange(NODES) % 3, "title": ["text"] * NODES}
    edges = {"edge_attr": EDGE_X.tolist(), "is_even": np.arange(EDGES) % 2 == 0}
    return stored(gs.Graph.from_edges(SRC, DST, NODES, node_attrs=nodes, edge_attrs=edges))


def check(batch, inputs, fanouts):
    nodes, edges, (src, dst) = batch.n_id.numpy(), batch.e_id.numpy(), batch.edge_index.numpy()
    assert nodes.dtype == edges.dtype == src.dtype == np.int64
    assert nodes[: batch.batch_size].tolist() == inputs[batch.input_id].tolist()
    assert (nodes[src].tolist(), nodes[dst].tolist()) == (SRC[edges].tolist(), DST[edges].tolist())
    np.testing.assert_array_equal(batch.x.numpy(), X[nodes], strict=True)
    np.testing.assert_array_equal(batch.y.numpy(), nodes % 3)
    np.testing.assert_array_equal(batch.edge_attr.numpy(), EDGE_X[edges], strict=True)
    assert (batch.num_nodes, batch.num_sampled_nodes[0]) == (len(nodes), batch.batch_size)
    limits = np.repeat([*fanouts, 0], batch.num_sampled_nodes)
    due = np.minimum(np.bincount(DST, minlength=NODES)[nodes], limits)
    assert np.bincount(dst, minlength=len(nodes)).tolist() == due.tolist()
    hops = np.repeat(range(len(fanouts) + 1), batch.num_sampled_nodes)
    assert hops[dst].tolist() == np.repeat(range(len(fanouts)), batch.num_sampled_edges).tolist()


def test_batches_are_right_and_repeatable(g, torch, loaders):
    # The last batch has only a node without edges.
    inputs = torch.tensor([9, 4, 9, 200, 7, 7, 7, 1, NODES - 1])

    def epochs(fanouts, **options):
        torch.manual_seed(0)
        sampler = gs.pyg_sampler(g, iter(fanouts))
        loader = loaders.NodeLoader(gs.to_pyg(g), sampler, inputs, batch_size=4, **options)
        batches = [*loader, *loader]
        for batch in batches:
            check(batch, inputs, fanouts)
        return [batch.e_id.tolist() for batch in batches]

    drawn = epochs([3, 2])
    assert drawn == epochs([3, 2])
    assert drawn[:3] != drawn[3:]
    assert epochs([]) == [[]] * 6
    late = {"num_workers": 2, "multiprocessing_context": "fork", "filter_per_worker": False}
    drawn = epochs([3, 2], **late)
    assert drawn == epochs([3, 2], **late)
    assert drawn[:3] != drawn[3:]


@pytest.mark.parametrize(("start", "workers"), [("fork", 2), ("spawn", 1)])
def test_workers_get_references_and_draw_apart(g, torch, loaders, start, workers):
    data, sampler, inputs = gs.to_pyg(g), gs.pyg_sampler(g, [3, 3]), torch.tensor([5] * 4)
    pickled = pickle.dumps((data, sampler))
    assert len(pickled) < 1000
    assert b"graphstore.interop" not in pickled
    options = {"num_workers": workers, "multiprocessing_context": start}
    batches = list(loaders.NodeLoader(data, sampler, inputs, **options))
    for batch in batches:
        check(batch, inputs, [3, 3])
    assert len({tuple(batch.e_id.tolist()) for batch in batches}) == 4


def test_the_rest_of_pygs_interface(g, torch, loaders, caplog):
    inputs, sampler = torch.arange(8), gs.pyg_sampler(g, [4])
    with caplog.at_level(logging.INFO, "graphstore"):
        features, edges = data = gs.to_pyg(g)
    assert "'title' is of the type string" in caplog.text
    check(
        next(iter(loaders.NeighborLoader(data, [4], inputs, neighbor_sampler=sampler))), inputs, [4]
    )

    both_ways = {"transform_sampler_output": lambda out: out.to_bidirectional()}
    batch = loaders.NodeLoader(data, sampler, inputs, **both_ways)([0, 1])
    assert batch.num_edges > 8
    np.testing.assert_array_equal(batch.edge_attr, EDGE_X[batch.e_id])

    chosen = gs.to_pyg(g, node_attrs={"label": "y"}, edge_attrs="is_even")
    even = gs.pyg_sampler(g, 20, replace=True, weights="is_even")
    batch = loaders.NodeLoader(chosen, even, inputs)([0])
    assert batch.is_even.tolist() == [True] * 20
    assert {"x", "y", "label", "edge_attr"} & set(batch.keys()) == {"label"}

    for index in (3, slice(-5, None, 2), torch.tensor([4, 4]), None):
        expected = X if index is None else X[index]
        np.testing.assert_array_equal(features[None, "x", index].numpy(), expected, strict=True)
        assert features.get_tensor_size(None, "x", index) == expected.shape
    assert features.get_tensor_size(None, "edge_attr") == EDGE_X.shape
    sources, starts, ids = edges.csc()
    assert (len(starts), sources.tolist()) == (NODES + 1, SRC[ids].tolist())


def test_what_is_not_supported_is_refused(g, torch, loaders):
    features, edges = data = gs.to_pyg(g)
    sampler, ids = gs.pyg_sampler(g, [2]), torch.tensor([0, 1])
    other = gs.pyg_sampler(gs.where(g, edges="is_even"), [2])
    links = (None, torch.stack([ids, ids]))
    refused = {
        "cannot be changed": lambda: features.put_tensor(ids, None, "x", None),
        "through PyG": lambda: edges.put_edge_index((ids, ids), None, "coo"),
        "none called 'paper'": lambda: loaders.NodeLoader(data, sampler, ("paper", ids))([0]),
        "input_time": lambda: loaders.NodeLoader(data, sampler, ids, input_time=ids)([0]),
        "LinkLoader": lambda: loaders.LinkLoader(data, sampler, links)([0]),
        "same graph": lambda: loaders.NodeLoader(data, other, ids)([0]),
        "without the edges": lambda: features[None, "edge_attr", ids],
        "no attribute 'z'": lambda: features[None, "z", ids],
        "no node attribute 'z'": lambda: gs.to_pyg(g, node_attrs=["z"]),
        "of the type string": lambda: gs.to_pyg(g, node_attrs=["title"]),
        "edge attribute 'x' cannot": lambda: gs.to_pyg(g.with_attrs(edges={"x": SRC})),
        "called 'batch'": lambda: gs.to_pyg(g, node_attrs={"batch": "y"}),
        "not a Graph": lambda: gs.to_pyg("g"),
        "fanouts is a dict": lambda: gs.pyg_sampler(g, {"cites": [2]}),
        "no edge attribute 'w'": lambda: gs.pyg_sampler(g, [2], weights="w"),
    }
    for fault, call in refused.items():
        with pytest.raises(gs.InputError, match=fault):
            call()
    with pytest.raises(gs.NodeNotFoundError, match="id 300"):
        loaders.NodeLoader(data, sampler, ids + NODES)([0])


def test_the_example_learns_from_the_edges(torch, monkeypatch, capsys):
    options = ["--nodes", "2000", "--epochs", "3", "--start", "fork"]
    monkeypatch.setattr(sys, "argv", ["train_workers.py", *options])
    runpy.run_path(str(ROOT / "examples" / "train_workers.py"), run_name="__main__")
    with_edges, without = map(float, re.findall(r"edges: ([\d.]+)%", capsys.readouterr().out))
    assert 40 < without < 65 < 90 < with_edges


@pytest.mark.parametrize("missing", ["torch", "torch_geometric"])
def test_a_missing_package_is_named(g, monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.setattr(pyg, "_with_base", pyg._with_base.__wrapped__)
    for call in (lambda: gs.to_pyg(g), lambda: gs.pyg_sampler(g, [2])):
        with pytest.raises(gs.MissingPackageError, match=r"arrow-graphstore\[pyg\]"):
            call()
