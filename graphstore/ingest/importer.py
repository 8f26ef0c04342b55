"""The one road from files to a stored version: in memory, in pieces, or over an executor."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from graphstore.dataflow.dataflow import Dataflow, summarise
from graphstore.errors import InputError
from graphstore.formats.base.limits import TOO_LARGE_TO_LOAD
from graphstore.formats.read import Inputs, read_all
from graphstore.formats.registry import graph_name
from graphstore.ingest.stream import Job
from graphstore.ingest.workers import dask_executor
from graphstore.store import Store, Version
from graphstore.store.catalog import Catalog, queries
from graphstore.store.catalog.changes import Request
from graphstore.store.catalog.open import existing_catalog, open_catalog
from graphstore.store.save import Outcome, check_conflicts, request, save_each
from graphstore.store.times import parse_when
from graphstore.system.paths import absolute_path
from graphstore.system.reporting import counted, note


def import_files(
    store: Store,
    name: str,
    paths: Inputs,
    *,
    memory: int | str | None = None,
    executor: Executor | None = None,
    message: str = "",
    metadata: Mapping[str, Any] | None = None,
    expect: int | None = None,
    tags: str | Iterable[str] = (),
    created: datetime | None = None,
    if_changed: bool = False,
    **options: Any,
) -> Version:
    """Read a file, several parts or a folder of parts as one graph, and save it as `name`.

    `options` are those of `read`. The version and its `tags` are saved in one transaction, and a
    failed import leaves the store as it was. `created` and `if_changed` are as in `Store.save`.

    With `memory`, in bytes or like "512MB", edge tables of any size pass through scratch files and
    give the same graph. So they do with an `executor`, whose workers then read, number and sort;
    they must see the files and the store at the same paths.

    A file of several graphs is saved as `name/0`, `name/1` and so on, in one transaction. The
    message, metadata, `expect` and `tags` then apply to each, and the result is the first version.
    """
    wanted = request(name, message, metadata, expect, tags, created=created, if_changed=if_changed)
    if memory is None and executor is None:
        return _in_memory(store._writable, wanted, paths, options)[0].version
    job = Job.of(paths, memory, options)
    check_conflicts(catalog := store._writable(), wanted)
    return _in_pieces(catalog, wanted, job, executor)[0].version


def import_into(
    folder: Path,
    name: str | None,
    paths: list[str],
    *,
    memory: str | None = None,
    scheduler: str | None = None,
    message: str = "",
    metadata: Mapping[str, Any] | None = None,
    expect: int | None = None,
    tags: Iterable[str] = (),
    date: str | None = None,
    if_changed: bool = False,
    **options: Any,
) -> list[Outcome]:
    """`import_files` for a store that may not exist yet, and is created as late as can be.

    The name defaults to the first file's, and `scheduler` is the address of a Dask cluster. A
    `date` with no time means the start of its day.
    """
    if name is None and paths[0] == "-":
        raise InputError("a graph read from stdin has no name\nGive it one with --name NAME.")
    name = graph_name(paths[0]) if name is None else name
    created = None if date is None else parse_when(date, "--date").first
    wanted = request(name, message, metadata, expect, tags, created=created, if_changed=if_changed)
    existing = existing_catalog(folder := absolute_path(folder))
    check_conflicts(existing, _likely_request(existing, wanted))
    create = partial(open_catalog, folder, create=True)
    if memory is None and scheduler is None:
        return _in_memory(create, wanted, paths, options)
    job = Job.of(paths, memory, options)
    if existing is None:
        job.check_first_piece()
    with nullcontext() if scheduler is None else dask_executor(scheduler) as executor:
        return _in_pieces(create(), wanted, job, executor)


def _likely_request(catalog: Catalog | None, wanted: Request) -> Request:
    """Only reading tells whether a file holds several graphs, but an earlier import may."""
    if catalog is None or not wanted.expect:
        return wanted
    first = wanted._replace(name=f"{wanted.name}/0")
    with catalog.reading() as tx:
        was_several = queries.has_name(tx, first.name) and not queries.has_name(tx, wanted.name)
    return first if was_several else wanted


def _in_memory(
    catalog: Callable[[], Catalog], wanted: Request, paths: Inputs, options: Mapping[str, Any]
) -> list[Outcome]:
    try:
        graphs = read_all(paths, **options)
        numbered = {f"{wanted.name}/{index}": graph for index, graph in enumerate(graphs)}
        named = numbered if len(graphs) > 1 else {wanted.name: graphs[0]}
        requests = [wanted._replace(name=name) for name in named]
        outcomes = save_each(catalog(), requests, lambda each: named[each.name])
    except MemoryError:
        raise InputError(f"the input does not fit in memory\n{TOO_LARGE_TO_LOAD}") from None
    if isinstance(graphs[0], Dataflow):
        _note_model(summarise(graphs[0]))
    return outcomes


def _in_pieces(
    catalog: Catalog, wanted: Request, job: Job, executor: Executor | None
) -> list[Outcome]:
    with job.graph(catalog.objects, executor) as graph:
        return save_each(catalog, [wanted], lambda _: graph)


def _note_model(model: dict[str, Any]) -> None:
    note(
        f"a model of {counted(sum(model['operators'].values()), 'operator')} "
        f"in {counted(len(model['scopes']), 'scope')}, "
        f"with {counted(len(model['inputs']), 'input')}, "
        f"{counted(len(model['outputs']), 'output')} "
        f"and {counted(model['weight_bytes'], 'byte')} of weights"
    )
