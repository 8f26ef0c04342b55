"""A worker's share of `Store.map`: opening graphs by reference, and sending back the outcome.

Nothing here reads the catalog, so a worker imports neither SQLite nor SQLAlchemy. An outcome
pickles whatever it holds: left to an executor, one result or exception that does not survive
pickling would fail its whole batch, or break the pool.
"""

import pickle
import socket
import sys
import time
import traceback
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from graphstore.errors import GraphStoreError
from graphstore.graph import Graph
from graphstore.objects.folder import ObjectFolder
from graphstore.objects.loader import Loader
from graphstore.objects.manifest import Source
from graphstore.system.reporting import quoted, reason

Step = Literal["opening", "calling", "sending"]


class Batch:
    """Graphs for one worker, which stops after the one that takes it past `seconds`."""

    def __init__(
        self,
        function: Callable[[Graph], Any],
        store: Path,
        sources: Sequence[Source],
        seconds: float,
    ) -> None:
        self.function = function
        self.store = store
        self.sources = sources
        self.seconds = seconds

    def __dask_tokenize__(self) -> str:
        # Dask answers a call from its cache when the arguments' tokens are those of an earlier one.
        return uuid.uuid4().hex


def map_batch(batch: Batch) -> "Outcome":
    """The results for the batch's first graphs: at least one, unless that one failed."""
    loader = Loader(ObjectFolder(batch.store))
    deadline = time.monotonic() + batch.seconds
    counts = Counter(source.location.object for source in batch.sources)
    results: list[Any] = []
    for source in batch.sources:
        try:
            graph = loader.graph(source, among=counts[source.location.object])
        except GraphStoreError as error:
            return Outcome(results, Failure("opening", error, socket.gethostname()))
        try:
            results.append(batch.function(graph))
        except Exception as error:
            return Outcome(results, Failure("calling", error))
        if time.monotonic() > deadline:
            break
    return Outcome(results)


@dataclass(frozen=True)
class Failure:
    step: Step
    error: BaseException
    host: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return _received_failure, (self.step, _PackedError.of(self.error), self.host)


@dataclass(frozen=True)
class Outcome:
    """Results in order. A failure belongs to the graph after the last of them."""

    results: list[Any]
    failure: Failure | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        pickles: list[bytes] = []
        for result in self.results:
            try:
                pickles.append(_dumps(result))
            except Exception as error:
                return _received_outcome, (pickles, Failure("sending", error))
        return _received_outcome, (pickles, self.failure)


def _received_outcome(pickles: list[bytes], failure: Failure | None) -> Outcome:
    results: list[Any] = []
    for pickled in pickles:
        try:
            results.append(pickle.loads(pickled))
        except Exception as error:
            return Outcome(results, Failure("sending", error))
    return Outcome(results, failure)


def _dumps(value: object) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception:
        # A Dask worker has it, and needs it for a class that the caller's script defines.
        if cloudpickle := sys.modules.get("cloudpickle"):
            return bytes(cloudpickle.dumps(value))
        raise


def summary(error: BaseException) -> str:
    """The type and the first line of the message."""
    try:
        message = reason(error)
    except Exception:
        message = ""
    return type(error).__name__ + (f": {quoted(message)}" if message else "")


class _PackedError(NamedTuple):
    """An exception in forms that keep less and less of it, and are ever surer to arrive."""

    whole: bytes | None
    in_parts: bytes | None
    summary: str
    trace: str

    @staticmethod
    def of(error: BaseException) -> "_PackedError":
        state = {name: _portable(value) for name, value in vars(error).items()}
        parts = type(error), tuple(map(_portable, error.args)), state
        trace = "".join(traceback.format_exception(error)).rstrip()
        return _PackedError(_tried(error), _tried(parts), summary(error), trace)

    def unpacked(self) -> BaseException:
        with suppress(Exception):
            whole: BaseException = pickle.loads(self.whole or b"")
            # Unpickling calls the constructor again, which may word the message anew.
            if summary(whole) == self.summary:
                return whole
        with suppress(Exception):
            kind, args, state = pickle.loads(self.in_parts or b"")
            rebuilt: BaseException = kind.__new__(kind)
            rebuilt.args = args
            vars(rebuilt).update(state)
            return rebuilt
        return RuntimeError(self.summary)


def _tried(value: object) -> bytes | None:
    """The value's pickle, if it has one that loads."""
    try:
        pickle.loads(pickled := _dumps(value))
    except Exception:
        return None
    return pickled


def _portable(value: object) -> object:
    return value if _tried(value) else object.__repr__(value)


def _received_failure(step: Step, packed: _PackedError, host: str) -> Failure:
    error = packed.unpacked()
    # Not add_note, which an exception that is a frozen dataclass refuses.
    notes = [*getattr(error, "__notes__", ()), f"\nIn the worker:\n{packed.trace}"]
    vars(error)["__notes__"] = notes
    return Failure(step, error, host)
