"""Locks: one that holds back a fork, and advisory ones on files and folders."""

import fcntl
import logging  # noqa: F401 (see `_ForkGate`)
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Not the module's own generator, whose sequence a caller may have seeded.
_chance = random.SystemRandom()


class _ForkGate:
    """Holds a fork back until other threads' transactions end, and new ones until it is over.

    A child would inherit SQLite's record of locks that it does not hold, and can never release.
    The hook that was registered last runs first. Ours must run before that of `logging`, whose
    lock the threads that we wait for may need.
    """

    def __init__(self) -> None:
        self._depths: Counter[int] = Counter()
        self._reset()
        os.register_at_fork(
            before=self._close, after_in_parent=self._open, after_in_child=self._reset
        )

    @contextmanager
    def entered(self, *, yielding: bool = True) -> Iterator[None]:
        """Unless `yielding`, it goes ahead of a fork that still waits for others."""
        thread = threading.get_ident()

        def may_enter() -> bool:
            goes_ahead = not yielding and bool(self._depths)
            return thread in self._depths or not self._forks or goes_ahead

        with self._changed:
            self._changed.wait_for(may_enter)
            self._depths[thread] += 1
        try:
            yield
        finally:
            with self._changed:
                self._depths[thread] -= 1
                if not self._depths[thread]:
                    del self._depths[thread]
                self._changed.notify_all()

    def _close(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: self._depths.keys() <= {threading.get_ident()})

    def _open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._forks = 0
        for other in self._depths.keys() - {threading.get_ident()}:
            del self._depths[other]


fork_gate = _ForkGate()


def pause(waited: float) -> None:
    """Sleep between two tries: briefly at first, and never in step with another process."""
    time.sleep(_chance.uniform(0.5, 1.5) * min(0.001 + waited / 50, 0.02))


@contextmanager
def folder_lock(folder: Path, patience: float) -> Iterator[None]:
    """Lock a folder for politeness alone: go on without, if that fails or takes too long."""
    descriptor = None
    try:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            start = time.monotonic()
            while not try_lock(descriptor) and (waited := time.monotonic() - start) < patience:
                pause(waited)
        yield
    finally:
        if descriptor is not None:
            # Closing is not enough once a forked child shares the descriptor.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
