"""Groups of operators, as calls and as cuts, in models that were built from operators."""

import pytest

import graphstore as gs


@pytest.fixture(scope="module")
def flow():
    then = gs.Body([gs.Op("use", "Add", ["a", "k"], ["t"], control_inputs=["split"])], [], ["t"])
    ops = [
        gs.Op("last", "Add", ["z", "b"], ["y"]),
        gs.Op("split", "Split", ["x", "w"], ["a", "", "b", "unread"]),
        gs.Op("k", "Constant", [], ["k"], attrs={"value": 2}),
        gs.Op("if", "If", ["c"], ["z"], bodies={"then": then}),
        gs.Op("dead", "Neg", ["b"], ["d"], control_inputs=["split"]),
    ]
    types = {"x": "float[2]", "a": "float[1]", "y": "float[1]"}
    return gs.Dataflow.from_ops(ops, ["x", "c"], ["y"], constants={"w": {}}, types=types)


def labels(body):
    return [op.name for op in body.ops]


def test_each_group_becomes_a_call_in_running_order(flow):
    split = gs.outline(flow, [["if", "last"], ["split"]])
    assert labels(split.body()) == ["group_1", "k", "group_0", "dead"]
    late, early = split.op("group_0"), split.op("group_1")
    assert (early.type, early.inputs, early.outputs) == ("Call", ("x", "w"), ("a", "b"))
    assert (set(late.inputs), late.outputs) == ({"a", "b", "c", "k"}, ("y",))
    assert labels(late.bodies["body"]) == ["if", "last"]
    assert (split.inputs, split.outputs) == (flow.inputs, flow.outputs)
    assert split.value_type("a", "group_0/body") == split.value_type("a") == "float[1]"
    assert len(gs.RefRelations(split).lookup(split.port("y"))) == 2


def test_who_waited_for_a_member_waits_for_its_call(flow):
    split = gs.outline(flow, [["split"]])
    assert split.op("dead").control_inputs == split.op("if/then/use").control_inputs == ("group_0",)
    together = gs.outline(flow, [["split", "if", "k"]])
    assert together.op("group_0/body/if/then/use").control_inputs == ("split",)


def test_groups_may_lie_in_several_scopes_and_be_outlined_again(flow):
    split = gs.outline(flow, [["if/then/use"], ["if"]])
    assert split.scopes[-1] == "group_1/body/if/then/group_0/body"
    assert "group_0_2" in labels(gs.outline(split, [["group_1", "last"]]).body())
    assert not gs.diff(flow, gs.outline(flow, []))


@pytest.mark.parametrize(
    ("groups", "error", "message"),
    [
        ([["split", "last"]], gs.CycleError, "last ~ split -> if -> last"),
        ([["split", "k"], ["if"], ["dead", "k"]], gs.InputError, "'k' is in both group 0 and .* 2"),
        ([["split", "x"]], gs.InputError, "'x', which is a boundary node"),
        ([["if", "if/then/use"]], gs.InputError, "'if' and 'if/then/use', .* different scopes"),
        ([["k"], []], gs.InputError, "group 1 is empty"),
        (["split", "k"], gs.InputError, "'split' is not a list"),
        ([["spilt"]], gs.NodeNotFoundError, "'split'"),
    ],
)
def test_groups_that_cannot_be_show_the_culprit(flow, groups, error, message):
    with pytest.raises(error, match=message):
        gs.outline(flow, groups)


def test_groups_that_are_legal_alone_may_make_a_cycle_together():
    pairs = {"a": "x", "b": "x", "c": "a", "d": "b"}
    flow = gs.Dataflow.from_ops([gs.Op("", "Neg", [u], [v]) for v, u in pairs.items()])
    with pytest.raises(gs.CycleError, match="a -> c ~ b -> d ~ a"):
        gs.outline(flow, [["a", "d"], ["b", "c"]])


def test_a_cycle_within_a_group_is_refused():
    flow = gs.Dataflow.from_ops([gs.Op("p", "Neg", ["b"], ["a"]), gs.Op("q", "Neg", ["a"], ["b"])])
    with pytest.raises(gs.CycleError, match="p -> q -> p"):
        gs.outline(flow, [["p", "q"]])


def test_a_group_is_cut_with_its_constants_and_what_its_bodies_capture(flow):
    cut = gs.extract(flow, nodes=["if", "last"])
    assert (set(cut.inputs), cut.outputs) == ({"a", "b", "c"}, ["y"])
    assert set(labels(cut.body())) == {"if", "last", "k"}
    assert cut.value_type("a") == "float[1]"
    head = gs.extract(flow, nodes=["split", "dead"])
    assert (head.inputs, head.outputs, list(head.body().constants)) == (["x"], ["a", "b"], ["w"])
    assert labels(head.body()) == ["split", "dead"]


def test_a_group_that_nothing_reads_gives_its_unread_values(flow):
    assert gs.extract(flow, nodes="dead").outputs == ["d"]


def test_a_group_in_a_body_takes_outer_values_as_inputs(flow):
    cut = gs.extract(flow, nodes=["if/then/use"], scope="if/then")
    assert (cut.inputs, cut.outputs, labels(cut.body())) == (["a"], ["t"], ["k", "use"])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"nodes": ["split", "last"]}, gs.CycleError, "last ~ split"),
        ({"nodes": ["k"], "outputs": "y"}, gs.InputError, "either nodes="),
        ({"nodes": ["k"], "scope": "if/then"}, gs.InputError, "lie at the top level"),
        ({"nodes": []}, gs.InputError, "empty"),
        ({}, gs.InputError, "nothing to extract"),
        ({"nodes": ["k"], "types": {"unraed": "float"}}, gs.InputError, "mean 'unread'"),
        ({"nodes": ["k"], "types": {"k": 1}}, gs.InputError, "types"),
    ],
)
def test_a_cut_that_cannot_be_says_why(flow, arguments, error, message):
    with pytest.raises(error, match=message):
        gs.extract(flow, **arguments)


def test_types_are_kept_for_inner_values_too(flow, store):
    loaded = store.load(store.save("flow", flow))
    assert loaded.body().types == {"x": "float[2]", "a": "float[1]", "y": "float[1]"}
    assert (loaded.value_type("a"), loaded.value_type("b")) == ("float[1]", None)
    cut = gs.extract(loaded, nodes=["split"], types={"x": "int8[4]", "b": "int8[2]"})
    assert cut.body().types == {"x": "int8[4]", "a": "float[1]", "b": "int8[2]"}
    with pytest.raises(gs.InputError, match="no value 'z'"):
        gs.Dataflow.from_ops([gs.Op("", "Neg", ["x"], ["y"])], types={"z": "float"})


def test_a_value_does_not_take_the_type_of_one_that_it_hides():
    body = gs.Body([gs.Op("", "Neg", ["x"], ["t"])], ["x"], ["t"])
    call = gs.Op("call", "Call", ["z"], ["y"], bodies={"f": body})
    flow = gs.Dataflow.from_ops([call], ["x", "z"], types={"x": "bool[]"})
    assert flow.value_type("x", "call/f") is None
    assert gs.extract(flow, nodes="call/f/t").body().types == {}


def test_a_constant_has_the_values_that_it_was_given(flow):
    assert flow.constant("k", "if/then").tolist() == 2
    with pytest.raises(gs.InputError, match="'w' is described without its values"):
        flow.constant("w")
    with pytest.raises(gs.InputError, match=r"comes from the operator split \(Split\)"):
        flow.constant("a")
