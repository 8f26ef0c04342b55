"""Calling a function on many stored graphs, here or on an executor's workers.

Graphs go out in batches of references. A worker hands back what it has after a moment, and the
rest goes out again in pieces of that size. So a quick function pays little for its dispatch, and a
slow one spreads over every worker and stops soon after a failure or Ctrl-C.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import Any, NamedTuple

from graphstore.errors import CorruptError, GraphStoreError, InputError, MapError, StoreError
from graphstore.graph import Graph
from graphstore.objects.folder import MissingObjectError
from graphstore.objects.loader import Loader
from graphstore.objects.manifest import Source
from graphstore.objects.worker import Batch, Failure, Outcome, map_batch, summary
from graphstore.store.catalog import Catalog, queries
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.load import cannot_open, read_version, source_of
from graphstore.store.refs import RefLike, parse_ref, parse_refs
from graphstore.system.reporting import counted, progress, quoted, reason
from graphstore.system.threads import next_from

BATCH_SECONDS = 0.5
LARGEST_BATCH = 256
# An executor does not say how many workers it has. This many have work from the start.
FEWEST_BATCHES = 32
# Enough for a large cluster, and few enough that cancelling them is quick.
MOST_PENDING = 1024


class _Item(NamedTuple):
    """A ref as it was given, and the version that it meant."""

    given: RefLike
    row: VersionRow
    source: Source


def map_graphs(
    catalog: Catalog,
    function: Callable[[Graph], Any],
    refs: RefLike | Iterable[RefLike] | None,
    executor: Executor | None,
) -> dict[Any, Any]:
    _check_function(function)
    check_executor(executor)
    items = _resolve(catalog, refs)
    job = _Job(catalog, function, _ThisThread() if executor is None else executor)
    # So that the graphs of one chain are neighbours, as are those of one bundle.
    results = job.run(sorted(items, key=lambda item: (item.source.chain[:1], item.row.id)))
    return {item.given: results[item.given] for item in items}


def _check_function(function: object) -> None:
    if not callable(function):
        raise InputError(f"function is {quoted(function)}\nPass a function that takes a graph.")


def check_executor(executor: object) -> None:
    # A Dask client has `submit` too, but its futures are of another kind.
    is_executor = hasattr(executor, "submit") and not hasattr(executor, "get_executor")
    if executor is not None and (isinstance(executor, type) or not is_executor):
        raise InputError(
            f"executor is {quoted(executor)}\n"
            "Pass a concurrent.futures executor, such as Dask's client.get_executor()."
        )


def _resolve(catalog: Catalog, refs: RefLike | Iterable[RefLike] | None) -> list[_Item]:
    parsed = None if refs is None else parse_refs(refs)
    with catalog.reading() as tx:
        rows = queries.newest(tx) if parsed is None else queries.resolve_all(tx, parsed.values())
        givens = parsed or [row.version.name for row in rows]
        return list(map(_Item, givens, rows, (source_of(tx, row) for row in rows)))


class _ThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


class _Job:
    def __init__(
        self, catalog: Catalog, function: Callable[[Graph], Any], executor: Executor
    ) -> None:
        self._catalog = catalog
        self._function = function
        self._executor = executor
        self._waiting: deque[Sequence[_Item]] = deque()
        self._pending: dict[Future[Outcome], Sequence[_Item]] = {}
        self._finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
        self._results: dict[RefLike, Any] = {}

    def run(self, items: Sequence[_Item]) -> dict[RefLike, Any]:
        self._enqueue(items, min(LARGEST_BATCH, math.ceil(len(items) / FEWEST_BATCHES)))
        try:
            with progress("mapping", len(items)) as advance:
                while self._waiting or self._pending:
                    has_room = len(self._pending) < MOST_PENDING
                    if self._waiting and has_room and self._finished.empty():
                        self._submit(self._waiting.popleft())
                    else:
                        advance(self._collect(next_from(self._finished)))
        finally:
            for future in reversed(self._pending):
                future.cancel()
        return self._results

    def _enqueue(self, items: Sequence[_Item], size: int) -> None:
        """Put them first in line, in batches of `size`."""
        starts = range(0, len(items), max(size, 1))
        self._waiting.extendleft(items[start : start + size] for start in reversed(starts))

    def _submit(self, items: Sequence[_Item]) -> None:
        sources = [item.source for item in items]
        batch = Batch(self._function, self._catalog.objects.store, sources, BATCH_SECONDS)
        try:
            future = self._executor.submit(map_batch, batch)
        except Exception as error:
            raise _not_run([*self._pending.values(), items][0], error) from error
        self._pending[future] = items
        future.add_done_callback(self._finished.put)

    def _collect(self, future: Future[Outcome]) -> int:
        """Keep a batch's results, put the rest of it back in line, and say how many were done."""
        items = self._pending.pop(future)
        try:
            outcome = future.result()
        except Exception as error:
            raise _not_run(items, error) from error
        done = len(outcome.results)
        self._results.update(zip((item.given for item in items), outcome.results, strict=False))
        rest = items[done:]
        if outcome.failure is None:
            self._enqueue(rest, done)
        elif outcome.failure.step == "opening":
            self._enqueue([self._reopen(rest[0], outcome.failure), *rest[1:]], len(rest))
        else:
            raise _failed(rest[0], outcome.failure) from outcome.failure.error
        return done

    def _reopen(self, item: _Item, failure: Failure) -> _Item:
        """A graph that a worker could not open, if it has other files by now. Else raise why."""
        version, loader = item.row.version, Loader(self._catalog.objects)

        def opened(row: VersionRow, source: Source) -> _Item:
            loader.graph(source)
            return _Item(item.given, row, source)

        try:
            now = read_version(self._catalog, parse_ref(version), opened)
        except (CorruptError, StoreError) as error:
            raise cannot_open(item.row, error) from None
        if (now.source, now.row.former) != (item.source, item.row.former):
            return now
        is_missing = isinstance(failure.error, MissingObjectError)
        cause = "its files are not there" if is_missing else reason(failure.error)
        raise StoreError(
            f"a worker on {quoted(failure.host)} cannot see the store "
            f"{quoted(str(self._catalog.objects.store))} as this process does, and so cannot open "
            f"{quoted(version.ref)}: {cause}\n"
            "Keep the store on a file system that every worker can read at that same path."
        )


def _failed(item: _Item, failure: Failure) -> GraphStoreError:
    ref, cause = quoted(item.row.version.ref), summary(failure.error)
    if failure.step == "sending":
        message = (
            f"the result for {ref} cannot be sent back from its worker: {cause}\n"
            "Return something that can be pickled."
        )
    else:
        message = (
            f"the function failed on {ref}: {cause}\n"
            "This error's __cause__ is the original. To go on past it, catch it in the function."
        )
    return MapError(message, item.given)


def _not_run(items: Sequence[_Item], error: Exception) -> GraphStoreError:
    others = f" and {counted(len(items) - 1, 'other graph')}" if len(items) > 1 else ""
    advice = (
        "Dask counts a graph's mapped pages as a worker's memory, so start workers with "
        "--memory-limit 0. If they were, look for a crash in their logs."
        if type(error).__name__ == "KilledWorker"
        else "Check that it is running, that its workers can unpickle the function, and that none "
        "of them crashed or ran out of memory."
    )
    return MapError(
        f"the executor gave no result for {quoted(items[0].row.version.ref)}{others}: "
        f"{summary(error)}\n{advice}"
    )
