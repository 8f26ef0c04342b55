import random

import pytest

import graphstore as gs


def test_it_agrees_with_plain_sets():
    rng = random.Random(0)
    elements = [*range(20), *"abcdefghij", None, (1, 2), frozenset(), float("nan")]
    for _ in range(30):
        sets, plain = gs.UnionFind(elements), {x: {x} for x in elements}
        for _ in range(30):
            a, b = rng.choices(elements, k=2)
            assert sets.connected(a, b) == (b in plain[a])
            merged = plain[a] | plain[b]
            plain.update(dict.fromkeys(merged, merged))
            assert sets.union(a, b) is sets.find(a) is sets.find(b)
            assert sets.find(a) in merged
            sets.add(a)
        assert len(sets) == len(elements)
        assert sets.sets() == list({id(part): part for part in plain.values()}.values())


@pytest.mark.parametrize("method", ["union", "connected"])
def test_an_unknown_element_is_a_key_error_and_is_not_added(method):
    sets = gs.UnionFind("a")
    with pytest.raises(KeyError, match="no element 'b'"):
        getattr(sets, method)("a", "b")
    assert "a" in sets
    assert "b" not in sets
    assert sets.sets() == [{"a"}]


def test_the_larger_set_keeps_its_representative():
    sets = gs.UnionFind(range(20_000))
    sets.union(0, 1)
    assert {sets.union(x, x - 1) for x in range(2, 20_000)} == {0}
