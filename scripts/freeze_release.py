#!/usr/bin/env python3
"""Record this release's API, commands and pickles, for tests/release to hold later ones to.

scripts/freeze_release.py tests/release/0.2

Add what is new to the lists here first. Never replace the folder of a release that is out.
"""

import argparse
import io
import json
import os
import pickle
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import graphstore as gs

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.release import surface

# Each has one order, one shortest path and one cycle at most, as a release may choose among more.
INPUTS = {
    "dag.csv": "source,target,weight\napp,ui,1\nui,core,2\napp,core,3\ncore,libc,4\n",
    "loop.csv": "source,target,weight\napp,ui,9\nui,core,2\ncore,app,5\ncore,new,6\n",
    "nodes.csv": "name,size\nlibc,1\ncore,2\nui,3\napp,4\nalone,5\n",
    "odd.txt": "w|to|by\n1|größe|=a\n",
    "ids.csv": "0,2\n2,3\n",
    "signs.csv": "source,target\n-3,-x\n-x,end\n",
    "formula.csv": "source,target\n=a,b\n",
    "two.dot": "graph { a [label=A]; b [label=B]; a -- b } digraph { x -> y }",
    "rules.toml": """
        [[rule]]
        name = "layers"
        no_path = { from = "name == 'core'", to = "name == 'new'" }
        [[rule]]
        name = "acyclic"
        no_cycles = true
    """,
}
ODD = {"source": "by", "target": 1, "header": True, "separator": "|", "encoding": "latin-1"}
READS = [
    ("odd.txt", {**ODD, "format": "csv"}),
    ("dag.csv", {"nodes": "nodes.csv", "reverse": True}),
    ("loop.csv", {"sort": True}),
    ("ids.csv", {"ids": True, "num_nodes": 6, "header": False}),
    ("two.dot", {"index": 0, "undirected": "as-written", "name_from": "label"}),
]
CALLS = [
    *((function, *read) for function in ("read", "import_files") for read in READS),
    ("write", "formula.csv", {"nodes": "out/nodes.csv", "guard_formulas": True}),
    ("write", "refiner.onnx", {"sort": True, "external_data": True}),
]
# Run in this order, each with --json in front.
JSON_RUNS = """
import dag.csv -m first --metadata build=7 --metadata n:=[1] --tag release --expect 0
list --where build=7 | import loop.csv --name dag --message second | import loop.csv --memory 512MB
import dag.csv --expect 0 | import absent.csv | import dag.csv --scheduler ''
import dag.csv --name full --nodes nodes.csv --reverse --format csv | import refiner.onnx
import odd.txt --source by --target 1 --header --separator pipe --encoding latin-1
import ids.csv --no-header --ids --num-nodes 6 | import dag.csv loop.csv --name both
import two.dot | info two.dot --index 0 --undirected as-written --name-from label
export full out.txt --format csv --nodes out.csv --guard-formulas | export absent out.csv
export refiner a.onnx --external-data | export refiner b.onnx --no-external-data
list | list 'd*' | list --store store | list --store absent
info dag@release | info refiner | info loop.csv | info dag@9 | info deps --store damaged
toposort dag@1 | toposort dag@1 --reverse --method dfs | toposort dag@1 --levels | toposort loop
toposort loop --allow-cycles | toposort refiner --boundary | toposort refiner -o sorted.onnx
cycles dag@1 | cycles loop | cycles loop --cut | components full | components loop --strong
components refiner --boundary | descendants dag@1 app --depth 1 --include-start
ancestors dag@1 core ui | ancestors refiner hidden --boundary | ancestors dag absent
why dag@1 app libc | why dag@1 app libc --all | why dag@1 libc app | why refiner x active
subgraph dag@1 core --hops 1 --direction in --output part.csv | subgraph dag@1 app
subgraph dag@1 app ui --save part -m cut | draw loop --cycles -o loop.dot
draw dag@1 app --to libc --all -o way.txt --format dot | draw dag@1 libc --to app -o no.dot
draw refiner --scope refine/body --constants -o body.dot | draw dag
extract refiner --from x --to hidden --to active -o head.onnx
extract refiner --from x --to active --save head | extract refiner --from active --to y -o c.onnx
refs refiner | refs refiner state --scope refine/body --follow-edges | refs dag
fuse dag@1 --group app,ui --group core,libc | fuse dag@1 --group app,core | fuse dag
diff dag@1 dag@2 | diff dag@1 dag@2 --limit 1 | diff dag@1 dag.csv | diff dag absent
tag dag release | tag dag release --move | untag dag@release | untag dag@absent
delete dag@1 | log dag --deleted | undelete dag@1 | log dag | log absent | delete part
delete part --all-versions | list part --deleted | undelete part --all-versions
prune | prune 'd*' --keep 1 --older-than 0 --dry-run | prune --keep 1
gc --grace 0 --dry-run | gc --grace 5 | gc --grace 0 | gc | verify | verify --store damaged
backup copy | backup dag.csv | pack all.zip | pack one.zip dag | pack no.zip absent
unpack one.zip --store other | unpack all.zip --store other | unpack dag.csv | migrate
--store store log deps | --store=store log plain | descendants --depth=1 loop app
descendants signs.csv -3 | why signs.csv -3 end --all | descendants signs.csv -- -x
why -- signs.csv -3 -x | descendants signs.csv -x | descendants loop --depth 1 app ui
list --absent | why dag app | log dag extra | absent | info | descendants dag app --depth
descendants dag app --depth many | descendants dag app --depth -1 | toposort dag --method absent
list --del | prune --keep 0
import dag.csv --name past --date 2026-03-01 --sort | import dag.csv --name past --sort --if-changed
import loop.csv --name past --date 2026-03-05 --sort | import dag.csv --name past --date 2026-01-01
log past --since 2026-03-02 --until 2026-03-31 -n 1 | log past --changes | info past@{2026-03-02}
log past --changes --only-nodes "name != 'ui'" --only-edges 'weight > 2' | descendants past@{1} ui
select full 'size > 2' | select full 'size > 2' --columns name,in_degree | select full 'size >'
select full 'weight > 2' --edges | select full 'size > 9' --count | find "name == 'libc'" 'p*'
find "name == 'new'" past --all-versions | check loop rules.toml | check full rules.toml
check loop rules.toml --baseline past | check loop dag.csv | tree loop app --depth 3
tree dag.csv --reverse | impact dag.csv --top 2 | impact dag.csv --root ui
toposort full --only-edges 'weight > 1' --only-nodes 'size < 4' | info full --collapse size
export dag.csv least.csv --reduce | cycles loop --each --limit 1 | why dag.csv app libc --paths 2
why dag.csv ui libc --weight weight | critical-path full --node-weight size | critical-path loop
critical-path loop --only-edges 'weight != 5' --edge-weight weight
partition refiner --supported "op != 'Loop'" --connected --min-size 2 -o split.onnx
partition refiner --supported "op == 'Mul'" --scope refine/body | partition refiner
draw refiner --supported "op != 'Loop'" -o groups.dot | draw dag.csv --group app,ui -o group.dot
extract refiner --group skip,classify --type active=float[1,4] -o tail.onnx
diff refiner refiner.onnx --ignore-names | diff refiner.onnx split.onnx | diff past@1 past@2
edit past --add-edge new libc --remove-edge core app -m edited
edit past --add dag.csv --remove-node new | edit past --remove-node absent | rename past earlier
rename absent other | compact earlier --keep 2 --include-tagged --dry-run | compact | info earlier@1
push remote earlier | push remote earlier | pull remote earlier --store pulled | pull absent
recover --dry-run | recover | list ring/2 --store later | descendants ring/3 atom-0 --store later
"""
OTHER_RUNS = """
| --help | -h | --version | why -h | --json | --store | --store store | --absent | list --json
--store store --json log labels | toposort dag.csv | toposort loop | toposort absent
export dag - | draw dag -o - | diff dag.csv loop.csv --limit 1 | verify --store damaged
tree loop | check loop rules.toml | select full 'size > 9'
"""


def lines(text: str) -> list[str]:
    return [line.strip() for line in re.split(r"[|\n]", text.strip())]


def raised(function: Callable[..., object], *args: Any, **options: Any) -> Exception:
    try:
        function(*args, **options)
    except gs.GraphStoreError as error:
        return error
    raise AssertionError(f"{function} raised nothing")


def errors(store: gs.Store, loop: gs.Graph) -> Iterator[Exception]:
    yield raised(gs.topological_sort, loop)
    yield raised(loop.successors, "absent")
    yield raised(store.load("refiner").port, "absent")
    yield raised(store.load, "absent")
    yield raised(store.map, gs.topological_sort, ["plain"])
    yield raised(store.save, "plain", loop, expect=0)
    yield raised(gs.Store("damaged").load, "plain")
    with mock.patch.dict(sys.modules, networkx=None):
        yield raised(gs.to_networkx, loop)
    lost = shutil.copytree("store", "lost")
    reference = pickle.dumps(gs.Store(lost).load("plain"))
    Path(lost, "catalog.sqlite").unlink()
    yield raised(gs.Store, lost)
    shutil.rmtree(lost)
    yield raised(pickle.loads, reference)


def family(kind: type[Exception]) -> set[type[Exception]]:
    return {kind}.union(*map(family, kind.__subclasses__()))


def samples() -> dict[str, Any]:
    store, changed = gs.Store("store"), gs.Store(shutil.copytree("store", "changed"))
    later = gs.Store("later", read_only=True)
    dag, loop, model = gs.read("dag.csv"), gs.read("loop.csv"), gs.read("refiner.onnx")
    step = gs.Body([gs.Op("double", "Add", ["s", "s"], ["t"], attrs={"k": 2})], ["i", "s"], ["t"])
    op = gs.Op("loop", "For", ["a", "b", "c", "x"], ["y"], bodies={"body": step})
    sets, checker = gs.UnionFind("abc"), gs.FusionChecker(dag)
    sets.union("a", "c")
    checker.fuse(["app", "ui"], "front")
    found = {
        "unnamed": gs.Graph.from_edges([2, 0, 0, 1], [0, 1, 1, 1], 4),
        "named": gs.Graph.from_names(["a"], ["größe"]),
        "attributes": gs.Graph.from_edges(
            [0], [1], names=["a", "b"], node_attrs={"v": [[1.5], None]}, metadata={"k": [1]}
        ).with_attrs(edges={"kind": ["x"]}),
        "integer_names": gs.Graph.from_names([30, 10], [-20, 30]).astype("int64"),
        "from_ops": gs.Dataflow.from_ops([op]),
        "onnx": model,
        "onnx_stored": store.load("refiner"),
        "onnx_stored_derived": store.load("refiner").astype("int64"),
        "stored": store.load("deps@1"),
        "stored_derived": store.load("deps@1").reverse().with_attrs(edges={"n": [1, 2, 3, 4]}),
        "stored_integer_names": store.load("labels").reverse(),
        "path": gs.shortest_path(dag, "app", "libc"),
        "partition": gs.strongly_connected_components(loop),
        "subgraph": gs.subgraph(dag, ["app", "core"]),
        "sample": gs.sample_neighbors(dag, ["libc"], [2, 2], seed=1),
        "diff": gs.diff(dag, loop),
        "edges": dag.out_edges("app"),
        "adjacency": dag.csc(),
        "drawing": gs.draw(gs.Graph.from_edges([0], [1])),
        "union_find": sets,
        "fusion_checker": checker,
        "ref_relations": gs.RefRelations(gs.read("refiner.onnx")),
        "ref_relations_stored": store.ref_relations("refiner"),
        "op": gs.read("refiner.onnx").op("refine"),
        "body": gs.read("refiner.onnx").body(),
        "port": gs.Port(1, "in", 2),
        "store": gs.Store("store", read_only=True),
        "version": store.resolve("deps@release"),
        "usage": store.usage("deps"),
        "problem": gs.Store("damaged").verify()[0],
        "backup": changed.backup("backup"),
        "collected": changed.gc(timedelta(0)),
        "migration": changed.migrate(),
        "compacted": changed.compact(include_tagged=True),
        "recovered": gs.recover("changed"),
        "stacked": later.load("ring/3"),
        "stacked_derived": later.load_many(f"ring/{n}" for n in range(2, 10))[1].reverse(),
        "from_delta": gs.subgraph(later.load("nightly@3"), range(0, 21, 7)).graph,
        "filtered": gs.where(store.load("deps@1"), edges="weight > 1"),
        "batch": gs.batch([dag, loop])[0],
        "weighted_path": gs.shortest_path(dag, "ui", "libc", weight="weight"),
        "cycle": next(gs.simple_cycles(loop)),
        "violation": gs.check(loop, "rules.toml")[0],
        "model_diff": gs.diff(model, gs.outline(model, [["skip", "classify"]]), ignore_names=True),
    }
    found |= {type(error).__name__: error for error in errors(store, loop)}
    # The other errors hold nothing but their text.
    for kind in family(gs.GraphStoreError) | {gs.GraphStoreWarning}:
        found[kind.__name__] = found.get(kind.__name__) or kind("the cause\nThe advice.")
    return dict(sorted(found.items()))


class Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A path as one string, so that `relocate` finds it."""
        return (type(value), (str(value),)) if isinstance(value, Path) else NotImplemented


def dumps(value: object) -> bytes:
    # Protocols 2 and 5 name the same things of ours.
    Pickler(file := io.BytesIO(), 4).dump(value)
    return surface.relocate(file.getvalue(), Path.cwd(), surface.PLACEHOLDER)


def record_pickles(folder: Path) -> dict[str, Any]:
    folder.mkdir(parents=True)
    values, expected = samples(), {}
    unused = {name: dumps(value) for name, value in values.items()}
    for name, value in values.items():
        expected[name] = surface.observe(value)
        (folder / f"{name}.pickle").write_bytes(unused[name])
        # Use fills caches, and some of those are pickled too.
        if len(used := dumps(value)) > len(unused[name]):
            expected[f"{name}_used"] = expected[name]
            (folder / f"{name}_used.pickle").write_bytes(used)
    return expected


def record_commands() -> dict[str, dict[str, Any]]:
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))

    def capture() -> list[str]:
        texts = [stream.buffer.getvalue().decode() for stream in (out, err)]
        for stream in (out, err):
            stream.truncate(stream.seek(0))
        return texts

    runs = [*(f"--json {line}" for line in lines(JSON_RUNS)), *lines(OTHER_RUNS)]
    with redirect_stdout(out), redirect_stderr(err):
        names = re.findall(r"^  (\w[\w-]*)  ", surface.run("--help", capture)[1], re.MULTILINE)
        return {
            "commands": {name: surface.describe_command(name, capture) for name in ["", *names]},
            "runs": {line: surface.outcome(line, capture) for line in dict.fromkeys(runs)},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    folder = parser.parse_args().folder.resolve()
    if folder.exists():
        parser.error(f"{folder} exists already")
    os.environ.pop("GRAPHSTORE_PATH", None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        surface.prepare(Path.cwd(), INPUTS)
        records = {"inputs": INPUTS, "api": surface.public_api(), **record_commands()}
        records["options"] = {
            f"{call[0]} {call[1]}": {"call": call, "result": surface.call_with_options(*call)}
            for call in CALLS
        }
        records["pickles"] = record_pickles(folder / "pickles")
    for name, record in records.items():
        rows = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
