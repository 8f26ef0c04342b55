"""Diffs of models that are built from operators, by name and by structure."""

import itertools
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

import graphstore as gs
from graphstore import Body, Op

BLOCKS = {
    "one type": [("Elu", 1)],
    "plain": [("Elu", 1), ("Sin", 1), ("Cos", 1)],
    "residual": [("Elu", 1), ("Sin", 1), ("Add", 1, 3)],
    "weighted": [("MatMul", 1, "own"), ("Elu", 1), ("Add", 1, 3)],
    "shared weight": [("MatMul", 1, "w"), ("Elu", 1)],
}


def lines(changes):
    return [line for kind in changes.counts for line in changes.lines(kind)]


def node_counts(changes):
    return [changes.counts[f"{fate}_nodes"] for fate in ("added", "removed", "changed")]


def repeated(block, size):
    """An operand is a number of steps back, a weight of the operator's own, or a shared one."""
    ops = []
    for at, (kind, *operands) in zip(range(1, size + 1), itertools.cycle(block)):
        inputs = [
            f"v{max(at - o, 0)}" if isinstance(o, int) else o.replace("own", f"w{at}")
            for o in operands
        ]
        ops.append(Op("", kind, inputs, [f"v{at}"]))
    return [*ops, Op("", "Identity", [f"v{size}"], ["y"])]


def build(ops, seed=None):
    """With a seed, under other inner names and in another order. Weights begin with w."""
    constants = {v: {"value": v} for op in ops for v in op.inputs if v.startswith("w")}
    if seed is not None:
        rng, names = random.Random(seed), {"v0": "v0", "y": "y"}

        def new(values):
            return [names.setdefault(value, f"t{rng.getrandbits(48)}") for value in values]

        ops = [replace(op, inputs=new(op.inputs), outputs=new(op.outputs)) for op in ops]
        constants = dict(zip(new(constants), constants.values(), strict=True))
        rng.shuffle(ops)
    return gs.Dataflow.from_ops(ops, ["v0"], ["y"], constants=constants)


def inserted(ops, at, kind="Neg"):
    op, middle = ops[at], f"before {ops[at].outputs[0]}"
    return [
        *ops[:at],
        replace(op, outputs=[middle]),
        Op("", kind, [middle], op.outputs),
        *ops[at + 1 :],
    ]


def changed(ops, at):
    return [*ops[:at], replace(ops[at], attrs={"alpha": 2}), *ops[at + 1 :]]


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_edits_among_repeated_blocks_stay_small(block):
    ops = repeated(block, 210)
    old = build(ops)
    for edited, counts in [
        (ops, [0, 0, 0]),
        (inserted(ops, 100, "Elu"), [1, 0, 0]),
        (changed(changed(ops, 50), 150), [0, 0, 2]),
        (inserted(changed(inserted(ops, 180), 120), 40), [2, 0, 1]),
    ]:
        changes = gs.diff(old, build(edited, seed=1), ignore_names=True)
        assert node_counts(changes) == counts
        assert changes.counts["added_edges"] - changes.counts["removed_edges"] == counts[0]
        assert changes.counts["removed_edges"] <= 2 * counts[0]
    moved = gs.diff(build(inserted(ops, 30)), build(inserted(ops, 180), 1), ignore_names=True)
    assert sum(moved.counts.values()) <= 12


def test_weights_say_which_block_went():
    ops = repeated(BLOCKS["weighted"], 240)
    shorter = [op for at, op in enumerate(ops) if at // 3 not in (10, 60)]
    skip = {"v33": "v30", "v183": "v180"}
    shorter = [replace(op, inputs=[skip.get(v, v) for v in op.inputs]) for op in shorter]
    changes = gs.diff(build(ops), build(shorter, seed=1), ignore_names=True)
    assert node_counts(changes) == [0, 8, 0]
    assert {"w31", "w181"} < set(changes.removed_nodes)
    assert changes.summary["removed_operators"] == {"Add": 2, "Elu": 2, "MatMul": 2}


def rings(*sizes):
    """Dead code that no count of neighbours tells apart."""
    ops = [Op("", "Neg", ["v0"], ["y"])]
    for ring, size in enumerate(sizes):
        for at in range(size):
            ops.append(Op("", "Abs", ["v0"], [f"a{ring}.{at}"]))
            ops.append(
                Op("", "Add", [f"a{ring}.{at}", f"a{ring}.{(at + 1) % size}"], [f"b{ring}.{at}"])
            )
    return ops


def test_symmetric_dead_code():
    for seed in range(2):
        assert not gs.diff(build(rings(6, 3, 3)), build(rings(3, 6, 3), seed), ignore_names=True)
        assert gs.diff(build(rings(6, 6)), build(rings(3, 6, 3), seed), ignore_names=True)
        edited = build(changed(rings(4, 4), 0), seed)
        assert sum(gs.diff(build(rings(4, 4)), edited, ignore_names=True).counts.values()) == 1


def test_equal_means_isomorphic():
    """Against all permutations. The operators may form cycles."""
    rng, groups = random.Random(0), {}
    for _ in range(60):
        reads = [[rng.randrange(4) for _ in range(rng.choice([1, 1, 1, 1, 2]))] for _ in range(4)]
        form = min(
            tuple(tuple(order.index(source) for source in reads[node]) for node in order)
            for order in itertools.permutations(range(4))
        )
        ops = [Op("", "T", [f"a{s}" for s in row], [f"a{n}"]) for n, row in enumerate(reads)]
        groups.setdefault(sum(map(len, reads)), []).append((form, ops))
    answers = set()
    for group in groups.values():
        flows = [
            (form, gs.Dataflow.from_ops(ops, [], [])) for form, ops in sorted(group, key=str)[:7]
        ]
        for (a, old), (b, new) in itertools.pairwise(flows):
            answers.add((a == b, not gs.diff(old, new, ignore_names=True)))
    assert answers == {(True, True), (False, False)}


def test_removed_things_have_their_old_names_and_the_rest_their_new():
    def model(p, *middle, alpha):
        ops = [Op(f"{p}1", "Elu", ["x"], [f"{p}a"], attrs={"alpha": alpha}), *middle]
        return gs.Dataflow.from_ops([*ops, Op(f"{p}2", "Sub", [f"{p}b", "x"], ["y"])])

    old = model("o", Op("abs", "Abs", ["oa"], ["ob"]), alpha=1)
    new = model("n", Op("neg", "Neg", ["na"], ["nb"]), alpha=2)
    changes = gs.diff(old, new, ignore_names=True)
    for found in pickle.loads(pickle.dumps(changes)), changes:
        assert lines(found) == [
            "+ operator neg (Neg)",
            "- operator abs (Abs)",
            "~ operator n1 (Elu): alpha 1 => 2",
            "+ edge n1 -> neg",
            "+ edge neg -> n2",
            "- edge o1 -> abs",
            "- edge abs -> o2",
        ]
        assert found.summary["added_operators"] == {"Neg": 1}


def test_parallel_edges_have_details_under_other_names():
    def model(p, ports):
        split = Op(f"{p}1", "Split", ["x"], [f"{p}{port}" for port in "abc"])
        return gs.Dataflow.from_ops(
            [split, Op(f"{p}2", "Sub", [p + q for q in ports], ["y"])], outputs=["y"]
        )

    changes = gs.diff(model("o", "ab"), model("n", "ac"), ignore_names=True)
    assert lines(changes) == ["~ edge n1 -> n2: src_port 1 => 2"]


def test_the_names_of_inputs_and_outputs_count():
    def model(x, y):
        return gs.Dataflow.from_ops([Op("", "Neg", [x], [y])])

    assert gs.diff(model("x", "y"), model("a", "y"), ignore_names=True).added_nodes == ["a"]
    assert gs.diff(model("x", "y"), model("x", "b"), ignore_names=True).added_nodes == ["output:b"]


def body(kind, name="p"):
    return Body([Op("", kind, [name], [f"{name}2"])], [name], [f"{name}2"])


def holder(kind, inputs, **options):
    return gs.Dataflow.from_ops([Op("top", kind, inputs, ["y"], **options)])


@pytest.mark.parametrize("ignore_names", [False, True])
def test_rules_and_the_order_of_bodies(ignore_names):
    def differences(old, new):
        return lines(gs.diff(old, new, ignore_names=ignore_names))

    def flipped(kind, inputs, bodies):
        return [holder(kind, inputs, bodies=dict(b)) for b in (bodies, bodies[::-1])]

    assert differences(*flipped("Case", ["i", "x"], [("a", body("Neg")), ("b", body("Abs"))])) == [
        '~ operator top (Case): bodies ["a", "b"] => ["b", "a"]'
    ]
    assert not differences(*flipped("While", ["x"], [("cond", body("Neg")), ("body", body("Abs"))]))
    call, stated, loose = (
        holder("Call", ["x"], bodies={"f": body("Neg")}, rule=r) for r in (None, "call", "none")
    )
    assert not differences(call, stated)
    assert any('rule "call" => "none"' in line for line in differences(call, loose))
    assert differences(holder("T", ["x"]), holder("T", ["x"], bodies={"empty": Body([])}))


def test_a_lone_body_and_its_arguments_may_have_any_names():
    old, new = (holder("Call", ["x"], bodies={name: body("Neg", name)}) for name in "fg")
    assert not gs.diff(old, new, ignore_names=True)


def test_dead_code_counts_in_the_body_where_it_lies():
    empty, dead = Body([]), Body([Op("", "Random", [], ["r"])])
    old, new = (holder("T", [], bodies={"a": a, "b": b}) for a, b in [(empty, dead), (dead, empty)])
    assert node_counts(gs.diff(old, new, ignore_names=True)) == [1, 1, 0]


def test_a_name_that_makes_two_variables_one_counts():
    def model(inner):
        call = Op(
            "c",
            "Call",
            [],
            ["b"],
            bodies={"f": Body([Op(inner, "Variable", [], ["r"])], [], ["r"])},
        )
        return gs.Dataflow.from_ops([Op("v", "Variable", [], ["a"]), call])

    assert gs.diff(model("v"), model("u"), ignore_names=True)
    assert not gs.diff(model("t"), model("u"), ignore_names=True)


def test_inputs_have_positions_unless_neither_model_lists_them():
    ops = [Op("", "Neg", ["a"], ["c"]), Op("", "Sub", ["b", "c"], ["y"])]
    found, backwards = gs.Dataflow.from_ops(ops), gs.Dataflow.from_ops(ops[::-1])
    assert not gs.diff(found, backwards)
    assert not gs.diff(found, gs.Dataflow.from_ops(ops, ["a", "b"]))
    assert gs.diff(found, gs.Dataflow.from_ops(ops, ["b", "a"])).changed_nodes == ["b", "a"]


def test_inner_types_show_when_nothing_else_differs():
    def model(size, stride):
        ops = [Op("", "Pool", ["x"], ["h"], attrs={"stride": stride}), Op("", "Neg", ["h"], ["k"])]
        types = dict.fromkeys("hk", f"float[{size}]")
        return gs.Dataflow.from_ops([*ops, Op("", "Sum", ["k"], ["y"])], types=types)

    for ignore_names in False, True:
        assert gs.diff(model(4, 1), model(2, 2), ignore_names=ignore_names).changed_nodes == ["h"]
        found = lines(gs.diff(model(4, 1), model(2, 1), ignore_names=ignore_names))
        assert found[1] == '~ operator k (Neg): output types ["float[4]"] => ["float[2]"]'


def test_added_columns_count_and_hide_nothing():
    old, new = (
        gs.Dataflow.from_ops([Op("", "Sub", ["a", "b"], ["y"])], list(o)) for o in ("ab", "ba")
    )
    zeros, ones = ({"position": np.full(4, value)} for value in (0, 1))
    assert gs.diff(old.with_attrs(zeros), new.with_attrs(zeros)).changed_nodes == ["b", "a"]
    assert (
        node_counts(gs.diff(old.with_attrs(zeros), old.with_attrs(ones), ignore_names=True))[2] == 4
    )


def test_an_empty_model():
    empty, other = gs.Dataflow.from_ops([]), holder("Neg", ["x"])
    for ignore_names in False, True:
        assert not gs.diff(empty, empty, ignore_names=ignore_names)
        assert node_counts(gs.diff(empty, other, ignore_names=ignore_names)) == [3, 0, 0]
        assert node_counts(gs.diff(other, empty, ignore_names=ignore_names)) == [0, 3, 0]


def test_plain_graphs_have_only_names():
    flow, plain = holder("Neg", ["x"]), gs.Graph.from_edges([0], [1])
    assert gs.diff(plain, plain).summary is None
    assert gs.diff(plain, flow).summary["added_operators"] == {"Neg": 1}
    for pair, culprit in ((plain, flow), "old"), ((flow, plain), "new"):
        with pytest.raises(gs.InputError, match=f"the {culprit} graph is not a model"):
            gs.diff(*pair, ignore_names=True)


def test_the_history_of_part_of_a_model_has_its_opsets(store):
    for version in 11, 13:
        ops = [Op("a", "Neg", ["x"], ["h"]), Op("b", "Neg", ["h"], ["y"])]
        store.save("m", gs.Dataflow.from_ops(ops, metadata={"opsets": {"": version}}))
    _, (_, changes) = store.changes("m", nodes="name == 'b'")
    assert lines(changes) == ["~ operator b (Neg): opset 11 => 13"]


def test_an_inserted_operator_that_computes_what_another_did():
    ops = [
        Op("", "Sin", ["w"], ["a"]),
        Op("", "Add", ["a", "v0"], ["b"]),
        Op("", "Neg", ["a"], ["c"]),
    ]
    ops += [Op("", "Cos", ["c"], ["d"]), Op("", "Add", ["b", "d"], ["y"])]
    changes = gs.diff(build(ops), build(inserted(ops, 0), seed=1), ignore_names=True)
    assert node_counts(changes) == [1, 0, 0]
