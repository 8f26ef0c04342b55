"""Having the parts read: by threads of this process, or by the workers of an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from queue import SimpleQueue
from threading import Event

from graphstore.errors import GraphStoreError, StoreError
from graphstore.ingest.census import Census
from graphstore.ingest.spilling import Part, Spill, outline_of, spill_part
from graphstore.kernels.threads import next_from
from graphstore.reporting import Advance, holding_remarks, progress, quoted

Task = Callable[[Part], tuple[Spill, Census]]


def linked(parts: list[Part]) -> list[Part]:
    """The parts, the later ones knowing the columns of the first."""
    if len(parts) == 1:
        return parts
    with holding_remarks():
        first = outline_of(next(parts[0].sheets()))
    return [parts[0], *(part.following(first) for part in parts[1:])]


def spill_all(
    parts: list[Part], executor: Executor | None, threads: int
) -> tuple[list[Spill], Census]:
    """What each part gave, in order, and the census of all."""
    with progress("Reading", sum(part.file_size for part in parts)) as advance:
        if executor is not None:
            with _explaining_failure():
                return _gather(executor, spill_part, parts, advance)
        stop = Event()

        def watched(part: Part) -> tuple[Spill, Census]:
            with closing(_Watch(part.file_size, advance, stop)) as watch:
                return spill_part(replace(part, pieces=replace(part.pieces, reached=watch.reached)))

        with ThreadPoolExecutor(threads) as pool:
            try:
                return _gather(pool, watched, parts, lambda _size: None)
            finally:
                stop.set()


class _Watch:
    """Turns the positions that a reader reaches into progress, and ends a read that is in vain."""

    def __init__(self, size: int, advance: Advance, stop: Event) -> None:
        self._size, self._advance, self._stop = size, advance, stop
        self._furthest = 0

    def reached(self, position: int) -> None:
        if self._stop.is_set():
            raise CancelledError
        self._advance(max(position - self._furthest, 0))
        self._furthest = max(position, self._furthest)

    def close(self) -> None:
        self._advance(self._size - self._furthest)


def _gather(
    executor: Executor, task: Task, parts: list[Part], advance: Advance
) -> tuple[list[Spill], Census]:
    positions, spills, census = {}, {}, Census()
    finished: SimpleQueue[Future[tuple[Spill, Census]]] = SimpleQueue()
    try:
        for position, part in enumerate(parts):
            positions[future := executor.submit(task, part)] = position
            future.add_done_callback(finished.put)
        while positions:
            position = positions.pop(future := next_from(finished))
            spills[position], labels = future.result()
            census.merge(labels)
            advance(parts[position].file_size)
    finally:
        for future in positions:
            future.cancel()
    return [spills[position] for position in range(len(parts))], census


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except GraphStoreError:
        raise
    except Exception as error:
        raise StoreError(
            f"the executor could not read the parts, so nothing was saved: {quoted(error)}\n"
            "Check that its workers are alive and have this release of graphstore."
        ) from error
