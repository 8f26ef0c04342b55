import itertools
import re

import pytest
from pygraphviz import AGraph

import graphstore as gs
from tests.support.examples import EXAMPLE_MODEL

CHAIN = gs.Graph.from_names(list("abcdefghijk"), list("bcdefghijkl"))


def nodes(g, **options):
    picture = AGraph(string=gs.draw(g, **options).dot)
    return {str(node): dict(node.attr) for node in picture}


def labels(g, **options):
    found = nodes(g, **options).items()
    return {n: " ".join(re.sub("<+.*?>+", " ", attrs["label"]).split()) for n, attrs in found}


def numbers(g, **options):
    found = {n: re.search(r"(\[|&#91;)(\d+)", text) for n, text in labels(g, **options).items()}
    return {node: int(match[2]) for node, match in found.items() if match}


def both_kinds(names):
    return gs.Graph.from_names(names, names), gs.Dataflow.from_ops([gs.Op(n, "T") for n in names])


def test_a_shortened_name_keeps_what_tells_it_apart():
    words = list(itertools.product(["encoder", "decoder"], ["layer.1/", "layer.11/", "layer.2/"]))
    names = [f"/{'model/' * 5}{a}/blocks/{b}inner/attention/self/query/MatMul" for a, b in words]
    for g in both_kinds(names):
        shown = labels(g)
        for name, (side, layer) in zip(names, words, strict=True):
            assert re.search(f"{side}.*{layer}.*….*query/MatMul$", shown[name])


@pytest.mark.parametrize(
    "names",
    [
        ["x" * length for length in range(40, 140)],
        ["x" * at + "y" + "x" * (300 - at) for at in range(0, 300, 5)],
        ["a", "a ", " a", "a (1)", "a\0", "a␀", "a\\x00", "a\x80", "a\x81", "a\u200b"],
    ],
    ids=["lengths", "places", "unseen"],
)
def test_no_two_nodes_have_one_label(names):
    for g in both_kinds(names):
        shown = set(labels(g).values())
        assert len(shown) == len(names)
        assert max(map(len, shown)) < 250


def test_names_that_bodies_share_are_told_apart_and_so_are_their_boxes():
    body = gs.Body([gs.Op("step", "Neg")])
    ops = [gs.Op(f"/layer.{n}/{'long/' * 6}If", "Block", bodies={"then": body}) for n in (0, 1)]
    flow = gs.Dataflow.from_ops(ops)
    assert labels(flow)[f"{ops[1].name}/then/step"] == "Neg /layer.1/…step"
    picture = AGraph(string=gs.draw(flow).dot)
    assert len({box.graph_attr["label"] for box in picture.subgraphs()}) == 2


def test_a_group_has_one_colour_and_its_number():
    groups = [["a", "b", "a"], [], *([name] for name in "cdefghijk")]
    fills = {n: attrs.get("fillcolor") for n, attrs in nodes(CHAIN, groups=groups).items()}
    assert fills["a"] == fills["b"]
    assert len({fills[name] for name in "acdefgl"}) == 7
    assert numbers(CHAIN, groups=groups) == {"a": 0, "b": 0} | dict(
        zip("cdefghijk", range(2, 11), strict=True)
    )
    assert gs.draw(CHAIN, groups=[]).dot == gs.draw(CHAIN).dot


def test_a_groups_number_does_not_pass_for_a_name():
    assert len(set(labels(gs.Graph.from_names(["a"], ["a [0]"]), groups=[["a"]]).values())) == 2


def test_groups_combine_with_the_views_and_marks():
    g = gs.Graph.from_names(list("abcd"), list("bcbd"))
    parts = gs.strongly_connected_components(g)
    expected = dict(zip(g.names.to_pylist(), parts.labels.tolist(), strict=True))
    assert numbers(g, groups=parts) == numbers(g, groups=iter(parts)) == expected
    assert numbers(g, groups=parts, cycles=True, only=list("abc")) == {n: expected[n] for n in "bc"}
    b, c, _ = nodes(g, groups=parts, cycles=True, highlight="b").values()
    assert b["fillcolor"] == c["fillcolor"]
    assert (b["color"], c["color"]) == ("#0072B2", "#E69F00")


def test_an_operators_bodies_go_with_it():
    inner = gs.Body([gs.Op("c", "T")])
    outer = gs.Body([gs.Op("b", "T", bodies={"x/y": inner}), gs.Op("d", "T")])
    flow = gs.Dataflow.from_ops([gs.Op(n, "T", bodies={"in": outer}) for n in ("a", "a/e")])
    expected = dict.fromkeys(["a", "a/in/b", "a/in/d", "a/in/b/x/y/c"], 0)
    assert numbers(flow, groups=[["a"]]) == expected
    assert numbers(gs.subgraph(flow, range(flow.num_nodes)), groups=[["a"]]) == expected
    assert numbers(flow, groups=[["a"]], scope="a/in/b/x/y") == {"a/in/b/x/y/c": 0}
    own = numbers(flow, groups=[["a"], ["a/in/b"]])
    assert own == expected | {"a/in/b": 1, "a/in/b/x/y/c": 1}


def test_the_groups_of_a_fusion_take_their_bodies_along():
    checker = gs.FusionChecker(flow := gs.read(EXAMPLE_MODEL))
    checker.fuse(["activate", "refine"])
    shown = numbers(flow, groups=checker.groups())
    assert shown["activate"] == shown["refine"] == shown["refine/body/decay"] != shown["skip"]


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ([["a", "b"], ["c"], ["d", "b"]], "'b' is in both group 0 and group 2"),
        (["a", "b"], "'a' is not a list"),
        ("ab", "'ab' is not a list"),
        (gs.weakly_connected_components(gs.Graph.from_edges([0], [1])), "divides 2 nodes"),
    ],
)
def test_bad_groups_are_refused(groups, said):
    with pytest.raises(gs.InputError, match=said):
        gs.draw(CHAIN, groups=groups, only=["l"])
