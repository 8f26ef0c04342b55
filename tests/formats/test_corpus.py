"""Real files, against figures that other libraries computed."""

import csv

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import graphstore as gs


def answers(corpus):
    with (corpus / "answers.tsv").open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def test_edge_tables(corpus):
    tables = [row for row in answers(corpus) if row["path"].startswith(("edgelist/", "ldbc/"))]
    rows = [row for row in tables if row["nodes"]]
    assert rows
    for row in rows:
        g = gs.read(corpus / row["path"])
        matrix = coo_array((np.ones(g.num_edges), g.coo()), shape=(g.num_nodes,) * 2)
        counts = [connected_components(matrix, connection=kind)[0] for kind in ("strong", "weak")]
        expected = [int(row[key]) for key in ("nodes", "edges", "strong", "weak")]
        assert [g.num_nodes, g.num_edges, *counts] == expected, row["path"]


def test_node_tables(corpus):
    routes = f"{corpus}/edgelist/air-routes-latest"
    g = gs.read(f"{routes}-edges.csv", nodes=f"{routes}-nodes.csv")
    assert (g.num_nodes, g.num_edges) == (3749, 57645)
    assert g.node_attrs["code:string"][g.ids_of("3")[0]].as_py() == "AUS"

    example = f"{corpus}/ldbc/example-directed"
    assert gs.read(f"{example}.e", nodes=f"{example}.v").num_nodes == 10
    for result, first in (("BFS", [0, 2**63 - 1]), ("WCC", [1, 1])):
        g = gs.read(f"{example}.e", nodes=f"{example}-{result}")
        assert g.node_attrs["column_1"].to_pylist()[:2] == first


def test_other_formats_are_refused(corpus):
    others = [row for row in answers(corpus) if not row["path"].startswith(("edgelist/", "ldbc/"))]
    assert others
    for row in others:
        with pytest.raises(gs.InputError, match="looks like"):
            gs.read(corpus / row["path"])
