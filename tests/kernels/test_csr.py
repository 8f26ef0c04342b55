import numpy as np
import pytest

from graphstore.errors import CorruptError
from graphstore.kernels.csr import build_csr, sort_by_counting, sort_in_buckets


def edges(shape, rng, n, m):
    rows, columns = rng.integers(n, size=(2, m))
    if shape == "hub":
        rows[rng.random(m) < 0.9] = n - 1
    if shape == "one a row":
        rows = rng.permutation(m)
        rows[-1] = rows[0]  # but for one, whose bucket alone needs sorting
        columns[0], columns[-1] = 1, 0
    order = {
        "sorted": np.lexsort((columns, rows)),
        "by row": np.argsort(rows),
        "by column": np.argsort(columns),
    }.get(shape, np.arange(m))
    return rows[order], columns[order]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("shape", ["random", "hub", "sorted", "by row", "by column"])
@pytest.mark.parametrize(("n", "m"), [(1, 5), (40, 30_000), (70_001, 300_000), (5_000_000, 900)])
def test_equals_a_plain_sort(shape, dtype, n, m):
    rows, columns = (ends.astype(dtype) for ends in edges(shape, np.random.default_rng(m), n, m))
    indptr, indices, edge_ids = build_csr(rows, columns, n)
    order = np.lexsort((columns, rows))
    assert np.array_equal(edge_ids, order)
    assert np.array_equal(indices, columns[order])
    assert indptr[0] == 0
    assert np.array_equal(np.diff(indptr), np.bincount(rows, minlength=n))


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("sort", [sort_by_counting, sort_in_buckets])
@pytest.mark.parametrize("shape", ["random", "hub", "one a row"])
def test_either_method_sorts_any_edges(sort, shape, threads, monkeypatch):
    monkeypatch.setenv("GRAPHSTORE_THREADS", threads)
    monkeypatch.setattr("graphstore.kernels.csr.ROWS_PER_THREAD", 1 << 17)
    n = m = 300_000
    rows, columns = edges(shape, np.random.default_rng(0), n, m)
    indptr, indices, edge_ids = np.full(n + 1, m), np.empty(m, int), np.empty(m, int)
    sort(rows, columns, indptr, indices, edge_ids)
    assert np.array_equal(edge_ids, np.lexsort((columns, rows)))
    assert np.array_equal(indices, columns[edge_ids])
    assert np.array_equal(indptr, np.searchsorted(rows[edge_ids], np.arange(n + 1)))
    rows[-1] = n
    with pytest.raises(CorruptError):
        sort(rows, columns, indptr, indices, edge_ids)


@pytest.mark.parametrize("rows", [[0, 3], [2, 1, -1]])
def test_a_row_out_of_range_is_damage(rows):
    with pytest.raises(CorruptError):
        build_csr(np.array(rows), np.zeros(len(rows), int), 3)
