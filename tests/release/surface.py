"""What a release offers, as plain data. Only the public API is used, since the rest may move."""

import dataclasses
import inspect
import json
import pickle
import pickletools
import re
import shlex
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np

import graphstore as gs
from graphstore.cli import main

ROOT = Path(__file__).parents[2]
PLACEHOLDER = "/placeholder"
# These serve pickle and dataclasses, and no caller.
MACHINERY = re.compile("__(reduce.*|[gs]etstate|getnewargs|post_init|annotate.*|init|new)__")
# Only the types of these JSON values stay the same from run to run and release to release.
VARYING = re.compile(
    r"(parent_)?uid|created|deleted|path|files|\w+_copied|\w+_revision|cut|problems"
    r"|notes|old_catalog|((owned|shared|freed)_)?bytes"
)


def prepare(folder, inputs):
    """Fill a folder with input files, a model, the frozen stores and a damaged store."""
    for name, text in inputs.items():
        (folder / name).write_bytes(text.encode("latin-1"))
    shutil.copy(ROOT / "examples" / "refiner.onnx", folder)
    for name, release in [("store", "0.1"), ("damaged", "0.1"), ("later", "0.2")]:
        shutil.copytree(ROOT / "tests" / "frozen" / release / "store", folder / name)
    for file in (folder / "damaged").glob("objects/*/*"):
        file.unlink()
        file.write_bytes(b"damage")


def parameters(function):
    return [
        f"{p.kind.name} {p.name}" + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and not p.name.startswith("_")
    ]


def describe_api(names):
    """An entry for each function, class and member, by its dotted name."""
    api = {}
    for name, value in names.items():
        if not inspect.isclass(value):
            api[name] = {"kind": "function", "parameters": parameters(value)}
            continue
        ours = [c for c in value.__mro__ if c.__module__.startswith("graphstore")]
        members = {key: member for c in reversed(ours) for key, member in vars(c).items()}
        fields = getattr(value, "_fields", [])
        if dataclasses.is_dataclass(value):
            fields = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
        bases = [c.__name__ for c in value.__mro__[1:] if c not in ours or c in names.values()]
        api[name] = {"kind": "class", "bases": bases, "fields": list(fields)}
        if {"__init__", "__new__"} & members.keys():
            api[name]["parameters"] = parameters(value)
        for key, member in members.items():
            is_hook = key.endswith("_") and callable(member) and not MACHINERY.fullmatch(key)
            if key in fields or (key.startswith("_") and not is_hook):
                continue
            entry = api[f"{name}.{key}"] = {"kind": "attribute"}
            if callable(bound := getattr(value, key)):
                is_static = isinstance(member, staticmethod | classmethod)
                entry.update(kind="static" if is_static else "method", parameters=parameters(bound))
    return api


def public_api():
    return describe_api({name: getattr(gs, name) for name in gs.__all__})


def run(line, capture):
    """The exit status, stdout and stderr. `capture` gives what was written since its last call."""
    return main(shlex.split(line)), *capture()


def describe_command(name, capture):
    """From the help: the arguments, like `[NODE]...`, and whether each flag takes a value."""
    status, text, _ = run(f"{name} --help", capture)
    assert status == 0, name
    usage = text.partition("\n\n")[0].partition(f"graphstore {name}")[2].replace("[OPTIONS]", "")
    flags = {}
    for row in re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE):
        words = [word for word in re.split("[ ,/]+", row) if word]
        flags |= {word: not words[-1].startswith("-") for word in words if word.startswith("-")}
    return {"arguments": usage.replace("...]", "]...").split() if name else [], "flags": flags}


def steady(value, varies=False):
    if isinstance(value, dict):
        return {k: steady(v, varies or bool(VARYING.fullmatch(k))) for k, v in value.items()}
    if isinstance(value, list):
        return [steady(item, varies) for item in (value[:1] if varies else value)]
    return f"<{type(value).__name__}>" if varies and value is not None else value


def outcome(line, capture):
    status, out, err = run(line, capture)
    assert "graphstore has a bug" not in err, line
    if status == 2:
        return {"status": status, "stdout": out, "says_why": bool(err)}
    if "--json" not in line:
        return {"status": status, "prints": bool(out)}
    return {"status": status, "lines": out.count("\n"), "json": steady(json.loads(out))}


def call_with_options(function, file, options):
    """What `read`, `import_files` or `write` makes of a file in the current folder."""
    if function == "read":
        return observe(gs.read(file, **options))
    if function == "import_files":
        store = gs.Store("imported")
        return observe(store.load(gs.import_files(store, "g", file, **options)))
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    gs.write(gs.read(file), f"out/{file}", **options)
    return {
        path.name: path.read_text() if path.suffix == ".csv" else path.suffix
        for path in sorted(Path("out").iterdir())
    } | {"names": gs.read(f"out/{file}").names.to_pylist()}


def relocate(pickled, old, new):
    """The pickle with another folder in its strings. Frames are optional, and would be wrong."""
    ops = list(pickletools.genops(pickled))
    ends = [start for _, _, start in ops[1:]] + [len(pickled)]
    pieces = []
    for (op, argument, start), end in zip(ops, ends, strict=True):
        if "UNICODE" in op.name and str(old) in argument:
            text = argument.replace(str(old), str(new)).encode()
            pieces.append(pickle.BINUNICODE + len(text).to_bytes(4, "little") + text)
        elif op.name != "FRAME":
            pieces.append(pickled[start:end])
    return b"".join(pieces)


def uses(x):
    """The results of calls that between them need all that an object holds."""
    if isinstance(x, gs.Graph):
        names = x.names_of(np.arange(x.num_nodes))
        yield {"names": names, "ids": x.ids_of(names), "dtype": x.index_dtype.name}
        yield {"coo": x.coo(), "csr": tuple(x.csr()), "csc": tuple(x.csc()), "facts": x.metadata}
        yield {"nodes": x.node_attrs.to_pydict(), "edges": x.edge_attrs.to_pydict()}
        yield {"components": gs.strongly_connected_components(x).labels}
    match x:
        case gs.Dataflow():
            yield {"body": x.body(), "scopes": x.scopes, "refs": gs.RefRelations(x).rows()}
        case gs.Path():
            yield {"length": x.length}
        case gs.Partition():
            yield {"parts": list(x), "sizes": x.sizes}
        case gs.Sample():
            yield {"hops": x.hops, "index": x.edge_index(), "weights": x.edge_features("weight")}
        case gs.Diff():
            yield {key: getattr(x, key) for key in ["counts", "new_cycles", *x.counts]}
            yield {"details": [x.node_details, x.edge_details], "summary": x.summary}
        case gs.UnionFind():
            yield {"sets": x.sets(), "connected": x.connected("a", "c"), "root": x.find("b")}
        case gs.FusionChecker():
            yield {"groups": x.groups(), "graph": x.to_graph(), "cycle": x.would_cycle([[0, 3]])}
        case gs.RefRelations():
            yield {"rows": x.rows(), "lookup": x.lookup(min(x.classes()[0]), follow_edges=True)}
        case gs.Store():
            yield {"path": x.path, "read_only": x.read_only, "graph": x.load("plain")}
        case gs.Version():
            yield {"ref": x.ref}
        case Exception():
            yield {"text": str(x)} | {
                key: getattr(x, key, None) for key in ("cycle", "ref", "name", "cause", "advice")
            }
    keys = [f.name for f in dataclasses.fields(x)] if dataclasses.is_dataclass(x) else []
    yield {key: getattr(x, key) for key in getattr(x, "_fields", keys) if key[0] != "_"}


def observe(x):
    """An object as JSON data, with the current folder as the placeholder."""
    if kinds := [name for name in gs.__all__ if getattr(gs, name) in type(x).__mro__]:
        assert repr(x)
        found = {key: value for results in uses(x) for key, value in results.items()}
        return {"is": dict.fromkeys(kinds, True), **observe(found)}
    match x:
        case dict():
            return {key: observe(value) for key, value in x.items()}
        case list() | tuple():
            return [observe(item) for item in x[:50]]  # An embedding has thousands.
        case set() | frozenset():
            return observe(sorted(x))
        case np.ndarray() | np.generic():
            return x.tolist()
        case str() | Path() | datetime() | bytes():
            return str(x).replace(str(Path.cwd()), PLACEHOLDER)
    return x
