import copy
import math
import operator
import random
import re
import sys
import textwrap

import numpy as np
import pytest

import graphstore as gs
from tests.support.examples import ROOT

torch = pytest.importorskip("torch", reason="torch is not in the test extra; .ci/run installs it")
nn, fx, aten, higher_order = torch.nn, torch.fx, torch.ops.aten, torch.ops.higher_order
F = nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Sparse CSR")


def graph_of(function, inputs="x", **held):
    """A module made by hand. `function` gets a way to add a call, and a node for each name."""
    graph, root = fx.Graph(), nn.Module()
    for name, content in held.items():
        setattr(root, name, content)
    nodes = [*map(graph.placeholder, inputs.split()), *map(graph.get_attr, held)]
    graph.output(function(lambda f, *args, **kwargs: graph.call_function(f, args, kwargs), *nodes))
    return fx.GraphModule(root, graph)


def traced(*layers):
    return gs.from_fx(fx.symbolic_trace(nn.Sequential(*layers)))


def holding(**tensors):
    return gs.from_fx(graph_of(lambda call, *nodes: nodes, "", **tensors))


def classes(flow):
    """Each port as its value's name, with the name of the body that it lies in."""
    scopes = flow.node_attrs["scope"].to_pylist()

    def name(port):
        return f"{scopes[port.node].rpartition('/')[2]}:{flow.value_name(port)}".lstrip(":")

    return sorted(" ".join(sorted(map(name, ports))) for ports in gs.RefRelations(flow).classes())


def waits(flow):
    return {op.name: op.control_inputs for op in flow.body().ops if op.control_inputs}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.large, self.small = nn.Linear(4, 512), nn.Linear(512, 4)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("scale", torch.full((4,), 2.0), persistent=False)
        self.shift = torch.arange(4.0)

    def forward(self, x, y):
        self.calls.add_(1)
        best, _ = self.small(self.large(x).relu()).sort(1)
        return best * self.scale + self.shift, y.sin(), None


@pytest.fixture(scope="module")
def program():
    rows = {0: torch.export.Dim("rows")}
    return torch.export.export(
        Net(), (torch.ones(3, 4), torch.ones(2)), None, dynamic_shapes=(rows, None)
    )


@pytest.fixture(scope="module")
def flow(program):
    return gs.from_fx(program)


def test_a_backend_gets_weights_as_defaults():
    found = []
    model = nn.Sequential(nn.BatchNorm1d(2)).eval()
    torch.compile(model, backend=lambda g, _: found.append(gs.from_fx(g)) or g)(torch.ones(3, 2))
    (flow,) = found
    assert (len(flow.inputs), len(flow.body().inputs), len(flow.body().constants)) == (1, 5, 4)
    assert flow.value_type(flow.outputs[0]) == "float[3,2]"


def test_calls_are_operators_and_picks_are_ports(program, flow):
    calls = [node for node in program.graph.nodes if node.op == "call_function"]
    assert [(op.name, op.type) for op in flow.body().ops] == [
        (node.name, str(node.target)) for node in calls if node.target is not operator.getitem
    ]
    assert flow.op("sort").outputs == ("getitem", "getitem_1")
    assert flow.op("sort").attrs == {"self": {"operand": 0}, "dim": 1}
    assert flow.op("linear").inputs == ("x", "p_large_weight", "p_large_bias")
    assert (flow.inputs, flow.outputs) == (["x", "y"], ["add", "sin", "output:0"])
    assert re.fullmatch(r"int64\[s\d+,4\]", flow.value_type("getitem_1"))


def test_weights_are_constants(program, flow):
    np.testing.assert_array_equal(flow.constant("b_scale"), [2, 2, 2, 2])
    np.testing.assert_array_equal(flow.constant("c_shift"), range(4))
    weight = program.state_dict["large.weight"].detach()
    np.testing.assert_array_equal(flow.constant("p_large_weight"), weight)
    described = flow.body().constants["p_large_weight"]
    assert described == {"type": "float[512,4]", "bytes": 8192, "digest": described["digest"]}
    with pytest.raises(gs.InputError, match="'output:0' is None, and not a tensor"):
        flow.constant("output:0")
    unlifted = gs.from_fx(program.module())
    assert (unlifted.inputs, unlifted.body().constants["large_weight"]) == (["x", "y"], described)


def test_a_mutated_buffer_follows_the_outputs(program):
    functional = gs.from_fx(program.run_decompositions({}))
    assert functional.outputs[1:] == [
        "sin",
        "output:0",
        functional.metadata["mutations"]["b_calls"],
    ]


def test_cuts_and_outlines(flow):
    groups = gs.partition(flow, "op != 'aten.relu.default'")
    assert gs.FusionChecker(flow).would_cycle([["linear", "linear_1"]])
    assert len(gs.outline(flow, groups).body().ops) == 3
    piece = gs.extract(flow, nodes=groups[1])
    assert (piece.inputs, piece.outputs) == (["relu"], ["add"])
    assert piece.value_type("p_small_weight") == "float[4,512]"
    for name in piece.body().constants:
        np.testing.assert_array_equal(piece.constant(name), flow.constant(name))
    assert [name for name in piece._parts.blobs if name.startswith("tensor")] == ["tensor 2"]


def test_versions_share_weights_and_need_no_torch(program, flow, tmp_path, monkeypatch):
    tuned = copy.deepcopy(program.module())
    store = gs.Store(tmp_path / "store")
    store.save("net", gs.from_fx(tuned))
    with torch.no_grad():
        tuned.small.weight += 1
    before = set((tmp_path / "store" / "objects").rglob("*"))
    store.save("net", gs.from_fx(tuned))
    added = set((tmp_path / "store" / "objects").rglob("*")) - before
    weights = [tuned.get_submodule(name).weight.detach().numpy() for name in ("large", "small")]
    contents = [path.read_bytes() for path in added if path.is_file()]
    assert [sum(w.tobytes() in content for content in contents) for w in weights] == [0, 1]
    monkeypatch.setitem(sys.modules, "torch", None)
    old, new = store.load("net@1"), store.load("net@2")
    assert new.names_of(gs.diff(old, new).changed_nodes) == ["small_weight"]
    np.testing.assert_array_equal(new.constant("small_weight"), weights[1])
    np.testing.assert_array_equal(old.constant("small_bias"), flow.constant("p_small_bias"))
    with pytest.raises(gs.MissingPackageError, match="pip install torch"):
        gs.from_fx(program)


def test_what_cannot_be_done_says_what_can(flow, tmp_path):
    with pytest.raises(gs.InputError, match=r"torch\.onnx\.export\(program"):
        gs.write(flow, tmp_path / "net.onnx")
    for wrong in (nn.ReLU(), fx.Graph(), "net.pt2"):
        with pytest.raises(gs.InputError, match=r"torch\.export\.export\(module"):
            gs.from_fx(wrong)


def test_the_manual_fuses_groups_in_torch():
    page = (ROOT / "docs" / "interop.md").read_text(encoding="utf-8")
    blocks = re.findall(r"(?m)^\n((?:    .*\n|\n(?=    ))+)", page.partition("## torch.export")[2])
    names = {}
    exec(textwrap.dedent("".join(blocks)), names)
    assert [op.type for op in gs.from_fx(names["fused"]).body().ops if "guards" not in op.name] == [
        "torch.fx.GraphModule",
        "aten.tanh.default",
        "torch.fx.GraphModule",
    ]
    assert torch.equal(names["fused"](names["x"]), names["model"](names["x"]))


def test_names_of_python_calls():
    def forward(x):
        return F.max_pool2d(F.gelu(torch.relu(x + 1)), 2).view(x.shape), torch.linalg.norm(x)

    ops = gs.from_fx(fx.symbolic_trace(forward)).body().ops
    assert [op.type for op in ops] == [
        "operator.add",
        "torch.relu",
        "torch.nn.functional.gelu",
        "torch.nn.functional.max_pool2d",
        "builtins.getattr",
        "Tensor.view",
        "torch.linalg.norm",
    ]
    assert traced(nn.Linear(1, 1)).op("_0").type == "torch.nn.Linear"


def digest_with(make):
    module = graph_of(lambda call, x, y: call(torch.add, x, x), "x y")
    x, y, node, _ = module.graph.nodes
    node.args = (x, make(x, y))  # Torch could not generate code for all of these.
    return gs.from_fx(module).node_attrs["digest"][0].as_py()


def test_every_argument_counts():
    literals = [
        *(None, 0, 1, 1.0, True, "1", b"1", 0.0, -0.0, math.inf, -math.inf, math.nan, 1j, 2j, ...),
        *(slice(1), slice(1, None), slice(0, 1, 1), range(1), [], (), {}, [0, 1], (0, 1), [[0], 1]),
        *({"operand": 1}, {1: 1}, torch.half, torch.bfloat16, torch.strided, torch.channels_last),
        *("cpu", torch.device("cpu"), torch.device("cuda:1"), aten.sin.default, torch.sin),
        *(np.arange(2), np.arange(3), nn.ReLU(), nn.ReLU(inplace=True)),
        *(lambda v: v + 1, lambda v: v + 2, lambda v: v - 1),
    ]
    makers = [lambda x, y, literal=literal: literal for literal in literals]
    makers += [lambda x, y: y, lambda x, y: [y], lambda x, y: [y, None], lambda x, y: [None, y]]
    makers += [lambda x, y: slice(y), lambda x, y: slice(y, None), lambda x, y: {"k": y}]
    digests = list(map(digest_with, makers))
    assert len(set(digests)) == len(makers)
    assert digests == list(map(digest_with, makers))


def test_an_argument_with_no_form_is_refused():
    with pytest.raises(gs.InputError, match=r"'args\[1\]' of the node 'add': <object object"):
        digest_with(lambda x, y: [object()])
    layer = nn.ReLU()
    layer.loop = []
    layer.loop.append(layer.loop)
    with pytest.raises(gs.InputError, match=r"'self\.loop' of the node '_0': it holds itself"):
        traced(layer)


def test_a_modules_settings_and_weights_count():
    layer = nn.TransformerEncoderLayer(4, 2, 4)
    original = traced(layer)
    assert repr(gs.diff(original, traced(copy.deepcopy(layer)))) == "<Diff: equal>"
    edits = {
        "_0": [
            lambda m: setattr(m.norm1, "eps", 0.1),
            lambda m: setattr(m, "activation", F.gelu),
            lambda m: m.eval(),
            lambda m: m.register_forward_hook(lambda *_: None),
        ],
        "0.self_attn.out_proj.bias": [lambda m: m.self_attn.out_proj.bias.data.add_(1)],
    }
    for name, changes in edits.items():
        for change in changes:
            change(other := copy.deepcopy(layer))
            edited = traced(other)
            assert edited.names_of(gs.diff(original, edited).changed_nodes) == [name]


def test_defaults_of_inputs():
    flow = gs.from_fx(fx.symbolic_trace(lambda x, mask=None, k=2: x * k))
    assert (flow.inputs, flow.body().inputs) == (["x", "mask"], ("x", "mask", "k"))
    assert flow.constant("k") == 2


def test_tensors_of_every_kind():
    grid = torch.arange(6.0).reshape(2, 3)
    tensors = {
        "transposed": grid.T,
        "column": grid[:1, 1],
        "expanded": grid[0].expand(400, 3),
        "conjugate": (grid * 1j).conj(),
        "flags": grid > 2,
        "empty": grid[:0],
        "scalar": torch.tensor(-1.5, dtype=torch.bfloat16),
        "brain": grid.bfloat16(),
        "coo": grid.to_sparse(),
        "csr": grid.to_sparse_csr(),
    }
    flow = holding(**tensors)
    for name, tensor in tensors.items():
        plain = tensor.float() if tensor.dtype == torch.bfloat16 else tensor.to_dense()
        np.testing.assert_array_equal(flow.constant(name), plain.numpy(force=True), strict=True)
    assert flow.value_type("brain") == "bfloat16[2,3]"
    assert flow.value_type("csr") == "sparse_tensor(float[2,3])"
    assert repr(gs.diff(holding(w=grid.T), holding(w=grid.T.contiguous()))) == "<Diff: equal>"
    grid.zero_()
    assert flow.constant("transposed").sum() == 15


def test_tied_weights_are_kept_once():
    first, second = nn.Linear(64, 64, bias=False), nn.Linear(64, 64, bias=False)
    second.weight = first.weight
    flow = traced(first, second, first)
    assert list(flow.body().constants) == ["0.weight", "1.weight"]
    assert gs.describe(flow)["model"]["weight_bytes"] == 64 * 64 * 4


def test_tensors_without_values():
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(2, 3)
    small = torch.ones(2).to(torch.float8_e4m3fn)
    flow = holding(absent=torch.ones(2, 3, device="meta"), fake=fake, small=small)
    for name in ("absent", "fake"):
        assert flow.body().constants[name] == {"type": "float[2,3]", "bytes": 24}
        with pytest.raises(gs.InputError, match="meta or fake tensor"):
            flow.constant(name)
    with pytest.raises(gs.InputError, match="float8e4m3fn, which NumPy does not have"):
        flow.constant("small")
    with pytest.raises(gs.InputError, match=r"the tensor '0\.weight' cannot be read"):
        traced(nn.LazyLinear(2))


def unary(target, inputs="a"):
    return graph_of(lambda call, *nodes: (call(target, *nodes),), inputs)


@pytest.fixture(scope="module")
def looped():
    """A loop with a literal counter and an additional input, round a branch."""

    def step(call, i, v, w, yes, no):
        chosen = call(higher_order.cond, call(operator.gt, i, 0), yes, no, (v, w))
        return call(operator.add, i, 1), call(operator.getitem, chosen, 0)

    def top(call, x, test, step, weight):
        loop = call(higher_order.while_loop, test, step, (0, x), (weight,))
        return call(operator.getitem, loop, 1)

    test = graph_of(lambda call, i, v, w: call(operator.lt, i, 3), "i v w")
    body = graph_of(step, "i v w", yes=unary(torch.mul, "a b"), no=unary(torch.sub, "a b"))
    return gs.from_fx(graph_of(top, test=test, step=body, weight=torch.ones(2)))


def test_relations_of_a_loop_round_a_branch(looped):
    assert looped.scopes[1:] == [
        f"while_loop/{path}" for path in ("cond", "body", "body/cond/true", "body/cond/false")
    ]
    assert classes(looped) == [
        "body:add body:i cond:i while_loop:0 while_loop[0]",
        "body:getitem body:v cond:v getitem x",
        "body:getitem false:sub true:mul",
        "body:v false:a true:a",
        "body:w cond:w weight",
        "body:w false:b true:b",
    ]
    assert looped.constant("while_loop:0") == 0


def test_bodies_are_stored_and_drawn(looped, tmp_path):
    store = gs.Store(tmp_path / "store")
    store.save("loop", looped)
    assert store.ref_relations("loop").classes() == gs.RefRelations(looped).classes()
    assert repr(gs.diff(store.load("loop"), looped)) == "<Diff: equal>"
    np.testing.assert_array_equal(store.load("loop").constant("weight"), [1, 1])
    gs.draw(looped, tmp_path / "loop.dot")
    assert "torch.sub" in (tmp_path / "loop.dot").read_text()


PAIR = graph_of(lambda call, a, b, c: (call(torch.add, a, b), call(torch.mul, b, c)), "a b c")
STRAIGHT = ["body:a x", "body:add out[0]", "body:b y", "body:c z", "body:mul out[1]"]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("scan", lambda f, x, y, z: (f, [x], [y], (z,)), ["body:a body:add out[0] x", "body:c z"]),
        ("map_impl", lambda f, x, y, z: (f, [x], [y, z]), ["body:b y", "body:c z"]),
        ("wrap_with_set_grad_enabled", lambda f, *xs: (False, f, *xs), STRAIGHT),
        ("wrap_with_autocast", lambda f, *xs: ("cpu", None, True, None, f, *xs), STRAIGHT),
        ("invoke_subgraph", lambda f, *xs: (f, "region", *xs), STRAIGHT),
        ("invoke_subgraph", lambda f, x, y, z: (f, "too few", x), []),
        ("associative_scan", lambda f, x, y, z: (f, [x, y], (z,)), []),
    ],
)
def test_other_bodies(name, arguments, expected):
    target = getattr(higher_order, name)
    module = graph_of(
        lambda call, x, y, z, f: call(target, *arguments(f, x, y, z)), "x y z", f=PAIR
    )
    flow = gs.from_fx(module)
    assert flow.scopes == ["", f"{name}/body"]
    assert [text.replace(name, "out") for text in classes(flow)] == expected


def test_a_branch_without_operands():
    one = graph_of(lambda call: (call(torch.ones, 2),), "")
    flow = gs.from_fx(graph_of(lambda call, p, f: call(higher_order.cond, p, f, f, ()), "p", f=one))
    assert classes(flow) == ["cond[0] false:ones true:ones"]


def test_bad_graphs_are_refused():
    module = graph_of(lambda call, x: call(torch.sin, call(torch.cos, x)))
    _, cos, sin, _ = module.graph.nodes
    cos.args = (sin,)
    with pytest.raises(gs.InputError, match="'cos' reads 'sin', which does not come before"):
        gs.from_fx(module)
    cos.args = (module,)
    with pytest.raises(gs.InputError, match="'cos' calls a graph that it lies in"):
        gs.from_fx(module)


def test_in_place_chains_and_idle_dropout_need_no_control_edges():
    def block(x, w):
        left = F.dropout(F.relu(x @ w, inplace=True), training=False)
        return left.add_(F.dropout(x.t() @ w, training=False)).relu_()

    assert waits(gs.from_fx(fx.symbolic_trace(block))) == {}


def unknown(x):
    return x


def test_what_keeps_its_place():
    def calls(call, x, y, mean, writer):
        call(aten.sin.default, x)
        call(aten._assert_async.default, x)
        call(aten.cos.default, x)
        call(aten.batch_norm.default, y, None, None, mean, None, True, 0.1, 0.1, False)
        call(aten.neg.default, mean)
        call(higher_order.wrap_with_set_grad_enabled, False, writer, mean)
        call(unknown, y)
        return call(aten.ones.default, [1])

    module = graph_of(calls, "x y", mean=torch.ones(1), writer=unary(aten.relu_.default))
    assert waits(gs.from_fx(module)) == {
        "_assert_async_default": ("sin_default",),
        "cos_default": ("_assert_async_default",),
        "neg_default": ("batch_norm_default",),
        "wrap_with_set_grad_enabled": ("neg_default",),
        "unknown": tuple(node.name for node in list(module.graph.nodes)[4:10]),
        "ones_default": ("unknown",),
    }


class Shuffled(nn.Module):
    """Random reads, views and writes of a few 2 x 2 tensors."""

    def __init__(self, seed):
        super().__init__()
        self.seed, self.norm, self.same = seed, nn.BatchNorm1d(2), nn.Identity()
        self.act, self.drop = nn.LeakyReLU(0.5, inplace=True), nn.Dropout()

    def forward(self, x, y):
        def assign(a, b):
            a.tracer.create_proxy("call_function", operator.setitem, (a, 0, b.sum(0)), {})
            return a

        steps = [
            *(operator.add, lambda a, b: a.sin(), lambda a, b: aten.mul.Tensor(a, b)),
            *(lambda a, b: a.t(), lambda a, b: a[:], lambda a, b: a.T, lambda a, b: a.float()),
            *(lambda a, b: a.split(2)[0], lambda a, b: torch.einsum("ij->ji", a)),
            *(lambda a, b: aten.dropout.default(a, 0.5, False), lambda a, b: self.same(a)),
            *(lambda a, b: aten.transpose.int(a, 0, 1), lambda a, b: a.type_as(b), assign),
            *(lambda a, b: a.add_(1), lambda a, b: aten.copy_.default(a, b.cos())),
            *(lambda a, b: torch.neg(b + 1, out=a), lambda a, b: F.elu(a, inplace=True)),
            *(lambda a, b: self.act(a), lambda a, b: self.norm(a), lambda a, b: self.drop(a)),
            *(lambda a, b: torch.rand_like(a), lambda a, b: aten.rand_like.default(a)),
        ]
        rng, values = random.Random(self.seed), [x, y]
        for _ in range(20):
            values.append(rng.choice(steps)(rng.choice(values), rng.choice(values)))
        return values


def run_in_order(module, names):
    """The results and the buffers, with the calls made in this order."""
    module = copy.deepcopy(module)
    interpreter, nodes = fx.Interpreter(module), {node.name: node for node in module.graph.nodes}
    interpreter.env = {nodes["x"]: torch.eye(2) - 0.3, nodes["y"]: torch.arange(-2.0, 2).view(2, 2)}
    torch.manual_seed(0)
    with torch.no_grad():
        for node in [*map(nodes.get, names), nodes["output"]]:
            interpreter.env[node] = interpreter.run_node(node)
    return [tensor.tolist() for tensor in (*interpreter.env[nodes["output"]], *module.buffers())]


@pytest.mark.parametrize("seed", range(12))
def test_any_order_gives_the_same_numbers(seed):
    module = fx.symbolic_trace(Shuffled(seed))
    flow, rng = gs.from_fx(module), np.random.default_rng(seed)
    listed = [op.name for op in flow.body().ops]
    orders = [gs.topological_sort(flow)]
    orders += [gs.topological_sort(flow.reverse(), method="dfs")[::-1]]
    orders = [[name for name in flow.names_of(order) if name in listed] for order in orders]
    split = gs.outline(flow, gs.partition(flow, rng.random(flow.num_nodes) < 0.6)).body().ops
    orders += [[o.name for op in split for o in (op.bodies["body"].ops if op.bodies else [op])]]
    expected = run_in_order(module, listed)
    for order in orders:
        assert run_in_order(module, order) == expected
