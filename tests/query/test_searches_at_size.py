"""Reach, paths and subgraphs at the sizes that take their fast paths, and on damaged arrays."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.csgraph import dijkstra

import graphstore as gs
from tests.support.allocations import peak_memory
from tests.support.damage import damaged_copies
from tests.support.strategies import from_pairs

# A set is hashed up to 128 members here, so a growing search passes through both forms.
N = 2**17


def random_edges(rng):
    """Wide levels, which are pulled."""
    return rng.integers(N, size=(2, 6 * N))


def power_law_edges(rng):
    """Hubs, whose rows are bisected, and many parallel edges."""
    return (N * rng.random((2, 4 * N)) ** 6).astype(np.int64)


def deep_edges(rng):
    """Narrow levels, many of which are swept in one call."""
    dst = np.repeat(np.arange(1, N), 3)
    return np.maximum(dst - rng.integers(1, 12, len(dst)), 0), dst


def grid_edges(_):
    ids = np.arange(N).reshape(256, -1)
    return np.append(ids[:, :-1], ids[:-1]), np.append(ids[:, 1:], ids[1:])


@pytest.fixture(
    scope="module",
    params=[
        (random_edges, "int32"),
        (random_edges, "int64"),
        (power_law_edges, "int32"),
        (deep_edges, "int64"),
        (grid_edges, "int32"),
    ],
    ids=lambda param: f"{param[0].__name__}-{param[1]}",
)
def large(request):
    make_edges, width = request.param
    g = gs.Graph.from_edges(*make_edges(np.random.default_rng(0)), N).astype(width)
    g.csr(), g.csc()
    return g, scipy.sparse.csr_array((np.ones(g.num_edges), g.coo()), shape=(N, N))


def hops(matrix, starts, **options):
    return dijkstra(matrix, indices=starts, unweighted=True, min_only=True, **options)


def assert_is_induced(part, g, nodes):
    position = np.full(g.num_nodes, -1)
    position[nodes] = np.arange(len(nodes))
    src, dst = (position[ends] for ends in g.coo())
    edges = np.flatnonzero((src >= 0) & (dst >= 0))
    assert np.array_equal(part.nodes, nodes)
    assert np.array_equal(part.edges, edges)
    assert np.array_equal(part.graph.coo(), (src[edges], dst[edges]))


def test_reach_equals_scipy(large):
    g, matrix = large
    starts = [1000, 70_000]
    for query, followed in [(gs.descendants, matrix), (gs.ancestors, matrix.T)]:
        distance = hops(followed, starts)
        for depth in [1, 2, 4, 6, 7, 50, None]:
            expected = np.flatnonzero((distance > 0) & (distance <= (depth or N)))
            assert np.array_equal(query(g, starts, depth=depth), expected)


def test_distances_and_paths_equal_scipy(large):
    g, matrix = large
    src, dst = g.coo()
    expected = np.nan_to_num(hops(matrix, 1000), posinf=-1)
    assert np.array_equal(gs.distances(g, 1000), expected)
    only_rows = gs.Graph.from_edges(src, dst, N)
    assert np.array_equal(gs.distances(only_rows, 1000), expected)

    for target in [*range(990, 1030), *range(0, N, 3001), expected.argmin(), expected.argmax()]:
        path = gs.shortest_path(g, 1000, target)
        assert gs.has_path(g, 1000, target) == (path is not None) == (expected[target] >= 0)
        if path:
            assert len(path.edges) == expected[target]
            assert np.array_equal(path.nodes, [1000, *dst[path.edges]])
            assert np.array_equal(path.nodes, [*src[path.edges], target])


@pytest.mark.parametrize("size", [10, 100, 1500, N // 10, N - 100])
def test_subgraph_equals_numpy(large, size):
    g, _ = large
    nodes = np.random.default_rng(size).permutation(min(2 * size, N))[:size]
    for listed in nodes, np.sort(nodes):  # In the second, a node's rank is its new id.
        assert_is_induced(gs.subgraph(g, listed), g, listed)


@pytest.mark.parametrize("size", [500, 50_000])
def test_edge_subgraph_equals_numpy(large, size):
    g, _ = large
    edges = np.random.default_rng(size).permutation(2 * size)[:size]
    ends = np.stack(g.coo(), axis=1)[edges]
    part = gs.edge_subgraph(g, edges)
    assert part.nodes.tolist() == list(dict.fromkeys(ends.ravel().tolist()))
    assert np.array_equal(part.nodes[np.stack(part.graph.coo(), axis=1)], ends)


def test_a_subgraph_is_the_same_on_any_number_of_threads(large, monkeypatch):
    g, _ = large
    nodes = np.random.default_rng(0).permutation(N)[: N // 3]
    for threads in "12":
        monkeypatch.setenv("GRAPHSTORE_THREADS", threads)
        assert_is_induced(gs.subgraph(g, nodes), g, nodes)


def nearly_ordered(rng, n):
    """A tree or a thin DAG whose ids follow its edges, so that it is scanned; and some strays."""
    dst = np.arange(1, n)
    src = (dst - 1) // 2 if rng.random() < 0.5 else np.maximum(dst - rng.integers(1, 3, n - 1), 0)
    kept = rng.random(n - 1) < rng.choice([0.995, 1])
    strays = rng.integers(n, size=(2, rng.integers(n // 50)))
    ends = np.hstack([[src[kept], dst[kept]], strays])
    return n - 1 - ends if rng.random() < 0.5 else ends


@pytest.mark.parametrize("width", ["int32", "int64"])
def test_a_scan_in_id_order_finds_what_the_levels_do(width):
    rng = np.random.default_rng(0)
    for n in rng.choice([640, 1000, 2047], 60):
        g = gs.Graph.from_edges(*nearly_ordered(rng, n), n).astype(width)
        for start in [0, n - 1, *rng.integers(n, size=3)]:
            distance = gs.distances(g, start)
            assert np.array_equal(gs.descendants(g, start), np.flatnonzero(distance > 0))
            assert np.array_equal(gs.ancestors(g, start), gs.ancestors(g, start, depth=n))
            for target in [distance.argmin(), distance.argmax()]:
                assert gs.has_path(g, start, target) == (distance[target] >= 0)
        for damaged in damaged_copies(g, rng, 5):
            for start in (0, n - 1):
                with contextlib.suppress(gs.CorruptError):
                    assert len(gs.descendants(damaged, start)) < n


def test_neighbourhoods_and_ways_equal_scipy(large):
    g, matrix = large
    distance = hops(matrix, 90_000, directed=False, limit=5)
    for k in [1, 2, 5]:
        part = gs.khop_subgraph(g, 90_000, k, direction="both")
        assert_is_induced(part, g, np.flatnonzero(distance <= k))
    for source, target in [(3, 600), (N - 600, N - 1), (1000, 100_000)]:
        on_a_way = np.isfinite(hops(matrix, source) + hops(matrix.T, target))
        assert_is_induced(gs.subgraph_between(g, source, target), g, np.flatnonzero(on_a_way))


def test_threads_get_the_same_answers(large):
    g, _ = large

    def answers(node):
        parts = gs.descendants(g, node), gs.khop_subgraph(g, node, 3).edges
        return [part.tobytes() for part in parts], gs.has_path(g, node, N - 1)

    nodes = range(0, N, N // 8)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, nodes)) == list(map(answers, nodes))


@pytest.fixture(scope="module")
def chain():
    ids = np.arange(1_000_000)
    g = gs.Graph.from_edges(ids[:-1], ids[1:])
    g.csr(), g.csc()
    return g


def test_a_million_node_chain(chain):
    ids = np.arange(chain.num_nodes)
    assert np.array_equal(gs.descendants(chain, 0), ids[1:])
    assert np.array_equal(gs.ancestors(chain, ids[-1]), ids[:-1])
    assert np.array_equal(gs.distances(chain, 0), ids)
    path = gs.shortest_path(chain, 0, ids[-1])
    assert np.array_equal(path.nodes, ids)
    assert np.array_equal(path.edges, ids[:-1])
    assert not gs.has_path(chain, 500_001, 500_000)
    assert np.array_equal(gs.subgraph_between(chain, 1, ids[-2]).nodes, ids[1:-1])


@pytest.mark.parametrize(
    "query",
    [
        lambda g: gs.descendants(g, 500_000, depth=20),
        lambda g: gs.ancestors(g, 20),
        lambda g: gs.shortest_path(g, 500_000, 500_020),
        lambda g: gs.has_path(g, 500_000, 20),
        lambda g: gs.subgraph(g, range(0, 1_000_000, 100_000)),
        lambda g: gs.edge_subgraph(g, [7, 900_000]),
        lambda g: gs.khop_subgraph(g, 500_000, 5, direction="both"),
        lambda g: gs.subgraph_between(g, 5, 20),
        lambda g: gs.subgraph_between(g, 999_980, 999_990),
    ],
)
def test_a_small_query_allocates_far_less_than_a_bit_per_node(chain, query):
    assert peak_memory(lambda: query(chain)) < chain.num_nodes / 8 / 8


def test_a_hub_at_one_end_is_not_read():
    leaves = np.arange(1, N)
    g = gs.Graph.from_edges(np.zeros_like(leaves), leaves)
    g.csr(), g.csc()
    assert peak_memory(lambda: gs.shortest_path(g, 0, N - 1)) < N / 8
    assert peak_memory(lambda: gs.subgraph(g, [0, 5, N - 1])) < N / 8


def test_a_scan_takes_over_early_and_keeps_no_list_of_the_nodes():
    g = gs.Graph.from_edges(*deep_edges(np.random.default_rng(0)), N)
    g.csr(), g.csc()
    # The answer has 4 bytes for a node, and a queue would have 8.
    assert peak_memory(lambda: gs.descendants(g, 0)) < 6 * N
    assert peak_memory(lambda: gs.ancestors(g, N - 1)) < 6 * N


def test_a_scan_for_a_path_ends_at_its_target():
    """Damage beyond the target shows whether the rows there were read."""
    g = gs.Graph.from_edges(np.arange(N - 1), np.arange(1, N))
    indptr, indices, edge_ids = (array.copy() for array in g.csr())
    indices[N // 2] = -1
    vars(g._parts.topology.outgoing)["shared"] = gs.Adjacency(indptr, indices, edge_ids)
    assert gs.has_path(g, 0, N // 4)
    with pytest.raises(gs.CorruptError):
        gs.has_path(g, 0, N - 1)


def test_a_search_ends_at_the_meeting_and_not_with_its_level():
    """The first of two rows meets the other search, and the second is a hub's."""
    leaves = np.arange(5, N)
    src, dst = [0, 0, 1], [1, 2, 3]
    src += [2] * len(leaves) + [4] * (2 * N)
    dst += [*leaves, *[3] * (2 * N)]
    g = gs.Graph.from_edges(src, dst)
    g.csr(), g.csc()
    assert gs.shortest_path(g, 0, 3).nodes.tolist() == [0, 1, 3]
    assert peak_memory(lambda: gs.has_path(g, 0, 3)) < N / 8


@pytest.mark.parametrize("width", ["int32", "int64"])
@pytest.mark.parametrize(
    "query",
    [
        lambda g: gs.descendants(g, 0),
        lambda g: gs.ancestors(g, [0, 1], depth=2),
        lambda g: gs.distances(g, 0),
        lambda g: gs.shortest_path(g, 0, 11),
        lambda g: gs.has_path(g, 0, 11),
        lambda g: gs.subgraph(g, range(5)),
        lambda g: gs.subgraph(g, range(11)),
        lambda g: gs.edge_subgraph(g, range(30)),
        lambda g: gs.khop_subgraph(g, 0, 2, direction="both"),
        lambda g: gs.subgraph_between(g, 0, 11),
    ],
)
def test_garbage_gives_corrupt_error_or_an_answer(query, width):
    rng = np.random.default_rng(0)
    for num_nodes in [12, N // 2]:
        g = from_pairs(rng.integers(12, size=(40, 2)), num_nodes).astype(width)
        answered = 0
        for copy in damaged_copies(g, rng, 150):
            with contextlib.suppress(gs.CorruptError):
                query(copy)
                answered += 1
        assert answered < 150 or num_nodes > 12


def test_debian(corpus):
    g = gs.read(corpus / "edgelist" / "debian-depends.csv.gz")
    assert len(gs.ancestors(g, "libssl3")) == 25_286
    assert len(gs.descendants(g, "git")) == 49
    names = g.names_of(gs.shortest_path(g, "git", "libssl3").nodes)
    assert (names[0], len(names), names[-1]) == ("git", 4, "libssl3")
    assert g.has_edges(names[:-1], names[1:]).all()
    near = gs.khop_subgraph(g, "git", 1).graph
    assert set(near.names.to_pylist()) == {"git", *g.names_of(g.successors("git"))}
