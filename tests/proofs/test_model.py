"""Any sequence of calls leaves a store equal to a dictionary that was given the same calls."""

import math
import shutil
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import graphstore as gs
from tests.proofs.contents import (
    MESSAGES,
    NIGHTS,
    assert_no_garbage,
    assert_whole,
    bases_in,
    compacted_uids,
    compacting_the_least,
    every_version,
    graph_for,
    pulled_from,
    save,
    stacking_pairs,
)

COLOURS = ("red", "green", "blue")
names = st.runner().flatmap(lambda machine: st.sampled_from(list(machine.names)))
messages = st.sampled_from(NIGHTS + MESSAGES)
tags = st.sampled_from(["x", "y"])
refs = st.runner().flatmap(lambda machine: st.sampled_from(sorted(machine.made)))


@dataclass
class Saved:
    message: str
    uid: str
    tags: set = field(default_factory=set)
    deleted: bool = False
    compacted: bool = False


def text(ref):
    return "{}@{}".format(*ref)


def keys(versions):
    return sorted((version.name, version.number) for version in versions)


def as_model(store):
    compacted = compacted_uids(store)
    return {
        (v.name, v.number): Saved(
            v.message, v.uid, set(v.tags), bool(v.deleted), v.uid in compacted
        )
        for v in every_version(store)
    }


def answers(store):
    versions = every_version(store)
    live = [version for version in versions if not version.deleted]
    flows = [store.ref_relations(v).classes() for v in live if v.kind == "dataflow"]
    return store.list(), versions, list(map(store.usage, live)), flows, bases_in(store)


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts
        self.folder = Path(tempfile.mkdtemp(prefix="graphstore-tests-"))
        self.store = gs.Store(self.folder / "store")
        self.model = {}
        # Also the refs that have been collected.
        self.made = set()
        self.names, self.old_names = ["a", "b"], []
        # By uid, the last ref that a version had here, even if it has been collected.
        self.ref_of = {}
        self.packed = []
        self.remote, self.other = self.folder / "remote", gs.Store(self.folder / "other")
        # By uid, as a new store would pull them.
        self.pushed = {}
        self.catalog = self.store.path / "catalog.sqlite"
        self.copy_the_catalog()

    def teardown(self):
        try:
            assert self.store.verify() == []
            self.lose_the_catalog_and_recover("removed")
            assert self.store.verify() == []
            assert_whole(self.store, every_version(self.store))
            self.counts["histories"] += 1
        finally:
            shutil.rmtree(self.folder)

    def live(self, name=None):
        return sorted(r for r, s in self.model.items() if not s.deleted and name in (None, r[0]))

    def holder(self, name, tag):
        return next((r for r, s in self.model.items() if r[0] == name and tag in s.tags), None)

    def add(self, name, saved):
        ref = name, 1 + sum(made == name for made, _ in self.made)
        self.made.add(ref)
        self.model[ref], self.ref_of[saved.uid] = saved, ref
        return ref

    def receive(self, arrived):
        """Return the new version's ref in a list. One that is here already only gains tags."""
        name, _ = ref = self.ref_of[arrived.uid]
        if is_new := ref not in self.model:
            ref = self.add(name, replace(arrived, tags=set()))
        if not self.model[ref].deleted:
            self.model[ref].tags |= {tag for tag in arrived.tags if not self.holder(name, tag)}
        return [ref] * is_new

    @initialize(first=messages, second=messages, tagged=names, deleted=names, chain=st.booleans())
    def begin_with_a_history(self, first, second, tagged, deleted, chain):
        """So that even a short run has something to lose."""
        self.save_many(first, conflict=False)
        self.save_many(second, conflict=False)
        if chain:
            for night in NIGHTS[:3]:
                self.save("a", night, offset=None)
            self.compact("a", keep=1, include_tagged=False)
            self.delete_or_undelete(("a", 3), undo=False, whole=False)
        self.tag((tagged, 1), "x", move=False)
        self.pack()
        self.delete_or_undelete((deleted, 1), undo=False, whole=False)

    @rule(name=names, message=messages, offset=st.sampled_from([None, 0, 1]))
    def save(self, name, message, offset):
        newest = max((number for _, number in self.live(name)), default=0)
        expect = None if offset is None else newest + offset
        if offset:
            with pytest.raises(gs.ConflictError):
                save(self.store, name, message, expect=expect)
        else:
            version = save(self.store, name, message, expect=expect)
            assert version.ref == text(self.add(name, Saved(message, version.uid)))

    @rule(message=messages, conflict=st.booleans())
    def save_many(self, message, conflict):
        graphs = dict.fromkeys(self.names, graph_for(message))
        if conflict:
            with pytest.raises(gs.ConflictError):
                self.store.save_many(graphs, message, expect={self.names[-1]: len(self.made) + 1})
        else:
            with stacking_pairs():
                versions = self.store.save_many(graphs, message)
            for version in versions:
                assert version.ref == text(self.add(version.name, Saved(message, version.uid)))

    @rule(ref=refs, name=names)
    def load_and_save_again(self, ref, name):
        if ref not in self.live():
            with pytest.raises(gs.GraphNotFoundError):
                self.store.load(text(ref))
            return
        message = self.model[ref].message
        version = self.store.save(name, self.store.load(text(ref)), message)
        self.add(name, Saved(message, version.uid))
        usage = self.store.usage(version)
        assert usage.owned_bytes + usage.shared_bytes > 0
        # A delta has no files to share.
        if not self.model[ref].compacted:
            assert usage.owned_bytes < 20_000
            assert message not in COLOURS or usage.shared_bytes > 100_000

    @rule(ref=refs, tag=tags, move=st.booleans())
    def tag(self, ref, tag, move):
        holder = self.holder(ref[0], tag)
        if ref not in self.live() or (holder not in (None, ref) and not move):
            with pytest.raises(gs.ConflictError if ref in self.live() else gs.GraphNotFoundError):
                self.store.tag(text(ref), tag, move=move)
            return
        assert self.store.tag(text(ref), tag, move=move) == self.store.resolve(f"{ref[0]}@{tag}")
        self.model[holder or ref].tags.discard(tag)
        self.model[ref].tags.add(tag)

    @rule(name=names, tag=tags)
    def untag(self, name, tag):
        if holder := self.holder(name, tag):
            assert self.store.untag(f"{name}@{tag}").ref == text(holder)
            self.model[holder].tags.remove(tag)
        else:
            with pytest.raises(gs.GraphNotFoundError):
                self.store.untag(f"{name}@{tag}")

    @rule(ref=refs, undo=st.booleans(), whole=st.booleans())
    def delete_or_undelete(self, ref, undo, whole):
        change = self.store.undelete if undo else self.store.delete
        visible = sorted(self.model) if undo else self.live()
        meant = [r for r in visible if r == ref or (whole and r[0] == ref[0])]
        if not meant:
            with pytest.raises(gs.GraphNotFoundError):
                change(ref[0] if whole else text(ref), all_versions=whole)
            return
        changed = change(ref[0] if whole else text(ref), all_versions=whole)
        assert keys(changed) == [r for r in meant if self.model[r].deleted == undo]
        for each in meant:
            self.model[each].deleted = not undo

    @rule(name=names, keep=st.integers(1, 2), dry_run=st.booleans())
    def prune(self, name, keep, dry_run):
        old = [ref for ref in self.live(name)[:-keep] if not self.model[ref].tags]
        assert self.store.prune(name, keep=keep, older_than=timedelta(1)) == []
        assert keys(self.store.prune(name, keep=keep, dry_run=dry_run)) == old
        for ref in old:
            self.model[ref].deleted = not dry_run

    @rule(days=st.integers(0, 1))
    def gc(self, days):
        going = sorted(r for r, s in self.model.items() if s.deleted and not s.tags and not days)
        rehearsed, bases = self.store.gc(timedelta(days), dry_run=True), bases_in(self.store)
        assert self.store.gc(timedelta(days)) == rehearsed
        assert keys(rehearsed.versions) == going
        assert_no_garbage(self.store)
        self.model = {ref: saved for ref, saved in self.model.items() if ref not in going}
        self.counts["deltas encoded anew"] += len(bases_in(self.store).items() - bases.items())

    @rule(name=st.none() | names, keep=st.integers(1, 3), include_tagged=st.booleans())
    def compact(self, name, keep, include_tagged):
        kept = {ref for each in self.names for ref in self.live(each)[-keep:]}
        kept |= {ref for ref, saved in self.model.items() if saved.tags and not include_tagged}
        chosen = sorted(ref for ref in self.model if name in (None, ref[0]))
        going = [ref for ref in chosen if ref not in kept and not self.model[ref].compacted]
        options = {"keep": keep, "include_tagged": include_tagged}
        with compacting_the_least():
            rehearsed = self.store.compact(name, dry_run=True, **options)
            assert self.store.compact(name, **options) == rehearsed
        assert keys(rehearsed.versions) == going
        bases = bases_in(self.store)
        for ref in going:
            self.counts["compacted", "deltas" if bases[self.model[ref].uid] else "keyframes"] += 1
        for ref in chosen:
            self.counts["mapped again"] += self.model[ref].compacted and ref in kept
            self.model[ref].compacted = ref not in kept

    @rule(old=names, reuse=st.booleans())
    def rename(self, old, reuse):
        def renamed(ref):
            return (new, ref[1]) if ref[0] == old else ref

        new = [*self.names, *self.old_names][-1] if reuse else f"{old[0]}{len(self.old_names)}"
        meant = sorted(renamed(ref) for ref in self.model if ref[0] == old)
        if reuse or not meant:
            with pytest.raises(gs.ConflictError if meant else gs.GraphNotFoundError):
                self.store.rename(old, new)
            return
        assert keys(self.store.rename(old, new)) == meant
        self.names[self.names.index(old)] = new
        self.old_names.append(old)
        self.made = set(map(renamed, self.made))
        self.model = {renamed(ref): saved for ref, saved in self.model.items()}
        self.ref_of = {uid: renamed(ref) for uid, ref in self.ref_of.items()}
        self.counts["renames"] += 1

    @precondition(lambda machine: machine.live())
    @rule()
    def push(self):
        live = {self.model[ref].uid: ref for ref in self.live()}
        new = [ref for uid, ref in live.items() if uid not in self.pushed]
        assert keys(self.store.push(self.remote)) == new
        self.look_into_the_remote(live)
        for uid, ref in live.items():
            assert self.pushed[uid][0] == ref[0]
            assert self.pushed[uid][1].tags >= self.model[ref].tags
        self.counts["versions pushed"] += len(new)

    def look_into_the_remote(self, added):
        store, expected = pulled_from(self.remote), {*self.pushed, *added}
        self.pushed = {s.uid: (name, s) for (name, _), s in sorted(as_model(store).items())}
        assert self.pushed.keys() == expected
        assert_whole(store, every_version(store))

    @precondition(lambda machine: machine.pushed)
    @rule()
    def pull(self):
        """A collected version may come back, but never one that is older than the newest."""
        pulled, added = self.store.pull(self.remote), []
        for version in pulled:
            assert self.live(version.name)[-1:] < [self.ref_of[version.uid]]
        for uid, (_, saved) in self.pushed.items():
            if self.ref_of[uid] in self.model or uid in [version.uid for version in pulled]:
                added += self.receive(saved)
        assert keys(pulled) == sorted(added)
        assert self.store.pull(self.remote) == []
        self.counts["versions pulled"] += len(pulled)

    @rule(name=names, added=st.lists(messages, min_size=1, max_size=2), fork=st.booleans())
    def let_another_store_add(self, name, added, fork):
        if not self.live(name):
            return
        self.push()
        for newest in self.other.list():
            if newest.name[0] == name[0] and newest.name != name:
                self.other.rename(newest.name, name)
        self.other.pull(self.remote, name)
        theirs = [save(self.other, name, message) for message in added]
        self.other.compact()
        with warnings.catch_warnings():
            # Its tags lag behind ours, since a pull moves none.
            warnings.filterwarnings("ignore", "another store has moved the tag")
            assert self.other.push(self.remote, name) == theirs
        self.look_into_the_remote(version.uid for version in theirs)
        if fork:
            self.save(name, "small", offset=None)
            for refused in self.store.push, self.store.pull:
                with pytest.raises(gs.ConflictError, match="has forked"):
                    refused(self.remote)
            self.delete_or_undelete(self.live(name)[-1], undo=False, whole=False)
            self.counts["forks"] += 1
        self.ref_of |= {version.uid: (name, math.inf) for version in theirs}
        self.pull()
        assert self.store.resolve(name).uid == theirs[-1].uid

    @rule(restore=st.booleans())
    def backup(self, restore):
        backup = gs.Store(self.store.backup(self.folder / "backup").path)
        assert (as_model(backup), backup.verify()) == (self.model, [])
        assert_no_garbage(backup)
        if restore:
            shutil.rmtree(self.store.path)
            self.store = gs.Store(shutil.copytree(backup.path, self.store.path))
            self.copy_the_catalog()

    @precondition(lambda machine: machine.live())
    @rule()
    def pack(self):
        assert keys(self.store.pack(self.folder / "pack")) == self.live()
        now = as_model(self.store)
        self.packed = [now[ref] for ref in self.live()]
        for ref, saved in zip(self.live(), self.packed, strict=True):
            saved.compacted &= not saved.tags and ref != self.live(ref[0])[-1]

    @rule()
    def unpack(self):
        added = [ref for packed in self.packed for ref in self.receive(packed)]
        assert keys(self.store.unpack(self.folder / "pack")) == added

    @rule()
    def copy_the_catalog(self):
        self.old_catalog = self.catalog.read_bytes()

    @rule(how=st.sampled_from(["removed", "emptied", "halved", "old copy"]))
    def lose_the_catalog_and_recover(self, how):
        before, content = answers(self.store), self.catalog.read_bytes()
        objects = set(self.store.path.glob("objects/*/*"))
        self.catalog.unlink()
        left = {
            "emptied": b"",
            "halved": content[: len(content) // 2],
            "old copy": self.old_catalog,
        }
        if how in left:
            self.catalog.write_bytes(left[how])
        done = gs.recover(self.store.path)
        assert (done.guessed, done.problems, answers(self.store)) == ((), (), before)
        assert objects <= set(self.store.path.glob("objects/*/*"))
        self.counts["recoveries"] += done.rebuilt

    @rule()
    def reopen(self):
        self.store.close()
        self.store = gs.Store(self.store.path)

    @invariant()
    def lists_what_the_model_has(self):
        self.counts["states compared"] += 1
        assert as_model(self.store) == self.model
        assert keys(self.store.list()) == [ref for n in self.names for ref in self.live(n)[-1:]]
        for name in self.names:
            if live := self.live(name):
                assert [v.ref for v in self.store.log(name)] == list(map(text, reversed(live)))


def explore(histories, calls, number=0):
    counts = Counter()
    options = settings(
        max_examples=histories,
        stateful_step_count=calls,
        # Shrinking a history takes minutes, and a failing one is short enough to read.
        phases=[Phase.generate],
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: StoreMachine(counts)), settings=options)
    return counts


@pytest.mark.filterwarnings("ignore:.*came with the tag", "ignore:.*saved before")
def test_a_store_behaves_like_a_dictionary():
    counts = explore(histories=6, calls=20)
    assert counts["states compared"] > 60
    assert counts["recoveries"] > counts["histories"]


def test_a_history_with_all_that_a_short_random_one_may_lack():
    machine = StoreMachine(counts := Counter())
    for call in (
        lambda: machine.begin_with_a_history("red", "flow", "a", "b", chain=True),
        lambda: machine.save_many("small", conflict=False),
        lambda: machine.gc(days=0),
        lambda: machine.rename("a", reuse=False),
        lambda: machine.let_another_store_add("a0", NIGHTS[3:5], fork=True),
        lambda: machine.compact(None, keep=1, include_tagged=False),
    ):
        call()
        machine.lists_what_the_model_has()
    machine.teardown()
    assert counts["compacted", "deltas"]
    for event in "mapped again", "deltas encoded anew", "renames", "forks", "versions pulled":
        assert counts[event], event
