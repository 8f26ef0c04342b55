"""The code in docs/storage.md reads a store and a pack with no help from graphstore."""

import pickle
import subprocess
import sys

import pyarrow as pa

import graphstore as gs
from tests.support.examples import code_blocks
from tests.support.samples import columns_of_every_type, random_graph

CALLS = """
import pickle, sys
store, pack, *names = sys.argv[1:]
found = [(read_version(store, name, 1), read_packed(pack, name)) for name in names]
assert "graphstore" not in sys.modules
pickle.dump(found, sys.stdout.buffer)
"""


def primary_arrays(g):
    arrays = {("src", ""): pa.array(g.coo()[0]), ("dst", ""): pa.array(g.coo()[1])}
    if g.names is not None:
        arrays["names", ""] = g.names
    for role, table in (("node_attr", g.node_attrs), ("edge_attr", g.edge_attrs)):
        arrays |= {(role, name): table[name].chunk(0) for name in table.column_names}
    return arrays


def derived_arrays(g):
    return {
        (f"{side}_{field}", ""): pa.array(values)
        for side, layout in (("out", g.csr()), ("in", g.csc()))
        for field, values in layout._asdict().items()
    }


def test_the_documented_readers_find_every_array(store, tmp_path):
    three = gs.Graph.from_edges([0, 1], [1, 2])
    graphs = {
        "large": random_graph(3_000, 20_000),
        "types": three.with_attrs(nodes=columns_of_every_type()),
        "spans bundles": three.with_attrs(
            nodes={f"c{i}": pa.array([i, 0, 0], pa.int16()) for i in range(300)}
        ),
        "shares columns": three.with_attrs(nodes={f"c{i}": [i, None, 0] for i in range(40)}),
    }
    tiny = {
        f"stacked {n}": gs.Graph.from_names(["a"], ["b" * n], edge_attrs={"w": [n]})
        for n in range(1, 9)
    }
    store.save_many(graphs := graphs | tiny)
    store.pack(tmp_path / "pack.zip")
    program = "\n".join([*code_blocks("storage.md", "python"), CALLS])
    command = [sys.executable, "-c", program, store.path, tmp_path / "pack.zip", *graphs]
    found = pickle.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    for (name, g), (stored, packed) in zip(graphs.items(), found, strict=True):
        stored[1].pop(("name_index", ""), None)
        assert stored == (
            g.num_nodes,
            primary_arrays(g) | ({} if name in tiny else derived_arrays(g)),
        )
        assert packed == (g.num_nodes, primary_arrays(g))
