"""A damaged file gives a CorruptError or an answer, never a crash or a hang; `verify` finds it."""

import os
import random
import re
import shutil
import warnings
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from unittest import mock

import onnx
import pyarrow as pa
import pytest

import graphstore as gs
from graphstore.objects import writer
from tests.proofs import questions
from tests.proofs.children import in_child
from tests.proofs.contents import NIGHTS, every_version, graph_for, save
from tests.proofs.operations import with_chain
from tests.support.allocations import peak_arrow_memory, peak_memory
from tests.support.archives import flip_byte, objects_in, sql
from tests.support.columns import repeats_of_long_values
from tests.support.deltas import assert_exactly, delta_of
from tests.support.models import weighted
from tests.support.samples import columns_of_every_type, random_graph


def plain(folder):
    return random_graph(40, 70)


def acyclic(folder):
    """With integer labels and wide ids."""
    src, dst = random_graph(40, 70).coo()
    return gs.Graph.from_names(src * 3, (src + dst + 1) * 3).astype("int64")


def typed(folder):
    columns = {k: pa.concat_arrays([v] * 20) for k, v in columns_of_every_type().items()}
    return gs.Graph.from_edges([0, 1], [1, 2], 60, node_attrs=columns)


def model(folder):
    onnx.save(weighted(), folder / "model.onnx")
    return gs.read(folder / "model.onnx")


def overlapping(folder):
    """A delta leaves a column of views that share their values in a file of its own."""
    column = repeats_of_long_values(2000)["views"]
    return gs.Graph.from_edges([0, 1], [1, 2], len(column), node_attrs={"text": column})


GRAPHS = [plain, acyclic, typed, model]


@contextmanager
def small_arrays_mapped():
    """Treat arrays of 48 bytes like large ones, which have a file each and are mapped unhashed."""
    with (
        mock.patch.object(writer, "_SMALLEST_FILE", 48),
        mock.patch("graphstore.objects.folder.LARGEST_READ", 0),
    ):
        yield


def spoiled(content, rng, flips, cuts):
    """(description, bytes). Half of the flips aim at bytes in use, since most are padding."""
    used = [position for position, byte in enumerate(content) if byte]
    for _ in range(flips):
        position = rng.choice(rng.choice([used, range(len(content))]))
        mask = rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
        changed = bytearray(content)
        changed[position] ^= mask
        yield f"flip of byte {position} by {mask}", changed
    for _ in range(cuts):
        size = rng.choice([0, len(content) - 1, *rng.sample(range(len(content)), 4)])
        yield f"cut to {size} bytes", content[:size]


def outcome_of(question):
    """A flip may make a cycle, change a name, put a control character in one, or open a cut."""
    try:
        question()
    except gs.CorruptError:
        return "CorruptError"
    except (gs.CycleError, gs.NodeNotFoundError):
        pass
    except gs.InputError as error:
        if not re.search("cannot hold the (NUL|character)|the cut also depends on", str(error)):
            raise
    return "answer"


def answerable(g, sound, folder):
    """Which questions suit this graph: not every format has a place for every type."""
    suits = []
    for question in questions.about_graph(g, sound, folder):
        try:
            suits.append(outcome_of(question) == "answer")
        except gs.InputError:
            suits.append(False)
    assert suits.count(False) <= 3
    return suits


def ask_all(store, sound, suits):
    try:
        g = store.load("g")
    except gs.CorruptError:
        return "refused by load"
    asked = zip(questions.about_graph(g, sound, store.path.parent), suits, strict=True)
    outcomes = {outcome_of(question) for question, is_suited in asked if is_suited}
    return "refused by a query" if "CorruptError" in outcomes else "answered"


def try_each(cases, check, folder):
    """Run `check(path)` on each damaged file, in a child that notes how far it has come.

    A case whose content is None removes its file.
    """

    def run():
        warnings.simplefilter("ignore")
        outcomes = Counter()
        for path, description, content in cases:
            (folder / "case").write_text(f"{description} in {path}")
            whole = path.read_bytes()
            path.chmod(0o644)
            path.unlink() if content is None else path.write_bytes(content)
            outcomes[description.split()[0], check(path)] += 1
            path.write_bytes(whole)
        return outcomes

    try:
        status, outcomes = in_child(run)
        assert status == 0
    except AssertionError as error:
        error.add_note((folder / "case").read_text())
        raise
    return outcomes


def damage_objects(make, folder, flips, seed=0):
    def check(path):
        assert [(p.path, p.versions) for p in store.verify()] == [(path, ("g@1",))]
        return ask_all(store, sound, suits)

    store, sound, rng = gs.Store(folder / "store"), make(folder), random.Random(seed)
    with small_arrays_mapped(), warnings.catch_warnings(action="ignore"):
        store.save("g", sound)
        suits = answerable(store.load("g"), sound, folder)
        cases = [
            (path, *case)
            for path in objects_in(store)
            for case in spoiled(path.read_bytes(), rng, flips, cuts=1 + flips // 10)
        ]
        return try_each(cases, check, folder)


def damage_stack(folder, flips, seed=0):
    """It is hashed as it is read, so all of its graphs are refused, and no other."""

    def check(path):
        assert [(p.path, p.versions) for p in store.verify()] == [(path, refs)]
        for read in (lambda: store.load("a"), lambda: store.load_many(refs), lambda: store.map(id)):
            with pytest.raises(gs.CorruptError, match=path.name):
                read()
        assert store.load("other").num_edges == 1
        return "refused by load"

    store = gs.Store(folder / "store")
    refs = tuple(v.ref for v in store.save_many(dict.fromkeys("abcdefgh", acyclic(folder))))
    (path,) = objects_in(store)
    save(store, "other", "small")
    cases = spoiled(path.read_bytes(), random.Random(seed), flips, cuts=1 + flips // 10)
    return try_each(((path, *case) for case in cases), check, folder)


def chain(folder):
    """A store, its graphs by ref, and by kind a file with the versions that need it."""
    store = with_chain(folder / "store", 5)
    graphs = {f"g@{number}": graph_for(night) for number, night in enumerate(NIGHTS[:5], 1)}
    refs = tuple(graphs)
    needs = {"keyframe": refs[:4], "middle delta": refs[2:4], "last delta": refs[3:4]}
    files = {kind: (delta_of(store, harmed[0]), harmed) for kind, harmed in needs.items()}
    return store, graphs, files | {"spare delta": (delta_of(store, "g@5"), refs[4:])}


def chain_with_files(folder):
    """Like `chain`. Only the second version has the column that stays in a file."""
    store, g = gs.Store(folder / "store"), overlapping(folder)
    bare = gs.Graph.from_edges(*g.coo(), g.num_nodes)
    graphs = {store.save("g", each).ref: each for each in (bare, g, bare)}
    store.compact()
    own = objects_in(store)[0]
    files = {"file of a delta": own, "delta with a file": delta_of(store, "g@2")}
    return store, graphs, {kind: (path, ("g@2",)) for kind, path in files.items()}


CHAINS = [chain, chain_with_files]


def refused_versions(store, graphs):
    """The others are checked to be as they were saved."""
    refused = set()
    for ref in graphs.keys() & {version.ref for version in store.log("g")}:
        try:
            assert_exactly(store.load(ref), graphs[ref])
        except gs.CorruptError:
            refused.add(ref)
    return refused


def check_upkeep(store, graphs, refused):
    """Whatever walks or rewrites a damaged chain spreads the damage to no other version."""
    shutil.rmtree(folder := store.path.with_name("upkeep"), ignore_errors=True)
    copy, other = gs.Store(shutil.copytree(store.path, folder / "copy")), gs.Store(folder / "other")
    for use in (
        lambda: list(copy.changes("g")),
        lambda: (copy.push(folder / "remote"), other.pull(folder / "remote")),
        lambda: (copy.save("g", graphs["g@1"].reverse()), copy.compact()),
        lambda: (copy.delete("g@1"), copy.gc(timedelta(0))),
        lambda: copy.compact(keep=len(graphs)),
    ):
        with suppress(gs.CorruptError):
            use()
    assert refused_versions(copy, graphs) <= refused
    assert not other.list() or not refused_versions(other, graphs)


def damage_deltas(make, folder, flips, seed=0, sample=False):
    """A sample gives each file just one kind of damage, and the kinds take turns."""

    def check(harmed, path):
        assert [(p.path, p.versions) for p in store.verify()] == [(path, harmed)]
        refused = refused_versions(store, graphs)
        assert refused == {ref for ref in harmed if store.usage(ref).compacted}
        load = partial(refused_versions, store, {harmed[-1]: graphs[harmed[-1]]})
        assert peak_memory(load) + peak_arrow_memory(load) < 4 << 20
        check_upkeep(store, graphs, refused)
        return "refused by load" if refused else "answered"

    (store, graphs, files), rng, outcomes = make(folder), random.Random(seed), Counter()
    for turn, (kind, (path, harmed)) in enumerate(files.items()):
        cases = [*spoiled(path.read_bytes(), rng, flips, cuts=1 + flips // 10), ("missing", None)]
        cases = [cases[turn % len(cases)]] if sample else cases
        found = try_each([(path, *case) for case in cases], partial(check, harmed), folder)
        outcomes.update({(kind, *outcome): count for outcome, count in found.items()})
    return outcomes


def catalog_answers(store):
    answers = [store.list(), store.list(where={"day": 1}), store.resolve("g@first")]
    for version in every_version(store):
        answers.append(version)
        if not version.deleted:
            answers += [store.usage(version), pickled_location(store.load(version))]
    relations = store.ref_relations("model")
    return [*answers, relations.classes(), relations.lookup(store.load("model").port("y"))]


def pickled_location(g):
    return g.__reduce__()


def try_changes(store):
    """They may be refused, but `gc` takes no file on the word of a damaged catalog."""
    before, files = set(objects_in(store)), set(store.path.glob("objects/*/*"))
    (mark,) = store.path.glob("objects/head_*")
    for change in (lambda: store.gc(timedelta.max), lambda: save(store, "g", "flow")):
        with suppress(gs.CorruptError, gs.StoreError):
            change()
    assert before <= set(objects_in(store))
    for added in set(store.path.glob("objects/*/*")) - files:
        added.unlink()
    for moved in list(store.path.glob("objects/head_*")):
        moved.rename(mark)


def check_recovery(folder, expected):
    """Whatever the damage, the answers come back, or the catalog passes for a later release's."""
    shutil.rmtree(copy := folder.with_name(f"copy-{os.getpid()}"), ignore_errors=True)
    shutil.copytree(folder, copy)
    try:
        gs.recover(copy)
    except gs.StoreError as error:
        assert "move" in error.advice  # noqa: PT017
        (copy / "catalog.sqlite").unlink()
        gs.recover(copy)
    store = gs.Store(copy)
    assert (every_version(store), store.verify()) == (expected, [])


def check_catalog(path, expected, versions):
    check_recovery(path.parent, versions)
    try:
        store = gs.Store(path.parent, read_only=True)
    except (gs.CorruptError, gs.StoreError) as error:
        # A changed revision or file format cannot be told from a later release's.
        assert re.search("is damaged|has revision", str(error)), error  # noqa: PT017
        return "refused on opening"
    problems = store.verify()
    try:
        is_same = catalog_answers(store) == expected
    except (gs.CorruptError, gs.GraphNotFoundError):
        is_same = False
    assert is_same or problems
    try_changes(gs.Store(path.parent))
    return "found by verify" if problems else "harmless"


def damage_catalog(folder, flips, seed=0):
    store = gs.Store(folder / "store")
    store.tag(save(store, "g", "small", metadata={"day": 1}), "first")
    store.delete(save(store, "g", "red"))
    store.save("model", model(folder))
    path = store.path / "catalog.sqlite"
    assert sql(path, "SELECT * FROM ref_ports")
    cases = spoiled(path.read_bytes(), random.Random(seed), flips, cuts=flips // 10)
    check = partial(check_catalog, expected=catalog_answers(store), versions=every_version(store))
    return try_each(((path, *case) for case in cases), check, folder)


@pytest.mark.parametrize("make", GRAPHS)
def test_a_damaged_object_is_found_and_crashes_nothing(make, tmp_path):
    outcomes = damage_objects(make, tmp_path, flips=1)
    assert outcomes["cut", "refused by load"]
    assert outcomes["flip", "answered"] + outcomes["flip", "refused by a query"]


def test_a_damaged_stack_is_found_and_refused(tmp_path):
    assert damage_stack(tmp_path, flips=2).total() == 3


@pytest.mark.parametrize("make", CHAINS)
def test_a_damaged_delta_harms_only_the_versions_that_rest_on_it(make, tmp_path):
    outcomes = damage_deltas(make, tmp_path, flips=1, sample=True)
    assert len({harm for _, harm, _ in outcomes}) >= 2
    assert all((kind == "spare delta") == (end == "answered") for kind, _, end in outcomes)


def test_a_changed_operator_is_damage_and_not_the_callers_mistake(store, tmp_path):
    with small_arrays_mapped():
        store.save("g", model(tmp_path))
        (path,) = [path for path in objects_in(store) if b"onnx_if" in path.read_bytes()]
        flip_byte(path, path.read_bytes().index(b"onnx_if"))
        with pytest.raises(gs.CorruptError):
            gs.extract(store.load("g"), ["c", "x"], ["y"])


def test_a_file_that_counts_no_batch_is_damaged(store):
    store.save("g", random_graph(2, 10_000))
    path = objects_in(store)[0]
    empty = pa.BufferOutputStream()
    pa.ipc.new_file(empty, pa.ipc.open_file(path).schema).close()
    content = bytes(empty.getvalue()).rjust(path.stat().st_size, b"\0")
    path.chmod(0o644)
    path.write_bytes(content)
    with pytest.raises(gs.CorruptError, match="no record batch"):
        store.load("g")


def test_damage_to_the_catalog_is_found_if_it_changes_an_answer(tmp_path):
    assert damage_catalog(tmp_path, flips=20)["flip", "found by verify"]
