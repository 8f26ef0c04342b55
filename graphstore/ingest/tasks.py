"""Running the steps of an import as tasks: on threads of this process, or on an executor's workers.

A worker's task reads scratch files that are complete and writes new ones of its own. So it may run
again, or twice at once, and no two machines write to one file, which a network file system may
garble. Threads spare themselves the copies that this takes.
"""

import shutil
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphstore.errors import GraphStoreError, StoreError
from graphstore.ingest.scratch import ScratchFile, store_of
from graphstore.system.refusals import writing_to
from graphstore.system.reporting import Advance, quoted
from graphstore.system.threads import next_from, thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each task of a sort opens the files of all the tasks before it.
MOST_TASKS = 64
_COPIED_AT_ONCE = 1 << 20
SHARE_IT = "Put it on a file system that every worker has at the same path."


@dataclass(frozen=True)
class Shared:
    """An array that tasks read: the caller's own, or a copy that they map."""

    content: NDArray[Any] | ScratchFile
    dtype: np.dtype[Any]

    def array(self) -> NDArray[Any]:
        content = self.content
        return content.array(self.dtype) if isinstance(content, ScratchFile) else content

    def remove(self) -> None:
        if isinstance(self.content, ScratchFile):
            self.content.remove()


@dataclass(frozen=True)
class Output:
    """An array that tasks write, each a stretch of it. `Tasks.joined` gives the whole."""

    folder: Path
    whole: ScratchFile | None

    def stretch(self, start: int) -> "Stretch":
        return Stretch(self.whole, start) if self.whole else Stretch(ScratchFile(self.folder), 0)


@dataclass
class Stretch:
    file: ScratchFile
    position: int  # in values

    def append(self, values: NDArray[Any]) -> None:
        self.file.write(self.position * values.itemsize, values)
        self.position += len(values)


@dataclass(frozen=True)
class Tasks:
    scratch: Path
    executor: Executor | None
    threads: int

    @property
    def are_parallel(self) -> bool:
        return self.executor is not None or self.threads > 1

    def shares(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """The items cut into even runs, one for each task."""
        count = min(len(items), self.threads if self.executor is None else MOST_TASKS)
        cuts = [len(items) * share // count for share in range(1, count + 1)]
        return [items[start:stop] for start, stop in pairwise([0, *cuts])]

    def run(
        self,
        tasks: Sequence[Callable[[Advance], Result]],
        deed: str,
        advance: Advance = lambda _: None,
    ) -> list[Result]:
        """Their results. A task reports each step that it has done, and may be stopped there."""
        if self.executor is None:
            return self._in_threads(tasks, advance)
        results, sent = {}, [partial(_on_worker, task, self.scratch) for task in tasks]
        with closing(finishing(self.executor, _call, sent, deed)) as finished:
            for index, (result, steps) in finished:
                results[index] = result
                advance(steps)
        return [results[index] for index in range(len(tasks))]

    def _in_threads(
        self, tasks: Sequence[Callable[[Advance], Result]], advance: Advance
    ) -> list[Result]:
        stop = Event()

        def step(amount: int) -> None:
            if stop.is_set():
                raise CancelledError
            advance(amount)

        return thread_map(lambda task: task(step), tasks, threads=self.threads, stop=stop)

    def share(self, array: NDArray[Any]) -> Shared:
        if self.executor is None:
            return Shared(array, array.dtype)
        (file := ScratchFile(self.scratch)).append(array)
        return Shared(file, array.dtype)

    def output(self) -> Output:
        return Output(self.scratch, ScratchFile(self.scratch) if self.executor is None else None)

    def joined(
        self, outputs: Sequence[Output], written: Sequence[Sequence[Stretch]], deed: str
    ) -> list[ScratchFile]:
        """Each output in one file. `written` has, for each task in order, its stretch of each."""
        if self.executor is None:
            return [output.whole for output in outputs if output.whole]
        files = [[stretches[at].file for stretches in written] for at in range(len(outputs))]
        if len(written) == 1:
            return [file for (file,) in files]
        wholes = self.run([partial(_join, each, self.scratch) for each in files], deed)
        for stretches in written:
            for stretch in stretches:
                stretch.file.remove()
        return wholes


def _join(files: list[ScratchFile], scratch: Path, _advance: Advance) -> ScratchFile:
    with (whole := ScratchFile(scratch)).path.open("ab") as sink:
        for file in files:
            with file.path.open("rb") as source:
                shutil.copyfileobj(source, sink, _COPIED_AT_ONCE)
    return whole


def _call(task: Callable[[], Result]) -> Result:
    return task()


def _on_worker(task: Callable[[Advance], Result], scratch: Path) -> tuple[Result, int]:
    check_store_visible(scratch)
    steps: list[int] = []
    with writing_to(store_of(scratch)):
        return task(steps.append), sum(steps)


def check_store_visible(scratch: Path) -> None:
    if not scratch.is_dir():
        store = quoted(str(store_of(scratch)))
        raise StoreError(f"a worker cannot see the store {store}\n{SHARE_IT}")


def finishing(
    executor: Executor, function: Callable[[Item], Result], items: Sequence[Item], deed: str
) -> Generator[tuple[int, Result], None, None]:
    """The index and result of each call as it ends. Closing this cancels the rest."""
    indices = {}
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    try:
        with _explaining_failure(deed):
            for index, item in enumerate(items):
                indices[future := executor.submit(function, item)] = index
                future.add_done_callback(finished.put)
            while indices:
                yield indices.pop(future := next_from(finished)), future.result()
    finally:
        for future in indices:
            future.cancel()


@contextmanager
def _explaining_failure(deed: str) -> Iterator[None]:
    try:
        yield
    except GraphStoreError:
        raise
    except Exception as error:
        raise StoreError(
            f"the executor could not {deed}, so nothing was saved: {quoted(error)}\n"
            "Check that its workers are alive and have this release of graphstore."
        ) from error
