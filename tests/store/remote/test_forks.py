"""Two stores that add to one graph, and histories that only look as if they had."""

import pytest

import graphstore as gs
from graphstore.objects.remote.files import Folder
from graphstore.objects.remote.remote import Remote
from tests.support.archives import files_in
from tests.support.remotes import add, collect, race, story, words


@pytest.fixture
def twin(store, remote, clone):
    """A second store, which has pulled `a`."""
    add(store, "a")
    store.push(remote)
    return clone()


def assert_refused(store, remote):
    before = files_in(remote), files_in(store.path)
    for verb in (store.push, store.pull):
        for refs in (None, "deps"):
            with pytest.raises(gs.ConflictError, match="'deps' has forked") as refusal:
                verb(remote, refs)
            assert "graphstore rename deps NEW" in refusal.value.advice
    assert (files_in(remote), files_in(store.path)) == before


def assert_both_kept(remote, keeper, renamer, clone, kept, renamed):
    renamer.rename("deps", "mine")
    for store in (renamer, keeper, renamer):
        store.push(remote)
        store.pull(remote)
    assert story(keeper) == story(clone()) == {"deps": f"a {kept}", "mine": renamed}
    assert story(renamer) == {"deps": kept, "mine": f"a {renamed}"}
    for word, writer, reader in [("p", keeper, renamer), ("q", renamer, keeper)]:
        for name in ("deps", "mine"):
            add(writer, word, name)
        assert words(writer.push(remote)) == words(reader.pull(remote)) == f"{word} {word}"
    before = files_in(remote)
    assert keeper.push(remote) == renamer.push(remote) == []
    assert files_in(remote) == before


def test_a_fork_changes_nothing_and_a_rename_keeps_both(store, twin, remote, clone):
    add(store, "b")
    store.push(remote)
    add(twin, "x y")
    assert_refused(twin, remote)
    assert_both_kept(remote, store, twin, clone, "b", "x y")


def test_the_store_that_pushed_first_may_rename_instead(store, twin, remote, clone):
    add(store, "b")
    store.push(remote)
    add(twin, "x")
    store.rename("deps", "theirs")
    for each in (store, twin, store):
        each.push(remote)
        each.pull(remote)
    assert story(store) == story(clone()) == {"deps": "x", "theirs": "a b"}
    assert story(twin) == {"deps": "a x", "theirs": "b"}


@pytest.mark.parametrize("first_renames", [False, True])
def test_pushes_that_raced(store, twin, remote, clone, other, first_renames):
    add(store, "b c")
    add(twin, "x")
    race(remote, store, twin)
    assert_refused(store, remote)
    assert_refused(twin, remote)
    with pytest.raises(gs.ConflictError):
        other.pull(remote)
    if first_renames:
        assert_both_kept(remote, twin, store, clone, "x", "b c")
    else:
        assert_both_kept(remote, store, twin, clone, "b c", "x")


def test_a_race_can_be_settled_without_either_store(store, twin, remote, clone):
    add(store, "b")
    (x,) = add(twin, "x")
    race(remote, store, twin)
    with pytest.raises(gs.ConflictError, match=f"deps@{x.uid}"):
        clone()
    third = clone(f"deps@{x.uid}")
    third.rename("deps", "mine")
    third.push(remote)
    assert story(clone()) == {"deps": "a b", "mine": "x"}


def test_other_graphs_stay_reachable(store, twin, remote, clone):
    add(store, "b")
    add(twin, "x")
    add(twin, "l", "libs")
    race(remote, store, twin)
    assert words(store.pull(remote, "libs")) == "l"
    add(store, "m", "libs")
    assert words(store.push(remote, "libs")) == "m"
    assert story(clone("libs")) == {"libs": "l m"}


def test_a_race_that_forks_nothing(store, twin, remote, clone, new_store):
    add(store, "b")
    ahead = new_store(store)
    add(ahead, "c")
    add(twin, "l", "libs")
    race(remote, store, twin, ahead)
    assert story(clone()) == {"deps": "a b c", "libs": "l"}


def test_unrelated_graphs_of_one_name(store, other, remote):
    add(store, "a")
    store.push(remote)
    add(other, "x")
    assert_refused(other, remote)


def test_a_restored_backup_that_has_pruned_is_a_fork_too(store, remote, tmp_path):
    add(store, "a")
    twin = gs.Store(store.backup(tmp_path / "backup").path)
    add(store, "b")
    store.push(remote)
    add(twin, "x y z")
    collect(twin, "deps@1", "deps@2", "deps@3")
    assert_refused(twin, remote)


def test_deleting_one_side_ends_a_fork(store, twin, remote):
    add(store, "b")
    store.push(remote)
    twin.delete(*add(twin, "x"))
    assert words(twin.pull(remote)) == "b"
    add(twin, "c")
    assert words(twin.push(remote)) == "c"


@pytest.mark.parametrize("remove", [gs.Store.delete, collect])
@pytest.mark.parametrize("by_its_author", [False, True])
def test_a_save_after_deleting_the_newest(store, twin, remote, clone, remove, by_its_author):
    add(store, "b")
    store.push(remote)
    twin.pull(remote)
    writer, reader = (store, twin) if by_its_author else (twin, store)
    remove(writer, "deps@2")
    add(writer, "c")
    assert writer.pull(remote) == []
    assert words(writer.push(remote)) == words(reader.pull(remote)) == "c"
    assert story(reader) == story(clone()) == {"deps": "a b c"}


def test_all_that_was_shared_has_been_collected(store, twin, remote, clone):
    add(twin, "b c d")
    collect(twin, "deps@1", "deps@2", "deps@3")
    assert twin.pull(remote) == []
    assert words(twin.push(remote)) == words(store.pull(remote)) == "d"
    assert story(clone()) == {"deps": "a d"}


def test_the_newest_here_came_by_a_pack_and_was_never_pushed(store, remote, other, tmp_path, clone):
    add(store, "a b c d")
    store.pack(tmp_path / "pack.zip", "deps@3")
    other.unpack(tmp_path / "pack.zip")
    store.push(remote, ["deps@1", "deps@4"])
    assert words(other.pull(remote)) == "d"
    assert words(other.push(remote)) == "c"
    assert story(clone()) == {"deps": "a c d"}


def test_a_push_that_lands_during_ours_is_seen(store, twin, remote, monkeypatch, clone):
    add(store, "b")
    add(twin, "x")
    write = Folder.write

    def write_after_the_other(*arguments):
        monkeypatch.undo()
        twin.push(remote)
        write(*arguments)

    monkeypatch.setattr(Folder, "write", write_after_the_other)
    with pytest.raises(gs.ConflictError):
        store.push(remote)
    assert story(clone()) == {"deps": "a x"}


@pytest.mark.parametrize("meanwhile", ["save", "pull"])
def test_a_change_here_during_a_pull_is_seen(store, twin, remote, monkeypatch, meanwhile):
    add(store, "b c")
    store.push(remote)

    def interfere(*_):
        monkeypatch.undo()
        add(twin, "x") if meanwhile == "save" else twin.pull(remote, "deps@3")

    monkeypatch.setattr(Remote, "prefetch", interfere)
    if meanwhile == "save":
        with pytest.raises(gs.ConflictError):
            twin.pull(remote, "deps@2")
    else:
        twin.pull(remote, "deps@2")
    assert story(twin) == {"deps": "a x" if meanwhile == "save" else "a b c"}


@pytest.mark.filterwarnings("ignore:.*saved before")
@pytest.mark.parametrize("times", [1, 2])
def test_a_version_that_was_collected_and_came_back_counts_once(
    store, remote, clone, tmp_path, times
):
    add(store, "a b c")
    store.pack(tmp_path / "pack")
    ref = "deps@2"
    for _ in range(times):
        collect(store, ref)
        (ref,) = store.unpack(tmp_path / "pack")
    assert words(store.push(remote)) == "a c b"
    assert story(clone()) == story(store)
    assert store.push(remote) == store.pull(remote) == []
    assert store.resolve(f"deps@{{{ref.created.isoformat()}}}") == ref
