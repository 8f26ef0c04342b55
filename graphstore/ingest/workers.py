"""Having the parts read: by threads of this process, or by the workers of an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from threading import Event, Lock

from graphstore.errors import InputError
from graphstore.ingest.label_stats import LabelStats
from graphstore.ingest.spill import Part, Spill, spill_part, without_rows
from graphstore.ingest.tasks import finishing
from graphstore.system.optional import require
from graphstore.system.reporting import Advance, holding_remarks, progress, quoted
from graphstore.system.threads import thread_map

PATIENCE_SECONDS = 5.0

# It is given the statistics of so many bytes of the input, and may refuse to go on.
Check = Callable[[LabelStats, int], None]


def with_first_header(parts: list[Part]) -> list[Part]:
    """The parts, the later ones knowing the columns of the first."""
    if len(parts) == 1:
        return parts
    with holding_remarks():
        first = without_rows(next(parts[0].sheets()))
    return [parts[0], *(part.following(first) for part in parts[1:])]


def spill_all(
    parts: list[Part], executor: Executor | None, threads: int, check: Check, *, keep: bool
) -> tuple[list[Spill], LabelStats]:
    """What each part gave, in order, and the statistics of all.

    Unless they are to `keep`, the parts cannot be read again.
    """
    with progress("Reading", sum(part.file_size for part in parts)) as advance:
        tracker = _Tracker(parts, advance, check, keep)
        if executor is None:
            return _spill_in_threads(parts, threads, tracker), tracker.stats
        return _spill_on_workers(parts, executor, tracker), tracker.stats


class _Tracker:
    """How far the parts have been read, and what their labels are like. Threads share it."""

    def __init__(self, parts: list[Part], advance: Advance, check: Check, keep: bool) -> None:
        self.stats, self._parts, self._advance, self._check = LabelStats(), parts, advance, check
        self._lock, self._done, self._keep = Lock(), 0, keep
        # A reader may look ahead and come back. Progress never goes back.
        self._latest, self._furthest = [0] * len(parts), [0] * len(parts)

    def reached(self, index: int, position: int) -> None:
        with self._lock:
            self._done += position - self._latest[index]
            self._latest[index] = position
        self._advance(max(position - self._furthest[index], 0))
        self._furthest[index] = max(position, self._furthest[index])

    def add_stats(self, labels: LabelStats) -> None:
        with self._lock:
            self.stats.merge(labels)
            self._check(self.stats, self._done)

    def finished(self, index: int, labels: LabelStats) -> None:
        self.reached(index, self._parts[index].file_size)
        self.add_stats(labels)
        if not self._keep:
            self._parts[index].pieces.discard()


def _spill_in_threads(parts: list[Part], count: int, tracker: _Tracker) -> list[Spill]:
    stop = Event()

    def reached(index: int, position: int) -> None:
        if stop.is_set():
            raise CancelledError
        tracker.reached(index, position)

    def spill(index: int) -> Spill:
        pieces = replace(parts[index].pieces, reached=partial(reached, index))
        spilled, labels = spill_part(replace(parts[index], pieces=pieces), tracker.add_stats)
        tracker.finished(index, labels)
        return spilled

    return thread_map(spill, range(len(parts)), threads=count, stop=stop)


def _spill_on_workers(parts: list[Part], executor: Executor, tracker: _Tracker) -> list[Spill]:
    spills = {}
    with closing(finishing(executor, spill_part, parts, "read the parts")) as finished:
        for index, (spill, labels) in finished:
            spills[index] = spill
            tracker.finished(index, labels)
    return [spills[index] for index in range(len(parts))]


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    # Given no address, Dask would start a cluster of its own.
    if not address.strip():
        raise InputError("--scheduler is empty\nGive it an address such as tcp://HOST:8786.")
    distributed = require("distributed", "--scheduler")
    try:
        client = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {quoted(address)}: {quoted(str(error))}\n"
            "Give --scheduler the address that `dask scheduler` printed, such as tcp://HOST:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the Dask scheduler at {quoted(address)} has no workers\n"
                "Start some with `dask worker ADDRESS`, then import again."
            ) from None
        yield client.get_executor()
